"""Kernel values in float32, which take a third of the time of those in float64."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernspace.core.arrays import Array, as_dtype, shifted
from kernspace.core.distances import origin_among
from kernspace.core.kernels import Kernel, LocalKernel

Precision = type[np.floating]


def similarities_in(dtype: Precision, kernel: Kernel, landmarks: Array) -> Callable[[Array], Array]:
    """rows -> k(rows, landmarks) in this precision, for rows in host memory of any precision."""
    origin = _origin(kernel, landmarks) if dtype == np.float32 else None
    return partial(_values, kernel.against(_rounded(landmarks, origin, dtype)), origin, dtype)


def combined_in_float32(
    kernel: Kernel, landmarks: Array, coefficients: np.ndarray
) -> Callable[[Array], Array]:
    """rows -> k(rows, landmarks) @ coefficients"""
    origin = _origin(kernel, landmarks)
    rounded = _rounded(landmarks, origin, np.float32), coefficients.astype(np.float32)
    return partial(_values, kernel.combined(*rounded), origin, np.float32)


def float32_error(kernel: Kernel, landmarks: Array, coefficients: np.ndarray) -> float:
    """The root mean square error that float32 makes in k(x, landmarks) @ coefficients.

    Some of the landmarks serve as the rows x.
    """
    rows = landmarks[:: 1 + landmarks.shape[0] // 32]
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = combined_in_float32(kernel, landmarks, coefficients)(rows)
        errors = rounded - kernel(rows, landmarks) @ coefficients
        return float(np.sqrt(np.mean(errors**2)))


def _origin(kernel: Kernel, landmarks: Array) -> np.ndarray | None:
    """Only differences matter to a local kernel, and an offset would use up the few digits."""
    return origin_among(landmarks, kernel.gamma) if isinstance(kernel, LocalKernel) else None


def _values(
    similarities: Callable[[Array], Array], origin: np.ndarray | None, dtype: Precision, rows: Array
) -> np.ndarray:
    return similarities(_rounded(rows, origin, dtype)).astype(dtype, copy=False)


def _rounded(rows: Array, origin: np.ndarray | None, dtype: Precision) -> Array:
    return as_dtype(rows if origin is None else shifted(rows, origin), dtype)
