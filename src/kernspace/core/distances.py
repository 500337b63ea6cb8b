"""Distances from rows to fixed landmarks."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from kernspace.core.arrays import (
    Array,
    beside,
    dense,
    namespace,
    on_host,
    products,
    squared_norms,
    take_rows,
    to_host,
    with_columns,
)

# At these squared distances from its centre, in kernel widths, the expansion loses 1 and 4 digits.
_NEAR, _FAR = 10.0, 1e4


def summed_differences(rows: Array, landmarks: Array, power: int) -> Array:
    """sum_j |x_j - y_j|^power for every pair, taken directly; `power` is 1 or 2."""
    if not on_host(rows):
        xp = namespace(rows)
        return sum(
            xp.abs(rows[:, j, None] - landmarks[None, :, j]) ** power for j in range(rows.shape[1])
        )
    if sparse.issparse(rows) and sparse.issparse(landmarks):
        return _sparse_differences(rows, landmarks, power)
    return cdist(dense(rows), dense(landmarks), "cityblock" if power == 1 else "sqeuclidean")


def _sparse_differences(rows: Array, landmarks: Array, power: int) -> np.ndarray:
    """Start from the sums for rows with no column in common, and mend the shared columns."""
    result = np.add.outer((abs(rows) ** power).sum(axis=1), (abs(landmarks) ** power).sum(axis=1))
    by_column = rows.tocsc()
    for index, (start, stop) in enumerate(
        zip(landmarks.indptr, landmarks.indptr[1:], strict=False)
    ):
        shared = by_column[:, landmarks.indices[start:stop]].tocoo()
        x, y = shared.data, landmarks.data[start:stop][shared.col]
        mend = abs(x - y) ** power - abs(x) ** power - abs(y) ** power
        result[:, index] += np.bincount(shared.row, mend, len(result))
    return result


class NegatedDistances:
    """rows -> -gamma |x - y|^2 for fixed landmarks y, as one matrix product.

    The expansion |x|^2 - 2 x'y + |y|^2 cancels away from the origin, so it is taken about a
    centre among the landmarks. Those that are far even from there get direct differences.
    """

    def __init__(self, landmarks: Array, gamma: float) -> None:
        self.gamma = gamma
        self.centre = None
        shifted = landmarks
        if not sparse.issparse(landmarks):
            few = to_host(landmarks[:: max(1, landmarks.shape[0] // 9), :])
            median = np.sort(few, axis=0)[len(few) // 2]
            if gamma * (median @ median) > _NEAR:
                self.centre = beside(median, landmarks)
                shifted = landmarks - self.centre
        self.slopes = (2 * gamma) * shifted
        self.norms = gamma * squared_norms(shifted)
        norms = to_host(self.norms)
        self.reach = float(norms.max())
        self.far = np.flatnonzero(norms > _FAR)
        self.far_landmarks = take_rows(landmarks, self.far) if self.far.size else None

    def __call__(self, rows: Array, floor: float) -> Array:
        """The block of values, on the host none below `floor`."""
        shifted = rows if self.centre is None else dense(rows) - self.centre
        norms = self.gamma * squared_norms(shifted)
        result = products(shifted, self.slopes)
        result -= self.norms
        result -= norms[:, None]
        if self.far.size:
            direct = -self.gamma * summed_differences(rows, self.far_landmarks, 2)
            result = with_columns(result, self.far, direct)
        if on_host(result) and 2 * (norms.max() + self.reach) > -floor:
            np.maximum(result, floor, out=result)
        return result
