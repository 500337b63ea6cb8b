"""A table set aside whole, to be written out again with its values changed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from kernspace.rows.disk import spooled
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

    def blocks(folder: Path) -> Iterator[np.ndarray]:
        done = 0
        for chunk in (x for x in table.chunks() if len(x.values)):
            held.parts.append((slice(done, done + len(chunk.values)), folder / f"{done}.arrow"))
            chunk.carried.write_ipc(held.parts[-1][1])
            held.n_gaps += int(np.isnan(chunk.values).sum())
            held.first_gap = held.first_gap or chunk.problem
            done += len(chunk.values)
            yield chunk.values
        if not done:
            raise ValueError(f"{table.name} has no rows.")

    with tempfile.TemporaryDirectory() as folder:
        held.values = spooled(blocks(Path(folder)))
        yield held
