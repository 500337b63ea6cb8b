"""The learned scaling that rows get before a kernel measures their distances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernspace.core.arrays import Array, at_least, dense, namespace, to_device_of
from kernspace.core.scaling import Scaler, Spread

_KNEE = 3.0  # in robust standard deviations


@dataclass(frozen=True, eq=False)
class Bends:
    """A rising, piecewise-linear function of each column."""

    knots: np.ndarray
    """(segments - 1) x columns, in order."""
    slopes: np.ndarray
    """Segments x columns."""

    @staticmethod
    def segments(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
        """Segments x rows x columns: what each slope multiplies."""
        hinges = np.concatenate([points[None], np.maximum(points - knots[:, None], 0)])
        return -np.diff(hinges, axis=0, append=0)

    def __call__(self, points: Array) -> Array:
        here = to_device_of(self, points)
        bent = points * here.slopes[0, :]
        for at in range(here.knots.shape[0]):
            change = here.slopes[at + 1, :] - here.slopes[at, :]
            bent += at_least(points - here.knots[at, :], 0.0) * change
        return bent

    def inverted(self) -> "Bends":
        return Bends(self(self.knots), 1 / self.slopes)


@dataclass(frozen=True, eq=False)
class Metric(Scaler):
    """bends(knee asinh((x - shift) / knee) / scale) @ mixing

    asinh is linear up to about the knee and logarithmic beyond it, so that long tails and wild
    values stay within the kernel's reach.
    """

    knee: np.ndarray | None = None
    bends: Bends | None = None
    mixing: np.ndarray | None = None
    """Columns x columns. It stretches the directions along which the target changes."""

    @classmethod
    def by_column(cls, sample: np.ndarray, categories: Sequence[tuple[int, int]]) -> "Metric":
        """Each column, or category, of a sample without wild values gets variance 1."""
        low, median, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0, method="lower")
        deviation = Scaler.standardizing(Spread.of(sample), categories).scale
        assert deviation is not None
        knee = _KNEE * np.where(high > low, (high - low) / 2.56, deviation)
        for start, stop in categories:
            knee[start:stop] = _KNEE
        compressed = Spread.of(cls(median, np.ones(len(knee)), knee)(sample))
        return cls(median, Scaler.standardizing(compressed, categories).scale, knee)

    def with_common_unit(self) -> "Metric":
        """For columns that share a unit, such as pixels, in which a small spread means little."""
        assert self.knee is not None and self.scale is not None
        size = len(self.knee)
        return Metric(self.shift, np.full(size, self.scale.max()), np.full(size, self.knee.max()))

    def __call__(self, rows: Array) -> Array:
        rows = dense(rows)
        here = to_device_of(self, rows)
        assert here.knee is not None
        rows = namespace(rows).asinh((rows - here.shift) / here.knee) * (here.knee / here.scale)
        rows = rows if self.bends is None else self.bends(rows)
        return rows if here.mixing is None else rows @ here.mixing

    def undo(self, rows: Array) -> Array:
        assert self.knee is not None
        rows = dense(rows) if self.mixing is None else dense(rows) @ np.linalg.inv(self.mixing)
        rows = rows if self.bends is None else self.bends.inverted()(rows)
        return self.knee * np.sinh(rows * self.scale / self.knee) + self.shift
