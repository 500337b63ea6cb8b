"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_TEMPORARY = re.compile(r"\.(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{6}\.(?P<name>.+)")
_ABANDONED_AFTER_SECONDS = 86_400


def require_writable(path: Path, *, in_place: bool = False) -> None:
    """A file is replaced through its folder, so unless `in_place` that must be writable too."""
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if path.exists():
        if not os.access(path, os.W_OK):
            raise PermissionError(f"Cannot write {path}: permission denied.")
        if in_place or not path.is_file():
            return
    folder = path.resolve().parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write {path}: permission denied in {folder.absolute()}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix; on success it takes the place of `path`."""
    require_writable(path)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be renamed over
        yield path
        return
    target = path.resolve()
    with suppress(OSError):  # another writer may be tidying up too
        _remove_abandoned(target)
    temporary = temporary_beside(target)
    try:
        with errors_naming(path, instead_of=temporary):
            # It stays private until it takes the permissions of the file that it replaces.
            temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                _copy_permissions(target, temporary)
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def temporary_beside(path: Path) -> Path:
    """An unused hidden name that tells which process has it, and ends in the name of `path`."""
    return path.with_name(f".{_HOST}-{os.getpid()}-{secrets.token_hex(3)}.{path.name}")


def _remove_abandoned(path: Path) -> None:
    """Delete the temporaries that killed writers of `path` have left.

    A process on another machine cannot be asked, so a day without a change counts too.
    """
    for name in os.listdir(path.parent):  # noqa: PTH208 (a Path for each file would be slow)
        if (match := _TEMPORARY.fullmatch(name)) and match["name"] == path.name:
            import psutil  # slow to import, and seldom needed

            leftover = path.with_name(name)
            is_dead = match["host"] == _HOST and not psutil.pid_exists(int(match["pid"]))
            if is_dead or time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()


@contextmanager
def errors_naming(path: Path, instead_of: Path | None = None) -> Iterator[None]:
    """Give `path` as the file name of a system error that has none, such as a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(instead_of)):
            error.filename = str(path)
        raise


def _copy_permissions(source: Path, target: Path) -> None:
    with suppress(AttributeError, OSError):  # not on Windows, nor to a group that we are not in
        os.chown(target, -1, source.stat().st_gid)
    shutil.copymode(source, target)
