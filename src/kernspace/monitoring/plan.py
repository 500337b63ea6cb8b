"""What a monitor is asked to do, and the windows that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from kernspace.core.lags import lag_windows
from kernspace.core.recipe import KernelRecipe

_SMOOTHEST_PAST = 0.7  # a smoother one varies too slowly for training to show its range
_SETTLING_ROWS = 10  # after which that past has all but forgotten its start


@dataclass(frozen=True)
class MonitorPlan:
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
        """Readings of each sensor in a window: the row, its lags, and any smoothed past."""
        return self.lags + 1 + (self.smoothing > 0)

    @property
    def echo(self) -> int:
        """About how many rows one reading shows in."""
        return self.lags + round((1 + self.smoothing) / (1 - self.smoothing))

    def kernel_width(self, windows: np.ndarray) -> int:
        """How many of a window's entries are the row and its lags."""
        return int(windows.shape[1]) // self.span * (self.lags + 1)

    def smoothed(self, values: np.ndarray, start: np.ndarray) -> np.ndarray:
        """new = smoothing x old + (1 - smoothing) x value, down the rows."""
        return _smoothed(values, self.smoothing, start) if self.smoothing else values

    def windows(
        self,
        rows: np.ndarray,
        past: np.ndarray,
        bounded: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """A window for each row, and the past of the row after them.

        With smoothing, a window opens with the smoothed value of all rows older than its lags,
        in which a small lasting shift stands out. Rows are `bounded` on their way into it.
        """
        if not self.smoothing:
            return lag_windows(rows, self.lags, past)
        lagged, latest = lag_windows(rows, self.lags, past[1:])
        kept = min(self.smoothing, _SMOOTHEST_PAST)
        older = _smoothed(bounded(lagged[:, : rows.shape[1]]), kept, past[0])
        before = np.concatenate([past[:1], older[:-1]])
        return np.concatenate([before, lagged], axis=1), np.concatenate([older[-1:], latest])

    def opening(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Training rows without the first, and those as the past of the others.

        A made-up past would stand out in training, and then set the limits.
        """
        if not self.smoothing:
            return rows[self.lags :], rows[: self.lags]
        first, others = np.split(rows, [self.lags + min(_SETTLING_ROWS, 1 + len(rows) // 3)])
        made_up = np.tile(first.mean(axis=0), (self.span - 1, 1))
        return others, self.windows(first, made_up)[1]


def _smoothed(values: np.ndarray, kept: float, start: np.ndarray) -> np.ndarray:
    return lfilter([1 - kept], [1, -kept], values, axis=0, zi=kept * start[None])[0]
