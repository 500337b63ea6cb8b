"""The few operations that differ between NumPy, sparse and device arrays."""

from dataclasses import fields, replace
from typing import Any, TypeAlias, TypeVar

import array_api_compat
import numpy as np
from scipy import sparse

Array: TypeAlias = Any
"""A NumPy array, a sparse matrix, or an array of any library that follows the array API."""

T = TypeVar("T")


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray | np.generic) or sparse.issparse(array)


def namespace(array: Array) -> Any:
    return np if on_host(array) else array_api_compat.array_namespace(array)


def to_host(array: Array) -> Array:
    if on_host(array):
        return array
    if array_api_compat.is_torch_array(array):
        return array.detach().cpu().numpy()
    if array_api_compat.is_cupy_array(array):
        return array.get()
    return np.from_dlpack(array, device="cpu")


def beside(array: Array, other: Array) -> Array:
    """`array` on the device that holds `other`."""
    if on_host(other):
        return to_host(array)
    if not on_host(array):
        return array
    host = np.array(dense(array), order="C")
    return namespace(other).asarray(host, device=array_api_compat.device(other))


def part_beside(part: T, other: Array) -> T:
    """A copy of a dataclass with its arrays on the device that holds `other`."""
    values = {field.name: getattr(part, field.name) for field in fields(part)}  # type: ignore[arg-type]
    moved = {
        name: beside(value, other)
        for name, value in values.items()
        if getattr(value, "ndim", 0) and on_host(value) != on_host(other)
    }
    return replace(part, **moved) if moved else part  # type: ignore[type-var]


def dense(array: Array) -> Array:
    return array.toarray() if sparse.issparse(array) else array


def stack(top: Array, bottom: Array) -> Array:
    if sparse.issparse(top) or sparse.issparse(bottom):
        return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], format="csr")
    return np.concatenate([top, bottom])


def products(rows: Array, landmarks: Array) -> Array:
    """rows @ landmarks.T as a dense array.

    It is laid out landmark by landmark: there are more rows than landmarks, and
    elementwise work is fastest along the long side.
    """
    return dense(landmarks @ rows.T).T


def squared_norms(rows: Array) -> Array:
    if isinstance(rows, np.ndarray):
        return (
            np.vecdot(rows, rows) if rows.flags.c_contiguous else np.einsum("ij,ij->i", rows, rows)
        )
    if sparse.issparse(rows):
        return rows.multiply(rows).sum(axis=1)
    return namespace(rows).sum(rows * rows, axis=1)


def exp_in_place(array: Array) -> Array:
    return np.exp(array, out=array) if on_host(array) else namespace(array).exp(array)


def at_least(array: Array, floor: float) -> Array:
    xp = namespace(array)
    return xp.maximum(array, floor if xp is np else beside(np.asarray(floor), array))
