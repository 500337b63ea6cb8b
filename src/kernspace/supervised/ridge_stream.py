"""Kernel ridge regression that goes on learning.

Each block of rows is predicted, and then added to the sums. From time to time a new model, with
a kernel and landmarks of its own, is fitted to a sample of the stream. It takes over if its
leave-one-out error on that sample is lower. So the kernel follows a stream that drifts, while a
steady stream keeps the sums of all its rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.core.arrays import dense
from kernspace.core.caching import cached
from kernspace.core.threads import serial_blas
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows
from kernspace.streaming.buffer import fading
from kernspace.supervised.blend import MOST_PLANE_COLUMNS, Blend, Plane
from kernspace.supervised.intervals import WidthFactors
from kernspace.supervised.ridge import RidgeModel, RidgePlan, TargetMoments
from kernspace.supervised.sample import Targets, TrainingSample
from kernspace.supervised.targets import placeholder_rows

_KEPT_ROWS, _KEPT_VALUES = 1000, 2**21
_KEPT_HALF_LIVES = 4
_KEPT_ERRORS = 1000
_LONGEST_BLOCK = 512
_BLEND_HALF_LIVES = 8  # the plane's share changes this much more slowly than the models
_REVIEW_HALF_LIVES, _FEWEST_ROWS_BETWEEN_REVIEWS = 2, 256


@dataclass(frozen=True, eq=False)
class RidgeLearner:
    """A learner of records, each of which is a row, its targets and its weight."""

    plan: RidgePlan
    ridge: float | None
    """None is chosen by leave-one-out."""
    half_life: float | None
    errors: np.ndarray
    """Rows x targets: the absolute errors of recent rows, made without having learned them."""
    kept: np.ndarray
    """A sample of the records, with their weights faded."""
    draws: np.ndarray
    """A random number for each. Those with the largest weight / draw are kept."""
    blend_sums: np.ndarray
    """2 x targets: of g e and of g^2 over the forecasts, for the kernel model's error e and the
    plane's gap g from it. Their ratio is the plane's best share."""
    model: RidgeModel | None = None
    n_seen: int = 0
    reviewed_at: int = 0

    @classmethod
    def empty(
        cls, plan: RidgePlan, ridge: float | None, half_life: float | None, shape: tuple[int, int]
    ) -> "RidgeLearner":
        """`shape` is the number of columns and the number of targets."""
        errors, kept = np.empty((0, shape[1])), np.empty((0, sum(shape) + 1))
        return cls(plan, ridge, half_life, errors, kept, np.empty(0), np.zeros((2, shape[1])))

    @cached
    def predictor(self) -> Blend:
        assert self.model
        shares = np.clip(self.blend_sums[0] / (self.blend_sums[1] + 1e-300), 0, 1)
        return Blend(self.model, self._plane if shares.any() else None, shares)

    @cached
    def width_factors(self) -> WidthFactors:
        assert self.model
        rows, _, weights = self._parts(self.kept)
        return WidthFactors.of(self.model, rows, weights)

    @cached
    def _plane(self) -> Plane | None:
        rows, values, weights = self._parts(self.kept)
        is_usable = weights.any() and rows.shape[1] <= MOST_PLANE_COLUMNS
        return Plane.of(rows, values, weights) if is_usable else None

    @property
    def block_rows(self) -> int:
        memory = min(self.n_seen, self.half_life or np.inf)
        length = int(np.clip(memory / 4, 1, _LONGEST_BLOCK))
        return max(min(length, self._next_review - self.n_seen), 1)

    @serial_blas
    def fitted(self, rows: Rows, values: np.ndarray, weights: np.ndarray | None) -> "RidgeLearner":
        """After a whole table, in one pass."""
        if (faded := fading(rows.n_rows, self.half_life)[1]) is not None:
            weights = faded if weights is None else weights * faded
        self.plan.note_wild_rows(rows)
        model, sample = self._new_model(rows, Targets(values, weights))
        errors = np.abs(model.leave_one_out(sample, rows.n_jobs)[0] - sample.columns)
        weights = np.ones(rows.n_rows) if weights is None else weights
        draws = self._rng().standard_exponential(rows.n_rows)
        chosen = self._positions_to_keep(weights, draws)
        return replace(
            self,
            errors=_evenly_weighted(errors, sample.shares, self._rng()),
            kept=np.column_stack([dense(rows.take(chosen)), values[chosen], weights[chosen]]),
            draws=draws[chosen],
            model=model,
            n_seen=rows.n_rows,
            reviewed_at=rows.n_rows,
        )

    def learn(self, block: np.ndarray) -> "RidgeLearner":
        decay, faded = fading(len(block), self.half_life)
        rows, values, weights = self._parts(block)
        model, errors, n_seen = self.model, self.errors, self.n_seen + len(block)
        earlier, positions = self._parts(self.kept)[1], range(self.n_seen, n_seen)
        weights = weights * ~placeholder_rows(values, positions, earlier)
        is_counted, sums = weights > 0, self.blend_sums * decay ** (1 / _BLEND_HALF_LIVES)
        weights = weights if faded is None else weights * faded
        if model:
            features = model.features(rows)
            forecasts = model.predict_from(features)
            misses = values - forecasts
            gaps = self._plane.predict(rows) - forecasts if self._plane else 0 * misses
            # In units of the block's own errors, or one upset would set the share for long.
            units = weights @ (misses**2 + (misses - gaps) ** 2) / len(block) + 1e-300
            sums = sums + weights @ np.stack([gaps * misses, gaps**2]) / units
            fresh = np.abs(misses - self.predictor.shares * gaps)[is_counted]
            # The errors of a young stream soon say little about its present model.
            errors = np.concatenate([errors, fresh])[-min(-(-n_seen // 2), _KEPT_ERRORS) :]
            moments = model.moments.decayed(decay) + TargetMoments.of(features, values, weights)
            model = replace(model, moments=moments)
        records = np.concatenate([self.kept, block])
        records[:, -1] = np.concatenate([self.kept[:, -1] * decay, weights])
        draws = np.concatenate([self.draws, self._rng().standard_exponential(len(block))])
        chosen = self._positions_to_keep(records[:, -1], draws)
        learner = replace(
            self,
            errors=errors,
            kept=records[chosen],
            draws=draws[chosen],
            blend_sums=sums,
            model=model,
            n_seen=n_seen,
        )
        return learner._reviewed() if n_seen >= self._next_review and len(chosen) else learner

    @property
    def _next_review(self) -> int:
        period = max(_REVIEW_HALF_LIVES * (self.half_life or np.inf), _FEWEST_ROWS_BETWEEN_REVIEWS)
        return self.reviewed_at + int(np.clip(self.reviewed_at / 2, 1, period))

    def _reviewed(self) -> "RidgeLearner":
        rows, values, weights = self._parts(self.kept)
        table = ArrayRows(rows, n_jobs=1)
        table.categories = self.plan.settings.recipe.categories
        model, sample = self._new_model(table, Targets(values, weights))
        has_every_row = len(rows) == self.n_seen
        if self.model and not has_every_row and _loss(self.model, sample) < _loss(model, sample):
            model = self.model
        return replace(self, model=model, reviewed_at=self.n_seen)

    def _new_model(self, rows: Rows, targets: Targets) -> tuple[RidgeModel, TrainingSample]:
        model, sample = self.plan.fit(rows, targets)
        return replace(model, ridge=self.ridge or model.ridge), sample

    def _parts(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, the targets and the weights."""
        first = -1 - self.errors.shape[1]
        return np.ascontiguousarray(records[:, :first]), records[:, first:-1], records[:, -1]

    def _positions_to_keep(self, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """A weighted sample of the records, in order."""
        most = int(np.clip(_KEPT_VALUES // self.kept.shape[1], 16, _KEPT_ROWS))
        most = int(min(most, max(_KEPT_HALF_LIVES * (self.half_life or np.inf), 16)))
        if np.count_nonzero(weights) <= most:
            return np.flatnonzero(weights)
        return np.sort(np.argpartition(weights / draws, -most)[-most:])

    def _rng(self) -> np.random.Generator:
        # Without the 1, the first generator would equal that of the plan's own seed.
        return np.random.default_rng([self.plan.seed, self.n_seen, 1])


def _loss(model: RidgeModel, sample: TrainingSample) -> float:
    """The leave-one-out error, with each target in units of its own variance."""
    squares = sample.shares @ np.square(model.leave_one_out(sample, 1)[0] - sample.columns)
    return float((squares / np.maximum(sample.columns.var(axis=0), 1e-300)).sum())


def _evenly_weighted(
    errors: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Quantiles of the weighted errors, shuffled, so that later errors replace them at random."""
    count = min(len(errors), _KEPT_ERRORS)
    levels = (rng.permutation(count) + 0.5) / count
    return np.quantile(errors, levels, axis=0, method="inverted_cdf", weights=shares)
