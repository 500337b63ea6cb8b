"""`kernspace denoise` of a table, as separate rows or as a signal."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import kernspace
from kernspace.cli.console import note
from kernspace.cli.denoise.flags import LAGS, DenoiseFlags
from kernspace.cli.denoise.report import PLOTTED_SAMPLES, draw, noise_sizes
from kernspace.cli.options import TableFlags
from kernspace.core.wording import counted
from kernspace.denoising.empty_rows import bridge
from kernspace.denoising.signal import fewest_samples
from kernspace.media import edf
from kernspace.media.edf_tables import held_writer, row_times, sampling_rate
from kernspace.rows.disk import array_rows
from kernspace.tables.held import HeldTable, holding
from kernspace.tables.table import Table

_PLOTTED_ROWS = 5000


def denoise_table(
    table: Table, output: Path, plot: Path | None, flags: DenoiseFlags, reading: TableFlags
) -> None:
    with holding(table) as held:
        times = row_times(table, held)
        rate = sampling_rate(table, times) if flags.rate is None else flags.rate
        to_edf = output.suffix.lower() in edf.SUFFIXES
        is_signal = _is_signal(held, times is not None and _is_even(times), flags, to_edf)
        if held.n_gaps and to_edf:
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
        start = slice(PLOTTED_SAMPLES)
        draw(plot, "denoised_signal", held.values[start], cleaned[start], table.features, rate)
    else:
        some = slice(None, None, len(cleaned) // _PLOTTED_ROWS + 1)
        draw(plot, "denoised_rows", held.values[some], cleaned[some], table.features)


def _is_even(times: np.ndarray) -> bool:
    """Whether the rows are samples of a recording, pauses apart, and not events such as sales."""
    steps = np.diff(times)
    usual = np.median(steps) if len(steps) else 0
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= usual / 2) > 0.75)


def _is_signal(held: HeldTable, has_even_times: bool, flags: DenoiseFlags, to_edf: bool) -> bool:
    if flags.lags is not None:
        return flags.lags > 0
    if to_edf or flags.solver or flags.half_life or flags.rate:
        return True
    looks_timed = has_even_times or held.values.shape[1] == 1
    is_whole = not held.n_gaps and len(held.values) >= fewest_samples(LAGS)
    return looks_timed and is_whole and not flags.examples and flags.standardize is None


def _signal(table: Table, held: HeldTable, flags: DenoiseFlags) -> Any:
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


def _rows(table: Table, held: HeldTable, flags: DenoiseFlags, reading: TableFlags) -> Any:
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
        note(f"Estimated noise: {noise_sizes(model.noise_)}. --noise overrides it.")
    if flags.noise != 0:
        n_rows = counted(len(cleaned), "row")
        note(f"Denoised {n_rows} one by one. For a time series, give --lags 20.")
    if count := sum(impulse_counts):
        note(
            f"Replaced {counted(count, 'impulse')} among the observed values. --noise 0 keeps all."
        )
    return cleaned


def _settle_gaps(cleaned: Any, held: HeldTable, times: Any) -> None:
    """As `KernelDenoiser` does for a data frame. A single column is taken to be in time order."""
    if not held.n_gaps:
        return
    is_empty = np.isnan(np.fmax.reduce(held.values, axis=1))
    if cleaned.shape[1] == 1 and times is None:
        times = np.arange(len(cleaned))
    n_left = 0 if times is None else bridge(cleaned, is_empty, times)
    if n_filled := held.n_gaps - n_left * cleaned.shape[1]:
        note(f"Filled {counted(n_filled, 'missing or bad value')}. The first: {held.first_gap}.")
    if n_left:
        note(f"Left {counted(n_left, 'row')} with no values empty.")
    elif times is None and is_empty.any():
        note(f"Gave the typical values to {counted(int(is_empty.sum()), 'row')} that had none.")
