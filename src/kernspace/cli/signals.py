"""The signals that ask a command to stop."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer


def exit_if_signalled(number: int) -> None:
    if number:
        raise typer.Exit(128 + number)


def termination_signals() -> list[signal.Signals]:
    """SIGTERM, and that of a closed terminal unless `nohup` has turned it off."""
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        return [signal.SIGTERM, signal.SIGHUP]
    return [signal.SIGTERM]


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yield a list in which the signals that ask for a stop are collected, not acted on."""
    received: list[int] = []
    numbers = [signal.SIGINT, *termination_signals()]
    earlier = {x: signal.signal(x, lambda number, _: received.append(number)) for x in numbers}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
