"""The result of every solver: an affine subspace of feature space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.core.arrays import (
    Array,
    at_least,
    dense,
    minus_row,
    namespace,
    squared_norms,
)
from kernspace.core.basis import Basis, Expansion
from kernspace.core.eigen import ComponentCount, principal_axes
from kernspace.core.moments import Moments
from kernspace.core.precision import combined_in, float32_error


@dataclass(frozen=True, eq=False)
class Subspace(Expansion):
    coefficients: Array
    """Landmarks x components: each orthonormal component as a sum of landmarks."""
    mean: Array
    """The mean as a sum of landmarks; zero if uncentred."""
    mean_scores: Array
    """The mean's product with each component."""
    mean_norm: float
    """The mean's squared length."""
    variances: np.ndarray
    total_variance: float

    @classmethod
    def of(
        cls,
        basis: Basis,
        moments: Moments,
        wanted: ComponentCount,
        center: bool = True,
        hidden_variance: float = 0.0,
    ) -> "Subspace":
        """The principal subspace of the rows that `moments` summarise.

        `hidden_variance` is what an indefinite kernel's negative part takes from the total.
        """
        covariance = moments.covariance(center)
        total = max(moments.total_variance(center) + hidden_variance, float(covariance.trace()))
        variances, axes = principal_axes(covariance, wanted, total, moments.mean_square)
        return replace(cls.along(axes, variances, basis, moments, center), total_variance=total)

    @classmethod
    def along(
        cls, axes: np.ndarray, variances: np.ndarray, basis: Basis, moments: Moments, center: bool
    ) -> "Subspace":
        """The subspace with these orthonormal axes, given in the basis's coordinates."""
        mean = moments.mean * center
        return cls(
            basis.kernel,
            basis.landmarks,
            coefficients=basis.whitening @ axes,
            mean=basis.whitening @ mean,
            mean_scores=mean @ axes,
            mean_norm=float(mean @ mean),
            variances=variances,
            total_variance=moments.total_variance(center),
        )

    @property
    def n_components(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def variance_shares(self) -> np.ndarray:
        return self.variances / (self.total_variance or 1.0)

    def scores(self, rows: Array) -> Array:
        return minus_row(self._products(rows), self.mean_scores)

    @cached_property
    def _products(self) -> Callable[[Array], Array]:
        return self.kernel.combined(self.landmarks, self.coefficients)

    @cached_property
    def allows_float32(self) -> bool:
        """Whether float32 arithmetic gives every component to four digits."""
        if not (self.kernel.takes_float32 and self.variances.all()):
            return False
        error = float32_error(self.kernel, self.landmarks, self.coefficients)
        return bool(error < 1e-4 * self.variances.min() ** 0.5)

    def rounded_scores(self, rows: Array) -> Array:
        """`scores` in float32 arithmetic, unless these rows are beyond its range."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = minus_row(self._rounded_products(rows), self.mean_scores.astype(np.float32))
            is_in_range = np.isfinite(scores.sum())
        return scores if is_in_range else self.scores(rows.astype(np.float64))

    @cached_property
    def _rounded_products(self) -> Callable[[Array], Array]:
        return combined_in(np.float32, self.kernel, self.landmarks, self.coefficients)

    def scores_and_errors(self, rows: Array) -> tuple[Array, Array]:
        """Scores, and each row's squared distance from the subspace."""
        similarities = self.similarities(rows)
        scores = similarities @ self.coefficients - self.mean_scores
        from_mean = self.kernel.diagonal(rows) - 2 * (similarities @ self.mean) + self.mean_norm
        return scores, at_least(from_mean - squared_norms(scores), 0.0)

    def errors(self, rows: Array) -> Array:
        return self.scores_and_errors(rows)[1]

    def combination(self, scores: Array) -> Array:
        """The points with these scores, as weights on the landmarks."""
        return scores @ self.coefficients.T + self.mean

    def squared_gradients(self, rows: Array) -> Array:
        """Components x columns: (d score / d column)^2, summed over the rows."""
        xp, rows = namespace(rows), dense(rows)
        gradients = (
            self.kernel.gradient(rows, self.landmarks, self.coefficients[None, :, j])
            for j in range(self.n_components)
        )
        return xp.stack([xp.sum(gradient * gradient, axis=0) for gradient in gradients])

    def resized(self, count: int) -> "Subspace":
        """The first `count` components, with zero ones appended if there are too few."""
        if count == self.n_components:
            return self

        def fit(array: np.ndarray) -> np.ndarray:
            zeros = np.zeros((*array.shape[:-1], max(count - self.n_components, 0)))
            return np.concatenate([array[..., :count], zeros], axis=-1)

        return replace(
            self,
            coefficients=fit(self.coefficients),
            mean_scores=fit(self.mean_scores),
            variances=fit(self.variances),
        )

    def signed(self, agreement: np.ndarray) -> "Subspace":
        """With each component's sign flipped where `agreement` is negative."""
        signs = np.where(agreement < 0, -1.0, 1.0)
        return replace(
            self, coefficients=self.coefficients * signs, mean_scores=self.mean_scores * signs
        )


def largest_entries(scores: np.ndarray) -> np.ndarray:
    """Each column's entry of largest magnitude; scikit-learn's convention makes it positive."""
    return scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])]
