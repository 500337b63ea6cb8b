"""The reader of CSV and other delimited text."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from kernspace.core.rows import LARGEST_VALUE, all_usable, bad_values
from kernspace.io.cells import Record, number, records
from kernspace.io.columns import Column, unique_names
from kernspace.io.formats import FIRST_ROWS, Chunk
from kernspace.io.layout import Layout, UndecidedError, find_layout, is_numeric
from kernspace.io.text import TextSource

_TOTALS = r"(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean)\s*:?\s*$"
_HEAD_CHARACTERS = 2**18
_PATIENCE_LINES = 30  # how long a live feed may leave its layout open
_SMALLEST_BULK_RUN = 2**10  # characters; below this, starting the bulk parser costs more


class DelimitedReader:
    def __init__(
        self,
        source: TextSource,
        delimiter: str | None = None,
        decimal: str | None = None,
        has_header: bool | None = None,
    ) -> None:
        self._source = source
        self._runs, self._head = source.runs(), ""
        self._layout = layout = self._settle(delimiter, decimal, has_header)
        self._decimal_is_guess = decimal is None and not any(
            number(cell, layout.decimal) is not None and layout.decimal in cell
            for row in layout.body
            for cell in row.cells
        )
        # A label that recurs is a category of the data, and no summary.
        self._may_have_totals = sum(bool(re.match(_TOTALS, x)) for x in layout.column(0)[:-3]) < 2
        self.notes = layout.notes
        titles: Sequence[str | None] = layout.header or (None,) * layout.width
        self.columns = [
            _column(name, title, layout.column(j), layout.decimal)
            for j, (name, title) in enumerate(zip(unique_names(titles), titles, strict=True))
        ]

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def _settle(self, *given: str | bool | None) -> Layout:
        """Read no further than it takes: a live feed's first row is answered at once."""
        while True:
            run = next(self._runs, "")
            self._head += run
            lines = _first_lines(self._head)
            can_wait = bool(run) and len(lines) < _PATIENCE_LINES
            try:
                layout = find_layout(lines, *given)  # type: ignore[arg-type]
            except UndecidedError:
                if can_wait:
                    continue
                raise
            if not (can_wait and _may_change(layout)):
                return layout

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        line = self._layout.body[0].line
        head = self._head.split("\n", line - 1)[-1]
        for run in chain([head], self._runs):
            n_lines = int(np.count_nonzero(np.frombuffer(data := run.encode(), np.uint8) == 10))
            frame = self._parsed(run, data, features)
            if frame is not None and frame.height == n_lines:
                chunk = self._from_frame(frame, run, line, features, carried)
            else:
                chunk = self._cell_by_cell(run, line, features, carried)
            line += n_lines
            if len(chunk.values):
                yield chunk

    def _parsed(self, run: str, data: bytes, features: Sequence[int]) -> pl.DataFrame | None:
        """The bulk parser's reading, with nulls wherever it sees no plain number."""
        layout, numeric = self._layout, set(features)
        if len(run) < _SMALLEST_BULK_RUN or (layout.decimal == "," and self._has_points(run)):
            return None
        schema = {
            x.name: pl.Float64 if j in numeric else pl.String for j, x in enumerate(self.columns)
        }
        try:
            return pl.read_csv(
                data,
                has_header=False,
                separator=layout.delimiter,
                decimal_comma=layout.decimal == ",",
                schema=schema,
                ignore_errors=True,
            )
        except pl.exceptions.PolarsError:
            return None

    def _from_frame(
        self,
        frame: pl.DataFrame,
        run: str,
        line: int,
        features: Sequence[int],
        carried: Sequence[int],
    ) -> Chunk:
        """Take the bulk parser's word, except for the lines where something is amiss."""
        delimiter, first, last = self._layout.delimiter, frame[:, 0], frame[:, -1]
        values, rest = frame[:, list(features)].to_numpy(order="c"), frame[:, list(carried)]
        doubtful = np.zeros(len(values), dtype=bool)
        if not all_usable(values):
            doubtful |= bad_values(values).any(axis=1)
        if last.has_nulls() and run.count(delimiter) != frame.height * (frame.width - 1):
            doubtful |= last.is_null().to_numpy()  # these may be short of a field
        if self._may_have_totals and first.dtype == pl.String:
            doubtful |= first.str.contains(_TOTALS).fill_null(False).to_numpy()
        if not doubtful.any():
            return Chunk(values, rest)

        lines, values, kept, problem = run.split("\n"), values.copy(), ~doubtful, None
        for at in np.flatnonzero(doubtful).tolist():
            for record in self._records(lines[at : at + 1], line + at):
                values[at], fault = self._values(record, features)
                kept[at], problem = True, problem or fault
        return Chunk(values[kept], rest.filter(kept) if carried else rest, problem)

    def _has_points(self, run: str) -> bool:
        """With decimal commas, the bulk parser would read the 1.234 of a thousand as a fraction."""
        delimiter = self._layout.delimiter.replace("|", r"\|")
        grouped = rf'(?m)(^|{delimiter})[ "]*[-+]?\d*\.\d*[ "]*($|{delimiter})'
        return "." in run and bool(pl.Series([run]).str.contains(grouped).item())

    def _cell_by_cell(
        self, run: str, line: int, features: Sequence[int], carried: Sequence[int]
    ) -> Chunk:
        rows, texts, problem = [], [], None
        for record in self._records(run.split("\n"), line):
            cells = record.cells + [""] * (self._layout.width - len(record.cells))
            values, fault = self._values(record, features)
            problem = problem or fault
            rows.append(values)
            texts.append([cells[j] or None for j in carried])
        schema = {self.columns[j].name: pl.String for j in carried}
        frame = pl.DataFrame(texts if carried else None, schema, orient="row")
        return Chunk(np.array(rows, dtype=np.float64).reshape(-1, len(features)), frame, problem)

    def _records(self, lines: list[str], line: int) -> Iterator[Record]:
        """Without the repeated headers of files that were joined end to end."""
        for record in records(lines, self._layout.delimiter, line):
            if [cell.strip() for cell in record.cells] != self._layout.header:
                yield record

    def _values(self, record: Record, features: Sequence[int]) -> tuple[list[float], str | None]:
        """A record's features, and what is wrong with it."""
        cells, width = record.cells, self._layout.width
        needed = max(*features, self._last_filled) + 1
        if len(cells) < needed or "".join(cells[width:]).strip():
            return [np.nan] * len(features), f"line {record.line}: {len(cells)} fields, not {width}"
        if self._may_have_totals and re.match(_TOTALS, cells[0]):
            return [np.nan] * len(features), f"line {record.line}: a {cells[0]!r} row is no data"
        values, fault = [], None
        for j in features:
            value = self._number(cells[j])
            if value is None or abs(value) > LARGEST_VALUE:
                text = cells[j].strip()
                cause = f"{text[:40]!r} is not a usable number" if text else "the value is missing"
                fault = fault or f"line {record.line}, column {self.columns[j].name!r}: {cause}"
                value = np.nan
            values.append(value)
        return values, fault

    def _number(self, cell: str) -> float | None:
        value = number(cell, self._layout.decimal)
        if not self._decimal_is_guess:
            return value
        # The first lines held only whole numbers, so each cell has to speak for itself.
        other = number(cell, "," if self._layout.decimal == "." else ".")
        if value is None or other is None:
            return other if value is None else value
        return value if value == other or self._layout.delimiter != ";" else None

    @cached_property
    def _last_filled(self) -> int:
        """Rows may leave off the empty columns at the end."""
        return next(j for j in reversed(range(len(self.columns))) if not self.columns[j].is_empty)


def _first_lines(text: str) -> list[str]:
    lines = text[:_HEAD_CHARACTERS].split("\n", FIRST_ROWS)[:-1]
    return lines if len(lines) >= 8 else text.split("\n", 8)[:-1]


def _may_change(layout: Layout) -> bool:
    """Whether a named column is still blank, or the only row so far could be a title."""
    if layout.header:
        return any(
            name and not "".join(layout.column(j)).strip() for j, name in enumerate(layout.header)
        )
    cells = layout.body[0].cells
    n_words = sum(number(cell, layout.decimal) is None for cell in cells)
    return len(layout.body) == 1 and 2 * n_words >= len(cells)


def _column(name: str, title: str | None, cells: list[str], decimal: str) -> Column:
    if not is_numeric(cells, decimal):
        return Column(name, title, None, is_empty=not "".join(cells).strip())
    return Column(name, title, np.array([number(cell, decimal) for cell in cells], dtype=float))
