"""A table set aside whole, to be written out again with its values changed."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import IO

import polars as pl

from kernspace.tables.chunks import Chunk
from kernspace.tables.gather import spooled_values
from kernspace.tables.table import Table


class HeldTable:
    """The values of a table, with NaN for each missing or bad one, and its carried columns."""

    def __init__(self, table: Table, file: IO[bytes]) -> None:
        self._file, self._sizes = file, list[int]()
        self.first_gap: str | None = None
        self.values = spooled_values(table, "keep", self._set_aside)
        self.n_gaps = int(table.findings.n_missing.sum())

    def carried(self) -> Iterator[tuple[slice, pl.DataFrame]]:
        """The columns that are not features, a stretch of rows at a time."""
        self._file.seek(0)
        for start, stop in pairwise(accumulate(self._sizes, initial=0)):
            yield slice(start, stop), pickle.load(self._file)

    def _set_aside(self, chunk: Chunk) -> None:
        pickle.dump(chunk.carried, self._file)
        self._sizes.append(len(chunk.values))
        self.first_gap = self.first_gap or chunk.problem


@contextmanager
def holding(table: Table) -> Iterator[HeldTable]:
    """Read all of a table. What would not stay small waits in temporary files."""
    with tempfile.TemporaryFile() as file:
        yield HeldTable(table, file)
