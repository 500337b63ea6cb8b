"""Linear PCA with shrinkage: the best linear estimate of a row from a noisy copy of it."""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.core.arrays import at_least, squared_norms
from kernspace.core.eigen import above_rounding, leading_eigenpairs


@dataclass(frozen=True, eq=False)
class LinearModel:
    mean: np.ndarray
    axes: np.ndarray
    """Columns x directions, orthonormal."""
    variances: np.ndarray
    """Largest first."""
    n_rows: int

    @classmethod
    def of(cls, rows: np.ndarray) -> "LinearModel":
        count, size = rows.shape
        mean = rows.mean(axis=0)
        centred = rows - mean
        tall = centred if count >= size else centred.T
        variances, axes = leading_eigenpairs(tall.T @ tall / count, min(count, size))
        real = above_rounding(variances, 0.0)
        variances, axes = variances[real], axes[:, real]
        if count < size:
            axes = centred.T @ (axes / np.sqrt(count * variances))
        return cls(mean, axes, variances, count)

    @property
    def spread(self) -> float:
        """The root mean square of the columns' standard deviations."""
        return float(np.sqrt(self.variances.sum() / len(self.mean)))

    def stands_out(self, noise: float) -> bool:
        """Whether some direction has clearly more variance than this noise alone would give it."""
        edge = noise**2 * _noise_edge(len(self.mean) / self.n_rows)
        return bool(self.variances.max(initial=0.0) > 1.3 * edge)

    def without(self, noise: float) -> "LinearModel":
        """The model of the clean rows, if those that it was learned from had this noise."""
        variances = signal_variances(self.variances, noise, len(self.mean) / self.n_rows)
        real = variances > 0
        return replace(self, axes=self.axes[:, real], variances=variances[real])

    def estimate(self, rows: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
        """Each direction is shrunk by its share of noise. `noise` is a number or a column."""
        gains = self.variances / (self.variances + np.square(noise))
        return ((rows - self.mean) @ self.axes * gains) @ self.axes.T + self.mean

    def from_others(self, rows: np.ndarray, noise: float) -> np.ndarray:
        """Each cell as the other cells of its row predict it."""
        leverages = self.axes**2 @ (self.variances / (self.variances + noise**2))
        return rows - (rows - self.estimate(rows, noise)) / (1 - leverages)

    def quiet_variances(self, rows: np.ndarray) -> np.ndarray:
        """Each row's variance along the quietest quarter of all directions.

        White noise has the same variance in every direction, so this is a bound on it.
        """
        size = len(self.mean)
        loud = self.axes[:, : size - _n_quiet(size)]
        centred = rows - self.mean
        quiet = centred - (centred @ loud) @ loud.T
        return np.vecdot(quiet, quiet) / (size - loud.shape[1])


def noise_floor(windows: np.ndarray) -> float:
    """The size of the white noise in stretches of one channel of a signal.

    It is read from the calmer half of them, so jumps and bursts do not count. A channel that is
    mostly flat, such as a trigger line, has none.
    """
    changes = np.ones(windows.shape[1] - 1, np.float32) / (windows.shape[1] - 1)
    moving = (windows[:, 1:] != windows[:, :-1]) @ changes > 0.25
    if moving.sum() < max(len(windows) / 10, 4):
        return 0.0
    learned, judged = np.array_split(windows[moving], 2)
    size, n_quiet = windows.shape[1], _n_quiet(windows.shape[1])
    quiet = LinearModel.of(learned).quiet_variances(judged)
    activity = (
        squared_norms(judged @ (np.eye(size) - 1 / size)) - n_quiet * quiet
    )  # less that noise
    chi_square_median = (1 - 2 / (9 * n_quiet)) ** 3
    return float(np.sqrt(np.median(quiet[activity <= np.median(activity)]) / chi_square_median))


def _n_quiet(size: int) -> int:
    return max(size // 4, 1)


def _noise_edge(ratio: np.ndarray | float) -> np.ndarray | float:
    """The largest sample variance that unit noise shows, with `ratio` columns to a row."""
    return (1 + np.sqrt(ratio)) ** 2


def signal_variances(variances: np.ndarray, noise: float, ratio: np.ndarray | float) -> np.ndarray:
    """The clean rows' variance along the principal axes of noisy ones.

    Noise inflates each sample variance and tilts its axis. The spiked covariance model undoes
    both, given the `ratio` of columns to rows.
    """
    is_real = variances > noise**2 * _noise_edge(ratio)
    share = noise**2 / np.where(is_real, variances, np.inf)
    excess = 1 - share * (1 + ratio)
    spike = (excess + np.sqrt(at_least(excess**2 - 4 * ratio * share**2, 0.0))) / 2
    return is_real * variances * (spike**2 - ratio * share**2) / (spike + ratio * share)
