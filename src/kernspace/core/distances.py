"""Products and distances between rows and fixed landmarks."""

from functools import cached_property

import numpy as np
from scipy import sparse

from kernspace.core.arrays import (
    Array,
    dense,
    namespace,
    on_host,
    products,
    shifted,
    squared_norms,
    take_rows,
    to_device_of,
    to_host,
    with_columns,
)

# At these squared distances from its centre, in kernel widths, the expansion loses 1 and 4 digits.
_NEAR, _FAR = 10.0, 1e4
_FEWEST_ROWS_TO_EXTEND = 256
_WORTH_COMPILING = 2**19  # differences in a block; small tables do not wait for numba to load


def summed_differences(rows: Array, landmarks: Array, power: int) -> Array:
    """sum_j |x_j - y_j|^power for every pair, taken directly; `power` is 1 or 2."""
    if not on_host(rows):
        xp = namespace(rows)
        return sum(
            xp.abs(rows[:, j, None] - landmarks[None, :, j]) ** power for j in range(rows.shape[1])
        )
    if sparse.issparse(rows) and sparse.issparse(landmarks):
        return _sparse_differences(rows, landmarks, power)
    rows, landmarks = dense(rows), dense(landmarks)
    # Both are slow to import, and seldom needed.
    if power == 1 and len(rows) >= 32 and len(rows) * landmarks.size >= _WORTH_COMPILING:
        from kernspace.core.loops import manhattan_distances

        return manhattan_distances(rows, landmarks)
    from scipy.spatial.distance import cdist

    distances = cdist(rows, landmarks, "cityblock" if power == 1 else "sqeuclidean")
    return distances.astype(np.result_type(rows, landmarks, np.float32), copy=False)


def _sparse_differences(rows: Array, landmarks: Array, power: int) -> np.ndarray:
    """Start from each landmark's distance to a row of zeros, and correct the stored entries."""
    by_column, count = landmarks.T.tocsr(), landmarks.shape[0]
    result = np.tile((abs(landmarks) ** power).sum(axis=1), (rows.shape[0], 1))
    entries = rows.tocoo()
    step = max(1, 2**18 // count)
    for span in (slice(at, at + step) for at in range(0, entries.nnz, step)):
        opposite = by_column[entries.col[span]].toarray()
        corrections = np.abs(opposite - entries.data[span, None]) ** power
        corrections -= np.abs(opposite, out=opposite) ** power
        owners, starts = np.unique(entries.row[span], return_index=True)
        result[owners] += np.add.reduceat(corrections, starts)
    return result


class Products:
    """rows -> x'y for fixed landmarks y, as a new array."""

    def __init__(self, landmarks: Array) -> None:
        self.landmarks, self.columns = landmarks, None
        if sparse.issparse(landmarks):
            # A product of two sparse matrices pays only while the landmarks are nearly empty.
            is_filled = landmarks.nnz > 0.02 * np.prod(landmarks.shape)
            self.columns = landmarks.T.toarray(order="C") if is_filled else landmarks.T.tocsr()

    def __call__(self, rows: Array) -> Array:
        if self.columns is None:
            return products(rows, self.landmarks)
        return dense(rows @ self.columns)


def typical_row(rows: Array) -> np.ndarray:
    """The median of a few rows. For sparse rows, 0 in all but the columns with a large offset."""
    few = to_host(rows[:: max(1, rows.shape[0] // 9), :])
    if not sparse.issparse(few):
        return np.sort(few, axis=0)[len(few) // 2]
    low, high = (np.ravel(dense(x)) for x in (few.min(axis=0), few.max(axis=0)))
    return np.where(high - low < 0.1 * np.abs(low), low, 0)


def origin_among(landmarks: Array, gamma: float) -> np.ndarray | None:
    """A point to measure distances from, or None if the landmarks lie near enough to zero."""
    origin = typical_row(landmarks)
    return origin if gamma * float(origin @ origin) > _NEAR else None


class NegatedDistances:
    """rows -> -gamma |x - y|^2 for fixed landmarks y, as one matrix product.

    The expansion |x|^2 - 2 x'y + |y|^2 cancels away from the origin, so it is taken about a
    centre among the landmarks. Those that are far even from there get direct differences.
    """

    def __init__(self, landmarks: Array, gamma: float) -> None:
        self.gamma = gamma = float(gamma)  # a NumPy scalar would turn float32 into float64
        origin = origin_among(landmarks, gamma)
        self.centre = None if origin is None else to_device_of(origin, landmarks)
        centred = landmarks if origin is None else shifted(landmarks, self.centre)
        self.products = Products((2 * gamma) * centred)
        self.norms = gamma * squared_norms(centred)
        norms = to_host(self.norms)
        self.reach = float(norms.max())
        self.far = np.flatnonzero(norms > _FAR)
        self.far_landmarks = take_rows(landmarks, self.far) if self.far.size else None

    def __call__(self, rows: Array, floor: float) -> Array:
        """The block of values, on the host none below `floor`."""
        centred = rows if self.centre is None else shifted(rows, self.centre)
        result, norms = self._expansion(centred)
        if self.far.size:
            direct = -self.gamma * summed_differences(rows, self.far_landmarks, 2)
            result = with_columns(result, self.far, direct)
        if on_host(result) and 2 * (norms.max() + self.reach) > -floor:
            # NumPy takes the maximum of two arrays several times faster than that with a number.
            along = (len(norms), 1) if result.flags.f_contiguous else result.shape[1]
            np.maximum(result, np.full(along, floor, result.dtype), out=result)
        return result

    def _expansion(self, rows: Array) -> tuple[Array, Array]:
        """The values for centred rows, and gamma |x|^2."""
        (count, width), landmarks = rows.shape, self.products.landmarks
        is_bulk = count >= _FEWEST_ROWS_TO_EXTEND and landmarks.shape[0] >= 2 * width
        if is_bulk and isinstance(rows, np.ndarray) and isinstance(landmarks, np.ndarray):
            # Copying the rows to give them two more columns is quicker than two subtractions.
            extended = np.empty((width + 2, count), rows.dtype)
            extended[:width], extended[-1] = rows.T, 1
            np.einsum("ij,ij->j", extended[:width], extended[:width], out=extended[width])
            return (self.extended_landmarks @ extended).T, self.gamma * extended[width]
        norms = self.gamma * squared_norms(rows)
        result = self.products(rows)
        result -= self.norms
        result -= norms[:, None]
        return result, norms

    @cached_property
    def extended_landmarks(self) -> np.ndarray:
        """gamma [2y, -1, -|y|^2], whose product with [x, |x|^2, 1] is -gamma |x - y|^2."""
        gammas = np.full_like(self.norms, self.gamma)
        return np.column_stack([self.products.landmarks, -gammas, -self.norms])
