"""Writing a file so that a crash or a full disk leaves the old one whole."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TOKEN_DIGITS = 8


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
    """An unused hidden name that ends in the name of `path`."""
    return path.with_name(f".{secrets.token_hex(_TOKEN_DIGITS // 2)}.{path.name}")


def remove_temporaries(path: Path) -> None:
    """Delete what killed writers left beside `path`. No other writer may be at work on it."""
    target = path.resolve()
    for leftover in target.parent.glob(f".{'[0-9a-f]' * _TOKEN_DIGITS}.{glob.escape(target.name)}"):
        with suppress(OSError):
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
