"""kernspace classify"""

import inspect
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, load_model, note_missing, on_device, picture, read_at
from kernspace.cli.options import KernelFlags, Missing, PlaceFlags, TableFlags, with_flag_groups
from kernspace.core.wording import counted

app = typer.Typer(
    help="Learn the classes of a table, and label new rows.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_MOST_TESTED_ROWS = 20_000


class Method(StrEnum):
    SUBSPACE = "subspace"
    FISHER = "fisher"
    JOINT = "joint"
    SOM = "som"


_ESTIMATORS = {
    Method.SUBSPACE: "KernelSubspaceClassifier",
    Method.FISHER: "KernelFDA",
    Method.JOINT: "JointKernelPCA",
    Method.SOM: "SubspaceSOMClassifier",
}


def units(text: str | None) -> int | tuple[int, ...] | None:
    """--units 6 is a chain, and --units 2x3 a grid."""
    if text is None:
        return None
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.strip().isdecimal() and int(side) for side in sides):
        raise ValueError(f"--units must be a count, or a grid such as 3x4, not {text!r}.")
    return int(text) if len(sides) == 1 else tuple(map(int, sides))


@app.command()
@with_flag_groups
def fit(
    data: options.Data,
    output: options.ModelOut,
    *,
    label: Annotated[str, Option(metavar="COLUMN", help="The column that holds the classes.")],
    method: Annotated[Method, Option(help="The kind of classifier.")] = Method.SUBSPACE,
    plot: Annotated[
        Path | None, Option(metavar="PNG", help="Draw the held-out confusion matrix.")
    ] = None,
    held_out: Annotated[
        float, Option(metavar="SHARE", help="Test on this share of the rows, then learn them too.")
    ] = 0.2,
    n_components: options.Components = None,
    n_landmarks: options.Landmarks = None,
    ridge: Annotated[float | None, Option(help="For subspace and fisher. [default: auto]")] = None,
    n_units: Annotated[
        str | None, Option("--units", metavar="N", help="For som. [default: one a class]")
    ] = None,
    output_kernel: Annotated[
        str | None, Option(metavar="NAME", help="For joint. [default: rbf]")
    ] = None,
    n_jobs: Annotated[int | None, Option(help="Threads. [default: all cores]")] = None,
    place: PlaceFlags,
    kernel_flags: KernelFlags,
    missing: options.MissingPolicy = Missing.STOP,
    table_flags: TableFlags,
) -> None:
    """Learn to predict a column of labels, and report the accuracy on held-out rows."""
    import numpy as np

    from kernspace.core.groups import stratified
    from kernspace.rows.views import SelectedRows
    from kernspace.tables.labels import column_labels

    check_outputs(output, plot, inputs=[data])
    if not 0 <= held_out < 1 or (plot and not held_out):
        raise ValueError("--held-out must be from 0 to below 1, and above 0 with --plot.")
    parameters = kernel_flags.parameters(
        n_components=n_components,
        n_landmarks=n_landmarks,
        ridge=ridge,
        n_units=units(n_units),
        output_kernel=output_kernel,
        n_jobs=n_jobs,
    )
    table = table_flags.open(data, keep=[label])
    with progress_bars(), read_at(place, table, missing, table.kept) as (rows, carried):
        model = _estimator(method, parameters)
        labels, codes = column_labels(carried[table.kept[0]], table.name, missing is Missing.DROP)
        known = np.flatnonzero(codes >= 0)
        count = min(round(held_out * len(known)), _MOST_TESTED_ROWS)
        rng = np.random.default_rng(model.random_state)
        tested = known[stratified(codes[known], count, rng, spared=1)]
        if len(tested):
            others = np.setdiff1d(known, tested, assume_unique=True)
            model.fit(SelectedRows(rows, others), labels[codes[others]])
            predicted = model.predict(SelectedRows(rows, tested).in_memory())
        model.fit(SelectedRows(rows, known), labels[codes[known]])
        model.save(output)
    if len(known) < len(codes):
        note(f"Dropped {counted(len(codes) - len(known), 'row')} with no label.")
    if len(tested):
        accuracy = np.mean(predicted == labels[codes[tested]])
        note(f"Held-out accuracy: {accuracy:.1%} on {counted(len(tested), 'row')}.")
    note(
        f"Learned {len(labels)} classes from {counted(len(known), 'row')} of "
        f"{counted(rows.n_columns, 'column')}. Saved {output}."
    )
    if plot:
        with picture(plot, size=(6, 5.6)) as (ax,):
            from kernspace.supervised.figures import confusion

            confusion(labels[codes[tested]], predicted, ax=ax)


def _estimator(method: Method, parameters: dict[str, Any]) -> Any:
    kind = getattr(kernspace, _ESTIMATORS[method])
    if foreign := sorted(parameters.keys() - inspect.signature(kind).parameters.keys()):
        flag = foreign[0].replace("n_units", "units").replace("_", "-")
        raise ValueError(f"--{flag} does not apply to --method {method}.")
    return kind(**parameters)


@app.command()
@with_flag_groups
def predict(
    model_file: options.ModelIn,
    data: options.Data,
    *,
    output: options.TableOut = None,
    device: options.Device = None,
    missing: options.MissingPolicy = Missing.STOP,
    table_flags: TableFlags,
) -> None:
    """Write each row's predicted label, and its probability if the method gives one."""
    from kernspace.rows.blocks import ArrayRows
    from kernspace.tables.gather import usable_chunks
    from kernspace.tables.output import table_writer

    check_outputs(output, inputs=[model_file, data])
    model = load_model(model_file, "classes_", "predict labels")
    destination, table = on_device(device), table_flags.open(data, model=model)
    with progress_bars(writes_stdout=output is None), table_writer(output) as write:
        for chunk in usable_chunks(table, missing.value):
            rows = ArrayRows(chunk.values).computed_on(destination)
            if hasattr(model, "predict_proba"):
                chances = model.predict_proba(rows)
                labels, extra = model.classes_[chances.argmax(1)], {"probability": chances.max(1)}
            else:
                labels, extra = model.predict(rows), {}
            write(chunk.carried, {"predicted": labels.tolist(), **extra})
    note_missing(table, missing)
