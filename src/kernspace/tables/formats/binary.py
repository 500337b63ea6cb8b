"""Formats that know their length and the types of their columns, and the simplest one, .npy."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from kernspace.tables.chunks import CHUNK_VALUES, Chunk
from kernspace.tables.columns.column import Column, unique_names
from kernspace.tables.columns.roles import sample_rows


class BinaryReader:
    """A reader that can give any stretch of its rows."""

    columns: list[Column]
    notes: list[str] = []  # noqa: RUF012 (never added to)
    is_live = False
    share_read = 0.0
    n_rows: int

    def _read(
        self, start: int, count: int, features: Sequence[int], carried: Sequence[int]
    ) -> tuple[np.ndarray, pl.DataFrame]:
        raise NotImplementedError

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        size = max(1, CHUNK_VALUES // len(self.columns))
        for start in range(0, self.n_rows, size):
            self.share_read = min((start + size) / self.n_rows, 1.0)
            yield self.chunk(range(start, start + size), features, carried)

    def chunk(self, rows: range, features: Sequence[int], carried: Sequence[int]) -> Chunk:
        values, rest = self._read(rows.start, len(rows), features, carried)
        return Chunk(values, rest, rows.start + 1 + np.arange(len(values)))


class ArrayReader(BinaryReader):
    """A matrix of numbers, whose columns have no names."""

    def __init__(self, matrix: Callable[[], np.ndarray]) -> None:
        self._matrix = matrix
        self.n_rows, width = (array := matrix()).shape
        first = np.asarray(array[: sample_rows(width)], dtype=np.float64)
        names = unique_names([None] * width)
        self.columns = [Column(name, None, first[:, j]) for j, name in enumerate(names)]

    def _read(
        self, start: int, count: int, features: Sequence[int], carried: Sequence[int]
    ) -> tuple[np.ndarray, pl.DataFrame]:
        rows = np.asarray(self._matrix()[start : start + count])
        rest = pl.DataFrame({self.columns[j].name: rows[:, j].astype(np.float64) for j in carried})
        is_all = list(features) == list(range(rows.shape[1]))
        return np.array(rows if is_all else rows[:, list(features)], np.float64, order="C"), rest


def open_npy(path: Path) -> ArrayReader:
    def mapped() -> np.ndarray:
        """Mapped anew for each chunk, so that the pages already read are let go."""
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError, OverflowError, SyntaxError, TypeError):
            raise ValueError("is not a whole .npy file of numbers.") from None
        if array.ndim not in (1, 2) or array.dtype.kind not in "fiub" or 0 in array.shape[1:]:
            raise ValueError(f"holds {array.dtype} of shape {array.shape}, not a table of numbers.")
        return array if array.ndim == 2 else array[:, None]

    return ArrayReader(mapped)
