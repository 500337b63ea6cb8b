"""Arguments and groups of flags that several commands share."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from kernspace.cli.console import note

if TYPE_CHECKING:
    from kernspace.tables.options import ReadOptions
    from kernspace.tables.table import Table

STDIN = Path("-")


class Missing(StrEnum):
    STOP = "stop"
    DROP = "drop"
    FILL = "fill"

    @property
    def for_model(self) -> Literal["error", "fill"]:
        """The `missing` parameter of a model that is fitted under this rule."""
        return "fill" if self is Missing.FILL else "error"


_DATA = Argument(
    metavar="DATA",
    help="CSV, Parquet, Excel, MATLAB or .npy files, or folders of them; - for standard input.",
)
Data = Annotated[Path | Sequence[Path], _DATA]
"""One path, or a list of several. The command must be under `with_flag_groups`."""
ModelIn = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
ModelOut = Annotated[
    Path, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
]
TableOut = Annotated[
    Path | None,
    Option("--output", "-o", help="A CSV, TSV or Parquet file. [default: standard output]"),
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="Compute on this PyTorch device, such as cuda.")
]
Plot = Annotated[Path | None, Option(metavar="PNG", help="Draw the result into this picture.")]
MissingPolicy = Annotated[Missing, Option(help="What to do at a row with a missing or bad value.")]
Components = Annotated[
    str | None,
    Option(
        "--n-components", "-n", metavar="K", help="A count, a fraction of the variance, or all."
    ),
]
Landmarks = Annotated[int | None, Option(metavar="M", help="The number of landmarks.")]
HalfLife = Annotated[
    float | None,
    Option(metavar="ROWS", help="The age at which a row counts half. [default: never]"),
]


@dataclass(frozen=True)
class TableFlags:
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Use only these columns as features.")
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="A,B", help="Do not use these columns as features.")
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="The field separator, or tab.")
    ] = None
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding.")] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet, or a MATLAB file's variable.")
    ] = None
    long: Annotated[
        str | None,
        Option(metavar="TAG,VALUE", help="One reading a line: give each TAG a column of VALUE."),
    ] = None
    na_values: Annotated[
        list[str] | None,
        Option(metavar="-200,Bad", help="The file's own marks for a missing value."),
    ] = None

    def open(self, path: Path | Sequence[Path], model: Any = None, **options: Any) -> "Table":
        """Open the table, and tell the user what was assumed about it."""
        from kernspace.tables.columns.selection import ModelColumns
        from kernspace.tables.table import Table

        if model is not None:
            options["expected"] = ModelColumns.of(model)
        table = Table(path, self._reading(), notify=note, **options)
        note(*table.notes)
        return table

    def _reading(self) -> "ReadOptions":
        from kernspace.tables.options import ReadOptions

        delimiter = "\t" if self.delimiter in ("tab", r"\t") else self.delimiter
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"--delimiter must be one character or tab, not {delimiter!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , and not {self.decimal!r}.")
        tag, _, value = (self.long or "").partition(",")
        if self.long is not None and not (tag and value and tag != value):
            raise ValueError(f"--long must name two columns, as TAG,VALUE, not {self.long!r}.")
        return ReadOptions(
            columns=self.columns or (),
            ignore=self.ignore or (),
            header=self.header,
            delimiter=delimiter,
            decimal=self.decimal,
            encoding=self.encoding,
            sheet=self.sheet,
            long=(tag, value) if self.long else None,
            na_values=[mark for x in self.na_values or () for mark in x.split(",") if mark.strip()],
        )


@dataclass(frozen=True)
class PlaceFlags:
    """Where a fit runs, if not on this machine's cores."""

    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Fit on this Dask cluster, whose workers read the files."),
    ] = None
    device: Device = None

    def __post_init__(self) -> None:
        if self.scheduler is not None and self.device is not None:
            raise ValueError("Choose either --scheduler or --device.")


@dataclass(frozen=True)
class KernelFlags:
    kernel: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="rbf, matern, linear, poly, laplacian or cosine; for fit, diffusion too. "
            "[default: rbf]",
        ),
    ] = None
    gamma: Annotated[
        str | None, Option(metavar="G", help="The kernel's sharpness. [default: from the data]")
    ] = None
    degree: Annotated[int | None, Option(help="Of the poly kernel. [default: 3]")] = None
    coef0: Annotated[float | None, Option(help="Of the poly kernel. [default: 1]")] = None
    nu: Annotated[
        float | None, Option(help="Of the matern kernel: 0.5, 1.5 or 2.5. [default: 1.5]")
    ] = None
    standardize: Annotated[
        bool | None,
        Option("--standardize/--no-standardize", help="Scale the columns alike. [default: on]"),
    ] = None
    random_state: Annotated[int | None, Option(metavar="SEED", help="[default: 0]")] = None

    def given(self, **others: Any) -> dict[str, Any]:
        """The estimator parameters that the user set, among these flags and `others`."""
        flags = {name: value for name, value in (vars(self) | others).items() if value is not None}
        for name in flags.keys() & {"gamma", "n_components"}:
            flags[name] = _number_or_word(flags[name])
        if flags.get("kernel") == "precomputed":
            raise ValueError("A precomputed kernel works only from Python.")
        return flags

    def parameters(self, **others: Any) -> dict[str, Any]:
        """As `given`, but standardizing by default, since tables mix units."""
        return {"standardize": True} | self.given(**others)


def _number_or_word(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        return None if text == "all" else text


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of flags as one parameter; typer sees the single flags."""
    own = inspect.signature(command).parameters
    groups = {name: x.annotation for name, x in own.items() if is_dataclass(x.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    tables = [name for name, x in own.items() if x.annotation == Data]

    @wraps(command)
    def call(**values: Any) -> None:
        for name in tables:
            paths = values[name] or [own[name].default]
            values[name] = paths[0] if len(paths) == 1 else paths
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})  # type: ignore[operator]
        command(**values)

    flat = [x for name in own for x in (members[name].values() if name in groups else [own[name]])]
    flat = [_variadic(x) if x.name in tables else x for x in flat]
    call.__signature__ = inspect.Signature([x.replace(kind=x.KEYWORD_ONLY) for x in flat])  # type: ignore[attr-defined]
    call.__annotations__ = {x.name: x.annotation for x in flat}
    return call


def _variadic(data: inspect.Parameter) -> inspect.Parameter:
    default = data.empty if data.default is data.empty else None
    return data.replace(annotation=Annotated[list[Path], _DATA], default=default)
