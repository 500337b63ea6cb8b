"""Estimating the size of the white noise in a table's rows.

Their spread where they are thinnest is only a bound on it: in a clean table of loosely related
columns, that spread is all data. Noise shows by being equal in every row and quiet direction.
"""

import numpy as np
from scipy.special import chdtri

from kernspace.core.distances import summed_differences
from kernspace.denoising.linear_model import LinearModel
from kernspace.denoising.noise_trials import Examples

_SLIGHT = 0.2  # of the spread: with so much taken for noise, a clean row moves by under a tenth
_CLEARLY_LESS = 0.7  # a ratio of variances
_THIN = 4.0  # the ratio of variances from which a direction is taken to lie across a sheet
_N_FOLDS = 5
_MOST_VALUES = 2**18
_NEIGHBOURHOODS = 24
_MOST_CODES = 10


def noise_bound(examples: Examples) -> float:
    """The examples' standard deviation where they are thinnest."""
    if not (varies := _can_have_noise(examples.training)).any():
        return 0.0
    rows = examples.training[:, varies]
    linear = examples.linear if varies.all() else LinearModel.of(rows)
    overall = float(linear.quiet_variances(examples.held_out[:, varies]).mean())
    return float(np.sqrt(min(overall, local_thinness(rows, np.random.default_rng(examples.seed)))))


def harmless_noise(rows: np.ndarray) -> float:
    """The most noise that may be assumed without wiping out a column in small units.

    Several equally narrow columns may hold nothing but noise; of one alone, nothing says so.
    """
    deviations = rows.std(axis=0)[np.ptp(rows, axis=0) > 0]
    least = deviations.min(initial=np.inf)
    is_alone = np.sum(deviations < 1.25 * least) < 3
    return float(least / 4) if is_alone and np.any(deviations > 5 * least) else np.inf


def credible_noise(rows: np.ndarray, bound: float) -> float:
    """`bound`, or less if it is large and the rows show clearly that not all of it is noise."""
    rows = rows[:: len(rows) // max(_MOST_VALUES // rows.shape[1], 8 * rows.shape[1]) + 1]
    rows = rows[:, _can_have_noise(rows)]
    if not 2 <= rows.shape[1] <= len(rows) / 3:
        return bound
    if bound <= (slight := _SLIGHT * np.sqrt(rows.var(axis=0).mean())):
        return bound
    squares, n_quiet = _held_out_scores(rows) ** 2, max(rows.shape[1] // 4, 1)
    variance = _in_calm_rows(squares[:, -n_quiet:])
    if bound**2 > _CLEARLY_LESS * squares[:, -n_quiet:].mean():  # else it is from a curved sheet
        variance = min(variance, *(_below_slope(squares, n) for n in (n_quiet, n_quiet // 2 or 1)))
    return bound if variance > _CLEARLY_LESS * bound**2 else float(max(variance, slight**2) ** 0.5)


def _can_have_noise(rows: np.ndarray) -> np.ndarray:
    """The columns that are neither constants nor codes."""
    return (np.ptp(rows, axis=0) > 0) & np.isnan(codes_of(rows)[0])


def _held_out_scores(rows: np.ndarray) -> np.ndarray:
    """Each row along the principal axes of other rows, the quietest last."""
    parts = []
    for fold in range(_N_FOLDS):
        others = np.delete(rows, np.s_[fold::_N_FOLDS], axis=0)
        axes = np.linalg.eigh(np.cov(others, rowvar=False))[1][:, ::-1]
        parts.append((rows[fold::_N_FOLDS] - others.mean(axis=0)) @ axes)
    return np.vstack(parts)


def _in_calm_rows(squares: np.ndarray) -> float:
    """The most variance that the calmest quarter of the rows allows, by the chi-squared law."""
    share = min(0.25 + 2 * np.sqrt(0.25 * 0.75 / len(squares)), 1)  # with two standard errors
    return float(np.quantile(squares.sum(axis=1), share) / chdtri(squares.shape[1], 0.75))


def _below_slope(squares: np.ndarray, count: int) -> float:
    """The variance in the last `count` directions, less its fall from the `count` before them."""
    last, before = squares[:, -count:].mean(), squares[:, -2 * count : -count].mean()
    by_chance = 3 * np.sqrt(4 / (len(squares) * count))  # three standard errors of their ratio
    return float(2 * last - before) if (1 + by_chance) * last < before < _THIN * last else np.inf


def codes_of(rows: np.ndarray) -> np.ndarray:
    """The values of each column that has only a few, such as a flag or a class; else NaN.

    Where most columns are like that, they are coarse measurements, and only flags are codes.
    """
    codes = np.full((_MOST_CODES, rows.shape[1]), np.nan)
    most = min(_MOST_CODES, len(rows) // 5)
    for column, first_values in enumerate(rows[: 4 * _MOST_CODES].T):
        if len(set(first_values)) <= most and len(found := np.unique(rows[:, column])) <= most:
            codes[: len(found), column] = found
    is_coarse = np.isnan(codes[0]).mean() < 0.5
    return np.where(is_coarse & ~np.isnan(codes[2]), np.nan, codes)


def local_thinness(rows: np.ndarray, rng: np.random.Generator) -> float:
    """The variance across a curved sheet, from neighbourhoods small enough to be flat.

    One that is nearly as thick as it is wide has been cut out of the noise, and says nothing.
    """
    rows = rng.permutation(rows)[:4096]
    fewest = max(24, 8 * rows.shape[1])
    sizes = [size for shift in range(2, 9) if (size := len(rows) >> shift) >= fewest]
    if not sizes or rows.shape[1] > 32:  # with more columns, a sheet leaves whole directions quiet
        return np.inf
    nearest = summed_differences(rows[:_NEIGHBOURHOODS], rows, 2).argsort(axis=1)

    def thinness(members: np.ndarray) -> tuple[float, float]:
        flat = LinearModel.of(rows[members[::2]])
        return flat.quiet_variances(rows[members[1::2]]).mean(), flat.variances.max(initial=0.0)

    shapes = (np.median([thinness(x[:size]) for x in nearest], axis=0) for size in sizes)
    return min((float(thin) for thin, wide in shapes if thin < wide / _THIN), default=np.inf)
