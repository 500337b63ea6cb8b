"""The layout of a delimited text table, decided once from its first lines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernspace.core.wording import counted
from kernspace.tables.cells import is_failed_reading, is_numeric, is_word
from kernspace.tables.delimited.dialect import find_decimals, find_delimiter
from kernspace.tables.delimited.header import HeaderSearch, UndecidedError, column_names
from kernspace.tables.delimited.line_kinds import (
    RowShape,
    count_numbers,
    is_scale,
    is_setting,
    is_units,
    text_rows,
    typical_rows,
)
from kernspace.tables.delimited.records import TextRecord, cells_of, records
from kernspace.tables.options import ReadOptions

MOST_COLUMNS = 50_000


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimals: Sequence[str | None]
    """The mark of each column; None while the table has shown only whole numbers."""
    shape: RowShape
    header: list[str] | None
    above: list[TextRecord]
    """The titles, header and units."""
    body: list[TextRecord]
    """The first rows of data."""
    notes: list[str]

    @property
    def width(self) -> int:
        return len(self.decimals)

    @property
    def may_change(self) -> bool:
        """Whether the next lines of a feed could still overturn this reading."""
        first, last = self.body[0], self.body[-1]
        if self.header:
            named = (cells_of(self.body, j) for j, name in enumerate(self.header) if name)
            return is_units(last) or any(map(_is_still_blank, named))
        could_be_names = not first.cells[0] or len("".join(first.cells)) > len("123")
        if len(self.body) == 1 and could_be_names and is_scale(first):
            return True
        return self.may_be_settings or len(last.cells) != self.width or is_units(last)

    @property
    def may_be_settings(self) -> bool:
        """Lines such as "Serial,1234" come before many an instrument's header."""
        labels = {row.label for row in self.body}
        return len(labels) == len(self.body) and all(map(is_setting, self.body))


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Find the reading under which the lines form a table, and the header above it."""
    delimiter = options.delimiter or find_delimiter(lines, options.needs_numbers)
    rows = masked(records(lines, delimiter), options)
    if not rows:
        raise UndecidedError("is empty.")
    if max(len(row.cells) for row in rows) > MOST_COLUMNS:
        raise ValueError(f"has more than the {MOST_COLUMNS:,} columns that can be read.")
    if not (typical := typical_rows(rows) or ([] if options.needs_numbers else text_rows(rows))):
        raise UndecidedError(f"has no row of numbers up to line {len(lines)}.")
    shape = RowShape.of(typical)

    header, start = HeaderSearch(rows, shape).split(options.header)
    if not (body := [row for row in rows[start:] if not shape.is_comment(row)]):
        raise UndecidedError("has a header but no rows.")
    names = column_names(header, lines[header.line - 1], typical, delimiter) if header else None
    width = len(names) if names else shape.width
    decimals = (
        [options.decimal] * width if options.decimal else find_decimals(body, width, delimiter)
    )
    notes = _notes(rows[:start], header, body[0], is_stated=options.header is not None)
    return Layout(delimiter, decimals, shape, names, rows[:start], body, notes)


def masked(rows: Iterable[TextRecord], options: ReadOptions) -> list[TextRecord]:
    """The rows with NA in place of the file's own words for a missing value."""
    if not (words := options.na_words):
        return list(rows)
    return [
        TextRecord(row.line, ["NA" if x.strip().casefold() in words else x for x in row.cells])
        for row in rows
    ]


def _is_still_blank(cells: list[str]) -> bool:
    """Whether a column has shown neither a number nor any text."""
    has_text = any(is_word(cell) and not is_failed_reading(cell) for cell in cells)
    return not has_text and not is_numeric(cells)


def _notes(
    above: list[TextRecord], header: TextRecord | None, first: TextRecord, is_stated: bool
) -> list[str]:
    notes = []
    if header is None and not is_stated:
        fields = f"{len(first.cells):,} fields of " * (len(first.cells) > 1)
        notes.append(f"Line {first.line} is read as {fields}data; pass --header if it holds names.")
    if header and not is_stated and 2 * count_numbers(header) >= len(header.cells):
        notes.append(f"Line {header.line} is read as names; pass --no-header if it is data.")
    if skipped := [row.line for row in above if row is not header]:
        place = f"{'the first ' * (len(skipped) > 1)}on line {skipped[0]}"
        notes.append(f"Skipped {counted(len(skipped), 'line')} above the data, {place}.")
    return notes
