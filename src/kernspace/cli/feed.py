"""The input of a live command: chunks as they arrive, less those that a stopped run has read."""

import queue
import threading
import zlib
from collections.abc import Callable, Iterator
from contextvars import copy_context
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from kernspace.cli.console import note
from kernspace.core.wording import counted
from kernspace.persistence.run_record import InputMark
from kernspace.tables.formats import Chunk
from kernspace.tables.table import Table

T = TypeVar("T")

_POLL_SECONDS = 0.1
_FIRST_ROWS = 100


def is_in_files(table: Table) -> bool:
    """Whether the table can be read again, as a pipe cannot."""
    return all(str(file.path) != "-" and file.path.is_file() for file in table.files)


def unread_chunks(table: Table, stopped_at: InputMark | None) -> Iterator[tuple[Chunk, InputMark]]:
    """Each chunk, with the mark at its end.

    If this is the input in which a run was stopped, the rows before `stopped_at` are skipped.
    """
    name, chunks = table.files[0].path.name, table.chunks()
    mark = InputMark(name, 0, 0)
    for chunk in chunks:
        if not mark.n_rows and len(chunk.values):
            first = chunk.values[:_FIRST_ROWS]
            mark = InputMark(name, len(first), _checksum(first))
            if stopped_at and _starts_alike(name, chunk, stopped_at):
                chunk, mark = _skip(table.name, chunk, chunks, stopped_at), stopped_at
        n_rows = mark.n_rows + len(chunk.values)
        mark = replace(mark, n_rows=n_rows, checksum=_checksum(chunk.values, mark.checksum))
        yield chunk, mark


def _starts_alike(name: str, first: Chunk, mark: InputMark) -> bool:
    return name == mark.name and _checksum(first.values[: mark.n_first_rows]) == mark.first_checksum


def _skip(name: str, first: Chunk, later: Iterator[Chunk], mark: InputMark) -> Chunk:
    """Read up to the mark, and return the rest of the chunk in which it lies."""
    chunk, n_left, checksum = first, mark.n_rows, 0
    while True:
        checksum = _checksum(chunk.values[:n_left], checksum)
        if n_left <= len(chunk.values) or (following := next(later, None)) is None:
            break
        chunk, n_left = following, n_left - len(chunk.values)
    if checksum != mark.checksum:
        raise ValueError(
            f"The last run stopped after row {mark.n_rows:,} of {name}, and the rows up to there "
            "have changed since. Remove them to go on, or rename it to have it all read again."
        )
    note(f"Skipped the {counted(mark.n_rows, 'row')} of {name} that the last run had read.")
    return replace(chunk, values=chunk.values[n_left:], carried=chunk.carried[n_left:])


def _checksum(values: np.ndarray, earlier: int = 0) -> int:
    return zlib.crc32(values.tobytes(), earlier)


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
