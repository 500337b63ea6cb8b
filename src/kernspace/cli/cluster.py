"""kernspace cluster"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, picture, read_all, save_model
from kernspace.cli.options import KernelFlags, Missing, TableFlags, with_flag_groups
from kernspace.core.wording import counted

_PLOTTED_ROWS = 20_000


def units(text: str | None) -> int | tuple[int, ...] | None:
    """--units 6 is a chain, and --units 2x3 a grid."""
    if text is None:
        return None
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.strip().isdecimal() and int(side) for side in sides):
        raise ValueError(f"--units must be a count, or a grid such as 3x4, not {text!r}.")
    return int(text) if len(sides) == 1 else tuple(map(int, sides))


@with_flag_groups
def cluster(
    data: options.Data,
    *,
    n_units: Annotated[
        str, Option("--units", metavar="N", help="The length of a chain, or a grid such as 3x4.")
    ],
    output: options.TableOut = None,
    plot: options.Plot = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Save the map here.")] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows alike in this column stay together.")
    ] = None,
    n_components: Annotated[
        int | None,
        Option("--n-components", "-n", metavar="K", help="Directions a unit. [default: 2]"),
    ] = None,
    solver: Annotated[str, Option(metavar="NAME", help="batch or online.")] = "batch",
    n_landmarks: options.Landmarks = None,
    n_jobs: Annotated[int | None, Option(help="Threads. [default: all cores]")] = None,
    kernel_flags: KernelFlags,
    missing: options.MissingPolicy = Missing.STOP,
    table_flags: TableFlags,
) -> None:
    """Cluster rows on a map of subspaces, and write their units."""
    import numpy as np

    from kernspace.core.wording import listed
    from kernspace.tables.output import table_writer

    check_outputs(output, plot, save, inputs=[data])
    parameters = kernel_flags.parameters(
        n_units=units(n_units),
        n_components=n_components,
        solver=solver,
        n_landmarks=n_landmarks,
        missing=missing.for_model,
        n_jobs=n_jobs,
    )
    table = table_flags.open(data, keep=[groups] if groups else [], categories="named")
    with table_writer(output) as write:
        with progress_bars():
            rows, carried = read_all(table, missing, table.carried)
            episodes = _episodes(carried[table.kept[0]]) if groups else None
            model = kernspace.SubspaceSOM(**parameters).fit(rows, groups=episodes)
        write(carried, {"unit": model.labels_})
    sizes = np.bincount(model.labels_, minlength=np.prod(model.shape_))
    note(
        f"Put {counted(rows.n_rows, 'row')} of {counted(rows.n_columns, 'column')} into "
        f"{counted(len(sizes), 'unit')}, of {listed([str(size) for size in sizes], 12)} rows."
    )
    if save:
        save_model(model, save, table)
        note(f"Saved {save}.")
    if plot:
        from kernspace.som.figures import clusters, unit_map

        shown = np.sort(np.random.default_rng(0).permutation(rows.n_rows)[:_PLOTTED_ROWS])
        with picture(plot, 2) as (left, right):
            values = rows.with_gaps().take(shown)
            some = table.rows(values) if model._encoder else values
            clusters(model, some, model.labels_[shown], ax=left)
            unit_map(model, rows, model.labels_, ax=right)


def _episodes(column: Any) -> Any:
    """A number for each value. A row that has none is an episode of its own."""
    numbers = column.rank("dense").cast(int).fill_null(0).to_numpy(writable=True)
    alone = (numbers == 0).nonzero()[0]
    numbers[alone] = -1 - alone
    return numbers
