"""A mixture of Gaussians that is learned from rows with gaps, and says what belongs in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernspace.core.groups import GroupMoments
from kernspace.core.splits import even_spans

_BLOCK_VALUES = 2**16
_PRIOR_ROWS = 0.25  # for each column: the weight of the pooled covariance in each component's


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    """Components x columns."""
    covariances: np.ndarray

    @classmethod
    def of(cls, moments: GroupMoments, ridge: float) -> "Mixture":
        """Components with few rows lean on the pooled covariance, and those with none go."""
        kept = moments.weights > min(1.0, moments.weights.max() / 2)
        weights, scatters = moments.weights[kept], moments.scatters[kept]
        size, pooled = moments.means.shape[1], scatters.sum(axis=0) / weights.sum()
        strength = _PRIOR_ROWS * size
        # With few rows to a component, even the pooled covariance is too thin in some directions.
        scarcity = np.minimum(len(weights) * size / weights.sum(), 1) ** 2 * (len(weights) > 1)
        pooled += scarcity * np.trace(pooled) / size * np.eye(size)
        covariances = (scatters + strength * pooled) / (weights + strength)[:, None, None]
        return cls(weights, moments.means[kept], covariances + ridge * np.eye(size))

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """The rows with the expected value in place of each NaN."""
        return self._conditioned(rows, np.empty((0, 0, 0)))

    def moments(self, rows: np.ndarray) -> GroupMoments:
        """The expected moments of each component's rows: the E-step of the EM algorithm."""
        count, size = self.means.shape
        squares = np.zeros((size + 1, size + 1, count))
        self._conditioned(rows, squares)
        weights, sums, squares = squares[-1, -1], squares[-1, :-1].T, squares[:-1, :-1].T
        means = sums / np.maximum(weights, 1e-300)[:, None]
        return GroupMoments(weights, means, squares - means[:, :, None] * sums[:, None])

    def _conditioned(self, rows: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """The filled rows. The second moments of (row, 1) are added to `squares`, unless empty."""
        from kernspace.denoising.conditioning import condition  # numba is slow to import

        (count, size), (to_slopes, *parts) = self.means.shape, self._parts
        filled, known = np.array(rows, np.float64, order="C"), np.ones((len(rows), size + 1))
        known[:, :-1] = np.where(np.isnan(rows), 0.0, rows)
        room = np.empty(size, np.int64), np.empty((size, size, count)), np.empty((size + 4, count))
        for span in even_spans(len(rows), max(_BLOCK_VALUES // to_slopes.shape[1], 32)):
            slopes = known[span] @ to_slopes
            condition(filled[span], slopes.reshape(-1, size + 1, count), *parts, *room, squares)
            if len(squares):
                squares += (known[span].T @ slopes).reshape(squares.shape)
        return filled

    @cached_property
    def _parts(self) -> tuple[np.ndarray, ...]:
        """The matrix that takes (row, 1) to its slopes, and the model as `condition` takes it."""
        from kernspace.denoising.conditioning import DEGREES

        (count, size), precisions = self.means.shape, np.linalg.inv(self.covariances)
        to_slopes = np.zeros((size + 1, size + 1, count))
        to_slopes[:-1, :-1] = precisions.T
        to_slopes[-1, :-1] = -np.einsum("kij,kj->ik", precisions, self.means)
        costs = np.linalg.slogdet(self.covariances)[1] - 2 * np.log(self.weights)
        penalties = np.exp((costs - costs.mean()) / (DEGREES + np.arange(size, -1, -1))[:, None])
        parts = to_slopes.reshape(size + 1, -1), self.means.T, precisions.T, penalties
        return tuple(np.ascontiguousarray(x) for x in parts)
