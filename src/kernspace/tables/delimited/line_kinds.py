"""What one line of a table looks like: names, units, a setting, an axis, or data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np

from kernspace.rows.values import LARGEST_VALUE
from kernspace.tables.cells import any_number, is_missing, is_numeric, is_word
from kernspace.tables.delimited.records import TextRecord, cells_of

LONG_SCALE = 10
"""This many numbers are not in order by chance."""
_EVEN_STEPS = 0.02  # how much the steps of a scale may differ


@dataclass(frozen=True)
class RowShape:
    """What a table's rows of data look like."""

    width: int
    numeric: list[int]
    """The columns that hold numbers."""
    has_text_first: bool
    """Whether rows start with a word, as the settings of an instrument do."""

    @classmethod
    def of(cls, typical: list[TextRecord]) -> "RowShape":
        """From rows of one width."""
        width, later = len(typical[0].cells), typical[len(typical) // 2 :]
        numeric = [j for j in range(width) if is_numeric(cells_of(typical, j))]
        return cls(width, numeric, 10 * sum(map(starts_with_word, later)) > len(later))

    def is_full(self, row: TextRecord) -> bool:
        """Titles and notes are narrower than the table, or padded with empty cells."""
        is_wide = len(row.cells) >= max(self.width - 1, min(self.width, 2))
        return is_wide and 2 * row.n_filled > len(self.numeric)

    def is_clean(self, row: TextRecord) -> bool:
        """Whether it is surely data: it has readings, and nothing that a heading has."""
        has_readings = self.n_readings(row) > 0 and not self.n_words(row)
        return has_readings and not (row.has_comment_mark or self.has_stray_label(row))

    def has_stray_label(self, row: TextRecord) -> bool:
        """Whether it starts with a word, though the rows of data do not."""
        return not self.has_text_first and starts_with_word(row)

    def is_comment(self, row: TextRecord) -> bool:
        """A whole row is data, whatever its first cell starts with."""
        if not row.has_comment_mark:
            return False
        has_readings = self.n_readings(row) > 0 or not self.numeric
        return len(row.cells) != self.width or not has_readings or self.n_words(row) > 0

    def n_words(self, row: TextRecord) -> int:
        """Among the cells that should hold numbers."""
        return sum(map(is_word, self._numeric_cells(row)))

    def n_readings(self, row: TextRecord) -> int:
        return sum(is_missing(x) or any_number(x) is not None for x in self._numeric_cells(row))

    def _numeric_cells(self, row: TextRecord) -> list[str]:
        return [row.cells[j] for j in self.numeric if j < len(row.cells)]


def typical_rows(rows: list[TextRecord]) -> list[TextRecord]:
    """The rows with numbers, of the width that holds the most of them."""
    after_comments = dropwhile(lambda row: row.has_comment_mark, rows)
    counted = [(row, count) for row in after_comments if (count := count_numbers(row))]
    totals = Counter[int]()
    # From the end, so that a tie goes to the data and not to what stands above it.
    for row, count in reversed(counted):
        totals[len(row.cells)] += count
    width = max(totals, key=totals.__getitem__, default=0)
    return [row for row, _ in counted if len(row.cells) == width]


def text_rows(rows: list[TextRecord]) -> list[TextRecord]:
    """The rows of a table with no numbers: most have one width, of two cells or more."""
    widths = Counter(len(row.cells) for row in rows).most_common(1)
    width, count = widths[0] if widths else (0, 0)
    return [row for row in rows if len(row.cells) == width] if min(width, count) > 1 else []


def count_numbers(row: TextRecord) -> int:
    return sum(any_number(cell) is not None for cell in row.cells)


def is_names(row: TextRecord) -> bool:
    """No cell is a number, or starts as a date does."""
    return not count_numbers(row) and not any(x.lstrip("-+ ")[:1].isdigit() for x in row.cells)


def starts_with_word(row: TextRecord) -> bool:
    """A date or a time is no word here."""
    return is_word(row.cells[0]) and not row.cells[0].strip()[0].isdigit()


def is_setting(row: TextRecord) -> bool:
    """Such as "Serial,1234"."""
    return starts_with_word(row) and 2 * count_numbers(row) <= len(row.cells)


def is_units(row: TextRecord) -> bool:
    """Words, dashes, and the unit 1. A time stamp or a NaN marks failed readings instead."""
    cells = [cell for cell in map(str.strip, row.cells) if cell not in ("", "-")]
    words = [cell for cell in cells if is_word(cell) and not re.match(r"\d\d", cell)]
    n_ones = cells.count("1")
    return len(words) + n_ones == len(cells) and (not n_ones or n_ones < len(words))


def is_scale(row: TextRecord) -> bool:
    """Whether its numbers could label the columns: they are evenly spaced, or many and in order."""
    values = numbers_in(row.cells)
    if not is_in_order(values):
        return values.tolist() == [0, 1]
    steps = np.abs(np.diff(values))
    return len(values) >= LONG_SCALE or bool(np.ptp(steps) <= _EVEN_STEPS * steps[0])


def numbers_in(cells: list[str]) -> np.ndarray:
    values = np.array([any_number(cell) for cell in cells], dtype=float)
    return values[np.abs(values) <= LARGEST_VALUE]


def is_in_order(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(values) > 2 and bool((steps > 0).all() or (steps < 0).all())
