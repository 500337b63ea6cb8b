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
    color: Annotated[
        str | None, Option(metavar="COLUMN", help="Colour the plot by this column.")
    ] = None,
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
    import polars as pl

    from kernspace.base import checks
    from kernspace.batch.parameters import BatchParameters, batch_plan
    from kernspace.batch.schema import KERNEL_PCA
    from kernspace.persistence import model_file
    from kernspace.rows.encoding import encoded, learn_encoder

    if color is not None and plot is None:
        raise ValueError("--color colours a picture: name one with --plot.")
    check_outputs(output, plot, inputs=[data])
    given = kernel_flags.parameters(
        n_components=n_components,
        solver=solver,
        n_landmarks=n_landmarks,
        landmarks=landmarks,
        center=center,
        missing=missing.for_model,
        n_jobs=n_jobs,
    )
    parameters = BatchParameters(**given)
    plan = batch_plan(parameters)
    table = table_flags.open(data, categories="named")
    color = color and table.name_of(color)
    carry = [name for name in table.carried if name == color]
    with progress_bars(), read_at(place, table, missing, carry) as (rows, carried):
        encoder = learn_encoder(rows, missing.for_model)
        result = plan.fit(encoded(rows.threaded(checks.n_jobs(n_jobs)), encoder))
        columns = {"n_columns": rows.n_columns, "column_names": np.array(rows.names, dtype=object)}
        state = columns | {
            "encoder": encoder,
            "na_values": table.na_values,
            "set_output": None,
            "fit": result,
        }
        model_file.write(output, KERNEL_PCA, vars(parameters), state)
        if plot:
            count, rng = min(rows.n_rows, _PLOTTED_ROWS), np.random.default_rng(0)
            places = np.sort(rng.choice(rows.n_rows, count, replace=False))
            shown = rows.with_gaps().take(places)
    subspace = result.subspace
    kept = counted(subspace.n_components, "component")
    if parameters.kernel != "diffusion":  # whose share of the variance is tiny, and no guide
        kept = f"{subspace.variance_shares.sum():.1%} of the variance in {kept}"
    note(
        f"Learned {counted(rows.n_rows, 'row')} of {counted(rows.n_columns, 'column')} "
        f"({result.solver} solver, {counted(subspace.n_landmarks, 'landmark')}).",
        f"Kept {kept}. Saved {output}.",
    )
    if not plot:
        return
    labels = None
    if carry:
        labels = table.typed(carried[carry[0]][places])
    elif color in table.features:
        note(f"{color} is also one of the features; --ignore {color} would leave it out.")
        labels = pl.Series(color, shown[:, (at := table.features.index(color))], nan_to_null=True)
        if levels := table.levels.get(at):
            labels = labels.cast(int).replace_strict(dict(enumerate(levels)), default=None)
    draw_components(plot, kernspace.load(output), table.rows(shown), labels)
