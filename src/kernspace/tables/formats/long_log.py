"""A log with one reading a line, as a table with a column for each tag and a row for each time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import polars as pl

from kernspace.core.threads import read_ahead
from kernspace.core.wording import listed
from kernspace.tables.chunks import CHUNK_VALUES, Chunk, Reader, are_usable
from kernspace.tables.columns.column import Column, unique_names
from kernspace.tables.columns.roles import Role, sample_rows
from kernspace.tables.delimited.layout import MOST_COLUMNS
from kernspace.tables.formats.log_lines import LogLines
from kernspace.tables.formats.readings import Readings, by_spans_of_time
from kernspace.tables.options import ReadOptions

_DENSE_SHARE = 0.75  # a tag with readings in fewer rows than this reports at its own pace


class LongLogReader:
    """A file may be in any order, and is read whole at once. A pipe must be in time order."""

    share_read = 1.0

    def __init__(self, log: Reader, options: ReadOptions) -> None:
        self.is_live = log.is_live
        self._lines = lines = LogLines(log, options)
        blocks = lines.whole_times() if log.is_live else by_spans_of_time(lines)
        first = next(blocks)
        if len(tags := lines.tags.names) > MOST_COLUMNS:
            raise ValueError(f"has more than the {MOST_COLUMNS:,} tags that can be read.")
        lines.tags.is_closed = True
        self._tags = [j for j in range(len(tags)) if log.is_live or j in lines.numeric]
        self._pivot = _Pivot(len(tags))
        rows = self._pivot(chain([first], blocks if log.is_live else read_ahead(blocks)))
        values, others = next(rows)
        self._rows = chain([(values, others)], rows)
        names = unique_names([x.name for x in lines.others] + [tags[j] for j in self._tags])
        self.columns = [_as_carried(column) for column in lines.others] + [
            Column(name, name, values[: sample_rows(len(names)), j].copy())
            for name, j in zip(names[len(lines.others) :], self._tags, strict=True)
        ]
        self.notes = [*log.notes, *self._notes()]

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        n_others, n_rows = len(self._lines.others), 0
        if min(features, default=n_others) < n_others:
            raise ValueError(f"has no tag {self.columns[min(features)].name!r}.")
        tags = [self._tags[j - n_others] for j in features]
        for values, others in self._rows:
            rest = [
                others[self.columns[j].name]
                if j < n_others
                else pl.Series(self.columns[j].name, values[:, self._tags[j - n_others]])
                for j in carried
            ]
            values, numbers = values.take(tags, axis=1), n_rows + 1 + np.arange(len(values))
            refusal, skipped = self._lines.pop_findings()
            problem = refusal.cause if refusal else self._first_gap(values, others, features)
            yield Chunk(values, pl.DataFrame(rest), numbers, "row", problem, refusal, skipped)
            n_rows += len(values)

    def _first_gap(
        self, values: np.ndarray, others: pl.DataFrame, features: Sequence[int]
    ) -> str | None:
        """A missing reading has no line, so its time tells where it is."""
        if are_usable(values) or not (is_missing := np.isnan(values)).any():
            return None
        row, at = divmod(int(is_missing.argmax()), len(features))
        time = " ".join(str(others[name][row]) for name in self._lines.keys)
        tag = self.columns[features[at]].name
        return f"{self._lines.key_name} {time}: {tag!r} has no usable reading"

    def _notes(self) -> Iterator[str]:
        lines, pivot, used = self._lines, self._pivot, set(self._tags)
        yield f"Spread {len(used):,} tags into columns, with a row for each {lines.key_name}."
        if lines.left_out:
            yield f"Left out, since they differ from tag to tag: {listed(lines.left_out)}."
        if unused := [tag for j, tag in enumerate(lines.tags.names) if j not in used]:
            yield f"Left out, since they have no numbers: {listed(unused)}."
        held = [lines.tags.names[j] for j in np.flatnonzero(pivot.is_held) if j in used]
        if held and pivot.n_rows > 1:
            yield f"These tags keep their last value until their next reading: {listed(held)}."
        if pivot.has_repeats:
            yield "Some tags have several readings at one time. Each starts a row of its own."


class _Pivot:
    """Turns blocks of readings into rows in time order, a bounded number at a time."""

    def __init__(self, n_tags: int) -> None:
        self.n_rows, self._n_tags = 0, n_tags
        self.has_repeats = False
        self._n_readings = np.zeros(n_tags)
        self._first_rows, self._last_rows = np.full(n_tags, np.inf), np.zeros(n_tags)
        self._last_values = np.full(n_tags, np.nan)

    @property
    def is_held(self) -> np.ndarray:
        """The tags whose values stand until the next. Any other tag's gap is a missing value."""
        n_spanned = self._last_rows - self._first_rows + 1
        return (self._n_readings == 1) | (self._n_readings < _DENSE_SHARE * n_spanned)

    def __call__(self, blocks: Iterable[Readings]) -> Iterator[tuple[np.ndarray, pl.DataFrame]]:
        size = CHUNK_VALUES // self._n_tags + 1
        for block in blocks:
            (rows, firsts), tags, readings = block.rows(), block.tags, block.values
            self.has_repeats |= not np.diff(block.times[firsts]).all()
            ends = [len(rows)]
            if len(firsts) > size:
                order = np.argsort(rows, kind="stable")
                rows, tags, readings = rows[order], tags[order], readings[order]
                ends[:0] = np.searchsorted(rows, range(size, len(firsts), size)).tolist()
            for at, (start, end) in enumerate(pairwise([0, *ends])):
                own, span = firsts[at * size : (at + 1) * size], slice(start, end)
                values = self._rows(rows[span] - at * size, tags[span], readings[span], len(own))
                yield values, block.others[own]

    def _rows(
        self, rows: np.ndarray, tags: np.ndarray, readings: np.ndarray, count: int
    ) -> np.ndarray:
        values = np.full((count, self._n_tags), np.nan)
        is_read = np.zeros(values.shape, dtype=bool)
        cells = rows * self._n_tags + tags
        values.ravel()[cells], is_read.ravel()[cells] = readings, True
        n_read = np.bincount(tags, minlength=self._n_tags)
        seen, last = np.flatnonzero(n_read), count - 1 - is_read[::-1].argmax(axis=0)
        self._n_readings += n_read
        firsts = self.n_rows + is_read.argmax(axis=0)[seen]
        self._first_rows[seen] = np.minimum(self._first_rows[seen], firsts)
        self._last_rows[seen] = self.n_rows + last[seen]
        for j in np.flatnonzero(self.is_held):
            own = np.concatenate([self._last_values[j : j + 1], values[is_read[:, j], j]])
            values[:, j] = own[np.cumsum(is_read[:, j])]
        self._last_values[seen] = values[last[seen], seen]
        self.n_rows += count
        return values


def _as_carried(column: Column) -> Column:
    """Only tags are features."""
    return column if column.role is Role.TIME else replace(column, stated_role=Role.TEXT)
