"""One or more files as one table of features and carried columns, whatever their format."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from kernspace.core import progress
from kernspace.core.splits import even_spans
from kernspace.core.wording import listed
from kernspace.rows.disk import PARTITION_VALUES
from kernspace.tables.columns import ModelColumns, choose_features, find, match_model
from kernspace.tables.formats import BinaryReader, Chunk, Reader
from kernspace.tables.paths import TableFile, TablePaths, paths_of, table_files
from kernspace.tables.pieces import Heading, Piece, named_errors, open_file, open_unless_empty
from kernspace.tables.pieces import ReadOptions as ReadOptions

_NOTHING_SAID = ReadOptions()


class Table:
    """A table that is read once, in chunks. It may lie in several files, or in a folder.

    With the `expected` columns of a model, the features are those, in the model's order.
    The columns in `keep`, such as a label, are carried even if they hold numbers.
    """

    def __init__(
        self,
        path: TablePaths,
        options: ReadOptions = _NOTHING_SAID,
        *,
        expected: ModelColumns | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        self._options = options
        self.files = table_files(path)
        self.name = self.files[0].name if len(self.files) == 1 else _name(path)
        self._first, self._reader = self._open_first()
        with named_errors(self._first.name):
            columns = self._reader.columns
            self.kept = [columns[j].name for j in find(columns, keep)]
            features = self._choose(options, expected, keep)
        used = set(features)
        self._carried = [
            x for j, x in enumerate(columns) if j not in used and (x.title or not x.is_empty)
        ]
        self.features = [columns[j].name for j in features]
        self.carried = [column.name for column in self._carried]
        self.n_incomplete = 0
        self._heading = Heading(
            self._first.name,
            [column.name for column in columns],
            has_header=columns[0].title is not None,
            features=self.features,
            carried=self.carried,
            kept=self.kept,
            is_chosen=bool(options.columns) or expected is not None,
        )

    @property
    def notes(self) -> list[str]:
        """What was assumed about the files, for the user to check."""
        carried = [x.name if x.role == "feature" else f"{x.name} ({x.role})" for x in self._carried]
        aside = [f"Not used as features: {listed(carried)}."] if carried else []
        joined = [f"Reading {len(self.files):,} files as one table."] * (len(self.files) > 1)
        return [*joined, *self._reader.notes, *aside]

    @property
    def is_binary(self) -> bool:
        """Whether its files know their length, and are quick to read again."""
        return all(file.is_binary for file in self.files)

    def name_of(self, wanted: str) -> str:
        """The table's own spelling of a column's name."""
        columns = self._reader.columns
        with named_errors(self._first.name):
            return columns[find(columns, [wanted])[0]].name

    def chunks(self) -> Iterator[Chunk]:
        types = None
        for file, chunk in self._chunks_by_file():
            self.n_incomplete += int((~chunk.is_complete).sum())
            if len(self.files) > 1:
                types = types or self._carried_types(chunk.carried)
                problem = chunk.problem and f"in {file.name}, {chunk.problem}"
                with named_errors(file.name):
                    chunk = Chunk(chunk.values, _typed(chunk.carried, types), problem)
            yield chunk

    def pieces(self) -> list[Piece]:
        """Binary files in stretches of bounded size, and text files whole."""
        pieces = []
        for file in self.files:
            whole = Piece(replace(file, path=file.path.absolute()), self._options, self._heading)
            if not file.is_binary:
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

    def _chunks_by_file(self) -> Iterator[tuple[TableFile, Chunk]]:
        with progress.task("Reading", len(self.files)) as advance:
            for file in self.files[self.files.index(self._first) :]:
                with named_errors(file.name):
                    is_open = file is self._first
                    reader = self._reader if is_open else open_unless_empty(file, self._options)
                if reader is None:
                    continue
                done = 0.0
                for chunk in Piece(file, self._options, self._heading).chunks(reader):
                    yield file, chunk
                    advance(reader.share_read - done)
                    done = reader.share_read

    def _carried_types(self, first: pl.DataFrame) -> dict[str, Any]:
        """A column has one type in the output, and text files hold only text."""
        return {
            name: dtype if self.is_binary and dtype != pl.Null else pl.String
            for name, dtype in first.schema.items()
        }

    def _choose(
        self, options: ReadOptions, expected: ModelColumns | None, keep: Sequence[str]
    ) -> list[int]:
        columns = self._reader.columns
        chosen, ignored = self._split(options.columns), [*self._split(options.ignore), *keep]
        if expected is None:
            return choose_features(columns, chosen, ignored)
        count, names = expected
        if len(columns) == count and not (chosen or ignored):
            available = list(range(count))
        else:
            available = choose_features(columns, chosen, ignored)
        return match_model(columns, available, None if names is None else list(names), count)

    def _split(self, given: Sequence[str]) -> list[str]:
        """Names may be joined by commas, unless the whole is a name itself."""
        known = {column.name for column in self._reader.columns}
        return [name for x in given for name in ([x] if x in known else x.split(",")) if name]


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
