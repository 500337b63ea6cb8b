"""The flags of `kernspace denoise`, of which each kind of input takes some."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kernspace.cli import options

LAGS = 20


@dataclass(frozen=True)
class DenoiseFlags:
    noise: Annotated[
        float | None,
        Option(
            metavar="SD",
            help="The size of white noise, in the data's units. 0 only fills a table's gaps. "
            "[default: estimated]",
        ),
    ] = None
    examples: Annotated[
        Path | None, Option(metavar="TABLE", help="Rows: learn from this table instead.")
    ] = None
    standardize: Annotated[
        bool | None,
        Option(
            "--standardize/--no-standardize",
            help="Rows: noise is the same share of each column, not the same size. [default: on]",
        ),
    ] = None
    lags: Annotated[
        int | None,
        Option(
            metavar="L",
            min=0,
            help="Signals: the samples in a window. 0 takes a table's rows one by one. "
            "[default: 20 for a recording or a table with evenly spaced times]",
        ),
    ] = None
    solver: Annotated[
        str | None, Option(metavar="NAME", help="Signals: streaming (the default) or subkha.")
    ] = None
    half_life: Annotated[
        float | None,
        Option(metavar="SAMPLES", help="Signals: the age at which a window counts half."),
    ] = None
    rate: Annotated[
        float | None,
        Option(metavar="HZ", help="Signals: a table's sampling rate. [default: from its times]"),
    ] = None
    n_landmarks: options.Landmarks = None
    stride: Annotated[
        int | None, Option(help="Images: the step between patches; 1 is best, 2 is quicker.")
    ] = None
    random_state: Annotated[int | None, Option(metavar="SEED", help="[default: 0]")] = None

    def parameters(self, kind: str, passed: str, others: str = "") -> dict[str, Any]:
        """The `passed` flags that were given. Any but those and `others` is a mistake."""
        names = ["noise", "random_state", *passed.split()]
        refuse_given(self, kind, but=[*names, *others.split()])
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def for_signal(self, kind: str, others: str = "") -> dict[str, Any]:
        return {"lags": LAGS} | self.parameters(kind, "lags solver half_life n_landmarks", others)


def refuse_given(flags: object, kind: str, but: list[str]) -> None:
    for name, value in vars(flags).items():
        if value not in (None, []) and name not in but:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {kind}.")
