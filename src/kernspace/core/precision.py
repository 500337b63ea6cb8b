"""Kernel values in float32, which take a third of the time of those in float64."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernspace.core.arrays import Array, as_dtype, shifted
from kernspace.core.bulk import fused_form
from kernspace.core.distances import origin_among
from kernspace.core.kernels import Kernel, LocalKernel

Precision = type[np.floating]


def similarities_in(dtype: Precision, kernel: Kernel, landmarks: Array) -> Callable[[Array], Array]:
    """rows -> k(rows, landmarks) in this precision, for rows in host memory of any precision."""
    if fused := fused_form(kernel, landmarks, dtype):
        return fused
    origin = _origin(dtype, kernel, landmarks)
    return partial(_values, kernel.against(_rounded(landmarks, origin, dtype)), origin, dtype)


def combined_in(
    dtype: Precision, kernel: Kernel, landmarks: Array, coefficients: np.ndarray
) -> Callable[[Array], Array]:
    """rows -> k(rows, landmarks) @ coefficients, likewise."""
    if fused := fused_form(kernel, landmarks, dtype):
        return fused.combined(coefficients)
    origin = _origin(dtype, kernel, landmarks)
    rounded = _rounded(landmarks, origin, dtype), coefficients.astype(dtype, copy=False)
    return partial(_values, kernel.combined(*rounded), origin, dtype)


def float32_error(kernel: Kernel, landmarks: Array, coefficients: np.ndarray) -> float:
    """The root mean square error that float32 makes in k(x, landmarks) @ coefficients.

    Some of the landmarks serve as the rows x.
    """
    rows = landmarks[:: 1 + landmarks.shape[0] // 32]
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = combined_in(np.float32, kernel, landmarks, coefficients)(rows)
        errors = rounded - kernel(rows, landmarks) @ coefficients
        return float(np.sqrt(np.mean(errors**2)))


def _origin(dtype: Precision, kernel: Kernel, landmarks: Array) -> np.ndarray | None:
    """Only differences matter to a local kernel, and an offset would use up the few digits."""
    if dtype == np.float32 and isinstance(kernel, LocalKernel):
        return origin_among(landmarks, kernel.gamma)
    return None


def _values(
    similarities: Callable[[Array], Array], origin: np.ndarray | None, dtype: Precision, rows: Array
) -> np.ndarray:
    return similarities(_rounded(rows, origin, dtype)).astype(dtype, copy=False)


def _rounded(rows: Array, origin: np.ndarray | None, dtype: Precision) -> Array:
    return as_dtype(rows if origin is None else shifted(rows, origin), dtype)
