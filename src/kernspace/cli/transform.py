"""kernspace transform"""

from kernspace.cli import options
from kernspace.cli.console import progress_bars
from kernspace.cli.files import check_outputs, load_model, note_dropped, on_device
from kernspace.cli.options import Missing, TableFlags, with_flag_groups
from kernspace.cli.results import score_columns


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
    from kernspace.core.rows import ArrayRows
    from kernspace.estimators.bare import BareKernelPCA
    from kernspace.io.tables.gather import complete_chunks
    from kernspace.io.tables.output import table_writer

    check_outputs(output, inputs=[model_file, data])
    model = load_model(model_file, "transform", "transform rows", stand_in=BareKernelPCA)
    destination = on_device(device)
    table = table_flags.open(data, model=model)
    with progress_bars(writes_stdout=output is None), table_writer(output) as write:
        for chunk in complete_chunks(table, drop=missing is Missing.DROP):
            rows = ArrayRows(chunk.values).sent_beside(destination)
            write(chunk.carried, score_columns(model.transform(rows)))
    note_dropped(table)
