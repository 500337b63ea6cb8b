"""What a cell of text holds: a number in any of a spreadsheet's formats, a word, or nothing."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import polars as pl

from kernspace.rows.values import LARGEST_VALUE

TRUTH_VALUES = {"false": 0.0, "true": 1.0}

_MISSING = {"na", "n/a", "#n/a", "nan", "-nan", "null", "none", "?", "-", "inf", "-inf", "+inf"}
_FAILED_READING = re.compile(r"(?i)\s*(err(or)?|bad|fault|fail(ed)?|timeout|ovf|#.*[!?])\s*")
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
_UNIT = re.compile(r"[$€£¥₹%]|°[CF]")
_ACCOUNTANTS_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_GROUPED_OR_DECIMAL = re.compile(r"\D*[1-9]\d{0,2}([.,])\d{3}\D*")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(grouping), mark: ".", "\u2212": "-", "D": "e"})
    for mark, grouping in _GROUPING.items()
}
_MOST_JUDGED_CELLS = 500
_CACHED_CELLS = 2**16  # the first lines are judged several times over
_FEW_CELLS = 64  # up to this many, a loop is quicker than polars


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


@lru_cache(maxsize=_CACHED_CELLS)
def any_number(cell: str) -> float | None:
    """Its value with a decimal point, or else with a decimal comma."""
    value = number(cell, ".")
    return number(cell, ",") if value is None and ("," in cell or "." in cell) else value


def proven_decimal(cell: str) -> str | None:
    """The decimal mark, if the cell is a number under one of them only."""
    if "." not in cell and "," not in cell:
        return None
    if _SIMPLE.fullmatch(cell):
        return None if _GROUPED_OR_DECIMAL.fullmatch(cell) else "."
    marks = [mark for mark in ".," if number(cell, mark) is not None]
    return marks[0] if len(marks) == 1 else None


def could_be_grouped(cell: str, delimiter: str) -> bool:
    """1,234 may be a thousand or a fraction, and so may 1.234 where semicolons are in use."""
    match = _GROUPED_OR_DECIMAL.fullmatch(cell)
    is_open = match is not None and (match[1] == "," or delimiter == ";")
    return is_open and all(number(cell, mark) is not None for mark in ".,")


def is_word(cell: str) -> bool:
    return bool(cell.strip()) and not is_missing(cell) and any_number(cell) is None


def is_blank(text: str) -> bool:
    """A file that went through two spreadsheets may be padded with the other one's delimiter."""
    return not text.strip().strip(",;")


def is_failed_reading(cell: str) -> bool:
    return _FAILED_READING.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    """Whether the cell is one of the usual ways to write that there is no reading."""
    return cell.strip().lower() in _MISSING


def cell_unit(cell: str) -> str | None:
    return match[0] if (match := _UNIT.search(cell)) else None


def is_numeric(cells: Sequence[str]) -> bool:
    """Whether a column is one of numbers, perhaps with stray words, rather than of text."""
    numbers, words = Counter[str](), Counter[str]()
    for cell, count in islice(Counter(cells).items(), _MOST_JUDGED_CELLS):
        if any_number(cell) is not None:
            numbers[cell] = count
        elif is_word(cell):
            words[cell] = count
    if not numbers:
        return not words and any(re.search("(?i)nan|inf", cell) for cell in set(cells))
    # A scale such as 0, 1, 2, 3+ is a category.
    n_levels = sum(n for word, n in words.items() if n >= 5 and not is_failed_reading(word))
    if 20 * n_levels > numbers.total() and all(re.fullmatch(r" *\d *", x) for x in numbers):
        return False
    return numbers.total() >= words.total() or 3 * len(numbers) > len(words) + 2


def mapped(cells: pl.Series, read: Callable[[str], float]) -> np.ndarray:
    """`read` of each cell, which is called once for each different one. A null gives NaN."""
    if len(cells) <= _FEW_CELLS:
        return np.array([np.nan if x is None else read(x) for x in cells.to_list()], dtype=float)
    distinct = cells.drop_nulls().unique(maintain_order=True)
    values = pl.Series([float(read(cell)) for cell in distinct.to_list()], dtype=pl.Float64)
    found = cells.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)
    return found.to_numpy(writable=True)


def column_numbers(column: pl.Series, decimal: str = ".") -> np.ndarray:
    """The numbers in a carried column, with NaN for each cell that holds none."""
    values = column.cast(pl.Float64, strict=False)
    if column.dtype != pl.String or (decimal == "." and values.null_count() == column.null_count()):
        return values.to_numpy(writable=True)

    def read(cell: str) -> float:
        value = number(cell, proven_decimal(cell) or decimal)
        return np.nan if value is None else value

    return mapped(column, read)


class NumberReader:
    """Reads the cells of a table's numeric columns. Each keeps its decimal mark and its unit."""

    def __init__(
        self, names: Sequence[str], decimals: Sequence[str | None], delimiter: str
    ) -> None:
        self.decimals = list(decimals)
        self._names, self._delimiter = names, delimiter
        self._with_unit: dict[int, str] = {}

    def read(self, column: int, cell: str) -> float:
        """The cell's value, or NaN if it has no usable one."""
        value = self._number(column, cell)
        if value is None:
            return TRUTH_VALUES.get(cell.strip().lower(), np.nan)
        if unit := cell_unit(cell):
            first = self._with_unit.setdefault(column, cell.strip())
            if unit != cell_unit(first):
                raise ValueError(
                    f"mixes units in column {self._names[column]!r}: {first} and {cell.strip()}. "
                    "Convert them to one."
                )
        return value if abs(value) <= LARGEST_VALUE else np.nan

    def cause(self, cell: str) -> str:
        """Why a cell has no usable value."""
        if could_be_grouped(cell := cell.strip(), self._delimiter):
            return f"{cell} could be a fraction or thousands, which --decimal settles"
        return f"{cell[:40]!r} is not a usable number" if cell else "the value is missing"

    def _number(self, column: int, cell: str) -> float | None:
        if decimal := self.decimals[column]:
            return number(cell, decimal)
        # After nothing but whole numbers, the first clear mark settles it for the table.
        if decimal := proven_decimal(cell):
            self.decimals = [mark or decimal for mark in self.decimals]
        return None if could_be_grouped(cell, self._delimiter) else number(cell, decimal or ".")
