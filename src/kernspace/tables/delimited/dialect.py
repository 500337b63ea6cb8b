"""The delimiter and the decimal marks under which the first lines form a table of numbers."""

import re
from collections import Counter
from collections.abc import Iterable

from kernspace.tables.cells import any_number, could_be_grouped, is_numeric, number, proven_decimal
from kernspace.tables.delimited.header import UndecidedError
from kernspace.tables.delimited.line_kinds import is_names, text_rows, typical_rows
from kernspace.tables.delimited.records import TextRecord, cells_of, records

_DELIMITERS = ("\t", ";", ",", "|")


def find_delimiter(lines: list[str], needs_numbers: bool) -> str:
    """The delimiter that gives the columns names, and puts the most characters into numbers."""

    def score(delimiter: str) -> tuple[bool, int]:
        if not any(delimiter in line for line in lines):
            return False, 0
        rows = [TextRecord(row.line, row.cells[:200]) for row in records(lines, delimiter)]
        table = typical_rows(rows)[-20:]
        width = len(table[0].cells) if table else 0
        if width < 2 or (delimiter == "," and _are_commas_decimal(rows, table)):
            return False, 0
        is_named = any(len(row.cells) == width and is_names(row) for row in rows)
        cells = (cell for row in table for cell in row.cells)
        return is_named, sum(len(cell.strip()) for cell in cells if any_number(cell) is not None)

    scores = {delimiter: score(delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if scores[best][1]:
        return best
    for delimiter in () if needs_numbers else _DELIMITERS:
        if any(map(is_names, text_rows(list(records(lines, delimiter)))[:1])):
            return delimiter
    # Spaces also occur beside the other delimiters, so they are the last resort.
    return " " if score(" ")[1] else ";"


def _are_commas_decimal(rows: list[TextRecord], table: list[TextRecord]) -> bool:
    """Whether rows such as 1,5 stand under a single name, or beside others with spaces between."""
    lines = [[x for x in ",".join(row.cells).split() if "," in x] for row in table]
    if not all(x[-1].isdigit() and number(x, ",") is not None for line in lines for x in line):
        return False
    name = rows[0].cells
    is_one_name = len(name) == 1 and len(name[0].split()) <= 2
    is_named_apart = any(len(row.cells) > 1 and is_names(row) for row in rows)
    # Whole numbers are not written -0 or 05.
    has_zeros = any(re.match(r"-0,|-?\d+,0\d", x) for line in lines for x in line)
    return not is_named_apart and (is_one_name or has_zeros or max(map(len, lines)) > 1)


def find_decimals(rows: list[TextRecord], width: int, delimiter: str) -> list[str | None]:
    """Each column's own mark, or else the table's: pasted columns may differ."""
    columns = [cells_of(rows, j) for j in range(width)]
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
