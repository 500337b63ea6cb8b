"""The layout of a delimited text table, decided once from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass

from kernspace.io.cells import Record, is_missing, number, records

MOST_COLUMNS = 50_000
_DELIMITERS = ("\t", ";", ",", "|", " ")
_GROUPED_OR_DECIMAL = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")


class UndecidedError(ValueError):
    """The lines so far do not settle the layout. More of them might."""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    header: list[str] | None
    body: list[Record]
    """The first rows of data."""
    width: int
    notes: list[str]

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.body if index < len(row.cells)]


def find_layout(
    lines: list[str],
    delimiter: str | None = None,
    decimal: str | None = None,
    has_header: bool | None = None,
) -> Layout:
    """Find the reading under which the lines form a numeric table, and the header above it."""
    delimiter = delimiter or _find_delimiter(lines)
    rows = list(records(lines, delimiter))
    if not rows:
        raise UndecidedError("is empty.")
    if max(len(row.cells) for row in rows) > MOST_COLUMNS:
        raise ValueError(f"has more than the {MOST_COLUMNS:,} columns that can be read.")
    with_numbers = [row for row in rows if any(map(_could_be_number, row.cells))]
    if not with_numbers:
        raise UndecidedError(f"has no row of numbers in its first {len(lines)} lines.")
    width = _usual_width(with_numbers)
    typical = [row for row in with_numbers if len(row.cells) == width]
    decimal = decimal or _find_decimal(typical, delimiter)
    numeric = [j for j in range(width) if is_numeric([x.cells[j] for x in typical], decimal)]

    header, start = _find_header(rows, width, numeric, decimal, has_header)
    if start == len(rows):
        raise UndecidedError("has a header but no rows.")
    notes = []
    if header is None and has_header is None:
        notes.append(
            f"Line {rows[start].line} is read as data; pass --header if it names the columns."
        )
    if skipped := [str(row.line) for row in rows[:start] if row is not header]:
        notes.append(f"Skipped above the data: line {', '.join(skipped)}.")
    names = None
    if header:
        names = [cell.strip() for cell in header.cells]
        names[0] = names[0].removeprefix("# ")
        if len(names) == width - 1 and any(row.cells[-1].strip() for row in typical):
            if numeric and numeric[0] == 0 and not all(x.cells[0].isdigit() for x in typical):
                raise ValueError(
                    f"has {len(names)} names on line {header.line} for {width} columns."
                )
            names.insert(0, "")  # R leaves out the name of its row labels
        width = max(width, _filled_width(names))
        names = (names + [""] * width)[:width]
    return Layout(delimiter, decimal, names, rows[start:], width, notes)


def is_numeric(cells: list[str], decimal: str) -> bool:
    """Whether a column is one of numbers, perhaps with stray words, rather than of text."""
    filled = [cell for cell in cells if cell.strip()]
    numbers = [cell for cell in filled if number(cell, decimal) is not None]
    words = [cell for cell in filled if number(cell, decimal) is None and not is_missing(cell)]
    return bool(filled) and (
        len(numbers) >= len(words) or 3 * len(set(numbers)) > len(set(words)) + 2
    )


def _could_be_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def _usual_width(rows: list[Record]) -> int:
    # Counted from the end, so that a tie goes to the data and not to what stands above it.
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def _filled_width(cells: list[str]) -> int:
    return max((j + 1 for j, cell in enumerate(cells) if cell.strip()), default=0)


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that puts the most characters into numbers."""

    def merit(delimiter: str) -> int:
        rows = list(records(lines, delimiter)) if any(delimiter in x for x in lines) else []
        if not rows or (width := _usual_width(rows)) == 1:
            return 0
        table = [row for row in rows if len(row.cells) == width]
        if delimiter == "," and width == 2 and _is_one_decimal_comma_column(rows):
            return 0
        cells = (cell for row in table[-20:] for cell in row.cells[:200])
        return sum(len(cell.strip()) for cell in cells if _could_be_number(cell))

    # Spaces also occur beside the other delimiters, so they are the last resort.
    best = max(_DELIMITERS[:-1], key=merit)
    return best if merit(best) else " " if merit(" ") else ";"


def _is_one_decimal_comma_column(rows: list[Record]) -> bool:
    """One name above rows such as 1,5."""
    name, *rest = rows
    return (
        len(name.cells) == 1
        and len(name.cells[0].split()) <= 2
        and all(number(",".join(row.cells), ",") is not None for row in rest)
    )


def _find_decimal(rows: list[Record], delimiter: str) -> str:
    votes = Counter[str]()
    unclear = None
    for row in rows:
        for cell in row.cells[:200]:
            readings = [mark for mark in ".," if number(cell, mark) is not None]
            if len(readings) == 1:
                votes[readings[0]] += 1
            elif _GROUPED_OR_DECIMAL.fullmatch(cell):
                unclear = unclear or (row.line, cell.strip())
    if votes:
        return votes.most_common(1)[0][0]
    if unclear and ("," in unclear[1] or delimiter == ";"):
        raise UndecidedError(
            f"has {unclear[1]} on line {unclear[0]}, where the mark could be a decimal or a "
            "thousands separator: pass --decimal . or --decimal ,"
        )
    return "," if delimiter == ";" else "."


def _find_header(
    rows: list[Record], width: int, numeric: list[int], decimal: str, has_header: bool | None
) -> tuple[Record | None, int]:
    """The header, if there is one, and the position of the first row of data."""

    def words(row: Record) -> int:
        cells = (row.cells[j] for j in numeric if j < len(row.cells))
        return sum(
            bool(x.strip()) and not is_missing(x) and number(x, decimal) is None for x in cells
        )

    def readings(row: Record) -> int:
        cells = (row.cells[j] for j in numeric if j < len(row.cells))
        return sum(is_missing(x) or number(x, decimal) is not None for x in cells)

    def is_full(row: Record) -> bool:
        """Titles and notes are narrower than the table, or padded with empty cells."""
        return len(row.cells) >= max(width - 1, min(width, 2)) and 2 * row.n_filled > len(numeric)

    first_data = next(
        (at for at, row in enumerate(rows) if is_full(row) and readings(row) and not words(row)),
        len(rows),
    )
    above = [at for at in range(first_data) if is_full(rows[at])]
    named = [at for at in above if words(rows[at]) > readings(rows[at])]
    if named and has_header is not False:
        # Group titles above the names are sparser; units below them are no fuller.
        at = max(named, key=lambda at: rows[at].n_filled)
        return rows[at], at + 1 + any(map(_is_units, rows[at + 1 : at + 2]))

    at = above[0] if above else first_data
    if at == len(rows):
        raise UndecidedError("has no full row of numbers in its first lines.")
    if has_header is None:
        has_header = _looks_like_names(rows[at], rows[at + 1 :], numeric)
        if not has_header and above:
            raise UndecidedError(
                f"mixes words and numbers on line {rows[at].line}, which could be names or data: "
                "pass --header or --no-header."
            )
    if has_header:
        return rows[at], at + 1
    # A sparse row of numbers is data with gaps, never a title.
    return None, next((i for i in range(at) if readings(rows[i]) and not words(rows[i])), at)


def _is_units(row: Record) -> bool:
    """Words or dashes only. A time stamp or a NaN marks a row of failed readings instead."""
    cells = [cell.strip() for cell in row.cells if cell.strip() != "-"]
    return not any(is_missing(x) or _could_be_number(x) or re.match(r"\d\d", x) for x in cells)


def _looks_like_names(first: Record, rest: list[Record], numeric: list[int]) -> bool:
    """Whether a row of numbers is a header: 0, 1, 2, ... or wavelengths beside a word."""
    cells = [cell.strip() for cell in first.cells]
    if len(cells) > 1 and [x for x in cells if x] == [str(j) for j in range(first.n_filled)]:
        return any(not cell.strip().isdigit() for row in rest for cell in row.cells)
    others = [j for j in range(len(cells)) if j not in numeric[1:]]
    return len(rest) > 1 and any(
        cells[j]
        and not is_missing(cells[j])
        and not re.search(r"\d", cells[j])
        and all(re.search(r"\d", "".join(row.cells[j : j + 1])) for row in rest)
        and (j not in numeric or _is_monotonic(cells[j + 1 :]))
        for j in others
    )


def _is_monotonic(cells: list[str]) -> bool:
    values = [value for cell in cells if (value := number(cell, ".")) is not None]
    return len(values) > 2 and sorted(set(values)) in (values, values[::-1])
