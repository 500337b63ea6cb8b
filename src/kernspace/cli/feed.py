"""The input of a live command: chunks as they arrive, less those that a stopped run has read."""

import queue
import threading
import zlib
from collections.abc import Callable, Iterator
from contextvars import copy_context
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from kernspace.cli.console import note
from kernspace.core.wording import counted
from kernspace.persistence.run_record import InputMark
from kernspace.tables.chunks import Chunk
from kernspace.tables.table import Table

T = TypeVar("T")

_POLL_SECONDS = 0.1
_FIRST_ROWS = 100


def is_in_files(table: Table) -> bool:
    """Whether the table can be read again, as a pipe cannot."""
    return all(str(file.path) != "-" and file.path.is_file() for file in table.files)


def unread_chunks(
    table: Table, last_run: InputMark | None, has_results: bool
) -> Iterator[tuple[Chunk, InputMark]]:
    """Each chunk, with the mark at its end.

    The rows that the last run read are skipped if it was stopped in this input, or if the output
    `has_results` for them. Otherwise the user is taken to want another pass over them.
    """
    chunks, mark = table.chunks(), InputMark(table.files[0].path.name)
    if last_run and last_run.name == mark.name and _is_recognisable(last_run, table):
        read, is_same = _compare_start(chunks, last_run)
        chunks = chain(read, chunks)
        if is_same and last_run.is_finished and not has_results:
            note(f"Warning: {table.name} starts as the last run's input did. It is all read again.")
        elif is_same:
            chunks, mark = _after_mark(table.name, chunks, last_run), last_run
    for chunk in chunks:
        mark = _advanced(mark, chunk)
        yield chunk, mark


def _is_recognisable(mark: InputMark, table: Table) -> bool:
    """New data can repeat a few rows by chance, or one row for as long as a plant is at rest."""
    n_different = len(set(mark.first_rows))
    if not is_in_files(table):
        return n_different > _FIRST_ROWS // 2
    return n_different > (len(mark.first_rows) // 2 if mark.is_finished else 0)


def _compare_start(chunks: Iterator[Chunk], mark: InputMark) -> tuple[list[Chunk], bool]:
    """Read only as far as it takes to tell whether the input has the mark's first rows."""
    read, expected = [], mark.first_rows
    for chunk in chunks:
        read.append(chunk)
        found = _row_checksums(chunk, len(expected))
        if found != expected[: len(found)]:
            break
        if not (expected := expected[len(found) :]):
            return read, True
    return read, False


def _after_mark(name: str, chunks: Iterator[Chunk], mark: InputMark) -> Iterator[Chunk]:
    n_left, checksum = mark.n_rows, 0
    for chunk in chunks:
        checksum = zlib.crc32(chunk.values[:n_left].tobytes(), checksum)
        if n_left <= len(chunk.values):
            break
        n_left -= len(chunk.values)
    if checksum != mark.checksum:
        raise ValueError(
            f"The last run stopped after row {mark.n_rows:,} of {name}, and the rows up to there "
            "have changed since. Give only the rows that the state has not learned."
        )
    note(f"Skipped the {counted(mark.n_rows, 'row')} of {name} that the last run had read.")
    yield chunk.where(np.arange(len(chunk.values)) >= n_left)
    yield from chunks


def _advanced(mark: InputMark, chunk: Chunk) -> InputMark:
    first_rows = mark.first_rows
    if len(first_rows) < _FIRST_ROWS:
        first_rows = first_rows + _row_checksums(chunk, _FIRST_ROWS - len(first_rows))
    checksum = zlib.crc32(chunk.values.tobytes(), mark.checksum)
    return InputMark(mark.name, first_rows, mark.n_rows + len(chunk.values), checksum)


def _row_checksums(chunk: Chunk, count: int) -> list[int]:
    """Of the first rows, with their times or whatever else is carried."""
    carried = [column.head(count).to_physical().to_list() for column in chunk.carried]
    rows = zip(chunk.values[:count].tolist(), *carried, strict=True)
    return [zlib.crc32(repr(row).encode()) for row in rows]


def as_they_arrive(items: Iterator[T], is_stopping: Callable[[], bool]) -> Iterator[T | None]:
    """The items, read ahead on a thread, and None whenever none arrives for a moment.

    Once `is_stopping()`, no more are read, but those already taken from the input are given.
    """
    arrivals: queue.Queue[Any] = queue.Queue(maxsize=1)

    def read() -> None:
        try:
            for item in items:
                arrivals.put(item)
                if is_stopping():
                    break
            arrivals.put(StopIteration())
        except BaseException as error:  # polars panics are not Exceptions, and must be passed on
            arrivals.put(error)

    threading.Thread(target=copy_context().run, args=(read,), daemon=True).start()
    while True:
        try:
            arrival = arrivals.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            arrival = StopIteration() if is_stopping() else None
        if isinstance(arrival, StopIteration):
            return
        if isinstance(arrival, BaseException):
            raise arrival
        yield arrival
