"""Pieces of a table that can be read on their own, in any order and in any process."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from kernspace.tables.columns import Column, find
from kernspace.tables.delimited import DelimitedReader
from kernspace.tables.formats import BinaryReader, Chunk, NpyReader, ParquetReader, Reader
from kernspace.tables.layout import UndecidedError
from kernspace.tables.paths import PARQUET_SUFFIXES, TableFile
from kernspace.tables.text import TextSource

_NUMBER_CELL = re.compile(r'(^|[,;|\s"])[-+.]?\d')


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a table. Whatever is None is worked out from the file."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Heading:
    """The columns of a table's first file, which the other files must match."""

    file_name: str
    names: Sequence[str]
    has_header: bool
    features: Sequence[str]
    carried: Sequence[str]
    kept: Sequence[str]
    """Carried columns that no file may lack."""
    is_chosen: bool
    """Whether the user or a model has named the features."""

    def locate(self, columns: Sequence[Column]) -> dict[str, int]:
        """Where a file has each column: by name if both files have names, otherwise in order."""
        if not (self.has_header and columns[0].title is not None):
            if len(columns) != len(self.names):
                raise ValueError(
                    f"has {len(columns)} columns, but {self.file_name} has {len(self.names)}."
                )
            return {name: at for at, name in enumerate(self.names)}
        needed = [*self.features, *self.kept]
        places = dict(zip(needed, find(columns, needed), strict=True))
        for name in set(self.names) - set(needed):
            with suppress(ValueError):
                (places[name],) = find(columns, [name])
        for at in sorted(set(range(len(columns))) - set(places.values())):
            if not self.is_chosen and columns[at].role == "feature":
                raise ValueError(
                    f"has a column {columns[at].name!r} that {self.file_name} lacks. "
                    "Name the ones to use with --columns."
                )
        return places


@dataclass(frozen=True)
class Piece:
    file: TableFile
    options: ReadOptions
    heading: Heading
    rows: range | None = None
    """A stretch of a binary file, which is read as one chunk; or else the whole file."""
    places: Mapping[str, int] | None = None
    """Where the file has each column, if that is known already."""

    def chunks(self, reader: Reader | None = None) -> Iterator[Chunk]:
        """Its rows under the table's columns. `reader` is the file's, if it is open already."""
        with named_errors(self.file.name):
            if not (reader := reader or open_unless_empty(self.file, self.options)):
                return
            places = self.places or self.heading.locate(reader.columns)
            features = [places[name] for name in self.heading.features]
            present = [name for name in self.heading.carried if name in places]
            carried = [places[name] for name in present]
            if self.rows is not None and isinstance(reader, BinaryReader):
                chunks = iter([reader.chunk(self.rows, features, carried)])
            else:
                chunks = reader.chunks(features, carried)
            for chunk in chunks:
                yield self._renamed(chunk, present)

    def carrying(self, names: Sequence[str]) -> "Piece":
        return replace(self, heading=replace(self.heading, carried=names))

    def _renamed(self, chunk: Chunk, present: list[str]) -> Chunk:
        if chunk.carried.columns == list(self.heading.carried):
            return chunk
        found = dict(zip(present, chunk.carried, strict=True))
        gaps = pl.Series(dtype=pl.String).extend_constant(None, len(chunk.values))
        columns = [found.get(name, gaps).alias(name) for name in self.heading.carried]
        return replace(chunk, carried=pl.DataFrame(columns))


def open_file(file: TableFile, options: ReadOptions) -> Reader:
    suffix = file.path.suffix.lower()
    if suffix == ".npy":
        return NpyReader(file.path)
    if suffix in PARQUET_SUFFIXES:
        return ParquetReader(file.path, dict(file.constants))
    if suffix in (".xls", ".xlsx", ".ods"):
        raise ValueError("is a spreadsheet: save the sheet as CSV.")
    source = TextSource(file.path, options.encoding)
    return DelimitedReader(source, options.delimiter, options.decimal, options.header)


def open_unless_empty(file: TableFile, options: ReadOptions) -> Reader | None:
    """Programs that write a table in parts often leave some of them without rows."""
    try:
        reader = open_file(file, options)
    except UndecidedError:
        if file.path.is_file() and _has_names_at_most(file, options):
            return None
        raise
    return None if isinstance(reader, BinaryReader) and not reader.n_rows else reader


def _has_names_at_most(file: TableFile, options: ReadOptions) -> bool:
    text = "".join(islice(TextSource(file.path, options.encoding).runs(), 2)).strip()
    return "\n" not in text and not _NUMBER_CELL.search(text)


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Readers say what is wrong; this says with which file."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None
