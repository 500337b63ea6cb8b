"""kernspace denoise. The module for each kind of input is loaded only when that kind comes."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kernspace.cli import options
from kernspace.cli.console import progress_bars
from kernspace.cli.denoise.flags import DenoiseFlags, refuse_given
from kernspace.cli.files import check_outputs
from kernspace.cli.options import TableFlags, with_flag_groups


@with_flag_groups
def denoise(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A table, an image, or an EDF or BDF recording.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="A file of the same kind; CSV and EDF also convert.")
    ],
    *,
    plot: options.Plot = None,
    flags: DenoiseFlags,
    table_flags: TableFlags,
) -> None:
    """Remove noise from a table, an image or a multichannel signal."""
    from kernspace.media import edf, images

    check_outputs(output, plot, inputs=[source, flags.examples])
    is_image = images.is_image(source)
    if images.is_image(output) and not is_image:
        raise ValueError(f"{source} is not an image, so {output} cannot be one.")
    with progress_bars(writes_stdout=str(output) == "-"):
        if is_image:
            from kernspace.cli.denoise.images import denoise_image_file

            refuse_given(table_flags, "an image", but=[])
            denoise_image_file(source, output, plot, flags)
        elif source.suffix.lower() in edf.SUFFIXES:
            from kernspace.cli.denoise.recordings import denoise_recording

            refuse_given(table_flags, "a recording", but=["columns", "ignore"])
            denoise_recording(edf.Recording.open(source), output, plot, flags, table_flags)
        else:
            from kernspace.cli.denoise.tables import denoise_table

            denoise_table(table_flags.open(source), output, plot, flags, table_flags)
