"""Arrays to and from a kernel's compiled loops. Import this only where they are run."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernspace.core import fused_loops
from kernspace.core.arrays import Array, dense, lowest_exponent
from kernspace.core.distances import NegatedDistances, origin_among
from kernspace.core.kernels import CUSP_MARGIN, LocalKernel, Matern
from kernspace.core.simd import VECTOR_BYTES, padded

_TO_BASE_TWO = 1 / np.log(2)


class FusedKernel:
    """K = k(rows, landmarks) and its products in one precision, for host rows in any."""

    def __init__(
        self, kernel: LocalKernel, landmarks: np.ndarray, dtype: type[np.floating]
    ) -> None:
        sharpness, margin, polynomial = _TO_BASE_TWO * kernel.gamma, 0.0, np.empty(0)
        if isinstance(kernel, Matern):
            sharpness, margin = _TO_BASE_TWO**2 * kernel.sharpness, CUSP_MARGIN * (kernel.nu == 0.5)
            in_natural_units = np.array([1, kernel.nu > 1, (kernel.nu > 2) / 3])
            polynomial = in_natural_units / _TO_BASE_TWO ** np.arange(3)
        landmarks = landmarks.astype(np.float64, copy=False)
        centre = _centre(landmarks, sharpness, dtype)
        distances = NegatedDistances(landmarks - centre, sharpness)
        factors = padded(distances.extended_landmarks, dtype)
        self._dtype, self._count, self._padded_count = dtype, len(landmarks), len(factors)
        self._width = VECTOR_BYTES // factors.itemsize
        self._landmarks = fused_loops.Landmarks(
            centre if distances.centre is None else centre + distances.centre,
            float(sharpness),
            factors,
            polynomial.astype(dtype),
            _TO_BASE_TWO**2 * margin,
            _TO_BASE_TWO * lowest_exponent(factors),
            distances.far,
            np.ascontiguousarray(landmarks[distances.far]),
        )

    def __call__(self, rows: Array) -> np.ndarray:
        return self._projected(np.empty((0, 0), self._dtype), 0, self._count, rows)[1]

    def combined(self, coefficients: np.ndarray) -> Callable[[Array], np.ndarray]:
        """rows -> K @ coefficients"""
        return partial(self._combined, self._transposed(coefficients), coefficients.shape[1])

    def sums(
        self, whitening: np.ndarray, origin: np.ndarray
    ) -> Callable[[Array, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """(rows, shares) -> K'SZ, Z'S1 and (Z + origin) @ origin

        Z is K @ whitening - origin, and S has the shares on its diagonal.
        """
        shifts = padded(origin[:, None], self._dtype).ravel()
        return partial(self._sums, self._transposed(whitening), shifts, len(origin))

    def _combined(self, coefficients: np.ndarray, n_columns: int, rows: Array) -> np.ndarray:
        return self._projected(coefficients, n_columns, 0, rows)[0]

    def _projected(
        self, coefficients: np.ndarray, n_combined: int, n_values: int, rows: Array
    ) -> list[np.ndarray]:
        """So many columns of K @ coefficients.T, and of K."""
        count, width = rows.shape[0], self._width
        n_vectors = -(-count // width)
        results = [np.empty((n, n_vectors, width), self._dtype) for n in (n_combined, n_values)]
        fused_loops.project(self._plain(rows), self._landmarks, coefficients, *results)
        return [x.reshape(len(x), n_vectors * width)[:, :count].T for x in results]

    def _sums(
        self, whitening: np.ndarray, origin: np.ndarray, rank: int, rows: Array, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        products, offsets = np.zeros((self._padded_count, len(origin))), np.zeros(len(origin))
        with_origin, shares = np.zeros(len(shares), self._dtype), shares.astype(self._dtype)
        rows, sums = self._plain(rows), (products, offsets, with_origin)
        fused_loops.sum_products(rows, shares, self._landmarks, whitening, origin, *sums)
        return products[: self._count, :rank], offsets[:rank], with_origin

    def _transposed(self, coefficients: np.ndarray) -> np.ndarray:
        return padded(coefficients.T, self._dtype, self._padded_count)

    def _plain(self, rows: Array) -> np.ndarray:
        """In one form, since each other layout or flag would compile the loops again."""
        rows, n_columns = dense(rows), len(self._landmarks.centre)
        if rows.shape[1] != n_columns:  # the loops would read past the end
            raise ValueError(f"Expected rows of {n_columns} columns, not {rows.shape[1]}.")
        plain = np.ascontiguousarray(rows, None if rows.dtype == self._dtype else np.float64).view()
        plain.flags.writeable = False
        return plain


def _centre(landmarks: np.ndarray, sharpness: float, dtype: type[np.floating]) -> np.ndarray:
    """A point near the landmarks, rounded to this precision: the loops subtract it in the rows'."""
    if (origin := origin_among(landmarks, sharpness)) is None:
        return np.zeros(landmarks.shape[1])
    fractions, exponents = np.frexp(origin)  # a plain cast could overflow
    return np.ldexp(fractions.astype(dtype).astype(np.float64), exponents)
