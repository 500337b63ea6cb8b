"""Reading the training rows: what each sensor is like, and a bounded number of clean windows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kernspace.core.arrays import dense
from kernspace.core.fences import Fences
from kernspace.core.memory import require_room
from kernspace.core.wording import counted
from kernspace.monitoring.activity import SensorActivity
from kernspace.monitoring.clock import Cadence, time_order, usual_interval
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.rounding import step_range
from kernspace.monitoring.sensors import Sensors, placeholder_bounds
from kernspace.rows.blocks import Rows

_SAMPLE_VALUES = 2**22
_FEWEST_WINDOWS = 8
_FEWEST_READINGS = 3
_FEW_VALUES = 5  # a column with no more distinct values than this is a status
_RARE = 0.01  # of the rows: wild values that are commoner make a mode, such as a pump at rest
_FLAT_SCALE = 1e-3  # of its value: a flat sensor's tolerance once another mode has been accepted


@dataclass(frozen=True, eq=False)
class Survey:
    n_rows: int
    sensors: Sensors
    interval: float
    """The usual time between rows; 0 if they have no times."""
    centre: np.ndarray
    scale: np.ndarray
    resolution: np.ndarray
    """The smallest step between readings; 0 for a column that is only on or off."""
    readings: np.ndarray
    """All rows, or stretches from all over a long input. Bad readings are NaN."""
    starts: np.ndarray
    """Where in `readings` a stretch begins, after the first."""
    kept: np.ndarray
    """The rows of `readings` whose windows are learned."""
    row_numbers: np.ndarray
    """Of those rows, in the input."""
    is_counter: np.ndarray
    n_placeholders: np.ndarray
    glitches: np.ndarray
    """The row and the column of each wild reading that was left out."""

    def windows(self, rows: np.ndarray, plan: MonitorPlan) -> np.ndarray:
        """The windows to learn, from `rows` that are laid out as `readings` are."""
        if plan.span == 1:
            return rows[self.kept]
        unbounded = np.array([[-np.inf], [np.inf]])
        parts = [plan.windows(x, None, unbounded)[0] for x in np.split(rows, self.starts)]
        return np.concatenate(parts)[self.kept]


def survey(rows: Rows, times: np.ndarray | None, plan: MonitorPlan) -> Survey:
    """`rows` must let gaps through."""
    if rows.n_rows < (fewest := 5 + 5 * plan.correlation_length):
        raise ValueError(
            f"A monitor with {plan.lags} lags and smoothing {plan.smoothing:g} needs at least "
            f"{fewest} rows of normal operation, and got {counted(rows.n_rows, 'sample')}."
        )
    require_room(rows.n_columns * plan.span, 12, "values in a window", "Use fewer columns or lags.")
    order = None if times is None else time_order(times)
    places = _sampled_places(rows.n_rows, rows.n_columns, plan)
    numbers = places if order is None else order[places]
    sample = dense(rows.take(np.sort(numbers)))
    sample = np.array(sample if order is None else sample[numbers.argsort().argsort()])
    interval, starts = 0.0, np.flatnonzero(np.diff(places) > 1) + 1
    if times is not None:
        times = times if order is None else times[order]
        interval = usual_interval(times)
        _, breaks = Cadence(interval).after(times)
        starts = np.union1d(starts, np.flatnonzero(np.isin(places, breaks)))

    placeholders = _placeholders(sample)
    is_placeholder = (sample == placeholders[:, None]).any(axis=0)
    sample[is_placeholder] = np.nan
    is_wild = Fences.of(sample[:: len(sample) // 2000 | 1], by_column=True).is_wild(sample)
    is_wild &= is_wild.sum(axis=0) <= max(_RARE * len(sample), 3)
    sample[is_wild] = np.nan
    sample[:, (~np.isnan(sample)).sum(axis=0) < _FEWEST_READINGS] = np.nan
    glitches = np.argwhere(is_wild)
    glitches[:, 0] = numbers[glitches[:, 0]]

    activity = SensorActivity.of(rows, placeholders)
    columns = _Columns.of(sample)
    is_counter = activity.is_counter if not activity.is_counter.all() else ~activity.is_counter
    is_flat = (activity.n_changes == 0) & (columns.n_values > 0)
    is_modelled = ~(is_counter | is_flat) & (columns.n_values > 0)
    flat_scale = _FLAT_SCALE * np.where(columns.mean, np.abs(columns.mean), 1.0)
    scale = np.where(columns.deviation > 0, columns.deviation, activity.largest_change)
    scale = np.where(is_modelled, scale, flat_scale)
    patience = activity.patience(columns.n_values > _FEW_VALUES, is_flat)
    patience[:, ~(is_modelled | is_flat)] = np.inf
    bounds = np.where(is_counter, [[-np.inf], [np.inf]], placeholder_bounds(*columns.extremes))
    steps = step_range(scale, columns.step) * is_modelled
    sensors = Sensors(
        np.where(is_modelled, np.nan, columns.mean), patience, placeholders, bounds, steps
    )

    readings = np.where(is_modelled, sample, columns.mean)
    kept = _kept_rows(readings, starts, is_modelled, plan)
    if len(kept) < _FEWEST_WINDOWS or not columns.n_values.any():
        raise ValueError(f"Too few of the {rows.n_rows:,} rows have any reading to learn from.")
    return Survey(
        rows.n_rows,
        sensors,
        interval,
        columns.mean,
        scale,
        np.where(is_modelled & (columns.n_values > 2), columns.step, 0.0),
        readings,
        starts,
        kept,
        numbers[kept],
        is_counter,
        activity.n_placeholders,
        glitches,
    )


def _sampled_places(n_rows: int, n_columns: int, plan: MonitorPlan) -> np.ndarray:
    """All places in the run, or stretches from all over it: enough to show the limits."""
    wanted = max(10_000, int(100 * plan.correlation_length / plan.false_alarm_rate))
    count = min(wanted, max(_SAMPLE_VALUES // max(n_columns * plan.span, 16), 2000))
    if n_rows <= count:
        return np.arange(n_rows)
    n_stretches = max(count // max(50, 20 * plan.correlation_length), 1)
    length = count // n_stretches
    starts = np.linspace(0, n_rows - length, n_stretches).astype(int)
    return (starts[:, None] + np.arange(length)).ravel()


def _kept_rows(
    readings: np.ndarray, starts: np.ndarray, is_modelled: np.ndarray, plan: MonitorPlan
) -> np.ndarray:
    """Those that have a reading, and enough rows before them in their stretch."""
    is_kept = ~np.isnan(readings[:, is_modelled]).all(axis=1) | ~is_modelled.any()
    for start, stop in pairwise([0, *starts, len(readings)]):
        is_kept[start : start + min(plan.n_opening_rows, (stop - start) // 3)] = False
    return np.flatnonzero(is_kept)


def _placeholders(sample: np.ndarray) -> np.ndarray:
    """(values, columns): each value that means "no reading" in some column, or else NaN.

    It is the lowest or highest of its column, repeats, and lies far from the rest. A logger
    writes the same for all sensors, so it also counts for any other that does not reach it.
    """
    found = set()
    for extremes in (np.fmin.reduce(sample), np.fmax.reduce(sample)):
        for column in np.flatnonzero((sample == extremes).sum(axis=0) > 1).tolist():
            value, rest = extremes[column], np.unique(sample[:, column])
            rest = rest[(rest != value) & ~np.isnan(rest)]
            if len(rest) and (abs(value) > 100 or (len(rest) > _FEW_VALUES and value.is_integer())):
                lower, upper = placeholder_bounds(rest[0], rest[-1])
                found |= set() if lower <= value <= upper else {value}
    placeholders = np.empty((len(found), sample.shape[1]))
    for values, value in zip(placeholders, sorted(found), strict=True):
        rest = np.where(np.isin(sample, list(found)), np.nan, sample)
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        is_reached = (low - (high - low) / 10 <= value) & (value <= high + (high - low) / 10)
        values[:] = np.where(is_reached, np.nan, value)
    return placeholders


class _Columns(NamedTuple):
    """Statistics of the readings that each column of a sample has; 0 if it has none."""

    mean: np.ndarray
    deviation: np.ndarray
    extremes: np.ndarray
    n_values: np.ndarray
    step: np.ndarray
    """The least distance between two of its values."""

    @classmethod
    def of(cls, sample: np.ndarray) -> "_Columns":
        ordered = np.sort(np.ascontiguousarray(sample.T))
        counts = (~np.isnan(ordered)).sum(axis=1)
        low, high = np.nan_to_num([ordered[:, 0], ordered[np.arange(len(counts)), counts - 1]])
        above = np.fmax(ordered - low[:, None], 0.0)  # so that offsets cannot cancel
        mean = above.sum(axis=1) / counts.clip(1)
        variance = np.vecdot(above, above) / counts.clip(1) - mean**2
        steps = np.diff(ordered)
        n_values = (steps > 0).sum(axis=1) + (counts > 0)
        step = np.where(n_values > 1, steps.min(axis=1, where=steps > 0, initial=np.inf), 0.0)
        return cls(low + mean, np.sqrt(variance.clip(0)), np.array([low, high]), n_values, step)
