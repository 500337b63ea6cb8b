"""Pre-images: the rows whose images lie nearest to points of a subspace."""

from typing import NamedTuple

import numpy as np

from kernspace.core import kernels
from kernspace.core.arrays import (
    Array,
    at_least,
    dense,
    namespace,
    squared_norms,
    to_device_of,
    to_host,
)
from kernspace.core.diffusion import Diffusion
from kernspace.core.subspace import Subspace
from kernspace.core.user_kernels import Custom

_MOST_STEPS = 300
_MOST_FITTED_LANDMARKS = 500
_TOLERANCE = 1e-10  # the squared step, in kernel widths, at which a row has converged


class PreImages(NamedTuple):
    rows: Array
    converged: Array


def pre_images(
    subspace: Subspace, scores: Array, start: Array | None = None, most_steps: int = _MOST_STEPS
) -> PreImages:
    """Search from `start`, or else from a linear regression of the rows on their scores."""
    if isinstance(subspace.kernel, Diffusion):
        return _converged(_between_landmarks(subspace, scores))
    kernel, weights = subspace.kernel, subspace.combination(scores)
    if isinstance(kernel, kernels.Linear):
        return _converged(weights @ subspace.landmarks)
    if isinstance(kernel, kernels.Cosine):
        return _converged(_along_direction(subspace, weights, start))
    if isinstance(kernel, Custom):
        return _converged(_regression(subspace, weights))
    if not kernel.is_definite:  # there is no distance to lower, and a search would run away
        return _converged(_least_squares(subspace, scores))
    start = _regression(subspace, weights) if start is None else dense(start)
    return _descend(subspace, weights, start, most_steps)


def _converged(rows: Array) -> PreImages:
    return PreImages(rows, to_device_of(np.ones(rows.shape[0], dtype=bool), rows))


def _between_landmarks(subspace: Subspace, scores: Array) -> Array:
    """The weighted mean of the few landmarks whose own scores are nearest."""
    landmark_scores = subspace.coefficients - subspace.mean_scores
    return dense(subspace.kernel(scores, landmark_scores) @ subspace.landmarks)


def _along_direction(subspace: Subspace, weights: Array, start: Array | None) -> Array:
    """The cosine kernel fixes only a direction: keep the start's length, or a typical one."""
    lengths = kernels.lengths_or_one(subspace.landmarks)
    direction = (weights / lengths) @ subspace.landmarks
    if start is None:
        return direction * namespace(lengths).mean(lengths)
    return direction * (kernels.lengths_or_one(start) / kernels.lengths_or_one(direction))[:, None]


def _regression(subspace: Subspace, weights: Array) -> Array:
    """The linear map that takes each landmark's image back to the landmark."""
    xp, count = namespace(weights), subspace.n_landmarks
    remainder = (1 - xp.sum(weights, axis=1, keepdims=True)) / count
    return (weights + remainder) @ subspace.landmarks


def _least_squares(subspace: Subspace, scores: Array) -> Array:
    """The affine map that best takes the scores of some landmarks back to those."""
    some = subspace.landmarks[:: 1 + subspace.n_landmarks // _MOST_FITTED_LANDMARKS, :]
    known, some = to_host(subspace.scores(some)), dense(to_host(some))
    terms = np.column_stack([known, np.ones(len(known))])
    slopes = to_device_of(np.linalg.lstsq(terms, some)[0], scores)
    return scores @ slopes[:-1, :] + slopes[-1, :]


def _usable_start(subspace: Subspace, weights: Array, start: Array) -> tuple[Array, Array, Array]:
    """Rows, costs and steps. Where the kernel is flat at the start, it starts from a landmark."""
    xp = namespace(weights)
    cost, step = _cost_and_step(subspace, weights, start)
    is_flat = 1 - cost < 2e-8
    if not (isinstance(subspace.kernel, kernels.LocalKernel) and xp.any(is_flat)):
        return start, cost, step
    heaviest = to_host(xp.argmax(weights, axis=1))
    landmarks = to_device_of(dense(to_host(subspace.landmarks)[heaviest]), start)
    start = xp.where(is_flat[:, None], landmarks, start)
    return start, *_cost_and_step(subspace, weights, start)


def _cost_and_step(subspace: Subspace, weights: Array, rows: Array) -> tuple[Array, Array]:
    """The squared distance to the target, less a constant, and a step that should lower it."""
    xp, kernel, landmarks = namespace(rows), subspace.kernel, subspace.landmarks
    terms = subspace.similarities(rows) * weights
    total = xp.sum(terms, axis=1)
    cost = kernel.diagonal(rows) - 2 * total
    if isinstance(kernel, kernels.RBF):  # Mika's fixed point
        return cost, (terms @ landmarks - total[:, None] * rows) / at_least(total, 1e-12)[:, None]
    step = kernel.gradient(rows, landmarks, weights)
    if isinstance(kernel, kernels.Matern):  # scaled as the fixed point scales RBF's gradient
        return cost, step / (2 * kernel.gamma * at_least(total, 1e-12)[:, None])
    if isinstance(kernel, kernels.ProductKernel):
        slope = kernel.slope(squared_norms(rows))[:, None]
        return cost, (step - slope * rows) / at_least(xp.abs(slope), 1e-12)
    assert isinstance(kernel, kernels.Laplacian)
    return cost, step / (rows.shape[1] * kernel.gamma**2)


def _descend(subspace: Subspace, weights: Array, rows: Array, most_steps: int) -> PreImages:
    """Step all rows at once. A step that raises a row's cost is undone and shortened."""
    xp, kernel = namespace(rows), subspace.kernel
    gamma = kernel.gamma  # type: ignore[attr-defined]
    tolerance = _TOLERANCE / (gamma**2 if isinstance(kernel, kernels.Laplacian) else gamma)
    count = rows.shape[0]
    rows, cost, step = _usable_start(subspace, weights, rows)
    step_size = xp.ones_like(cost)
    places, finished = np.arange(count), []
    for _ in range(most_steps):
        moving = squared_norms(step) * step_size**2 > tolerance
        host_moving = to_host(moving)
        if host_moving.sum() <= 0.75 * len(places):  # set aside the rows that have converged
            finished.append((places[~host_moving], rows[~moving]))
            places = places[host_moving]
            rows, weights, cost = rows[moving], weights[moving], cost[moving]
            step, step_size, moving = step[moving], step_size[moving], moving[moving]
            if not len(places):
                break
        trial = rows + step_size[:, None] * step
        trial_cost, trial_step = _cost_and_step(subspace, weights, trial)
        better = moving & (trial_cost <= cost)
        # A secant estimate of the step_size that would have cancelled the step.
        shrunk = 1 - xp.vecdot(step, trial_step) / at_least(squared_norms(step), 1e-300)
        secant = xp.clip(step_size / at_least(shrunk, 0.25), max=16.0)
        step_size = xp.where(better, secant, step_size / 4)
        cost = xp.where(better, trial_cost, cost)
        rows = xp.where(better[:, None], trial, rows)
        step = xp.where(better[:, None], trial_step, step)

    converged = np.ones(count, dtype=bool)
    converged[places] = to_host(squared_norms(step) * step_size**2 <= 1e4 * tolerance)
    all_places, all_rows = zip(*finished, (places, rows), strict=True)
    order = to_device_of(np.argsort(np.concatenate(all_places)), rows)
    return PreImages(xp.take(xp.concat(all_rows), order, axis=0), to_device_of(converged, rows))
