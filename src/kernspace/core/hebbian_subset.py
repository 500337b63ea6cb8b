"""SubKHA: the Hebbian rule on a basis of landmarks that are exchanged as the stream moves.

The paper keeps B and the inverse of the landmarks' Gram matrix K. That inverse loses its digits
on a drifting stream, so this keeps R, with R'R = K + ridge, and U = R B. In those coordinates
the update of B is the linear rule of GHA.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas

from kernspace.core.basis import Expansion, require_finite
from kernspace.core.hebbian import SMALL, HebbianPlan, HebbianSolver, Neurons, loops
from kernspace.core.kernels import Kernel
from kernspace.core.rows import even_spans

# Any row of a run may become a landmark, so the run's own kernel matrix is worked out too.
_RUN_ROWS = 104


@dataclass(frozen=True)
class SubKHAPlan(HebbianPlan):
    n_landmarks: int
    alpha: float
    threshold: float | None
    ridge: float
    """What is added to the diagonal of K, as a share of each entry."""

    def start(self, kernel: Kernel, rows: np.ndarray, weights: np.ndarray) -> "SubKHASolver":
        """A solver that has learned these weighted rows."""
        count, diagonal = self.n_axes(self.n_landmarks), kernel.diagonal(rows)
        rng = np.random.default_rng(self.seed)
        # The first landmark lends each axis a small random multiple of itself.
        neurons = Neurons.untrained(SMALL * rng.standard_normal((count, 1)))
        solver = SubKHASolver(self, neurons, kernel, rows[:0], np.empty((0, 0)), np.zeros(2))
        solver = solver.learn(rows)
        coordinates = _whitened(solver.factor, kernel(rows, solver.landmarks).T).T
        neurons = solver.neurons.started(coordinates, diagonal, weights, self.rule)
        return replace(solver, neurons=neurons)


@dataclass(frozen=True, eq=False)
class SubKHASolver(HebbianSolver):
    plan: SubKHAPlan
    kernel: Kernel
    landmarks: np.ndarray
    factor: np.ndarray
    """R, which is upper triangular."""
    misses: np.ndarray
    """The running mean and variance of d(x), a row's squared distance from the span."""

    def learn(self, block: np.ndarray) -> "SubKHASolver":
        plan, kernel, landmarks = self.plan, self.kernel, self.landmarks
        count = len(landmarks)
        size = min(count + len(block), plan.n_landmarks) + 1
        factor = np.eye(size)
        factor[:count, :count] = self.factor
        neurons, misses = self.neurons.unpacked(size), self.misses.copy()
        threshold = -1.0 if plan.threshold is None else plan.threshold
        exchange = (plan.n_landmarks, plan.ridge, plan.alpha, threshold)
        subkha_pass = loops().subkha_pass
        for span in even_spans(len(block), _RUN_ROWS):
            pool = np.concatenate([landmarks, block[span]])
            with np.errstate(over="ignore", invalid="ignore"):
                diagonal = kernel.diagonal(pool)
            require_finite(float(diagonal.sum()))
            similarities = np.ascontiguousarray(kernel(block[span], pool).T)
            coordinates, members = _whitened(factor, similarities[:size]), np.arange(size)
            count = subkha_pass(
                *(similarities, coordinates, factor, members, diagonal, misses),
                *(neurons, plan.rule.values, exchange),
            )
            if count == loops().INDEFINITE:
                raise ValueError(
                    "SubKHA needs a positive semidefinite kernel, and on these rows this one is "
                    f"not, even with ridge={plan.ridge:g}. KernelPCA can keep its positive part."
                )
            landmarks = pool[members[:count]]
        trained = Neurons.packed(neurons, count)
        return SubKHASolver(plan, trained, kernel, landmarks, factor[:count, :count], misses)

    @property
    def coefficients(self) -> np.ndarray:
        """B: each axis as a sum of landmarks."""
        return self._read()[1][:, :-1]

    def _read(self) -> tuple[Expansion, np.ndarray, np.ndarray]:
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
