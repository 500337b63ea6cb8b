"""Leading eigenpairs of symmetric matrices."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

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
    diagonal = to_host(namespace(matrix).linalg.diagonal(matrix))
    # ARPACK's tolerance is relative, which zero eigenvalues never meet; a shift makes it absolute.
    unit = float(np.abs(diagonal).sum()) or 1.0
    product, rng = _shifted_product(matrix, unit), np.random.default_rng(0)
    # A spare pair gives rounding the time to bring in the twin of a repeated eigenvalue.
    values, vectors = _largest_pairs(product, rng.standard_normal(len(diagonal)), count + 1)
    # One start finds one copy of an eigenvalue. Symmetric data has more, and shows it by ties.
    may_repeat = _n_ties(diagonal) > len(diagonal) // 4 or _n_ties(values - 1) > 0
    while may_repeat:
        deflated = partial(_deflated, product, values - 1, vectors)
        value, vector = _largest_pairs(deflated, rng.standard_normal(len(diagonal)), 1)
        if may_repeat := value[0] > values[-count] + 1e-11:
            at = int(np.searchsorted(values, value[0]))
            values, vectors = np.insert(values, at, value), np.insert(vectors, [at], vector, axis=1)
    return (values - 1) * unit, vectors


def _largest_pairs(
    product: Callable[[np.ndarray], np.ndarray], start: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    operator = LinearOperator((len(start),) * 2, product, dtype=np.float64)
    size = max(5 + 3 * count // 2, 12 * (count == 1))
    return eigsh(operator, count, which="LA", v0=start, ncv=size, maxiter=100, tol=1e-12)


def _deflated(
    product: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    vectors: np.ndarray,
    x: np.ndarray,
) -> np.ndarray:
    return product(x) - vectors @ (values * (x @ vectors))


def _n_ties(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)) <= 1e-11 * np.abs(values).max()))


def _shifted_product(matrix: Array, unit: float) -> Callable[[np.ndarray], np.ndarray]:
    """x -> matrix @ x / unit + x, for vectors in host memory."""
    if not on_host(matrix):
        return lambda x: to_host(matrix @ to_device_of(x, matrix)) / unit + x
    fortran = np.asfortranarray(matrix.T)
    return lambda x: blas.dsymv(1 / unit, fortran, x, 1.0, x)


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """Q of the QR decomposition. For thin matrices, NumPy's wrapper costs more than the work."""
    factorise, expand = linalg.get_lapack_funcs(("geqrf", "orgqr"), (columns,))
    reflectors, factors, _, _ = factorise(columns)
    return expand(reflectors[:, : len(factors)], factors, overwrite_a=True)[0]
