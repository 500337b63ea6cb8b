"""What `classify` and `regress` share: their flags, the held-out test, and its report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import note_missing, on_device, picture
from kernspace.cli.options import KernelFlags, Missing, TableFlags
from kernspace.core.wording import counted

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from kernspace.rows.blocks import Rows
    from kernspace.tables.table import Table

HeldOut = Annotated[
    float, Option(metavar="SHARE", help="Test on this share of the rows, then learn them too.")
]
Plot = Annotated[
    Path | None, Option(metavar="PNG", help="Draw the held-out results and the leading columns.")
]
Threads = Annotated[int | None, Option(help="Threads. [default: all cores]")]

_MOST_TESTED_ROWS = 20_000
_LEADING_COLUMNS = 5


@dataclass(frozen=True)
class LearnedKernelFlags(KernelFlags):
    kernel: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="auto, rbf, matern, linear, poly, laplacian or cosine. [default: auto]",
        ),
    ] = None
    standardize: Annotated[
        bool | None,
        Option("--standardize/--no-standardize", help="Scale the columns alike. [default: auto]"),
    ] = None

    def parameters(self, **others: Any) -> dict[str, Any]:
        """As in every command, a --gamma is meant for standardised columns."""
        given = self.given(**others)
        return given if isinstance(given.get("gamma", ""), str) else {"standardize": True} | given


def check_held_out(share: float, plot: Path | None) -> None:
    if not 0 <= share < 1 or (plot and not share):
        raise ValueError("--held-out must be from 0 to below 1, and above 0 with --plot.")


def held_out_count(share: float, n_rows: int) -> int:
    return min(round(share * n_rows), n_rows - 1, _MOST_TESTED_ROWS)


def rows_with_target(is_known: "np.ndarray", table: "Table", missing: Missing) -> "np.ndarray":
    """Their positions. The other rows are dropped with a note, unless the user wants a stop."""
    name = table.kept[0]
    if n_unknown := len(is_known) - int(is_known.sum()):
        if missing is Missing.STOP:
            raise ValueError(
                f"{table.name} has no {name!r} in data row {is_known.argmin() + 1}.\n"
                "Mend it, or leave out such rows with --missing drop."
            )
        note(f"Dropped {counted(n_unknown, 'row')} with no {name!r}.")
    return is_known.nonzero()[0]


def fit_on(model: Any, rows: "Rows", y: "np.ndarray", chosen: "np.ndarray") -> Any:
    from kernspace.rows.views import SelectedRows

    return model.fit(rows if len(chosen) == len(y) else SelectedRows(rows, chosen), y[chosen])


def fit_without(
    model: Any, rows: "Rows", y: "np.ndarray", known: "np.ndarray", tested: "np.ndarray"
) -> "Rows":
    """Fit on the `known` rows but for the `tested` ones, which it returns."""
    import warnings

    import numpy as np

    from kernspace.exceptions import KernspaceWarning
    from kernspace.rows.views import SelectedRows

    with warnings.catch_warnings(action="ignore", category=KernspaceWarning):  # the last fit warns
        fit_on(model, rows, y, np.setdiff1d(known, tested, assume_unique=True))
    return SelectedRows(rows, tested).in_memory()


def note_leading_columns(model: Any) -> None:
    shares, names = model.feature_importances_, model.feature_names_in_
    leading = [j for j in (-shares).argsort(kind="stable")[:_LEADING_COLUMNS] if shares[j] > 0]
    if leading:
        note(f"Leading columns: {', '.join(f'{names[j]} {shares[j]:.0%}' for j in leading)}.")


@contextmanager
def results_picture(path: Path, model: Any) -> Iterator[Any]:
    """Yield the Axes for the held-out results, which stand beside the leading columns."""
    from kernspace.supervised.figures import importances

    with picture(path, 2, size=(5.6, 5.2)) as (left, right):
        yield left
        importances(model, ax=right)


def write_predictions(
    table: "Table", missing: Missing, device: str | None, output: Path | None, columns_of: Any
) -> "tuple[pl.Series, dict[str, np.ndarray]] | None":
    """`columns_of(rows)` gives the result columns of each chunk, by name.

    If the table keeps a column of true values, that is returned with all the results.
    """
    import numpy as np
    import polars as pl

    from kernspace.tables.gather import usable_chunks
    from kernspace.tables.output import table_writer

    destination, truths, parts = on_device(device), [], []
    with progress_bars(writes_stdout=output is None), table_writer(output) as write:
        for chunk in usable_chunks(table, missing.value):
            results = columns_of(table.rows(chunk.values).computed_on(destination))
            write(chunk.carried, results)
            if table.kept:
                truths.append(chunk.carried[table.kept[0]])
                parts.append(results)
    note_missing(table, missing)
    if not truths:
        return None
    return pl.concat(truths), {name: np.concatenate([x[name] for x in parts]) for name in parts[0]}


def open_for_predictions(flags: TableFlags, data: Any, model: Any, truth: str | None) -> "Table":
    """The table, which keeps the column of true values if the user named one."""
    table = flags.open(data, model=model, keep=[] if truth is None else [truth])
    if table.kept and table.kept[0] not in table.carried:
        raise ValueError(f"The model reads {table.kept[0]!r}, so that is not what it predicts.")
    return table


def has_truth(is_known: "np.ndarray", table: "Table") -> bool:
    """Whether any row can be scored. Those that cannot are counted in a note."""
    if n_unknown := len(is_known) - int(is_known.sum()):
        note(f"Not scored: {counted(n_unknown, 'row')} with no {table.kept[0]!r}.")
    return bool(is_known.any())
