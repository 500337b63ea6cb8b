"""One reader per table format. Each knows its columns, and gives its rows in chunks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from kernspace.rows.values import all_usable, bad_values
from kernspace.tables.columns import Column, unique_names

FIRST_ROWS = 200
_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Chunk:
    values: np.ndarray
    """Rows x features, as float64, with NaN for each missing or bad value."""
    carried: pl.DataFrame
    problem: str | None = None
    """The place and cause of the first NaN."""

    @property
    def is_complete(self) -> np.ndarray:
        """For each row, whether it has all of its values."""
        if self.problem is None:
            return np.ones(len(self.values), dtype=bool)
        return ~np.isnan(self.values).any(axis=1)


class Reader(Protocol):
    notes: list[str]

    @property
    def columns(self) -> list[Column]: ...

    @property
    def share_read(self) -> float: ...

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]: ...


class BinaryReader:
    """A format that knows its length and the types of its columns."""

    columns: list[Column]
    notes: list[str] = []  # noqa: RUF012 (never added to)
    share_read = 0.0
    n_rows: int

    def _read(
        self, start: int, count: int, features: Sequence[int], carried: Sequence[int]
    ) -> tuple[np.ndarray, pl.DataFrame]:
        raise NotImplementedError

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        size = max(1, _CHUNK_VALUES // len(self.columns))
        for start in range(0, self.n_rows, size):
            self.share_read = min((start + size) / self.n_rows, 1.0)
            yield self.chunk(range(start, start + size), features, carried)

    def chunk(self, rows: range, features: Sequence[int], carried: Sequence[int]) -> Chunk:
        values, rest = self._read(rows.start, len(rows), features, carried)
        if all_usable(values) or not (bad := bad_values(values)).any():
            return Chunk(values, rest)
        row, column = np.argwhere(bad)[0]
        values[bad] = np.nan
        name = self.columns[features[column]].name
        return Chunk(values, rest, f"row {rows[row] + 1}, column {name!r}: no usable value")


class NpyReader(BinaryReader):
    def __init__(self, path: Path) -> None:
        self._path = path
        array = self._mapped()
        self.n_rows = len(array)
        names = unique_names([None] * array.shape[1])
        first = np.asarray(array[:FIRST_ROWS], dtype=np.float64)
        self.columns = [Column(name, None, first[:, j]) for j, name in enumerate(names)]

    def _mapped(self) -> np.ndarray:
        """Mapped anew for each chunk, so that the pages already read are let go."""
        try:
            array = np.lib.format.open_memmap(self._path, mode="r")
        except (ValueError, EOFError, OverflowError, SyntaxError, TypeError):
            raise ValueError("is not a whole .npy file of numbers.") from None
        if array.ndim not in (1, 2) or array.dtype.kind not in "fiub" or 0 in array.shape[1:]:
            raise ValueError(f"holds {array.dtype} of shape {array.shape}, not a table of numbers.")
        return array if array.ndim == 2 else array[:, None]

    def _read(
        self, start: int, count: int, features: Sequence[int], carried: Sequence[int]
    ) -> tuple[np.ndarray, pl.DataFrame]:
        rows = np.asarray(self._mapped()[start : start + count])
        rest = pl.DataFrame({self.columns[j].name: rows[:, j].astype(np.float64) for j in carried})
        is_all = list(features) == list(range(rows.shape[1]))
        return np.array(rows if is_all else rows[:, features], np.float64, order="C"), rest


class ParquetReader(BinaryReader):
    def __init__(self, path: Path, constants: Mapping[str, str] | None = None) -> None:
        """`constants` are added as columns of text, unless the file has them."""
        path.stat()
        with self._own_errors():
            scan = pl.scan_parquet(path.resolve(), glob=False)
            self.n_rows = scan.select(pl.len()).collect().item()
            own = scan.collect_schema()
            self._scan = scan.with_columns(
                pl.lit(text).alias(name)
                for name, text in (constants or {}).items()
                if name not in own
            )

    @cached_property
    def columns(self) -> list[Column]:  # type: ignore[override]
        with self._own_errors():
            first = self._scan.head(FIRST_ROWS).collect()
        return [
            Column(x.name, x.name, x.cast(pl.Float64).to_numpy() if x.dtype.is_numeric() else None)
            for x in first
        ]

    def _read(
        self, start: int, count: int, features: Sequence[int], carried: Sequence[int]
    ) -> tuple[np.ndarray, pl.DataFrame]:
        with self._own_errors():
            frame = self._scan.slice(start, count).select(pl.nth(*features, *carried)).collect()
            values = frame[:, : len(features)].cast(pl.Float64, strict=False)
        return values.to_numpy(order="c", writable=True), frame[:, len(features) :]

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"is not a readable Parquet file: {cause}") from None
