"""The lines of a log as readings, each with a time, a tag and a value, put in time order."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from kernspace.core import progress
from kernspace.tables.cells import mapped
from kernspace.tables.chunks import Chunk, Reader, Refusal
from kernspace.tables.columns.clock import find_clock
from kernspace.tables.columns.column import find, split_names
from kernspace.tables.columns.roles import name_key
from kernspace.tables.options import ReadOptions

TIME, TAG, VALUE = "\0time", "\0tag", "\0value"  # no column of a user's has such a name

_GROUP_READINGS = 2**14
_BLOCK_GROUPS = 32


class Readings:
    """Frames of TIME, the code of the TAG, its VALUE, and the columns `beside` them."""

    def __init__(self, log: Reader, options: ReadOptions) -> None:
        self._log, self._options, columns = log, options, log.columns
        tag, value = find(columns, options.long or ())
        others = [j for j in range(len(columns)) if j not in (tag, value)]
        if not others:
            raise ValueError(
                "has no column that says which readings belong together, such as times."
            )
        self._clock = find_clock([columns[j] for j in others])
        self.keys = self._clock.columns if self._clock else [columns[others[0]].name]
        self.key_name, self._tag_name = " and ".join(self.keys), columns[tag].name
        self.tags: list[str] = []
        self.numeric: set[int] = set()
        """The tags that have had a number."""
        self._codes: dict[str, int] = {}
        self._positions: dict[str, int] = {}
        self._refusal: Refusal | None = None
        self._skipped: list[tuple[int, str]] = []
        self._is_closed = self._is_chosen = False
        if log.is_live and options.columns:
            for name in split_names(options.columns):
                self._code(name)
            self._is_closed = self._is_chosen = True

        self._frames = filter(len, map(self._frame, log.chunks([value], [tag, *others])))
        first = next(self._frames, pl.DataFrame())
        beside = [columns[j] for j in others if len(first)]
        self.beside = [x for x in beside if x.name in self.keys or _is_of_row(first, x.name)]
        """The columns that are the same for all readings of a row."""
        self.left_out = [x.name for x in beside if x not in self.beside]
        self._frames = filter(len, chain([first], self._frames))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        done = 0.0
        with progress.task("Reading", 1) as advance:
            for frame in self._frames:
                yield frame.drop(self.left_out)
                advance(self._log.share_read - done)
                done = self._log.share_read

    def whole_times(self) -> Iterator[pl.DataFrame]:
        """The readings of a feed, as soon as all of one time have come."""
        waiting = pl.DataFrame()
        for frame in self:
            waiting = pl.concat([waiting, frame]) if len(waiting) else frame
            if not self._is_closed and not waiting[TAG].is_duplicated().any():
                continue  # there may be more tags
            times = waiting[TIME].rle_id()
            n_latest = int((times == times[-1]).sum())
            is_whole = self._is_closed and n_latest == len(self.tags)
            if n_ready := len(waiting) - n_latest * (not is_whole):
                yield waiting[:n_ready]
                waiting = waiting[n_ready:]
        if len(waiting):
            yield waiting

    def close_tags(self) -> None:
        """The table's columns are settled."""
        self._is_closed = True

    def take_remarks(self) -> tuple[Refusal | None, Sequence[tuple[int, str]]]:
        """The first line that did not fit, and those skipped, since the last call."""
        remarks = self._refusal, self._skipped
        self._refusal, self._skipped = None, []
        return remarks

    def _frame(self, chunk: Chunk) -> pl.DataFrame:
        self._refusal = self._refusal or chunk.refusal
        self._skipped += chunk.skipped
        if not len(values := self._options.without_marks(chunk.values[:, 0])):
            return pl.DataFrame()
        names = chunk.carried[self._tag_name].cast(pl.String)
        times, tags = self._times(chunk.carried), mapped(names, self._code)
        is_placed = ~np.isnan(times) & ~np.isnan(tags)
        for row in np.flatnonzero(~is_placed & ~np.isnan(values))[:1].tolist():
            place = f"{chunk.numbered_as} {chunk.numbers[row]}"
            reading = f"the reading {values[row]:g} of {names[row] or 'no tag'}"
            cause = f"{place}: {reading} has no tag or no usable {self.key_name}"
            self._refusal = self._refusal or Refusal(cause)
        tags = np.nan_to_num(tags, nan=-1).astype(np.int32)
        is_used = is_placed & (tags >= 0)
        self.numeric.update(np.flatnonzero(np.bincount(tags[is_used & ~np.isnan(values)])).tolist())
        own = pl.DataFrame({TIME: times, TAG: tags, VALUE: values})
        frame = own.hstack(chunk.carried.drop(self._tag_name))
        return frame if is_used.all() else frame.filter(is_used)

    def _times(self, carried: pl.DataFrame) -> np.ndarray:
        """Without a clock, the keys are numbered as they first occur."""
        keys = carried[self.keys]
        is_new = keys.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
        starts = np.union1d([0], is_new.arg_true().to_numpy()).astype(int)
        if self._clock:
            times = self._clock.times(keys[starts])
        else:
            times = mapped(keys[starts].to_series().cast(pl.String), self._position)
        return np.repeat(times, np.diff(starts, append=len(keys)))

    def _position(self, key: str) -> int:
        return self._positions.setdefault(key, len(self._positions))

    def _code(self, tag: str) -> float:
        if (key := name_key(tag)) not in self._codes:
            if self._is_chosen:
                return -1
            if self._is_closed:
                raise ValueError(
                    f"has the tag {tag!r} only after its first rows. Name all tags with --columns."
                )
            self._codes[key] = len(self.tags)
            self.tags.append(tag.strip())
        return self._codes[key]


def in_time_order(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """All readings, sorted by way of temporary files, in blocks that each hold whole times."""
    with tempfile.TemporaryDirectory() as folder:
        ranges: dict[Path, tuple[float, float]] = {}
        marks = []
        for frame in map(_sorted, frames):
            path = Path(folder, f"{len(ranges)}.parquet")
            frame.write_parquet(path, compression="uncompressed", row_group_size=_GROUP_READINGS)
            ranges[path] = frame[TIME][0], frame[TIME][-1]
            marks += frame[TIME].gather_every(_GROUP_READINGS).to_list()
        bounds = sorted({*sorted(marks)[::_BLOCK_GROUPS], np.inf})
        for start, stop in pairwise(bounds):
            paths = [x for x, (first, last) in ranges.items() if first < stop and last >= start]
            within = pl.col(TIME).is_between(start, stop, closed="left")
            yield _sorted(pl.scan_parquet(paths, glob=False).filter(within).collect())


def row_numbers(block: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """The readings in the order of their rows, and the row of each.

    There is a row for each time. A tag's second reading at one time goes into a second row.
    """
    times, tags = block[TIME].to_numpy(), block[TAG].to_numpy()
    rows = np.cumsum(np.diff(times, prepend=times[0]) != 0)
    cells = rows * (tags.max() + 1) + tags
    if (np.diff(cells) > 0).all() or np.diff(np.sort(cells)).all():
        return block, rows
    repeats = pl.DataFrame({"cell": cells}).select(pl.int_range(pl.len()).over("cell"))
    keys = rows * len(rows) + repeats.to_series().to_numpy()
    order = np.argsort(keys, kind="stable")
    return block[order], np.cumsum(np.diff(keys[order], prepend=keys.min()) != 0)


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    return frame if frame[TIME].is_sorted() else frame.sort(TIME, maintain_order=True)


def _is_of_row(readings: pl.DataFrame, name: str) -> bool:
    block, rows = row_numbers(_sorted(readings))
    return pl.DataFrame({TIME: rows, name: block[name]}).n_unique() == rows[-1] + 1
