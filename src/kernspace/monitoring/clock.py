"""Time stamps: whether rows are in order, and where a run breaks off."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernspace.core.arrays import is_lazy
from kernspace.rows.blocks import Rows
from kernspace.rows.dates import date_columns, in_seconds

_LONGEST_PAUSE = 5.0  # usual intervals between rows
_OUT_OF_ORDER = 0.25  # the share of backward steps beyond which they are no change of the clocks


class Timed(NamedTuple):
    """A table with a time for each row, in any one unit. A time may be NaN."""

    table: Any
    times: np.ndarray | None


def with_times(X: Any) -> Timed:
    """X with the seconds in its index of dates, or else in its first column of dates."""
    if isinstance(X, Timed):
        return X
    stamps = next(date_columns(X), None)
    return Timed(X, None if stamps is None else in_seconds(stamps))


def row_labels(X: Any, rows: Rows) -> Callable[[int], str]:
    """What a message calls each row of X: its time, or else the label that its table gives it."""
    if (stamps := next(date_columns(X), None)) is not None:
        return lambda position: str(getattr(stamps, "iloc", stamps)[position])
    if hasattr(X, "iloc") and not is_lazy(X):
        return lambda position: f"row {X.index[position]}"
    return rows.row_label


def time_order(times: np.ndarray) -> np.ndarray | None:
    """The order in which to read rows that are reversed or shuffled. None if they are not."""
    is_disordered = (np.diff(times) < 0).sum() > _OUT_OF_ORDER * len(times)
    return np.argsort(times, kind="stable") if is_disordered else None


def usual_interval(times: np.ndarray) -> float:
    """The step that nine in ten do not pass, as rows may come unevenly; 0 if time stands still."""
    steps = np.diff(times)
    return float(np.quantile(steps[steps > 0], 0.9, method="lower")) if (steps > 0).any() else 0.0


class Cadence(NamedTuple):
    """A pause is a step that is much longer than the usual one, and than the one before it."""

    interval: float = 0.0
    """As in training; 0 if that had no times."""
    latest: float | None = None
    step: float = 0.0

    def after(self, times: np.ndarray) -> tuple["Cadence", np.ndarray]:
        """The cadence after these rows, and which of them follow a pause or a step back."""
        rows = np.flatnonzero(np.isfinite(times))
        if not len(rows):
            return self, rows
        first = times[rows[0]] if self.latest is None else self.latest
        # Rows without a time have taken up theirs too.
        steps = np.diff(times[rows], prepend=first) / np.diff(rows, prepend=-1)
        usual = np.append(self.step, steps[:-1]).clip(self.interval)
        is_break = (steps < 0) | ((steps > _LONGEST_PAUSE * usual) & (usual > 0))
        return Cadence(self.interval, float(times[rows[-1]]), float(steps[-1])), rows[is_break]


def require_forward(times: np.ndarray) -> None:
    steps = np.diff(times)
    if (steps < 0).sum() > max(0.9 * np.count_nonzero(np.nan_to_num(steps)), 2):
        raise ValueError(
            "The time stamps run backwards. A monitor judges each row after those before it, so "
            "sort the rows with the oldest first."
        )
