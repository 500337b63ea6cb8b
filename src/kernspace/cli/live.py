"""Reading a live feed, with periodic checkpoints and a clean stop on a signal."""

import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

import typer

from kernspace.cli.console import note
from kernspace.core.wording import counted

if TYPE_CHECKING:
    from kernspace.tables.formats import Chunk
    from kernspace.tables.table import Table

_CHECKPOINT_SECONDS = 2.0
_POLL_SECONDS = 0.1


def follow(
    table: "Table", process: Callable[["Chunk"], None], checkpoint: Callable[[], None]
) -> int:
    """Call `process` on each chunk, and `checkpoint` every few seconds and at any kind of end.

    Ctrl-C and SIGTERM wait for the current chunk, so that what is saved matches what was
    written. Returns the number of the signal that ended the feed, or 0.
    """
    n_incomplete, unsaved, due = 0, False, time.monotonic() + _CHECKPOINT_SECONDS
    with deferred_signals() as received:
        try:
            for chunk in _chunks_or_none(table.chunks()):
                if received:
                    break
                if chunk is not None:
                    if chunk.problem and not n_incomplete:
                        note(f"Warning: {table.name}, {chunk.problem}. The feed goes on.")
                    n_incomplete += int((~chunk.is_complete).sum())
                    unsaved = True
                    process(chunk)
                if unsaved and (started := time.monotonic()) > due:
                    unsaved = False
                    checkpoint()
                    # A large model is saved less often, so that saving stays a small cost.
                    due = started + max(_CHECKPOINT_SECONDS, 20 * (time.monotonic() - started))
        finally:
            if unsaved:
                checkpoint()
            if n_incomplete:
                note(f"{counted(n_incomplete, 'row')} had a missing or bad value.")
    return received[0] if received else 0


def exit_if_signalled(number: int) -> None:
    if number:
        raise typer.Exit(128 + number)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    received: list[int] = []
    earlier = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _chunks_or_none(chunks: Iterator["Chunk"]) -> Iterator["Chunk | None"]:
    """The chunks, read ahead on a thread, and None whenever none arrives for a moment."""
    arrivals: queue.Queue[Any] = queue.Queue(maxsize=1)

    def read() -> None:
        try:
            for chunk in chunks:
                arrivals.put(chunk)
            arrivals.put(StopIteration())
        except BaseException as error:  # polars panics are not Exceptions, and must be passed on
            arrivals.put(error)

    threading.Thread(target=copy_context().run, args=(read,), daemon=True).start()
    while True:
        try:
            arrival = arrivals.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            arrival = None
        if isinstance(arrival, StopIteration):
            return
        if isinstance(arrival, BaseException):
            raise arrival
        yield arrival
