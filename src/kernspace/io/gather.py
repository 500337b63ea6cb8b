"""A whole table as rows that can be passed over several times, in bounded memory."""

import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from kernspace.core.rows import ArrayRows
from kernspace.io.formats import Chunk
from kernspace.io.tables import Table

_MOST_BYTES_IN_MEMORY = 2**28


class Gathered(NamedTuple):
    rows: ArrayRows
    carried: pl.DataFrame
    """The carried columns that were asked for."""


def complete_chunks(table: Table, *, drop: bool = False) -> Iterator[Chunk]:
    """Chunks with no gaps: an incomplete row is an error, unless such rows are to be dropped."""
    n_rows = 0
    for chunk in table.chunks():
        if chunk.problem and not drop:
            raise ValueError(
                f"{table.name}, {chunk.problem}.\n"
                "Mend it, or leave out such rows with --missing drop or the column with --ignore."
            )
        if chunk.problem:
            complete = chunk.is_complete
            carried = chunk.carried.filter(complete) if chunk.carried.width else chunk.carried
            chunk = Chunk(chunk.values[complete], carried)
        if len(chunk.values):
            n_rows += len(chunk.values)
            yield chunk
    if not n_rows:
        raise ValueError(f"{table.name} has no row with a number in every column.")


def gather(table: Table, *, drop: bool = False, carry: Sequence[str] = ()) -> Gathered:
    """Parse the table once. A large one goes to a temporary file, which is mapped."""
    carried = []

    def blocks() -> Iterator[np.ndarray]:
        for chunk in complete_chunks(table, drop=drop):
            carried.append(chunk.carried[:, list(carry)] if carry else pl.DataFrame())
            yield chunk.values

    values = _joined(blocks(), len(table.features))
    return Gathered(ArrayRows(values, table.features), pl.concat(carried))


def _joined(blocks: Iterator[np.ndarray], width: int) -> np.ndarray:
    # Pages of an empty array cost nothing until they are written.
    held, count = np.empty((_MOST_BYTES_IN_MEMORY // (8 * width), width)), 0
    for block in blocks:
        if count + len(block) > len(held):
            break
        held[count : count + len(block)] = block
        count += len(block)
    else:
        return held[:count]
    with tempfile.TemporaryFile() as file:
        held[:count].tofile(file)
        del held
        block.tofile(file)
        for block in blocks:
            block.tofile(file)
        file.flush()
        return np.memmap(file, np.float64, mode="r").reshape(-1, width)
