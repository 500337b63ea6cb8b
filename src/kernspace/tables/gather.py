"""A whole table as rows that can be passed over several times, in bounded memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple, Protocol

import numpy as np
import polars as pl

from kernspace.core import progress
from kernspace.rows import disk
from kernspace.rows.blocks import Rows
from kernspace.tables.findings import Findings
from kernspace.tables.formats import Chunk
from kernspace.tables.levels import LevelCodes
from kernspace.tables.pieces import Piece
from kernspace.tables.table import Table

MissingRule = Literal["stop", "drop", "fill", "keep"]
"""What becomes of a row with a missing or bad value. Under the last two it stays, with NaN there
for the model to fill in. Only "keep" lets through a line that does not fit the table at all."""


class Gathered(NamedTuple):
    rows: Rows
    carried: pl.DataFrame
    """The carried columns that were asked for."""


class PieceSummary(NamedTuple):
    """What a piece holds besides its values."""

    n_rows: int
    carried: pl.DataFrame
    findings: Findings


ReadPiece = tuple[np.ndarray, PieceSummary]
PieceReader = Callable[[], ReadPiece]


class Workers(Protocol):
    """Whoever reads the pieces of a table: this process, or a cluster."""

    def summaries(self) -> list[PieceSummary]: ...

    def rows(
        self,
        values_of: Callable[[ReadPiece], np.ndarray],
        lengths: Sequence[int],
        names: Sequence[str],
    ) -> Rows: ...


def usable_chunks(table: Table, missing: MissingRule = "stop") -> Iterator[Chunk]:
    """The chunks that have rows left under the rule for missing values."""
    n_rows = 0
    for chunk in table.chunks():
        chunk = _under_rule(chunk, table.name, missing)
        if len(chunk.values):
            n_rows += len(chunk.values)
            yield chunk
    _require_rows(table, n_rows)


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
        rows = disk.array_rows(values, table.features)
        return Gathered(rows.with_levels(table.levels), pl.concat(parts))

    readers = [partial(read_piece, piece.carrying(carry), missing) for piece in pieces]
    workers = start_workers(readers, table) if start_workers else _ThisProcess(readers)
    if table.is_binary and missing != "drop" and not (carry or table.levels):
        lengths, carried = [len(piece.rows or ()) for piece in pieces], pl.DataFrame()
        _require_rows(table, sum(lengths))
    else:
        lengths, carried = _merged(table, workers.summaries())
    rows = workers.rows(partial(_recoded_values, table.findings.codes), lengths, table.features)
    return Gathered(rows.with_levels(table.levels), carried)


def _merged(table: Table, summaries: Sequence[PieceSummary]) -> tuple[list[int], pl.DataFrame]:
    """The length of each piece, and the carried columns. The table takes in the findings."""
    for summary in summaries:
        table.findings.merge(summary.findings)
    table.report()
    lengths = [summary.n_rows for summary in summaries]
    _require_rows(table, sum(lengths))
    return lengths, pl.concat([x.carried for x in summaries if x.n_rows], how="vertical_relaxed")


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

    def rows(
        self,
        values_of: Callable[[ReadPiece], np.ndarray],
        lengths: Sequence[int],
        names: Sequence[str],
    ) -> Rows:
        def values(read: PieceReader) -> np.ndarray:
            return values_of(read())

        return disk.RereadRows([partial(values, read) for read in self._readers], lengths, names)


def read_piece(piece: Piece, missing: MissingRule) -> ReadPiece:
    features = piece.heading.features
    findings = Findings(features, piece.heading.levels, piece.options)
    chunks = [_under_rule(x, piece.file.name, missing) for x in piece.chunks(findings)]
    if not chunks:
        return np.empty((0, len(features))), PieceSummary(0, pl.DataFrame(), findings)
    values = np.concatenate([x.values for x in chunks]) if chunks[1:] else chunks[0].values
    return values, PieceSummary(len(values), pl.concat(x.carried for x in chunks), findings)


def _recoded_values(codes: Mapping[int, LevelCodes], piece: ReadPiece) -> np.ndarray:
    """Each piece numbers the levels that it meets. These are its values in the table's codes."""
    values, summary = piece
    values = values.copy() if codes else values
    for j, of_table in codes.items():
        values[:, j] = of_table.recoded(values[:, j], summary.findings.codes[j])
    return values


def _under_rule(chunk: Chunk, name: str, missing: MissingRule) -> Chunk:
    if not chunk.problem or missing == "keep":
        return chunk
    if missing == "drop":
        complete = chunk.is_complete
        carried = chunk.carried.filter(complete) if chunk.carried.width else chunk.carried
        return Chunk(chunk.values[complete], carried)
    if chunk.refusal:
        raise ValueError(f"{name}, {chunk.refusal}")
    if missing == "stop":
        raise ValueError(
            f"{name}, {chunk.problem}.\n"
            "Mend it, or leave out such rows with --missing drop or the column with --ignore."
        )
    return chunk


def _require_rows(table: Table, n_rows: int) -> None:
    if not n_rows:
        n_missing = table.findings.n_missing
        emptiest = f" {table.features[n_missing.argmax()]!r} lacks the most." * bool(
            n_missing.any()
        )
        raise ValueError(f"{table.name} has no row with a number in every column.{emptiest}")
