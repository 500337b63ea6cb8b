"""Records of delimited text, and the numbers in their cells."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from kernspace.tables.text import LONGEST_LINE

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

_MISSING = {"na", "n/a", "#n/a", "nan", "-nan", "null", "none", "?", "-", "inf", "-inf", "+inf"}
_GROUPING = {".": ",' \u00a0\u202f\u2019", ",": ".' \u00a0\u202f\u2019"}
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d+|D[-+]\d+)?",
        re.ASCII,
    )
    for mark, grouping in _GROUPING.items()
}
_SIMPLE = re.compile(r" *-?\d+(?:\.\d*)? *", re.ASCII)
_SYMBOLS = re.compile(r"^([-+(\u2212]?)[$€£¥₹]\s*|\s?(?:[$€£¥₹%;]|°[CF]?)(?=\)?$)")
_ACCOUNTANTS_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_GROUPED_OR_DECIMAL = re.compile(r"\D*[1-9]\d{0,2}([.,])\d{3}\D*")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(grouping), mark: ".", "\u2212": "-", "D": "e"})
    for mark, grouping in _GROUPING.items()
}


class TextRecord(NamedTuple):
    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def label(self) -> str:
        """The first cell, or the second if the first is empty."""
        return self.cells[0].strip() or "".join(self.cells[1:2]).strip()

    @property
    def is_comment(self) -> bool:
        """A lone # beside other cells is a name, and # 12 or #N/A a value."""
        first = self.cells[0].strip()
        if not first.startswith("#") or first[1:].strip().isdigit():
            return False
        return first.startswith("# ") or (len(self.cells) == 1 and not first.isupper())


def number(cell: str, decimal: str) -> float | None:
    """The cell's value, in any of a spreadsheet's number formats, or None if it is no number."""
    if decimal == "." and _SIMPLE.fullmatch(cell):
        return float(cell)
    cell, unit = cell.strip(), 1
    if not _NUMBER[decimal].fullmatch(cell):
        cell = cell.translate(_FULL_WIDTH)
        cell, unit = _SYMBOLS.sub(r"\1", cell), 100 if "%" in cell else 1
        if negative := _ACCOUNTANTS_NEGATIVE.fullmatch(cell):
            cell = "-" + (negative[1] or negative[2])
        if not _NUMBER[decimal].fullmatch(cell):
            return None
    return float(cell.translate(_PLAIN[decimal])) / unit


def any_number(cell: str) -> float | None:
    """Its value with a decimal point, or else with a decimal comma."""
    value = number(cell, ".")
    return number(cell, ",") if value is None and ("," in cell or "." in cell) else value


def proven_decimal(cell: str) -> str | None:
    """The decimal mark, if the cell is a number under one of them only."""
    if "." not in cell and "," not in cell:
        return None
    marks = [mark for mark in ".," if number(cell, mark) is not None]
    return marks[0] if len(marks) == 1 else None


def could_be_grouped(cell: str, delimiter: str) -> bool:
    """1,234 may be a thousand or a fraction, and so may 1.234 where semicolons are in use."""
    match = _GROUPED_OR_DECIMAL.fullmatch(cell)
    is_open = match is not None and (match[1] == "," or delimiter == ";")
    return is_open and all(number(cell, mark) is not None for mark in ".,")


def is_word(cell: str) -> bool:
    return bool(cell.strip()) and not is_missing(cell) and any_number(cell) is None


def is_missing(cell: str) -> bool:
    """Whether the cell is one of the usual ways to write that there is no reading."""
    return cell.strip().lower() in _MISSING


def records(lines: list[str], delimiter: str, first_line: int = 1) -> Iterator[TextRecord]:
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
                if delimiter == " " and cells[:1] == ["#"]:
                    cells[:2] = [" ".join(cells[:2])]
                if "".join(cells).strip():
                    yield TextRecord(first_line + start + done, cells)
                done = reader.line_num
            return
        except csv.Error:
            # A stray quote spoils its own line, and must not swallow those after it.
            cells = lines[start + done].split(delimiter)
            yield TextRecord(first_line + start + done, [_unquoted(cell) for cell in cells])
            start += done + 1


def _unquoted(cell: str) -> str:
    bare = cell.strip()
    return bare[1:-1] if len(bare) > 1 and bare[0] == bare[-1] == '"' else cell
