"""Fisher's discriminant in a basis's coordinates."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from kernspace.core.arrays import Array, beside, on_host, part_beside, squared_norms, to_host
from kernspace.core.basis import Basis, Expansion
from kernspace.core.groups import group_sums
from kernspace.core.rows import Rows
from kernspace.core.subset import basis_moments
from kernspace.core.subspace import largest_entries


@dataclass(frozen=True, eq=False)
class Discriminant(Expansion):
    coefficients: Array
    """Landmarks x directions. Each has unit variance over all rows, the ridge included."""
    mean_scores: Array
    centroids: Array
    """Classes x directions."""
    offsets: Array
    separations: np.ndarray
    """The share of each direction's variance that lies between the classes."""

    @classmethod
    def of(cls, rows: Rows, codes: np.ndarray, basis: Basis, ridge: float) -> "Discriminant":
        """Maximise between-class over total scatter plus `ridge` x the total variance.

        The total is the between-class plus the within-class scatter, so the directions are those
        of Fisher's ratio. One that the training rows happen to fit perfectly stays bounded.
        """
        sizes, moments = np.bincount(codes), basis_moments(rows, basis)
        sums = rows.reduce(partial(_class_sums, basis, len(sizes)), codes, width=basis.n_landmarks)
        priors, gaps = sizes / len(codes), sums @ basis.whitening / sizes[:, None] - moments.mean
        floor = max(ridge * moments.total_variance(), 1e-13 * moments.mean_square) or 1.0
        total = moments.covariance() + floor * np.eye(basis.rank)
        pulls = linalg.solve(total, gaps.T * np.sqrt(priors), assume_a="pos", check_finite=False)
        separations, mixtures = np.linalg.eigh((gaps * np.sqrt(priors)[:, None]) @ pulls)
        separations, mixtures = separations[:0:-1], mixtures[:, :0:-1]
        separations = np.where(separations > 1e-12, separations, 0.0)
        axes = pulls @ mixtures / np.sqrt(np.where(separations > 0, separations, np.inf))
        axes *= np.where(largest_entries(gaps @ axes) < 0, -1.0, 1.0)
        centroids = gaps @ axes
        # The priors count for as much as the classes overlap.
        within = 1 - separations @ separations / (separations.sum() or 1.0)
        offsets = within * np.log(priors) - squared_norms(centroids) / 2
        coefficients, mean_scores = basis.whitening @ axes, moments.mean @ axes
        return cls(
            basis.kernel,
            basis.landmarks,
            coefficients,
            mean_scores,
            centroids,
            offsets,
            separations,
        )

    def features(self, rows: Array) -> Array:
        here = self._beside(rows)
        return here.similarities(rows) @ here.coefficients - here.mean_scores

    def class_scores(self, rows: Array) -> Array:
        """Rows x classes: higher for the nearer centroid."""
        here = self._beside(rows)
        return self.features(rows) @ here.centroids.T + here.offsets

    def _beside(self, rows: Array) -> "Discriminant":
        return self if on_host(rows) else part_beside(self, rows)


def _class_sums(
    basis: Basis, n_classes: int, block: Array, _: object, codes: np.ndarray
) -> np.ndarray:
    similarities = basis.beside(block).similarities(block)
    if on_host(block) and n_classes > 64:
        return group_sums(similarities, codes, n_classes)
    is_member = (np.arange(n_classes)[:, None] == codes).astype(np.float64)
    return to_host(beside(is_member, block) @ similarities)
