"""The readings of a log, each with a time, a tag and a value, and how they are put into rows."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from kernspace.tables.output import parquet_errors, scan_parquet

_MARKED_READINGS = 2**14
_BLOCK_MARKS = 32  # a block has about this many times as many readings
_ARRAYS = ("times", "starts", "tags", "values")


class Readings(NamedTuple):
    """In groups that share a time and all other columns, which are stored once for each group."""

    beside: pl.DataFrame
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
        beside, times = self.beside[groups], self.times[groups]
        return Readings(beside, times, counts, self.tags[own], self.values[own])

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
    """All readings, by way of temporary files, in blocks that follow one another in time."""
    with tempfile.TemporaryDirectory() as folder:
        stored = [_StoredReadings(x, Path(folder, str(at))) for at, x in enumerate(parts)]
        marks = sorted(mark for part in stored for mark in part.marks)
        for start, stop in pairwise(sorted({*marks[::_BLOCK_MARKS], np.inf})):
            found = [x for x in stored if x.marks[0] < stop and x.last_time >= start]
            yield Readings.joined([part.between(start, stop) for part in found])


class _StoredReadings:
    """In time order, in a folder of their own."""

    def __init__(self, readings: Readings, folder: Path) -> None:
        if (np.diff(readings.times) < 0).any():
            readings = readings.take(np.argsort(readings.times, kind="stable"))
        beside, times, counts, tags, values = readings
        starts = np.concatenate([[0], np.cumsum(counts)])
        marked = np.searchsorted(starts, np.arange(0, len(tags), _MARKED_READINGS), side="right")
        self.marks: list[float] = times[marked - 1].tolist()
        """The times of the first reading, and of others at even intervals."""
        self.last_time, self._folder = times[-1], folder
        folder.mkdir()
        for name, array in zip(_ARRAYS, (times, starts, tags, values), strict=True):
            np.save(folder / name, array)
        with parquet_errors(folder):
            beside.write_parquet(
                folder / "beside",
                compression="uncompressed",
                statistics=False,
                row_group_size=_MARKED_READINGS,
            )

    def between(self, start: float, stop: float) -> Readings:
        times, starts, tags, values = (
            np.load(self._folder / f"{name}.npy", mmap_mode="r") for name in _ARRAYS
        )
        first, end = np.searchsorted(times, [start, stop]).tolist()
        beside = scan_parquet(self._folder / "beside").slice(first, end - first).collect()
        own, counts = slice(starts[first], starts[end]), np.diff(starts[first : end + 1])
        return Readings(beside, times[first:end], counts, tags[own], values[own])
