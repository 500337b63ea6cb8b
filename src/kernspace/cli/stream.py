"""kernspace stream"""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note
from kernspace.cli.files import check_outputs, draw_components, load_model
from kernspace.cli.live import LiveRun
from kernspace.cli.options import STDIN, KernelFlags, TableFlags, with_flag_groups
from kernspace.cli.results import score_columns, with_empty_rows
from kernspace.cli.signals import exit_if_signalled
from kernspace.core.wording import counted

_PLOTTED_ROWS = 5000


class SolverName(StrEnum):
    STREAMING = "streaming"
    SUBKHA = "subkha"


class MissingInFeed(StrEnum):
    DROP = "drop"
    FILL = "fill"


_ESTIMATORS = {SolverName.STREAMING: "StreamingKernelPCA", SolverName.SUBKHA: "SubKHA"}


@dataclass(frozen=True)
class SubKHAFlags:
    learning_rate: Annotated[
        str | None,
        Option(metavar="RATE", help="Of subkha; a saved one may change. [default: auto]"),
    ] = None
    tau: Annotated[
        float | None,
        Option(metavar="ROWS", help="Of subkha: when the rate has halved. [default: never]"),
    ] = None
    forgetting: Annotated[
        float | None, Option(metavar="FACTOR", help="Of subkha: in place of --half-life.")
    ] = None
    alpha: Annotated[
        float | None,
        Option(metavar="SD", help="Of subkha: how unusual a new landmark must be. [default: 2]"),
    ] = None
    threshold: Annotated[
        float | None, Option(metavar="D", help="Of subkha: a fixed limit in place of --alpha.")
    ] = None

    def given(self, solver: SolverName, half_life: float | None) -> dict[str, Any]:
        """The parameters that these flags and the half-life set for this solver."""
        from kernspace.base import checks

        flags = {name: value for name, value in vars(self).items() if value is not None}
        if solver is SolverName.STREAMING:
            for name in flags:
                raise ValueError(f"{_flag(name)} works only with --solver subkha.")
            return {"half_life": half_life}
        with suppress(KeyError, ValueError):
            flags["learning_rate"] = float(flags["learning_rate"])
        if half_life := checks.half_life(half_life):
            if self.forgetting is not None:
                raise ValueError("Give --half-life or --forgetting, not both.")
            flags["forgetting"] = 0.5 ** (1 / half_life)
        return flags


@with_flag_groups
def stream(
    data: options.Data = STDIN,
    *,
    state: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Go on from this model if it exists, and keep it up to date."),
    ] = None,
    output: options.TableOut = None,
    n_components: Annotated[
        int | None,
        Option("--n-components", "-n", metavar="K", help="How many components. [default: 2]"),
    ] = None,
    half_life: options.HalfLife = None,
    n_landmarks: options.Landmarks = None,
    plot: options.Plot = None,
    solver: Annotated[
        SolverName | None,
        Option(help="subkha is the published Hebbian learner. [default: streaming]"),
    ] = None,
    missing: Annotated[
        MissingInFeed | None,
        Option(help="fill gives a missing value its column's last reading. [default: drop]"),
    ] = None,
    kernel_flags: KernelFlags,
    subkha_flags: SubKHAFlags,
    table_flags: TableFlags,
) -> None:
    """Score each row as it arrives, then learn it.

    A row with a missing or bad value comes out with empty results and is not learned, unless
    --missing fill is given.
    """
    import numpy as np

    from kernspace.streaming.online import warn_of_missing_components
    from kernspace.tables.chunks import Chunk

    check_outputs(state, plot, live=[output], inputs=[data])
    rows_to_plot: deque[np.ndarray] = deque(maxlen=_PLOTTED_ROWS)

    def score_and_learn(chunk: Chunk) -> None:
        is_used = ~np.isnan(chunk.values).all(axis=1) if is_filling else chunk.is_complete
        rows = chunk.values[is_used]
        scores, error = np.empty((0, model.n_components)), np.empty(0)
        if len(rows):
            scores, error = model.update(table.rows(rows))
        if plot:
            rows_to_plot.extend(rows[-_PLOTTED_ROWS:].copy())
        results = score_columns(with_empty_rows(scores, is_used))
        run.write(chunk.carried, results | {"error": with_empty_rows(error, is_used)})

    with LiveRun(state, output) as run:
        saved, solver = _saved_model(state, solver)
        flags: dict[str, Any] = {"n_components": n_components, "n_landmarks": n_landmarks}
        flags |= subkha_flags.given(solver, half_life)
        flags |= {"missing": "fill"} if missing is MissingInFeed.FILL else {}
        if state and saved:
            model = _resumed_model(saved, state, kernel_flags.given(**flags))
        else:
            model = getattr(kernspace, _ESTIMATORS[solver])(**kernel_flags.parameters(**flags))
        if n_components and not saved and n_components > model.n_landmarks > 0:
            raise ValueError(
                f"-n {n_components} asks for more components than {model.n_landmarks} "
                "landmarks can give. Lower it, or raise --n-landmarks."
            )
        is_filling = model.missing == "fill" and missing is not MissingInFeed.DROP
        table = table_flags.open(data, model=saved, categories="named")
        n_before = model.n_samples_seen_ if saved else 0
        stopped_by = run.follow(model, table, score_and_learn)
    n_seen = getattr(model, "n_samples_seen_", 0)
    kept = f" Saved {state}." if state and n_seen > n_before else ""
    note(f"The model has learned {counted(n_seen, 'row')}.{kept}")
    if n_seen:
        warn_of_missing_components(model)
    if plot and rows_to_plot:
        draw_components(plot, model, table.rows(np.array(rows_to_plot)))
    exit_if_signalled(stopped_by)


def _saved_model(state: Path | None, asked: SolverName | None) -> tuple[Any, SolverName]:
    """The model to go on from, if there is one, and the solver to use."""
    if state is None or not state.exists():
        return None, asked or SolverName.STREAMING
    job = "learn components from a stream"
    model = load_model(state, "explained_variance_", job)
    kind = type(model).__name__
    if kind not in ("KernelPCA", "GHA", *_ESTIMATORS.values()):
        raise ValueError(f"{state} holds a {kind}, which cannot {job}.")
    solver = SolverName.SUBKHA if kind in ("SubKHA", "GHA") else SolverName.STREAMING
    if asked not in (None, solver):
        raise ValueError(
            f"{state} holds a {kind}. Leave out --solver to go on with it, or choose a new "
            "state file."
        )
    return model, solver


def _resumed_model(model: Any, state: Path, given: dict[str, Any]) -> Any:
    if isinstance(model, kernspace.KernelPCA):
        own = {name: given[name] for name in given.keys() & {"half_life", "n_landmarks"}}
        model.set_params(n_components=model.n_components_)  # it may have been a fraction
        model = kernspace.StreamingKernelPCA.from_batch(model, **own)
    model.set_params(**{name: given[name] for name in given.keys() & {"learning_rate", "tau"}})
    for name, value in given.items():
        if (saved := getattr(model, name, None)) != value:
            flag = "--half-life or --forgetting" if name == "forgetting" else _flag(name)
            saved = "drop" if name == "missing" else saved
            raise ValueError(
                f"{state} has {name} {saved}, not {value}. Leave out "
                f"{flag} to go on with it, or choose a new state file."
            )
    if not isinstance(model.n_components, int):
        raise ValueError(f"{state} has no fixed number of components, so its columns would vary.")
    note(f"Going on from {counted(model.n_samples_seen_, 'row')} in {state}.")
    return model


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
