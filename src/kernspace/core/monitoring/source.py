"""Training rows as windows, in bounded memory and without the glitches."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kernspace.core.arrays import Array, beside, dense, to_host
from kernspace.core.monitoring.plan import MonitorPlan
from kernspace.core.rows import Rows
from kernspace.core.scaling import Spread

_SAMPLE_VALUES = 2**22
_WILD = 20.0  # times the range that holds 98% of a sensor's readings


class Source:
    """One reading of -9999 would blind its sensor for good, so rows with such are left out."""

    def __init__(self, rows: Rows, plan: MonitorPlan) -> None:
        self.rows, self.plan = rows, plan
        stretches = _stretches(rows.n_rows, rows.n_columns, plan)
        self.is_sampled = stretches.shape[1] < rows.n_rows
        """Whether `windows` are only some of them."""
        taken = dense(rows.take(stretches.ravel()))
        self._bounds = _credible_bounds(taken)
        self.first_glitch: tuple[int, int] | None = None
        """Its row and column, if `windows` would have held it."""
        for row, column in np.argwhere(_is_wild(taken, self._bounds))[:1].tolist():
            self.first_glitch = int(stretches.flat[row]), column
        self.spread = rows.reduce(partial(_spread, self._bounds), label="Measuring")
        parts = [self._of_run(iter([x])) for x in np.split(taken, len(stretches))]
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


def _stretches(n_rows: int, n_columns: int, plan: MonitorPlan) -> np.ndarray:
    """Row numbers: all as one stretch; or, of a long input, stretches from all over it."""
    n_windows = n_rows - plan.lags
    wanted = max(20_000, int(100 * plan.echo / plan.false_alarm_rate))
    count = min(wanted, max(_SAMPLE_VALUES // max(n_columns * plan.span, 16), 2000))
    n_stretches = 1 if n_windows <= count else max(count // max(100, 20 * plan.echo), 1)
    length = min(n_windows, count // n_stretches)
    starts = np.linspace(0, n_windows - length, n_stretches).astype(int)
    return starts[:, None] + np.arange(length + plan.lags)


def _credible_bounds(rows: np.ndarray) -> np.ndarray:
    """Each sensor's lowest and highest credible reading. One that mostly rests has no bounds."""
    rows = rows[:: max(1, len(rows) // 2000)]
    cut = max(len(rows) // 100, 1)
    low, high = np.sort(rows, axis=0)[[cut, -1 - cut]]
    reach = np.where(high > low, _WILD * (high - low), np.inf)
    return np.array([low - reach, high + reach])


def _is_wild(rows: Array, bounds: Array) -> Array:
    return (rows < bounds[0, :]) | (rows > bounds[1, :])


def _spread(bounds: np.ndarray, block: Array, _: None) -> Spread:
    block = dense(block)
    is_wild = to_host(_is_wild(block, beside(bounds, block)))
    return Spread.of(block, 1.0 - is_wild.any(axis=1))
