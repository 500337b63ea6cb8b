"""Class subspaces that go on learning: a stream per class, under one kernel and one clock."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.core.arrays import dense
from kernspace.core.basis import require_finite
from kernspace.core.caching import cached
from kernspace.core.eigen import ComponentCount
from kernspace.core.groups import members
from kernspace.core.kernels import Kernel
from kernspace.core.measuring import sample_spread
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.core.threads import parallel_map
from kernspace.rows.in_memory import ArrayRows
from kernspace.streaming.buffer import EMPTY, Buffer, Stream
from kernspace.streaming.rescaling import LATER_TOLERANCE, Reservoir, SettledScale
from kernspace.streaming.solver import OnlinePlan, OnlineSolver
from kernspace.supervised.class_subspaces import (
    ClassSubspaces,
    ClassSummary,
    Regularisation,
    best_regularisation,
)
from kernspace.supervised.kernel_search import KernelSettings, choice_for_classes

_ROWS_TO_SETTLE = 1024
_ROWS_TO_CHOOSE = 64
_PERIODS = (64, 512)  # the fewest and the most rows between two reviews of a settled stream


@dataclass(frozen=True, eq=False)
class ClassLearner:
    """One class. A row's first column is its time on the clock that all classes share."""

    plan: OnlinePlan
    n_components: ComponentCount
    kernel: Kernel
    summary: ClassSummary | OnlineSolver | None = None
    time: float = 0.0

    @property
    def block_rows(self) -> int:
        return self._solver.block_rows if self.summary else 1

    @cached
    def subspace(self) -> Subspace:
        assert self.summary
        basis, moments = self.summary.basis, self.summary.moments
        return Subspace.of(basis, moments, self.n_components, self.plan.center)

    @property
    def weight(self) -> float:
        return self.summary.moments.weight if self.summary else 0.0

    def learn(self, block: np.ndarray) -> "ClassLearner":
        times, rows = block[:, 0], np.ascontiguousarray(block[:, 1:])
        fading = np.exp2(
            (np.append(times, self.time) - times[-1]) / (self.plan.half_life or np.inf)
        )
        if self.summary is None:
            solver = self.plan.start(self.kernel, rows, fading[:-1])
        else:
            solver = self._solver.learn_weighted(rows, float(fading[-1]), fading[:-1])
        return replace(self, summary=solver, time=float(times[-1]))

    @cached
    def _solver(self) -> OnlineSolver:
        assert self.summary
        if isinstance(self.summary, OnlineSolver):
            return self.summary
        basis = replace(self.summary.basis, landmarks=dense(self.summary.basis.landmarks))
        return self.plan.resume(basis, self.summary.moments)


@dataclass(frozen=True, eq=False)
class Classes:
    """All classes at one moment, in the order in which they first came."""

    scaler: Scaler
    kernel: Kernel
    regularisation: Regularisation
    streams: tuple[Stream[ClassLearner], ...] = ()

    def solved(self, n_jobs: int | None = 1) -> ClassSubspaces:
        if "_subspaces" not in vars(self):
            parallel_map(lambda stream: stream.current.subspace, self.streams, n_jobs)
        return self._subspaces

    @cached_property
    def _subspaces(self) -> ClassSubspaces:
        learners = [stream.current for stream in self.streams]
        return ClassSubspaces(
            [x.subspace for x in learners], [x.weight for x in learners], self.regularisation.ridge
        )

    def new_learner(self, plan: OnlinePlan) -> ClassLearner:
        return ClassLearner(plan, self.regularisation.n_components, self.kernel)

    def fed(self, plan: OnlinePlan, records: np.ndarray) -> "Classes":
        """After these records: a class number, a time, and then the row as it was given."""
        timed = np.column_stack([records[:, 1], self.scaler(records[:, 2:])])
        with np.errstate(over="ignore", invalid="ignore"):
            require_finite(float(self.kernel.diagonal(timed[:, 1:]).sum()))
        streams = list(self.streams)
        for number, positions in members(records[:, 0].astype(int)):
            if number == len(streams):
                streams.append(Stream(self.new_learner(plan)))
            streams[number] = streams[number].fed(timed[positions])
        return replace(self, streams=tuple(streams))


@dataclass(frozen=True, eq=False)
class ValidationRows:
    """The classes at one moment, and the records that came next, which they have not learned."""

    classes: Classes
    records: np.ndarray
    options: tuple[Regularisation, ...]

    @property
    def covers_classes(self) -> bool:
        """Whether the rows cover most classes. Calibrating on one class would bias the rest."""
        n_present = len(np.unique(self.records[:, 0]))
        enough = max(len(self.classes.streams) / 2, 2)
        return len(self.records) >= _ROWS_TO_CHOOSE and n_present >= enough

    @property
    def regularisation(self) -> Regularisation:
        return self._best[0] if self.covers_classes and self.options[1:] else self.options[0]

    @property
    def temperature(self) -> float:
        return self._best[1]

    @cached_property
    def _best(self) -> tuple[Regularisation, float]:
        rows, numbers = self.classes.scaler(self.records[:, 2:]), self.records[:, 0].astype(int)
        options = self.options if self.covers_classes else self.options[:1]
        return best_regularisation(self.classes.solved(), options, rows, numbers, n_jobs=1)


@dataclass(frozen=True, eq=False)
class ClassStreams:
    """The classifier's whole state.

    At fixed row counts it reviews the rows since the last review: to settle the scaling and
    the kernel, and to choose the regularisation and the temperature. Since the counts are fixed,
    the sizes of the caller's batches do not change the model.
    """

    recipe: KernelRecipe
    plan: OnlinePlan
    classes: Classes
    options: tuple[Regularisation, ...]
    """Settings to compare. Classes are solved for the first, the one of most components."""
    learns_scaling: bool = False
    """Whether the first rows decide if the columns are standardised."""
    calibration: ValidationRows | float | None = None
    prior_strength: float = 0.0
    """The power of a class's size by which its odds are multiplied."""
    n_seen: int = 0
    settled: np.ndarray | None = None
    """The columns' deviations when the kernel was fixed. None until then."""
    recent: Buffer = EMPTY
    """The records since the last review, or all of them until the kernel is fixed."""
    reviewed: Classes | None = None
    """The classes at the last review, which have not learned the records since."""
    reviewed_at: int = 0
    reservoir: Reservoir | None = None
    """A sample of the rows, from the first review after it has settled."""

    @property
    def temperature(self) -> float:
        if isinstance(self.calibration, ValidationRows):
            return self.calibration.temperature
        return self.calibration or 1.0

    @property
    def regularisation(self) -> Regularisation:
        if isinstance(self.calibration, ValidationRows):
            return self.calibration.regularisation
        return self.options[0]

    @cached_property
    def subspaces(self) -> ClassSubspaces:
        return self.classes.solved().limited(self.regularisation)

    def fed(self, rows: np.ndarray, numbers: np.ndarray) -> "ClassStreams":
        records = np.column_stack([numbers, self.n_seen + np.arange(len(rows)), rows])
        state = self
        while len(records):
            room = max(state._next_review - state.n_seen, 1)
            piece, records = records[:room].copy(), records[room:]
            state = replace(
                state, recent=state.recent.with_rows(piece), n_seen=state.n_seen + len(piece)
            )
            state = state._reviewed(piece) if len(piece) == room else state._learned(piece)
        return state

    def with_half_life(self, half_life: float | None) -> "ClassStreams":
        if (plan := replace(self.plan, half_life=half_life)) == self.plan:
            return self
        streams = tuple(Stream(replace(x.current, plan=plan)) for x in self.classes.streams)
        return replace(self, plan=plan, classes=replace(self.classes, streams=streams))

    @property
    def _next_review(self) -> int:
        period = int(np.clip(self.plan.half_life or np.inf, *_PERIODS))
        doubling = self.settled is None and self.reviewed_at < _ROWS_TO_SETTLE
        return self.reviewed_at + (max(self.reviewed_at, 1) if doubling else period)

    def _learned(self, records: np.ndarray) -> "ClassStreams":
        return replace(self, classes=self.classes.fed(self.plan, records))

    def _reviewed(self, last: np.ndarray) -> "ClassStreams":
        recent = self.recent.joined()
        if self.settled is None:
            state = self._settled_on(recent)
        else:
            state = replace(self._learned(last), recent=EMPTY)
            if self.recipe.follows_scale:
                state = state._checked_for_rescaling(recent[:, 2:])
        calibration = self._calibration_on(recent)
        return replace(
            state, calibration=calibration, reviewed=state.classes, reviewed_at=self.n_seen
        )

    def _calibration_on(self, recent: np.ndarray) -> ValidationRows | float | None:
        """The records since the last review, unless the present calibration is a better one."""
        old = self.calibration
        if not self.reviewed or (n_classes := len(self.reviewed.streams)) < 2:
            return old
        held_out = recent[(recent[:, 1] >= self.reviewed_at) & (recent[:, 0] < n_classes)]
        new = ValidationRows(self.reviewed, held_out, self.options)
        is_old_sound = old.covers_classes if isinstance(old, ValidationRows) else old is not None
        return new if new.covers_classes or (len(held_out) and not is_old_sound) else old

    def _settled_on(self, records: np.ndarray) -> "ClassStreams":
        """Learn all records afresh, under the scaling and the kernel that they suggest."""
        rows, numbers, recipe = records[:, 2:], records[:, 0].astype(int), self.recipe
        if self.learns_scaling and numbers.any():
            # The columns get no weights, since a class that comes later may need any of them.
            settings = KernelSettings(recipe, learns_scaling=True)
            recipe = choice_for_classes(settings, ArrayRows(rows), numbers, self.plan.seed).recipe
        spread = sample_spread(rows, recipe.standardize)
        classes = Classes(*recipe.settle(spread), self.classes.regularisation)
        state = replace(self, recipe=recipe, classes=classes)._learned(records)
        if len(records) < _ROWS_TO_SETTLE:
            return state
        return replace(state, settled=spread.deviation, recent=EMPTY)

    def _checked_for_rescaling(self, recent: np.ndarray) -> "ClassStreams":
        assert self.settled is not None
        rng, reservoir = np.random.default_rng([self.plan.seed, self.n_seen]), self.reservoir
        if reservoir is None:
            learners, pasts = self._landmarks_by_class()
            shares = [
                np.full(len(x), y.weight / len(x)) for x, y in zip(pasts, learners, strict=True)
            ]
            reservoir = Reservoir.of(np.concatenate(pasts), np.concatenate(shares), rng)
        scale = SettledScale(self.settled, reservoir).after(recent, self.plan.half_life, rng)
        state = replace(self, reservoir=scale.reservoir)
        if not scale.is_outdated(self.recipe.standardize, LATER_TOLERANCE):
            return state
        return state._rescaled(np.concatenate([scale.reservoir.rows, recent]))

    def _landmarks_by_class(self) -> tuple[list[ClassLearner], list[np.ndarray]]:
        learners = [stream.current for stream in self.classes.streams]
        summaries = (learner.summary for learner in learners if learner.summary)
        return learners, [self.classes.scaler.undo(dense(x.basis.landmarks)) for x in summaries]

    def _rescaled(self, rows: np.ndarray) -> "ClassStreams":
        """Settle again on these rows. Each class's landmarks stand in for its past."""
        old, pasts = self._landmarks_by_class()
        spread = sample_spread(rows, self.recipe.standardize)
        scaler, kernel = self.recipe.settle(spread)

        def restarted(learner: ClassLearner, past: np.ndarray) -> Stream[ClassLearner]:
            weights = np.full(len(past), learner.weight / len(past))
            solver = self.plan.start(kernel, scaler(past), weights)
            return Stream(replace(learner, kernel=kernel, summary=solver))

        classes = Classes(
            scaler, kernel, self.classes.regularisation, tuple(map(restarted, old, pasts))
        )
        return replace(self, classes=classes, settled=spread.deviation)
