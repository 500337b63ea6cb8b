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
_SPIKE_GAP = 6.0
_RARE_GAP = 3.0


class HeldOut(NamedTuple):
    """Windows as judged by a mixture that has not seen them. Gaps are reading less expectation.

    All but the distances are (columns, windows), in single precision. NaN is no reading.
    """

    distances: np.ndarray
    gaps: np.ndarray
    """Of the latest reading, given all other entries."""
    variances: np.ndarray
    """What the mixture takes the variances of `gaps` to be."""
    biases: np.ndarray
    """The constant offset, over all lags, that best explains the window."""

    @classmethod
    def of(cls, mixture: ModeMixture, windows: np.ndarray, n_columns: int) -> "HeldOut":
        modes, distances, _ = match = mixture.match(windows)
        slopes = np.array(mixture.slopes(match).T, np.float32, order="C")
        slopes = slopes.reshape(-1, n_columns, len(windows))
        slopes[-1, np.isnan(windows[:, -n_columns:].T)] = np.nan
        by_column = mixture.precisions.reshape(-1, *slopes.shape[:2] * 2)
        variances, bias_variances = (
            x.astype(np.float32).take(modes, axis=1)
            for x in (
                mixture.residual_variances[:, -n_columns:].T,
                1 / np.einsum("kajbj->jk", by_column),
            )
        )
        return cls(distances, slopes[-1] * variances, variances, slopes.sum(0) * bias_variances)

    def taken(self, rows: np.ndarray) -> "HeldOut":
        if np.array_equal(rows, np.arange(len(self.distances))):
            return self
        return HeldOut(*(values.take(rows, axis=-1) for values in self))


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
        if len(held_out.distances) < 10 * _N_STRETCHES:
            return None
        stretches = np.array_split(held_out.biases, _N_STRETCHES, axis=1)
        levels = np.array([_quantiles(stretch, 0.5) for stretch in stretches])
        within = [_mean(np.square(stretch - _mean(stretch)[:, None])) for stretch in stretches]
        excess = (np.mean(levels**2, axis=0) - np.mean(within, axis=0)).clip(0)
        slack = min(_SLACK_RATE * _persistence(held_out.biases, n_pooled), _MOST_SLACK) / n_pooled
        if not (slack or excess.any()):
            return None
        return NoiseFloor(self.white + slack, _BIAS_GROWTH * excess)

    def with_rare_moves(self, rows: np.ndarray, rate: float) -> "NoiseFloor":
        """Raised for sensors that seldom move, if their moves would use up the false alarms.

        A move is infinitely strange to a mixture that has seen none, and would set the limit.
        """
        usual = _quantiles(rows[:: len(rows) // 99 + 1].T, 0.5)
        is_moved = (rows < usual) | (rows > usual)
        is_rare = np.count_nonzero(is_moved, axis=0) <= max(_TAIL_SHARE * len(rows), 2)
        if is_moved[:, is_rare].any(axis=1).sum() + 1 < rate / 2 * len(rows):
            return self
        moves = np.fmax.reduce(np.abs(rows - usual), initial=0.0)
        return replace(self, white=self.white + is_rare * (moves / _RARE_GAP) ** 2)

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
        excess = _quantiles(shortfalls, 1 - max(_TAIL_SHARE, 2 / squares.shape[1])).clip(0)
        return replace(self, white=self.white + excess) if excess.any() else None


def spike_noise(held_out: HeldOut) -> np.ndarray:
    """For each column, the variance to add so that the spikes of its gaps would not stand out.

    A spike counts if another stretch has one as high, since a single one may have been a fault.
    """
    squares = np.square(held_out.gaps)
    stretches = np.array_split(squares, _N_STRETCHES, axis=1)
    spikes = np.sort([np.fmax.reduce(x, axis=1, initial=0.0) for x in stretches], axis=0)[-2]
    return (spikes / _SPIKE_GAP**2 - _mean(squares)).clip(0).astype(float)


def _persistence(biases: np.ndarray, n_pooled: int) -> float:
    """The autocorrelation of the biases' signs, over all sensors, beyond what chance gives."""
    medians, lag = _quantiles(biases, 0.5)[:, None], _LASTING_ROWS + n_pooled
    signs = (biases > medians).view(np.int8) - (biases < medians).view(np.int8)
    products = signs[:, lag:] * signs[:, :-lag]
    count = max(int(np.count_nonzero(products)), 1)
    return max(float(products.sum()) / count - 2 * (n_pooled / count) ** 0.5, 0.0)


def _mean(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without the NaNs; 0 if nothing is left."""
    if not (is_missing := np.isnan(values)).any():
        return values.mean(axis=1)
    return np.where(is_missing, 0, values).sum(axis=1) / (~is_missing).sum(axis=1).clip(1)


def _quantiles(values: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis, without the NaNs; 0 if nothing is left."""
    ordered = np.sort(values)
    places = (share * np.count_nonzero(ordered == ordered, axis=1)).astype(int)
    return np.nan_to_num(ordered[np.arange(len(places)), places])
