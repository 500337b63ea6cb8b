"""Records of delimited text, and the numbers in their cells."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from kernspace.io.text import LONGEST_LINE

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

_MISSING = {"na", "n/a", "#n/a", "nan", "-nan", "null", "none", "?", "-", "inf", "-inf", "+inf"}
_GROUPING = {".": ",' \u00a0\u202f\u2019", ",": ".' \u00a0\u202f\u2019"}
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, grouping in _GROUPING.items()
}
_ACCOUNTANTS_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(grouping), mark: ".", "\u2212": "-"})
    for mark, grouping in _GROUPING.items()
}


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def number(cell: str, decimal: str) -> float | None:
    """The cell's value, with or without thousands separators, or None if it is no number."""
    cell = cell.strip()
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH)
    if cell.endswith(("-", ")")) and (negative := _ACCOUNTANTS_NEGATIVE.fullmatch(cell)):
        cell = "-" + (negative[1] or negative[2])
    return float(cell.translate(_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(cell) else None


def is_missing(cell: str) -> bool:
    """Whether the cell is one of the usual ways to write that there is no reading."""
    return cell.strip().lower() in _MISSING


def records(lines: list[str], delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """The records that are not empty. A space as delimiter means any run of white space."""
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    start = 0
    while start < len(lines):
        rest = (lines[at] + "\n" for at in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        done = 0
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield Record(first_line + start + done, cells)
                done = reader.line_num
            return
        except csv.Error:
            # A stray quote spoils its own line, and must not swallow those after it.
            cells = lines[start + done].split(delimiter)
            yield Record(first_line + start + done, [_unquoted(cell) for cell in cells])
            start += done + 1


def _unquoted(cell: str) -> str:
    bare = cell.strip()
    return bare[1:-1] if len(bare) > 1 and bare[0] == bare[-1] == '"' else cell
