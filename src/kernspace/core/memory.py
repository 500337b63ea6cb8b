"""Refusing, before any work, a square matrix that will not fit."""

import os
from contextlib import suppress
from pathlib import Path


def require_room(size: int, copies: float, what: str, advice: str) -> None:
    """Raise unless `copies` matrices of `size` x `size` fit; `what` is the thing counted."""
    needed = 8 * copies * size**2
    if needed > 2**27 and needed > (available := _available_memory()):
        raise MemoryError(
            f"{size:,} {what} need {needed / 1e9:,.1f} GB for their kernel matrix, and "
            f"{available / 1e9:,.1f} GB is available. {advice}"
        )


def _available_memory() -> float:
    limits = []
    with suppress(AttributeError, ValueError):
        limits.append(0.8 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):  # a container's limit
        limits.append(0.8 * int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits, default=8e9)
