"""Piecewise-linear functions of single columns, which a model adds to its kernel.

A kernel on many columns needs a great many landmarks to follow a threshold in one of them.
A few ramps in that column follow it directly.
"""

from dataclasses import dataclass

import numpy as np

from kernspace.core.arrays import Array, dense, namespace, to_device_of

_BUDGET, _MOST_PER_COLUMN = 160, 64
_TREND_RISE = 3.0  # over a column's range, beside the kernel's deviation of 1
_TREND_REACH = 2.0  # how far a trend goes on past a column's range, in lengths of that range


@dataclass(frozen=True, eq=False)
class Ramps:
    """Ramp i rises from 0 to heights[i] as column columns[i] goes from starts[i] to stops[i]."""

    columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    heights: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray, importances: np.ndarray, rise: float) -> "Ramps | None":
        """Ramps between quantiles of each column's distinct values, and one for its trend.

        The columns share the budget, and the squared heights, by their `importances`. The squared
        heights of all but the trends sum to `rise` squared.
        """
        ordered = np.sort(sample, axis=0)
        n_gaps = np.count_nonzero(np.diff(ordered, axis=0), axis=0)
        shares = importances * (n_gaps > 1)
        shares /= shares.sum() or 1.0
        budget = min(_BUDGET, len(sample) // 4)
        counts = np.minimum(budget * shares, np.minimum(n_gaps, _MOST_PER_COLUMN)).astype(int)
        parts = []
        for column in np.flatnonzero(counts > 1):
            count, distinct = counts[column], np.unique(ordered[:, column])
            knots = distinct[np.arange(count + 1) * (len(distinct) - 1) // count]
            reach = _TREND_REACH * (knots[-1] - knots[0])
            starts = np.append(knots[:-1], knots[0] - reach)
            stops = np.append(knots[1:], knots[-1] + reach)
            heights = np.append(
                np.full(count, rise / count**0.5), _TREND_RISE * (1 + 2 * _TREND_REACH)
            )
            parts.append(
                (np.full(count + 1, column), starts, stops, heights * shares[column] ** 0.5)
            )
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def __call__(self, rows: Array) -> Array:
        """Rows x ramps."""
        rows = dense(rows)
        xp, here = namespace(rows), to_device_of(self, rows)
        rises = (xp.take(rows, here.columns, axis=1) - here.starts) / (here.stops - here.starts)
        return xp.clip(rises, 0.0, 1.0) * here.heights
