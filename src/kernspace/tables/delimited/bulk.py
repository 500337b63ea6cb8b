"""Parsing a run of plain lines at once, with polars, and finding the lines that are not plain."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from kernspace.rows.values import all_usable, bad_values
from kernspace.tables.cells import NumberReader, mapped
from kernspace.tables.delimited.records import LineRun
from kernspace.tables.delimited.summaries import SUMMARY_LABEL

_SMALLEST_RUN = 2**10  # characters; below this, starting the parser costs more than it saves
# In these patterns, {d} is the delimiter.
_WITH_POINT = r'(?m)(^|{d})[ "]*[-+]?\d*\.\d*([eE][-+]?\d+)?[ "]*($|{d})'
_OPENING_QUOTE = r'(?m)(^|{d}) *"'
_WELL_QUOTED = r'^(?:(?:"(?:[^"]|"")*"|[^"\n{d}]*)[\n{d}])*$'


class ParsedRows(NamedTuple):
    values: np.ndarray
    carried: pl.DataFrame
    doubtful: Sequence[int]
    """The rows that have yet to be read one by one, which decides what they are."""


@dataclass(frozen=True)
class BulkParser:
    names: Sequence[str]
    features: list[int]
    carried: list[int]
    numbers: NumberReader
    heading_starts: Sequence[str]
    """The first cells of the lines above the data."""
    data_labels: Sequence[str]
    """The labels of the first rows of data."""
    needs_last_cell: bool

    def parse(self, run: LineRun) -> ParsedRows | None:
        """A row for each line, or None if the run must be read one record at a time."""
        decimals = {self.numbers.decimals[j] for j in self.features}
        frame = _frame(run.text, run.delimiter, self.names, set(self.features), decimals)
        if frame is None or frame.height != run.n_lines:
            return None
        values = np.empty((run.n_lines, 0))
        if self.features:
            values = frame[:, self.features].to_numpy(order="c", writable=True)
        carried = pl.DataFrame([_unpadded(column) for column in frame[:, self.carried]])
        is_unread = None if all_usable(values) else bad_values(values)
        is_doubtful = self._may_be_no_data(frame, is_unread)
        is_doubtful |= self._may_be_short(frame, run, is_unread)
        if is_unread is not None:
            is_unread[is_doubtful] = False
            if not self._read_formatted(run, values, is_unread):
                is_doubtful |= is_unread.any(axis=1)
        return ParsedRows(values, carried, np.flatnonzero(is_doubtful).tolist())

    def _may_be_no_data(self, frame: pl.DataFrame, is_unread: np.ndarray | None) -> np.ndarray:
        """The rows that could be a summary, a comment, a heading or a remark."""
        first, found = frame[:, 0], np.zeros(frame.height, dtype=bool)
        for labels in frame[:, :2]:
            if labels.dtype == pl.String:
                found |= _where(labels.str.contains(rf"{SUMMARY_LABEL}|^\s*#"))
        has_no_label = _where(first.is_null())
        if first.dtype != pl.String:
            return found | has_no_label
        found |= _where(first.is_in([cell for cell in self.heading_starts if cell]))
        if not self.features:
            return found | has_no_label
        if is_unread is None:
            return found
        # A row with no number is an outage if it has a time stamp or a usual label.
        is_usual = _where(first.is_in(self.data_labels) | first.str.contains(r"^\d"))
        return found | (is_unread.all(axis=1) & ~is_usual)

    def _may_be_short(
        self, frame: pl.DataFrame, run: LineRun, is_unread: np.ndarray | None
    ) -> np.ndarray | bool:
        """polars fills a short line with nulls, as if its last cells were empty."""
        last = frame[:, -1]
        if not last.has_nulls() or (is_unread is None and not self.needs_last_cell):
            return False
        n_delimiters = frame.height * (frame.width - 1)
        if '"' not in run.text and run.text.count(run.delimiter) == n_delimiters:
            return False
        if is_unread is None or self.needs_last_cell:
            return _where(last.is_null())
        return _where(last.is_null()) & is_unread.any(axis=1)

    def _read_formatted(self, run: LineRun, values: np.ndarray, is_unread: np.ndarray) -> bool:
        """Put the cells that are no plain numbers, such as $1,200, into `values`, if it can."""
        rows = np.flatnonzero(is_unread.any(axis=1))
        text = "".join(run.lines[row] + "\n" for row in rows.tolist())
        cells = _frame(text, run.delimiter, self.names, (), ())
        if cells is None or cells.height != len(rows):
            return False
        for at in np.flatnonzero(is_unread.any(axis=0)).tolist():
            j, is_own = self.features[at], is_unread[rows, at]
            read = partial(self.numbers.read, j)
            values[rows[is_own], at] = mapped(cells[:, j].filter(is_own), read)
        return True


def _frame(
    run: str,
    delimiter: str,
    names: Sequence[str],
    numeric: Collection[int],
    decimals: Collection[str | None],
) -> pl.DataFrame | None:
    """The columns as text, or as floats with a null for all that is no plain number.

    `decimals` are the marks of the numeric columns. Gives None for a run that it could misread.
    """
    if len(run) < _SMALLEST_RUN or len(decimals) > 1:
        return None
    between = rf"\x{ord(delimiter):02x}"
    may_group = "," in decimals or (None in decimals and delimiter == ";")
    if may_group and "." in run and _has(run, _WITH_POINT.format(d=between)):
        return None  # it would read the 1.234 of a thousand as a fraction
    if delimiter == " ":
        spaced = pl.Series([run]).str.replace_all(r"[ \t]{2,}|\t", " ")
        run = spaced.str.replace_all(r"(?m)^ | $", "").item()
    # If no field opens with a quote, any quotes are inch marks.
    has_quotes = '"' in run and _has(run, _OPENING_QUOTE.format(d=between))
    if has_quotes and not _has(run, _WELL_QUOTED.format(d=between)):
        return None
    try:
        return pl.read_csv(
            run.encode(),
            has_header=False,
            separator=delimiter,
            quote_char='"' if has_quotes else None,
            decimal_comma="," in decimals,
            schema={x: pl.Float64 if j in numeric else pl.String for j, x in enumerate(names)},
            ignore_errors=True,
        )
    except pl.exceptions.PolarsError:
        return None


def _unpadded(column: pl.Series) -> pl.Series:
    """A column of text as the reading cell by cell gives it."""
    if not (column.str.starts_with(" ").any() or (column == "").any()):
        return column
    return column.str.strip_chars_start(" ").replace("", None)


def _has(run: str, pattern: str) -> bool:
    """polars' regular expressions take linear time, and are far quicker than Python's."""
    return bool(pl.Series([run]).str.contains(pattern).item())


def _where(condition: pl.Series) -> np.ndarray:
    return condition.fill_null(False).to_numpy()
