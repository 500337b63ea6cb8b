"""The lines of a log with one reading a line, as `Readings`."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from kernspace.core import progress
from kernspace.core.wording import name_key
from kernspace.tables.cells import mapped
from kernspace.tables.chunks import Chunk, Reader, Refusal
from kernspace.tables.columns.clock import find_clock
from kernspace.tables.columns.column import find, split_names
from kernspace.tables.formats.readings import Readings
from kernspace.tables.options import ReadOptions

_UNWANTED, _NO_TAG = -1, -2


class Tags:
    """Numbers the tags as they first occur. If some are `chosen`, all others are unwanted."""

    def __init__(self, chosen: Sequence[str]) -> None:
        self.names: list[str] = []
        self._is_chosen = False
        self.is_closed = False
        """Whether the table's columns are settled."""
        self._codes: dict[str, int] = {}
        self._spellings, self._spelling_codes = pl.Enum([]), [_NO_TAG]
        for name in chosen:
            self._code(name)
        self.is_closed = self._is_chosen = bool(chosen)

    def codes(self, cells: pl.Series) -> np.ndarray:
        known = cells.cast(self._spellings, strict=False)
        if known.null_count() > cells.null_count():
            new = cells.filter(known.is_null()).drop_nulls().unique(maintain_order=True)
            self._spelling_codes[-1:-1] = map(self._code, new)
            self._spellings = pl.Enum([*self._spellings.categories, *new])
            known = cells.cast(self._spellings)
        positions = known.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return np.array(self._spelling_codes, np.int32)[positions]

    def _code(self, tag: str) -> int:
        if (key := name_key(tag)) not in self._codes:
            if self._is_chosen:
                return _UNWANTED
            if self.is_closed:
                raise ValueError(
                    f"has the tag {tag!r} only after its first rows. Name all tags with --columns."
                )
            self._codes[key] = len(self.names)
            self.names.append(tag.strip())
        return self._codes[key]


class LogLines:
    def __init__(self, log: Reader, options: ReadOptions) -> None:
        self._log, self._options, columns = log, options, log.columns
        tag, value = find(columns, options.long or ())
        by_place = {j: x for j, x in enumerate(columns) if j not in (tag, value)}
        if not (others := list(by_place.values())):
            raise ValueError(
                "has no column that says which readings belong together, such as times."
            )
        self._clock, self._tag_name = find_clock(others), columns[tag].name
        self.keys = self._clock.columns if self._clock else [others[0].name]
        """The columns that say which readings belong together."""
        self.key_name = " and ".join(self.keys)
        self.tags = Tags(split_names(options.columns) if log.is_live else ())
        self.numeric: set[int] = set()
        """The tags that have had a number."""
        self._positions: dict[str, int] = {}
        self._refusal: Refusal | None = None
        self._skipped: list[tuple[int, str]] = []
        self.left_out: list[str] = []
        """The columns that differ within a row."""

        parts = filter(None, map(self._readings, log.chunks([value], [tag, *by_place])))
        if (first := next(parts, None)) is None:
            raise ValueError("has no reading with both a tag and a time.")
        self.others = [
            x for x in others if x.name in self.keys or _is_same_within_rows(first, x.name)
        ]
        """The columns that are the same for all readings of a row."""
        self.left_out = [x.name for x in others if x not in self.others]
        self._parts = chain([first._replace(others=first.others.drop(self.left_out))], parts)

    def __iter__(self) -> Iterator[Readings]:
        done = 0.0
        with progress.task("Reading", 1) as advance:
            for readings in self._parts:
                yield readings
                advance(self._log.share_read - done)
                done = self._log.share_read

    def whole_times(self) -> Iterator[Readings]:
        """The readings of a feed, as soon as all of one time have come."""
        waiting: list[Readings] = []
        for arrived in self:
            waiting = [readings := Readings.joined([*waiting, arrived])]
            if not self.tags.is_closed and len(readings.tags) == len(self.tags.names):
                continue  # no tag has come twice, so there may be more
            numbered = _in_arrival_order(readings)
            is_latest = numbered.times == numbered.times[-1]
            if self.tags.is_closed and readings.counts[is_latest].sum() == len(self.tags.names):
                waiting = []
                yield numbered
            elif not is_latest.all():
                waiting = [readings.take(np.flatnonzero(is_latest))]
                yield numbered.take(np.flatnonzero(~is_latest))
        yield from map(_in_arrival_order, waiting)

    def pop_findings(self) -> tuple[Refusal | None, Sequence[tuple[int, str]]]:
        """The first line that did not fit, and those skipped, since the last call."""
        found = self._refusal, self._skipped
        self._refusal, self._skipped = None, []
        return found

    def _readings(self, chunk: Chunk) -> Readings | None:
        self._refusal = self._refusal or chunk.refusal
        self._skipped += chunk.skipped
        if not len(values := self._options.without_marks(chunk.values[:, 0])):
            return None
        names = chunk.carried[self._tag_name].cast(pl.String)
        others, tags = chunk.carried.drop(self._tag_name, *self.left_out), self.tags.codes(names)
        changes = others.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))
        starts = np.append(0, changes.to_series()[1:].arg_true().to_numpy() + 1).astype(int)
        others = others[starts] if len(starts) < len(others) else others
        times, counts = self._times(others), np.diff(starts, append=len(values))

        is_timed, has_value = np.repeat(~np.isnan(times), counts), ~np.isnan(values)
        for row in np.flatnonzero(has_value & ~(is_timed & (tags != _NO_TAG)))[:1].tolist():
            place = f"{chunk.numbered_as} {chunk.numbers[row]}"
            reading = f"the reading {values[row]:g} of {names[row] or 'no tag'}"
            cause = f"{place}: {reading} has no tag or no usable {self.key_name}"
            self._refusal = self._refusal or Refusal(cause)
        is_used = is_timed & (tags >= 0)
        self.numeric.update(np.flatnonzero(np.bincount(tags[is_used & has_value])).tolist())
        if is_used.all():
            return Readings(others, times, counts, tags, values)
        counts = np.add.reduceat(is_used, starts, dtype=int)
        used = Readings(others, times, counts, tags[is_used], values[is_used])
        return used.take(np.flatnonzero(counts)) if counts.any() else None

    def _times(self, others: pl.DataFrame) -> np.ndarray:
        """Without a clock, the keys are numbered as they first occur."""
        if self._clock:
            return self._clock.times(others)
        keys = others[self.keys[0]].cast(pl.String)
        return mapped(keys, lambda key: self._positions.setdefault(key, len(self._positions)))


def _in_arrival_order(readings: Readings) -> Readings:
    """With times that count up at each change, so that a feed's rows keep their order."""
    return readings._replace(times=np.cumsum(np.diff(readings.times, prepend=np.nan) != 0))


def _is_same_within_rows(readings: Readings, name: str) -> bool:
    rows, firsts = readings.rows()
    column = readings.others[name]
    return column[readings.groups].equals(column[firsts[rows]])
