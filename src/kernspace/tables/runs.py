"""Runs of delimited lines as chunks.

Plain lines are parsed in bulk. Short runs, and the lines in which something is amiss, are read
one record at a time, which decides what they are.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from kernspace.rows.values import all_usable, bad_values
from kernspace.tables.asides import Asides
from kernspace.tables.bulk import parse_run, unpadded
from kernspace.tables.cells import NumberReader, is_word, mapped
from kernspace.tables.columns import Column
from kernspace.tables.formats import Chunk
from kernspace.tables.layout import Layout
from kernspace.tables.records import TextRecord, records
from kernspace.tables.roles import Role
from kernspace.tables.summaries import LAST_ROWS, SUMMARY_LABEL, Summaries

_DROP_ADVICE = "Mend it, or leave out such lines with --missing drop."
_REMOVE_ADVICE = "Remove it. If another table starts there, give the parts as separate files."


@dataclass
class _ParsedRun:
    text: str
    first_line: int
    delimiter: str
    values: np.ndarray = field(init=False)
    carried: pl.DataFrame = field(init=False)
    doubtful: Sequence[int] = field(init=False)
    """The rows that must be read as records."""
    found: list[TextRecord] | None = None
    """The record of each row, if rows and lines do not correspond."""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]

    def record(self, row: int) -> TextRecord:
        if self.found is not None:
            return self.found[row]
        lines = self.lines[row : row + 1]
        return next(records(lines, self.delimiter, self.first_line + row, with_blanks=True))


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
        self._asides = Asides(layout)
        self._labels = [row.label for row in layout.body]
        self._summaries = Summaries(self._labels, len(features))
        self._n_required = max(_n_required(layout, columns), max(features, default=0) + 1)

    def parse(self, text: str, may_be_last: bool) -> Chunk:
        body, footer = self._asides.split_footer(text)
        run, n_lines = _ParsedRun(body, self._line, self._layout.delimiter), _count_lines(body)
        remarks = records(footer.split("\n"), run.delimiter, self._line + n_lines)
        self._line += n_lines + footer.count("\n")
        if not self._parse_in_bulk(run, n_lines):
            self._parse_records(run)

        skipped: dict[int, str] = {}
        refusals: dict[int, str] = {}
        for row in run.doubtful:
            if kind := self._asides.kind(record := run.record(row)):
                skipped[row] = kind
            elif refusal := self._refusal(record):
                run.values[row], refusals[row] = np.nan, refusal
            else:
                run.values[row] = [self._numbers.read(j, record.cells[j]) for j in self._features]
        is_kept = np.ones(len(run.values), dtype=bool)
        is_kept[list(skipped)] = False
        if self._features:
            self._find_summaries(run, is_kept, skipped, refusals, may_be_last)

        lines = [(run.record(row).line, kind) for row, kind in sorted(skipped.items())]
        lines += [(remark.line, "closing remark") for remark in remarks]
        refusal = refusals[min(refusals)] if refusals else None
        problem = self._first_problem(run, is_kept, refusals)
        if not skipped:
            return Chunk(run.values, run.carried, problem, refusal, lines)
        carried = run.carried.filter(is_kept) if self._carried else run.carried
        return Chunk(run.values[is_kept], carried, problem, refusal, lines)

    def _parse_records(self, run: _ParsedRun) -> None:
        run.found = list(records(run.lines, run.delimiter, run.first_line, with_blanks=True))
        run.values = np.full((len(run.found), len(self._features)), np.nan)
        run.doubtful = range(len(run.found))
        texts = {
            self._names[j]: ["".join(x.cells[j : j + 1]).lstrip(" ") or None for x in run.found]
            for j in self._carried
        }
        run.carried = pl.DataFrame(texts, dict.fromkeys(texts, pl.String))

    def _parse_in_bulk(self, run: _ParsedRun, n_lines: int) -> bool:
        decimals = {self._numbers.decimals[j] for j in self._features}
        frame = parse_run(run.text, run.delimiter, self._names, set(self._features), decimals)
        if frame is None or frame.height != n_lines:
            return False
        run.values = np.empty((n_lines, 0))
        if self._features:
            run.values = frame[:, self._features].to_numpy(order="c", writable=True)
        run.carried = pl.DataFrame([unpadded(column) for column in frame[:, self._carried]])
        is_bad = None if all_usable(run.values) else bad_values(run.values)
        is_doubtful = self._doubtful(frame, run, is_bad)
        if is_bad is not None:
            is_bad[is_doubtful] = False
            is_doubtful[self._read_formatted(run, is_bad)] = True
        run.doubtful = np.flatnonzero(is_doubtful).tolist()
        return True

    def _doubtful(
        self, frame: pl.DataFrame, run: _ParsedRun, is_bad: np.ndarray | None
    ) -> np.ndarray:
        """The rows that may be short, or may be no data."""
        first, last = frame[:, 0], frame[:, -1]
        is_doubtful = np.zeros(frame.height, dtype=bool)
        for labels in frame[:, :2]:
            if labels.dtype == pl.String:
                is_doubtful |= _where(labels.str.contains(rf"{SUMMARY_LABEL}|^\s*#"))
        if first.dtype != pl.String:
            is_doubtful |= _where(first.is_null())
        else:
            is_doubtful |= _where(first.is_in([x for x in self._asides.first_cells if x]))
            if is_bad is not None or not self._features:
                is_usual = _where(first.is_in(self._labels) | first.str.contains(r"^\d"))
                is_empty = _where(first.is_null()) if is_bad is None else is_bad.all(axis=1)
                is_doubtful |= is_empty & (~is_usual | _where(first.is_null()))
        is_last_needed = self._n_required == frame.width
        if last.has_nulls() and (is_last_needed or is_bad is not None):
            n_delimiters = frame.height * (frame.width - 1)
            if '"' in run.text or run.text.count(run.delimiter) != n_delimiters:
                may_lack = is_bad.any(axis=1) if is_bad is not None and not is_last_needed else True
                is_doubtful |= _where(last.is_null()) & may_lack
        return is_doubtful

    def _read_formatted(self, run: _ParsedRun, is_bad: np.ndarray) -> np.ndarray:
        """Read the cells that are no plain numbers. Returns the rows left to read as records."""
        rows = np.flatnonzero(is_bad.any(axis=1))
        text = "".join(run.lines[row] + "\n" for row in rows.tolist())
        cells = parse_run(text, run.delimiter, self._names, (), ())
        if cells is None or cells.height != len(rows):
            return rows
        for at in np.flatnonzero(is_bad.any(axis=0)).tolist():
            j, is_unread = self._features[at], is_bad[rows, at]
            read = partial(self._numbers.read, j)
            run.values[rows[is_unread], at] = mapped(cells[:, j].filter(is_unread), read)
        return rows[:0]

    def _refusal(self, record: TextRecord) -> str | None:
        """Why a line is no row of this table, and on a second line what to do about it."""
        cells, width = record.cells, self._layout.width
        is_misfit = len(cells) < self._n_required or "".join(cells[width:]).strip()
        if not is_misfit and (cells[0][:1].isdigit() or len(self._features) < 2):
            return None
        filled = [cell.strip() for cell in cells if cell.strip()]
        is_prose = all(map(is_word, filled)) and not cells[0][:1].isdigit()
        if is_misfit:
            is_foreign = is_prose or self._layout.shape.is_set_apart(record)
            advice = _REMOVE_ADVICE if is_foreign else _DROP_ADVICE
            return f"line {record.line}: {len(cells)} fields, not {width}.\n{advice}"
        if is_prose and len(set(filled)) == len(cells):
            return f"line {record.line}: names where numbers should be.\n{_REMOVE_ADVICE}"
        return None

    def _find_summaries(
        self,
        run: _ParsedRun,
        is_kept: np.ndarray,
        skipped: dict[int, str],
        refusals: dict[int, str],
        may_be_last: bool,
    ) -> None:
        n_rows, n_added = len(run.values), 0
        last_rows = range(max(n_rows - LAST_ROWS, 0) if may_be_last else n_rows, n_rows)
        for row in sorted({*run.doubtful, *last_rows} - {*skipped, *refusals}):
            record, is_near_end = run.record(row), row in last_rows
            is_last = is_near_end and n_rows > 1 and row == n_rows - 1
            if not self._summaries.may_sum_up(record.label, is_near_end, is_last):
                continue
            self._summaries.add(run.values[n_added:row][is_kept[n_added:row]])
            n_added = row
            verdict = self._summaries.judge(record.label, run.values[row], is_near_end)
            if verdict == "summary":
                is_kept[row], skipped[row] = False, "summary row"
            elif verdict == "doubtful":
                run.values[row] = np.nan
                cause = f"line {record.line}: a {record.label!r} row is no data."
                refusals[row] = f"{cause}\n{_DROP_ADVICE}"
        rest = run.values[n_added:]
        self._summaries.add(rest[is_kept[n_added:]] if skipped else rest)

    def _first_problem(
        self, run: _ParsedRun, is_kept: np.ndarray, refusals: dict[int, str]
    ) -> str | None:
        rows = sorted(refusals)[:1]
        if not all_usable(run.values):
            rows += np.flatnonzero(np.isnan(run.values).any(axis=1) & is_kept)[:1].tolist()
        if not rows:
            return None
        if (row := min(rows)) in refusals:
            return refusals[row].partition(".\n")[0]
        record, j = run.record(row), self._features[np.isnan(run.values[row]).argmax()]
        cause = self._numbers.cause("".join(record.cells[j : j + 1]))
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


def _count_lines(text: str) -> int:
    """Several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _where(condition: pl.Series) -> np.ndarray:
    return condition.fill_null(False).to_numpy()
