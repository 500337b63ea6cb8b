"""Checking a monitor's settings on the last part of its training rows."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from kernspace.exceptions import KernspaceWarning
from kernspace.monitoring.clock import Timed, time_order
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows

_TESTED_SHARE = 0.2
_FEWEST_TESTED = 30
_MOST_VALUES = 2**22


class Backtest(NamedTuple):
    n_rows: int
    n_alarms: int
    n_events: int


def backtest(monitor: Any, rows: Rows, times: np.ndarray | None) -> Backtest | None:
    """Fit a copy of the monitor on the earlier rows, and feed it the last fifth.

    Of a very long input it takes only the end. None if there are too few rows to spare any.
    """
    order = None if times is None else time_order(times)
    numbers = np.arange(rows.n_rows) if order is None else order
    numbers = numbers[-max(_MOST_VALUES // rows.n_columns, 2000) :]
    n_tested = int(_TESTED_SHARE * len(numbers))
    if n_tested < _FEWEST_TESTED:
        return None

    def part(numbers: np.ndarray) -> Timed:
        values = rows.with_gaps().take(np.sort(numbers))[numbers.argsort().argsort()]
        table = ArrayRows(values, rows.names).with_levels(rows.levels)
        return Timed(table, None if times is None else times[numbers])

    with warnings.catch_warnings(action="ignore", category=KernspaceWarning):
        try:
            trial = clone(monitor).fit(part(numbers[:-n_tested]))
        except ValueError:  # the whole input was enough for these settings, but this part is not
            return None
        alarms = trial.update(part(numbers[-n_tested:])).alarm
    return Backtest(n_tested, int(alarms.sum()), trial._run.events.n_opened)
