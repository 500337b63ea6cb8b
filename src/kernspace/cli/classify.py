"""kernspace classify"""

import inspect
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Option

import kernspace
from kernspace.cli import options, supervised
from kernspace.cli.cluster import units
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, load_model, read_at, save_model
from kernspace.cli.options import Missing, PlaceFlags, TableFlags, with_flag_groups
from kernspace.core.wording import counted

app = typer.Typer(
    help="Learn the classes of a table, and label new rows.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_FEW_CLASSES = 20


class Method(StrEnum):
    FISHER = "fisher"
    SUBSPACE = "subspace"
    JOINT = "joint"
    SOM = "som"


_ESTIMATORS = {
    Method.SUBSPACE: "KernelSubspaceClassifier",
    Method.FISHER: "KernelFDA",
    Method.JOINT: "JointKernelPCA",
    Method.SOM: "SubspaceSOMClassifier",
}


@app.command()
@with_flag_groups
def fit(
    data: options.Data,
    output: options.ModelOut,
    *,
    label: Annotated[str, Option(metavar="COLUMN", help="The column that holds the classes.")],
    method: Annotated[
        Method | None, Option(help="The kind of classifier. [default: fisher; with -n, subspace]")
    ] = None,
    plot: supervised.Plot = None,
    held_out: supervised.HeldOut = 0.2,
    balanced: Annotated[
        bool, Option("--balanced", help="Let all classes count alike, however rare.")
    ] = False,
    n_components: options.Components = None,
    n_landmarks: options.Landmarks = None,
    ridge: Annotated[float | None, Option(help="For subspace and fisher. [default: auto]")] = None,
    n_units: Annotated[
        str | None, Option("--units", metavar="N", help="For som. [default: one a class]")
    ] = None,
    output_kernel: Annotated[
        str | None, Option(metavar="NAME", help="For joint. [default: rbf]")
    ] = None,
    n_jobs: supervised.Threads = None,
    place: PlaceFlags,
    kernel_flags: supervised.LearnedKernelFlags,
    missing: options.MissingPolicy = Missing.FILL,
    table_flags: TableFlags,
) -> None:
    """Learn to predict a column of labels, and report the accuracy on held-out rows."""
    import numpy as np

    from kernspace.core.groups import stratified
    from kernspace.tables.labels import column_labels

    check_outputs(output, plot, inputs=[data])
    supervised.check_held_out(held_out, plot)
    parameters = kernel_flags.parameters(
        n_components=n_components,
        n_landmarks=n_landmarks,
        ridge=ridge,
        n_units=units(n_units),
        output_kernel=output_kernel,
        class_weight="balanced" if balanced else None,
        n_jobs=n_jobs,
    )
    table = table_flags.open(data, keep=[label], categories="recurring")
    with progress_bars(), read_at(place, table, missing, table.kept) as (rows, carried):
        usual = Method.FISHER if n_components is None else Method.SUBSPACE
        model = _estimator(method or usual, parameters)
        labels, codes = column_labels(carried[table.kept[0]], table, may_be_numbers=bool(method))
        known, y = supervised.rows_with_target(codes >= 0, table, missing), labels[codes]
        count = supervised.held_out_count(held_out, len(known))
        rng = np.random.default_rng(model.random_state)
        tested = known[stratified(codes[known], count, rng, spared=1)]
        if len(tested):
            predicted = model.predict(supervised.fit_without(model, rows, y, known, tested))
        save_model(supervised.fit_on(model, rows, y, known), output, table)
    if len(tested):
        commonest = np.bincount(codes[known]).argmax()
        _note_accuracy(
            "Held-out accuracy", predicted == y[tested], codes[tested], labels, commonest
        )
    supervised.note_leading_columns(model)
    note(
        f"Learned {len(labels):,} classes from {counted(len(known), 'row')} of "
        f"{counted(rows.n_columns, 'column')}. Saved {output}."
    )
    if len(labels) > _FEW_CLASSES and np.isfinite(table.numbers(carried[table.kept[0]])).any():
        note(f"If {table.kept[0]!r} is a quantity, `kernspace regress` will predict it better.")
    if plot and len(tested):
        from kernspace.supervised.figures import confusion

        with supervised.results_picture(plot, model) as ax:
            confusion(y[tested], predicted, ax=ax)


def _note_accuracy(title: str, is_right: Any, codes: Any, labels: Any, commonest: Any) -> None:
    from kernspace.core.groups import members

    recalls = [is_right[rows].mean() for _, rows in members(codes)]
    note(
        f"{title}: {is_right.mean():.1%} on {counted(len(codes), 'row')}. "
        f"Always guessing {str(labels[commonest])!r} gets {(codes == commonest).mean():.1%}.",
        f"Balanced accuracy, with all classes counting alike: {sum(recalls) / len(recalls):.1%}. "
        f"Guessing gets {1 / len(recalls):.1%}.",
    )


def _estimator(method: Method, parameters: dict[str, Any]) -> Any:
    kind = getattr(kernspace, _ESTIMATORS[method])
    if foreign := sorted(parameters.keys() - inspect.signature(kind).parameters.keys()):
        flag = foreign[0].replace("n_units", "units").replace("_", "-")
        raise ValueError(f"--{flag} does not apply to --method {method}.")
    if method in (Method.JOINT, Method.SOM):  # they do not learn their scaling
        parameters = {"standardize": True} | parameters
    return kind(**parameters)


@app.command()
@with_flag_groups
def predict(
    model_file: options.ModelIn,
    data: options.Data,
    *,
    output: options.TableOut = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="Report the accuracy against these true labels.")
    ] = None,
    device: options.Device = None,
    missing: options.MissingPolicy = Missing.FILL,
    table_flags: TableFlags,
) -> None:
    """Write each row's predicted label, and its probability if the method gives one."""
    check_outputs(output, inputs=[model_file, data])
    model = load_model(model_file, "classes_", "predict labels")

    def columns_of(rows: Any) -> dict[str, Any]:
        if not hasattr(model, "predict_proba"):
            return {"predicted": model.predict(rows).tolist()}
        chances = model.predict_proba(rows)
        labels = model.classes_[chances.argmax(axis=1)]
        return {"predicted": labels.tolist(), "probability": chances.max(axis=1)}

    table = supervised.open_for_predictions(table_flags, data, model, label)
    if scored := supervised.write_predictions(table, missing, device, output, columns_of):
        _note_score(scored[0], scored[1]["predicted"], model.classes_, table)


def _note_score(truth: Any, predicted: Any, classes: Any, table: Any) -> None:
    import numpy as np

    from kernspace.tables.labels import labels_among

    labels, codes = labels_among(truth, classes, table)
    is_known = codes >= 0
    if not supervised.has_truth(is_known, table):
        return
    codes, predicted = codes[is_known], predicted[is_known]
    is_right = labels[codes] == predicted.astype(object)
    _note_accuracy("Accuracy", is_right, codes, labels, np.bincount(codes).argmax())
    if n_new := int((codes >= len(classes)).sum()):
        note(
            f"Counted as wrong: {counted(n_new, 'row')} with a label that the model has not "
            f"learned, such as {labels[len(classes)]!r}."
        )
