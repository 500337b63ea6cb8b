"""Column statistics, and the shift and scale that rows get before a kernel sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, dense, on_host, to_device_of, to_host
from kernspace.core.moments import pooled


@dataclass(frozen=True, eq=False)
class Spread:
    """The weighted mean and variance of each column. Spreads of separate rows add."""

    weight: float
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, rows: Array, weights: np.ndarray | None = None) -> "Spread":
        count = rows.shape[0]
        weight = float(count if weights is None else weights.sum())
        shares = np.full(count, 1 / count) if weights is None else weights / (weight or 1.0)
        if weights is None and on_host(rows):
            # Raw sums need no copy of the rows, and keep their digits unless a mean is large.
            mean, squares = shares @ rows, _column_squares(rows) / count
            if (squares * (1 - 1e-3) >= mean**2).all() and np.isfinite(squares).all():
                return cls(weight, mean, squares - mean**2)
        if sparse.issparse(rows):
            return cls(weight, *_sparse_moments(rows, shares))
        # Measured from one of the rows, offsets cannot cancel and a constant column gives 0.
        origin = rows[int(shares.argmax()), :]
        shares = to_device_of(shares, rows)
        shifted = rows - origin
        mean = shares @ shifted
        shifted *= shifted
        variance = to_host(shares @ shifted - mean * mean)
        return cls(weight, to_host(origin + mean), np.maximum(variance, 0.0))

    def __add__(self, other: "Spread") -> "Spread":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        # With shares for weights, the scatter is the variance, and large values cannot overflow.
        shares = [
            (x.weight / weight, x.mean, x.weight / weight * x.variance) for x in (self, other)
        ]
        return Spread(weight, *pooled(*shares)[1:])

    @property
    def deviation(self) -> np.ndarray:
        """Standard deviations, with 0 for columns that vary only by rounding."""
        deviation = np.sqrt(self.variance)
        return np.where(deviation > 1e-15 * np.abs(self.mean), deviation, 0.0)


def _column_squares(rows: Array) -> np.ndarray:
    if not sparse.issparse(rows):
        return np.einsum("ij,ij->j", rows, rows)
    rows = rows.tocsr()
    return np.bincount(rows.indices, np.square(rows.data), rows.shape[1])


def _sparse_moments(rows: Array, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances. Stored values and zeros are summed apart, so that nothing cancels."""
    mean, entries, size = shares @ rows, rows.tocoo(), rows.shape[1]
    own = shares[entries.row]
    stored = np.bincount(entries.col, own * (entries.data - mean[entries.col]) ** 2, size)
    has_zeros = np.bincount(entries.col, own > 0, size) < np.count_nonzero(shares)
    zeros = np.maximum(shares.sum() - np.bincount(entries.col, own, size), 0) * has_zeros
    return mean, stored + zeros * mean**2


@dataclass(frozen=True, eq=False)
class Scaler:
    """(x - shift) / scale, or a shift alone, or nothing at all."""

    shift: np.ndarray | None = None
    scale: np.ndarray | None = None

    @classmethod
    def standardizing(cls, spread: Spread, categories: Sequence[tuple[int, int]] = ()) -> "Scaler":
        """A category gets variance 1 as a whole. Scaled one by one, rare levels would dominate."""
        deviation = spread.deviation
        for start, stop in categories:
            deviation[start:stop] = np.linalg.norm(deviation[start:stop])
        return cls(spread.mean, np.where(deviation > 0, deviation, 1.0))

    def __call__(self, rows: Array) -> Array:
        if self.shift is None:
            return rows
        rows = dense(rows) - to_device_of(self.shift, rows)
        if self.scale is not None:
            rows /= to_device_of(self.scale, rows)
        return rows

    def undo(self, rows: Array) -> Array:
        if self.shift is None:
            return rows
        rows = dense(rows) if self.scale is None else dense(rows) * to_device_of(self.scale, rows)
        return rows + to_device_of(self.shift, rows)

    def of_spread(self, spread: Spread) -> Spread:
        """The spread that the rows have once scaled."""
        scale = 1.0 if self.scale is None else self.scale
        return Spread(spread.weight, self(spread.mean), (spread.deviation / scale) ** 2)
