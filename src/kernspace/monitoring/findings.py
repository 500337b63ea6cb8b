"""What a user should know about the training rows."""

from collections.abc import Iterator, Sequence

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
_N_STRETCHES = 10
_DRIFTING = 0.65  # of a sensor's variance lies between stretches; a random walk has about 0.9
_RETURNING = 0.9  # von Neumann's ratio of the stretches' means, which is 2 if they are independent
_EXACT = 1e-7  # of a sensor's variance is all that the others leave unexplained


def findings(
    survey: Survey,
    excursion: np.ndarray,
    sources: np.ndarray,
    labels: Sequence[str],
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
            f"Left out {count} far outside all others, such as row {row}, column {label}.",
            OutlierWarning,
        )
    if len(excursion):
        span = f"Rows {excursion.min():,} to {excursion.max():,}"
        yield f"{span} are unlike the rest, and do not set the limits. Were they normal?", None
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
    """The columns that vary mostly between stretches, and stay near the stretch before."""
    if len(rows) < 5 * _N_STRETCHES:
        return np.zeros(rows.shape[1], dtype=bool)
    means = np.array([stretch.mean(axis=0) for stretch in np.array_split(rows, _N_STRETCHES)])
    between, changes = means.var(axis=0), np.square(np.diff(means, axis=0))
    is_one_step = (changes[1:] + changes[:-1]).max(axis=0) > 0.95 * changes.sum(axis=0)
    is_slow = (between > _DRIFTING * rows.var(axis=0)) & (
        changes.mean(axis=0) < _RETURNING * between
    )
    return is_slow & ~is_one_step
