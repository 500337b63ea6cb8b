"""Refusing, before any work, a square matrix that will not fit."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_USABLE_SHARE = 0.8
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUP_ROOT = Path("/sys/fs/cgroup")


def require_room(size: int, copies: float, what: str, advice: str) -> None:
    """Raise unless `copies` matrices of `size` x `size` fit; `what` is the thing counted."""
    needed = 8 * copies * size**2
    if needed > 2**27 and needed > (available := _available_memory()):
        raise MemoryError(
            f"{size:,} {what} need {needed / 1e9:,.1f} GB for their kernel matrix, and "
            f"{available / 1e9:,.1f} GB is available. {advice}"
        )


def _available_memory() -> float:
    import psutil  # only large fits need it

    return _USABLE_SHARE * min([psutil.virtual_memory().total, *_control_group_limits()])


def _control_group_limits() -> Iterator[int]:
    """The limits of a container or a batch job on Linux: its own group's, and all above that."""
    for line in _text(_OWN_GROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1, or 2
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            if (limit := _text(_GROUP_ROOT / controllers / folder / name).strip()).isdigit():
                yield int(limit)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
