"""The reader of CSV and other delimited text: its first lines, then a chunk for each run."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, starmap
from typing import Any, Protocol

import numpy as np

from kernspace.core.threads import read_ahead
from kernspace.tables.cells import cell_unit, is_blank, is_numeric, number
from kernspace.tables.chunks import Chunk
from kernspace.tables.columns.column import Column, unique_names
from kernspace.tables.columns.roles import (
    FIRST_ROWS,
    SAMPLE_ROWS,
    Role,
    may_be_identifier,
    may_become_clock,
)
from kernspace.tables.delimited.header import UndecidedError
from kernspace.tables.delimited.layout import Layout, find_layout, masked
from kernspace.tables.delimited.non_data import NonDataLines
from kernspace.tables.delimited.records import TextRecord, cells_of, records
from kernspace.tables.delimited.runs import RunParser
from kernspace.tables.delimited.summaries import without_likely_summaries
from kernspace.tables.options import ReadOptions

_HEAD_CHARACTERS = 2**18
_SAMPLE_CHARACTERS = 2**19
_MOST_SETTINGS = 2000  # lines above the header
_MOST_AWAITED_LINES = 30  # how long a live feed may leave its layout open
_OPENING_COMMENTS = re.compile(r"(?:# .*\n|#?\n)*")


class LineSource(Protocol):
    is_live: bool
    share_read: float

    def runs(self) -> Iterator[bytes]:
        """Whole lines in UTF-8, as many at a time as there are at hand."""


class DelimitedReader:
    def __init__(self, source: LineSource, options: ReadOptions) -> None:
        self._source, self._options = source, options
        self._runs, self._head = source.runs(), ""
        self.is_live = source.is_live
        self._layout, self.columns = self._settle()
        self.notes, self.may_be_settings = self._layout.notes, self._layout.may_be_settings

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        parser = RunParser(self._layout, self.columns, features, carried)
        runs = chain([self._body(self._layout).encode()], self._runs)
        with_ends = ((data, self.is_live or self.share_read >= 1) for data in runs)
        # Each step has its own thread, but one that waits on a silent pipe could not be stopped.
        ahead: Any = iter if self.is_live else read_ahead
        return ahead(map(parser.chunk, ahead(starmap(parser.start, ahead(with_ends)))))

    def _body(self, layout: Layout) -> str:
        """What has been read so far, from the first row of data on."""
        return self._head.split("\n", layout.body[0].line - 1)[-1]

    def _settle(self) -> tuple[Layout, list[Column]]:
        """Read no further than it takes: a live feed's first row is answered at once."""
        while True:
            run = next(self._runs, b"").decode()
            self._head += run
            n_lines = self._head.count("\n", 0, _SAMPLE_CHARACTERS)
            has_room = bool(run) and len(self._head) < _SAMPLE_CHARACTERS
            if has_room and self._options.waits_for_sample and n_lines < SAMPLE_ROWS:
                continue
            comments, lines = _first_lines(self._head, FIRST_ROWS)
            can_wait = bool(run) and len(lines) < _MOST_AWAITED_LINES
            try:
                layout = find_layout(comments + lines, self._options)
                if layout.may_be_settings and n_lines > len(comments + lines):
                    lines = _first_lines(self._head, _MOST_SETTINGS)[1]
                    layout = find_layout(comments + lines, self._options)
            except UndecidedError:
                if can_wait:
                    continue
                raise
            columns = self._columns(layout)
            if not (can_wait and (layout.may_change or _may_start_with_clock(layout, columns[0]))):
                return layout, columns

    def _columns(self, layout: Layout) -> list[Column]:
        """Plain measurements are known from the first rows. Other columns are judged on more."""
        titles: Sequence[str | None] = layout.header or (None,) * layout.width
        names = unique_names(titles)

        def column(j: int, rows: list[TextRecord]) -> Column:
            return _column(names[j], titles[j], rows, j, layout.decimals[j])

        first_rows = without_likely_summaries(layout.body)
        columns = [column(j, first_rows) for j in range(layout.width)]
        if not any(map(_needs_more_rows, columns)):
            return columns
        sample = without_likely_summaries(self._sample(layout))
        return [
            x.updated_from(column(j, sample)) if _needs_more_rows(x) or x.is_text else x
            for j, x in enumerate(columns)
        ]

    def _sample(self, layout: Layout) -> list[TextRecord]:
        lines = self._body(layout)[:_SAMPLE_CHARACTERS].split("\n", SAMPLE_ROWS)[:-1]
        rows, non_data = records(lines, layout.delimiter, layout.body[0].line), NonDataLines(layout)
        # Only a line that starts with a word can be a heading or a comment.
        data = (x for x in rows if x.cells[0][:1].isdigit() or not non_data.kind(x))
        return max(masked(data, self._options), layout.body, key=len)


def _first_lines(text: str, count: int) -> tuple[list[str], list[str]]:
    """The comments that open a table, however many, and the first lines after them."""
    match = _OPENING_COMMENTS.match(text, 0, _HEAD_CHARACTERS)
    start = match.end() if match else 0
    lines = text[start : start + _HEAD_CHARACTERS].split("\n", count)[:-1]
    lines = lines if len(lines) >= 8 else text[start:].split("\n", 8)[:-1]
    return text[:start].split("\n")[:-1], lines


def _may_start_with_clock(layout: Layout, first: Column) -> bool:
    """Only beside fractions: a feed of whole numbers often starts with 0 or 1."""
    if first.first_values is None or first.role is not Role.MEASUREMENT:
        return False
    return any(layout.decimals) and may_become_clock(first.first_values)


def _needs_more_rows(column: Column) -> bool:
    if column.first_values is None:
        return column.role is not Role.TIME
    return column.role is not Role.MEASUREMENT or may_be_identifier(column.first_values)


def _column(
    name: str, title: str | None, rows: list[TextRecord], index: int, decimal: str | None
) -> Column:
    cells = cells_of(rows, index)
    is_margin_note = title == "" and 2 * sum(bool(x.strip()) for x in cells) < len(rows)
    if is_margin_note or not is_numeric(cells):
        stated = Role.TEXT if is_margin_note and not all(map(is_blank, cells)) else None
        return Column(name, title, None, cells, stated_role=stated)
    values = np.array([number(cell, decimal or ".") for cell in cells], dtype=float)
    unit = next(filter(None, map(cell_unit, cells[:8])), None)
    return Column(name, title, values, decimal=decimal or ".", unit=unit)
