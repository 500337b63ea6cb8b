"""Parsing a run of plain lines at once, with polars, and finding the lines that are not plain."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from kernspace.rows.values import bad_values
from kernspace.tables.cells import NumberReader, mapped
from kernspace.tables.chunks import are_usable
from kernspace.tables.columns.stamps import is_stamp
from kernspace.tables.delimited.records import LineRun
from kernspace.tables.delimited.source import count_bytes
from kernspace.tables.delimited.summaries import SUMMARY_LABEL

_SMALLEST_RUN = 2**10  # bytes; below this, starting the parser costs more than it saves
_WITH_POINT = r'(?m)(^|{0})[ "]*[-+]?\d*\.\d*([eE][-+]?\d+)?[ "]*($|{0})'  # a cell such as 1.5
_GROUP = re.compile(rb"\d\.\d{3}(?!\d)")  # as in 1.234
_SUMMARY_OR_COMMENT = rf"{SUMMARY_LABEL}|^\s*#"


class BulkCells(NamedTuple):
    frame: pl.DataFrame | None
    decimals: set[str | None]
    """The marks under which it was read."""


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

    def read(self, run: LineRun) -> BulkCells:
        decimals = self._decimals()
        return BulkCells(_frame(run, self.names, set(self.features), decimals), decimals)

    def rows(self, run: LineRun, cells: BulkCells) -> ParsedRows | None:
        """A row for each line, or None if the run must be read one record at a time."""
        # The run before this one may have shown the decimal mark in the meantime.
        frame = (cells if cells.decimals == self._decimals() else self.read(run)).frame
        if frame is None or frame.height != run.n_lines:
            return None
        values = np.empty((run.n_lines, 0))
        if self.features:
            values = frame[:, self.features].to_numpy(order="c", writable=True)
        carried = pl.DataFrame([_unpadded(column) for column in frame[:, self.carried]])
        is_unread = None if are_usable(values) else bad_values(values)
        is_doubtful = self._may_be_no_data(frame, is_unread)
        is_doubtful |= self._may_be_short(frame, run, is_unread)
        if is_unread is not None:
            is_unread[is_doubtful] = False
            if not self._read_formatted(run, values, is_unread):
                is_doubtful |= is_unread.any(axis=1)
        return ParsedRows(values, carried, np.flatnonzero(is_doubtful).tolist())

    def _decimals(self) -> set[str | None]:
        return {self.numbers.decimals[j] for j in self.features}

    def _may_be_no_data(self, frame: pl.DataFrame, is_unread: np.ndarray | None) -> np.ndarray:
        """The rows that could be a summary, a comment, a heading or a remark."""
        first, found = frame[:, 0], np.zeros(frame.height, dtype=bool)
        is_stamped = _are_stamps(first)
        labels = first if first.dtype != pl.String or is_stamped.all() else _unpadded(first)
        has_no_label = _where(labels.is_null())
        # A row's label stands in the second cell if the first is empty.
        for labels, is_label in zip(frame[:, :2], (~is_stamped, has_no_label), strict=False):
            if labels.dtype == pl.String and is_label.any():
                found[is_label] |= _where(labels.filter(is_label).str.contains(_SUMMARY_OR_COMMENT))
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
        if b'"' not in run.data and count_bytes(run.data, run.delimiter) == n_delimiters:
            return False
        if is_unread is None or self.needs_last_cell:
            return _where(last.is_null())
        return _where(last.is_null()) & is_unread.any(axis=1)

    def _read_formatted(self, run: LineRun, values: np.ndarray, is_unread: np.ndarray) -> bool:
        """Put the cells that are no plain numbers, such as $1,200, into `values`, if it can."""
        rows = np.flatnonzero(is_unread.any(axis=1))
        data = b"".join(run.lines[row] + b"\n" for row in rows.tolist())
        cells = _frame(LineRun(data, run.delimiter), self.names, (), ())
        if cells is None or cells.height != len(rows):
            return False
        for at in np.flatnonzero(is_unread.any(axis=0)).tolist():
            j, is_own = self.features[at], is_unread[rows, at]
            read = partial(self.numbers.read, j)
            values[rows[is_own], at] = mapped(cells[:, j].filter(is_own), read)
        return True


def _frame(
    run: LineRun, names: Sequence[str], numeric: Collection[int], decimals: Collection[str | None]
) -> pl.DataFrame | None:
    """The columns as text, or as floats with a null for all that is no plain number.

    `decimals` are the marks of the numeric columns. Gives None for a run that it could misread.
    """
    if len(run.data) < _SMALLEST_RUN or len(decimals) > 1:
        return None
    may_group = "," in decimals or (None in decimals and run.delimiter == ";")
    if may_group and _has_points(run):
        return None  # it would read the 1.234 of a thousand as a fraction
    if None in decimals and run.delimiter != "," and b"," in run.data and _GROUP.search(run.data):
        return None  # likewise, if a comma in this run proves to be the decimal mark
    if run.delimiter == " ":
        spaced = pl.Series([run.data.decode()]).str.replace_all(r"[ \t]{2,}|\t", " ")
        run = LineRun(spaced.str.replace_all(r"(?m)^ | $", "").item().encode(), " ")
    if (quotes := _quotes(run)) == "irregular":
        return None
    try:
        return pl.read_csv(
            run.data,
            has_header=False,
            separator=run.delimiter,
            quote_char='"' if quotes == "around fields" else None,
            decimal_comma="," in decimals,
            schema={x: pl.Float64 if j in numeric else pl.String for j, x in enumerate(names)},
            ignore_errors=True,
        )
    except pl.exceptions.PolarsError:
        return None


def _quotes(run: LineRun) -> Literal["around fields", "as text", "irregular"]:
    """What its quotes are for. If none opens a field, they are inch marks."""
    if b'"' not in run.data:
        return "as text"
    data, edges = np.frombuffer(run.data, np.uint8), np.zeros(256, dtype=bool)
    edges[[ord(run.delimiter), ord("\n"), ord('"')]] = True  # "" stands for a quote within quotes
    places = np.flatnonzero(data == ord('"'))
    before, after = data[places - 1], data[places + 1]  # a run ends with a newline
    if not len(places) % 2 and edges[before[::2]].all() and edges[after[1::2]].all():
        return "around fields"
    is_padded = (before == ord(" ")) & (edges[data[places - 2]] | (data[places - 2] == ord(" ")))
    return "irregular" if (edges[before] | is_padded).any() else "as text"


def _has_points(run: LineRun) -> bool:
    pattern = _WITH_POINT.format(rf"\x{ord(run.delimiter):02x}")
    return b"." in run.data and bool(pl.Series([run.data.decode()]).str.contains(pattern).item())


def _are_stamps(column: pl.Series) -> np.ndarray:
    """A quick test for the cells that start with a digit and are as long as a first time stamp."""
    if column.dtype != pl.String or not is_stamp(first := column[0] or ""):
        return np.zeros(len(column), dtype=bool)
    return _where((column.str.len_bytes() == len(first)) & (column >= "0") & (column < ":"))


def _unpadded(column: pl.Series) -> pl.Series:
    """A column of text as the reading cell by cell gives it."""
    if not (column < "!").any():  # no cell is empty or starts with a space
        return column
    return column.str.strip_chars_start(" ").replace("", None)


def _where(condition: pl.Series) -> np.ndarray:
    return condition.fill_null(False).to_numpy()
