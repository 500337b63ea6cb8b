"""Settling a stream's scaling and kernel width from its first rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Protocol, Self, TypeVar, cast

import numpy as np

from kernspace.core.basis import require_finite
from kernspace.core.eigen import ComponentCount
from kernspace.core.fences import Fences
from kernspace.core.kernels import Kernel
from kernspace.core.measuring import sample_spread
from kernspace.core.notices import warn
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.core.wording import counted
from kernspace.exceptions import OutlierWarning
from kernspace.streaming.buffer import Learner, fading
from kernspace.streaming.rescaling import (
    FIRST_TOLERANCE,
    LATER_TOLERANCE,
    SAMPLE_ROWS,
    Reservoir,
    SettledScale,
)


class StreamSolver(Learner, Protocol):
    """A learner of scaled rows, under a fixed kernel."""

    @property
    def weight(self) -> float:
        """The summed weight of the rows that it has learned, after fading."""

    @property
    def subspace(self) -> Subspace: ...

    @property
    def live_subspace(self) -> Subspace:
        """A cheaper, slightly stale subspace for scoring live rows, with all wanted columns."""

    def signed(self, agreement: np.ndarray) -> Self:
        """With the leading components turned round where `agreement` is negative."""


class SolverPlan(Protocol):
    """What a solver is asked to do, before there is a kernel to do it with."""

    @property
    def n_components(self) -> ComponentCount: ...

    @property
    def half_life(self) -> float | None: ...

    @property
    def seed(self) -> int: ...

    @property
    def rows_to_start(self) -> int:
        """How many first rows it wants as one batch."""

    def start(self, kernel: Kernel, rows: np.ndarray, weights: np.ndarray) -> StreamSolver:
        """A solver that has learned these weighted rows."""


P = TypeVar("P", bound=SolverPlan)
S = TypeVar("S", bound=StreamSolver)


@dataclass(frozen=True, eq=False)
class SettlingLearner(Generic[P, S]):
    """A learner of raw rows, around a solver that needs a fixed scaling and kernel.

    It keeps the first rows and fits them afresh after each block, until they have shown
    enough spread. If the stream later proves far wider or narrower than those, it settles
    again, and a sample stands in for the rows gone by.
    """

    recipe: KernelRecipe
    plan: P
    scaler: Scaler = Scaler()  # noqa: RUF009 (frozen)
    solver: S | None = None
    n_seen: int = 0
    first_rows: tuple[np.ndarray, np.ndarray] | None = None
    """The rows and their weights, kept until the scaling is settled."""
    n_inherited: int = 0
    """How many of `first_rows` are a sample of the past, when it settles for a second time."""
    settled: SettledScale | None = None
    """None until it has settled, and if the kernel does not depend on the scale."""
    had_spread: bool = False
    """Whether the rows have ever varied. If a stream freezes, its variance fades to zero."""

    @cached_property
    def block_rows(self) -> int:
        wanted = self.solver.block_rows if self.solver else 1
        # Each refit copies its signs from the one before, which works only if the two are alike.
        return wanted if self.first_rows is None else min(wanted, max(self.n_seen // 4, 1))

    @cached_property
    def live_subspace(self) -> Subspace | None:
        """The subspace that scores the next scaled rows; None until the rows have varied."""
        if self.solver is None:
            return None
        subspace = self.solver.live_subspace
        if not (self.had_spread or subspace.variances.any()):
            return None
        return subspace.resized(max(subspace.n_components, 1))

    def learn(self, block: np.ndarray) -> "SettlingLearner":
        n_seen, had_spread = (
            self.n_seen + len(block),
            self.had_spread or self.live_subspace is not None,
        )
        if self.solver is None or self.first_rows is not None:
            return replace(self, n_seen=n_seen, had_spread=had_spread)._refitted(block)
        solver = self.solver.learn(self.scaler(block))
        learner = replace(self, solver=solver, n_seen=n_seen, had_spread=had_spread)
        return learner._checked_for_rescaling(block) if self.settled else learner

    def check_rows(self, rows: np.ndarray) -> None:
        """Raise at once if the kernel overflows, before the rows are buffered with good ones."""
        if self.solver and (self.recipe.kernel == "poly" or callable(self.recipe.kernel)):
            with np.errstate(over="ignore", invalid="ignore"):
                diagonal = self.solver.live_subspace.kernel.diagonal(self.scaler(rows))
            require_finite(float(diagonal.sum()))

    def unsettled(self, past: Reservoir) -> "SettlingLearner":
        """Ready to settle again, with this sample standing in for the rows gone by."""
        assert self.solver
        count = len(past.rows)
        early = (past.rows, np.full(count, self.solver.weight / count))
        return replace(self, first_rows=early, n_inherited=count, settled=None)

    def _refitted(self, block: np.ndarray) -> "SettlingLearner":
        decay, weights = fading(len(block), self.plan.half_life)
        rows, weights = block, np.ones(len(block)) if weights is None else weights
        if self.first_rows is not None:
            rows = np.concatenate([self.first_rows[0], block])
            weights = np.concatenate([self.first_rows[1] * decay, weights])
        enough = max(self.plan.rows_to_start, SAMPLE_ROWS * self.recipe.follows_scale)
        if len(rows) > enough:
            rows, weights = _without_flat_start(rows, weights)

        is_final = len(rows) > enough + self.n_inherited
        spread = sample_spread(rows, self.recipe.standardize)
        scaler, kernel = self.recipe.settle(spread)
        solver = cast(S, self.plan.start(kernel, scaler(rows), weights))
        if self.solver is not None:
            before = self.solver.live_subspace.scores(self.scaler(rows))
            solver = solver.signed(
                score_agreement(before, solver.live_subspace.scores(scaler(rows)))
            )
        learner = replace(self, scaler=scaler, solver=solver, first_rows=(rows, weights))
        if not is_final:
            return learner
        if self.recipe.follows_scale and not self.n_inherited:
            _warn_of_wild_rows(rows, self.recipe.standardize)
        settled = SettledScale(spread.deviation, Reservoir.of(rows, weights, self._rng()))
        return replace(
            learner, first_rows=None, settled=settled if self.recipe.follows_scale else None
        )

    def _checked_for_rescaling(self, block: np.ndarray) -> "SettlingLearner":
        assert self.settled and self.solver
        settled = self.settled.after(block, self.plan.half_life, self._rng())
        # Looking costs a sort, so it waits until a part of the reservoir has been replaced.
        period = SAMPLE_ROWS * 2 ** int(np.log2(1 + self.solver.weight / (4 * SAMPLE_ROWS)))
        is_due = self.n_seen % period < len(block)
        tolerance = LATER_TOLERANCE if self.n_inherited else FIRST_TOLERANCE
        if is_due and settled.is_outdated(self.recipe.standardize, tolerance):
            return self.unsettled(settled.reservoir)
        return replace(self, settled=settled)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, self.n_seen, 1])


def _warn_of_wild_rows(rows: np.ndarray, by_column: bool) -> None:
    if count := int(Fences.of(rows, by_column).is_wild(rows).any(axis=1).sum()):
        warn(
            f"The start of the stream has {counted(count, 'row')} with a value far from all "
            "others. Such values do not set the scale, but the rows are learned.",
            OutlierWarning,
        )


def _without_flat_start(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge the opening run of identical rows into one, which says nothing of the spread."""
    moved = (rows != rows[0]).any(axis=1)
    run = int(moved.argmax()) if moved.any() else len(rows)
    return rows[run - 1 :], np.concatenate([[weights[:run].sum()], weights[run:]])


def score_agreement(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How each component's scores go with those of the earlier one in its place."""
    shared = min(before.shape[1], after.shape[1])
    return np.einsum("ij,ij->j", before[:, :shared], after[:, :shared])
