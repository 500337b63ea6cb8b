"""SubKHA: the Hebbian rule on a basis of landmarks that are exchanged as the stream moves.

The paper keeps B and the inverse of the landmarks' Gram matrix K. That inverse loses its digits
on a drifting stream, so this keeps R, with R'R = K + ridge, and U = R B. In those coordinates
the update of B is the linear rule of GHA.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from kernspace.core.basis import Expansion, require_finite
from kernspace.core.kernels import Kernel
from kernspace.core.splits import even_spans
from kernspace.hebbian.rule import INITIAL_SCALE, HebbianPlan, HebbianSolver, Neurons, loops

# Any row of a run may become a landmark, so the run's own kernel matrix is worked out too.
_RUN_ROWS = 120


@dataclass(frozen=True)
class SubKHAPlan(HebbianPlan):
    n_landmarks: int
    alpha: float
    threshold: float | None
    ridge: float
    """What is added to the diagonal of K, as a share of each entry."""

    @cached_property
    def initial_rows(self) -> np.ndarray:
        """Random rows of B for the first landmarks, so that the axes start out independent."""
        count = self.n_axes(self.n_landmarks)
        rng = np.random.default_rng(self.seed)
        return rng.normal(0, INITIAL_SCALE / count**0.5, (count + 1, count))

    def start(self, kernel: Kernel, rows: np.ndarray, weights: np.ndarray) -> "SubKHASolver":
        """A solver that has learned these weighted rows."""
        neurons = Neurons.untrained(np.empty((self.initial_rows.shape[1], 0)))
        solver = SubKHASolver(self, neurons, kernel, rows[:0], np.empty((0, 0)), np.zeros(2))
        solver = solver.learn(rows)
        coordinates = _whitened(solver.factor, kernel(rows, solver.landmarks).T).T
        neurons = solver.neurons.started(coordinates, kernel.diagonal(rows), weights, self.rule)
        return replace(solver, neurons=neurons)


@dataclass(frozen=True, eq=False)
class SubKHASolver(HebbianSolver):
    plan: SubKHAPlan
    kernel: Kernel
    landmarks: np.ndarray
    factor: np.ndarray
    """R, which is upper triangular."""
    residual_moments: np.ndarray
    """The running mean and variance of d(x), a row's squared distance from the span."""

    def learn(self, block: np.ndarray) -> "SubKHASolver":
        plan, kernel, count = self.plan, self.kernel, len(self.landmarks)
        points = np.concatenate([self.landmarks, block])
        with np.errstate(over="ignore", invalid="ignore"):
            diagonal = kernel.diagonal(points)
        require_finite(float(diagonal.sum()))
        size = min(len(points), plan.n_landmarks) + 1
        factor = np.eye(size)
        factor[:count, :count] = self.factor
        neurons, residual_moments = self.neurons.unpacked(size), self.residual_moments.copy()
        threshold = -1.0 if plan.threshold is None else plan.threshold
        settings = (plan.rule.values, (plan.n_landmarks, plan.ridge, plan.alpha, threshold))

        subkha_pass = loops().subkha_pass
        members, first = np.arange(size), count
        for span in even_spans(len(block), _RUN_ROWS):
            start = first + span.start
            pool = np.concatenate([points[members[:count]], block[span]])
            similarities = np.ascontiguousarray(kernel(block[span], pool).T)
            basis = (_whitened(factor, similarities[:size]), factor, members, diagonal)
            count = subkha_pass(
                start, similarities, *basis, plan.initial_rows, residual_moments, neurons, *settings
            )
            if count < 0:
                raise ValueError(
                    "SubKHA needs a positive semidefinite kernel, and on these rows this one is "
                    f"not, even with ridge={plan.ridge:g}. KernelPCA can keep its positive part."
                )
        trained, landmarks = Neurons.packed(neurons, count), points[members[:count]]
        return SubKHASolver(
            plan, trained, kernel, landmarks, factor[:count, :count], residual_moments
        )

    @property
    def overlaps(self) -> np.ndarray:
        """B'KB: the axes' products with one another."""
        return self._expanded_vectors()[2][:-1, :-1]

    @property
    def coefficients(self) -> np.ndarray:
        """B: each axis as a sum of landmarks."""
        return self._expanded_vectors()[1][:, :-1]

    @property
    def _coordinate_error(self) -> float:
        return self.plan.ridge

    def _expanded_vectors(self) -> tuple[Expansion, np.ndarray, np.ndarray]:
        vectors = self._vectors()
        sums = blas.dtrsm(1.0, self.factor.T, vectors.T, lower=True, trans_a=True)
        diagonal = self.kernel.diagonal(self.landmarks)
        ridges = self.plan.ridge * np.where(diagonal > 0, diagonal, 1.0)
        products = vectors @ vectors.T - (sums.T * ridges) @ sums
        return Expansion(self.kernel, self.landmarks), sums, products


def _whitened(factor: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """R'^-1 similarities, as a new array. Rows that `similarities` lacks count as zero."""
    padded = np.zeros((len(factor), similarities.shape[1]))
    padded[: len(similarities)] = similarities
    return blas.dtrsm(1.0, factor.T, padded.T, side=1, lower=True, trans_a=True, overwrite_b=True).T
