"""What the Hebbian learners share: the rule, the neurons that it trains, and reading them."""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Self

import numpy as np

from kernspace.core.basis import Expansion
from kernspace.core.eigen import ComponentCount, above_rounding
from kernspace.core.kernels import Kernel, LocalKernel
from kernspace.core.subspace import Subspace

INITIAL_SCALE = 0.1
"""The size of the random values that axes start from: zero is a fixed point of the rule."""

_WARM_START_ROWS = 256
_SHORTEST_BLOCK, _LONGEST_BLOCK = 32, 512
_DIVERGED_ABOVE = 100.0  # an axis's squared length, which the rule holds near 1 while it is stable
# An axis with a smaller share of its squared length outside the earlier axes is dropped.
_DEPENDENT_BELOW = 1e-8


def loops() -> ModuleType:
    """The compiled loops. numba is slow to import, and only learning needs it."""
    return import_module("kernspace.hebbian.loops")


@dataclass(frozen=True)
class HebbianRule:
    rate: float | None
    """None is automatic: each component gets its own, and no step is long enough to diverge."""
    tau: float | None
    forgetting: float
    center: bool

    @cached_property
    def values(self) -> tuple[float, float, float, bool]:
        """(rate, tau, forgetting, center) for the compiled loops, which cannot take None."""
        return self.rate or 0.0, self.tau or np.inf, self.forgetting, self.center

    def may_diverge(self, kernel: Kernel) -> bool:
        # With a local kernel, no row is farther than sqrt(2) from any mean.
        return self.rate is not None and not (isinstance(kernel, LocalKernel) and self.rate <= 0.5)

    def require_stable(self, squared_lengths: np.ndarray) -> None:
        if not squared_lengths.max() < _DIVERGED_ABOVE:
            raise ValueError(
                f"The components diverged at learning_rate={self.rate}, so these rows were not "
                'learned. Use a smaller rate, "auto", or standardize=True.'
            )


@dataclass(frozen=True, eq=False)
class Neurons:
    """Axes, and the running statistics of the rows that they saw."""

    axes: np.ndarray
    """Components x coordinates; only nearly orthonormal."""
    mean: np.ndarray
    variances: np.ndarray
    weight: float = 0.0
    mean_square: float = 0.0
    n_steps: int = 0

    @classmethod
    def untrained(cls, axes: np.ndarray) -> "Neurons":
        return cls(axes, np.zeros(axes.shape[1]), np.zeros(len(axes)))

    @cached_property
    def squared_lengths(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.axes, self.axes)

    def unpacked(self, size: int, offset: float = 1e-14) -> tuple[np.ndarray, ...]:
        """Copies for a compiled loop to train, with room for `size` coordinates.

        An axis orthogonal to all rows would never move, so `offset` is added to every entry.
        """
        known = len(self.mean)
        axes, mean = np.zeros((len(self.axes), size)), np.zeros(size)
        axes[:, :known], mean[:known] = self.axes + offset, self.mean
        totals = np.array([self.weight, self.mean_square, self.n_steps])
        return axes, mean, self.variances.copy(), totals

    @classmethod
    def packed(cls, arrays: tuple[np.ndarray, ...], size: int) -> "Neurons":
        """The inverse of `unpacked`, for arrays that a compiled loop has trained."""
        axes, mean, variances, totals = arrays
        weight, mean_square, n_steps = totals.tolist()
        return cls(axes[:, :size].copy(), mean[:size], variances, weight, mean_square, int(n_steps))

    def started(
        self, coordinates: np.ndarray, diagonal: np.ndarray, weights: np.ndarray, rule: HebbianRule
    ) -> "Neurons":
        """With the statistics of these first rows; at the automatic rate, with their axes too."""
        weight = float(weights.sum())
        shares = weights / weight
        mean, axes, variances = shares @ coordinates, self.axes.copy(), self.variances.copy()
        if rule.rate is None:
            spread = (coordinates - rule.center * mean) * np.sqrt(shares)[:, None]
            _, deviations, principal = np.linalg.svd(spread, full_matrices=False)
            count = min(len(axes), len(principal))
            axes[:count], variances[:count] = principal[:count], deviations[:count] ** 2
            axes[count:], variances[count:] = 0.0, 0.0
        return Neurons(axes, mean, variances, weight, float(shares @ diagonal), self.n_steps)


@dataclass(frozen=True)
class HebbianPlan:
    """What a Hebbian solver of a stream is asked to do."""

    n_components: ComponentCount
    rule: HebbianRule
    seed: int

    @property
    def half_life(self) -> float | None:
        return None if self.rule.forgetting == 1 else -1 / float(np.log2(self.rule.forgetting))

    @property
    def rows_to_start(self) -> int:
        return _WARM_START_ROWS if self.rule.rate is None else 0

    def n_axes(self, size: int) -> int:
        """How many axes to train in `size` coordinates."""
        return min(self.n_components, size) if isinstance(self.n_components, int) else size


@dataclass(frozen=True, eq=False)
class HebbianSolver:
    """Subclasses supply `learn` and `_expanded_vectors`."""

    plan: HebbianPlan
    neurons: Neurons

    def __post_init__(self) -> None:
        self.plan.rule.require_stable(self.neurons.squared_lengths)

    def learn(self, block: np.ndarray) -> Self:
        raise NotImplementedError

    def _expanded_vectors(self) -> tuple[Expansion, np.ndarray, np.ndarray]:
        """The landmarks, the coefficients of `_vectors` on them, and those vectors' Gram matrix."""
        raise NotImplementedError

    @property
    def _coordinate_error(self) -> float:
        """The relative error in a row's coordinates. A component with less spread is dropped."""
        return 0.0

    @property
    def weight(self) -> float:
        """How many rows it remembers."""
        return self.neurons.weight

    @cached_property
    def block_rows(self) -> int:
        """Rows are learned one by one, so this only sets how stale the live model can be."""
        steady = min(max(self.neurons.weight / 2, _SHORTEST_BLOCK), _LONGEST_BLOCK)
        return int(min(steady, self.neurons.n_steps))

    @cached_property
    def subspace(self) -> Subspace:
        neurons = self.neurons
        is_resolved = neurons.variances > self._coordinate_error**2 * neurons.mean_square
        subspace = orthonormalised(
            *self._expanded_vectors(),
            neurons.squared_lengths,
            neurons.variances * is_resolved,
            neurons.mean_square,
        )
        return leading(subspace, self.plan.n_components)

    @cached_property
    def live_subspace(self) -> Subspace:
        wanted = self.plan.n_components
        return self.subspace.resized(wanted) if isinstance(wanted, int) else self.subspace

    def signed(self, agreement: np.ndarray) -> Self:
        """With the leading axes negated where `agreement` is negative."""
        axes = self.neurons.axes.copy()
        axes[np.flatnonzero(agreement[: len(axes)] < 0)] *= -1
        return replace(self, neurons=replace(self.neurons, axes=axes))

    def _vectors(self) -> np.ndarray:
        """The axes and then the mean, one to a row."""
        return np.vstack([self.neurons.axes, self.neurons.mean * self.plan.rule.center])


def orthonormalised(
    expansion: Expansion,
    vectors: np.ndarray,
    products: np.ndarray,
    squared_lengths: np.ndarray,
    variances: np.ndarray,
    mean_square: float,
) -> Subspace:
    """The subspace of Hebbian axes, by Gram-Schmidt. An axis that adds nothing becomes zero.

    The columns of `vectors` are the axes and then the mean; `products` is their Gram matrix.
    """
    count = len(variances)
    gram, mixing = products[:count, :count], np.zeros((count, count))
    for j in np.flatnonzero(above_rounding(variances, mean_square)):
        overlaps = mixing @ gram[j]
        outside = gram[j, j] - overlaps @ overlaps
        if outside > _DEPENDENT_BELOW * squared_lengths[j]:
            mixing[j] = -overlaps @ mixing
            mixing[j, j] = 1.0
            mixing[j] /= np.sqrt(outside)
    variances = np.where(mixing.diagonal() > 0, variances, 0.0)
    mean_norm = float(products[count, count])
    return Subspace(
        expansion.kernel,
        expansion.landmarks,
        coefficients=vectors[:, :count] @ mixing.T,
        mean=vectors[:, count].copy(),
        mean_scores=mixing @ products[count, :count],
        mean_norm=mean_norm,
        variances=variances,
        total_variance=max(mean_square - mean_norm, float(variances.sum())),
    )


def leading(subspace: Subspace, wanted: ComponentCount) -> Subspace:
    """Without trailing zero components, or those past a wanted fraction of the variance."""
    count = len(np.trim_zeros(subspace.variances, "b"))
    if isinstance(wanted, float):
        enough = np.searchsorted(np.cumsum(subspace.variances), wanted * subspace.total_variance)
        count = min(count, int(enough) + 1)
    return subspace.resized(count)
