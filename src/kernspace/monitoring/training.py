"""From normal windows to a detector whose floors and limits come from held-out stretches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import fdtri

from kernspace.core.scaling import Scaler
from kernspace.core.threads import parallel_map, serial_blas
from kernspace.monitoring.blame import usual_terms
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.kernel_error import KernelError, fit_kernel_error
from kernspace.monitoring.limits import excursion, limit_for
from kernspace.monitoring.mixture import groups_of
from kernspace.monitoring.modes import Partition, find_modes
from kernspace.monitoring.noise import LEAST_NOISE, HeldOut, NoiseFloor
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.survey import Survey

_SPE_SHARES = (0.2, 0.5)  # of the false alarm rate, with few and with many held-out errors
_MANY_ALARMS = 10
_LEAST_LIMITS = np.array([1.0, 1e-9])  # for data that does not vary at all
_UNLINKED_WEIGHT = 1e-3
_TERM_ROWS = 500
_SEPARATE = 10.0  # times the usual distance
_CONFINED = 0.9  # of a mode's rows


class Trained(NamedTuple):
    detector: Detector
    excursion: np.ndarray
    """The numbers of the training rows that were not allowed to set the limits."""


@serial_blas
def train(survey: Survey, sources: np.ndarray, plan: MonitorPlan, n_jobs: int | None) -> Trained:
    """`sources` gives the user's column behind each column of a row."""
    centre, scale = (np.tile(x, plan.span) for x in (survey.centre, survey.scale))
    rows = (survey.readings - survey.centre) / survey.scale
    windows = survey.windows(rows, plan)
    least = LEAST_NOISE + (survey.resolution / survey.scale) ** 2 / 12
    floor = NoiseFloor(np.where(survey.sensors.is_modelled, least, 1.0), np.zeros(len(sources)))
    floor = floor.with_rare_moves(windows[:, -len(sources) :], plan.false_alarm_rate)
    rng = np.random.default_rng(plan.seed)
    if plan.span > 1 and np.isnan(rows).any():
        # Fills from a model of whole windows would carry the held-out rows into every fold.
        rows[survey.kept] = find_modes(rows[survey.kept], sources, floor.covariance(1), rng).windows
        windows = survey.windows(rows, plan)
    partition = find_modes(windows, np.tile(sources, plan.span), floor.covariance(plan.span), rng)

    folds = _Folds(windows, partition, floor.covariance(plan.span), plan, n_jobs)
    held_out = folds.judged(floor)
    if folds.is_wide:
        floor = floor.with_gaps(held_out)
        held_out = folds.judged(floor)
    if higher := floor.with_biases(held_out, plan.correlation_length):
        floor, held_out = higher, folds.judged(higher)
    is_excursion = excursion(held_out.distances, plan.false_alarm_rate)
    usual = np.flatnonzero(~is_excursion)
    if higher := floor.with_tails(held_out.taken(usual)):
        floor, held_out = higher, folds.judged(higher)
    mixture = partition.mixture(folds.sums, floor.covariance(plan.span))

    is_tested = ~is_excursion & ((7 * folds.places).astype(int) % 3 == 0)
    kernel_error, errors = _kernel_error(partition, Scaler(centre, scale), floor, is_tested, plan)
    distances = folds.gain(plan.false_alarm_rate) * held_out.distances[usual]
    limits, levels = _limits_and_levels(distances, errors, is_tested[usual], plan)
    kernels = np.zeros(len(mixture.means), dtype=int)
    detector = Detector(
        sources, centre, scale, mixture, (kernel_error,), kernels, limits, levels, np.ones(1)
    )
    terms = usual_terms(detector, partition.windows[usual[:: len(usual) // _TERM_ROWS + 1]])
    return Trained(replace(detector, usual_terms=terms), survey.row_numbers[is_excursion])


class _Folds:
    """Consecutive stretches of the windows, each to be judged by a mixture of the others."""

    def __init__(
        self,
        windows: np.ndarray,
        partition: Partition,
        noise: np.ndarray,
        plan: MonitorPlan,
        n_jobs: int | None,
    ) -> None:
        self.windows, self.partition, self.span, self.n_jobs = windows, partition, plan.span, n_jobs
        self.sums = partition.sums()
        n_rows, n_entries = windows.shape
        # Long stretches show slow changes, but a short file cannot spare so many rows.
        count = 10 if n_rows < 2000 and n_entries < 500 else 4
        self.places = _places(partition, noise, count)
        reach = 2 * min(plan.correlation_length - 1, max(plan.lags, n_rows // 20)) + 1
        self.splits = []
        """For each fold: its rows, and those which overlap them and are not learned either."""
        for fold in np.unique(folds := (self.places * count).astype(int)):
            is_near = maximum_filter1d(folds == fold, reach)
            is_near = folds == fold if is_near.all() else is_near
            self.splits.append((np.flatnonzero(folds == fold), np.flatnonzero(is_near)))

    @property
    def is_wide(self) -> bool:
        """Whether there are so few windows that relations will fit them by chance."""
        return 2 * self.windows.shape[1] > len(self.windows)

    def gain(self, rate: float) -> float:
        """By how much the limit shrinks when all rows are used, by Hotelling's law for a mode."""
        if self.is_wide:  # the floor bounds the distances
            return 1.0
        n_rows, d = self.windows.shape
        # Many modes would gain more, but the held-out rows have already helped to place them.
        per_mode = min(max(n_rows / min(len(self.sums), 3), 12 * d), n_rows)
        n = np.array([1, 1 - 1 / len(self.splits)]) * per_mode
        limits = (n + 1) / (n - d) * fdtri(d, n - d, 1 - max(rate, 1e-6))
        return float(limits[0] / limits[1])

    def judged(self, floor: NoiseFloor) -> HeldOut:
        noise = floor.covariance(self.span)

        def judge(split: tuple[np.ndarray, np.ndarray]) -> HeldOut:
            held_out, others = split
            mixture = self.partition.mixture(self.sums - self.partition.sums(others), noise)
            return HeldOut.of(mixture, self.windows[held_out], len(floor.white))

        parts = parallel_map(judge, self.splits, self.n_jobs)
        order = np.concatenate([rows for rows, _ in self.splits]).argsort(kind="stable")
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True))).taken(order)


def _places(partition: Partition, noise: np.ndarray, n_folds: int) -> np.ndarray:
    """How far each row is through the run, from 0 to below 1.

    An operating point that only one fold has would be judged by mixtures that know nothing like
    it, and so blunt the monitor. Its rows count by how far they are through their mode.
    """
    places = np.arange(len(partition.modes)) / len(partition.modes)
    confined, is_spread = [], np.ones(len(places), dtype=bool)
    for _, rows in groups_of(partition.modes):
        if np.bincount((places[rows] * n_folds).astype(int)).max() > _CONFINED * len(rows):
            confined.append(rows)
            is_spread[rows] = False
    if confined and is_spread.any():
        others = partition.mixture(partition.sums(np.flatnonzero(is_spread)), noise)
        for rows in confined:
            distances = others.match(partition.windows[rows]).distances
            if distances.min() > _SEPARATE * others.means.shape[1]:
                places[rows] = np.arange(len(rows)) / len(rows)
    return places


def _kernel_error(
    partition: Partition,
    standard: Scaler,
    floor: NoiseFloor,
    is_tested: np.ndarray,
    plan: MonitorPlan,
) -> tuple[KernelError, np.ndarray]:
    """The kernel PCA, and its errors on the tested windows when they are held out."""
    assert standard.shift is not None
    assert standard.scale is not None
    lagged = slice(-len(floor.white) * (plan.lags + 1), None)
    scaler = Scaler()
    if plan.recipe.standardize:
        # Columns that are related to nothing, or noisy, would only hide the shape of the others.
        weights = np.tile(1 + floor.white + floor.bias - LEAST_NOISE, plan.span) ** -2
        if partition.is_linked[lagged].any():
            weights = np.where(partition.is_linked, weights, _UNLINKED_WEIGHT)
        scaler = Scaler(standard.shift[lagged], (standard.scale / weights)[lagged])
    inputs = standard.undo(partition.windows)[:, lagged]
    return fit_kernel_error(inputs, scaler, is_tested, plan)


def _limits_and_levels(
    distances: np.ndarray, errors: np.ndarray, is_tested: np.ndarray, plan: MonitorPlan
) -> tuple[np.ndarray, np.ndarray]:
    """From held-out values in time order. `is_tested` marks the distances that have an error."""
    t2, spe = (plan.smoothed(x, np.median(x)) for x in (distances, errors))
    rate = plan.false_alarm_rate
    spe_rate = rate * _SPE_SHARES[rate * len(spe) / plan.correlation_length >= _MANY_ALARMS]
    spe_limit = limit_for(spe, spe_rate)
    # T2 gets the false alarms that SPE does not raise by itself.
    spe_alone = np.mean((spe > spe_limit) & (t2[is_tested] <= limit_for(t2, rate)))
    t2_limit = limit_for(t2, rate - min(float(spe_alone), spe_rate))
    limits = np.maximum([t2_limit, spe_limit], _LEAST_LIMITS)
    levels = [np.minimum(x, limit).mean() for x, limit in zip((t2, spe), limits, strict=True)]
    return limits, np.maximum(levels, _LEAST_LIMITS / 2)
