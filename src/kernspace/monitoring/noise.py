"""Each sensor's noise floor: how far its relations with the others failed on held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernspace.monitoring.mixture import ModeMixture

LEAST_NOISE = 3e-4
"""As a share of a sensor's variance. No relation is trusted beyond it."""

_N_STRETCHES = 10
_BIAS_GROWTH = 5.0  # a bias that wandered during training will wander farther in a longer run
_LASTING_ROWS = 10
_SLACK_RATE = 0.15  # of a sensor's variance, times the persistence of the biases
_MOST_SLACK = 0.015
_GAP_SHARE = 0.5
_TAIL_SHARE = 0.005  # of the rows, in which one sensor may be off by more than _TAIL_GAP
_TAIL_GAP = 5.0  # standard deviations
_RARE_GAP = 3.0


class HeldOut(NamedTuple):
    """Windows as judged by a mixture that has not seen them. Gaps are reading less expectation."""

    distances: np.ndarray
    gaps: np.ndarray
    """(windows, columns), of the latest reading, given all other entries."""
    variances: np.ndarray
    """What the mixture takes the variances of `gaps` to be."""
    biases: np.ndarray
    """(windows, columns): the constant offset, over all lags, that best explains the window."""

    @classmethod
    def of(cls, mixture: ModeMixture, windows: np.ndarray, n_columns: int) -> "HeldOut":
        modes, distances, _ = match = mixture.match(windows)
        slopes = mixture.slopes(match).reshape(len(windows), -1, n_columns)
        by_column = mixture.precisions.reshape(-1, *slopes.shape[1:] * 2)
        biases = slopes.sum(axis=1) / np.einsum("kajbj->kj", by_column)[modes]
        variances = mixture.residual_variances[modes, -n_columns:]
        blanks = 0 * windows[:, -n_columns:]  # NaN where there was no reading
        return cls(distances, slopes[:, -1] * variances + blanks, variances, biases + blanks)

    def taken(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(*(values.take(rows, axis=0) for values in self))


@dataclass(frozen=True, eq=False)
class NoiseFloor:
    """Two variances for each standardised column, which are added to every mode."""

    white: np.ndarray
    """Of noise that is new in each row."""
    bias: np.ndarray
    """Of an offset that is the same throughout a window."""

    def covariance(self, span: int) -> np.ndarray:
        return np.diag(np.tile(self.white, span)) + np.tile(np.diag(self.bias), (span, span))

    def with_biases(self, held_out: HeldOut, n_pooled: int) -> "NoiseFloor | None":
        """Raised as far as the sensors' biases last. None if they do not.

        A sensor whose bias varies more between stretches than within them gets that variance.
        Biases that outlast a few rows also show that the plant has slow causes which no sensor
        measures. A longer run will see more of those, so every relation is trusted less. The
        `n_pooled` rows that lags and smoothing judge together share that allowance.
        """
        if len(held_out.biases) < 10 * _N_STRETCHES:
            return None
        stretches = np.array_split(held_out.biases, _N_STRETCHES)
        levels = np.array([_quantiles(stretch, 0.5) for stretch in stretches])
        within = [_mean(np.square(stretch - _mean(stretch))) for stretch in stretches]
        excess = (np.mean(levels**2, axis=0) - np.mean(within, axis=0)).clip(0)
        slack = min(_SLACK_RATE * _persistence(held_out.biases, n_pooled), _MOST_SLACK) / n_pooled
        if not (slack or excess.any()):
            return None
        return NoiseFloor(self.white + slack, _BIAS_GROWTH * excess)

    def with_rare_moves(self, rows: np.ndarray, rate: float) -> "NoiseFloor":
        """Raised for sensors that seldom move, if their moves would use up the false alarms.

        A move is infinitely strange to a mixture that has seen none, and would set the limit.
        """
        moves = np.nan_to_num(np.abs(rows - _quantiles(rows[:: len(rows) // 99 + 1], 0.5)))
        is_rare = np.count_nonzero(moves, axis=0) <= max(_TAIL_SHARE * len(rows), 2)
        if moves[:, is_rare].any(axis=1).sum() + 1 < rate / 2 * len(rows):
            return self
        return replace(self, white=self.white + is_rare * (moves.max(axis=0) / _RARE_GAP) ** 2)

    def with_gaps(self, held_out: HeldOut) -> "NoiseFloor":
        """Raised to a share of each sensor's held-out gaps, for rows too few to show them."""
        return replace(self, white=self.white + _GAP_SHARE * _mean(np.square(held_out.gaps)))

    def with_tails(self, held_out: HeldOut) -> "NoiseFloor | None":
        """Raised for sensors that are so often far off that they would set the limit for all.

        None if there is no such sensor.
        """
        squares, variances = np.square(held_out.gaps), held_out.variances
        # With few rows all gaps are too large. That is for the limit to allow for.
        inflation = max(float(np.median(_mean(squares / variances))), 1.0)
        shortfalls = squares / _TAIL_GAP**2 - inflation * variances
        excess = _quantiles(shortfalls, 1 - max(_TAIL_SHARE, 2 / len(squares))).clip(0)
        return replace(self, white=self.white + excess) if excess.any() else None


def _persistence(biases: np.ndarray, n_pooled: int) -> float:
    """The autocorrelation of the biases' signs, over all sensors, beyond what chance gives."""
    signs, lag = np.sign(np.nan_to_num(biases - _quantiles(biases, 0.5))), _LASTING_ROWS + n_pooled
    products = signs[lag:] * signs[:-lag]
    count = max(int(np.count_nonzero(products)), 1)
    return max(float(products.sum()) / count - 2 * (n_pooled / count) ** 0.5, 0.0)


def _mean(values: np.ndarray) -> np.ndarray:
    """Of each column without its NaNs; 0 if nothing is left."""
    is_read = ~np.isnan(values)
    return np.where(is_read, values, 0.0).sum(axis=0) / is_read.sum(axis=0).clip(1)


def _quantiles(values: np.ndarray, share: float) -> np.ndarray:
    """Of each column without its NaNs; 0 if nothing is left."""
    places = (share * (~np.isnan(values)).sum(axis=0)).astype(int)
    return np.nan_to_num(np.sort(values.T)[np.arange(len(places)), places])
