"""Probabilities from class scores, by one temperature."""

import numpy as np

from kernspace.core.arrays import Array, namespace

_LOG_SHARPNESS = (-4.0, 8.0)  # the range searched, in units of a typical gap between scores
_HALVINGS = 9


def probabilities(scores: Array, temperature: float) -> Array:
    xp = namespace(scores)
    odds = xp.exp((scores - xp.max(scores, axis=1, keepdims=True)) / temperature)
    return odds / xp.sum(odds, axis=1, keepdims=True)


def best_temperatures(scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each model's temperature with the least log loss on held-out rows, and that loss.

    `scores` is models x rows x classes. One imaginary row is spread over all classes, so that
    rows which are all classified correctly do not drive the temperature to zero.
    """
    scores = scores.transpose(0, 2, 1).copy()  # sums over a short last axis are slow
    scores -= scores.max(axis=1, keepdims=True)
    units = -scores.mean(axis=(1, 2))
    units[units == 0] = 1.0
    scores = (scores / units[:, None, None]).astype(np.float32)
    doubt, own = 1 / (len(codes) + 2), scores[:, codes, np.arange(len(codes))]
    targets = (1 - doubt) * own.mean(axis=1) + doubt * scores.mean(axis=(1, 2))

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
