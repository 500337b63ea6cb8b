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


@dataclass(eq=False)
class Checked:
    """Rows after the checks of single sensors."""

    readings: np.ndarray
    """With NaN for each placeholder."""
    inputs: np.ndarray
    """For the detector: with its constant in each column that is not modelled."""
    is_empty: np.ndarray
    """The rows without any reading."""
    is_alarming: np.ndarray | None
    """(rows, columns): the cells that make their row an alarm, whatever the detector says."""
    flags: np.ndarray
    """(rows, faults, columns): whether a reading is absent, unchanged, and off its constant."""
    patience: np.ndarray
    earlier: Streaks
    latest: np.ndarray

    @cached
    def lengths(self) -> np.ndarray:
        """For how many rows each flag has been set. Only events need them for every row."""
        return streak_lengths(self.flags, self.earlier.lengths)

    @cached
    def is_faulty(self) -> np.ndarray:
        """Whether those lengths have become too long. A dead sensor is not frozen as well."""
        is_faulty = self.lengths > self.patience
        if np.count_nonzero(is_faulty):
            is_faulty[:, FROZEN] &= ~is_faulty[:, DEAD]
        return is_faulty

    @property
    def streaks(self) -> Streaks:
        """After the last row."""
        if len(self.flags) == 1:
            return Streaks(self.latest, self.lengths[0])
        lengths = self.flags[::-1].argmin(axis=0)
        throughout = self.earlier.lengths + len(self.flags)
        return Streaks(self.latest.copy(), np.where(self.flags.all(axis=0), throughout, lengths))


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
    def _models_all(self) -> bool:
        return bool(self.is_modelled.all())

    @cached
    def is_flat(self) -> np.ndarray:
        return np.isfinite(self.patience[MOVED])

    @cached
    def _flat_columns(self) -> np.ndarray:
        return np.flatnonzero(self.is_flat)

    @cached
    def is_ignored(self) -> np.ndarray:
        return ~(self.is_modelled | self.is_flat)

    @cached
    def _tolerances(self) -> np.ndarray:
        sizes = np.where(self.constants, np.abs(self.constants), 1e-5)
        return np.where(self.is_flat, 3 * _FLOAT32_ROUNDING * sizes, np.inf)

    def check(self, rows: np.ndarray, streaks: Streaks, coarseness: np.ndarray | None) -> Checked:
        """`rows` hold NaN for a missing reading, and were rounded to `coarseness` deviations."""
        before, latest = held_readings(rows, streaks.latest)
        flags, is_alarming = np.zeros((len(rows), *self.patience.shape), dtype=bool), None
        is_absent, is_repeat = np.isnan(rows), latest == before
        is_placeholder = self._is_placeholder(rows, is_repeat, streaks)
        if np.count_nonzero(is_placeholder):
            rows, is_absent = np.where(is_placeholder, np.nan, rows), is_absent | is_placeholder
            # With most of its sensors failed, a row must not pass as normal.
            n_read = np.count_nonzero(~(is_absent | self.is_ignored), axis=1)
            is_failed = np.count_nonzero(is_placeholder, axis=1) > n_read
            is_alarming = is_placeholder & is_failed[:, None]
        flags[:, DEAD], flags[:, FROZEN] = is_absent, is_repeat
        if len(flat := self._flat_columns):
            is_moved = np.abs(latest[:, flat] - self.constants[flat]) > self._tolerances[flat]
            flags[:, MOVED, flat] = is_moved = is_moved & ~is_placeholder[:, flat]
            if np.count_nonzero(is_moved):
                lengths = streak_lengths(is_moved, streaks.lengths[MOVED, flat])
                is_alarming = np.zeros(rows.shape, bool) if is_alarming is None else is_alarming
                is_alarming[:, flat] |= is_moved & (lengths <= _MOVE_ALARM_ROWS)
        patience, inputs = self.patience, rows
        if coarseness is not None:
            patience = patience.copy()
            patience[FROZEN] *= 1 + _ROUNDED_RESTS * coarseness
        if not self._models_all:
            inputs = np.where(self.is_modelled, rows, self.constants)
            is_absent = is_absent | self.is_ignored
        is_empty = np.logical_and.reduce(is_absent, axis=1)
        return Checked(rows, inputs, is_empty, is_alarming, flags, patience, streaks, latest[-1])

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


def held_readings(rows: np.ndarray, latest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last reading before each row, and the last up to it. `latest` is that before all."""
    before = latest[None]
    if len(rows) == 1:  # several times faster
        return before, np.where(np.isnan(rows), before, rows)
    held = filled_forward(rows, latest)
    return np.concatenate([before, held[:-1]]), held


def streak_lengths(flags: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """For how many rows on end each flag has been set, going on from its `earlier` count."""
    if len(flags) == 1:
        return flags * (earlier + 1)
    lengths, is_active = np.zeros(flags.shape, dtype=int), flags.any(axis=0)
    numbers = np.arange(len(flags))[:, None]
    last_unset = np.where(flags[:, is_active], -1 - earlier[is_active], numbers)
    lengths[:, is_active] = numbers - np.maximum.accumulate(last_unset)
    return lengths
