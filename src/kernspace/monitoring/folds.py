"""Judging each stretch of the training windows by a mixture of the others."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import fdtri

from kernspace.core.threads import parallel_map
from kernspace.monitoring.mixture import groups_of
from kernspace.monitoring.modes import Partition
from kernspace.monitoring.noise import HeldOut, NoiseFloor
from kernspace.monitoring.plan import MonitorPlan

_SEPARATE = 10.0  # times the usual distance
_CONFINED = 0.9  # of a mode's rows


class TimeFolds:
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
