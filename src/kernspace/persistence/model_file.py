"""Model files: a zip of `header.json` and numbered `.npy` arrays."""

import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

import kernspace
from kernspace.exceptions import MissingKernelError, ModelFileError
from kernspace.persistence.atomic import replacing
from kernspace.persistence.codecs import Codec, Fields, Parameters, ReadContext
from kernspace.persistence.plain_data import ArrayReader, from_json, to_json

FORMAT_VERSION = 2

KINDS = {
    "kernel_pca": "KernelPCA",
    "streaming_kernel_pca": "StreamingKernelPCA",
    "subkha": "SubKHA",
    "kha": "KHA",
    "gha": "GHA",
    "monitor": "KernelMonitor",
    "denoiser": "KernelDenoiser",
    "subspace_classifier": "KernelSubspaceClassifier",
    "fisher": "KernelFDA",
    "regressor": "KernelRegressor",
    "joint_kernel_pca": "JointKernelPCA",
    "subspace_som": "SubspaceSOM",
    "subspace_som_classifier": "SubspaceSOMClassifier",
    "tracker": "Tracker",
}
"""The public class that opens each kind of file. Only that one is imported."""

_HEADER = "header.json"
_LARGEST_HEADER = 2**26


class ModelSchema:
    """What one kind of model writes. Raise `version` when released tags change."""

    def __init__(self, kind: str, version: int, /, **state: Codec) -> None:
        self.kind, self.version, self.state = kind, version, Fields(**state)


@dataclass(frozen=True)
class SavedModel:
    """The content of a model file, as plain data in the present format."""

    path: Path
    kind: str
    version: int
    params: dict[str, Any]
    state: dict[str, Any]

    def decoded(
        self, schema: ModelSchema, functions: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The parameters by name and the state by tag, checked against `schema`."""
        with _reported_as_damage(self.path):
            _refuse_newer(self.path, f"{self.kind} version", self.version, schema.version)
            context = ReadContext(functions)
            return Parameters().read(self.params, context), schema.state.read(self.state, context)

    def model(self, functions: Mapping[str, Any]) -> Any:
        """`functions` are the callable kernels, by parameter."""
        cls = getattr(kernspace, KINDS[self.kind])
        params, state = self.decoded(cls._schema, functions)
        with _reported_as_damage(self.path):
            return cls._restored(params, state)


def load(
    path: str | PathLike[str],
    *,
    kernel: Callable[..., Any] | None = None,
    output_kernel: Callable[..., Any] | None = None,
) -> Any:
    """Open a model that `save` wrote, in this release or an earlier one.

    Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        The model file.
    kernel, output_kernel : callable, default=None
        The function that the model had for this parameter, if it had one.

    Returns
    -------
    estimator or Tracker
        The model as it was saved, ready to answer and to go on learning.

    Raises
    ------
    kernspace.exceptions.ModelFileError
        If the file is damaged, is no model, or comes from a newer release.
    kernspace.exceptions.MissingKernelError
        If the model has a callable kernel that was not handed back.

    Examples
    --------
    >>> from kernspace import KernelPCA
    >>> KernelPCA(n_components=1).fit([[0, 0], [1, 2], [3, 1]]).save("model.ks")
    >>> load("model.ks")
    KernelPCA(n_components=1)
    """
    return read(Path(path)).model({"kernel": kernel, "output_kernel": output_kernel})


def load_for_inspection(path: Path) -> Any:
    """Open a model to read its attributes, without the callable kernel that it may need."""

    def absent(rows: Any, landmarks: Any) -> Any:
        raise MissingKernelError(f"{path} needs its callable kernel for this; open it from Python.")

    return load(path, kernel=absent, output_kernel=absent)


def write(
    path: Path,
    schema: ModelSchema,
    params: Mapping[str, Any],
    state: Mapping[str, Any],
    attachments: Mapping[str, str] | None = None,
) -> None:
    """`state` has a value for each tag of `schema`. Each attachment is a further member."""
    header, arrays = to_json(
        {
            "format": "kernspace",
            "format_version": FORMAT_VERSION,
            "written_by": kernspace.__version__,
            "kind": schema.kind,
            "version": schema.version,
            "params": Parameters().write(params),
            "state": schema.state.write(state),
        }
    )
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, allow_nan=False))
        for name, text in (attachments or {}).items():
            archive.writestr(zipfile.ZipInfo(name), text)
        for position, array in enumerate(arrays):
            with archive.open(f"{position}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(path: Path) -> SavedModel:
    with path.open("rb") as file, _reported_as_damage(path):
        try:
            with zipfile.ZipFile(file) as archive:
                # The open file's size: a live run may have replaced the one at `path` by now.
                header = _read_header(archive, path, os.fstat(file.fileno()).st_size)
                content = _content(header, cache(partial(_read_array, archive)))
        except zipfile.BadZipFile:
            file.seek(0)
            problem = "is cut short or damaged" if file.read(2) == b"PK" else "is not a model file"
            raise ModelFileError(f"{path} {problem}.") from None
        if (kind := content["kind"]) not in KINDS:
            raise ModelFileError(
                f"{path} holds a model of the unknown kind {kind!r:.40}. "
                "It is damaged, or needs a newer kernspace."
            )
        return SavedModel(path, kind, content["version"], content["params"], content["state"])


def _content(header: dict[str, Any], read_array: ArrayReader) -> dict[str, Any]:
    if header["format_version"] != 1:
        return from_json(header, read_array)
    from kernspace.persistence import format_1

    return format_1.upgraded(header, read_array)


@contextmanager
def _reported_as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ModelFileError, MissingKernelError, ImportError):
        raise
    except Exception as error:  # a damaged file can trip any of the parsers underneath
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path} is damaged: {problem!s:.160}") from error


def _refuse_newer(path: Path, what: str, found: int, known: int) -> None:
    if found > known:
        raise ModelFileError(
            f"{path} has the newer {what} {found}, and this release reads up to {what} {known}. "
            "Upgrade kernspace."
        )


def _read_header(archive: zipfile.ZipFile, path: Path, size: int) -> dict[str, Any]:
    members = archive.infolist()
    if _HEADER not in archive.namelist():
        raise ModelFileError(f"{path} is not a kernspace model file.")
    # Members are not compressed, so a sound file never declares more than its own size.
    declared = sum(member.file_size for member in members)
    if declared > size or archive.getinfo(_HEADER).file_size > _LARGEST_HEADER:
        raise ValueError("it declares more data than it holds")
    header = json.loads(archive.read(_HEADER))
    if not isinstance(header, dict) or header.get("format") != "kernspace":
        raise ModelFileError(f"{path} is not a kernspace model file.")
    _refuse_newer(path, "format", header["format_version"], FORMAT_VERSION)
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
