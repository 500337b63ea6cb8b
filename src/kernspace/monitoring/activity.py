"""One pass over all training rows, for what a sample cannot show of each sensor."""

import numpy as np

from kernspace.core.arrays import dense, to_host
from kernspace.monitoring.sensors import SHORTEST_SILENCE, held_readings
from kernspace.rows.blocks import Rows

_COUNTER_STEPS = 20
_REGULAR_SILENCES = 10  # from this many on, they are how the sensor reports, and no outages


class SensorActivity:
    """How each column reports over the whole input: how often it changes, rests and is silent."""

    def __init__(self, n_columns: int) -> None:
        self.n_rows = 0
        self.n_rises, self.n_falls, self.n_placeholders = np.zeros((3, n_columns), dtype=int)
        self.largest_change = np.zeros(n_columns)
        self.silences, self.rests = _StreakTally(n_columns), _StreakTally(n_columns)

    @classmethod
    def of(cls, rows: Rows, placeholders: np.ndarray) -> "SensorActivity":
        activity = cls(rows.n_columns)
        latest = np.full(rows.n_columns, np.nan)
        for block in rows.blocks():
            block = to_host(dense(block))
            for values in placeholders:
                activity.n_placeholders += (block == values).sum(axis=0)
                block = np.where(block == values, np.nan, block)
            before, held = held_readings(block, latest)
            activity._add(np.isnan(block), held - before)
            latest = held[-1]
        return activity

    def _add(self, is_silent: np.ndarray, changes: np.ndarray) -> None:
        self.n_rows += len(changes)
        self.n_rises += np.count_nonzero(changes > 0, axis=0)
        self.n_falls += np.count_nonzero(changes < 0, axis=0)
        self.largest_change = np.fmax(self.largest_change, np.fmax.reduce(np.abs(changes)))
        self.silences.add(is_silent)
        self.rests.add(changes == 0)

    @property
    def n_changes(self) -> np.ndarray:
        return self.n_rises + self.n_falls

    @property
    def is_counter(self) -> np.ndarray:
        return (np.minimum(self.n_rises, self.n_falls) == 0) & (self.n_changes >= _COUNTER_STEPS)

    def patience(self, can_freeze: np.ndarray, is_flat: np.ndarray) -> np.ndarray:
        """For `Sensors`: several times the longest streaks that were seen."""
        silence = np.where(self.silences.count >= _REGULAR_SILENCES, 3 * self.silences.longest, 0)
        rest = np.maximum(3 * self.rests.longest, 30 * self.n_rows / self.n_changes.clip(1))
        never = np.inf
        return np.array(
            [
                silence.clip(SHORTEST_SILENCE - 1),
                np.where(can_freeze, rest, never),
                np.where(is_flat, 0, never),
            ]
        )


class _StreakTally:
    """How many streaks of flagged rows each column has had, and the length of its longest."""

    def __init__(self, n_columns: int) -> None:
        self.count, self.longest, self._latest = np.zeros((3, n_columns), dtype=int)

    def add(self, flags: np.ndarray) -> None:
        """A streak may go on from the rows that were added before."""
        width = len(flags) + 2
        padded = np.zeros((flags.shape[1], width), dtype=bool)
        padded[:, 1:-1] = flags.T
        edges = np.flatnonzero(padded.ravel()[1:] != padded.ravel()[:-1])
        columns, starts = np.divmod(edges[::2], width)
        stops = edges[1::2] - width * columns
        earlier = (starts == 0) * self._latest[columns]
        lengths, is_open = earlier + stops - starts, stops == len(flags)
        self.count += np.bincount(columns[earlier == 0], minlength=len(padded))
        np.maximum.at(self.longest, columns, lengths)
        self._latest[:] = 0
        self._latest[columns[is_open]] = lengths[is_open]
