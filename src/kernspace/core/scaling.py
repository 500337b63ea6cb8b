"""Column statistics, and the shift and scale that rows get before a kernel sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, dense, to_device_of, to_host
from kernspace.core.moments import pooled


@dataclass(frozen=True, eq=False)
class Spread:
    """The weighted mean and variance of each column. Spreads of separate rows add."""

    weight: float
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, rows: Array, weights: np.ndarray | None = None) -> "Spread":
        weights = np.ones(rows.shape[0]) if weights is None else weights
        weight = float(weights.sum())
        shares = weights / (weight or 1.0)
        if sparse.issparse(rows):
            mean = shares @ rows
            return cls(weight, mean, np.maximum(shares @ rows.multiply(rows) - mean**2, 0.0))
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
