"""Probabilities from class scores, by one temperature."""

import numpy as np
from scipy.optimize import minimize_scalar

from kernspace.core.arrays import Array, namespace


def probabilities(scores: Array, temperature: float) -> Array:
    xp = namespace(scores)
    odds = xp.exp((scores - xp.max(scores, axis=1, keepdims=True)) / temperature)
    return odds / xp.sum(odds, axis=1, keepdims=True)


def best_temperature(scores: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """The temperature with the least log loss on held-out rows, and that loss.

    One imaginary row is spread over all classes, so that rows which are all classified
    correctly do not drive the temperature to zero.
    """
    scores = scores - scores.max(axis=1, keepdims=True)
    doubt = 1 / (len(codes) + 2)
    target = (1 - doubt) * scores[np.arange(len(codes)), codes].mean() + doubt * scores.mean()
    unit = -float(scores.mean())
    if not unit:
        return 1.0, float(np.log(scores.shape[1]))
    single = (scores / unit).astype(np.float32)

    def loss(log_sharpness: float) -> float:
        sharpness = float(np.exp(log_sharpness))
        odds = np.exp(np.maximum(sharpness * single, -60))
        return float(np.log(odds.sum(axis=1)).mean(dtype=np.float64) - sharpness * target / unit)

    best = minimize_scalar(loss, bounds=(-4, 8), method="bounded", options={"xatol": 0.02})
    return unit * float(np.exp(-best.x)), float(best.fun)
