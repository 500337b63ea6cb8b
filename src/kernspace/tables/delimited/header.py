"""Telling the names of a table's columns from titles, units and the first row of data."""

import re
from dataclasses import dataclass

import numpy as np

from kernspace.tables.cells import any_number, is_blank, is_numeric, is_word
from kernspace.tables.delimited.line_kinds import (
    LONG_SCALE,
    RowShape,
    is_in_order,
    is_scale,
    is_units,
    numbers_in,
)
from kernspace.tables.delimited.records import TextRecord, cells_of


class UndecidedError(ValueError):
    """The lines so far do not settle the layout. More of them might."""


@dataclass(frozen=True)
class HeaderSearch:
    """Finds the header among the first rows of a table."""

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
            settings = [at for at in above if at not in named and shape.has_stray_label(rows[at])]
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
        is_named = not recurs if has_header is None else has_header
        return (self.rows[at], at + 1) if is_named else (None, at)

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
        """Many numbers in order, all beyond the range of the rows below."""
        values, rest = numbers_in(self.rows[at].cells), self.rows[at + 1 : at + LONG_SCALE]
        if len(values) < LONG_SCALE or not is_in_order(values) or len(rest) < 2:
            return False
        return 2 * sum(map(is_scale, rest)) < len(rest) and _is_outside(values, rest[1:])

    def _likeliest_names(self, candidates: list[int]) -> int:
        """Titles stand apart or are sparser, and units below the names are no fuller."""

        def score(at: int) -> tuple[bool, int, bool, int]:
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

        return max(candidates, key=score)

    def _are_numbers_names(self, at: int) -> bool:
        """Whether a row of numbers is a header: 0, 1, 2, ..., years, or wavelengths."""
        first, rest = self.rows[at], self.rows[at + 1 :]
        if not rest:
            return False
        label, values = first.cells[0].strip(), numbers_in(first.cells)
        labels = [row.cells[0] for row in rest]
        is_whole = not any(re.search(r"\d[.,]\d", cell) for cell in first.cells)
        # "Date" above dates, or "Sample" above S1, S2, ..., then tag numbers or an axis.
        heads_digits = len(rest) > 1 and not _has_digit(label) and all(map(_has_digit, labels))
        could_be_tags = is_whole and 0 not in self.shape.numeric
        if is_word(label) and heads_digits and (could_be_tags or is_in_order(values)):
            return True
        # Otherwise they must form a scale, which the rows below do not, and be unlike those.
        if not is_scale(first) or 2 * sum(map(is_scale, rest)) > len(rest):
            return False
        if not label:
            return all(labels)  # the empty corner above a column of row names
        if any_number(label) is not None and is_in_order(numbers_in([label, *labels])):
            return False  # it starts a column that is in order itself
        data = np.concatenate([numbers_in(row.cells)[-len(values) :] for row in rest])
        is_unlike = is_whole and bool((data % 1).any() or (data < 0).any())
        return is_unlike or _is_outside(values, rest[1:] if self._is_axis(at + 1) else rest)

    def _require_no_names(self, at: int) -> None:
        """Raise if the first row of data, or the line above it, could be meant as a header."""
        row, before = self.rows[at], self.rows[at - 1]
        if self.shape.n_words(row):
            raise UndecidedError(
                f"mixes words and numbers on line {row.line}, which could be names or data: "
                "pass --header or --no-header."
            )
        is_list = len(before.cells) > 1 and all(map(is_word, before.cells))
        if at and is_list and before.line == row.line - 1 and not before.has_comment_mark:
            raise ValueError(_too_few_names(before, self.shape.width))


def column_names(
    header: TextRecord, line: str, typical: list[TextRecord], delimiter: str
) -> list[str]:
    """One for each column, with "" where there is none."""
    width, names = len(typical[0].cells), ["" if is_blank(x) else x.strip() for x in header.cells]
    if delimiter == " " and len(names) > width:
        aligned = re.split(r"\s{2,}|\t", line.lstrip("# ").strip())
        names = aligned if len(aligned) == width else names
    names[0] = re.sub(r"^#\s*(?=\w)", "", names[0])
    if len(names) == width - 1 and any(row.cells[-1].strip() for row in typical):
        labels = cells_of(typical, 0)
        if is_numeric(labels) and not all(map(str.isdigit, labels)):
            raise ValueError(_too_few_names(header, width))
        names.insert(0, "")  # R leaves out the name of its row labels
    while len(names) > width and not names[-1]:
        names.pop()
    return names + [""] * (width - len(names))


def _too_few_names(header: TextRecord, width: int) -> str:
    return (
        f"has {len(header.cells)} names on line {header.line} for {width} columns. "
        "Mend that line, or pass --no-header."
    )


def _is_outside(values: np.ndarray, rows: list[TextRecord]) -> bool:
    """Whether the numbers of the rows are all below, or all above, these values."""
    data = np.concatenate([numbers_in(row.cells)[-len(values) :] for row in rows])
    return bool((data < values.min()).all() or (data > values.max()).all())


def _has_letter(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
