"""kernspace denoise"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, picture
from kernspace.cli.options import TableFlags, with_flag_groups
from kernspace.core.wording import counted, listed

if TYPE_CHECKING:
    from kernspace.media.edf import Channels, Recording
    from kernspace.tables.held import HeldTable
    from kernspace.tables.table import Table

_LAGS = 20
_PLOTTED_ROWS, _PLOTTED_SAMPLES = 5000, 600


@dataclass(frozen=True)
class DenoiseFlags:
    noise: Annotated[
        float | None,
        Option(
            metavar="SD",
            help="The size of white noise, in the data's units. 0 only fills a table's gaps. "
            "[default: estimated]",
        ),
    ] = None
    examples: Annotated[
        Path | None, Option(metavar="TABLE", help="Rows: learn from this table instead.")
    ] = None
    standardize: Annotated[
        bool | None,
        Option(
            "--standardize/--no-standardize",
            help="Rows: noise is the same share of each column, not the same size. [default: on]",
        ),
    ] = None
    lags: Annotated[
        int | None,
        Option(
            metavar="L",
            min=0,
            help="Signals: the samples in a window. 0 takes a table's rows one by one. "
            "[default: 20 for a recording or a table with a time column]",
        ),
    ] = None
    solver: Annotated[
        str | None, Option(metavar="NAME", help="Signals: streaming (the default) or subkha.")
    ] = None
    half_life: Annotated[
        float | None,
        Option(metavar="SAMPLES", help="Signals: the age at which a window counts half."),
    ] = None
    rate: Annotated[
        float | None,
        Option(metavar="HZ", help="Signals: a table's sampling rate. [default: from its times]"),
    ] = None
    n_landmarks: options.Landmarks = None
    stride: Annotated[
        int | None, Option(help="Images: the step between patches; 1 is best, 2 is quicker.")
    ] = None
    random_state: Annotated[int | None, Option(metavar="SEED", help="[default: 0]")] = None

    def parameters(self, kind: str, passed: str, others: str = "") -> dict[str, Any]:
        """The `passed` flags that were given. Any but those and `others` is a mistake."""
        names = ["noise", "random_state", *passed.split()]
        _refuse_given(self, kind, but=[*names, *others.split()])
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def for_signal(self, kind: str, others: str = "") -> dict[str, Any]:
        return {"lags": _LAGS} | self.parameters(kind, "lags solver half_life n_landmarks", others)


def _refuse_given(flags: object, kind: str, but: list[str]) -> None:
    for name, value in vars(flags).items():
        if value not in (None, []) and name not in but:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {kind}.")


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
            _refuse_given(table_flags, "an image", but=[])
            _image(source, output, plot, flags)
        elif source.suffix.lower() in edf.SUFFIXES:
            _refuse_given(table_flags, "a recording", but=["columns", "ignore"])
            _recording(edf.Recording.open(source), output, plot, flags, table_flags)
        else:
            _table(table_flags.open(source), output, plot, flags, table_flags)


def _image(source: Path, output: Path, plot: Path | None, flags: DenoiseFlags) -> None:
    from kernspace.denoising.image import denoise_channels
    from kernspace.media.images import rewrite_image

    parameters = flags.parameters("an image", "stride")
    found, sizes = [], []
    first_page: list[Any] = []

    def clean(pixels: Any) -> None:
        if plot and not first_page:
            first_page.extend([pixels.copy(), pixels])
        found.append(denoise_channels(pixels, **parameters))
        sizes.append(f"{pixels.shape[1]} x {pixels.shape[0]}")

    rewrite_image(source, output, clean)
    if flags.noise is None:
        kind = ", shared by neighbouring pixels" * any(x.is_correlated for x in found)
        kind += ", changing with brightness" * any(x.depends_on_brightness for x in found)
        note(f"Estimated noise: {_sizes([y for x in found for y in x.deviations])}{kind}.")
    pages = f"{len(found)} pages of " * (len(found) > 1)
    note(f"Denoised {pages}{sizes[0]} pixels. Saved {output}.")
    _draw(plot, "denoised_image", *first_page)


def _recording(
    recording: "Recording", output: Path, plot: Path | None, flags: DenoiseFlags, chosen: TableFlags
) -> None:
    import numpy as np

    from kernspace.media.edf import Channels
    from kernspace.media.edf_tables import recording_writer

    parameters = flags.for_signal("a recording")
    channels = recording.chosen(chosen.columns or (), chosen.ignore or ())
    if idle := [x for x in channels if x.is_unused or x.name == "Status"]:  # BioSemi's triggers
        note(f"Copied {listed([x.name for x in idle])}: unused, or triggers.")
    groups = recording.by_rate([x for x in channels if x not in idle])
    if not groups:
        raise ValueError(f"{recording.path} has no channel to denoise.")
    groups.sort(key=lambda group: -group.n_rows)
    with recording_writer(recording, output) as copy:
        for group in groups:
            _channels(group, copy, parameters, is_main=group is groups[0])
        main = groups[0]
        start = np.arange(min(_PLOTTED_SAMPLES, main.n_rows))
        before, after = main.take(start), Channels(copy, main.channels).take(start)
    note(f"Saved {output}.")
    _draw(plot, "denoised_signal", before, after, [x.name for x in main.channels], main.rate)


def _channels(
    group: "Channels", copy: "Recording", parameters: dict[str, Any], is_main: bool
) -> None:
    """Write channels of one rate to the copy, each stretch between pauses by itself."""
    from kernspace.denoising.signal import denoised_segments, fewest_samples
    from kernspace.media.edf import Channels

    stretches = [Channels(group.recording, group.channels, x) for x in group.recording.stretches]
    long = [x for x in stretches if x.n_rows >= fewest_samples(parameters["lags"])]
    for stretch in long or stretches[:is_main]:  # the solver says why the main ones are too short
        target, done = Channels(copy, group.channels, stretch.records), 0
        for segment in denoised_segments(stretch, **parameters):
            target.put(done, segment)
            done += len(segment)
    if not long:
        note(f"Left {_described(group)} alone: {stretches[0].n_rows} samples are too few.")
    elif len(stretches) > 1:
        note(f"Denoised {_described(group)}, in {len(long)} of {len(stretches)} stretches.")
    else:
        note(f"Denoised {_described(group)}.")


def _described(group: "Channels") -> str:
    return f"{counted(group.n_columns, 'channel')} at {group.rate:g} Hz"


def _table(
    table: "Table", output: Path, plot: Path | None, flags: DenoiseFlags, reading: TableFlags
) -> None:
    from kernspace.media import edf
    from kernspace.media.edf_tables import held_writer, row_times, sampling_rate
    from kernspace.tables.held import holding

    with holding(table) as held:
        times = row_times(table, held)
        rate = sampling_rate(table, times) if flags.rate is None else flags.rate
        is_signal = _is_signal(
            held, times is not None, flags, output.suffix.lower() in edf.SUFFIXES
        )
        if held.n_gaps and output.suffix.lower() in edf.SUFFIXES:
            raise ValueError(f"{table.name}, {held.first_gap}.\n{output} cannot hold gaps.")
        with held_writer(output, table, held, rate) as write:
            if is_signal:
                cleaned = _signal(table, held, flags)
            else:
                cleaned = _rows(table, held, flags, reading)
                _settle_gaps(cleaned, held, times)
            write(cleaned)
    if str(output) != "-":
        note(f"Saved {output}.")
    if is_signal:
        start = slice(_PLOTTED_SAMPLES)
        _draw(plot, "denoised_signal", held.values[start], cleaned[start], table.features, rate)
    else:
        some = slice(None, None, len(cleaned) // _PLOTTED_ROWS + 1)
        _draw(plot, "denoised_rows", held.values[some], cleaned[some], table.features)


def _is_signal(held: "HeldTable", has_clock: bool, flags: DenoiseFlags, to_edf: bool) -> bool:
    from kernspace.denoising.signal import fewest_samples

    if flags.lags is not None:
        return flags.lags > 0
    if to_edf or flags.solver or flags.half_life or flags.rate:
        return True
    looks_timed = has_clock or held.values.shape[1] == 1
    is_whole = not held.n_gaps and len(held.values) >= fewest_samples(_LAGS)
    return looks_timed and is_whole and not flags.examples and flags.standardize is None


def _signal(table: "Table", held: "HeldTable", flags: DenoiseFlags) -> Any:
    parameters = flags.for_signal("a signal", "rate")
    if held.n_gaps:
        raise ValueError(
            f"{table.name}, {held.first_gap}.\n"
            "A signal must have no gaps: mend it, or fill them from each row with --lags 0."
        )
    cleaned = kernspace.denoise_signal(held.values, **parameters)
    note(
        f"Denoised {counted(len(table.features), 'channel')} as a signal, in windows of "
        f"{parameters['lags']} samples. --lags 0 takes the rows one by one."
    )
    return cleaned


def _rows(table: "Table", held: "HeldTable", flags: DenoiseFlags, reading: TableFlags) -> Any:
    from types import SimpleNamespace

    from kernspace.rows.disk import array_rows
    from kernspace.tables.held import holding

    parameters = flags.parameters("separate rows", "standardize n_landmarks", "examples lags rate")
    model = kernspace.KernelDenoiser(standardize=True).set_params(**parameters)
    rows = array_rows(held.values, table.features)
    if flags.examples:
        like = SimpleNamespace(n_features_in_=rows.n_columns, feature_names_in_=table.features)
        with holding(reading.open(flags.examples, model=like)) as examples:
            model.fit(array_rows(examples.values, table.features))
    else:
        model.fit(rows)
    impulse_counts: list[int] = []
    cleaned = model._cleaned(rows, impulse_counts)
    if flags.noise is None and not flags.examples:
        note(f"Estimated noise: {_sizes(model.noise_)}. --noise overrides it.")
    if flags.noise != 0:
        n_rows = counted(len(cleaned), "row")
        note(f"Denoised {n_rows} one by one. For a time series, give --lags 20.")
    if count := sum(impulse_counts):
        note(
            f"Replaced {counted(count, 'impulse')} among the observed values. --noise 0 keeps all."
        )
    return cleaned


def _settle_gaps(cleaned: Any, held: "HeldTable", times: Any) -> None:
    """The model has nothing to go by in an empty row, so its values there are taken back."""
    import numpy as np

    from kernspace.denoising.empty_rows import bridge

    if not held.n_gaps:
        return
    is_empty = np.isnan(np.fmax.reduce(held.values, axis=1))
    n_left = bridge(cleaned, is_empty, times)
    if n_filled := held.n_gaps - n_left * cleaned.shape[1]:
        note(f"Filled {counted(n_filled, 'missing or bad value')}. The first: {held.first_gap}.")
    if n_left:
        note(f"Left {counted(n_left, 'row')} with no values empty.")


def _sizes(noise: Any) -> str:
    import numpy as np

    return " to ".join(dict.fromkeys(f"{x:.3g}" for x in (np.min(noise), np.max(noise))))


def _draw(path: Path | None, figure: str, *arguments: Any) -> None:
    if path:
        from kernspace.denoising import figures as denoising

        size = (6, 5) if figure == "denoised_rows" else (11, 5.5)
        with picture(path, size=size) as (ax,):
            getattr(denoising, figure)(*arguments, ax=ax)
