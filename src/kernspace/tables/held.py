"""A table set aside whole, to be written out again with its values changed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from kernspace.tables.chunks import Chunk
from kernspace.tables.gather import spooled_values
from kernspace.tables.table import Table


@dataclass
class HeldTable:
    values: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """With NaN for each missing or bad value."""
    parts: list[tuple[slice, Path]] = field(default_factory=list)
    n_gaps: int = 0
    first_gap: str | None = None

    def carried(self) -> Iterator[tuple[slice, pl.DataFrame]]:
        """The columns that are not features, a stretch of rows at a time."""
        for span, path in self.parts:
            yield span, pl.read_ipc(path.read_bytes())


@contextmanager
def holding(table: Table) -> Iterator[HeldTable]:
    """Read all of a table. What would not stay small waits in temporary files."""
    held = HeldTable()

    def set_aside(chunk: Chunk) -> None:
        start = held.parts[-1][0].stop if held.parts else 0
        held.parts.append((slice(start, start + len(chunk.values)), Path(folder, f"{start}.arrow")))
        chunk.carried.write_ipc(held.parts[-1][1])
        held.n_gaps += int(np.isnan(chunk.values).sum())
        held.first_gap = held.first_gap or chunk.problem

    with tempfile.TemporaryDirectory() as folder:
        held.values = spooled_values(table, "keep", set_aside)
        yield held
