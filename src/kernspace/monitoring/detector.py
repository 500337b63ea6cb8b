"""What judges a window: T2 for straight relations between sensors, SPE for curved ones."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from kernspace.core.arrays import squared_norms
from kernspace.core.kernels import Kernel, LocalKernel
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.core.threads import serial_blas
from kernspace.monitoring.hotelling import Ellipsoid
from kernspace.rows.blocks import ArrayRows

_FARTHEST = 1e30  # scaled values are clipped here, so that no kernel overflows


@dataclass(frozen=True, eq=False)
class Detector:
    """Statistics, limits and levels are pairs: T2, then SPE."""

    ellipsoid: Ellipsoid
    scaler: Scaler
    subspace: Subspace
    limits: np.ndarray = field(default_factory=lambda: np.full(2, np.inf))
    levels: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """The means in normal operation, with values past the limits counted as at them."""

    def statistics(self, windows: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Windows x 2: T2 and SPE, before any smoothing."""
        return self._in_blocks(self._statistics, windows, n_jobs)

    def contributions(self, windows: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Windows x sensors: each sensor's part in T2 and in SPE, in units of their limits."""
        return self._in_blocks(self._contributions, windows, n_jobs)

    def _in_blocks(
        self, function: Callable[[np.ndarray], np.ndarray], windows: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        if len(windows) == 1:
            return function(windows)
        with serial_blas:
            rows = ArrayRows(windows, n_jobs=n_jobs)
            return rows.map(function, width=2 * self.subspace.n_landmarks)

    def _statistics(self, windows: np.ndarray) -> np.ndarray:
        statistics = np.empty((len(windows), 2))
        statistics[:, 0] = self.ellipsoid.t2(windows)
        statistics[:, 1] = self.subspace.errors(self.kernel_inputs(windows))
        return statistics

    def _contributions(self, windows: np.ndarray) -> np.ndarray:
        scaled, subspace = self.kernel_inputs(windows), self.subspace
        scores, errors = subspace.scores_and_errors(scaled)
        pull = subspace.kernel.gradient(scaled, subspace.landmarks, subspace.combination(scores))
        slopes = _diagonal_gradient(subspace.kernel, scaled) - 2 * pull
        slopes /= np.abs(slopes).max(axis=1, keepdims=True).clip(1e-300)
        pulls = np.square(slopes).reshape(len(windows), -1, self.ellipsoid.n_columns).sum(axis=1)
        t2 = shares_of(self.ellipsoid.suspicion(windows)) * self.ellipsoid.t2(windows)[:, None]
        return t2 / self.limits[0] + shares_of(pulls) * errors[:, None] / self.limits[1]

    def likely_past(self, row: np.ndarray) -> np.ndarray:
        """What to put before the first row of a run: the nearest landmark's past, adjusted.

        Repeating the row would not do, since a sensor that stands still is itself unusual.
        """
        landmarks, n_columns, mean = self.subspace.landmarks, len(row), self.ellipsoid.mean
        if len(mean) == n_columns:
            return np.empty((0, n_columns))
        gaps = (landmarks - self.kernel_inputs(np.resize(row, (1, len(mean)))))[:, -n_columns:]
        nearest = self.scaler.undo(landmarks[squared_norms(gaps).argmin()])
        shift = self.ellipsoid.completed(mean[-n_columns:] + row - nearest[-n_columns:]) - mean
        window = self.ellipsoid.completed(nearest + shift[-len(nearest) :])
        return window.reshape(-1, n_columns)[:-1]

    def kernel_inputs(self, windows: np.ndarray) -> np.ndarray:
        return kernel_inputs(windows, self.scaler, self.subspace.landmarks.shape[1])


def kernel_inputs(windows: np.ndarray, scaler: Scaler, width: int) -> np.ndarray:
    """The row and its lags, scaled. The smoothed past is no real reading, so it is left out."""
    return scaler(windows[:, -width:]).clip(-_FARTHEST, _FARTHEST)


def shares_of(parts: np.ndarray) -> np.ndarray:
    """Each row divided by its sum."""
    return parts / parts.sum(axis=1, keepdims=True).clip(1e-300)


def _diagonal_gradient(kernel: Kernel, rows: np.ndarray) -> np.ndarray | float:
    """The gradient of k(x, x), which is twice that of k(x, y) at y = x."""
    if isinstance(kernel, LocalKernel):
        return 0.0
    pieces = np.array_split(rows, -(-len(rows) // 64))
    return 2 * np.concatenate([kernel.gradient(x, x, np.eye(len(x))) for x in pieces])
