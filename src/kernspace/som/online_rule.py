"""The subspace map's published online rule (Kawano, Maeda and Ikoma 2007)."""

from collections.abc import Callable

import numpy as np

from kernspace.core import progress
from kernspace.core.groups import GroupMoments
from kernspace.core.jit import compiled
from kernspace.core.subspace_map import SubspaceMap, neighbourhood

_SMALLEST_RATE = 1e-7  # a unit whose learning rate is lower is not updated


def train_online(
    start: SubspaceMap,
    draw: Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]],
    places: np.ndarray,
    rates: np.ndarray,
    widths: np.ndarray,
    rng: np.random.Generator,
) -> SubspaceMap:
    """One epoch for each rate and width.

    `draw` gives an epoch's points, what the basis misses of each, and their episodes.
    """
    means = start.means.copy()
    # A zero direction is a fixed point of the rule, so each gets a little noise.
    perturbed = start.directions + 1e-3 * rng.standard_normal(start.directions.shape)
    directions = np.ascontiguousarray(np.linalg.qr(perturbed.mT)[0].mT)
    with progress.task("Organising", len(rates)) as advance:
        for rate, width in zip(rates, widths, strict=True):
            points, missed, episodes = draw()
            shuffled = rng.permutation(episodes.max() + 1)[episodes]
            order, bounds = np.argsort(shuffled, kind="stable"), np.cumsum(np.bincount(shuffled))
            strengths = rate * neighbourhood(places, width)
            _epoch(means, directions, points[order], missed[order], bounds, strengths)
            advance(1)
    units = SubspaceMap(means, directions, np.zeros(directions.shape[:2]))
    won = units.episode_winners(points, episodes)[0][episodes]
    covariances = GroupMoments.of(points, won, len(means)).covariances()
    variances = np.einsum("urd,urd->ur", directions @ covariances, directions)
    ranking = np.argsort(-variances, axis=1)
    return SubspaceMap(
        means,
        np.take_along_axis(directions, ranking[:, :, None], axis=1),
        np.take_along_axis(variances, ranking, axis=1),
    )


@compiled
def _epoch(
    means: np.ndarray,
    directions: np.ndarray,
    points: np.ndarray,
    missed: np.ndarray,
    bounds: np.ndarray,
    strengths: np.ndarray,
) -> None:
    offset, scores, first = np.empty(means.shape[1]), np.empty(directions.shape[1]), 0
    for last in bounds:
        errors = np.zeros(len(means))
        for unit in range(len(means)):
            for row in range(first, last):
                length = _project(points[row], means[unit], directions[unit], offset, scores)
                errors[unit] += length - _dot(scores, scores)
        for unit, strength in enumerate(strengths[errors.argmin()]):
            if strength < _SMALLEST_RATE:
                continue
            mean, axes = means[unit], directions[unit]
            for row in range(first, last):
                for j in range(len(mean)):
                    mean[j] += strength * (points[row, j] - mean[j])
                length = _project(points[row], mean, axes, offset, scores) + missed[row]
                size = np.sqrt(length * _dot(scores, scores))
                if size > 0:
                    for h in range(len(axes)):
                        _add(axes[h], strength * scores[h] / size, offset)
                    _orthonormalise(axes)
        first = last


@compiled
def _project(
    point: np.ndarray, mean: np.ndarray, axes: np.ndarray, offset: np.ndarray, scores: np.ndarray
) -> float:
    """Fill in the point's offset from the mean and its scores; return |offset|^2."""
    for j in range(len(point)):
        offset[j] = point[j] - mean[j]
    for h in range(len(axes)):
        scores[h] = _dot(axes[h], offset)
    return _dot(offset, offset)


@compiled
def _orthonormalise(axes: np.ndarray) -> None:
    """Gram-Schmidt in place. The paper omits it, but its projections need orthonormal axes."""
    for h in range(len(axes)):
        for earlier in range(h):
            _add(axes[h], -_dot(axes[h], axes[earlier]), axes[earlier])
        _add(axes[h], _dot(axes[h], axes[h]) ** -0.5 - 1, axes[h])


@compiled
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@compiled
def _add(target: np.ndarray, factor: float, step: np.ndarray) -> None:
    for j in range(len(target)):
        target[j] += factor * step[j]
