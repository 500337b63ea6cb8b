"""The files behind a table that is given as files and folders."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

TablePaths = Path | Sequence[Path]

PARQUET_SUFFIXES = (".parquet", ".pq")
BINARY_SUFFIXES = (".npy", *PARQUET_SUFFIXES)
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLE_SUFFIXES = (*BINARY_SUFFIXES, ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class TableFile:
    path: Path
    name: str
    """As the user would call it."""
    constants: tuple[tuple[str, str | None], ...] = ()
    """Columns that a partitioned folder keeps in the names of its subfolders."""

    @property
    def is_binary(self) -> bool:
        return self.path.suffix.lower() in BINARY_SUFFIXES


def paths_of(source: TablePaths) -> list[Path]:
    return [source] if isinstance(source, Path) else list(source)


def table_files(source: TablePaths) -> list[TableFile]:
    """The files as given, with each folder replaced by the tables in it."""
    files: dict[Path, TableFile] = {}
    for path in paths_of(source):
        is_stdin = str(path) == "-"
        for file in _inside(path) if path.is_dir() and not is_stdin else [_single(path)]:
            if not is_stdin:
                file.path.stat()  # a missing file is reported now, not after all before it
            if files.setdefault(file.path.resolve(), file) is not file:
                raise ValueError(f"{file.name} is given twice, so its rows would count twice.")
    return list(files.values())


def would_be_read(path: Path, folder: Path, suffixes: tuple[str, ...] = _TABLE_SUFFIXES) -> bool:
    """Whether a file at `path` is one of the tables of `folder`."""
    if not path.is_relative_to(folder):
        return False
    # Spark and Dask keep their bookkeeping in names that start with _ or a dot, Excel in ~$.
    is_hidden = any(
        part.startswith(("_", ".", "~$")) and "=" not in part
        for part in path.relative_to(folder).parts
    )
    return path.name.lower().endswith(suffixes) and not is_hidden


def _single(path: Path) -> TableFile:
    return TableFile(path, "standard input" if str(path) == "-" else str(path))


def _inside(folder: Path) -> list[TableFile]:
    """Workbooks count only where there are no other tables, beside which they are often notes."""
    files = [x for x in folder.rglob("*") if not x.is_dir()]
    paths = [x for x in files if would_be_read(x, folder)]
    paths = paths or [x for x in files if would_be_read(x, folder, (*WORKBOOK_SUFFIXES, ".mat"))]
    if not paths:
        raise ValueError(
            f"{folder} is a folder with no Parquet, CSV, TSV, .npy, .mat or Excel file in it."
        )
    return [
        TableFile(path, str(path), _constants(path.relative_to(folder).parent))
        for path in sorted(paths, key=natural_order)
    ]


def _constants(subfolders: Path) -> tuple[tuple[str, str | None], ...]:
    pairs = (part.partition("=") for part in subfolders.parts)
    return tuple(
        (unquote(name), None if value == _NULL_FOLDER else unquote(value))
        for name, is_pair, value in pairs
        if is_pair
    )


def natural_order(path: Path) -> list[int | str]:
    """part.2 comes before part.10."""
    pieces = re.split("([0-9]+)", str(path))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Readers say what is wrong; this says with which file."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None
