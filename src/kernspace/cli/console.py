"""Standard error: notes, and progress bars on a terminal."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kernspace.core import progress

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Replace control characters, so that text from a file cannot send terminal commands."""
    return _CONTROL.sub("?", text)


def note(*lines: str) -> None:
    # One write, so that a note from the thread that reads a feed cannot land inside another.
    print("".join(f"{printable(line)}\n" for line in lines), end="", file=sys.stderr, flush=True)


@contextmanager
def progress_bars(*, writes_stdout: bool = False) -> Iterator[None]:
    """Draw a bar for each long task, unless rows are being printed to the same terminal."""
    if not sys.stderr.isatty() or (writes_stdout and sys.stdout.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    @contextmanager
    def bar(description: str, total: float | None) -> Iterator[Any]:
        task = bars.add_task(description, total=total, visible=False)
        try:
            yield lambda amount: bars.update(task, advance=amount, visible=True)
        finally:
            bars.remove_task(task)

    with bars, progress.listening(bar):
        yield
