"""The reader for a file, chosen by its suffix. A format's code loads only when it is used."""

import re
from itertools import islice

from kernspace.tables.chunks import Reader
from kernspace.tables.delimited.header import UndecidedError
from kernspace.tables.delimited.reader import DelimitedReader
from kernspace.tables.delimited.source import TextSource
from kernspace.tables.formats.binary import BinaryReader, open_npy
from kernspace.tables.options import ReadOptions
from kernspace.tables.paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, TableFile

_NUMBER_CELL = re.compile(r'(^|[,;|\s"])[-+.]?\d')


def open_file(file: TableFile, options: ReadOptions) -> Reader:
    reader = _open_as_stored(file, options)
    if not options.long:
        return reader
    from kernspace.tables.formats.long_log import LongLogReader

    return LongLogReader(reader, options)


def _open_as_stored(file: TableFile, options: ReadOptions) -> Reader:
    suffix = file.path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        from kernspace.tables.formats.workbook import open_workbook

        return open_workbook(file.path, options)
    if suffix == ".mat":
        from kernspace.tables.formats.matlab import open_matlab

        return open_matlab(file.path, options.sheet)
    if suffix == ".npy":
        return open_npy(file.path)
    if suffix in PARQUET_SUFFIXES:
        from kernspace.tables.formats.frames import open_parquet

        return open_parquet(file.path)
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
    text = b"".join(islice(TextSource(file.path, options.encoding).runs(), 2)).decode().strip()
    return "\n" not in text and not _NUMBER_CELL.search(text)
