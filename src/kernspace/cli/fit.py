"""kernspace fit"""

from typing import Annotated

from typer import Option

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, draw_components, read_at
from kernspace.cli.options import KernelFlags, Missing, PlaceFlags, TableFlags, with_flag_groups
from kernspace.core.wording import counted

_PLOTTED_ROWS = 20_000


@with_flag_groups
def fit(
    data: options.Data,
    output: options.ModelOut,
    *,
    n_components: options.Components = "2",
    plot: options.Plot = None,
    solver: Annotated[str, Option(metavar="NAME", help="auto, exact or subset.")] = "auto",
    n_landmarks: options.Landmarks = None,
    landmarks: Annotated[
        str, Option(metavar="METHOD", help="kmeans, pivoted, forward, ransac or random.")
    ] = "kmeans",
    center: Annotated[bool, Option(help="Subtract the mean in feature space.")] = True,
    n_jobs: Annotated[int | None, Option(help="Threads. [default: all cores]")] = None,
    place: PlaceFlags,
    kernel_flags: KernelFlags,
    missing: options.MissingPolicy = Missing.STOP,
    table_flags: TableFlags,
) -> None:
    """Learn the kernel principal components of a table."""
    import numpy as np

    from kernspace.base import checks
    from kernspace.batch.parameters import BatchParameters, batch_plan
    from kernspace.batch.schema import KERNEL_PCA
    from kernspace.persistence import model_file

    check_outputs(output, plot, inputs=[data])
    given = kernel_flags.parameters(
        n_components=n_components,
        solver=solver,
        n_landmarks=n_landmarks,
        landmarks=landmarks,
        center=center,
        n_jobs=n_jobs,
    )
    parameters = BatchParameters(**given)
    plan = batch_plan(parameters)
    with progress_bars(), read_at(place, table_flags.open(data), missing) as (rows, _):
        result = plan.fit(rows.threaded(checks.n_jobs(n_jobs)))
        columns = {"n_columns": rows.n_columns, "column_names": np.array(rows.names, dtype=object)}
        state = columns | {"encoder": None, "set_output": None, "fit": result}
        model_file.write(output, KERNEL_PCA, vars(parameters), state)
        shown = rows.sample(_PLOTTED_ROWS, np.random.default_rng(0)) if plot else None
    subspace = result.subspace
    note(
        f"Learned {counted(rows.n_rows, 'row')} of {counted(rows.n_columns, 'column')} "
        f"({result.solver} solver, {counted(subspace.n_landmarks, 'landmark')}).",
        f"Kept {subspace.variance_shares.sum():.1%} of the variance in "
        f"{counted(subspace.n_components, 'component')}. Saved {output}.",
    )
    if plot:
        draw_components(plot, kernspace.load(output), shown)
