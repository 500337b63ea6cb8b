"""What all readers have in common: each knows its columns, and gives its rows in chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from kernspace.rows.values import all_usable, bad_values
from kernspace.tables.columns import Column, unique_names
from kernspace.tables.roles import FIRST_ROWS, SAMPLE_ROWS

CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Chunk:
    values: np.ndarray
    """Rows x features, as float64, with NaN for each missing or bad value."""
    carried: pl.DataFrame
    problem: str | None = None
    """The place and cause of the first NaN."""
    refusal: str | None = None
    """The first line that is no row of the table at all, with advice. Its values are all NaN."""
    skipped: Sequence[tuple[int, str]] = ()
    """The lines that were passed over, each with its kind."""

    @property
    def is_complete(self) -> np.ndarray:
        """For each row, whether it has all of its values."""
        if self.problem is None:
            return np.ones(len(self.values), dtype=bool)
        return ~np.isnan(self.values).any(axis=1)


class Reader(Protocol):
    notes: list[str]
    is_live: bool

    @property
    def columns(self) -> list[Column]: ...

    @property
    def share_read(self) -> float: ...

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]: ...


class BinaryReader:
    """A format that knows its length and the types of its columns."""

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
        if all_usable(values):  # which spares reading the columns' first values
            return Chunk(values, rest)
        return checked_chunk(values, rest, [self.columns[j].name for j in features], rows.start)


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


def checked_chunk(
    values: np.ndarray, carried: pl.DataFrame, names: Sequence[str], n_before: int
) -> Chunk:
    """A chunk of values that may be bad, which follows `n_before` rows."""
    if all_usable(values) or not (is_bad := bad_values(values)).any():
        return Chunk(values, carried)
    row, column = divmod(int(is_bad.argmax()), len(names))
    values[is_bad] = np.nan
    place = f"row {n_before + row + 1}, column {names[column]!r}"
    return Chunk(values, carried, f"{place}: no usable value")


def sample_rows(n_columns: int) -> int:
    """How many rows of a binary table settle the roles of its columns."""
    return min(max(2**17 // n_columns, FIRST_ROWS), SAMPLE_ROWS)
