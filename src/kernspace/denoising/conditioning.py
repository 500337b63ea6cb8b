"""The compiled loop behind `Mixture`: what each component says of a row's gaps.

With P a component's precision and g the gaps, their covariance is the inverse of P[g, g]. So only a
matrix as large as the gaps is inverted. Components run along the last axis of every array, so that
the innermost loops are long enough for vector instructions.
"""

import numpy as np

from kernspace.core.jit import compiled

DEGREES = 4
"""Of the t law that weighs the components, so that none claims a far row outright."""

_PIVOTS_AT_ONCE = 8  # the product of more might overflow


@compiled
def condition(
    rows: np.ndarray,
    slopes: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    penalties: np.ndarray,
    gaps: np.ndarray,
    inverse: np.ndarray,
    work: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Replace each NaN in `rows` by its expected value.

    `slopes` is rows x (columns + 1) x components: P (x - mean), with 0 in the gaps of x. Row n of
    `penalties` multiplies the t law's base, to weigh the components of a row with n gaps. `gaps`,
    `inverse` and `work` are room to work in.

    Unless `squares` is empty, `slopes` becomes (x, 1) as each component fills it, times that
    component's share of the row, and what the gaps add to the second moments goes to `squares`.
    """
    size, count = means.shape
    shares, base, volumes, spare, fills = work[0], work[1], work[2], work[3], work[4:]
    for n in range(len(rows)):
        n_gaps = 0
        for k in range(count):
            base[k] = 0
        for j in range(size):
            value = rows[n, j]
            if np.isnan(value):
                gaps[n_gaps], n_gaps, value = j, n_gaps + 1, 0.0
            for k in range(count):
                base[k] += (value - means[j, k]) * slopes[n, j, k]

        power = DEGREES + size - n_gaps
        for k in range(count):
            shares[k], volumes[k] = penalties[n_gaps, k], 1
        for a in range(n_gaps):
            for b in range(n_gaps):
                for k in range(count):
                    inverse[a, b, k] = precisions[gaps[a], gaps[b], k]
        for a in range(n_gaps):
            _eliminate(inverse, n_gaps, a, volumes, spare)
            if (a + 1) % _PIVOTS_AT_ONCE == 0:
                for k in range(count):
                    shares[k], volumes[k] = shares[k] * volumes[k] ** (1 / power), 1
        for a in range(n_gaps):
            for k in range(count):
                fills[a, k] = 0
            for b in range(n_gaps):
                for k in range(count):
                    fills[a, k] -= inverse[a, b, k] * slopes[n, gaps[b], k]
            for k in range(count):
                base[k] += fills[a, k] * slopes[n, gaps[a], k]
        _weigh(base, volumes, power, shares)

        if len(squares):
            for j in range(size + 1):
                value = rows[n, j] if j < size else 1.0
                for k in range(count):
                    slopes[n, j, k] = shares[k] * value
            for a in range(n_gaps):
                for k in range(count):
                    slopes[n, gaps[a], k] = shares[k] * fills[a, k]
            for a in range(n_gaps):
                for j in range(size + 1):
                    for k in range(count):
                        squares[gaps[a], j, k] += fills[a, k] * slopes[n, j, k]
                for b in range(n_gaps):
                    for k in range(count):
                        squares[gaps[a], gaps[b], k] += shares[k] * inverse[a, b, k]
        for a in range(n_gaps):
            total = 0.0
            for k in range(count):
                total += shares[k] * fills[a, k]
            rows[n, gaps[a]] = total


@compiled
def _eliminate(
    matrix: np.ndarray, size: int, at: int, volumes: np.ndarray, spare: np.ndarray
) -> None:
    """One step of Gauss-Jordan inversion in place. `volumes` gathers the determinants."""
    count = len(volumes)
    for k in range(count):
        volumes[k] *= matrix[at, at, k]
        spare[k], matrix[at, at, k] = 1 / matrix[at, at, k], 1
    for j in range(size):
        for k in range(count):
            matrix[at, j, k] *= spare[k]
    for i in range(size):
        if i != at:
            for k in range(count):
                spare[k], matrix[i, at, k] = matrix[i, at, k], 0
            for j in range(size):
                for k in range(count):
                    matrix[i, j, k] -= spare[k] * matrix[at, j, k]


@compiled
def _weigh(distances: np.ndarray, volumes: np.ndarray, power: int, shares: np.ndarray) -> None:
    """Turn the penalties in `shares` into (penalty (1 + distance / DEGREES))^(-power / 2) over
    sqrt(volume), with sum 1. Repeated squaring vectorises, as log and exp do not."""
    count, least, total = len(shares), np.inf, 0.0
    for k in range(count):
        distances[k] = shares[k] * (DEGREES + max(distances[k], 0.0))
    for k in range(count):
        least = min(least, distances[k])
    for k in range(count):
        distances[k], shares[k] = least / distances[k], 1 / volumes[k]
    while power:
        is_odd, power = power % 2, power // 2
        for k in range(count):
            shares[k] *= distances[k] if is_odd else 1.0
            distances[k] = max(distances[k] * distances[k], 1e-50)  # denormals are slow
    for k in range(count):
        shares[k] = np.sqrt(shares[k])
        total += shares[k]
    for k in range(count):
        shares[k] *= 1 / total
