"""The summary of any number of rows on a basis."""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.core.arrays import Array, beside, column_products, namespace, part_beside
from kernspace.core.parts import Part


@dataclass(frozen=True, eq=False)
class Moments(Part):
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
        shares = beside(shares, coordinates)
        mean = shares @ coordinates
        if overwrite:
            coordinates -= mean
        else:
            coordinates = coordinates - mean
        if weights is not None:
            coordinates *= beside(np.sqrt(weights), coordinates)[:, None]
        return cls(weight, mean, column_products(coordinates), float(shares @ diagonal))

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        share, gap = other.weight / weight, other.mean - self.mean
        scatter = (self.weight * share * gap)[:, None] * gap
        scatter += self.scatter
        scatter += other.scatter
        mean_square = self.mean_square + share * (other.mean_square - self.mean_square)
        return Moments(weight, self.mean + share * gap, scatter, mean_square)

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
        return part_beside(self, np.empty(0))

    def covariance(self, center: bool = True) -> Array:
        """About the mean, or about the origin."""
        covariance = self.scatter / self.weight
        if not center:
            covariance += self.mean[:, None] * self.mean
        return covariance

    def total_variance(self, center: bool = True) -> float:
        """The variance in all of feature space."""
        return max(self.mean_square - center * float(self.mean @ self.mean), 0.0)

    @property
    def missed(self) -> float:
        """The mean squared distance of the rows from the basis."""
        spanned = float(namespace(self.scatter).linalg.trace(self.scatter)) / self.weight
        return max(self.total_variance() - spanned, 0.0)
