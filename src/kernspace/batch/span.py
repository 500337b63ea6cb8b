"""Orthonormal coordinates on many landmarks, at the cost of one triangular matrix."""

from functools import cached_property, partial

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from kernspace.core.arrays import Array
from kernspace.core.basis import Basis, require_finite
from kernspace.core.kernels import Kernel
from kernspace.core.precision import Precision, combined_in, similarities_in
from kernspace.core.splits import even_spans

_RIDGES: dict[Precision, tuple[float, ...]] = {
    np.float32: (1e-5, 1e-4),
    np.float64: (1e-11, 1e-9, 1e-7, 1e-5),
}
_TILE_VALUES = 2**21
_SOLVED_AT_ONCE = 160


class PrecisionError(ArithmeticError):
    """float32 has too few digits, or too small a range, for this kernel on these rows."""


def require_finite_in(dtype: Precision, value: float) -> None:
    if dtype == np.float32 and not np.isfinite(value):
        raise PrecisionError
    require_finite(value)


class LandmarkSpan:
    """The whitening matrix W = L'^-1, where LL' is the landmarks' Gram matrix plus a ridge.

    Unlike a `Basis` it never forms W, and it may work in float32.
    """

    def __init__(self, kernel: Kernel, landmarks: Array, dtype: Precision) -> None:
        self.kernel, self.landmarks, self.dtype = kernel, landmarks, dtype
        self.n_landmarks = int(landmarks.shape[0])
        self.similarities = similarities_in(dtype, kernel, landmarks)

    @staticmethod
    def of(kernel: Kernel, landmarks: Array, dtype: Precision) -> "LandmarkSpan":
        return (LandmarkSpan if kernel.is_definite else _PositiveSpan)(kernel, landmarks, dtype)

    @property
    def rank(self) -> int:
        return self.n_landmarks

    def products(self, rows: Array, coefficients: np.ndarray) -> np.ndarray:
        """k(rows, landmarks) @ coefficients, a few rows at a time."""
        tiles = even_spans(rows.shape[0], _TILE_VALUES // self.n_landmarks)
        combined = combined_in(self.dtype, self.kernel, self.landmarks, coefficients)
        return np.concatenate([combined(rows[tile]) for tile in tiles]).astype(coefficients.dtype)

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """W' values, for kernel values of shape (landmarks, points)."""
        return self._solved(values, transposed=False)

    def coefficients(self, coordinates: np.ndarray) -> np.ndarray:
        """W coordinates: each point as a sum of landmarks, of shape (landmarks, points)."""
        return self._solved(coordinates, transposed=True)

    def _solved(self, columns: np.ndarray, transposed: bool) -> np.ndarray:
        solved, factor = np.array(columns, self.dtype, order="C"), self._factor
        solve = partial(get_blas_funcs("trsm", dtype=self.dtype), side=1, lower=True)
        # SciPy's solver keeps other threads waiting, so most of the work goes to NumPy's products.
        spans = even_spans(self.n_landmarks, _SOLVED_AT_ONCE)
        for span in reversed(spans) if transposed else spans:
            if transposed and span.stop < self.n_landmarks:
                solved[span] -= factor[span.stop :, span].T @ solved[span.stop :]
            elif not transposed and span.start:
                solved[span] -= factor[span, : span.start] @ solved[: span.start]
            solved[span] = solve(1.0, factor[span, span], solved[span].T, trans_a=not transposed).T
        return solved.astype(columns.dtype, copy=False)

    @cached_property
    def _factor(self) -> np.ndarray:
        for ridge in _RIDGES[self.dtype]:
            gram = np.empty((self.n_landmarks,) * 2, self.dtype, order="F")
            for span in even_spans(self.n_landmarks, _TILE_VALUES // self.n_landmarks):
                gram[span] = self.similarities(self.landmarks[span])
            require_finite_in(self.dtype, float(gram.sum()))
            diagonal = gram.diagonal()
            np.fill_diagonal(gram, np.where(diagonal > 0, diagonal * (1 + ridge), 1))
            cholesky = get_lapack_funcs("potrf", dtype=self.dtype)
            factor, failed = cholesky(gram, lower=True, overwrite_a=True, clean=False)
            if not failed:
                return factor
        raise PrecisionError


class _PositiveSpan(LandmarkSpan):
    """For a kernel that may be indefinite: the positive part, as a `Basis` finds it."""

    @property
    def rank(self) -> int:
        return int(self._whitening.shape[1])

    def _solved(self, columns: np.ndarray, transposed: bool) -> np.ndarray:
        return (self._whitening if transposed else self._whitening.T) @ columns

    @cached_property
    def _whitening(self) -> np.ndarray:
        return Basis.of(self.kernel, self.landmarks).whitening
