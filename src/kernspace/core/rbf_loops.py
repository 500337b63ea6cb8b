"""The RBF kernel fused with the products that follow it. Import this only where it is run.

NumPy writes a block of kernel values to memory and reads it again for each step. Here a few rows
at a time, one in each lane of a vector, go through all the steps within the fastest cache.
"""

from typing import NamedTuple

import numpy as np

from kernspace.core.jit import compiled
from kernspace.core.simd import (
    add_dot_products,
    load,
    multiply,
    multiply_add,
    power_of_two,
    prefetch,
    repeated,
    shifted_column,
    store,
)

_TILE_ROWS = 400  # a whole number of vectors, but no power of two, which would crowd the cache


class Landmarks(NamedTuple):
    """k(x, y) = 2^(-sharpness |x - y|^2), with x and y measured from `centre`."""

    centre: np.ndarray
    sharpness: float
    factors: np.ndarray
    """Rows of sharpness * [2y, -1, -|y|^2]: the product with [x, |x|^2, 1] is the exponent."""
    floor: np.ndarray
    """A panel of one row, which holds the lowest exponent."""
    far: np.ndarray
    """The numbers of the landmarks for which that product would cancel."""
    far_rows: np.ndarray


@compiled
def project(
    rows: np.ndarray,
    landmarks: Landmarks,
    coefficients: np.ndarray,
    combined: np.ndarray,
    values: np.ndarray,
) -> None:
    """With K = k(landmarks, rows): combined = coefficients @ K, and values = K unless it is empty.

    Each row of both is a panel. A row that is not finite in their precision gets NaN.
    """
    centre, sharpness, factors, floor, far, far_rows = landmarks
    n_columns, width, dtype = len(centre), floor.shape[1], floor.dtype
    extended = np.empty((n_columns + 2, width), dtype)
    panel, sums = (
        np.empty((len(factors), width), dtype),
        np.empty((len(coefficients), width), dtype),
    )
    zeros, lowest = repeated(dtype.type(0)), load(floor, 0)
    store(extended, n_columns + 1, repeated(dtype.type(1)))
    for at, start in enumerate(range(0, len(rows), width)):
        norms = zeros
        for j in range(n_columns):
            column = shifted_column(rows, start, j, centre[j], zeros)
            store(extended, j, column)
            ahead = (start + width) * n_columns + j * width  # over all j, the next rows
            prefetch(rows, ahead)
            prefetch(rows, ahead + width // 2)
            norms = multiply_add(column, column, norms)
        store(extended, n_columns, multiply_add(norms, zeros, norms))  # infinity becomes NaN
        multiply(factors, extended, panel)
        for k in range(len(far)):
            for i in range(min(width, len(rows) - start)):
                distance = 0.0
                for j in range(n_columns):
                    distance += (rows[start + i, j] - far_rows[k, j]) ** 2
                panel[far[k], i] = -sharpness * distance
        for k in range(len(panel)):
            store(panel, k, power_of_two(load(panel, k), lowest))
        for k in range(len(values)):
            store(values[k], at, load(panel, k))
        multiply(coefficients, panel, sums)
        for k in range(len(combined)):
            store(combined[k], at, load(sums, k))


@compiled
def sum_products(
    rows: np.ndarray,
    shares: np.ndarray,
    landmarks: Landmarks,
    coefficients: np.ndarray,
    origin: np.ndarray,
    products: np.ndarray,
    offsets: np.ndarray,
    with_origin: np.ndarray,
) -> None:
    """Adds KSZ', ZS1 and origin @ (Z + origin) to the last three arguments.

    K is as in `project`, Z is coefficients @ K - origin, and S has the shares on its diagonal.
    """
    width, dtype = landmarks.floor.shape[1], landmarks.floor.dtype
    values = np.empty((len(products), _TILE_ROWS // width, width), dtype)
    coordinates = np.empty((len(origin), _TILE_ROWS), dtype)
    combined = coordinates.reshape(len(origin), -1, width)
    for start in range(0, len(rows), _TILE_ROWS):
        tile = slice(start, start + _TILE_ROWS)
        own_shares, own_products = shares[tile], with_origin[tile]
        project(rows[tile], landmarks, coefficients, combined, values)
        for k in range(len(origin)):
            coordinate, shift, total = coordinates[k], origin[k], dtype.type(0)
            for i in range(len(own_shares)):
                own_products[i] += shift * coordinate[i]
                coordinate[i] = (coordinate[i] - shift) * own_shares[i]
                total += coordinate[i]
            offsets[k] += total
        add_dot_products(values.reshape(-1, _TILE_ROWS), coordinates, len(own_shares), products)
