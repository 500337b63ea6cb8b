"""The one rule that keeps wild values, such as a placeholder of -9999, from setting a scale.

A value is wild if it lies 8 times farther from its column's median than every value that is not.
A long tail has no such gap, so it counts in full. So does a distant group of rows that is more
than a rarity, if it has a spread of its own or is no farther off than zero is, as a pump at rest
is. That is a mode of the data, and not a fault.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, dense

_GAP = 8.0
_MOST_WILD_ROWS, _RARE_SHARE = 0.25, 0.01  # of the sample
FEWEST_VARYING_ROWS = 16
"""Fewer values off the median say too little about how far a column may reach."""


@dataclass(frozen=True, eq=False)
class Fences:
    """A value is wild if it is farther than its column's `reach` from its `median`."""

    median: np.ndarray
    reach: np.ndarray

    @classmethod
    def of(cls, sample: Array, by_column: bool) -> "Fences":
        """From some hundreds of rows, which may hold NaN.

        Use `by_column` if each column will be scaled by itself. Otherwise the columns share a
        unit, and a value is wild only beside all of them.
        """
        if sparse.issparse(sample) and not by_column:
            median = np.zeros(sample.shape[1])
            deviations = dense(abs(sample).max(axis=1)).reshape(-1, 1)
        else:
            sample = dense(sample)
            median = _median(sample if by_column else sample[:: len(sample) // 64 | 1])
            deviations = np.fmax(np.abs(sample - median), 0.0)
            deviations = deviations if by_column else deviations.max(axis=1, keepdims=True)
        reach = _reach(deviations, np.abs(median) if by_column else np.abs(median).max())
        if by_column:  # an indicator whose gaps were filled with a share may still be 0 or 1
            is_indicator = np.isin(median, (0, 1)) & (deviations.max(axis=0) <= 1)
            reach = np.maximum(reach, is_indicator)
        return cls(median, np.broadcast_to(reach, median.shape))

    def is_wild(self, rows: Array) -> Array:
        """For each value. NaN is not wild."""
        deviations = self.deviations(rows)
        return deviations > (self.reach[0] if sparse.issparse(deviations) else self.reach)

    def widened(self, extents: np.ndarray, by_column: bool) -> "Fences":
        """For a table whose values that are not wild lie up to `extents` from the medians."""
        reach = np.maximum(self.reach, _GAP * (extents if by_column else extents.max()))
        return Fences(self.median, reach)

    def deviations(self, rows: Array) -> Array:
        """Each value's distance from its median. Sparse rows stay sparse where they can."""
        if sparse.issparse(rows) and not self.median.any() and len(np.unique(self.reach)) == 1:
            return abs(rows)
        return np.abs(dense(rows) - self.median)

    def tamed(self, rows: Array) -> Array:
        """The rows with the median in place of each wild value; `rows` itself if there is none."""
        if not (is_wild := self.is_wild(rows)).max():
            return rows
        if sparse.issparse(is_wild):
            return rows - rows.multiply(is_wild)
        return np.where(is_wild, self.median, dense(rows))


def _median(rows: np.ndarray) -> np.ndarray:
    """The lower median of each column's values that are not NaN; 0 if it has none."""
    middles = (np.count_nonzero(rows == rows, axis=0) - 1) // 2
    return np.nan_to_num(np.sort(rows, axis=0)[middles, np.arange(rows.shape[1])])


def _reach(deviations: np.ndarray, from_zero: np.ndarray) -> np.ndarray:
    """For each column, `_GAP` times its largest deviation that is not wild."""
    count = len(deviations)
    n_constant = np.count_nonzero(deviations == 0, axis=0)
    n_candidates = int(_MOST_WILD_ROWS * count)
    largest = np.sort(deviations, axis=0)[::-1][: n_candidates + 1]
    # Entry i of these asks whether the i + 1 largest deviations are wild.
    n_distinct = np.cumsum(largest[:-1] > 1.001 * largest[1:], axis=0)
    n_largest, rarity = np.arange(1, n_candidates + 1)[:, None], max(_RARE_SHARE * count, 3)
    is_gap = (
        (largest[:-1] > _GAP * largest[1:])
        & (n_distinct <= rarity)  # a placeholder counts once
        & ((n_largest <= rarity) | (largest[:-1] > from_zero))
        & (count - n_constant - n_largest >= FEWEST_VARYING_ROWS)
    )
    n_wild = (is_gap * n_largest).max(axis=0, initial=0)
    reach = _GAP * largest[n_wild, np.arange(largest.shape[1])]
    return np.where(count - n_constant >= FEWEST_VARYING_ROWS, reach, np.inf)
