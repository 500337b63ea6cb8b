"""Calibrating class scores on rows that a classifier has not learned."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from kernspace.core.arrays import Array, namespace

_LOG_SHARPNESS = (-4.0, 8.0)  # the range searched, in units of a typical gap between scores
_HALVINGS = 9
_MOST_RAISES = 20
_FEWEST_WINS = 10  # rows that the scores get right and the commonest class does not
_PRIORS_ONLY = 1e4  # a power at which the commonest class always wins


def probabilities(scores: Array, temperature: float) -> Array:
    xp = namespace(scores)
    odds = xp.exp((scores - xp.max(scores, axis=1, keepdims=True)) / temperature)
    return odds / xp.sum(odds, axis=1, keepdims=True)


def best_temperatures(scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each model's temperature with the least log loss on held-out rows, and that loss.

    `scores` is models x rows x classes. The labels are smoothed by about one row's worth, so that
    rows which are all classified correctly do not drive the temperature to zero.
    """
    scores = scores.transpose(0, 2, 1).copy()  # sums over a short last axis are slow
    scores -= scores.max(axis=1, keepdims=True)
    units = -scores.mean(axis=(1, 2))
    units[units == 0] = 1.0
    scores = (scores / units[:, None, None]).astype(np.float32)
    smoothing, own = 1 / (len(codes) + 2), scores[:, codes, np.arange(len(codes))]
    targets = (1 - smoothing) * own.mean(axis=1) + smoothing * scores.mean(axis=(1, 2))

    def odds_at(log_sharpness: np.ndarray) -> np.ndarray:
        exponents = np.exp(log_sharpness, dtype=np.float32)[:, None, None] * scores
        return np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)

    # The loss is convex, and least where the expected score meets the target: bisect for that.
    low, high = _LOG_SHARPNESS
    best, step = np.full(len(scores), (low + high) / 2), (high - low) / 2
    for _ in range(_HALVINGS):
        odds, step = odds_at(best), step / 2
        expected = (np.einsum("mcr,mcr->mr", odds, scores) / odds.sum(axis=1)).mean(axis=1)
        best += step * np.sign(targets - expected)
    losses = np.log(odds_at(best).sum(axis=1)).mean(axis=1, dtype=np.float64)
    return units * np.exp(-best), losses - np.exp(best) * targets


def best_mixture(
    terms: Sequence[np.ndarray], codes: np.ndarray, weights: np.ndarray, start: Sequence[float]
) -> np.ndarray:
    """The multipliers of some class scores whose sum has the least log loss on weighted rows.

    Each term is rows x classes, or has one value for each class. The first multiplier is positive.
    Without rows they are `start`. The labels are smoothed as in `best_temperatures`.
    """
    if not (count := len(codes)):
        return np.array(start)
    stacked = np.array([term.T for term in np.broadcast_arrays(*terms)], order="C")
    stacked -= stacked.mean(axis=1, keepdims=True)
    units = np.maximum(np.abs(stacked).mean(axis=(1, 2)), 1e-6)
    stacked /= units[:, None, None]
    shares, smoothing = weights / weights.sum(), 1 / (count + 2)
    targets = (1 - smoothing) * stacked[:, codes, np.arange(count)] @ shares

    def loss(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.tensordot(multipliers, stacked, 1)
        highest = scores.max(axis=0)
        odds = np.exp(np.maximum(scores - highest, -60))
        totals = odds.sum(axis=0)
        expected = np.tensordot(stacked, odds * (shares / totals))
        return shares @ (highest + np.log(totals)) - multipliers @ targets, expected - targets

    bounds = [(0.01, None)] + [(0, None)] * (len(terms) - 1)
    first = np.minimum(units * start, 5.0)
    options = {"ftol": 1e-14, "gtol": 1e-8}
    return minimize(loss, first, jac=True, bounds=bounds, options=options).x / units


def fit_priors(
    scores: np.ndarray, codes: np.ndarray, sizes: np.ndarray, guards_accuracy: bool = False
) -> tuple[float, float]:
    """For class scores that know nothing of the classes' sizes: a temperature T and a power p.

    The odds of a class are then exp(score / T) size^p. They have the least log loss on the
    validation rows, whose `scores` and `codes` are given. With `guards_accuracy`, p is raised for
    as long as they do not clearly beat always guessing the commonest class.
    """
    scores = np.maximum(scores, scores[np.isfinite(scores)].min(initial=0.0))
    log_priors = np.log(sizes / sizes.max())
    sharpness, strength = best_mixture((scores, log_priors), codes, np.ones(len(codes)), (1, 1))
    guess_is_right = codes == sizes.argmax()
    for _ in range(_MOST_RAISES * guards_accuracy):
        is_right = (sharpness * scores + strength * log_priors).argmax(axis=1) == codes
        wins, losses = (is_right & ~guess_is_right).sum(), (guess_is_right & ~is_right).sum()
        if wins - losses >= 3 * np.sqrt(losses):
            if wins < min(_FEWEST_WINS, np.sum(~guess_is_right) / 4):  # they may be chance
                strength = _PRIORS_ONLY
            break
        strength = max(1.5 * strength, 1.0)
    return 1 / float(sharpness), float(strength)


def class_offsets(
    validate: Callable[[], tuple[np.ndarray, np.ndarray]],
    sizes: np.ndarray,
    log_weights: np.ndarray,
) -> np.ndarray | None:
    """What to add to scores that ignore the classes' sizes and weights; None if those are equal.

    `validate` gives the scores and the codes of validation rows.
    """
    if np.ptp(sizes) <= 1 and not np.ptp(log_weights):
        return None
    temperature, strength = fit_priors(*validate(), sizes, not np.ptp(log_weights))
    return temperature * (strength * np.log(sizes / sizes.max()) + log_weights)
