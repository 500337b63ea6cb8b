"""One or more files as one table of features and carried columns, whatever their format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kernspace.core import progress
from kernspace.core.encoder import Levels
from kernspace.core.splits import even_spans
from kernspace.core.wording import listed
from kernspace.rows.disk import PARTITION_VALUES
from kernspace.rows.in_memory import ArrayRows
from kernspace.tables.cells import column_numbers
from kernspace.tables.chunks import Chunk, Reader
from kernspace.tables.columns.clock import Clock, find_clock
from kernspace.tables.columns.column import Column, find, with_run_numbers
from kernspace.tables.columns.roles import Role
from kernspace.tables.columns.selection import Categories, ModelColumns, select
from kernspace.tables.findings import Findings
from kernspace.tables.formats.binary import BinaryReader
from kernspace.tables.formats.opening import open_file, open_unless_empty
from kernspace.tables.options import ReadOptions as ReadOptions
from kernspace.tables.paths import TableFile, TablePaths, named_errors, paths_of, table_files
from kernspace.tables.pieces import Heading, Piece

_DEFAULT_OPTIONS = ReadOptions()


class Table:
    """A table that is read once, in chunks. It may lie in several files, or in a folder.

    With the `expected` columns of a model, the features are those, in the model's order.
    The columns in `keep`, such as a label, are carried even if they hold numbers.
    `categories` says which columns of text are features; they come as codes into `levels`.
    `notify` is told at the end of the table what was skipped in it.
    """

    def __init__(
        self,
        path: TablePaths,
        options: ReadOptions = _DEFAULT_OPTIONS,
        *,
        expected: ModelColumns | None = None,
        keep: Sequence[str] = (),
        categories: Categories = None,
        notify: Callable[..., None] = lambda *notes: None,
    ) -> None:
        self._options = _for_command(options, expected, categories)
        self.na_values = tuple(self._options.na_values) or None
        """For a model to keep, so that its later tables are read alike."""
        self.notify = notify
        self.files = table_files(path)
        self.name = self.files[0].name if len(self.files) == 1 else _name(path)
        self._first, self._reader = self._open_first()
        with named_errors(self._first.name):
            own = with_run_numbers(self._reader.columns)
            chosen = select(own, self._folder_columns(own), options, expected, keep, categories)
        self._carried, self._is_fitted = chosen.carried, expected is not None
        self.features = [column.name for column in chosen.features]
        self.carried = [column.name for column in chosen.carried]
        self.kept = chosen.kept
        self.own_columns = [column.name for column in own]
        self._heading = Heading(
            self._first.name,
            self.own_columns,
            has_header=own[0].title is not None,
            features=self.features,
            levels=chosen.levels,
            units={x.name: x.unit for x in chosen.features if x.unit},
            carried=self.carried,
            kept=self.kept,
            is_chosen=bool(options.columns) or expected is not None,
        )
        self.findings = Findings(self.features, chosen.levels, self._options)

    @property
    def notes(self) -> list[str]:
        """What was assumed about the files, for the user to check."""
        notes = [f"Reading {len(self.files):,} files as one table."] * (len(self.files) > 1)
        notes += self._reader.notes
        if self._is_fitted and self.na_values:
            notes.append(f"Read as missing: {listed(self.na_values)}.")
        if self.levels and not self._is_fitted:
            notes.append(f"Used as categories: {listed([self.features[j] for j in self.levels])}.")
        if carried := [self._described(x) for x in self._carried if x.name not in self.kept]:
            notes.append(f"Not used as features: {listed(carried)}.")
        return notes

    @property
    def levels(self) -> Levels:
        """The levels so far of each category, by its position among the features."""
        return self.findings.levels

    @cached_property
    def clock(self) -> Clock | None:
        """Among the carried columns."""
        return find_clock(self._carried)

    @property
    def is_binary(self) -> bool:
        """Whether its files know their length, and are quick to read again."""
        return all(file.is_binary for file in self.files) and not self._options.long

    def name_of(self, wanted: str) -> str:
        """The table's own spelling of a column's name."""
        columns = [*self._reader.columns, *self._folder_columns(self._reader.columns)]
        with named_errors(self._first.name):
            return columns[find(columns, [wanted])[0]].name

    def rows(self, values: np.ndarray) -> ArrayRows:
        """The values of a chunk, with the names and levels that a model needs."""
        rows = ArrayRows(values, self.features)
        return rows.with_levels(self.levels) if self._heading.levels else rows

    def numbers(self, carried: pl.Series) -> np.ndarray:
        """A carried column, such as a target, as numbers. NaN stands where it has none."""
        decimal = self._carried[self.carried.index(carried.name)].decimal
        return self._options.without_marks(column_numbers(carried, decimal))

    def typed(self, carried: pl.Series) -> pl.Series:
        """A carried column of text as numbers, dates or hours of the day, if it holds those."""
        if carried.dtype != pl.String:
            return carried
        text = carried.str.strip_chars().replace("", None)
        numbers = pl.Series(text.name, self.numbers(text), nan_to_null=True)
        if numbers.null_count() == text.null_count():
            return numbers
        column = self._carried[self.carried.index(text.name)]
        return Clock(column).typed(text) if column.role is Role.TIME and column.is_text else text

    def chunks(self) -> Iterator[Chunk]:
        types = None
        for file, chunk in self._chunks_by_file():
            if len(self.files) > 1:
                types = types or self._carried_types(chunk.carried)
                with named_errors(file.name):
                    chunk = replace(chunk, carried=_typed(chunk.carried, types)).in_file(file.name)
            yield chunk
        self.report()

    def report(self) -> None:
        """Tell what was skipped."""
        self.notify(*self.findings.notes(with_file_names=len(self.files) > 1))

    def pieces(self) -> list[Piece]:
        """Binary files in stretches of bounded size, and other files whole."""
        pieces = []
        for file in self.files:
            whole = Piece(replace(file, path=file.path.absolute()), self._options, self._heading)
            if not file.is_binary or self._options.long:
                pieces.append(whole)
                continue
            with named_errors(file.name):
                if not isinstance(reader := open_unless_empty(file, self._options), BinaryReader):
                    continue
                whole = replace(whole, places=self._heading.locate(reader.columns))
            spans = even_spans(reader.n_rows, max(PARTITION_VALUES // len(reader.columns), 1))
            pieces += [replace(whole, rows=range(span.start, span.stop)) for span in spans]
        return pieces

    def _open_first(self) -> tuple[TableFile, Reader]:
        """The first file with rows, or else the last."""
        for file in self.files[:-1]:
            with named_errors(file.name):
                if reader := open_unless_empty(file, self._options):
                    return file, reader
        with named_errors(self.files[-1].name):
            return self.files[-1], open_file(self.files[-1], self._options)

    def _folder_columns(self, own: Sequence[Column]) -> list[Column]:
        """Those that subfolders such as site=north stand for, unless the files have them."""
        taken = {column.name for column in own}
        names = [name for name, _ in self._first.constants if name not in taken]
        return [Column(name, name, None, stated_role=Role.FOLDER) for name in names]

    def _described(self, column: Column) -> str:
        is_plain = column.role is Role.MEASUREMENT
        return column.name if is_plain else f"{column.name} ({column.role})"

    def _chunks_by_file(self) -> Iterator[tuple[TableFile, Chunk]]:
        with progress.task("Reading", len(self.files)) as advance:
            for file in self.files[self.files.index(self._first) :]:
                with named_errors(file.name):
                    is_open = file is self._first
                    reader = self._reader if is_open else open_unless_empty(file, self._options)
                if reader is None:
                    continue
                piece, done = Piece(file, self._options, self._heading), 0.0
                for chunk in piece.chunks(self.findings, reader):
                    yield file, chunk
                    advance(reader.share_read - done)
                    done = reader.share_read

    def _carried_types(self, first: pl.DataFrame) -> dict[str, Any]:
        """A column has one type in the output, and text files hold only text."""
        return {
            name: dtype if self.is_binary and dtype != pl.Null else pl.String
            for name, dtype in first.schema.items()
        }


def _for_command(
    options: ReadOptions, expected: ModelColumns | None, categories: Categories
) -> ReadOptions:
    """The options, with what follows from the kind of model."""
    if expected is None:
        takes_text = categories == "recurring" or bool(categories and options.columns)
        return replace(
            options, needs_numbers=not takes_text, waits_for_sample=categories == "recurring"
        )
    needs_numbers = len(expected.levels or ()) < expected.n_columns
    if options.long and expected.names is not None:  # a feed need not show all tags first
        options = replace(options, columns=list(expected.names))
    marks = list(dict.fromkeys([*(expected.na_values or ()), *options.na_values]))
    return replace(options, needs_numbers=needs_numbers, na_values=marks)


def _name(source: TablePaths) -> str:
    first, *others = paths_of(source)
    return f"{first} and {len(others):,} more" if others else str(first)


def _typed(carried: pl.DataFrame, types: dict[str, Any]) -> pl.DataFrame:
    def cast(column: pl.Series) -> pl.Series:
        if column.dtype == (wanted := types[column.name]):
            return column
        with suppress(pl.exceptions.PolarsError):
            result = column.cast(wanted)
            if wanted == pl.String or result.cast(column.dtype).equals(column):
                return result
        raise ValueError(f"holds {column.dtype} in {column.name!r}, but the first file {wanted}.")

    return pl.DataFrame([cast(column) for column in carried])
