"""The few operations that differ between NumPy, sparse and device arrays."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import array_api_compat
import numpy as np
from scipy import sparse

Array: TypeAlias = Any
"""A NumPy array, a sparse matrix, or an array of any library that follows the array API."""

T = TypeVar("T")

_NUMPY_TYPES = (np.ndarray, np.generic)
_DLPACK_CPU = 1
_PANEL_COLUMNS = 512
# Kept outside the models, so that none holds, saves or pickles a device array.
_device_copies: WeakKeyDictionary[Any, dict[tuple[type, str], Any]] = WeakKeyDictionary()


def on_host(array: Array) -> bool:
    return isinstance(array, _NUMPY_TYPES) or sparse.issparse(array)


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask collection."""
    return hasattr(value, "__dask_graph__")


def on_device(value: Any) -> bool:
    """Whether it is an array of another library, on which our arithmetic can run.

    JAX arrays are immutable and by default lack float64, so they are worked on in host memory.
    """
    if on_host(value) or is_lazy(value) or array_api_compat.is_jax_array(value):
        return False
    return array_api_compat.is_array_api_obj(value)


def selecting_device(array: Array) -> AbstractContextManager[Any]:
    """CuPy computes on its current GPU, which must be the one that holds the array."""
    return array.device if array_api_compat.is_cupy_array(array) else nullcontext()


def is_accelerated(array: Array) -> bool:
    """Whether it lies in the memory of a GPU or the like. A tensor on the CPU does not."""
    return not on_host(array) and array.__dlpack_device__()[0] != _DLPACK_CPU


def namespace(array: Array) -> Any:
    return np if on_host(array) else array_api_compat.array_namespace(array)


def to_host(array: Array) -> Array:
    """Fetch a device array or compute a Dask collection. Anything else is left as it is."""
    if on_host(array):
        return array
    if is_lazy(array):
        return to_host(array.compute())
    if array_api_compat.is_torch_array(array):
        tensor = array.detach().cpu()
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4  # such as bfloat16
        return (tensor.float() if is_narrow else tensor).numpy()
    if array_api_compat.is_jax_array(array):
        return np.asarray(array, np.float32 if array.dtype.kind == "V" else None)  # V is bfloat16
    if array_api_compat.is_cupy_array(array):
        return array.get()
    return np.from_dlpack(array, device="cpu") if on_device(array) else array


def to_device_of(value: T, other: Array) -> T:
    """An array, or a frozen dataclass of host arrays, on the device that holds `other`.

    A dataclass is copied to each device once, and the copy lasts as long as the original.
    """
    if hasattr(value, "__dataclass_fields__"):
        return value if on_host(other) else _device_copy(value, other)
    if on_host(other):
        return to_host(value)
    if not on_host(value):
        return value
    host = np.array(dense(value), order="C")
    return namespace(other).asarray(host, device=array_api_compat.device(other))


def to_device_and_precision_of(values: np.ndarray, other: Array) -> Array:
    """Host values on the device of `other`, and as float32 if that is."""
    is_single = other.dtype == namespace(other).float32
    return to_device_of(values.astype(np.float32) if is_single else values, other)


def _device_copy(original: Any, other: Array) -> Any:
    values = {field.name: getattr(original, field.name) for field in fields(original)}
    arrays = {name: x for name, x in values.items() if getattr(x, "ndim", 0) and on_host(x)}
    if not arrays:
        return original
    copies = _device_copies.setdefault(original, {})
    device = type(other), str(getattr(other, "device", None))
    if device not in copies:
        moved = {name: to_device_of(array, other) for name, array in arrays.items()}
        copies[device] = replace(original, **moved)
    return copies[device]


def slice_rows(array: Array, span: slice) -> Array:
    """array[span]. SciPy would copy a CSR matrix's values, and check each one's column."""
    if not isinstance(array, sparse.csr_array):
        return array[span, :]
    bounds = array.indptr[span.start : span.stop + 1]
    stored = slice(bounds[0], bounds[-1])
    return _csr(array.data[stored], array.indices[stored], bounds - bounds[0], array.shape[1])


def as_dtype(array: Array, dtype: type) -> Array:
    """In host memory. SciPy would also copy and sort a CSR matrix's indices."""
    if not isinstance(array, sparse.csr_array) or array.dtype == dtype:
        return array.astype(dtype, copy=False)
    return _csr(array.data.astype(dtype), array.indices, array.indptr, array.shape[1])


def _csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n_columns: int) -> Array:
    """From parts that are known to be sound, without SciPy's checks and copies."""
    matrix = sparse.csr_array((len(indptr) - 1, n_columns))
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix


def take_rows(array: Array, indices: np.ndarray) -> Array:
    if on_host(array):
        return array[indices]
    return namespace(array).take(array, to_device_of(indices, array), axis=0)


def with_columns(block: Array, indices: np.ndarray, columns: Array) -> Array:
    """`block`, which may be overwritten, with `columns` in place of those at `indices`."""
    if on_host(block):
        block[:, indices] = columns
        return block
    xp, sources = namespace(block), np.arange(block.shape[1])
    sources[indices] = len(sources) + np.arange(len(indices))
    return xp.take(xp.concat([block, columns], axis=1), to_device_of(sources, block), axis=1)


def look_up(table: np.ndarray, codes: Array) -> Array:
    """table[codes], lazy if the codes are, and on their device unless the table holds text."""
    if hasattr(codes, "map_partitions"):
        return codes.map_partitions(lambda part: type(part)(table[part], part.index))
    if is_lazy(codes):
        return codes.map_blocks(partial(look_up, table), meta=table[:0])
    values = table[to_host(codes)]  # PyTorch cannot index its unsigned types
    return to_device_of(values, codes) if table.dtype.kind in "biuf" else values


def dense(array: Array) -> Array:
    return array.toarray() if sparse.issparse(array) else array


def shifted(rows: Array, origin: Array) -> Array:
    """rows - origin. Sparse rows stay sparse in the columns where the origin is zero."""
    if not sparse.issparse(rows):
        return rows - origin
    if not origin.any():
        return rows
    ones = sparse.csr_array(np.ones((rows.shape[0], 1), origin.dtype))
    return rows - ones @ sparse.csr_array(origin[None])


def minus_row(block: Array, row: Array) -> Array:
    """block - row, which overwrites the block."""
    count, width = block.shape
    if count > 1000 and width < 32 and isinstance(block, np.ndarray) and block.flags.c_contiguous:
        # NumPy pays a fixed cost for each row, so 64 narrow rows are taken as one.
        whole = count - count % 64
        block[:whole].reshape(whole // 64, 64 * width)[:] -= np.tile(row, 64)
        block[whole:] -= row
    else:
        block -= row
    return block


def stack(*blocks: Array) -> Array:
    if any(sparse.issparse(block) for block in blocks):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(blocks)


def products(rows: Array, landmarks: Array) -> Array:
    """rows @ landmarks.T as a dense array.

    It is laid out landmark by landmark: there are more rows than landmarks, and
    elementwise work is fastest along the long side.
    """
    return dense(landmarks @ rows.T).T


def column_products(block: Array) -> Array:
    """block.T @ block. NumPy works out only one triangle; a device has to be told to."""
    size = block.shape[1]
    if on_host(block) or size <= _PANEL_COLUMNS:
        return block.T @ block
    result = namespace(block).empty((size, size), dtype=block.dtype, device=block.device)
    for start in range(0, size, _PANEL_COLUMNS):
        stop = min(start + _PANEL_COLUMNS, size)
        panel = block[:, start:stop].T @ block[:, :stop]
        result[start:stop, :stop] = panel
        result[:start, start:stop] = panel[:, :start].T
    return result


def squared_norms(rows: Array) -> Array:
    if isinstance(rows, np.ndarray):
        if not rows.flags.c_contiguous:
            return np.einsum("ij,ij->i", rows, rows)
        if rows.shape[1] <= 48 and 64 < len(rows) < 2**15:  # vecdot pays a fixed cost for each row
            return np.square(rows) @ np.ones(rows.shape[1], rows.dtype)
        return np.vecdot(rows, rows)
    if sparse.issparse(rows):
        rows = rows.tocsr()
        squares = _csr(np.square(rows.data), rows.indices, rows.indptr, rows.shape[1])
        return squares @ np.ones(rows.shape[1], squares.dtype)
    return namespace(rows).sum(rows * rows, axis=1)


def exp_in_place(array: Array) -> Array:
    return np.exp(array, out=array) if on_host(array) else namespace(array).exp(array)


def lowest_exponent(array: Array) -> float:
    """Below this, exp and the products of its results reach denormals, which are far slower."""
    return -40.0 if array.dtype == namespace(array).float32 else -300.0


def root_in_place(array: Array) -> Array:
    """The square root, with 0 for values that rounding has made negative."""
    if on_host(array):
        return np.sqrt(np.maximum(array, 0, out=array), out=array)
    return namespace(array).sqrt(at_least(array, 0.0))


def at_least(array: Array, floor: float) -> Array:
    if on_host(array):
        return np.maximum(array, floor)
    xp = namespace(array)
    return xp.maximum(array, xp.full((), floor, dtype=array.dtype, device=array.device))
