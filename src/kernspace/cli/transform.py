"""kernspace transform"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernspace.cli import options
from kernspace.cli.console import progress_bars
from kernspace.cli.files import check_outputs, load_model, note_missing, on_device
from kernspace.cli.options import Missing, TableFlags, with_flag_groups
from kernspace.cli.results import score_columns

if TYPE_CHECKING:
    from kernspace.tables.columns import ModelColumns


@with_flag_groups
def transform(
    model_file: options.ModelIn,
    data: options.Data,
    *,
    output: options.TableOut = None,
    device: options.Device = None,
    missing: options.MissingPolicy = Missing.STOP,
    table_flags: TableFlags,
) -> None:
    """Write each row's scores under a saved model."""
    from kernspace.rows.blocks import ArrayRows
    from kernspace.tables.gather import usable_chunks
    from kernspace.tables.output import table_writer

    check_outputs(output, inputs=[model_file, data])
    columns, scores_of = _load_transform(model_file)
    destination = on_device(device)
    table = table_flags.open(data, expected=columns)
    with progress_bars(writes_stdout=output is None), table_writer(output) as write:
        for chunk in usable_chunks(table, missing.value):
            rows = ArrayRows(chunk.values).computed_on(destination)
            write(chunk.carried, score_columns(scores_of(rows)))
    note_missing(table, missing)


def _load_transform(path: Path) -> tuple["ModelColumns", Callable[[Any], Any]]:
    """A `KernelPCA` is used through its state alone, which saves importing scikit-learn."""
    from kernspace.batch.schema import KERNEL_PCA
    from kernspace.persistence import model_file
    from kernspace.tables.columns import ModelColumns

    if (saved := model_file.read(path)).kind == KERNEL_PCA.kind:
        _, state = saved.decoded(KERNEL_PCA, {})
        return ModelColumns(state["n_columns"], state["column_names"]), state["fit"].scores
    model = load_model(path, "transform", "transform rows")
    return ModelColumns.of(model), model.transform
