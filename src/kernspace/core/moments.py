"""The summary of any number of rows on a basis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernspace.core.arrays import (
    Array,
    column_products,
    namespace,
    to_device_and_precision_of,
    to_device_of,
    to_host,
)

Summary = tuple[Any, Array, Array]
"""(weight, mean, scatter), where scatter is the weighted sum of (x - mean)(x - mean)'."""


def pooled(first: Summary, second: Summary) -> Summary:
    """The summary of two sets of rows together, by the formula of Chan, Golub and LeVeque.

    With d = mean2 - mean1: scatter = scatter1 + scatter2 + d d' w1 w2 / (w1 + w2).
    A scatter may be only its diagonal. For several groups at once, all arrays have the groups
    along their first axis, and the weights have shape (groups, 1).
    """
    (weight, mean, scatter), (other_weight, other_mean, other_scatter) = first, second
    total = weight + other_weight
    share, gap = other_weight / (total + (total == 0)), other_mean - mean
    weighted_gap = weight * share * gap
    is_diagonal = scatter.ndim == gap.ndim
    between = weighted_gap * gap if is_diagonal else weighted_gap[..., None] * gap[..., None, :]
    between += scatter
    between += other_scatter
    return total, mean + share * gap, between


@dataclass(frozen=True, eq=False)
class Moments:
    """Moments of coordinates. Those of separate rows on one basis add, in any order."""

    weight: float
    mean: Array
    scatter: Array
    """The weighted sum of (z - mean)(z - mean)': raw sums would cancel for wide kernels."""
    mean_square: float
    """The mean of k(x, x), which includes what the basis misses."""

    @classmethod
    def of(
        cls,
        coordinates: Array,
        diagonal: Array,
        weights: np.ndarray | None = None,
        *,
        overwrite: bool = False,
    ) -> "Moments":
        """Moments of rows with these coordinates and these values of k(x, x)."""
        count = coordinates.shape[0]
        weight = float(count if weights is None else weights.sum())
        shares = np.full(count, 1 / count) if weights is None else weights / (weight or 1.0)
        mean_square = float(to_device_of(shares, diagonal) @ diagonal)
        mean = to_device_and_precision_of(shares, coordinates) @ coordinates
        if overwrite:
            coordinates -= mean
        else:
            coordinates = coordinates - mean
        if weights is not None:
            coordinates *= to_device_and_precision_of(np.sqrt(weights), coordinates)[:, None]
        xp, scatter = namespace(coordinates), column_products(coordinates)
        mean, scatter = (xp.astype(x, xp.float64, copy=False) for x in (mean, scatter))
        return cls(weight, mean, scatter, mean_square)

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, mean, scatter = pooled(
            (self.weight, self.mean, self.scatter), (other.weight, other.mean, other.scatter)
        )
        rise = other.weight / weight * (other.mean_square - self.mean_square)
        return Moments(weight, mean, scatter, self.mean_square + rise)

    def decayed(self, factor: float) -> "Moments":
        if factor == 1:
            return self
        return replace(self, weight=self.weight * factor, scatter=self.scatter * factor)

    def mapped(self, matrix: np.ndarray) -> "Moments":
        """The moments of z @ matrix."""
        return replace(self, mean=self.mean @ matrix, scatter=matrix.T @ self.scatter @ matrix)

    def padded(self, size: int) -> "Moments":
        """The same rows on a basis that has grown to `size` directions."""
        known = len(self.mean)
        if size == known:
            return self
        mean, scatter = np.zeros(size), np.zeros((size, size))
        mean[:known], scatter[:known, :known] = self.mean, self.scatter
        return replace(self, mean=mean, scatter=scatter)

    def on_host(self) -> "Moments":
        return replace(self, mean=to_host(self.mean), scatter=to_host(self.scatter))

    def covariance(self, center: bool = True) -> Array:
        """About the mean, or about the origin."""
        covariance = self.scatter / self.weight
        if not center:
            covariance += self.mean[:, None] * self.mean
        return covariance

    def times_covariance(self, rows: np.ndarray, center: bool = True) -> np.ndarray:
        """rows @ covariance, without forming that."""
        product = rows @ self.scatter
        product /= self.weight
        if not center:
            product += np.outer(rows @ self.mean, self.mean)
        return product

    def total_variance(self, center: bool = True) -> float:
        """The variance in all of feature space."""
        return max(self.mean_square - center * float(self.mean @ self.mean), 0.0)

    @property
    def missed(self) -> float:
        """The mean squared distance of the rows from the basis."""
        spanned = float(namespace(self.scatter).linalg.trace(self.scatter)) / self.weight
        return max(self.total_variance() - spanned, 0.0)
