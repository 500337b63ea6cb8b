"""Fisher's discriminant in a basis's coordinates."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from kernspace.batch.subset import basis_moments
from kernspace.core.arrays import Array, on_host, squared_norms, to_device_of, to_host
from kernspace.core.basis import Basis, Expansion
from kernspace.core.groups import group_sums
from kernspace.core.subspace import largest_entries
from kernspace.rows.blocks import Rows


@dataclass(frozen=True, eq=False)
class Discriminant(Expansion):
    coefficients: Array
    """Landmarks x directions. Along each, new rows of a class have a variance of about 1."""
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
        of Fisher's ratio.
        """
        sizes, moments = np.bincount(codes), basis_moments(rows, basis)
        sums = rows.reduce(partial(_class_sums, basis, len(sizes)), codes, width=basis.n_landmarks)
        priors, gaps = sizes / len(codes), sums @ basis.whitening / sizes[:, None] - moments.mean
        floor = max(ridge * moments.total_variance(), 1e-13 * moments.mean_square) or 1.0
        root = linalg.cholesky(
            moments.covariance() + floor * np.eye(basis.rank), check_finite=False
        )
        inverse = lapack.dtrtri(root)[0] if basis.rank else root
        pulls = inverse @ (inverse.T @ (gaps.T * np.sqrt(priors)))
        separations, mixtures = np.linalg.eigh((gaps * np.sqrt(priors)[:, None]) @ pulls)
        separations, mixtures = separations[:0:-1], mixtures[:, :0:-1]
        separations = np.where(separations > 1e-12, separations, 0.0)
        # Training rows look tighter than new ones, by the share of their freedom that the fit used.
        used = (basis.rank - floor * np.square(inverse).sum()) / len(codes)
        within = np.maximum(1 - separations * (1 - used), 1e-12)
        axes = pulls @ mixtures / np.sqrt(np.where(separations > 0, separations * within, np.inf))
        axes *= np.where(largest_entries(gaps @ axes) < 0, -1.0, 1.0)
        centroids = gaps @ axes
        # Where the fit is loose, that allowance is wide, and full priors would swamp small classes.
        trust = float(((1 - separations) / within).mean())
        offsets = trust * np.log(priors) - squared_norms(centroids) / 2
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
        here = to_device_of(self, rows)
        return here.similarities(rows) @ here.coefficients - here.mean_scores

    def class_scores(self, rows: Array) -> Array:
        """Rows x classes: higher for the nearer centroid."""
        here = to_device_of(self, rows)
        return self.features(rows) @ here.centroids.T + here.offsets


def _class_sums(
    basis: Basis, n_classes: int, block: Array, _: object, codes: np.ndarray
) -> np.ndarray:
    similarities = to_device_of(basis, block).similarities(block)
    if on_host(block) and n_classes > 64:
        return group_sums(similarities, codes, n_classes)
    is_member = (np.arange(n_classes)[:, None] == codes).astype(np.float64)
    return to_host(to_device_of(is_member, block) @ similarities)
