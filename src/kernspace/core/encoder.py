"""From a user's columns, with categories and missing cells, to columns that a kernel can take.

A coded table has one float column for each of the user's columns. A categorical column holds
the position of each row's level, or `UNSEEN`; a missing cell is NaN. Encoding gives each level an
indicator column, which is 1 for that level and 0 for all others, and fills in the missing cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, dense, namespace, to_device_of, to_host
from kernspace.core.wording import name_key

Level = str | int | float
Levels = Mapping[int, tuple[Level, ...]]
"""The levels of each categorical column, by its position. A column with none is ignored."""

UNSEEN = -1
"""The code of a level that the model does not know. All of its indicators are 0."""

_NUMBER, _MISSING_FLAG = -2, -3


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    n_columns: int
    """The number of the user's columns."""
    levels: Levels
    fills: np.ndarray | None = None
    """What each encoded column reads where the user's cell is missing. None leaves NaN."""
    flagged: tuple[int, ...] = ()
    """The user's columns that get a further column, at the end, which is 1 for a missing cell."""
    n_slots: int = 0
    """The least number of indicators for a category: a stream keeps room for later levels."""

    @cached_property
    def sources(self) -> np.ndarray:
        """The user's column behind each encoded column."""
        own = np.repeat(np.arange(self.n_columns), self._widths)
        return np.concatenate([own, np.array(self.flagged, dtype=int)])

    @property
    def is_number(self) -> np.ndarray:
        """Which encoded columns are a user's numbers, and not indicators."""
        return self._codes == _NUMBER

    @property
    def is_flag(self) -> np.ndarray:
        return self._codes == _MISSING_FLAG

    @cached_property
    def categories(self) -> tuple[tuple[int, int], ...]:
        """The start and the stop of each category's indicators among the encoded columns."""
        return tuple((span.start, span.stop) for span in self._spans.values())

    def __call__(self, block: Array) -> Array:
        """A block of coded rows, encoded."""
        if not self.levels and not self.flagged:
            return self._filled(block)
        xp = namespace(block)
        cells = xp.take(dense(block), to_device_of(self.sources, block), axis=1)
        matches = xp.astype(cells == to_device_of(self._codes, block), cells.dtype)
        encoded = xp.where(to_device_of(self.is_number, block), cells, matches)
        fills = cells if self.fills is None else to_device_of(self.fills, block)
        return xp.where(xp.isnan(cells), fills, encoded)

    def decode(self, block: Array) -> Array:
        """Encoded rows as coded ones, with the level whose indicator is largest."""
        if not self.levels and not self.flagged:
            return block
        values = dense(to_host(block))
        coded = np.full((len(values), self.n_columns), np.nan)
        coded[:, self.sources[self.is_number]] = values[:, self.is_number]
        for column, span in self._spans.items():
            indicators = values[:, span][:, : len(self.levels[column])]
            is_known = ~np.isnan(indicators[:, 0])
            coded[is_known, column] = indicators[is_known].argmax(axis=1)
        return to_device_of(coded, block)

    def summed(self, values: np.ndarray) -> np.ndarray:
        """A quantity per encoded column, along the last axis, summed by the user's columns."""
        totals = np.zeros((*values.shape[:-1], self.n_columns), values.dtype)
        np.add.at(totals.T, self.sources, values.T)
        return totals

    def names(self, given: Sequence[str] | None) -> list[str] | None:
        """The encoded columns' names, such as "sex=male", from the user's names."""
        if given is None:
            return None
        names = [str(given[column]) for column in self.sources]
        for column, span in self._spans.items():
            for at, level in enumerate(self.levels[column], span.start):
                names[at] += f"={level}"
        for at in np.flatnonzero(self.is_flag).tolist():
            names[at] += " is missing"
        return names

    def with_levels(self, found: Levels) -> "ColumnEncoder":
        """With the new levels among `found` in the spare slots, for as long as those last."""
        levels = dict(self.levels)
        for column in levels.keys() & found.keys():
            known, room = levels[column], self._widths[column]
            is_text = any(isinstance(level, str) for level in known)
            for at in np.flatnonzero(level_codes(found[column], known) == UNSEEN).tolist():
                new = found[column][at]
                if len(known) < room and level_codes([new], known)[0] == UNSEEN:
                    known = (*known, str(new) if is_text else new)
            levels[column] = known
        return self if levels == self.levels else replace(self, levels=levels)

    def _filled(self, block: Array) -> Array:
        if self.fills is None:
            return block
        if sparse.issparse(block):
            data = np.where(np.isnan(block.data), self.fills[block.indices], block.data)
            return sparse.csr_array((data, block.indices, block.indptr), block.shape)
        xp = namespace(block)
        is_missing = xp.isnan(block)
        if not xp.any(is_missing):
            return block
        return xp.where(is_missing, to_device_of(self.fills, block), block)

    @cached_property
    def _widths(self) -> np.ndarray:
        widths = np.ones(self.n_columns, dtype=int)
        for column, levels in self.levels.items():
            widths[column] = max(len(levels), self.n_slots) if levels else 0
        return widths

    @cached_property
    def _spans(self) -> dict[int, slice]:
        stops, widths = np.cumsum(self._widths).tolist(), self._widths.tolist()
        return {j: slice(stops[j] - widths[j], stops[j]) for j in sorted(self.levels) if widths[j]}

    @cached_property
    def _codes(self) -> np.ndarray:
        """The code that each encoded column indicates, or what else it is."""
        codes = np.full(len(self.sources), float(_NUMBER))
        for span in self._spans.values():
            codes[span] = np.arange(span.stop - span.start)
        codes[len(codes) - len(self.flagged) :] = _MISSING_FLAG
        return codes


def level_codes(values: Sequence[object], levels: Sequence[Level]) -> np.ndarray:
    """Each value's position in `levels`, or `UNSEEN`.

    Failing an equal level, one that is spelled alike will do: 7 and "7", or "Good" and " good".
    """
    exact: dict[object, int] = {level: at for at, level in enumerate(levels)}
    alike = {name_key(str(level)): at for level, at in reversed(exact.items())}
    codes = [exact[x] if x in exact else alike.get(name_key(str(x)), UNSEEN) for x in values]
    return np.array(codes, dtype=np.float64)
