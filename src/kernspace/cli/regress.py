"""kernspace regress"""

from typing import Annotated, Any

import typer
from typer import Option

import kernspace
from kernspace.cli import options, supervised
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, load_model, read_at, save_model
from kernspace.cli.options import Missing, PlaceFlags, TableFlags, with_flag_groups
from kernspace.core.wording import counted, rounded

app = typer.Typer(
    help="Learn to predict a column of numbers, and predict it for new rows.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
@with_flag_groups
def fit(
    data: options.Data,
    output: options.ModelOut,
    *,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    plot: supervised.Plot = None,
    held_out: supervised.HeldOut = 0.2,
    half_life: options.HalfLife = None,
    n_landmarks: options.Landmarks = None,
    ridge: Annotated[float | None, Option(help="The penalty. [default: auto]")] = None,
    n_jobs: supervised.Threads = None,
    place: PlaceFlags,
    kernel_flags: supervised.LearnedKernelFlags,
    missing: options.MissingPolicy = Missing.FILL,
    table_flags: TableFlags,
) -> None:
    """Learn to predict a column of numbers, and report the error on held-out rows."""
    import numpy as np

    from kernspace.supervised.targets import placeholder_rows
    from kernspace.tables.labels import column_targets

    check_outputs(output, plot, inputs=[data])
    supervised.check_held_out(held_out, plot)
    parameters = kernel_flags.parameters(
        half_life=half_life, n_landmarks=n_landmarks, ridge=ridge, n_jobs=n_jobs
    )
    table = table_flags.open(data, keep=[target], categories="recurring")
    with progress_bars(), read_at(place, table, missing, table.kept) as (rows, carried):
        model = kernspace.KernelRegressor(**parameters)
        y = column_targets(carried[table.kept[0]], table)
        known = supervised.rows_with_target(np.isfinite(y), table, missing)
        known = known[~placeholder_rows(y[known, None], positions=known)]
        count = supervised.held_out_count(held_out, len(known))
        # A model that forgets is meant for the rows that come next.
        order = known if half_life else np.random.default_rng(model.random_state).permutation(known)
        tested = np.sort(order[len(known) - count :])
        if count:
            test_rows = supervised.fit_without(model, rows, y, known, tested)
            ranges = model.predict_interval(test_rows)
            predicted = model.predict(test_rows)
        save_model(supervised.fit_on(model, rows, y, known), output, table)
    if count:
        which = f"{'the last ' * bool(half_life)}{counted(count, 'row')}"
        note(
            f"Held-out {_errors(y[tested], predicted, y[order[:-count]].mean(), which)}",
            _coverage(y[tested], ranges[:, 0], ranges[:, 1], 0.9),
        )
    supervised.note_leading_columns(model)
    note(
        f"Learned {table.kept[0]!r} from {counted(len(known), 'row')} of "
        f"{counted(rows.n_columns, 'column')}. Saved {output}."
    )
    if plot and count:
        from kernspace.supervised.figures import predictions

        with supervised.results_picture(plot, model) as ax:
            predictions(y[tested], predicted, ax=ax)


def _errors(truth: Any, predicted: Any, mean: float, which_rows: str) -> str:
    error, baseline = (rounded(((truth - x) ** 2).mean() ** 0.5) for x in (predicted, mean))
    return f"RMSE: {error} on {which_rows}. Always guessing the mean gets {baseline}."


def _coverage(truth: Any, lower: Any, upper: Any, asked: float) -> str:
    covered = ((lower <= truth) & (truth <= upper)).mean()
    return f"The {100 * asked:g}% intervals held {covered:.1%} of those rows."


@app.command()
@with_flag_groups
def predict(
    model_file: options.ModelIn,
    data: options.Data,
    *,
    output: options.TableOut = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="Report the error against these true values.")
    ] = None,
    coverage: Annotated[
        float, Option(metavar="SHARE", help="How often the truth should lie from lower to upper.")
    ] = 0.9,
    device: options.Device = None,
    missing: options.MissingPolicy = Missing.FILL,
    table_flags: TableFlags,
) -> None:
    """Write each row's predicted number, and the ends of an interval around it."""
    check_outputs(output, inputs=[model_file, data])
    if not 0 < coverage < 1:
        raise ValueError(f"--coverage must lie between 0 and 1, such as 0.9, not {coverage:g}.")
    model = load_model(model_file, "predict_interval", "predict numbers")

    def columns_of(rows: Any) -> dict[str, Any]:
        predicted = model.predict(rows).reshape(rows.n_rows, -1)
        ranges = model.predict_interval(rows, coverage).reshape(rows.n_rows, -1, 2)
        parts = {"predicted": predicted, "lower": ranges[..., 0], "upper": ranges[..., 1]}
        count = predicted.shape[1]
        if count > 1 and target is not None:
            raise ValueError(f"{model_file} predicts {count} numbers, and --target scores one.")
        return {
            f"{name}{j + 1}" if count > 1 else name: values[:, j]
            for j in range(count)
            for name, values in parts.items()
        }

    table = supervised.open_for_predictions(table_flags, data, model, target)
    if scored := supervised.write_predictions(table, missing, device, output, columns_of):
        _note_score(table.numbers(scored[0]), scored[1], coverage, table)


def _note_score(y: Any, results: dict[str, Any], coverage: float, table: Any) -> None:
    import numpy as np

    from kernspace.supervised.targets import placeholder_rows

    if not supervised.has_truth(np.isfinite(y), table):
        return
    known = np.flatnonzero(np.isfinite(y))
    known = known[~placeholder_rows(y[known, None], positions=known)]
    y, predicted, lower, upper = (x[known] for x in (y, *results.values()))
    note(
        _errors(y, predicted, y.mean(), counted(len(y), "row")),
        _coverage(y, lower, upper, coverage),
    )
