"""A whole table as rows that can be passed over several times, in bounded memory."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from kernspace.core import progress
from kernspace.rows import disk
from kernspace.rows.blocks import Rows
from kernspace.tables.formats import Chunk
from kernspace.tables.pieces import Piece
from kernspace.tables.table import Table


class Gathered(NamedTuple):
    rows: Rows
    carried: pl.DataFrame
    """The carried columns that were asked for."""


class Tally(NamedTuple):
    """What a piece holds besides its values."""

    n_complete: int
    n_dropped: int
    carried: pl.DataFrame


def complete_chunks(table: Table, *, drop: bool = False) -> Iterator[Chunk]:
    """Chunks with no gaps: an incomplete row is an error, unless such rows are to be dropped."""
    n_rows = 0
    for chunk in table.chunks():
        chunk = _completed(chunk, table.name, drop)
        if len(chunk.values):
            n_rows += len(chunk.values)
            yield chunk
    _require_rows(table, n_rows)


def gather(table: Table, *, drop: bool = False, carry: Sequence[str] = ()) -> Gathered:
    """A small table is held in memory, and a large binary one is read again for each pass.

    Text is slow to parse, so a large text table goes to a temporary file, which is mapped.
    """
    pieces = table.pieces() if table.is_binary else []
    n_values = sum(len(piece.rows or ()) for piece in pieces) * len(table.features)
    if 8 * n_values > disk.MOST_BYTES_IN_MEMORY:
        return _reread(table, pieces, drop, carry)
    carried = []

    def blocks() -> Iterator[np.ndarray]:
        for chunk in complete_chunks(table, drop=drop):
            carried.append(chunk.carried[:, list(carry)] if carry else pl.DataFrame())
            yield chunk.values

    return Gathered(disk.array_rows(disk.spooled(blocks()), table.features), pl.concat(carried))


def read_piece(piece: Piece, drop: bool, carry: Sequence[str] = ()) -> tuple[np.ndarray, Tally]:
    """The complete rows of a piece."""
    n_read, chunks = 0, []
    for chunk in piece.carrying(carry).chunks():
        n_read += len(chunk.values)
        chunks.append(_completed(chunk, piece.file.name, drop))
    if not chunks:
        return np.empty((0, len(piece.heading.features))), Tally(0, 0, pl.DataFrame())
    values = np.concatenate([x.values for x in chunks]) if chunks[1:] else chunks[0].values
    return values, Tally(len(values), n_read - len(values), pl.concat(x.carried for x in chunks))


def piece_values(piece: Piece, drop: bool) -> np.ndarray:
    return read_piece(piece, drop)[0]


def tallies_unread(pieces: Sequence[Piece]) -> list[Tally]:
    """The tallies of binary pieces from which nothing is dropped or carried."""
    return [Tally(len(piece.rows or ()), 0, pl.DataFrame()) for piece in pieces]


def summed_up(table: Table, tallies: Sequence[Tally]) -> tuple[list[int], pl.DataFrame]:
    """The length of each piece, and the carried columns. The table learns what was dropped."""
    lengths = [tally.n_complete for tally in tallies]
    _require_rows(table, sum(lengths))
    table.n_incomplete = sum(tally.n_dropped for tally in tallies)
    carried = [tally.carried for tally in tallies if tally.n_complete]
    return lengths, pl.concat(carried, how="vertical_relaxed")


def _reread(table: Table, pieces: list[Piece], drop: bool, carry: Sequence[str]) -> Gathered:
    tallies = tallies_unread(pieces)
    if drop or carry:
        with progress.task("Reading", len(pieces)) as advance:
            for at, piece in enumerate(pieces):
                tallies[at] = read_piece(piece, drop, carry)[1]
                advance(1)
    lengths, carried = summed_up(table, tallies)
    readers = [partial(piece_values, piece, drop) for piece in pieces]
    return Gathered(disk.RereadRows(readers, lengths, table.features), carried)


def _completed(chunk: Chunk, name: str, drop: bool) -> Chunk:
    if not chunk.problem:
        return chunk
    if not drop:
        raise ValueError(
            f"{name}, {chunk.problem}.\n"
            "Mend it, or leave out such rows with --missing drop or the column with --ignore."
        )
    complete = chunk.is_complete
    carried = chunk.carried.filter(complete) if chunk.carried.width else chunk.carried
    return Chunk(chunk.values[complete], carried)


def _require_rows(table: Table, n_rows: int) -> None:
    if not n_rows:
        raise ValueError(f"{table.name} has no row with a number in every column.")
