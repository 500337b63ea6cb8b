"""Runs of delimited lines as chunks: each line is data, is skipped, or is refused."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from kernspace.core.wording import counted
from kernspace.tables.cells import NumberReader, is_word
from kernspace.tables.chunks import Chunk, Refusal, are_usable
from kernspace.tables.columns.column import Column
from kernspace.tables.columns.roles import Role
from kernspace.tables.delimited.bulk import BulkCells, BulkParser, ParsedRows
from kernspace.tables.delimited.layout import Layout
from kernspace.tables.delimited.non_data import NonDataLines
from kernspace.tables.delimited.records import LineRun, TextRecord, cells_of, records
from kernspace.tables.delimited.summaries import LAST_ROWS, Summaries

_Exclusions = dict[int, str | Refusal]
"""For each row that is no data: its kind if it is skipped, or else why it is refused."""


class StartedRun(NamedTuple):
    run: LineRun
    cells: BulkCells
    remark_lines: list[int]
    may_be_last: bool


class RunParser:
    """Parses the runs of one file, in their order."""

    def __init__(
        self,
        layout: Layout,
        columns: Sequence[Column],
        features: Sequence[int],
        carried: Sequence[int],
    ) -> None:
        self._layout, self._names = layout, [column.name for column in columns]
        self._features, self._carried = list(features), list(carried)
        self._line = layout.body[0].line
        self._numbers = NumberReader(self._names, layout.decimals, layout.delimiter)
        self._non_data = NonDataLines(layout)
        labels = [row.label for row in layout.body]
        self._summaries = Summaries(labels, len(features))
        self._n_required = max(_n_required(layout, columns), max(features, default=0) + 1)
        self._bulk = BulkParser(
            self._names,
            self._features,
            self._carried,
            self._numbers,
            heading_starts=self._non_data.first_cells,
            data_labels=labels,
            needs_last_cell=self._n_required == layout.width,
        )

    def start(self, data: bytes, may_be_last: bool) -> StartedRun:
        """The work on a run that can be done while `chunk` is busy with the one before."""
        body, footer = self._non_data.split_footer(data)
        run = LineRun(body, self._layout.delimiter, self._line)
        remarks = records(footer.split("\n"), run.delimiter, self._line + run.n_lines)
        self._line += run.n_lines + footer.count("\n")
        return StartedRun(run, self._bulk.read(run), [x.line for x in remarks], may_be_last)

    def chunk(self, started: StartedRun) -> Chunk:
        run, cells, remark_lines, may_be_last = started
        rows = self._bulk.rows(run, cells) or self._all_doubtful(run)
        excluded = self._read_doubtful(run, rows)
        if self._features:
            excluded |= self._find_summaries(run, rows, excluded, may_be_last)

        lines, is_kept = run.line_numbers, np.ones(len(rows.values), dtype=bool)
        kinds = {row: x for row, x in sorted(excluded.items()) if isinstance(x, str)}
        refusals = {row: x for row, x in excluded.items() if isinstance(x, Refusal)}
        is_kept[list(kinds)], rows.values[list(refusals)] = False, np.nan
        skipped = [(int(lines[row]), kind) for row, kind in kinds.items()]
        chunk = Chunk(
            rows.values,
            rows.carried,
            lines,
            "line",
            problem=self._first_problem(run, rows.values, is_kept, refusals),
            refusal=refusals[min(refusals)] if refusals else None,
            skipped=skipped + [(line, "closing remark") for line in remark_lines],
        )
        return chunk.where(is_kept) if kinds else chunk

    def _all_doubtful(self, run: LineRun) -> ParsedRows:
        found = run.split()
        texts = {
            self._names[j]: [cell.lstrip(" ") or None for cell in cells_of(found, j)]
            for j in self._carried
        }
        values = np.full((len(found), len(self._features)), np.nan)
        carried = pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
        return ParsedRows(values, carried, range(len(found)))

    def _read_doubtful(self, run: LineRun, rows: ParsedRows) -> _Exclusions:
        """Put the values of those that are data into `rows`."""
        excluded: _Exclusions = {}
        for row in rows.doubtful:
            record = run.record(row)
            if reason := self._non_data.kind(record) or self._refusal(record):
                excluded[row], rows.values[row] = reason, np.nan
            else:
                rows.values[row] = [self._numbers.read(j, record.cells[j]) for j in self._features]
        return excluded

    def _refusal(self, record: TextRecord) -> Refusal | None:
        """Why a line is no row of this table, if it is none."""
        cells, width = record.cells, self._layout.width
        is_misfit = len(cells) < self._n_required or "".join(cells[width:]).strip()
        is_stamped = cells[0][:1].isdigit()
        if not is_misfit and (is_stamped or len(self._features) < 2):
            return None
        filled = [cell.strip() for cell in cells if cell.strip()]
        is_prose = not is_stamped and all(map(is_word, filled))
        if is_misfit:
            cause = f"line {record.line}: {counted(len(cells), 'field')}, not {width}"
            is_foreign = is_prose or self._layout.shape.has_stray_label(record)
            return Refusal(cause, is_foreign)
        if is_prose and len(set(filled)) == len(cells):
            return Refusal(f"line {record.line}: names where numbers should be", is_foreign=True)
        return None

    def _find_summaries(
        self, run: LineRun, rows: ParsedRows, known: _Exclusions, may_be_last: bool
    ) -> _Exclusions:
        """Among the doubtful rows and the last ones. All other data is added to the sums."""
        excluded: _Exclusions = {}
        n_rows, n_added = len(rows.values), 0
        last_rows = range(max(n_rows - LAST_ROWS, 0) if may_be_last else n_rows, n_rows)
        is_data = np.ones(n_rows, dtype=bool)
        is_data[list(known)] = False
        for row in sorted({*rows.doubtful, *last_rows} - {*known}):
            record, is_near_end = run.record(row), row in last_rows
            is_last = is_near_end and n_rows > 1 and row == n_rows - 1
            if not self._summaries.may_sum_up(record.label, is_near_end, is_last):
                continue
            self._summaries.add(rows.values[n_added:row][is_data[n_added:row]])
            n_added = row
            if self._summaries.sums_up(record.label, rows.values[row]):
                excluded[row] = "summary row"
            elif self._summaries.claims_to_sum_up(record.label, is_near_end):
                excluded[row] = Refusal(f"line {record.line}: a {record.label!r} row is no data")
            is_data[row] = row not in excluded
        rest = rows.values[n_added:]
        self._summaries.add(rest[is_data[n_added:]] if known or excluded else rest)
        return excluded

    def _first_problem(
        self, run: LineRun, values: np.ndarray, is_kept: np.ndarray, refusals: dict[int, Refusal]
    ) -> str | None:
        rows = sorted(refusals)[:1]
        if not are_usable(values):
            rows += np.flatnonzero(np.isnan(values).any(axis=1) & is_kept)[:1].tolist()
        if not rows:
            return None
        if (row := min(rows)) in refusals:
            return refusals[row].cause
        record, j = run.record(row), self._features[np.isnan(values[row]).argmax()]
        cause = self._numbers.cause(cells_of([record], j)[0])
        return f"line {record.line}, column {self._names[j]!r}: {cause}"


def _n_required(layout: Layout, columns: Sequence[Column]) -> int:
    """Rows may leave off empty columns at the end, and text too if the first rows do."""
    lengths = Counter(len(row.cells) for row in layout.body)
    usual = min((n for n, count in lengths.items() if count > 1), default=layout.width)
    is_required = (
        (column.first_values is not None and column.role is not Role.SPARSE)
        or (j < usual and column.role not in (Role.EMPTY, Role.SPARSE))
        for j, column in enumerate(columns)
    )
    return max((j + 1 for j, is_so in enumerate(is_required) if is_so), default=1)
