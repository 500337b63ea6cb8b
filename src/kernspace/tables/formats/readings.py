"""The readings of a log, each with a time, a tag and a value, and how they are put into rows."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import polars as pl

_SEGMENT_READINGS = 2**14
_BLOCK_SEGMENTS = 32


class Readings(NamedTuple):
    """In groups that share a time and all other columns, which are stored once for each group."""

    others: pl.DataFrame
    """The other columns, with a row for each group."""
    times: np.ndarray
    counts: np.ndarray
    """The number of readings in each group."""
    tags: np.ndarray
    """The code of each reading's tag."""
    values: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> "Readings":
        frames, *arrays = zip(*parts, strict=True)
        return cls(pl.concat(frames), *map(np.concatenate, arrays))

    @property
    def groups(self) -> np.ndarray:
        """The group of each reading."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def take(self, groups: np.ndarray) -> "Readings":
        """These groups, in this order."""
        counts = self.counts[groups]
        shifts = np.cumsum(self.counts)[groups] - np.cumsum(counts)
        own = np.repeat(shifts, counts) + np.arange(counts.sum())
        others, times = self.others[groups], self.times[groups]
        return Readings(others, times, counts, self.tags[own], self.values[own])

    def between(self, start: int, stop: int) -> "Readings":
        """The groups from `start` up to `stop`."""
        counts, before = self.counts[start:stop], self.counts[:start].sum()
        own = slice(before, before + counts.sum())
        others, times = self.others[int(start) : int(stop)], self.times[start:stop]
        return Readings(others, times, counts, self.tags[own], self.values[own])

    def in_time_order(self) -> "Readings":
        is_sorted = (np.diff(self.times) >= 0).all()
        return self if is_sorted else self.take(np.argsort(self.times, kind="stable"))

    def segments(self) -> Iterator["Readings"]:
        """Whole groups, with about `_SEGMENT_READINGS` readings at a time."""
        marks = np.arange(0, len(self.tags), _SEGMENT_READINGS)
        starts = np.unique(np.searchsorted(np.cumsum(self.counts), marks, side="right"))
        return starmap(self.between, pairwise([*starts, len(self.counts)]))

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The row of each reading, and the first group of each row.

        There is a row for each time. A tag's second reading at one time goes into a second row.
        """
        _, firsts, ranks = np.unique(self.times, return_index=True, return_inverse=True)
        rows = np.repeat(ranks, self.counts)
        cells = rows * (self.tags.max() + 1) + self.tags
        if (np.diff(cells) > 0).all() or np.diff(np.sort(cells)).all():
            return rows, firsts
        repeats = pl.DataFrame({"cell": cells}).select(pl.int_range(pl.len()).over("cell"))
        keys = rows * len(rows) + repeats.to_series().to_numpy()
        _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
        return rows, self.groups[firsts]


def by_spans_of_time(parts: Iterable[Readings]) -> Iterator[Readings]:
    """All readings, by way of a temporary file, in blocks that follow one another in time."""
    with tempfile.TemporaryFile() as file:
        stored = []
        for segment in (x for part in parts for x in part.in_time_order().segments()):
            stored.append((segment.times[0], segment.times[-1], file.tell()))
            pickle.dump(segment, file, pickle.HIGHEST_PROTOCOL)
        firsts, lasts, offsets = map(np.array, zip(*stored, strict=True))
        for start, stop in pairwise([*np.unique(np.sort(firsts)[::_BLOCK_SEGMENTS]), np.inf]):
            found = []
            for offset in offsets[(firsts < stop) & (lasts >= start)].tolist():
                file.seek(offset)
                segment = pickle.load(file)
                found.append(segment.between(*np.searchsorted(segment.times, [start, stop])))
            yield Readings.joined(found)
