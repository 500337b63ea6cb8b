"""Reporting the progress of long tasks to an optional listener, such as a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(description: str, total: float | None) -> AbstractContextManager[Advance]:
    """Use as `with task("Learning", n_rows) as advance`, and call `advance(rows_done)`."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda _: None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
