"""Pieces of a table that can be read on their own, in any order and in any process."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from kernspace.tables.columns import Column, find
from kernspace.tables.delimited import DelimitedReader
from kernspace.tables.findings import Findings
from kernspace.tables.formats import BinaryReader, Chunk, Reader, open_npy
from kernspace.tables.frames import ParquetReader
from kernspace.tables.layout import UndecidedError
from kernspace.tables.levels import KnownLevels
from kernspace.tables.options import ReadOptions
from kernspace.tables.paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, TableFile
from kernspace.tables.roles import Role
from kernspace.tables.text import TextSource

_NUMBER_CELL = re.compile(r'(^|[,;|\s"])[-+.]?\d')


@dataclass(frozen=True)
class Heading:
    """The columns of a table's first file, which the other files must match."""

    file_name: str
    names: Sequence[str]
    has_header: bool
    features: Sequence[str]
    levels: KnownLevels
    units: Mapping[str, str]
    carried: Sequence[str]
    kept: Sequence[str]
    """Carried columns that no file may lack."""
    is_chosen: bool
    """Whether the user or a model has named the features."""

    def locate(self, columns: Sequence[Column]) -> dict[str, int]:
        """Where a file has each column: by name if both files have names, otherwise in order."""
        if self.has_header and columns[0].title is not None:
            places = self._locate_by_name(columns)
        elif len(columns) == len(self.names):
            places = {name: at for at, name in enumerate(self.names)}
        else:
            raise ValueError(
                f"has {len(columns)} columns, but {self.file_name} has {len(self.names)}."
            )
        for name, unit in self.units.items():
            if (own := columns[places[name]].unit) not in (None, unit):
                raise ValueError(f"has {name!r} in {own}, but {self.file_name} has it in {unit}.")
        return places

    def _locate_by_name(self, columns: Sequence[Column]) -> dict[str, int]:
        wanted = {*self.features, *self.kept}
        needed = [name for name in self.names if name in wanted]
        places = dict(zip(needed, find(columns, needed), strict=True))
        for name in set(self.names) - wanted:
            with suppress(ValueError):
                (places[name],) = find(columns, [name])
        for at in sorted(set(range(len(columns))) - set(places.values())):
            if not self.is_chosen and columns[at].role is Role.MEASUREMENT:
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

    def chunks(self, findings: Findings, reader: Reader | None = None) -> Iterator[Chunk]:
        """Its rows under the table's columns. `reader` is the file's, if it is open already."""
        with named_errors(self.file.name):
            if not (reader := reader or open_unless_empty(self.file, self.options)):
                return
            heading, places = self.heading, self.places or self.heading.locate(reader.columns)
            numbers = [places[x] for j, x in enumerate(heading.features) if j not in heading.levels]
            wanted = [*heading.carried, *(heading.features[j] for j in heading.levels)]
            present = [name for name in dict.fromkeys(wanted) if name in places]
            texts = [places[name] for name in present]
            if self.rows is not None and isinstance(reader, BinaryReader):
                chunks = iter([reader.chunk(self.rows, numbers, texts)])
            else:
                chunks = reader.chunks(numbers, texts)
            n_before = self.rows.start if self.rows else 0
            for chunk in chunks:
                if len(chunk.values):
                    chunk = self._finished(chunk, present, findings, n_before)
                    n_before += len(chunk.values)
                findings.add(chunk, self.file.name)
                if len(chunk.values):
                    yield chunk

    def carrying(self, names: Sequence[str]) -> "Piece":
        return replace(self, heading=replace(self.heading, carried=names))

    def _finished(
        self, chunk: Chunk, present: list[str], findings: Findings, n_before: int
    ) -> Chunk:
        """With the codes of its categories among the values, and NaN for the marks of none."""
        heading, values, problem = self.heading, chunk.values, chunk.problem
        found = dict(zip(present, chunk.carried, strict=True))

        def column(name: str) -> pl.Series:
            if name in found:
                return found[name].alias(name)
            constant = dict(self.file.constants).get(name)
            return pl.Series(name, dtype=pl.String).extend_constant(constant, len(values))

        if self.options.na_numbers:
            values = np.where(_is_marked(values, self.options.na_numbers), np.nan, values)
        if heading.levels:
            numbers, values = values, np.zeros((len(values), len(heading.features)))
            values[:, [j for j in range(values.shape[1]) if j not in heading.levels]] = numbers
            for j, codes in findings.codes.items():
                values[:, j] = codes(column(heading.features[j]))
        if not problem and values is not chunk.values:
            for row, j in np.argwhere(np.isnan(values))[:1]:
                place = f"data row {n_before + row + 1}, column {heading.features[j]!r}"
                problem = f"{place}: the value is missing"
        carried = chunk.carried
        if carried.columns != list(heading.carried) or heading.kept:
            tidy = {
                x: _as_labels(column(x), self.options) for x in heading.kept if x in heading.carried
            }
            carried = pl.DataFrame([tidy[x] if x in tidy else column(x) for x in heading.carried])
        return Chunk(values, carried, problem, chunk.refusal, chunk.skipped)


def _is_marked(values: np.ndarray, marks: Sequence[float]) -> np.ndarray:
    """A file may have stored a mark such as -999.9 in single precision."""
    with np.errstate(over="ignore"):
        return np.isin(values, [*marks, *np.array(marks, np.float32)])


def _as_labels(column: pl.Series, options: ReadOptions) -> pl.Series:
    """A label or a target in one Unicode spelling, and null where it is marked as missing."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String).str.normalize("NFC")
    if not options.na_values or not (column.dtype == pl.String or column.dtype.is_numeric()):
        return column
    marked = [x for x in column.drop_nulls().unique() if options.marks_missing(str(x))]
    return column.replace(marked, None) if marked else column


def open_file(file: TableFile, options: ReadOptions) -> Reader:
    reader = _open_as_stored(file, options)
    if options.long:
        from kernspace.tables.long_log import LongLogReader

        return LongLogReader(reader, options)
    return reader


def _open_as_stored(file: TableFile, options: ReadOptions) -> Reader:
    suffix = file.path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        from kernspace.tables.workbook import open_workbook

        return open_workbook(file.path, options)
    if suffix == ".mat":
        from kernspace.tables.matlab import open_matlab

        return open_matlab(file.path, options.sheet)
    if suffix == ".npy":
        return open_npy(file.path)
    if suffix in PARQUET_SUFFIXES:
        return ParquetReader(file.path)
    return DelimitedReader(TextSource(file.path, options.encoding), options)


def open_unless_empty(file: TableFile, options: ReadOptions) -> Reader | None:
    """Programs that write a table in parts often leave some of them without rows."""
    try:
        reader = open_file(file, options)
    except UndecidedError:
        is_text = file.path.is_file() and file.path.suffix.lower() not in WORKBOOK_SUFFIXES
        if is_text and _has_names_at_most(file, options):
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
