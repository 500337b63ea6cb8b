"""Moving the landmarks of an RBF kernel to where the components need them.

A component is the point t = E[s(x) phi(x)] of feature space, for its unit-variance scores s. The
landmarks Y capture p'K^-1 p of it, where p = E[s(x) k(Y, x)] and K = k(Y, Y). A few quasi-Newton
steps uphill on that sum nearly halve what k-means centres miss.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import get_lapack_funcs

from kernspace.batch.samples import WeightedSample
from kernspace.batch.sketch import Sketch
from kernspace.core.distances import typical_row
from kernspace.core.kernels import RBF, weighted_offsets
from kernspace.core.precision import similarities_in
from kernspace.core.splits import even_spans
from kernspace.core.threads import parallel_map

_RIDGE = 1e-5
_THREADED_COST = 2**19  # kernel values, or fewer of wide rows


def moved_landmarks(
    landmarks: np.ndarray, guide: Sketch, sample: WeightedSample, n_steps: int, n_jobs: int | None
) -> np.ndarray:
    """The landmarks, moved to capture more of the components of `guide`."""
    kernel, dtype = guide.span.kernel, guide.span.dtype
    assert isinstance(kernel, RBF)
    scores = guide.scores(sample.rows)
    scores = scores - guide.center * sample.shares @ scores
    targets = scores * sample.shares[:, None] / np.sqrt(sample.shares @ scores**2 + 1e-300)
    # In these units the kernel is exp(-|x - y|^2), and the rows lie about the origin.
    origin, unit = typical_row(landmarks), kernel.gamma**-0.5
    rows, start = (((x - origin) / unit).astype(dtype) for x in (sample.rows, landmarks))
    kernel = replace(kernel, gamma=1.0)
    objective = partial(_captured, kernel, rows, targets.astype(dtype), n_jobs)
    return origin + unit * _ascended(objective, start, n_steps).astype(np.float64)


def _captured(
    kernel: RBF, rows: np.ndarray, targets: np.ndarray, n_jobs: int | None, landmarks: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The objective, its gradient, and the components as sums of the landmarks.

    `targets` holds each row's scores times its share of the weight.
    """
    similarities = similarities_in(rows.dtype.type, kernel, landmarks)
    cost = len(rows) * len(landmarks) * (1 + landmarks.shape[1] // 64)
    tiles = even_spans(len(rows), -(-len(rows) // max(2 * (cost // _THREADED_COST), 1)))
    each = partial(parallel_map, n_jobs=n_jobs) if len(tiles) > 1 else map

    def forward(tile: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return rows[tile], targets[tile], similarities(rows[tile]).T

    def pull(block: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
        points, weights, values = block
        values *= coefficients @ weights.T
        return weighted_offsets(values, landmarks, points)

    blocks, gram = list(each(forward, tiles)), similarities(landmarks).T
    products = np.sum([values @ weights for _, weights, values in blocks], axis=0)
    solve = get_lapack_funcs("posv", (gram,))
    np.fill_diagonal(gram, 1 + _RIDGE)
    _, coefficients, failed = solve(gram, products)
    if failed:
        return -np.inf, np.zeros_like(landmarks), products
    gradient = 4 * (sum(each(pull, blocks)) - pull((landmarks, coefficients, gram)))
    return float(np.vdot(products, coefficients)), gradient, coefficients


def _ascended(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]],
    point: np.ndarray,
    n_steps: int,
) -> np.ndarray:
    """L-BFGS with no line search: a step that does not pay is undone, but shows the curvature."""
    value, gradient, coefficients = objective(point)
    # The curvature at a landmark grows with its squared coefficients.
    loads = np.vecdot(coefficients, coefficients)[:, None]
    metric, length = 1 / (4 * (loads + loads.mean()) + 1e-30), 1.0
    history: list[tuple[np.ndarray, np.ndarray, float]] = []
    for _ in range(n_steps):
        step, factors = gradient, []
        for move, change, curvature in reversed(history):
            factors.append(np.vdot(move, step) / curvature)
            step = step - factors[-1] * change
        step = length * metric * step
        for move, change, curvature in history:
            step = step + (factors.pop() - np.vdot(change, step) / curvature) * move
        new_value, new_gradient, _ = objective(point + step)
        change = gradient - new_gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
            length = curvature / float(np.vdot(change, metric * change))
        else:
            length *= 2 if new_value > value else 0.3
        if new_value > value:
            point, value, gradient = point + step, new_value, new_gradient
    return point
