"""A whole table as rows that can be passed over several times, in bounded memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from kernspace.core import progress
from kernspace.rows import disk
from kernspace.rows.blocks import Rows
from kernspace.tables.chunks import Chunk
from kernspace.tables.columns.levels import LevelCodes
from kernspace.tables.findings import Findings
from kernspace.tables.pieces import Piece
from kernspace.tables.row_numbers import RowNumbers
from kernspace.tables.table import Table

MissingRule = Literal["stop", "drop", "fill", "keep"]
"""What becomes of a row with a missing or bad value. Under the last two it stays, with NaN there
for the model to fill in. Only "keep" lets through a row with too few or too many cells."""


class Gathered(NamedTuple):
    rows: Rows
    carried: pl.DataFrame
    """The carried columns that were asked for."""


class PieceSummary(NamedTuple):
    """What a piece holds besides its values."""

    n_rows: int
    carried: pl.DataFrame
    findings: Findings
    numbers: RowNumbers


ReadPiece = tuple[np.ndarray, PieceSummary]
PieceReader = Callable[[], ReadPiece]


class Workers:
    """Reads the pieces of a table in this process. A subclass hands them to a cluster."""

    def __init__(self, readers: Sequence[PieceReader], table: Table) -> None:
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
        return disk.RereadRows(lambda at: values_of(self._readers[at]()), lengths, names)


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
    cluster: type[Workers] | None = None,
) -> Gathered:
    """Read a table for a fit, with the carried columns in `carry`.

    Text is slow to parse, so it is read once. A large binary table is read again for each pass,
    and so are the pieces of any table that is read on a `cluster`.
    """
    pieces = table.pieces() if cluster or table.is_binary else []
    n_values = sum(len(piece.rows or ()) for piece in pieces) * len(table.features)
    if not cluster and 8 * n_values <= disk.MOST_BYTES_IN_MEMORY:
        return _gather_once(table, missing, carry)

    readers = [partial(read_piece, piece.carrying(carry), missing) for piece in pieces]
    workers = (cluster or Workers)(readers, table)
    if table.is_binary and missing == "stop" and not (carry or table.levels):
        summaries = list(map(_summary_unread, pieces))  # which saves a pass
    else:
        summaries = workers.summaries()
    numbers = RowNumbers()
    for piece, summary in zip(pieces, summaries, strict=True):
        table.findings.merge(summary.findings)
        numbers.extend(summary.numbers, f"{piece.file.name}, " * (len(table.files) > 1))
    table.report()
    lengths = [summary.n_rows for summary in summaries]
    _require_rows(table, sum(lengths))
    rows = workers.rows(partial(_recoded_values, table.findings.codes), lengths, table.features)
    carried = pl.concat([x.carried for x in summaries if x.n_rows], how="vertical_relaxed")
    return Gathered(rows.with_levels(table.levels).labelled(numbers.label), carried)


def _gather_once(table: Table, missing: MissingRule, carry: Sequence[str]) -> Gathered:
    parts: list[pl.DataFrame] = []
    numbers = RowNumbers()

    def visit(chunk: Chunk) -> None:
        parts.append(chunk.carried[:, list(carry)])
        numbers.add(chunk.numbered_as, chunk.numbers)

    rows = disk.array_rows(spooled_values(table, missing, visit), table.features)
    return Gathered(rows.with_levels(table.levels).labelled(numbers.label), pl.concat(parts))


def read_piece(piece: Piece, missing: MissingRule) -> ReadPiece:
    findings, numbers = piece.new_findings(), RowNumbers()
    chunks = [_under_rule(x, piece.file.name, missing) for x in piece.chunks(findings)]
    if not chunks:
        no_rows = np.empty((0, len(piece.heading.features)))
        return no_rows, PieceSummary(0, pl.DataFrame(), findings, numbers)
    for chunk in chunks:
        numbers.add(chunk.numbered_as, chunk.numbers)
    values = np.concatenate([x.values for x in chunks]) if chunks[1:] else chunks[0].values
    carried = pl.concat(x.carried for x in chunks)
    return values, PieceSummary(len(values), carried, findings, numbers)


def _summary_unread(piece: Piece) -> PieceSummary:
    """Of a stretch of a binary file, if all of its rows are used and nothing is carried."""
    rows, numbers = piece.rows or range(0), RowNumbers()
    numbers.add("row", np.arange(rows.start, rows.stop) + 1)
    return PieceSummary(len(rows), pl.DataFrame(), piece.new_findings(), numbers)


def _recoded_values(codes: Mapping[int, LevelCodes], piece: ReadPiece) -> np.ndarray:
    """Each piece numbers the levels that it meets. These are its values in the table's codes."""
    values, summary = piece
    values = values.copy() if codes else values
    for j, of_table in codes.items():
        values[:, j] = of_table.recoded(values[:, j], summary.findings.codes[j])
    return values


def _under_rule(chunk: Chunk, name: str, missing: MissingRule) -> Chunk:
    if not chunk.problem:
        return chunk
    if missing == "drop":
        return replace(chunk.where(chunk.is_complete), problem=None, refusal=None)
    if (refusal := chunk.refusal) and (missing != "keep" or refusal.is_foreign):
        raise ValueError(f"{name}, {refusal.cause}.\n{refusal.advice}")
    if missing == "stop":
        raise ValueError(
            f"{name}, {chunk.problem}.\nMend it, or leave out such rows with --missing drop or the "
            "column with --ignore. --missing fill keeps both."
        )
    return chunk


def _require_rows(table: Table, n_rows: int) -> None:
    if not n_rows:
        n_missing = table.findings.n_missing
        emptiest = table.features[n_missing.argmax()]
        hint = f" {emptiest!r} lacks the most." if n_missing.any() else ""
        raise ValueError(f"{table.name} has no row with a number in every column.{hint}")
