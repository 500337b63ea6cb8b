"""Model files: a zip of `header.json` and numbered `.npy` arrays."""

import json
import math
import zipfile
from collections.abc import Callable, Mapping
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

import kernspace
from kernspace.io.atomic import replacing
from kernspace.io.model_state import MissingKernelError, decode, encode

FORMAT_VERSION = 1
_HEADER = "header.json"
_LARGEST_HEADER = 2**26


class ModelFileError(ValueError):
    """The file is not a model that this release can open."""


def save(model: Any, path: Path) -> None:
    arrays: list[np.ndarray] = []
    header = {
        "format": "kernspace",
        "format_version": FORMAT_VERSION,
        "written_by": kernspace.__version__,
        "state": encode(model, arrays),
    }
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, allow_nan=False))
        for position, array in enumerate(arrays):
            with archive.open(f"{position}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def load(
    path: str | PathLike[str],
    *,
    kernel: Callable[..., Any] | None = None,
    output_kernel: Callable[..., Any] | None = None,
) -> Any:
    """Open a model that `save` wrote. Loading runs no code from the file.

    A model with a callable `kernel` or `output_kernel` needs that function handed back.
    """
    return read(Path(path), {"kernel": kernel, "output_kernel": output_kernel})


def read(path: Path, functions: Mapping[str, Any], stand_in: Any = None) -> Any:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                state = _read_header(archive, path)["state"]
                read_array = cache(partial(_read_array, archive))
                if "model" not in state:
                    raise ValueError("it holds no model")
                return decode(state, read_array, functions, stand_in)
        except (ModelFileError, MissingKernelError, ImportError):
            raise
        except zipfile.BadZipFile:
            file.seek(0)
            problem = "is cut short or damaged" if file.read(2) == b"PK" else "is not a model file"
            raise ModelFileError(f"{path} {problem}.") from None
        except Exception as error:  # a damaged file can trip any of the parsers underneath
            raise ModelFileError(f"{path} is damaged: {error!s:.120}") from error


def load_for_inspection(path: Path) -> Any:
    """Open a model to read its attributes, without the callable kernel that it may need."""

    def absent(rows: Any, landmarks: Any) -> Any:
        raise MissingKernelError(f"{path} needs its callable kernel for this; open it from Python.")

    return load(path, kernel=absent, output_kernel=absent)


def _read_header(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    members = archive.infolist()
    if _HEADER not in archive.namelist():
        raise ModelFileError(f"{path} is not a kernspace model file.")
    # Members are stored as they are, so no honest file declares more than its own size.
    declared = sum(member.file_size for member in members)
    if declared > path.stat().st_size or archive.getinfo(_HEADER).file_size > _LARGEST_HEADER:
        raise ValueError("it declares more data than it holds")
    header = json.loads(archive.read(_HEADER))
    if not isinstance(header, dict) or header.get("format") != "kernspace":
        raise ModelFileError(f"{path} is not a kernspace model file.")
    if header["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has the newer format {header['format_version']}, and this release reads up "
            f"to format {FORMAT_VERSION}. Upgrade kernspace."
        )
    return header


def _read_array(archive: zipfile.ZipFile, position: int) -> np.ndarray:
    entry = archive.getinfo(f"{position}.npy")
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"array {position} does not have its declared size")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
