"""Judging each stretch of the training windows by a mixture of the others."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import fdtri

from kernspace.core.groups import members
from kernspace.core.threads import parallel_map
from kernspace.monitoring.mixture import ModeMixture
from kernspace.monitoring.modes import Partition
from kernspace.monitoring.noise import HeldOut, NoiseFloor
from kernspace.monitoring.plan import MonitorPlan

_SEPARATE = 10.0  # times the usual distance
_CONFINED = 0.9  # of a mode's rows


T = TypeVar("T")


class _Fold(NamedTuple):
    windows: np.ndarray
    learned: np.ndarray
    """The `Partition.sums` of the rows by which its windows are judged."""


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
        numbers = (self.places * count).astype(int)

        def fold(number: int) -> _Fold:
            is_held_out = numbers == number
            is_near = maximum_filter1d(is_held_out, reach)  # these overlap the held-out windows
            unlearned = np.flatnonzero(is_held_out if is_near.all() else is_near)
            return _Fold(windows[is_held_out], self.sums - partition.sums(unlearned))

        self.folds = parallel_map(fold, np.unique(numbers).tolist(), n_jobs)
        self._order = numbers.argsort(kind="stable").argsort(kind="stable")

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
        n = np.array([1, 1 - 1 / len(self.folds)]) * per_mode
        limits = (n + 1) / (n - d) * fdtri(d, n - d, 1 - max(rate, 1e-6))
        return float(limits[0] / limits[1])

    def judged(self, floor: NoiseFloor) -> HeldOut:
        parts = self._by_fold(partial(HeldOut.of, n_columns=len(floor.white)), floor)
        joined = (np.concatenate(x, axis=-1) for x in zip(*parts, strict=True))
        return HeldOut(*joined).taken(self._order)

    def distances(self, floor: NoiseFloor) -> np.ndarray:
        """Those of `judged`, in half the time."""
        parts = self._by_fold(lambda mixture, windows: mixture.match(windows).distances, floor)
        return np.concatenate(parts)[self._order]

    def _by_fold(self, judge: Callable[[ModeMixture, np.ndarray], T], floor: NoiseFloor) -> list[T]:
        noise = floor.covariance(self.span)

        def judged(fold: _Fold) -> T:
            return judge(self.partition.mixture(fold.learned, noise), fold.windows)

        return parallel_map(judged, self.folds, self.n_jobs)


def _places(partition: Partition, noise: np.ndarray, n_folds: int) -> np.ndarray:
    """How far each row is through the run, from 0 to below 1.

    An operating point that only one fold has would be judged by mixtures that know nothing like
    it, and so raise the limits. Its rows count by how far they are through their mode.
    """
    places = np.arange(len(partition.modes)) / len(partition.modes)
    confined, is_spread = [], np.ones(len(places), dtype=bool)
    for _, rows in members(partition.modes):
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
