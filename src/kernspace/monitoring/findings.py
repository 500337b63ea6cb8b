"""What a user should know about the training rows."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kernspace.core.wording import counted, listed
from kernspace.exceptions import (
    DriftWarning,
    FewRowsWarning,
    IgnoredColumnWarning,
    KernspaceWarning,
    OutlierWarning,
)
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.survey import Survey

Finding = tuple[str, type[KernspaceWarning] | None]
"""A message, and its class if it deserves a warning."""

_MOST_LISTED = 40
_N_STRETCHES = 50
_LEVEL_SHARE = 0.5  # of a drifting sensor's variance lies between the levels of its stretches
_SLOW = 0.6  # von Neumann's ratio of those levels: 2 if they are independent, 0.1 for a random walk
_RETURN = 0.1  # a cycle's variogram falls below this share of its peak
_STEP_SHARE = 0.92  # of the squared changes, in the largest fifth of them; a random walk has 0.65
_EXACT = 1e-7  # of a sensor's variance is all that the others leave unexplained


def findings(
    survey: Survey,
    excursion: np.ndarray,
    sources: np.ndarray,
    labels: Sequence[str],
    row_label: Callable[[int], str],
    plan: MonitorPlan,
) -> Iterator[Finding]:
    """`labels` name the user's columns, and `sources` gives the one behind each column."""

    def named(flags: np.ndarray) -> str:
        return listed([labels[j] for j in np.unique(sources[flags])], _MOST_LISTED)

    sensors = survey.sensors
    rows = (survey.readings[survey.kept] - survey.centre) / survey.scale
    rows = np.nan_to_num(rows, copy=False)
    is_number = np.bincount(sources)[sources] == 1
    if flat := named(sensors.is_flat & is_number):
        yield f"Flat, so any move will be an event: {flat}.", None
    if counters := named(survey.is_counter & is_number):
        yield f"Not watched, since they only count up or down: {counters}.", IgnoredColumnWarning
    if empty := named(sensors.is_ignored & ~survey.is_counter):
        yield f"Not watched, for lack of readings: {empty}.", IgnoredColumnWarning
    for values in sensors.placeholders:
        where = named(~np.isnan(values) & (survey.n_placeholders > 0))
        yield f"Took {np.nanmax(values):g} for a missing reading, in {where}.", OutlierWarning
    for row, column in survey.glitches[:1].tolist():
        count, label = counted(len(survey.glitches), "reading"), labels[sources[column]]
        yield (
            f"Left out {count} far outside all others, such as {row_label(row)}, column {label}.",
            OutlierWarning,
        )
    if len(excursion):
        span = f"From {row_label(int(excursion[0]))} to {row_label(int(excursion[-1]))}"
        yield f"{span}, rows are unlike the rest, and do not set the limits. Was that normal?", None
    if exact := named(_exactly_related(rows, sensors.is_modelled & is_number)):
        yield f"Exactly related to others, as copies and sums are: {exact}.", None
    if drifting := named(_drifting(rows) & sensors.is_modelled):
        yield (
            f"Still drifting during training: {drifting}. The false-alarm rate will not hold once "
            "they leave the range seen so far. Train on a longer run, or set a half-life.",
            None if plan.half_life else DriftWarning,
        )
    wanted = max(3 / plan.false_alarm_rate, 100 * plan.correlation_length)
    if 3 * (survey.n_rows + 1) < wanted:
        yield (
            f"{survey.n_rows:,} rows are too few for this false-alarm rate, lags and smoothing, "
            f"so the limits are extrapolated. About {wanted:,.0f} rows would do.",
            FewRowsWarning,
        )


def _exactly_related(rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    values, is_exact = rows[:: len(rows) // 4000 + 1, candidates], candidates & False
    if len(values) > 2 * values.shape[1] > 0:
        covariance = np.cov(values, rowvar=False) + _EXACT / 100 * np.eye(values.shape[1])
        is_exact[candidates] = np.linalg.inv(covariance).diagonal() > 1 / _EXACT
    return is_exact


def _drifting(rows: np.ndarray) -> np.ndarray:
    """The columns whose level moves as slowly as a random walk, and is no cycle or set of steps."""
    if len(rows) < _N_STRETCHES:
        return np.zeros(rows.shape[1], dtype=bool)
    bounds = np.arange(_N_STRETCHES + 1) * len(rows) // _N_STRETCHES
    levels = np.add.reduceat(rows, bounds[:-1]) / np.diff(bounds)[:, None]
    lags, variance = range(1, 2 * _N_STRETCHES // 3), levels.var(axis=0)
    variogram = np.array([np.square(levels[lag:] - levels[:-lag]).mean(axis=0) for lag in lags])
    is_slow = (variogram[0] < _SLOW * variance) & (variance > _LEVEL_SHARE * rows.var(axis=0))
    is_cycle = (variogram < _RETURN * np.maximum.accumulate(variogram)).any(axis=0)
    steps = np.sort(np.square(np.diff(levels, axis=0)), axis=0)
    is_stepped = steps[-_N_STRETCHES // 5 :].sum(axis=0) > _STEP_SHARE * steps.sum(axis=0)
    return is_slow & ~is_cycle & ~is_stepped
