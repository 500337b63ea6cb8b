"""Faults of single sensors, which need no model: dead, frozen, or moved from a constant value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernspace.core.caching import cached
from kernspace.rows.encoding import filled_forward

FAULTS = ("dead", "frozen", "moved")
DEAD, FROZEN, MOVED = range(3)
SHORTEST_SILENCE = 5
"""The fewest rows on end without a reading after which a sensor counts as dead."""

_MOVE_ALARM_ROWS = 20  # after these, a flat sensor that moved no longer makes each row an alarm
_FLOAT32_ROUNDING = 1e-7
_PLACEHOLDER_REACH = 10.0
_ROUNDED_RESTS = 20.0  # times longer, for readings that are rounded to one standard deviation


class Streaks(NamedTuple):
    """Where a run stands with each column."""

    latest: np.ndarray
    """The latest reading; NaN before the first."""
    lengths: np.ndarray
    """(faults, columns): for how many rows it has been silent, unchanged, and off its constant."""

    @classmethod
    def fresh(cls, n_columns: int) -> "Streaks":
        return cls(np.full(n_columns, np.nan), np.zeros((len(FAULTS), n_columns), dtype=int))


class Checked(NamedTuple):
    """Rows after the checks of single sensors."""

    readings: np.ndarray
    """With NaN for each placeholder."""
    inputs: np.ndarray
    """For the detector: with its constant in each column that is not modelled."""
    is_empty: np.ndarray
    """The rows without any reading."""
    lengths: np.ndarray
    """(rows, faults, columns), as in `Streaks`."""
    is_faulty: np.ndarray
    """Whether those lengths have become too long."""
    is_alarming: np.ndarray
    """(rows, columns): the cells that make their row an alarm, whatever the detector says."""
    streaks: Streaks


@dataclass(frozen=True, eq=False)
class Sensors:
    """What training showed of each column by itself."""

    constants: np.ndarray
    """What stands in for a column that is flat, a counter or empty; NaN for all others."""
    patience: np.ndarray
    """(faults, columns): the longest streak that is no fault."""
    placeholders: np.ndarray
    """(any, columns): the values that mean "no reading", padded with NaN."""
    bounds: np.ndarray
    """(2, columns): a value beyond these that keeps repeating is a new placeholder."""
    steps: np.ndarray
    """(2, columns): the finest and the coarsest rounding of a feed that has to be allowed for."""

    @cached
    def is_modelled(self) -> np.ndarray:
        return np.isnan(self.constants)

    @cached
    def is_flat(self) -> np.ndarray:
        return np.isfinite(self.patience[MOVED])

    @cached
    def has_flat(self) -> bool:
        return bool(self.is_flat.any())

    @cached
    def is_ignored(self) -> np.ndarray:
        return ~(self.is_modelled | self.is_flat)

    @cached
    def _tolerances(self) -> np.ndarray:
        sizes = np.where(self.constants, np.abs(self.constants), 1e-5)
        return np.where(self.is_flat, 3 * _FLOAT32_ROUNDING * sizes, np.inf)

    def check(self, rows: np.ndarray, streaks: Streaks, coarseness: np.ndarray) -> Checked:
        """`rows` hold NaN for a missing reading, and were rounded to `coarseness` deviations."""
        held = held_readings(rows, streaks.latest)
        flags, latest = np.empty((len(rows), *self.patience.shape), dtype=bool), held[1:]
        flags[:, DEAD] = np.isnan(rows)
        flags[:, FROZEN] = latest == held[:-1]
        flags[:, MOVED] = self.has_flat and np.abs(latest - self.constants) > self._tolerances
        is_placeholder = self._is_placeholder(rows, flags[:, FROZEN], streaks)
        if has_placeholders := np.count_nonzero(is_placeholder):
            rows = np.where(is_placeholder, np.nan, rows)
            flags[:, DEAD] |= is_placeholder
            flags[:, MOVED] &= ~is_placeholder
        lengths = streak_lengths(flags, streaks.lengths)
        is_faulty = lengths > self.patience
        if np.count_nonzero(is_faulty):
            patience = self.patience[FROZEN] * (1 + _ROUNDED_RESTS * coarseness)
            is_faulty[:, FROZEN] = (lengths[:, FROZEN] > patience) & ~is_faulty[:, DEAD]
        is_alarming = flags[:, MOVED]
        if self.has_flat:
            is_alarming = is_alarming & (lengths[:, MOVED] <= _MOVE_ALARM_ROWS)
        is_empty = np.logical_and.reduce(flags[:, DEAD] | self.is_ignored, axis=1)
        if has_placeholders:  # a row of nothing else cannot be judged, and must not pass as normal
            is_alarming = is_alarming | (is_placeholder & is_empty[:, None])
        inputs = np.where(self.is_modelled, rows, self.constants)
        after = Streaks(held[-1].copy(), lengths[-1].copy())
        return Checked(rows, inputs, is_empty, lengths, is_faulty, is_alarming, after)

    def joined(self, other: "Sensors") -> "Sensors":
        """For a plant that may also run as in `other`. A column stays flat if it is in both."""
        is_ignored = self.is_ignored | other.is_ignored
        is_flat = other.is_flat & (np.abs(other.constants - self.constants) <= self._tolerances)
        is_flat &= self.is_flat
        constants = np.where(is_flat | is_ignored, np.fmax(self.constants, other.constants), np.nan)
        patience = np.maximum(self.patience, other.patience)
        patience[MOVED, ~is_flat] = np.inf
        placeholders = np.concatenate([self.placeholders, other.placeholders])
        both = np.array([self.bounds, other.bounds])
        bounds = np.array([both[:, 0].min(axis=0), both[:, 1].max(axis=0)])
        return Sensors(constants, patience, placeholders, bounds, self.steps)

    def _is_placeholder(
        self, rows: np.ndarray, is_repeat: np.ndarray, streaks: Streaks
    ) -> np.ndarray:
        is_placeholder = (rows < self.bounds[0]) | (rows > self.bounds[1])
        if np.count_nonzero(is_placeholder):  # the first few alarm, like any wild reading
            is_placeholder &= streak_lengths(is_repeat, streaks.lengths[FROZEN]) >= 2
        for values in self.placeholders:
            is_placeholder |= rows == values
        return is_placeholder


def placeholder_bounds(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Beyond which a repeated value is no reading of a sensor that ranges from `low` to `high`.

    That is far out, or clearly negative for a sensor that never is. Zero is always a reading.
    """
    reach = _PLACEHOLDER_REACH * np.maximum(high - low, np.maximum(-low, high))
    lower = np.where(low >= 0, np.minimum(low - (high - low) / 4, -0.5), low - reach)
    return np.array([lower, np.where(reach > 0, high + reach, np.inf)])


def held_readings(rows: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """`latest` and then the rows, with the last reading in place of each missing one."""
    if len(rows) == 1:  # several times faster
        return np.array([latest, np.where(np.isnan(rows[0]), latest, rows[0])])
    return np.concatenate([latest[None], filled_forward(rows, latest)])


def streak_lengths(flags: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """For how many rows on end each flag has been set, going on from its `earlier` count."""
    if len(flags) == 1:
        return flags * (earlier + 1)
    lengths, is_active = np.zeros(flags.shape, dtype=int), flags.any(axis=0)
    numbers = np.arange(len(flags))[:, None]
    last_unset = np.where(flags[:, is_active], -1 - earlier[is_active], numbers)
    lengths[:, is_active] = numbers - np.maximum.accumulate(last_unset)
    return lengths
