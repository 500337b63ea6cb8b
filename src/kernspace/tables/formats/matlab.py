"""The table in a MATLAB file: one matrix, or variables of one length side by side."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.io import loadmat

from kernspace.core.wording import listed
from kernspace.tables.formats.binary import ArrayReader, BinaryReader
from kernspace.tables.formats.frames import FrameReader


def open_matlab(path: Path, chosen: str | None) -> BinaryReader:
    """`chosen` names the variables or structs to read, with commas between them."""
    found = dict(_variables(_load(path)))
    if not found:
        raise ValueError(
            "holds no matrix or vector. Write a MATLAB table with writetable, or save "
            "table2array of it."
        )
    variables = found if chosen is None else _chosen(found, chosen)
    n_matrices = sum(x.ndim == 2 for x in variables.values())
    if len({len(x) for x in variables.values()}) > 1 or (n_matrices > 1 and chosen is None):
        shapes = [f"{name} ({' x '.join(map(str, x.shape))})" for name, x in variables.items()]
        raise ValueError(
            f"holds {listed(shapes)}. Name one with --sheet, or several of one length as A,B."
        )
    if len(variables) == n_matrices == 1:
        (matrix,) = variables.values()
        return ArrayReader(lambda: matrix)
    columns: dict[str, np.ndarray] = {}
    for name, x in variables.items():
        columns |= (
            {name: x} if x.ndim == 1 else {f"{name}{j + 1}": x[:, j] for j in range(x.shape[1])}
        )
    return FrameReader(pl.LazyFrame(columns))


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return loadmat(file, simplify_cells=True)
        except NotImplementedError:
            raise ValueError("is in MATLAB's format 7.3. Save it again with -v7.") from None
        except Exception as error:  # a damaged file fails in many ways
            raise ValueError(f"is not a readable MATLAB file: {error}") from None


def _variables(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The vectors and matrices of numbers, and the lists of text, also those within structs."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name}.")
        value = value.toarray() if sparse.issparse(value) else value
        if name.startswith("__") or not isinstance(value, np.ndarray) or value.size < 2:
            continue
        if value.ndim <= 2 and value.dtype.kind in "fiub":
            yield prefix + name, value.astype(value.dtype.newbyteorder("="), copy=False)
        elif value.ndim == 1 and all(isinstance(cell, str) for cell in value):
            yield prefix + name, np.char.strip(value.astype(str))


def _chosen(found: Mapping[str, np.ndarray], chosen: str) -> dict[str, np.ndarray]:
    variables: dict[str, np.ndarray] = {}
    for wanted in map(str.strip, chosen.split(",")):
        if not (named := {x: found[x] for x in found if f"{x}.".startswith(f"{wanted}.")}):
            raise ValueError(f"has no variable {wanted!r}. It has {listed(list(found))}.")
        variables |= named
    return variables
