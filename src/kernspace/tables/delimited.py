"""The reader of CSV and other delimited text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from kernspace.core.threads import read_ahead
from kernspace.rows.values import LARGEST_VALUE, all_usable, bad_values
from kernspace.tables.asides import SUMMARY, Asides
from kernspace.tables.cells import TextRecord, could_be_grouped, number, proven_decimal, records
from kernspace.tables.columns import Column, unique_names
from kernspace.tables.formats import FIRST_ROWS, Chunk
from kernspace.tables.layout import Layout, UndecidedError, find_layout, is_numeric
from kernspace.tables.text import TextSource

_HEAD_CHARACTERS = 2**18
_PATIENCE_LINES = 30  # how long a live feed may leave its layout open
_SMALLEST_BULK_RUN = 2**10  # characters; below this, starting the bulk parser costs more
_OPENING_COMMENTS = re.compile(r"(?:# .*\n|#?\n)*")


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
        self._layout, self.columns = self._settle(delimiter, decimal, has_header)
        self._decimals, self._asides = self._layout.decimals, Asides(self._layout)
        self.notes = self._layout.notes

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        chunks = self._chunks(features, carried)
        # A thread that waits on a silent pipe could not be stopped.
        return chunks if self._source.is_live else read_ahead(chunks)

    def _chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        line = self._layout.body[0].line
        head = self._head.split("\n", line - 1)[-1]
        for whole in chain([head], self._runs):
            n_lines = _count_lines(whole)
            run = self._asides.without_footer(whole, line, n_lines)
            frame = self._parsed(run, features)
            if frame is not None and frame.height == n_lines:
                chunk = self._from_frame(frame, run, line, features, carried)
            else:
                chunk = self._cell_by_cell(run, line, features, carried)
            line += n_lines
            if len(chunk.values):
                yield chunk

    def _settle(
        self, delimiter: str | None, decimal: str | None, has_header: bool | None
    ) -> tuple[Layout, list[Column]]:
        """Read no further than it takes: a live feed's first row is answered at once."""
        while True:
            run = next(self._runs, "")
            self._head += run
            comments, lines = _first_lines(self._head)
            can_wait = bool(run) and len(lines) < _PATIENCE_LINES
            try:
                layout = find_layout(comments + lines, delimiter, decimal, has_header)
            except UndecidedError:
                if can_wait:
                    continue
                raise
            columns = _columns(layout)
            may_be_numbered = columns[0].may_be_counting and any(layout.decimals)
            if not (can_wait and (layout.may_change or may_be_numbered)):
                return layout, columns

    def _parsed(self, run: str, features: Sequence[int]) -> pl.DataFrame | None:
        """The bulk parser's reading, with nulls wherever it sees no plain number."""
        delimiter, marks = self._layout.delimiter, {self._decimals[j] for j in features}
        if len(run) < _SMALLEST_BULK_RUN or len(marks) > 1:
            return None
        # It would read the 1.234 of a thousand as a fraction.
        if (marks == {","} or (marks == {None} and delimiter == ";")) and self._has_points(run):
            return None
        if delimiter == " ":
            spaced = pl.Series([run]).str.replace_all(r"[ \t]{2,}|\t", " ")
            run = spaced.str.replace_all(r"(?m)^ | $", "").item()
        # Quotes that open no field are inch marks. It mistakes stray ones, and those after a space.
        openings = ('\n"', f'{delimiter}"', f'{delimiter} "')
        has_quotes = '"' in run and (run[0] == '"' or any(x in run for x in openings))
        if has_quotes and (run.count('"') % 2 or openings[-1] in run):
            return None
        numeric = set(features)
        schema = {
            x.name: pl.Float64 if j in numeric else pl.String for j, x in enumerate(self.columns)
        }
        try:
            return pl.read_csv(
                run.encode(),
                has_header=False,
                separator=delimiter,
                quote_char='"' if has_quotes else None,
                decimal_comma=marks == {","},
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
        values, last = frame[:, list(features)].to_numpy(order="c"), frame[:, -1]
        # The same text as the reading cell by cell gives.
        rest = pl.DataFrame([_unpadded(column) for column in frame[:, list(carried)]])
        doubtful = np.zeros(len(values), dtype=bool)
        if not all_usable(values):
            doubtful |= bad_values(values).any(axis=1)
        n_delimiters = frame.height * (frame.width - 1)
        may_be_short = last.has_nulls() and self._n_required == frame.width
        if may_be_short and ('"' in run or run.count(self._layout.delimiter) != n_delimiters):
            doubtful |= last.is_null().to_numpy()
        for labels in frame[:, :2]:
            if labels.dtype == pl.String:
                doubtful |= labels.str.contains(rf"{SUMMARY}|^\s*# ").fill_null(False).to_numpy()
        if not doubtful.any():
            return Chunk(values, rest)

        lines, values, kept, problem = run.split("\n"), values.copy(), ~doubtful, None
        for at in np.flatnonzero(doubtful).tolist():
            for record in self._records(lines[at : at + 1], line + at):
                values[at], fault = self._values(record, features)
                kept[at], problem = True, problem or fault
        return Chunk(values[kept], rest.filter(kept) if carried else rest, problem)

    def _has_points(self, run: str) -> bool:
        delimiter = rf"\x{ord(self._layout.delimiter):02x}"
        pointed = rf'(?m)(^|{delimiter})[ "]*[-+]?\d*\.\d*([eE][-+]?\d+)?[ "]*($|{delimiter})'
        return "." in run and bool(pl.Series([run]).str.contains(pointed).item())

    def _cell_by_cell(
        self, run: str, line: int, features: Sequence[int], carried: Sequence[int]
    ) -> Chunk:
        rows, texts, problem = [], [], None
        for record in self._records(run.split("\n"), line):
            cells = record.cells + [""] * (self._layout.width - len(record.cells))
            values, fault = self._values(record, features)
            problem = problem or fault
            rows.append(values)
            texts.append([cells[j].lstrip(" ") or None for j in carried])
        schema = {self.columns[j].name: pl.String for j in carried}
        frame = pl.DataFrame(texts if carried else None, schema, orient="row")
        return Chunk(np.array(rows, dtype=np.float64).reshape(-1, len(features)), frame, problem)

    def _records(self, lines: list[str], line: int) -> Iterator[TextRecord]:
        found = records(lines, self._layout.delimiter, line)
        return (record for record in found if not self._asides.is_skipped(record))

    def _values(
        self, record: TextRecord, features: Sequence[int]
    ) -> tuple[list[float], str | None]:
        """A record's features, and what is wrong with it."""
        cells, width, unread = record.cells, self._layout.width, [np.nan] * len(features)
        if len(cells) < max(max(features) + 1, self._n_required) or "".join(cells[width:]).strip():
            return unread, f"line {record.line}: {len(cells)} fields, not {width}"
        if self._asides.is_summary(record):
            return unread, f"line {record.line}: a {record.label!r} row is no data"
        values, fault = [], None
        for j in features:
            value = self._number(cells[j], j)
            if value is None or abs(value) > LARGEST_VALUE:
                cause = self._cause(cells[j].strip())
                fault = fault or f"line {record.line}, column {self.columns[j].name!r}: {cause}"
                value = np.nan
            values.append(value)
        return values, fault

    def _number(self, cell: str, index: int) -> float | None:
        if decimal := self._decimals[index]:
            return number(cell, decimal)
        # After nothing but whole numbers, the first clear mark settles it for the table.
        if decimal := proven_decimal(cell):
            self._decimals = [mark or decimal for mark in self._decimals]
        is_unclear = could_be_grouped(cell, self._layout.delimiter)
        return None if is_unclear else number(cell, decimal or ".")

    def _cause(self, cell: str) -> str:
        if could_be_grouped(cell, self._layout.delimiter):
            return f"{cell} could be a fraction or thousands, which --decimal settles"
        return f"{cell[:40]!r} is not a usable number" if cell else "the value is missing"

    @cached_property
    def _n_required(self) -> int:
        """Rows may leave off empty columns at the end, and text too if the first rows do."""
        lengths = Counter(len(row.cells) for row in self._layout.body)
        usual = min((n for n, count in lengths.items() if count > 1), default=self._layout.width)
        return max(
            j + 1
            for j, column in enumerate(self.columns)
            if column.first_values is not None or (j < usual and not column.is_empty) or not j
        )


def _count_lines(text: str) -> int:
    """Several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _unpadded(column: pl.Series) -> pl.Series:
    if not (column.str.starts_with(" ").any() or (column == "").any()):
        return column
    return column.str.strip_chars_start(" ").replace("", None)


def _first_lines(text: str) -> tuple[list[str], list[str]]:
    """The comments that open a table, however many, and the first lines after them."""
    match = _OPENING_COMMENTS.match(text, 0, _HEAD_CHARACTERS)
    start = match.end() if match else 0
    lines = text[start : start + _HEAD_CHARACTERS].split("\n", FIRST_ROWS)[:-1]
    lines = lines if len(lines) >= 8 else text[start:].split("\n", 8)[:-1]
    return text[:start].split("\n")[:-1], lines


def _columns(layout: Layout) -> list[Column]:
    titles: Sequence[str | None] = layout.header or (None,) * layout.width
    columns = []
    for j, (name, title) in enumerate(zip(unique_names(titles), titles, strict=True)):
        cells, decimal = layout.column(j), layout.decimals[j] or "."
        n_filled = sum(bool(cell.strip()) for cell in cells)
        is_margin_note = title == "" and 2 * n_filled < len(layout.body)
        if is_numeric(cells) and not is_margin_note:
            values = np.array([number(cell, decimal) for cell in cells], dtype=float)
            columns.append(Column(name, title, values))
        else:
            columns.append(Column(name, title, None, is_empty=not n_filled))
    return columns
