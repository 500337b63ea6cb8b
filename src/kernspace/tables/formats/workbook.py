"""A sheet of an Excel or OpenDocument workbook, read as the delimited text that it would save."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from kernspace.core.splits import even_spans
from kernspace.core.wording import listed, name_key
from kernspace.tables.chunks import CHUNK_VALUES
from kernspace.tables.columns.roles import Role
from kernspace.tables.delimited.header import UndecidedError
from kernspace.tables.delimited.reader import DelimitedReader
from kernspace.tables.options import ReadOptions


def open_workbook(path: Path, options: ReadOptions) -> DelimitedReader:
    """The sheet that the options name, or else the first with a table of measurements."""
    path.open("rb").close()  # a missing or forbidden file is reported as such
    with _own_errors():
        names = fastexcel.read_excel(path).sheet_names
    options = replace(options, delimiter="\t")
    if options.sheet is None and len(names) > 1:
        return _first_table(path, names, options)
    wanted = name_key(options.sheet or "")
    if not (matches := [name for name in names if wanted in ("", name_key(name))]):
        raise ValueError(f"has no sheet {options.sheet!r}. It has {listed(names)}.")
    return DelimitedReader(_SheetLines(path, matches[0]), options)


def _first_table(path: Path, names: list[str], options: ReadOptions) -> DelimitedReader:
    for name in names:
        if not (lines := _SheetLines(path, name)).is_visible:
            continue
        try:
            reader = DelimitedReader(lines, replace(options, needs_numbers=True))
        except UndecidedError:
            continue
        # A cover sheet has lines such as "Version, 2".
        if any(x.role is Role.MEASUREMENT for x in reader.columns) and not reader.may_be_settings:
            others = listed([repr(x) for x in names if x != name])
            reader.notes.insert(0, f"Reading sheet {name!r}; --sheet chooses among {others}.")
            return reader
    raise ValueError(f"has several sheets: name one of {listed(names)} with --sheet.")


class _SheetLines:
    """The rows of a sheet as lines of tab-separated text, numbered as the sheet numbers them."""

    is_live = False
    share_read = 0.0

    def __init__(self, path: Path, name: str) -> None:
        def load(dtype: fastexcel.DType) -> tuple[pl.DataFrame, bool]:
            book = fastexcel.read_excel(path)
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
            return pl.DataFrame(sheet), sheet.visible == "visible"

        # As text, numbers come rounded to nine decimals, so they are loaded as numbers too.
        with _own_errors(), ThreadPoolExecutor(1) as background:
            numbers = background.submit(load, "float")
            self._texts, self.is_visible = load("string")
            self._numbers = numbers.result()[0]

    def runs(self) -> Iterator[bytes]:
        n_rows, width = self._texts.shape
        if not n_rows:
            return
        cells = pl.DataFrame(list(map(_cells, self._texts, self._numbers)))
        for span in even_spans(n_rows, CHUNK_VALUES // width + 1):
            self.share_read = span.stop / n_rows
            yield cells[span].write_csv(separator="\t", include_header=False).encode()


def _cells(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    shown = texts.cast(pl.Float64, strict=False)
    if (is_rounded := (shown != numbers) & shown.is_finite()).any():
        texts = numbers.cast(pl.String).zip_with(is_rounded.fill_null(False), texts)
    # A workbook keeps a time of day on its day zero, and a date at midnight.
    texts = texts.str.strip_prefix("1899-12-31 ")
    if not texts.str.contains(r"^\d{4}-\d\d-\d\d .*[1-9]").any():
        texts = texts.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return texts


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except fastexcel.FastExcelError as error:
        raise ValueError(f"is not a readable workbook: {str(error).splitlines()[0]}") from None
