"""Writing result tables: the carried columns, then the results."""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from kernspace.persistence.atomic import replacing, temporary_beside
from kernspace.tables.paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES

Write = Callable[[pl.DataFrame, Mapping[str, Any]], None]
_Append = Callable[[pl.DataFrame], None]

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_OR_DASH = r"^\s*[+\-][\d.,]*([eE][+\-]?\d+)?\s*$"
_UNWRITTEN_SUFFIXES = (*WORKBOOK_SUFFIXES, ".npy", ".mat", ".json", ".zip", ".bz2", ".xz", ".zst")
_GZIP_LEVEL = 6  # as the gzip program; Python's 9 is slower and hardly smaller
_MOST_BYTES_IN_MEMORY = 2**24
_MOST_FRAMES_IN_MEMORY = 1000


@contextmanager
def table_writer(path: Path | None) -> Iterator[Write]:
    """Yield `write(carried, results)`, to a file or else to standard output. NaN is left empty.

    A file appears only once it is whole.
    """
    path = None if str(path) == "-" else path
    as_parquet = path is not None and is_parquet(path)
    with ExitStack() as stack:

        @cache  # opened by the first rows, so that a command that fails before them wipes nothing
        def appender() -> _Append:
            if path is None:
                # Rows that stayed in a buffer after a failed write would fail again at exit.
                sys.stdout.flush()
                return _text_appender(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), ",")
            target = stack.enter_context(replacing(path))
            if as_parquet:
                return stack.enter_context(_parquet_appender(target, path))
            file: Any = stack.enter_context(target.open("wb"))
            if is_gzip(path):
                file = stack.enter_context(gzip_writer(file, path.name))
            return _text_appender(file, separator_of(path))

        yield lambda carried, results: appender()(joined(carried, results))
        appender()


def is_parquet(path: Path) -> bool:
    """Whether an output of this name is Parquet and not text. Other formats are refused."""
    if path.suffix.lower() in _UNWRITTEN_SUFFIXES:
        raise ValueError(f"Cannot write {path}: results are written as CSV, TSV or Parquet.")
    return path.suffix.lower() in PARQUET_SUFFIXES


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def separator_of(path: Path) -> str:
    return "\t" if ".tsv" in map(str.lower, path.suffixes) else ","


def gzip_writer(file: BinaryIO, name: str) -> gzip.GzipFile:
    """Compresses into `file`. Archive programs unpack the result as `name`, less its .gz."""
    return gzip.GzipFile(name, "wb", _GZIP_LEVEL, file)


def joined(carried: pl.DataFrame, results: Mapping[str, Any]) -> pl.DataFrame:
    """One frame of both. A carried column that is named like a result gets the suffix _input."""
    columns = [pl.Series(name, values, nan_to_null=True) for name, values in results.items()]
    taken = {*results, *carried.columns}

    def renamed(column: pl.Series) -> pl.Series:
        name = column.name
        while name in (results if name == column.name else taken):
            name += "_input"
        return column.alias(name)

    return pl.DataFrame([*map(renamed, carried), *columns])


def header_line(columns: list[str], separator: str) -> bytes:
    return text_lines(pl.DataFrame([columns], orient="row"), separator)


def text_lines(frame: pl.DataFrame, separator: str) -> bytes:
    frame = pl.DataFrame([_as_text(column) for column in frame])
    return frame.write_csv(separator=separator, include_header=False).encode()


def write_all(file: BinaryIO, data: bytes) -> None:
    """An unbuffered file may take only a part of the data at a time."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


def _text_appender(file: BinaryIO, separator: str) -> _Append:
    is_first = True

    def append(frame: pl.DataFrame) -> None:
        nonlocal is_first
        if is_first:
            write_all(file, header_line(frame.columns, separator))
            is_first = False
        write_all(file, text_lines(frame, separator))
        file.flush()

    return append


def _as_text(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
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


class ParquetParts:
    """Rows that wait for a Parquet file, which cannot be appended to. Few stay in memory."""

    def __init__(self, destination: Path) -> None:
        self._destination = destination
        is_device = destination.exists() and not destination.is_file()
        place = Path(tempfile.gettempdir(), "parts") if is_device else destination.resolve()
        self._folder = temporary_beside(place)
        self._files: list[Path] = []
        self._frames: list[pl.DataFrame] = []
        self._n_bytes = 0.0

    def append(self, frame: pl.DataFrame) -> None:
        if self._n_bytes > _MOST_BYTES_IN_MEMORY or len(self._frames) > _MOST_FRAMES_IN_MEMORY:
            self._folder.mkdir(0o700, exist_ok=True)
            file = self._folder / f"{len(self._files)}.parquet"
            with parquet_errors(self._destination):
                pl.concat(self._frames, how="vertical_relaxed").write_parquet(file)
            self._files.append(file)
            self._frames, self._n_bytes = [], 0
        self._frames.append(frame)
        self._n_bytes += frame.estimated_size()

    def scans(self) -> list[pl.LazyFrame]:
        return [*map(scan_parquet, self._files), *(frame.lazy() for frame in self._frames)]

    def close(self) -> None:
        """Forget the rows. More may be appended afterwards."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._files, self._frames, self._n_bytes = [], [], 0


def scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.resolve(), glob=False)


@contextmanager
def parquet_errors(path: Path) -> Iterator[None]:
    """Polars reports a full disk in several ways, none of which names the file."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0].rpartition("error: ")[2]
        raise OSError(f"Cannot write {path}: {cause}") from None


def write_parquet(scans: list[pl.LazyFrame], target: Path, name: Path) -> None:
    """Join the scans in the file `target`, which errors call `name`."""
    with parquet_errors(name):
        (pl.concat(scans, how="vertical_relaxed") if scans else pl.LazyFrame()).sink_parquet(target)


@contextmanager
def _parquet_appender(target: Path, name: Path) -> Iterator[_Append]:
    with closing(ParquetParts(name)) as parts:
        yield parts.append
        write_parquet(parts.scans(), target, name)
