"""Settling a stream's scaling and kernel width from its first rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Protocol, Self, TypeVar, cast

import numpy as np

from kernspace.core.basis import require_finite
from kernspace.core.eigen import ComponentCount
from kernspace.core.kernels import Kernel
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler, Spread
from kernspace.core.subspace import Subspace
from kernspace.streaming.buffer import Learner, fading

_ROWS_TO_SETTLE = 256
_OUTGROWN = 10.0  # the stream is this many times wider than the rows that it was settled on
_GLITCH = 100.0  # robust deviations from the median, past which a value does not set the scale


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
class Reservoir:
    """A fixed-size sample of a stream, drawn by its fading weights."""

    rows: np.ndarray
    keys: np.ndarray
    """log2 of weight / exponential draw; the rows with the largest keys are a fair sample."""

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> "Reservoir":
        drawn = rng.choice(len(rows), _ROWS_TO_SETTLE, p=weights / weights.sum())
        arrivals = np.cumsum(rng.standard_exponential(_ROWS_TO_SETTLE))
        return cls(rows[drawn], np.log2(weights.sum() / arrivals))

    def offered(
        self, block: np.ndarray, half_life: float | None, rng: np.random.Generator
    ) -> "Reservoir":
        rate = 1 / half_life if half_life else 0.0
        fresh = rate * np.arange(1 - len(block), 1) - np.log2(rng.standard_exponential(len(block)))
        keys = np.concatenate([self.keys - rate * len(block), fresh])
        kept = np.argpartition(keys, len(block))[len(block) :]
        return Reservoir(np.concatenate([self.rows, block])[kept], keys[kept])


@dataclass(frozen=True, eq=False)
class SettlingLearner(Generic[P, S]):
    """A learner of raw rows, around a solver that needs a fixed scaling and kernel.

    It keeps the first rows and fits them afresh after each block, until they have shown
    enough spread. If the stream later proves far wider (a plant that started at rest, with
    only sensor noise), it settles again, and a sample stands in for the rows gone by.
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
    settled: tuple[np.ndarray, Reservoir] | None = None
    """The columns' deviations when it settled, and a running sample to compare with them."""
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
        enough = max(self.plan.rows_to_start, _ROWS_TO_SETTLE * self.recipe.follows_scale)
        if len(rows) > enough:
            rows, weights = _without_flat_start(rows, weights)

        is_final = len(rows) > enough + self.n_inherited
        spread = Spread.of(_without_glitches(rows, self.recipe.standardize) if is_final else rows)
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
        watch = (spread.deviation, Reservoir.of(rows, weights, self._rng()))
        return replace(
            learner, first_rows=None, settled=watch if self.recipe.follows_scale else None
        )

    def _checked_for_rescaling(self, block: np.ndarray) -> "SettlingLearner":
        assert self.settled and self.solver
        settled, reservoir = self.settled
        reservoir = reservoir.offered(block, self.plan.half_life, self._rng())
        # Looking costs a sort, so it is done about once per reservoir of rows.
        is_due = self.n_seen % _ROWS_TO_SETTLE < len(block)
        if is_due and has_outgrown(reservoir.rows, settled, self.recipe.standardize):
            return self.unsettled(reservoir)
        return replace(self, settled=(settled, reservoir))

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, self.n_seen, 1])


def robust_deviation(rows: np.ndarray) -> np.ndarray:
    """Per column, from the middle 80%, so that glitches do not count."""
    ordered, tenth = np.sort(rows, axis=0), len(rows) // 10
    return (ordered[-1 - tenth] - ordered[tenth]) / 2.56


def has_outgrown(rows: np.ndarray, settled: np.ndarray, standardize: bool) -> bool:
    """Whether these rows are far wider than the deviations that a model was settled on."""
    now = robust_deviation(rows)
    if standardize:
        return bool(np.any(now > _OUTGROWN * settled))
    return bool(np.linalg.norm(now) > _OUTGROWN * np.linalg.norm(settled))


def _without_glitches(rows: np.ndarray, standardize: bool) -> np.ndarray:
    """With the column's median in place of each absurd value."""
    median, deviation = np.median(rows, axis=0), robust_deviation(rows)
    limit = _GLITCH * (deviation if standardize else np.linalg.norm(deviation))
    return np.where((np.abs(rows - median) > limit) & (limit > 0), median, rows)


def _without_flat_start(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge the opening run of identical rows into one, which says nothing of the spread."""
    moved = (rows != rows[0]).any(axis=1)
    run = int(moved.argmax()) if moved.any() else len(rows)
    return rows[run - 1 :], np.concatenate([[weights[:run].sum()], weights[run:]])


def score_agreement(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How each component's scores go with those of the earlier one in its place."""
    shared = min(before.shape[1], after.shape[1])
    return np.einsum("ij,ij->j", before[:, :shared], after[:, :shared])
