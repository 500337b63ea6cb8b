"""Pieces of a table that can be read on their own, in any order and in any process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kernspace.tables.chunks import Chunk, Reader
from kernspace.tables.columns.column import Column, find
from kernspace.tables.columns.levels import KnownLevels
from kernspace.tables.columns.roles import Role
from kernspace.tables.findings import Findings
from kernspace.tables.formats.binary import BinaryReader
from kernspace.tables.formats.opening import open_unless_empty
from kernspace.tables.options import ReadOptions
from kernspace.tables.paths import TableFile, named_errors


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
            for chunk in chunks:
                if len(chunk.values):
                    chunk = self._finished(chunk, present, findings)
                findings.add(chunk, self.file.name)
                if len(chunk.values):
                    yield chunk

    def new_findings(self) -> Findings:
        return Findings(self.heading.features, self.heading.levels, self.options)

    def carrying(self, names: Sequence[str]) -> "Piece":
        return replace(self, heading=replace(self.heading, carried=names))

    def _finished(self, chunk: Chunk, present: list[str], findings: Findings) -> Chunk:
        """With the codes of its categories among the values, and NaN for the marks of none."""
        heading, found = self.heading, dict(zip(present, chunk.carried, strict=True))

        def column(name: str) -> pl.Series:
            if name in found:
                return found[name].alias(name)
            constant = dict(self.file.constants).get(name)
            return pl.Series(name, dtype=pl.String).extend_constant(constant, len(chunk.values))

        values, carried = self.options.without_marks(chunk.values), chunk.carried
        if heading.levels:
            numbers, values = values, np.zeros((len(values), len(heading.features)))
            values[:, [j for j in range(values.shape[1]) if j not in heading.levels]] = numbers
            for j, codes in findings.codes.items():
                values[:, j] = codes(column(heading.features[j]))
        if carried.columns != list(heading.carried) or heading.kept:
            carried = pl.DataFrame(
                [
                    _as_labels(column(name), self.options) if name in heading.kept else column(name)
                    for name in heading.carried
                ]
            )
        return replace(chunk, values=values, carried=carried).checked(heading.features)


def _as_labels(column: pl.Series, options: ReadOptions) -> pl.Series:
    """A label or a target in one Unicode spelling, and null where it is marked as missing."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String).str.normalize("NFC").str.replace_all("\u00a0", " ")
    if not options.na_values or not (column.dtype == pl.String or column.dtype.is_numeric()):
        return column
    marked = [x for x in column.drop_nulls().unique() if options.marks_missing(str(x))]
    return column.replace(marked, None) if marked else column
