"""What a monitor is asked to do, and the windows that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from kernspace.core.lags import lag_windows
from kernspace.core.recipe import KernelRecipe

_SMOOTHEST_PAST = 0.7  # a smoother one varies too slowly for training to show its range
_SHORTEST_PAST = 0.665  # of the weight that an endless past has
_WHOLE_PAST = 0.998  # of the weight of the column with the fewest gaps
_SETTLING_ROWS = 10  # after which the smoothed past has all but forgotten its start


@dataclass(frozen=True)
class MonitorPlan:
    """A monitor's checked parameters.

    Each row is judged as a window: the smoothed value of all rows older than its lags (if there
    is smoothing), then its lags, oldest first, then the row itself. What is unknown is NaN.
    """

    false_alarm_rate: float
    lags: int
    smoothing: float
    half_life: float | None
    recipe: KernelRecipe
    n_components: int | None
    n_landmarks: int
    seed: int

    @property
    def span(self) -> int:
        """How many values of each column a window holds."""
        return self.lags + 1 + (self.smoothing > 0)

    @property
    def correlation_length(self) -> int:
        """About how many rows' statistics one reading shows in."""
        return self.lags + round((1 + self.smoothing) / (1 - self.smoothing))

    @property
    def n_opening_rows(self) -> int:
        """How many of a run's first windows lack part of their past."""
        return self.lags + _SETTLING_ROWS * (self.smoothing > 0)

    def smoothed(self, values: np.ndarray, start: np.ndarray) -> np.ndarray:
        """new = smoothing x old + (1 - smoothing) x value, down the rows."""
        return moving_average(values, self.smoothing, start) if self.smoothing else values

    def windows(
        self, rows: np.ndarray, past: np.ndarray | None, bounds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """A window for each row, and the past of the row after them. None is an unknown past.

        Readings enter the smoothed past clipped to `bounds` (2, columns), so that a wild one is
        soon forgotten. The past holds the smoothed sum and its weight, and then the lags.
        """
        if self.span == 1:
            return rows, None
        n_columns, n_sums = rows.shape[1], 2 * (self.smoothing > 0)
        if past is None:
            past = np.repeat([[0.0], [np.nan]], [n_sums, self.lags], axis=0) * np.ones(n_columns)
        lagged, latest = lag_windows(rows, self.lags, past[n_sums:])
        if not self.smoothing:
            return lagged, latest
        oldest, kept = lagged[:, :n_columns].clip(*bounds), min(self.smoothing, _SMOOTHEST_PAST)
        is_read = ~np.isnan(oldest)
        terms = np.stack([np.where(is_read, oldest, 0.0), is_read], axis=1)
        sums = np.concatenate([past[None, :2], moving_average(terms, kept, past[:2])])
        totals, weights = sums[:-1, 0], sums[:-1, 1]
        # A column that has missed some rows would no longer agree with those that go with it.
        least = np.maximum(_WHOLE_PAST * weights.max(axis=1, keepdims=True), _SHORTEST_PAST)
        older = totals / np.where(weights >= least, weights, np.nan)
        return np.concatenate([older, lagged], axis=1), np.concatenate([sums[-1], latest])


def moving_average(values: np.ndarray, kept: float, start: np.ndarray) -> np.ndarray:
    """new = kept x old + (1 - kept) x value, along the first axis."""
    return lfilter([1 - kept], [1, -kept], values, axis=0, zi=kept * start[None])[0]
