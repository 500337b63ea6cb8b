"""kernspace transform"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from kernspace.cli import options
from kernspace.cli.console import progress_bars
from kernspace.cli.files import check_outputs, load_model, note_missing, on_device
from kernspace.cli.options import Missing, TableFlags, with_flag_groups
from kernspace.cli.results import score_columns

if TYPE_CHECKING:
    from kernspace.tables.columns.selection import ModelColumns


@with_flag_groups
def transform(
    model_file: options.ModelIn,
    data: options.Data,
    *,
    output: options.TableOut = None,
    device: options.Device = None,
    missing: Annotated[
        Missing | None,
        Option(
            help="What to do at a row with a missing or bad value. "
            "[default: fill if the model can, or else stop]"
        ),
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Write each row's scores under a saved model."""
    from kernspace.tables.gather import usable_chunks
    from kernspace.tables.output import table_writer

    check_outputs(output, inputs=[model_file, data])
    columns, scores_of, can_fill = _load_transform(model_file)
    missing = missing or (Missing.FILL if can_fill else Missing.STOP)
    if missing is Missing.FILL and not can_fill:
        raise ValueError(f"{model_file} cannot fill in values. Fit it again with --missing fill.")
    destination = on_device(device)
    table = table_flags.open(data, expected=columns)
    with progress_bars(writes_stdout=output is None), table_writer(output) as write:
        for chunk in usable_chunks(table, missing.value):
            rows = table.rows(chunk.values).computed_on(destination)
            write(chunk.carried, score_columns(scores_of(rows)))
    note_missing(table, missing)


class _Transform(NamedTuple):
    columns: "ModelColumns"
    scores_of: Callable[[Any], Any]
    can_fill: bool


def _load_transform(path: Path) -> _Transform:
    """A `KernelPCA` is used through its state alone, which saves importing scikit-learn."""
    from kernspace.batch.schema import KERNEL_PCA
    from kernspace.persistence import model_file
    from kernspace.rows.encoding import encoded
    from kernspace.tables.columns.selection import ModelColumns

    if (saved := model_file.read(path)).kind != KERNEL_PCA.kind:
        model = load_model(path, "transform", "transform rows")
        can_fill = model.__sklearn_tags__().input_tags.allow_nan
        return _Transform(ModelColumns.of(model), model.transform, can_fill)
    _, state = saved.decoded(KERNEL_PCA, {})
    encoder = state["encoder"]
    levels = encoder and encoder.levels
    return _Transform(
        ModelColumns(state["n_columns"], state["column_names"], levels, state["na_values"]),
        lambda rows: state["fit"].scores(encoded(rows, encoder)),
        can_fill=encoder is not None and encoder.fills is not None,
    )
