"""A whole table as rows that can be passed over several times, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple, Protocol

import numpy as np
import polars as pl

from kernspace.core import progress
from kernspace.rows import disk
from kernspace.rows.blocks import Rows
from kernspace.tables.formats import Chunk
from kernspace.tables.pieces import Piece
from kernspace.tables.table import Table

MissingRule = Literal["stop", "drop", "keep"]
"""What becomes of a row with a missing or bad value. One that is kept has NaN there."""


class Gathered(NamedTuple):
    rows: Rows
    carried: pl.DataFrame
    """The carried columns that were asked for."""


class PieceSummary(NamedTuple):
    """What a piece holds besides its values."""

    n_rows: int
    n_dropped: int
    carried: pl.DataFrame


PieceReader = Callable[[], tuple[np.ndarray, PieceSummary]]


class Workers(Protocol):
    """Whoever reads the pieces of a table: this process, or a cluster."""

    def summaries(self) -> list[PieceSummary]: ...

    def rows(self, lengths: Sequence[int], names: Sequence[str]) -> Rows: ...


def usable_chunks(table: Table, missing: MissingRule = "stop") -> Iterator[Chunk]:
    """The chunks that have rows left under the rule for missing values."""
    n_rows = 0
    for chunk in table.chunks():
        chunk = _under_rule(chunk, table.name, missing)
        if len(chunk.values):
            n_rows += len(chunk.values)
            yield chunk
    _require_rows(table, n_rows)


def complete_chunks(table: Table, *, drop: bool = False) -> Iterator[Chunk]:
    """Chunks with no gaps: an incomplete row is an error, unless such rows are to be dropped."""
    return usable_chunks(table, "drop" if drop else "stop")


def spooled_values(
    table: Table, missing: MissingRule, visit: Callable[[Chunk], None]
) -> np.ndarray:
    """All values, in memory or in a mapped temporary file. `visit` sees each chunk on the way."""

    def blocks() -> Iterator[np.ndarray]:
        for chunk in usable_chunks(table, missing):
            visit(chunk)
            yield chunk.values

    return disk.spooled(blocks())


def gather(
    table: Table,
    missing: MissingRule = "stop",
    carry: Sequence[str] = (),
    start_workers: Callable[[Sequence[PieceReader], Table], Workers] | None = None,
) -> Gathered:
    """Read a table for a fit, with the carried columns in `carry`.

    Text is slow to parse, so it is read once. A large binary table is read again for each pass,
    and so are the pieces of any table for which `start_workers` gives other workers.
    """
    pieces = table.pieces() if start_workers or table.is_binary else []
    n_values = sum(len(piece.rows or ()) for piece in pieces) * len(table.features)
    if not start_workers and 8 * n_values <= disk.MOST_BYTES_IN_MEMORY:
        parts: list[pl.DataFrame] = []
        values = spooled_values(table, missing, lambda x: parts.append(x.carried[:, list(carry)]))
        return Gathered(disk.array_rows(values, table.features), pl.concat(parts))

    readers = [partial(read_piece, piece.carrying(carry), missing) for piece in pieces]
    workers = start_workers(readers, table) if start_workers else _ThisProcess(readers)
    if table.is_binary and missing != "drop" and not carry:
        summaries = [PieceSummary(len(piece.rows or ()), 0, pl.DataFrame()) for piece in pieces]
    else:
        summaries = workers.summaries()
    lengths = [summary.n_rows for summary in summaries]
    _require_rows(table, sum(lengths))
    table.n_incomplete = sum(summary.n_dropped for summary in summaries)
    carried = pl.concat([x.carried for x in summaries if x.n_rows], how="vertical_relaxed")
    return Gathered(workers.rows(lengths, table.features), carried)


class _ThisProcess:
    def __init__(self, readers: Sequence[PieceReader]) -> None:
        self._readers = readers

    def summaries(self) -> list[PieceSummary]:
        summaries = []
        with progress.task("Reading", len(self._readers)) as advance:
            for read in self._readers:
                summaries.append(read()[1])
                advance(1)
        return summaries

    def rows(self, lengths: Sequence[int], names: Sequence[str]) -> Rows:
        return disk.RereadRows([partial(_values_of, x) for x in self._readers], lengths, names)


def _values_of(read: PieceReader) -> np.ndarray:
    return read()[0]


def read_piece(piece: Piece, missing: MissingRule) -> tuple[np.ndarray, PieceSummary]:
    n_read, chunks = 0, []
    for chunk in piece.chunks():
        n_read += len(chunk.values)
        chunks.append(_under_rule(chunk, piece.file.name, missing))
    if not chunks:
        return np.empty((0, len(piece.heading.features))), PieceSummary(0, 0, pl.DataFrame())
    values = np.concatenate([x.values for x in chunks]) if chunks[1:] else chunks[0].values
    carried = pl.concat(x.carried for x in chunks)
    return values, PieceSummary(len(values), n_read - len(values), carried)


def _under_rule(chunk: Chunk, name: str, missing: MissingRule) -> Chunk:
    if not chunk.problem or missing == "keep":
        return chunk
    if missing == "stop":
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
