"""RBF and Matern kernels, fused with the products that follow. Import this only where it is run.

NumPy writes a block of kernel values to memory and reads it again for each step. Here a few rows
at a time, one in each lane of a vector, go through all the steps within the fastest cache.
"""

from typing import NamedTuple

import numpy as np

from kernspace.core.jit import compiled
from kernspace.core.simd import (
    VECTOR_BYTES,
    add_dot_products,
    load,
    maximum,
    multiply,
    multiply_add,
    power_of_two,
    prefetch,
    repeated,
    shifted_column,
    square_root,
    store,
)

_TILE_ROWS = 400  # a whole number of vectors, but no power of two, which would crowd the cache


class Landmarks(NamedTuple):
    """With s = sharpness |x - y|^2, the RBF kernel is 2^-s, and a Matern kernel p(√s) 2^-√s."""

    centre: np.ndarray
    """What x and y are measured from."""
    sharpness: float
    factors: np.ndarray
    """Rows of sharpness * [2y, -1, -|y|^2]: the product with [x, |x|^2, 1] is -s."""
    polynomial: np.ndarray
    """The three coefficients of p, from the constant up. The RBF kernel has none."""
    margin: float
    """What comes off s before its root is taken."""
    lowest_exponent: float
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
    centre, factors, far = landmarks.centre, landmarks.factors, landmarks.far
    n_columns, width, dtype = len(centre), values.shape[2], factors.dtype
    extended = np.empty((n_columns + 2, width), dtype)
    panel = np.empty((len(factors), width), dtype)
    sums = np.empty((len(coefficients), width), dtype)
    zeros = repeated(dtype.type(0))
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
                    distance += (rows[start + i, j] - landmarks.far_rows[k, j]) ** 2
                panel[far[k], i] = -landmarks.sharpness * distance
        _apply_kernel(landmarks, panel)
        for k in range(len(values)):
            store(values[k], at, load(panel, k))
        multiply(coefficients, panel, sums)
        for k in range(len(combined)):
            store(combined[k], at, load(sums, k))


@compiled
def _apply_kernel(landmarks: Landmarks, panel: np.ndarray) -> None:
    """Replaces each -s by the kernel's value."""
    number, p = panel.dtype.type, landmarks.polynomial
    lowest = repeated(number(landmarks.lowest_exponent))
    if not len(p):
        for k in range(len(panel)):
            store(panel, k, power_of_two(maximum(load(panel, k), lowest)))
        return
    zeros, minus_ones = repeated(number(0)), repeated(number(-1))
    less_margin = repeated(number(-landmarks.margin))
    constant, linear, quadratic = repeated(p[0]), repeated(-p[1]), repeated(p[2])
    for k in range(len(panel)):
        root = square_root(maximum(multiply_add(load(panel, k), minus_ones, less_margin), zeros))
        exponent = maximum(multiply_add(root, minus_ones, zeros), lowest)
        factor = multiply_add(multiply_add(quadratic, exponent, linear), exponent, constant)
        store(panel, k, multiply_add(factor, power_of_two(exponent), zeros))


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
    width, dtype = VECTOR_BYTES // origin.itemsize, origin.dtype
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
