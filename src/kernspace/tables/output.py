"""Writing result tables: the carried columns, then the results."""

import gzip
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import polars as pl

from kernspace.persistence.atomic import replacing

Write = Callable[[pl.DataFrame, Mapping[str, Any]], None]

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_OR_DASH = r"^\s*[+\-][\d.,]*([eE][+\-]?\d+)?\s*$"


@contextmanager
def table_writer(path: Path | None, *, live: bool = False) -> Iterator[Write]:
    """Yield `write(carried, results)`, to a file or else to standard output. NaN is left empty.

    A file appears only once it is whole, unless it is `live` and meant to be watched.
    """
    suffixes = [suffix.lower() for suffix in path.suffixes] if path else []
    if suffixes[-1:] in ([".npy"], [".xls"], [".xlsx"]):
        raise ValueError(f"Cannot write {path}: results are written as CSV, TSV or Parquet.")
    with ExitStack() as stack:

        @cache  # opened by the first rows, so that a command that fails before them wipes nothing
        def emitter() -> Callable[[pl.DataFrame], None]:
            if path is None or str(path) == "-":
                return _text_emitter(sys.stdout.buffer, ",")
            if suffixes[-1:] in ([".parquet"], [".pq"]):
                return stack.enter_context(_parquet_emitter(stack.enter_context(replacing(path))))
            target = path if live else stack.enter_context(replacing(path))
            opener: Any = gzip.open if suffixes[-1:] == [".gz"] else open
            file = stack.enter_context(opener(target, "wb"))
            return _text_emitter(file, "\t" if ".tsv" in suffixes else ",")

        yield lambda carried, results: emitter()(_joined(carried, results))
        emitter()


def _joined(carried: pl.DataFrame, results: Mapping[str, Any]) -> pl.DataFrame:
    columns = [pl.Series(name, values, nan_to_null=True) for name, values in results.items()]
    taken = {*results, *carried.columns}

    def apart(column: pl.Series) -> pl.Series:
        name = column.name
        while name in (results if name == column.name else taken):
            name += "_input"
        return column.alias(name)

    return pl.DataFrame([*map(apart, carried), *columns])


def _text_emitter(file: IO[bytes], separator: str) -> Callable[[pl.DataFrame], None]:
    is_first = True

    def emit(frame: pl.DataFrame) -> None:
        nonlocal is_first
        if is_first:
            names = pl.DataFrame([_as_text(pl.Series(frame.columns))]).transpose()
            file.write(names.write_csv(separator=separator, include_header=False).encode())
            is_first = False
        frame = pl.DataFrame([_as_text(column) for column in frame])
        file.write(frame.write_csv(separator=separator, include_header=False).encode())
        file.flush()

    return emit


def _as_text(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        column = pl.Series(column.name, [str(value) for value in column.to_list()])
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    column = column.cast(pl.String)
    risky = column.str.contains(_FORMULA_START)
    if not risky.any():
        return column
    risky &= ~column.str.contains(_NUMBER_OR_DASH)
    return ("'" + column).alias(column.name).zip_with(risky.fill_null(False), column)


@contextmanager
def _parquet_emitter(path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        parts: list[Path] = []

        def emit(frame: pl.DataFrame) -> None:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            frame.write_parquet(parts[-1])

        yield emit
        (pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(path)
