"""Compiled loops for kernels that no matrix product gives. Import this only where one is run."""

import numpy as np

from kernspace.core.jit import compiled

_TILE_ROWS = 256  # four columns of this many rows stay in the fastest cache


def manhattan_distances(rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """sum_j |x_j - y_j| for every pair, in the arrays' precision, laid out landmark by landmark."""
    dtype = np.result_type(rows, landmarks, np.float32)
    sums = np.zeros((len(landmarks), len(rows)), dtype)
    _add_differences(_by_column(rows, dtype), _by_column(landmarks, dtype), sums)
    return sums.T


def _by_column(points: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The transpose, with columns of zeros added to make their number a multiple of four."""
    count, width = points.shape
    columns = np.zeros((width + -width % 4, count), dtype)
    columns[:width] = points.T
    return columns


@compiled
def _add_differences(x: np.ndarray, y: np.ndarray, sums: np.ndarray) -> None:
    """sums[k, i] += sum_j |x[j, i] - y[j, k]|. The innermost loop is vectorised over the rows i."""
    for start in range(0, x.shape[1], _TILE_ROWS):
        tile = slice(start, start + _TILE_ROWS)
        for j in range(0, len(x), 4):
            x0, x1, x2, x3 = x[j, tile], x[j + 1, tile], x[j + 2, tile], x[j + 3, tile]
            for k in range(len(sums)):
                y0, y1, y2, y3 = y[j, k], y[j + 1, k], y[j + 2, k], y[j + 3, k]
                total = sums[k, tile]
                for i in range(len(total)):
                    first_two = abs(x0[i] - y0) + abs(x1[i] - y1)
                    total[i] += first_two + abs(x2[i] - y2) + abs(x3[i] - y3)
