"""Finding the impulses among the examples themselves, before anything is learned from them.

A long tail belongs to its column, thins out gradually, and often comes with other odd cells in its
row. Impulses strike all columns alike and each cell by itself, and land clear of the bulk.
"""

from typing import NamedTuple

import numpy as np

from kernspace.core.arrays import at_least
from kernspace.denoising.cleaner import ValueBounds
from kernspace.denoising.impulses import Cells, ImpulseLimits, chance_at_bound
from kernspace.denoising.linear_model import LinearModel

_STEP = 1.2  # between the thresholds that are tried
_THRESHOLDS = 0.25 * _STEP ** np.arange(24)  # in a column's standard deviations
_NEAREST = 3.5  # the least threshold, in units of a column's ordinary error
_CLEAR = 1 / (_STEP - 1)  # cells past a threshold to those a step inside it, in a Cauchy tail
_SHARED = 0.25  # the quantile, among the columns, of the share of far cells that all have
_UNEVEN_COLUMNS, _UNEVEN_ROWS = 1.5, 1.3  # the variance over the mean that chance may give
_FEWEST_COLUMNS = 3
_LONG_TAIL = 2.6  # the 95.5% point over the 84% point: 1.7 for a normal law, 2.1 for an exponential
_REACHED_SHARE = 0.85  # of the far cells; impulses are taken to end a step beyond those
_LEAST_SALT = 0.002
_LEARNED_ROWS, _LEARNED_CELLS = 1000, 2**16
_FILLING_STEPS, _SALT_STEPS = 4, 10


class Screened(NamedTuple):
    rows: np.ndarray
    """With a linear model's predictions in place of gaps and impulses."""
    is_kept: np.ndarray
    limits: ImpulseLimits


def screened(rows: np.ndarray, inner: np.ndarray) -> Screened:
    """`inner` is `rows` with no gaps and no extremes, which would teach a model to follow them."""
    present = ~np.isnan(rows)
    model = LinearModel.of(inner[:: len(rows) // _LEARNED_ROWS + 1])
    level = model.spread / 2 or 1.0

    def predicted(is_kept: np.ndarray) -> np.ndarray:
        filled = inner
        for _ in range(0 if is_kept.all() else _FILLING_STEPS):
            filled = np.where(is_kept, inner, model.estimate(filled, level))
        return model.from_others(filled, level)

    guess, known = predicted(present), np.where(present, rows, inner)
    cells = Cells.of(known, guess, present, ValueBounds.of(known))
    some = slice(None, None, max(min(rows.size // _LEARNED_CELLS, len(rows) // _LEARNED_ROWS), 1))
    if rate := _salt_and_pepper_rate(known[some], guess[some], cells.sides[some]):
        is_salt, guess = _salt_and_pepper(known, guess, cells.sides, rate)
        is_kept, limits = present & ~is_salt, ImpulseLimits.none(rows.shape[1])
    else:
        limits = _shared_limits(Cells(*(x[some] for x in cells)), known.std(axis=0))
        is_kept = present & ~limits.passed_by(cells.errors * (cells.sides == 0))
        guess = predicted(is_kept) if limits.rate else guess
    return Screened(np.where(is_kept, rows, guess), is_kept, limits)


def _shared_limits(cells: Cells, deviations: np.ndarray) -> ImpulseLimits:
    """Find the error past which most cells are shared, then where each column has few more."""
    (limits, reaches), varies = np.full((2, 2, len(deviations)), np.inf), deviations > 0
    if varies.sum() < _FEWEST_COLUMNS:
        return ImpulseLimits.none(len(deviations))
    cells = Cells(*(x[:, varies] for x in cells))
    errors, counts = cells.errors * (cells.sides == 0), at_least(cells.present.sum(axis=0), 1)
    thresholds = np.maximum(_THRESHOLDS[:, None] * deviations[varies], _NEAREST * cells.scales())

    most, best = 0.0, None
    for sizes, n_sides in ((np.abs(errors), 2), (errors, 1), (-errors, 1)):
        for at, threshold in enumerate(thresholds):
            if (is_far := sizes > threshold).sum() < _CLEAR:
                break
            rate, alike = _shared_rate(is_far, counts)
            tallies = is_far[:, alike].sum(axis=0)
            n_inside = np.sum(sizes[:, alike] > threshold[alike] / _STEP) - tallies.sum()
            tail = _CLEAR * (n_inside + 1.5 * np.sqrt(n_inside + 1))  # the most that a tail holds
            excess = rate - tail / counts[alike].sum()
            if excess > most and np.count_nonzero(tallies) >= _FEWEST_COLUMNS:
                most, best = excess, (rate, at, sizes, n_sides)
    if best is None:
        return ImpulseLimits.none(len(deviations))
    rate, first, sizes, n_sides = best
    for threshold in thresholds[first:][::-1]:
        expected = _shared_rate(sizes > threshold, counts)[0] / n_sides * counts
        seen = np.stack([np.sum(x > threshold, axis=0) for x in (-errors, errors)])
        is_mostly_shared = (seen <= 2 * expected + 4) & (expected > 0)
        limits[:, varies] = np.where(is_mostly_shared, threshold, limits[:, varies])
    far = (sizes / deviations[varies])[sizes > thresholds[first]]
    reach = _STEP * np.quantile(far, _REACHED_SHARE) * deviations[varies]
    reaches[:, varies] = np.where(_has_long_tail(errors), reach, np.inf)
    return ImpulseLimits(rate, limits, reaches)


def _has_long_tail(errors: np.ndarray) -> np.ndarray:
    """2 x columns: whether the errors that are not impulses may reach beyond those that are."""
    middle, inner, outer = np.quantile([-errors, errors], [0.5, 0.84, 0.955], axis=1)
    return (outer - middle > _LONG_TAIL * (inner - middle)) & (inner > middle)


def _salt_and_pepper_rate(rows: np.ndarray, guess: np.ndarray, sides: np.ndarray) -> float:
    """The share of cells that are set to one of their column's bounds, whatever they were.

    Where the guess is low, a clipped quantity is more often high than at its upper bound.
    """
    low, high = rows.min(axis=0), rows.max(axis=0)
    is_inner = (sides == 0) & (rows > low) & (rows < high)
    is_graded = is_inner.any(axis=0)  # flags say nothing
    if is_graded.sum() < _FEWEST_COLUMNS or not (sides > 0).any() or not (sides < 0).any():
        return 0.0
    rate = 0.0
    for sign in (1, -1):
        is_opposite = sign * guess <= np.quantile(sign * guess, 0.25, axis=0)
        is_near = is_inner & (sign * (rows - (low + high) / 2) >= 0)
        pinned, near = (
            np.mean(x, axis=0, where=is_opposite)[is_graded] for x in (sides == sign, is_near)
        )
        if np.median(pinned - near) < _LEAST_SALT:
            return 0.0
        rate += np.median(pinned)
    return float(rate)


def _salt_and_pepper(
    rows: np.ndarray, guess: np.ndarray, sides: np.ndarray, rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which cells were set to a bound, and a better guess of every cell, by the EM algorithm."""
    bounds, pinned = ValueBounds.of(rows), sides != 0
    piles = np.where(sides < 0, *(np.mean(sides == x, axis=0) for x in (-1, 1)))
    chances = pinned * rate / at_least(2 * piles, rate)
    for _ in range(_SALT_STEPS):
        mixed = rows + chances * (guess - rows)
        model = LinearModel.of(mixed[:: len(rows) // (2 * _LEARNED_ROWS) + 1])
        guess = model.from_others(mixed, model.spread / 2)
        scales = at_least(np.std(mixed - guess, axis=0), model.spread / 100)
        guess = bounds(guess)
        ordinary = chance_at_bound(np.abs(rows - guess) / scales)
        chances = pinned * rate / (rate + 2 * (1 - rate) * ordinary)
    return chances > 0.5, guess


def _shared_rate(is_far: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """The share of cells that are far in all columns alike, and the columns that have no more."""
    shares = is_far.sum(axis=0) / counts
    typical = max(np.quantile(shares, _SHARED), 1 / counts.max())
    alike = shares <= 1.5 * typical + 4 * np.sqrt(typical / counts)
    # The counts of chance events have a variance equal to their mean; those of tails, far more.
    tallies = is_far[:, alike].sum(axis=0), is_far[:, alike].sum(axis=1)
    dispersions = [x.var() / (x.mean() or 1.0) for x in tallies]
    excess = max(dispersions[0] / _UNEVEN_COLUMNS, dispersions[1] / _UNEVEN_ROWS, 1.0)
    return float(shares[alike].mean() / excess**2), alike
