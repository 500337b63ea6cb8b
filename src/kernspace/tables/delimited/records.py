"""Lines of delimited text, split into cells."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernspace.tables.cells import is_blank, is_word
from kernspace.tables.delimited.source import LONGEST_LINE, count_bytes

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


class TextRecord(NamedTuple):
    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def is_blank(self) -> bool:
        return is_blank("".join(self.cells))

    @property
    def label(self) -> str:
        """The first cell, or a word in the second if the first is empty."""
        return self.cells[0].strip() or "".join(filter(is_word, self.cells[1:2])).strip()

    @property
    def has_comment_mark(self) -> bool:
        """A lone # beside other cells is a name, and # 12 or #N/A a value."""
        first = self.cells[0].strip()
        if not first.startswith("#") or first[1:].strip().isdigit():
            return False
        return first.startswith("# ") or (len(self.cells) == 1 and not first.isupper())


@dataclass
class LineRun:
    """Whole lines that arrived together. Each is a row, unless `split` finds otherwise."""

    data: bytes
    delimiter: str
    first_line: int = 1
    _records: list[TextRecord] | None = None

    @cached_property
    def n_lines(self) -> int:
        return count_bytes(self.data, "\n")

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.split(b"\n")[:-1]

    @property
    def line_numbers(self) -> np.ndarray:
        """The line on which each row starts."""
        if self._records is None:
            return np.arange(self.first_line, self.first_line + self.n_lines)
        return np.array([record.line for record in self._records], dtype=int)

    def split(self) -> list[TextRecord]:
        """All rows as records, of which one may span several lines."""
        lines = self.data.decode().split("\n")[:-1]
        self._records = list(records(lines, self.delimiter, self.first_line, with_blanks=True))
        return self._records

    def record(self, row: int) -> TextRecord:
        if self._records is not None:
            return self._records[row]
        lines = [self.lines[row].decode()]
        return next(records(lines, self.delimiter, self.first_line + row, with_blanks=True))


def records(
    lines: list[str], delimiter: str, first_line: int = 1, *, with_blanks: bool = False
) -> Iterator[TextRecord]:
    """The records in some lines. A space as delimiter means any run of white space."""
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    start = 0
    while start < len(lines):
        rest = (lines[at] + "\n" for at in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        done = 0
        try:
            for cells in reader:
                if delimiter == " " and cells[:1] == ["#"]:
                    cells[:2] = [" ".join(cells[:2])]
                if with_blanks or not is_blank("".join(cells)):
                    yield TextRecord(first_line + start + done, cells or [""])
                done = reader.line_num
            return
        except csv.Error:
            # A stray quote spoils its own line, and must not swallow those after it.
            cells = lines[start + done].split(delimiter)
            yield TextRecord(first_line + start + done, [_unquoted(cell) for cell in cells])
            start += done + 1


def cells_of(rows: list[TextRecord], column: int) -> list[str]:
    """A column's cells, with an empty one for each row that is too short."""
    return [row.cells[column] if column < len(row.cells) else "" for row in rows]


def _unquoted(cell: str) -> str:
    bare = cell.strip()
    return bare[1:-1] if len(bare) > 1 and bare[0] == bare[-1] == '"' else cell
