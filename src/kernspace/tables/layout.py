"""The layout of a delimited text table, decided once from its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from kernspace.core.wording import listed
from kernspace.tables.cells import (
    any_number,
    could_be_grouped,
    is_blank,
    is_failed_reading,
    is_numeric,
    is_word,
    number,
    proven_decimal,
)
from kernspace.tables.header import (
    Head,
    RowShape,
    is_scale,
    is_units,
    starts_with_word,
    too_few_names,
)
from kernspace.tables.header import UndecidedError as UndecidedError
from kernspace.tables.options import ReadOptions
from kernspace.tables.records import TextRecord, records

MOST_COLUMNS = 50_000
_DELIMITERS = ("\t", ";", ",", "|")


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

    def column(self, index: int) -> list[str]:
        return _column(self.body, index)

    @property
    def may_change(self) -> bool:
        """Whether the next lines of a feed could still overturn this reading."""
        first, last = self.body[0], self.body[-1]
        if self.header:
            named = (self.column(j) for j, name in enumerate(self.header) if name)
            return is_units(last) or any(map(_says_nothing, named))
        could_be_names = not first.cells[0] or len("".join(first.cells)) > len("123")
        if len(self.body) == 1 and could_be_names and is_scale(first):
            return True
        return self.may_be_settings or len(last.cells) != self.width or is_units(last)

    @property
    def may_be_settings(self) -> bool:
        """Lines such as "Serial,1234" come before many an instrument's header."""
        return all(map(_is_setting, self.body)) and len({x.label for x in self.body}) == len(
            self.body
        )


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Find the reading under which the lines form a table, and the header above it."""
    delimiter = options.delimiter or _find_delimiter(lines, options.needs_numbers)
    rows = masked(records(lines, delimiter), options)
    if not rows:
        raise UndecidedError("is empty.")
    if max(len(row.cells) for row in rows) > MOST_COLUMNS:
        raise ValueError(f"has more than the {MOST_COLUMNS:,} columns that can be read.")
    if not (typical := _typical_rows(rows) or ([] if options.needs_numbers else _text_rows(rows))):
        raise UndecidedError(f"has no row of numbers up to line {len(lines)}.")
    shape = _shape(typical)

    header, start = Head(rows, shape).split(options.header)
    if not (body := [row for row in rows[start:] if not shape.is_comment(row)]):
        raise UndecidedError("has a header but no rows.")
    names = _names(header, lines[header.line - 1], typical, delimiter) if header else None
    width = len(names) if names else shape.width
    decimals = (
        [options.decimal] * width if options.decimal else _find_decimals(body, width, delimiter)
    )
    notes = _notes(rows[:start], header, body[0], is_told=options.header is not None)
    return Layout(delimiter, decimals, shape, names, rows[:start], body, notes)


def masked(rows: Iterable[TextRecord], options: ReadOptions) -> list[TextRecord]:
    """The rows with NA in place of the file's own words for a missing value."""
    if not (words := options.na_words):
        return list(rows)
    return [
        TextRecord(row.line, ["NA" if x.strip().casefold() in words else x for x in row.cells])
        for row in rows
    ]


def _shape(typical: list[TextRecord]) -> RowShape:
    width = len(typical[0].cells)
    numeric = [j for j in range(width) if is_numeric(_column(typical, j))]
    later = typical[len(typical) // 2 :]
    return RowShape(width, numeric, 10 * sum(map(starts_with_word, later)) > len(later))


def _column(rows: list[TextRecord], index: int) -> list[str]:
    return [row.cells[index] for row in rows if index < len(row.cells)]


def _count_numbers(row: TextRecord) -> int:
    return sum(any_number(cell) is not None for cell in row.cells)


def _is_names(row: TextRecord) -> bool:
    return not _count_numbers(row) and not any(x.lstrip("-+ ")[:1].isdigit() for x in row.cells)


def _says_nothing(cells: list[str]) -> bool:
    """Whether a column has shown neither a number nor any text."""
    has_text = any(is_word(cell) and not is_failed_reading(cell) for cell in cells)
    return not has_text and not is_numeric(cells)


def _is_setting(row: TextRecord) -> bool:
    return starts_with_word(row) and 2 * _count_numbers(row) <= len(row.cells)


def _typical_rows(rows: list[TextRecord]) -> list[TextRecord]:
    """The rows with numbers, of the width that holds the most of them."""
    after_comments = dropwhile(lambda row: row.has_comment_mark, rows)
    counted = [(row, count) for row in after_comments if (count := _count_numbers(row))]
    totals = Counter[int]()
    # From the end, so that a tie goes to the data and not to what stands above it.
    for row, count in reversed(counted):
        totals[len(row.cells)] += count
    width = max(totals, key=totals.__getitem__, default=0)
    return [row for row, _ in counted if len(row.cells) == width]


def _text_rows(rows: list[TextRecord]) -> list[TextRecord]:
    """The rows of a table with no numbers: most have one width, of two cells or more."""
    ((width, count),) = Counter(len(row.cells) for row in rows).most_common(1)
    return [row for row in rows if len(row.cells) == width] if min(width, count) > 1 else []


def _find_delimiter(lines: list[str], needs_numbers: bool) -> str:
    """The delimiter that gives the columns names, and puts the most characters into numbers."""

    def merit(delimiter: str) -> tuple[bool, int]:
        if not any(delimiter in line for line in lines):
            return False, 0
        rows = [TextRecord(row.line, row.cells[:200]) for row in records(lines, delimiter)]
        table = _typical_rows(rows)[-20:]
        width = len(table[0].cells) if table else 0
        if width < 2 or (delimiter == "," and _are_commas_decimal(rows, table)):
            return False, 0
        is_named = any(len(row.cells) == width and _is_names(row) for row in rows)
        cells = (cell for row in table for cell in row.cells)
        return is_named, sum(len(cell.strip()) for cell in cells if any_number(cell) is not None)

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    if merits[best][1]:
        return best
    for delimiter in () if needs_numbers else _DELIMITERS:
        if any(map(_is_names, _text_rows(list(records(lines, delimiter)))[:1])):
            return delimiter
    # Spaces also occur beside the other delimiters, so they are the last resort.
    return " " if merit(" ")[1] else ";"


def _are_commas_decimal(rows: list[TextRecord], table: list[TextRecord]) -> bool:
    """Whether rows such as 1,5 stand under a single name, or beside others with spaces between."""
    lines = [[x for x in ",".join(row.cells).split() if "," in x] for row in table]
    if not all(x[-1].isdigit() and number(x, ",") is not None for line in lines for x in line):
        return False
    name = rows[0].cells
    is_one_name = len(name) == 1 and len(name[0].split()) <= 2
    is_named_apart = any(len(row.cells) > 1 and _is_names(row) for row in rows)
    # Whole numbers are not written -0 or 05.
    has_zeros = any(re.match(r"-0,|-?\d+,0\d", x) for line in lines for x in line)
    return not is_named_apart and (is_one_name or has_zeros or max(map(len, lines)) > 1)


def _names(header: TextRecord, line: str, typical: list[TextRecord], delimiter: str) -> list[str]:
    """One for each column, with "" where there is none."""
    width, names = len(typical[0].cells), ["" if is_blank(x) else x.strip() for x in header.cells]
    if delimiter == " " and len(names) > width:
        aligned = re.split(r"\s{2,}|\t", line.lstrip("# ").strip())
        names = aligned if len(aligned) == width else names
    names[0] = re.sub(r"^#\s*(?=\w)", "", names[0])
    if len(names) == width - 1 and any(row.cells[-1].strip() for row in typical):
        labels = _column(typical, 0)
        if is_numeric(labels) and not all(map(str.isdigit, labels)):
            raise ValueError(too_few_names(header, width))
        names.insert(0, "")  # R leaves out the name of its row labels
    while len(names) > width and not names[-1]:
        names.pop()
    return names + [""] * (width - len(names))


def _find_decimals(rows: list[TextRecord], width: int, delimiter: str) -> list[str | None]:
    """Each column's own mark, or else the table's: pasted columns may differ."""
    columns = [_column(rows, j) for j in range(width)]
    own = [_commonest(map(proven_decimal, cells)) for cells in columns]
    if all(own):
        return own
    usual = _commonest(mark for mark, x in zip(own, columns, strict=True) if mark and is_numeric(x))
    if usual is None:
        for row in rows:
            for cell in row.cells:
                if could_be_grouped(cell, delimiter):
                    raise UndecidedError(
                        f"has {cell.strip()} on line {row.line}, where the mark could be a decimal "
                        "or a thousands separator: pass --decimal . or --decimal ,"
                    )
    return [mark or usual for mark in own]


def _commonest(marks: Iterable[str | None]) -> str | None:
    votes = Counter(mark for mark in marks if mark)
    return max(votes, key=votes.__getitem__, default=None)


def _notes(
    above: list[TextRecord], header: TextRecord | None, first: TextRecord, is_told: bool
) -> list[str]:
    notes = []
    if header is None and not is_told:
        fields = f"{len(first.cells):,} fields of " * (len(first.cells) > 1)
        notes.append(f"Line {first.line} is read as {fields}data; pass --header if it holds names.")
    if header and not is_told and 2 * _count_numbers(header) >= len(header.cells):
        notes.append(f"Line {header.line} is read as names; pass --no-header if it is data.")
    if skipped := [str(row.line) for row in above if row is not header]:
        notes.append(f"Skipped above the data: line {listed(skipped)}.")
    return notes
