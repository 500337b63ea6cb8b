"""Training rows as windows, in bounded memory and without the glitches."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kernspace.core.arrays import Array, dense, to_device_of, to_host
from kernspace.core.scaling import Spread
from kernspace.monitoring.plan import MonitorPlan
from kernspace.rows.blocks import Rows

_SAMPLE_VALUES = 2**22
_WILD = (3.0, 20.0)  # times the range that holds 98% of a sensor's readings: the least, the most
_PLACEHOLDERS = (999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 32767, 32768, 65535)
"""What loggers write, with either sign, when they have no reading."""


class TrainingWindows:
    """One reading of -9999 would blind its sensor for good, so rows with such are left out."""

    def __init__(self, rows: Rows, plan: MonitorPlan) -> None:
        self.rows, self.plan = rows, plan
        spans = stretches(rows.n_rows - plan.lags, _sample_size(rows.n_columns, plan), plan)
        numbers = spans[:, :1] + np.arange(spans.shape[1] + plan.lags)
        self.is_sampled = numbers.shape[1] < rows.n_rows
        """Whether `windows` are only some of them."""
        taken = dense(rows.take(numbers.ravel()))
        self._bounds = _credible_bounds(taken)
        self.first_glitch: tuple[int, int] | None = None
        """Its row and column, if `windows` would have held it."""
        for row, column in np.argwhere(_is_wild(taken, self._bounds))[:1].tolist():
            self.first_glitch = int(numbers.flat[row]), column
        self.spread = rows.reduce(partial(_spread, self._bounds), label="Measuring")
        parts = [self._of_run(iter([x])) for x in np.split(taken, len(numbers))]
        self.windows = np.concatenate([windows for part in parts for windows in part])

    @property
    def n_glitches(self) -> int:
        return self.rows.n_rows - round(self.spread.weight)

    def all_windows(self) -> Iterator[np.ndarray]:
        """Block by block, over the whole input."""
        return self._of_run(to_host(dense(block)) for block in self.rows.blocks())

    def _of_run(self, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        past = None
        for block in blocks:
            block = block[~_is_wild(block, self._bounds).any(axis=1)]
            if past is None:
                if len(block) <= self.plan.lags:
                    continue
                block, past = self.plan.opening(block)
            # Windows are `span` times the size of their rows.
            for piece in np.array_split(block, self.plan.span):
                if len(piece):
                    windows, past = self.plan.windows(piece, past)
                    yield windows


def stretches(length: int, count: int, plan: MonitorPlan) -> np.ndarray:
    """Up to `count` places in a run, as stretches from all over it; one stretch if all fit."""
    n_stretches = 1 if length <= count else max(count // max(100, 20 * plan.echo), 1)
    each = min(length, count // n_stretches)
    return np.linspace(0, length - each, n_stretches).astype(int)[:, None] + np.arange(each)


def _sample_size(n_columns: int, plan: MonitorPlan) -> int:
    wanted = max(20_000, int(100 * plan.echo / plan.false_alarm_rate))
    return min(wanted, max(_SAMPLE_VALUES // max(n_columns * plan.span, 16), 2000))


def _credible_bounds(rows: np.ndarray) -> np.ndarray:
    """Each sensor's lowest and highest credible reading. Long tails and few rows widen them."""
    is_placeholder = np.isin(np.abs(rows), _PLACEHOLDERS)
    is_placeholder &= is_placeholder.mean(axis=0) < 0.5
    step = max(1, len(rows) // 2000)
    readings = np.where(is_placeholder, np.median(rows[::step], axis=0), rows)
    ordered = np.sort(readings[::step], axis=0)
    cut, quarter = max(len(ordered) // 100, 1), len(ordered) // 4
    low, lower, higher, high = ordered[[cut, quarter, -1 - quarter, -1 - cut]]
    tails = (high - low) / np.maximum(higher - lower, (high - low) / _WILD[1]).clip(1e-300)
    reach = (tails + 200 / len(ordered)).clip(*_WILD) * (high - low)
    # A sensor that mostly rests has no range to go by, so only a placeholder gives it bounds.
    size = np.abs(readings).max(axis=0).clip(1)
    reach = np.where(high > low, reach, np.where(is_placeholder.any(axis=0), 3 * size, np.inf))
    return np.array([low - reach, high + reach])


def _is_wild(rows: Array, bounds: Array) -> Array:
    return (rows < bounds[0, :]) | (rows > bounds[1, :])


def _spread(bounds: np.ndarray, block: Array, _: None) -> Spread:
    block = dense(block)
    is_wild = to_host(_is_wild(block, to_device_of(bounds, block)))
    return Spread.of(block, 1.0 - is_wild.any(axis=1))
