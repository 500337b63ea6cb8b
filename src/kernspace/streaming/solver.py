"""The streaming solver: fading moments on a basis that moves with the data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.batch.solver import BatchFit
from kernspace.core.arrays import dense, squared_norms
from kernspace.core.basis import Basis, require_finite
from kernspace.core.eigen import (
    ComponentCount,
    above_rounding,
    leading_eigenpairs,
    orthonormal,
    principal_axes,
)
from kernspace.core.kernels import Kernel, Linear, LocalKernel
from kernspace.core.kmeans import draw_by_weight, neighbourhood_means
from kernspace.core.landmarks import choose_basis
from kernspace.core.moments import Moments
from kernspace.core.subspace import Subspace, largest_entries
from kernspace.rows.in_memory import ArrayRows
from kernspace.streaming.buffer import fading
from kernspace.streaming.eviction import choose_evictions
from kernspace.streaming.settling import score_agreement

_NOVELTY = 1e-6  # the share of k(x, x) that a new landmark must add
_SPARE_AXES = 4  # tracked beyond those wanted, so that a rising component is ready in time
_LARGEST_BLOCK = 1024
_YOUNG_BLOCKS = 32
_MUCH_MISSED = 0.2  # of the total variance
_FEWEST_FLOAT32_ROWS, _LEAST_FLOAT32_MISSED = 256, 1e-4


@dataclass(frozen=True)
class OnlinePlan:
    """What a streaming solver is asked to do."""

    n_components: ComponentCount
    n_landmarks: int
    half_life: float | None
    center: bool
    seed: int
    n_neighbours: int = 32
    """A new landmark is the mean of up to this many rows. Fewer keep finer detail."""

    @property
    def rows_to_start(self) -> int:
        """How many first rows it wants as one batch."""
        return self.n_landmarks

    def start(self, kernel: Kernel, rows: np.ndarray, weights: np.ndarray) -> "OnlineSolver":
        """A solver that has learned these weighted rows, as a batch."""
        if isinstance(kernel, Linear) and rows.shape[1] <= self.n_landmarks:
            basis = Basis.of_axes(rows.shape[1])
        else:
            rng = np.random.default_rng(self.seed)
            basis = choose_basis(ArrayRows(rows), kernel, self.n_landmarks, rng)
        return self.resume(basis, basis.moments(rows, weights))

    def continue_batch(self, fit: BatchFit) -> "OnlineSolver":
        """A solver that goes on from a batch fit, with the same signs."""
        batch, landmarks = fit.subspace, dense(fit.subspace.landmarks)
        if fit.summary:
            basis, moments = replace(fit.summary[0], landmarks=landmarks), fit.summary[1]
            if basis.rank < basis.pruned().n_landmarks:  # a large fit keeps only its leading axes
                kept, basis = basis, Basis.of(basis.kernel, landmarks)
                moments = moments.mapped(kept.whitening.T @ basis.coordinates(landmarks))
            solver = self.resume(basis, moments)
        else:
            weights = np.ones(len(landmarks)) if fit.row_weights is None else fit.row_weights
            solver = self.start(batch.kernel, landmarks, weights)
        scores = solver.live_subspace.scores(landmarks)
        return solver.signed(score_agreement(batch.scores(landmarks), scores))

    def resume(self, basis: Basis, moments: Moments) -> "OnlineSolver":
        """A solver that goes on from these moments."""
        basis = basis.pruned()
        if 0 < basis.rank < basis.n_landmarks:
            raise ValueError(
                "A stream needs a positive semidefinite kernel, and this one is not. "
                "KernelPCA can keep its positive part."
            )
        ages = np.full(basis.n_landmarks, np.inf)
        solver = OnlineSolver(self, basis, moments, ages, np.empty((basis.rank, 0)), np.empty(0), 0)
        if basis.n_landmarks > self.n_landmarks:
            solver = solver._within_budget()
        solver = solver._tracked()
        on_landmarks = solver.basis.coordinates(solver.basis.landmarks)
        scores = (on_landmarks - self.center * solver.moments.mean) @ solver.axes
        return solver.signed(largest_entries(scores))


@dataclass(frozen=True, eq=False)
class OnlineSolver:
    plan: OnlinePlan
    basis: Basis
    moments: Moments
    ages: np.ndarray
    """Rows since each landmark was admitted."""
    axes: np.ndarray
    """The leading axes, followed from block to block. They score live rows and fix the signs."""
    variances: np.ndarray
    n_blocks: int

    @property
    def weight(self) -> float:
        """The summed weight of the rows that it has learned, after fading."""
        return self.moments.weight

    @cached_property
    def block_rows(self) -> int:
        """A fixed share of what is remembered, so that no block changes the model by much."""
        return int(min(max(self.moments.weight / 4, 1), _LARGEST_BLOCK))

    @cached_property
    def live_subspace(self) -> Subspace:
        """The subspace of the tracked axes, which costs no eigendecomposition."""
        real = above_rounding(self.variances, self.moments.mean_square)
        wanted = self.plan.n_components
        count = int(real.sum()) if not isinstance(wanted, int) else min(wanted, int(real.sum()))
        axes, variances = self.axes[:, :count], self.variances[:count]
        subspace = Subspace.along(axes, variances, self.basis, self.moments, self.plan.center)
        return subspace.resized(wanted) if isinstance(wanted, int) else subspace

    @cached_property
    def subspace(self) -> Subspace:
        variances, axes = self._principal_axes()
        subspace = Subspace.along(axes, variances, self.basis, self.moments, self.plan.center)
        return subspace.signed(_agreement(axes, self.axes))

    def signed(self, agreement: np.ndarray) -> "OnlineSolver":
        """With the leading axes turned round where `agreement` is negative."""
        signs = np.ones(self.axes.shape[1])
        signs[np.flatnonzero(agreement[: len(signs)] < 0)] = -1
        return replace(self, axes=self.axes * signs)

    def learn(self, block: np.ndarray) -> "OnlineSolver":
        return self.learn_weighted(block, *fading(len(block), self.plan.half_life))

    def learn_weighted(
        self, block: np.ndarray, decay: float, weights: np.ndarray | None
    ) -> "OnlineSolver":
        """Fade the past by `decay`, then learn rows with these weights."""
        basis, past = self.basis, self.moments.decayed(decay)
        diagonal = basis.kernel.diagonal(block)
        require_finite(float(diagonal.sum()))
        coordinates = self._coordinates(block)
        missed = diagonal - squared_norms(coordinates)
        missed[missed <= _NOVELTY * diagonal] = 0
        candidates = self._candidates(block, weights, missed, past)
        if len(candidates):
            basis, coordinates = basis.admit(candidates, block, coordinates, _NOVELTY)
        added = basis.rank - self.basis.rank
        moments = past.padded(basis.rank) + Moments.of(
            coordinates, diagonal, weights, overwrite=True
        )
        ages = np.concatenate([self.ages + len(block), np.zeros(added)])
        axes = np.concatenate([self.axes, np.zeros((added, self.axes.shape[1]))])
        solver = OnlineSolver(
            self.plan, basis, moments, ages, axes, self.variances, self.n_blocks + 1
        )
        return (solver._within_budget() if added else solver)._tracked()

    def _coordinates(self, block: np.ndarray) -> np.ndarray:
        """In float32, if its rounding is far below what the basis misses of a usual row."""
        basis, moments = self.basis, self.moments
        if len(block) >= _FEWEST_FLOAT32_ROWS and isinstance(basis.kernel, LocalKernel):
            error, coordinates = basis.in_float32
            if moments.missed > max(100 * error**2, _LEAST_FLOAT32_MISSED * moments.mean_square):
                with np.errstate(over="ignore", invalid="ignore"):
                    if np.isfinite(np.vdot(rounded := coordinates(block), rounded)):
                        return rounded
        return basis.coordinates(block)

    def _candidates(
        self, block: np.ndarray, weights: np.ndarray | None, missed: np.ndarray, past: Moments
    ) -> np.ndarray:
        """New landmarks to try, drawn by what the basis misses of each row."""
        missed = missed if weights is None else missed * weights
        budget, total = self.plan.n_landmarks, float(missed.sum())
        if not total:
            return block[:0]
        rng = np.random.default_rng([self.plan.seed, self.n_blocks])
        count = budget - self.basis.n_landmarks
        # Landmarks are exchanged in proportion to the block's share of all missed variance: few
        # on a steady stream, many after a shift. An exchange has a high fixed cost, so a low
        # rate becomes a small chance of exchanging a full batch.
        weight = len(block) if weights is None else weights.sum()
        usual, batch = past.missed, -(-budget // 8)
        # A new basis gains from exchanges even on a steady stream, and a short block can hide a
        # shift. In both cases less of the missed variance is written off as usual.
        is_sure = self.n_blocks > _YOUNG_BLOCKS and len(block) >= _LARGEST_BLOCK // 4
        excess = max(total - (0.98 if is_sure else 0.9) * usual * weight, 0.0)
        turnover = (total / 8 + 4 * excess) / (total + past.weight * usual)
        # While the basis misses little, better landmarks would change the components little.
        gain = total / max(total, is_sure * _MUCH_MISSED * weight * past.total_variance())
        if (chance := rng.random()) < gain * turnover * budget / batch:
            count = max(count, batch)
        elif chance > gain and count < batch:
            return block[:0]
        drawn = block[draw_by_weight(missed, count, rng)]
        neighbours = min(self.plan.n_neighbours, len(block) // 4)
        if not (len(drawn) and neighbours > 1 and self.basis.kernel.takes_any_point):
            return drawn
        # The mean of a few neighbours sheds each one's own noise, as a k-means centre does.
        return neighbourhood_means(block, drawn, neighbours)

    def _within_budget(self) -> "OnlineSolver":
        budget = self.plan.n_landmarks
        # A new landmark explains none of the past rows, so it would always be the first to go.
        protected = self.ages < self.moments.weight / 4
        protected[: len(protected) - budget // 4] = False
        excess = self.basis.n_landmarks - budget
        leaving = choose_evictions(self.basis, self.moments, excess, protected)
        if not len(leaving):
            return self
        basis, carry = self.basis.evict(leaving)
        moments = replace(
            self.moments,
            mean=carry(self.moments.mean),
            scatter=carry(carry(self.moments.scatter).T),
        )
        ages, axes = np.delete(self.ages, leaving), carry(self.axes.T).T
        return replace(self, basis=basis, moments=moments, ages=ages, axes=axes)

    def _tracked(self) -> "OnlineSolver":
        """Bring the axes up to date: by one subspace iteration, where that is the cheaper way."""
        wanted = self.plan.n_components
        if not isinstance(wanted, int):
            variances, axes = self._principal_axes()
        else:
            count, moments, center = wanted + _SPARE_AXES, self.moments, self.plan.center
            if self.axes.shape[1] < count or self.basis.rank < 3 * count:
                variances, axes = leading_eigenpairs(moments.covariance(center), count)
            else:
                space = orthonormal(moments.times_covariance(self.axes.T, center).T)
                variances, turn = np.linalg.eigh(moments.times_covariance(space.T, center) @ space)
                variances, axes = variances[::-1].copy(), space @ turn[:, ::-1]
        axes *= np.where(_agreement(axes, self.axes) < 0, -1.0, 1.0)
        return replace(self, axes=axes, variances=variances)

    def _principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        moments, center = self.moments, self.plan.center
        total = moments.total_variance(center)
        return principal_axes(
            moments.covariance(center), self.plan.n_components, total, moments.mean_square
        )


def _agreement(axes: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Each axis's product with the earlier axis that it is most like."""
    if not earlier.size:
        return np.ones(axes.shape[1])
    return largest_entries(earlier.T @ axes)
