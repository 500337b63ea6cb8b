"""A mixture of Gaussians that is learned from rows with gaps, and says what belongs in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kernspace.core.groups import GroupMoments, members

_BLOCK_VALUES = 2**17
_SMALL_MATRIX = 5
_DEGREES = 4.0  # of the t law that weighs the components, so that none claims a far row outright
_PRIOR_ROWS = 0.5  # for each column: the weight of the pooled covariance in each component's


class GapBlock(NamedTuple):
    """Rows that have equally many gaps. The rows run along the last axis."""

    positions: np.ndarray
    values: np.ndarray
    """Columns x rows, with 0 in the gaps."""
    gaps: np.ndarray
    """Gaps x rows: their columns."""


class Conditional(NamedTuple):
    """What each component says of a block's gaps, given the rest of each row."""

    shares: np.ndarray
    """Components x rows: the chance that the row is the component's."""
    means: np.ndarray
    """Components x gaps x rows."""
    covariances: np.ndarray
    """Components x gaps x gaps x rows."""


def gap_blocks(rows: np.ndarray, n_components: int) -> Iterator[GapBlock]:
    """Blocks that are small enough for a mixture of this size. NaN marks a gap."""
    is_gap = np.isnan(rows)
    for count, positions in members(is_gap.sum(axis=1)):
        length = max(_BLOCK_VALUES // (n_components * max(rows.shape[1], count**2)), 1)
        for some in np.split(positions, range(length, len(positions), length)):
            gaps = np.nonzero(is_gap[some])[1].reshape(len(some), count).T
            values = np.where(is_gap[some], 0.0, rows[some])
            yield GapBlock(some, np.ascontiguousarray(values.T), np.ascontiguousarray(gaps))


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
        filled, gappy = rows.copy(), np.flatnonzero(np.isnan(rows).any(axis=1))
        for block in gap_blocks(rows[gappy], len(self.weights)):
            shares, means, _ = self.conditional(block)
            filled[gappy[block.positions], block.gaps] = np.einsum("kn,kmn->mn", shares, means)
        return filled

    def moments(self, blocks: list[GapBlock]) -> GroupMoments:
        """The expected moments of each component's rows: the E-step of the EM algorithm."""
        count, size = self.means.shape
        weights, sums = np.zeros(count), np.zeros((count, size))
        squares = np.zeros((count, size, size))
        for block in blocks:
            shares, means, covariances = self.conditional(block)
            roots = np.sqrt(shares)[:, None]
            rows = block.values * roots
            rows[:, block.gaps, np.arange(len(block.positions))] = means * roots
            weights += shares.sum(axis=1)
            sums += (rows @ roots.mT)[..., 0]
            squares += rows @ rows.mT
            cells = (block.gaps[:, None] * size + block.gaps).ravel()
            summing = sparse.csc_array(
                (np.ones(len(cells)), cells, np.arange(len(cells) + 1)), (size**2, len(cells))
            )
            doubts = (covariances * shares[:, None, None]).reshape(count, -1)
            squares += (summing @ doubts.T).T.reshape(squares.shape)
        means = sums / np.maximum(weights, 1e-300)[:, None]
        return GroupMoments(weights, means, squares - means[:, :, None] * sums[:, None])

    def conditional(self, block: GapBlock) -> Conditional:
        """With P the precision and g the gaps, their covariance is the inverse of P[g, g].

        So only a matrix as large as the gaps is inverted for each row.
        """
        precisions, log_priors = self._precisions
        (count, size), (n_gaps, n_rows) = self.means.shape, block.gaps.shape
        cells = block.gaps * n_rows + np.arange(n_rows)
        offsets = block.values - self.means[:, :, None]
        slopes = precisions @ offsets
        own = slopes.reshape(count, -1).take(cells, axis=1)
        pairs = block.gaps[:, None] * size + block.gaps
        covariances, log_volumes = _inverted(precisions.reshape(count, -1).take(pairs, axis=1))
        means = -np.einsum("kijn,kjn->kin", covariances, own)
        distances = np.einsum("kdn,kdn->kn", offsets, slopes) + np.einsum("kmn,kmn->kn", means, own)

        logs = (_DEGREES + size - n_gaps) * np.log1p(np.maximum(distances, 0) / _DEGREES)
        logs = log_priors[:, None] - (logs + log_volumes) / 2
        shares = np.exp(np.maximum(logs - logs.max(axis=0), -50))
        return Conditional(shares / shares.sum(axis=0), means, covariances)

    @cached_property
    def _precisions(self) -> tuple[np.ndarray, np.ndarray]:
        log_volumes = np.linalg.slogdet(self.covariances)[1]
        return np.linalg.inv(self.covariances), np.log(self.weights) - log_volumes / 2


def _inverted(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses and log determinants of positive definite matrices along axes 1 and 2."""
    if matrices.shape[1] > _SMALL_MATRIX:
        stacked = np.moveaxis(matrices, 3, 1)
        return np.moveaxis(np.linalg.inv(stacked), 1, 3), np.linalg.slogdet(stacked)[1]
    # Gauss-Jordan on all at once: LAPACK's overhead for each is many times this work.
    determinants = np.ones((len(matrices), matrices.shape[3]))
    for k in range(matrices.shape[1]):
        column = matrices[:, :, k].copy()
        determinants *= column[:, k]
        matrices[:, :, k], matrices[:, k, k] = 0, 1
        pivot = matrices[:, k] / column[:, k, None]
        matrices -= column[:, :, None] * pivot[:, None]
        matrices[:, k] = pivot
    return matrices, np.log(determinants)
