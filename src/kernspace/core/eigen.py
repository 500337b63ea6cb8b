"""Leading eigenpairs of symmetric matrices."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import linalg
from scipy.linalg import blas
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from kernspace.core.arrays import Array, namespace, on_host, to_device_of, to_host

ComponentCount = int | float | None
"""A number of components, a fraction of the variance, or None for all there are."""


def principal_axes(
    covariance: Array, wanted: ComponentCount, total_variance: float, mean_square: float
) -> tuple[np.ndarray, np.ndarray]:
    """Variances, largest first, and their axes. Those lost in rounding are left out."""
    size = covariance.shape[0]
    if isinstance(wanted, float):
        goal = wanted * total_variance
        count = 16 if size > 500 else size
        variances, axes = leading_eigenpairs(covariance, count)
        while count < size and variances.sum() < goal:
            count = 4 * count if 48 * count < size else size
            variances, axes = leading_eigenpairs(covariance, count)
        count = int(np.searchsorted(np.cumsum(variances.clip(0)), goal)) + 1
        variances, axes = variances[:count], axes[:, :count]
    else:
        variances, axes = leading_eigenpairs(covariance, size if wanted is None else wanted)
    real = above_rounding(variances, mean_square)
    return variances[real], axes[:, real]


def above_rounding(variances: np.ndarray, mean_square: float) -> np.ndarray:
    return variances > 1e-14 * max(abs(mean_square), variances.max(initial=0.0))


def leading_eigenpairs(matrix: Array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` pairs in host memory, largest first. NumPy's upper triangle is not read."""
    size = matrix.shape[0]
    count = min(count, size)
    if not count:
        return np.empty(0), np.empty((size, 0))
    values, vectors = _ascending_pairs(matrix, count)
    first = values.shape[0] - count
    return to_host(values[first:])[::-1].copy(), to_host(vectors[:, first:])[:, ::-1].copy()


def _ascending_pairs(matrix: Array, count: int) -> tuple[Array, Array]:
    size = matrix.shape[0]
    if size > 60 + 10 * count:
        with suppress(ArpackError):
            return _lanczos(matrix, count)
    if not on_host(matrix):
        return namespace(matrix).linalg.eigh(matrix)
    if size > 5 * count:
        span = (size - count, size - 1)
        values, vectors = linalg.eigh(matrix, subset_by_index=span, check_finite=False)
        if len(values) == count:  # LAPACK can silently return too few when eigenvalues cluster
            return values, vectors
    return np.linalg.eigh(matrix)  # unlike SciPy's, it lets other threads run


def _lanczos(matrix: Array, count: int) -> tuple[np.ndarray, np.ndarray]:
    size = matrix.shape[0]
    # ARPACK's tolerance is relative, which zero eigenvalues never meet; a shift makes it absolute.
    unit = float(np.abs(to_host(namespace(matrix).linalg.diagonal(matrix))).sum()) or 1.0
    operator = LinearOperator((size, size), _shifted_product(matrix, unit), dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(size)
    # A spare pair gives rounding the time to bring in the twin of a repeated eigenvalue.
    values, vectors = eigsh(
        operator, count + 1, which="LA", v0=start, ncv=6 + 3 * count // 2, maxiter=100, tol=1e-12
    )
    return (values - 1) * unit, vectors


def _shifted_product(matrix: Array, unit: float) -> Callable[[np.ndarray], np.ndarray]:
    """x -> matrix @ x / unit + x, for vectors in host memory."""
    if not on_host(matrix):
        return lambda x: to_host(matrix @ to_device_of(x, matrix)) / unit + x
    fortran = np.asfortranarray(matrix.T)
    return lambda x: blas.dsymv(1 / unit, fortran, x, 1.0, x)
