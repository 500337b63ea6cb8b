"""The compiled search for the likeliest mode of windows with gaps. See `mixture` for the maths.

Each window has a small system of its own for every mode, which NumPy is slow to solve.
"""

import numpy as np

from kernspace.core.jit import compiled


@compiled
def match_with_gaps(
    completed: np.ndarray,
    slopes: np.ndarray,
    distances: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    costs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's mode and its distance. The gaps of `completed` are filled in place.

    `slopes` (modes, windows, entries) and `distances` (modes, windows) are those of the windows
    with the mode's mean in each gap.
    """
    n_windows, n_entries = completed.shape
    gaps, counts = np.empty((n_windows, n_entries), np.int64), np.zeros(n_windows, np.int64)
    is_new = np.zeros(n_windows, np.bool_)
    for row in range(n_windows):
        for entry in range(n_entries):
            is_missing = np.isnan(completed[row, entry])
            if row == 0 or is_missing != np.isnan(completed[row - 1, entry]):
                is_new[row] = True
            gaps[row, counts[row]] = entry
            counts[row] += is_missing
    modes, best = np.zeros(n_windows, np.int64), np.zeros(n_windows)
    lowest, log_det = np.full(n_windows, np.inf), 0.0
    factor, shifts = np.empty((counts.max(), counts.max())), np.empty(counts.max())
    for mode in range(len(means)):
        for row in range(n_windows):
            missing, distance = gaps[row, : counts[row]], distances[mode, row]
            if is_new[row]:
                log_det = float(_factorize(precisions[mode], missing, factor))
            for i in range(len(missing)):
                total = slopes[mode, row, missing[i]]
                for j in range(i):
                    total -= factor[i, j] * shifts[j]
                shifts[i] = total / factor[i, i]
                distance -= shifts[i] ** 2
            cost = distance + log_det + costs[mode]
            if cost < lowest[row]:
                modes[row], best[row], lowest[row] = mode, max(distance, 0.0), cost
                for i in range(len(missing) - 1, -1, -1):
                    shifts[i] /= factor[i, i]
                    for j in range(i):
                        shifts[j] -= factor[i, j] * shifts[i]
                    completed[row, missing[i]] = means[mode, missing[i]] - shifts[i]
    for row in range(n_windows):
        if counts[row]:
            best[row] = _as_if_whole(best[row], max(n_entries - counts[row], 1), n_entries)
    return modes, best


@compiled
def _as_if_whole(distance: float, n_read: int, n_entries: int) -> float:
    """From chi-squared on `n_read` entries to the same quantile on all (Wilson and Hilferty)."""
    before, after = 2 / (9 * n_read), 2 / (9 * n_entries)
    slope = (after / before) ** 0.5
    root = np.cbrt(distance / n_read) * slope + (1 - after - slope * (1 - before))
    return n_entries * root**3


@compiled
def _factorize(precision: np.ndarray, missing: np.ndarray, factor: np.ndarray) -> float:
    """Put the Cholesky factor of P_MM in `factor`, and return log det P_MM."""
    log_det = 0.0
    for i in range(len(missing)):
        for j in range(i + 1):
            total = precision[missing[i], missing[j]]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(total) if i == j else total / factor[j, j]
        log_det += 2 * np.log(factor[i, i])
    return log_det
