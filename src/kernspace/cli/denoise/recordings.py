"""`kernspace denoise` of an EDF or BDF recording."""

from pathlib import Path
from typing import Any

import numpy as np

from kernspace.cli.console import note
from kernspace.cli.denoise.flags import DenoiseFlags
from kernspace.cli.denoise.report import PLOTTED_SAMPLES, draw
from kernspace.cli.options import TableFlags
from kernspace.core.wording import counted, listed
from kernspace.denoising.signal import denoised_segments, fewest_samples
from kernspace.media.edf import Channels, Recording
from kernspace.media.edf_tables import recording_writer


def denoise_recording(
    recording: Recording, output: Path, plot: Path | None, flags: DenoiseFlags, chosen: TableFlags
) -> None:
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
        start = np.arange(min(PLOTTED_SAMPLES, main.n_rows))
        before, after = main.take(start), Channels(copy, main.channels).take(start)
    note(f"Saved {output}.")
    draw(plot, "denoised_signal", before, after, [x.name for x in main.channels], main.rate)


def _channels(group: Channels, copy: Recording, parameters: dict[str, Any], is_main: bool) -> None:
    """Write channels of one rate to the copy, each stretch between pauses by itself."""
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


def _described(group: Channels) -> str:
    return f"{counted(group.n_columns, 'channel')} at {group.rate:g} Hz"
