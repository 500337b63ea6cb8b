"""What the user and the command say about a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernspace.tables.cells import any_number


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is worked out from the file."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    long: tuple[str, str] | None = None
    """The columns of tags and of values, in a log with one reading a line."""
    na_values: Sequence[str] = ()
    """The file's own marks for a missing value."""
    needs_numbers: bool = True
    """Whether a table with nothing but text is refused."""
    waits_for_sample: bool = False
    """Whether a pipe may be held back until it has shown as many rows as a file would."""

    @cached_property
    def na_numbers(self) -> list[float]:
        return [x for x in map(any_number, self.na_values) if x is not None]

    @cached_property
    def na_words(self) -> frozenset[str]:
        return frozenset(x.strip().casefold() for x in self.na_values if any_number(x) is None)

    def marks_missing(self, cell: str) -> bool:
        """Whether the cell is one of `na_values`. Numbers match in any spelling."""
        is_word = cell.strip().casefold() in self.na_words
        return is_word or (bool(self.na_numbers) and any_number(cell) in self.na_numbers)

    def without_marks(self, values: np.ndarray) -> np.ndarray:
        """With NaN for the numbers among `na_values`, which a file may hold in single precision."""
        if not (marks := self.na_numbers):
            return values
        with np.errstate(over="ignore"):
            is_marked = np.isin(values, [*marks, *np.array(marks, np.float32)])
        return np.where(is_marked, np.nan, values)
