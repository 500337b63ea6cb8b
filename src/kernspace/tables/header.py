"""Telling the names of a table's columns from titles, units and the first row of data."""

import re
from dataclasses import dataclass

import numpy as np

from kernspace.rows.values import LARGEST_VALUE
from kernspace.tables.cells import any_number, is_missing, is_word
from kernspace.tables.records import TextRecord

_EVEN_STEPS = 0.02  # how much the steps of a scale may differ
_LONG_SCALE = 10  # this many numbers are not in order by chance


class UndecidedError(ValueError):
    """The lines so far do not settle the layout. More of them might."""


@dataclass(frozen=True)
class RowShape:
    """What a table's rows of data look like."""

    width: int
    numeric: list[int]
    """The columns that hold numbers."""
    has_text_first: bool
    """Whether rows start with a word, as the settings of an instrument do."""

    def is_full(self, row: TextRecord) -> bool:
        """Titles and notes are narrower than the table, or padded with empty cells."""
        is_wide = len(row.cells) >= max(self.width - 1, min(self.width, 2))
        return is_wide and 2 * row.n_filled > len(self.numeric)

    def is_clean(self, row: TextRecord) -> bool:
        """Whether it is surely data: it has readings, and nothing that a heading has."""
        has_readings = self.n_readings(row) > 0 and not self.n_words(row)
        return has_readings and not (row.has_comment_mark or self.is_set_apart(row))

    def is_set_apart(self, row: TextRecord) -> bool:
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


@dataclass(frozen=True)
class Head:
    """The first rows of a table."""

    rows: list[TextRecord]
    shape: RowShape

    def split(self, has_header: bool | None) -> tuple[TextRecord | None, int]:
        """The header, if there is one, and the position of the first row of data."""
        rows, shape = self.rows, self.shape
        if not shape.numeric:
            return self._split_text(has_header)
        first_clean = next(
            (at for at, row in enumerate(rows) if shape.is_full(row) and shape.is_clean(row)),
            len(rows),
        )
        above = [at for at in range(first_clean) if shape.is_full(rows[at])]
        named = [at for at in above if shape.n_words(rows[at]) > shape.n_readings(rows[at])]
        if named and has_header is not False:
            # Settings end above the names.
            settings = [at for at in above if at not in named and shape.is_set_apart(rows[at])]
            below = [at for at in named if at > max(settings, default=-1)]
            return self._with_header(self._likeliest_names(below or named))

        at = next((at for at in above if not rows[at].has_comment_mark), first_clean)
        if at == len(rows):
            raise UndecidedError("has no full row of numbers in its first lines.")
        if has_header or (has_header is None and self._are_numbers_names(at)):
            return self._with_header(at)
        if has_header is None:
            self._require_no_names(at)
        # A sparse row of numbers is data with gaps, never a title.
        return None, next((i for i in range(at) if shape.is_clean(rows[i])), at)

    def _split_text(self, has_header: bool | None) -> tuple[TextRecord | None, int]:
        """In a table with no numbers, the names are a first row whose cells do not come again."""
        wide = [at for at, row in enumerate(self.rows) if len(row.cells) == self.shape.width]
        at = next((at for at in wide if 2 * self.rows[at].n_filled > self.shape.width), wide[0])
        first, rest = self.rows[at].cells, [x.cells for x in self.rows[at + 1 :]]
        recurs = any(
            a == b != "" for x in rest if x != first for a, b in zip(first, x, strict=False)
        )
        return (
            (self.rows[at], at + 1)
            if has_header or (has_header is None and not recurs)
            else (None, at)
        )

    def _with_header(self, at: int) -> tuple[TextRecord, int]:
        """The data starts below any units, or second axis of a spectrum."""
        start = at + 1
        while start < len(self.rows) and (self._is_units(start) or self._is_axis(start)):
            start += 1
        return self.rows[at], start

    def _is_units(self, at: int) -> bool:
        row = self.rows[at]
        return is_units(row) and (
            self.shape.n_words(row) > 0
            or (not any(map(is_word, row.cells[1:])) and self.shape.n_readings(row) > 0)
        )

    def _is_axis(self, at: int) -> bool:
        values, rest = _numbers(self.rows[at].cells), self.rows[at + 1 : at + _LONG_SCALE]
        if len(values) < _LONG_SCALE or not _is_in_order(values) or len(rest) < 2:
            return False
        return 2 * sum(map(is_scale, rest)) < len(rest) and _is_outside(values, rest[1:])

    def _likeliest_names(self, candidates: list[int]) -> int:
        """Titles stand apart or are sparser, and units below the names are no fuller."""

        def merit(at: int) -> tuple[bool, int, bool, int]:
            row = self.rows[at]
            names = {cell.strip() for cell in row.cells[: self.shape.width] if _has_letter(cell)}
            below = self.rows[at + 1 : at + 2]
            is_apart = bool(below) and below[0].line > row.line + "".join(row.cells).count("\n") + 1
            fit = len(names) - bool("".join(row.cells[self.shape.width :]).strip())
            return (
                not row.has_comment_mark,
                fit,
                not is_apart,
                at if is_apart or row.has_comment_mark else -at,
            )

        return max(candidates, key=merit)

    def _are_numbers_names(self, at: int) -> bool:
        """Whether a row of numbers is a header: 0, 1, 2, ..., years, or wavelengths."""
        first, rest = self.rows[at], self.rows[at + 1 :]
        if not rest:
            return False
        label, values = first.cells[0].strip(), _numbers(first.cells)
        labels = [row.cells[0] for row in rest]
        heads_digits = len(rest) > 1 and not _has_digit(label) and all(map(_has_digit, labels))
        is_whole = not any(re.search(r"\d[.,]\d", cell) for cell in first.cells)
        could_be_tags = is_whole and 0 not in self.shape.numeric
        if is_word(label) and heads_digits and (could_be_tags or _is_in_order(values)):
            return True
        if not is_scale(first) or 2 * sum(map(is_scale, rest)) > len(rest):
            return False
        if not label:
            return all(labels)  # the empty corner above a column of row names
        if any_number(label) is not None and _is_in_order(_numbers([label, *labels])):
            return False
        data = np.concatenate([_numbers(row.cells)[-len(values) :] for row in rest])
        is_unlike = is_whole and bool((data % 1).any() or (data < 0).any())
        return is_unlike or _is_outside(values, rest[1:] if self._is_axis(at + 1) else rest)

    def _require_no_names(self, at: int) -> None:
        row, before = self.rows[at], self.rows[at - 1]
        if self.shape.n_words(row):
            raise UndecidedError(
                f"mixes words and numbers on line {row.line}, which could be names or data: "
                "pass --header or --no-header."
            )
        is_list = len(before.cells) > 1 and all(map(is_word, before.cells))
        if at and is_list and before.line == row.line - 1 and not before.has_comment_mark:
            raise ValueError(too_few_names(before, self.shape.width))


def starts_with_word(row: TextRecord) -> bool:
    """A date or a time is no word here."""
    return is_word(row.cells[0]) and not row.cells[0].strip()[0].isdigit()


def too_few_names(header: TextRecord, width: int) -> str:
    return (
        f"has {len(header.cells)} names on line {header.line} for {width} columns. "
        "Mend that line, or pass --no-header."
    )


def is_units(row: TextRecord) -> bool:
    """Words, dashes, and the unit 1. A time stamp or a NaN marks failed readings instead."""
    cells = [cell for cell in map(str.strip, row.cells) if cell not in ("", "-")]
    words = [cell for cell in cells if is_word(cell) and not re.match(r"\d\d", cell)]
    n_ones = cells.count("1")
    return len(words) + n_ones == len(cells) and (not n_ones or n_ones < len(words))


def is_scale(row: TextRecord) -> bool:
    """Whether its numbers could label the columns: they are evenly spaced, or many and in order."""
    values = _numbers(row.cells)
    if not _is_in_order(values):
        return values.tolist() == [0, 1]
    steps = np.abs(np.diff(values))
    return len(values) >= _LONG_SCALE or bool(np.ptp(steps) <= _EVEN_STEPS * steps[0])


def _numbers(cells: list[str]) -> np.ndarray:
    values = np.array([any_number(cell) for cell in cells], dtype=float)
    return values[np.abs(values) <= LARGEST_VALUE]


def _is_outside(values: np.ndarray, rows: list[TextRecord]) -> bool:
    """Whether the numbers of the rows are all below, or all above, these values."""
    data = np.concatenate([_numbers(row.cells)[-len(values) :] for row in rows])
    return bool((data < values.min()).all() or (data > values.max()).all())


def _is_in_order(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(values) > 2 and bool((steps > 0).all() or (steps < 0).all())


def _has_letter(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
