"""The column that tells the time of each row."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kernspace.tables.cells import column_numbers
from kernspace.tables.columns.column import Column
from kernspace.tables.columns.roles import Role
from kernspace.tables.columns.stamps import DAY_SECONDS, date_orders, is_bare_date, stamp_seconds

_ORDERED_SHARE = 0.9  # of the steps must go one way: clocks are set back, and logs are joined


class Clock:
    """A column of times, or a column of dates with the times of day beside it."""

    def __init__(self, *columns: Column) -> None:
        self.columns = [column.name for column in columns]
        self._decimal = columns[0].decimal
        self._orders: Sequence[str] = ()
        self._last_stamp: pl.Series | None = None
        self._last_time = np.nan
        self._is_stamped = columns[0].first_values is None
        self.is_in_seconds = self._is_stamped or columns[0].is_temporal
        """Whether `times` are seconds. If not, they are the column's own numbers."""
        if (times := columns[0].first_values) is None:
            count = min(len(x.first_cells) for x in columns)
            times = self.times(pl.DataFrame({x.name: x.first_cells[:count] for x in columns}))
            self._last_stamp = None
        steps = np.diff(times[~np.isnan(times)])
        most = max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
        self.is_ordered = bool(most >= _ORDERED_SHARE * np.count_nonzero(steps))
        """Whether the first rows run forwards, or backwards. A column of birthdays does not."""

    def text(self, carried: pl.DataFrame) -> pl.Series:
        """Each row's time as the file has it."""
        first, *rest = (_as_text(carried[name]) for name in self.columns)
        return first + " " + rest[0] if rest else first

    def times(self, carried: pl.DataFrame) -> np.ndarray:
        """Each row's time, or NaN. Chunks must be given in their order."""
        column = carried[self.columns[0]]
        if column.dtype.is_temporal():
            return temporal_seconds(column)
        if not self.is_in_seconds:
            return column_numbers(column, self._decimal)
        stamps = self.text(carried)
        is_stamped = stamps.is_not_null().to_numpy()
        times = np.full(len(stamps), np.nan)
        if is_stamped.any():
            times[is_stamped] = self._seconds(stamps.drop_nulls())
        return times

    def typed(self, stamps: pl.Series) -> pl.Series:
        """Its stamps as dates with their times, or as hours if they have no dates."""
        seconds = pl.Series(stamps.name, self.times(stamps.to_frame()), nan_to_null=True)
        if not any(self._orders[:1]):
            return seconds % DAY_SECONDS / 3600
        return (1000 * seconds).cast(pl.Int64).cast(pl.Datetime("ms"))

    def _seconds(self, stamps: pl.Series) -> np.ndarray:
        """Whether 03/04 is in March is settled by the reading under which time runs smoothest.

        Later stamps may overturn that reading. The times then go on from the last one given.
        """
        if is_continued := self._last_stamp is not None:
            stamps = pl.concat([self._last_stamp, stamps])
        orders = self._orders or date_orders(stamps[0])
        readings = {order: stamp_seconds(stamps, order) for order in orders}
        n_unread = {order: np.isnan(x).sum() for order, x in readings.items()}
        possible = [order for order in orders if n_unread[order] == min(n_unread.values())]
        self._orders = sorted(possible, key=lambda x: np.nansum(np.abs(np.diff(readings[x]))))
        times = readings[self._orders[0]]
        is_read = ~np.isnan(times)
        if not self._orders[0] and np.all(times[is_read] < DAY_SECONDS):
            times[is_read] = np.unwrap(times[is_read], period=DAY_SECONDS)  # past midnight
        if is_continued and is_read[0]:
            times += self._last_time - times[0]
        for last in np.flatnonzero(is_read)[-1:].tolist():
            self._last_stamp, self._last_time = stamps[last : last + 1], times[last]
        return times[int(is_continued) :]


def find_clock(columns: Sequence[Column]) -> Clock | None:
    """The first of these columns' clocks that runs in order, or else the first."""
    clocks = []
    for column, following in zip(columns, [*columns[1:], None], strict=False):
        if column.role is Role.TIME:
            is_pair = following is not None and _is_date_and_time(column, following)
            clocks.append(Clock(column, following) if following and is_pair else Clock(column))
            if clocks[-1].is_ordered:
                return clocks[-1]
    return clocks[0] if clocks else None


def temporal_seconds(column: pl.Series) -> np.ndarray:
    """Dates, times or durations of a typed column."""
    unit = getattr(column.dtype, "time_unit", "day" if column.dtype == pl.Date else "ns")
    per_second = {"day": 1 / DAY_SECONDS, "ms": 1e3, "us": 1e6, "ns": 1e9}[unit]
    return column.to_physical().cast(pl.Float64).to_numpy() / per_second


def _is_date_and_time(first: Column, second: Column) -> bool:
    if second.role is not Role.TIME or not (first.first_cells and second.first_cells):
        return False
    stamp = pl.Series([f"{first.first_cells[0].strip()} {second.first_cells[0].strip()}"])
    orders = date_orders(stamp[0])
    is_read = any(not np.isnan(stamp_seconds(stamp, order)[0]) for order in orders)
    return is_bare_date(first.first_cells[0]) and is_read


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    return column.cast(pl.String).str.strip_chars()
