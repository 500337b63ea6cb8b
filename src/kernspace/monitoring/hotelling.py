"""Hotelling's T2: the squared length of a window once it is decorrelated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernspace.core.arrays import squared_norms
from kernspace.core.eigen import leading_eigenpairs
from kernspace.core.moments import Moments
from kernspace.core.scaling import Spread

Split = tuple[np.ndarray, np.ndarray]

_LEAST_VARIANCE = 1e-8  # of standardised columns: what an exact relation between them is given
_CONSTANT_TOLERANCE = 1e-7  # relative: rounding to float32 is no move
_FARTHEST = 1e30  # deviations are clipped here, so that no square overflows
_USUAL_RANGE = 3.0  # standard deviations
_N_STRETCHES = 8
_WANDER = 30.0  # how many times its variance between stretches is added to a direction


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """Where normal windows lie, as far as a mean and a covariance can say."""

    n_columns: int
    """The number of sensors; a window holds several readings of each."""
    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    """Orthonormal directions in which the standardised windows vary."""
    whitening: np.ndarray
    """Takes a standardised window to uncorrelated scores of variance 1, within `axes`."""
    outside: np.ndarray
    """Each entry's precision outside `axes`: for constant sensors, and for very wide windows."""
    slack: np.ndarray
    """slack.T @ slack is the part of the scores' unit covariance that allows for wander."""

    def standardized(self, windows: np.ndarray) -> np.ndarray:
        deviations = (windows - self.mean) / self.scale
        return deviations.clip(-_FARTHEST, _FARTHEST, out=deviations)

    def t2(self, windows: np.ndarray) -> np.ndarray:
        deviations = self.standardized(windows)
        t2 = squared_norms(deviations @ self.whitening)
        if self._has_outside:
            t2 += np.square(self._residuals(deviations)) @ self.outside
        return t2

    def suspicion(self, windows: np.ndarray) -> np.ndarray:
        """Windows x sensors: how far T2 would fall if that sensor alone were put right.

        When many sensors are off, a sound one can look like the best single explanation. So
        each is also weighed by how far it is outside its own usual range.
        """
        deviations = self.standardized(windows)
        shape = (len(windows), -1, self.n_columns)
        slopes = self._times_precision(deviations).reshape(shape).transpose(2, 0, 1)
        falls = np.square(slopes @ self._sensor_whitening).sum(axis=2).T
        return falls * np.square(deviations).reshape(shape).max(axis=1).clip(_USUAL_RANGE**2)

    def completed(self, end: np.ndarray) -> np.ndarray:
        """The window with the least T2 among those that finish with `end`."""
        n_free = len(self.mean) - len(end)
        window = np.concatenate([self.mean[:n_free], end])
        if n_free not in self._past_covariances:
            self._past_covariances[n_free] = np.linalg.inv(self._precision_among(np.arange(n_free)))
        slope = self._times_precision(self.standardized(window[None]))[0, :n_free]
        window[:n_free] -= self._past_covariances[n_free] @ slope * self.scale[:n_free]
        return window

    def bounded(self, rows: np.ndarray, deviations: float) -> np.ndarray:
        """Sensor readings, brought within so many standard deviations of their means."""
        mean, reach = self.mean[-self.n_columns :], deviations * self.scale[-self.n_columns :]
        return rows.clip(mean - reach, mean + reach)

    def moments(self, windows: np.ndarray, weights: np.ndarray | None = None) -> Moments:
        """The moments of the scores, which is what `moved` takes."""
        scores = self.standardized(windows) @ self.whitening
        return Moments.of(scores, squared_norms(scores), weights, overwrite=True)

    def own_moments(self, weight: float) -> Moments:
        """The `moments` of so many windows like those that it was fitted to."""
        rank = self.whitening.shape[1]
        covariance = np.eye(rank) - self.slack.T @ self.slack
        return Moments(weight, np.zeros(rank), weight * covariance, float(covariance.trace()))

    def moved(self, mean: np.ndarray, moments: Moments) -> "Ellipsoid":
        """Refitted to other windows. Its own shape counts as a few more, which steadies theirs."""
        own = self.own_moments(2.0 * len(moments.mean))
        covariance = (moments.scatter + own.scatter) / (moments.weight + own.weight)
        turn = np.linalg.inv(np.linalg.cholesky(covariance + self.slack.T @ self.slack)).T
        return replace(self, mean=mean, whitening=self.whitening @ turn, slack=self.slack @ turn)

    @cached_property
    def _has_outside(self) -> bool:
        return bool(self.outside.any())

    def _residuals(self, deviations: np.ndarray) -> np.ndarray:
        return deviations - (deviations @ self.axes) @ self.axes.T

    def _times_precision(self, deviations: np.ndarray) -> np.ndarray:
        product = (deviations @ self.whitening) @ self.whitening.T
        if self._has_outside:
            product += self._residuals(deviations) * self.outside
        return product

    def _precision_among(self, entries: np.ndarray) -> np.ndarray:
        """The block of the precision matrix for each row of `entries`."""
        whitening, axes = self.whitening[entries], self.axes[entries]
        residual = np.eye(entries.shape[-1]) - axes @ axes.mT
        return whitening @ whitening.mT + residual * self.outside[entries][..., None]

    @cached_property
    def _sensor_whitening(self) -> np.ndarray:
        entries = np.arange(len(self.mean)).reshape(-1, self.n_columns).T
        return np.linalg.inv(np.linalg.cholesky(self._precision_among(entries))).mT

    @cached_property
    def _past_covariances(self) -> dict[int, np.ndarray]:
        """Of a window's first entries given the others, by their number."""
        return {}


def fit_ellipsoids(
    windows: np.ndarray, spread: Spread, splits: Sequence[Split]
) -> tuple[Ellipsoid, list[Ellipsoid]]:
    """One for all windows, and one for each split's training part. `spread` is the sensors'."""
    n_columns = len(spread.mean)
    tolerance = _CONSTANT_TOLERANCE * np.where(spread.mean, np.abs(spread.mean), 1e-5)
    scale = np.where(spread.deviation > 0, spread.deviation, tolerance)
    centre, scale, varies = (
        np.resize(x, windows.shape[1]) for x in (spread.mean, scale, spread.deviation > 0)
    )
    values = ((windows - centre) / scale).compress(varies, axis=1)
    # Variances along more axes than this would be mostly noise; the rest share one.
    rank = min(values.shape[1], *(2 * len(training) // 3 for training, _ in splits))
    whole = _Frame.of(values, rank)
    frames = [_Frame.of(values[training], rank) for training, _ in splits]

    outside = np.where(varies, 0.0, 1.0)
    if n_left := values.shape[1] - rank:
        missed = [x.missed(values[held]) for x, (_, held) in zip(frames, splits, strict=True)]
        outside[varies] = 1 / (np.median(missed) / n_left + _LEAST_VARIANCE)

    def ellipsoid(frame: _Frame) -> Ellipsoid:
        mean, axes = centre.copy(), np.zeros((len(centre), rank))
        mean[varies] += frame.mean * scale[varies]
        axes[varies] = frame.axes
        whitening = axes / frame.deviations
        factors, directions = frame.wander()
        whitening -= (whitening @ directions.T * (1 - factors**-0.5)) @ directions
        slack = np.sqrt(1 - 1 / factors)[:, None] * directions
        return Ellipsoid(n_columns, mean, scale, axes, whitening, outside, slack)

    return ellipsoid(whole), [ellipsoid(frame) for frame in frames]


def _stretch_means(values: np.ndarray) -> np.ndarray:
    """The mean of each of a few consecutive stretches of rows."""
    stretches = np.array_split(values, min(_N_STRETCHES, len(values)))
    return np.array([stretch.mean(axis=0) for stretch in stretches])


class _Frame(NamedTuple):
    """The linear principal components of some rows."""

    mean: np.ndarray
    axes: np.ndarray
    deviations: np.ndarray
    stretches: np.ndarray
    """The `_stretch_means`, less the mean."""
    n_rows: int

    @classmethod
    def of(cls, values: np.ndarray, rank: int) -> "_Frame":
        mean = values.mean(axis=0)
        centred = values - mean
        if len(values) < values.shape[1]:
            axes, sizes, _ = np.linalg.svd(centred.T, full_matrices=False)
            squares, axes = sizes[:rank] ** 2, axes[:, :rank]
        else:
            squares, axes = leading_eigenpairs(centred.T @ centred, rank)
        deviations = np.sqrt(squares / len(values) + _LEAST_VARIANCE)
        return cls(mean, axes, deviations, _stretch_means(centred), len(values))

    def missed(self, values: np.ndarray) -> float:
        """The mean squared distance from the axes."""
        centred = values - self.mean
        return float(squared_norms(centred - centred @ self.axes @ self.axes.T).mean())

    def wander(self) -> tuple[np.ndarray, np.ndarray]:
        """Factors for the variance, and the directions among the scores that they apply to.

        Where the mean moved from stretch to stretch by more than chance, the training run was
        too short to have seen all that is normal.
        """
        scores = self.stretches @ self.axes / self.deviations
        _, sizes, directions = np.linalg.svd(scores, full_matrices=False)
        chance = (np.sqrt(scores.shape).sum() + 1) ** 2 / self.n_rows
        return 1 + _WANDER * (sizes**2 / len(scores) - chance).clip(0), directions
