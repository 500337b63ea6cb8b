"""The files that commands read and write."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import kernspace
from kernspace import extras
from kernspace.cli.console import note
from kernspace.cli.options import Missing, PlaceFlags
from kernspace.core.wording import counted
from kernspace.tables.paths import TablePaths, paths_of, would_be_read

if TYPE_CHECKING:
    from kernspace.tables.gather import Gathered
    from kernspace.tables.table import Table


def check_outputs(
    *outputs: Path | None,
    live: Sequence[Path | None] = (),
    inputs: Sequence[TablePaths | None] = (),
) -> None:
    """Raise unless each output is writable, and is neither an input nor another output.

    The `live` outputs are written in place. The others are replaced when they are whole.
    """
    from kernspace.persistence.atomic import require_writable

    in_use = [path for source in inputs if source for path in paths_of(source)]
    for path in in_use:
        if is_open_as(path, sys.stdout):
            raise ValueError(f"Standard output goes to {path}, which this command reads.")
    for output in (path for path in (*outputs, *live) if path and str(path) != "-"):
        require_writable(output, in_place=output in live)
        for other in in_use:
            if _is_same_file(output, other):
                raise ValueError(
                    f"{output} is already in use by this command: choose another name."
                )
            if would_be_read(output.resolve(), other.resolve()):
                raise ValueError(f"{output} would be read as part of {other}: write it elsewhere.")
        in_use.append(output)


def is_open_as(path: Path, stream: IO[Any]) -> bool:
    """Whether the shell has redirected this standard stream from or to the file at `path`."""
    try:
        return path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
    except (AttributeError, OSError, ValueError):  # the stream is closed, or is no real one
        return False


def _is_same_file(output: Path, other: Path) -> bool:
    if str(other) == "-":
        return is_open_as(output, sys.stdin)
    is_link = output.is_file() and other.is_file() and output.samefile(other)
    return is_link or output.resolve() == other.resolve()


def load_model(path: Path, needs: str, job: str) -> Any:
    """A saved model that has the method `needs`; `job` finishes "which cannot ..."."""
    model = kernspace.load(path)
    if not hasattr(model, needs):
        raise ValueError(f"{path} holds a {type(model).__name__}, which cannot {job}.")
    return model


def save_model(model: Any, path: Path, table: "Table") -> None:
    """With the marks for a missing value under which its table was read."""
    model._na_values = table.na_values
    model.save(path)


def read_all(table: "Table", missing: Missing, carry: Sequence[str] = ()) -> "Gathered":
    """The whole table, as rows that can be read more than once."""
    from kernspace.tables.gather import gather

    gathered = gather(table, missing.value, carry)
    note_missing(table, missing)
    return gathered


@contextmanager
def read_at(
    place: PlaceFlags, table: "Table", missing: Missing, carry: Sequence[str] = ()
) -> Iterator["Gathered"]:
    """As `read_all`, with rows whose work is done on the cluster or device that was asked for."""
    if place.scheduler is None:
        destination = on_device(place.device)
        gathered = read_all(table, missing, carry)
        yield gathered._replace(rows=gathered.rows.computed_on(destination))
        return
    extras.require("distributed", "dask")
    from kernspace.tables import cluster
    from kernspace.tables.gather import gather

    with cluster.connected(place.scheduler) as client:
        if not client.nthreads():
            note(f"Waiting for a worker: start one with `dask worker {place.scheduler}`.")
        gathered = gather(table, missing.value, carry, cluster.ClusterWorkers)
        note_missing(table, missing)
        yield gathered


def on_device(name: str | None) -> Any:
    """An array on the PyTorch device of this name, for `Rows.computed_on`; None for none."""
    if name is None:
        return None
    torch = extras.require("torch", "gpu")
    try:
        array = torch.ones(1, dtype=torch.float64, device=name)
        array.item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(f"Cannot use --device {name}: {str(error).splitlines()[0]}") from None
    return array


def note_missing(table: "Table", missing: Missing) -> None:
    """Say how many of the rows that were read had a missing or bad value, and what was done."""
    found = table.findings
    if not found.n_incomplete:
        return
    rows = counted(found.n_incomplete, "row")
    if missing is Missing.FILL:
        note(f"Kept {rows} with a missing or bad value. The first: {found.first_problem}.")
    else:
        note(f"Dropped {rows} with a missing or bad value.")
    note_emptiest_column(table)


def note_emptiest_column(table: "Table") -> None:
    counts, n_rows = table.findings.n_missing, table.findings.n_rows
    if counts.max() > max(n_rows / 10, 1) and counts.min() < counts.max():
        name = table.features[counts.argmax()]
        note(f"{counts.max():,} of {n_rows:,} rows lack {name!r}, which --ignore would leave out.")


@contextmanager
def picture(path: Path, n_panels: int = 1, size: tuple[float, float] = (5, 4)) -> Iterator[Any]:
    """Yield a row of Axes, each of `size` inches, and save them to `path`."""
    from matplotlib.figure import Figure

    from kernspace.persistence.atomic import replacing

    figure = Figure(figsize=(size[0] * n_panels, size[1]), dpi=130, layout="constrained")
    yield figure.subplots(1, n_panels, squeeze=False)[0]
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower() or "png")
    note(f"Drew {path}.")


def draw_components(path: Path, model: Any, rows: Any, labels: Any = None) -> None:
    """The scores of some rows, and the spectrum if it tells the components apart."""
    from kernspace import plot

    has_spectrum = getattr(model, "kernel", None) != "diffusion"
    with picture(path, 1 + has_spectrum, (5, 4) if has_spectrum else (7, 5)) as axes:
        plot.scores(model, rows, labels, ax=axes[0])
        if has_spectrum:
            plot.spectrum(model, ax=axes[1])
