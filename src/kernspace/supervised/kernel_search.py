"""Choosing a kernel from the labels: its scaling, column weights, width, family and ridge.

Each candidate is judged by the leave-one-out error of kernel ridge regression on a sample, with
a few landmarks. Classes are regressed as indicator columns, which is Fisher's discriminant.
The search is greedy: a change is kept only if it lowers that error. `metric_fit` learns the
weights of the columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array
from kernspace.core.fences import Fences
from kernspace.core.kernels import RBF, Kernel, Matern
from kernspace.core.kmeans import kmeans
from kernspace.core.measuring import sample_spread
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler, Spread
from kernspace.core.threads import parallel_map, serial_blas
from kernspace.rows.blocks import Rows
from kernspace.supervised.metric import Metric
from kernspace.supervised.metric_fit import GAMMA, MOST_MIXED_COLUMNS, fit_metric
from kernspace.supervised.ramps import Ramps
from kernspace.supervised.ridge_trial import RidgeTrial
from kernspace.supervised.sample import Targets, TrainingSample

TRIAL_LANDMARKS = 192
_MOST_TARGETS = 12  # more are projected onto this many random directions
# Shares of the error that a change must remove.
_LEAST_GAIN, _CLEAR_GAIN, _DECISIVE_GAIN = 0.003, 0.015, 0.08
_WIDTH_STEPS = 3
_CLASS_PRIOR_WIDTH = 0.6  # a label says less than a number does, so it may move the metric less
_RAMP_VARIANCES = (10.0, 100.0)  # as multiples of the ridge
_ROWS_FOR_THREADS = 300


@dataclass(frozen=True)
class KernelSettings:
    """What the user has said of the kernel, and what is left to choose."""

    recipe: KernelRecipe
    learns_kernel: bool = False
    learns_scaling: bool = False
    """Whether to choose between standardised columns and the columns as they are."""

    def for_columns_of(self, rows: Rows) -> "KernelSettings":
        return replace(self, recipe=self.recipe.for_columns_of(rows))


class KernelChoice(NamedTuple):
    recipe: KernelRecipe
    """The user's settings, with `standardize` decided."""
    scaler: Scaler
    ramps: Ramps | None
    ridge: float
    trial: RidgeTrial
    """The winning trial, which holds the kernel."""
    metric_change: float = 0.0
    """How far the targets moved the metric, in prior deviations."""


def choose_kernel(
    settings: KernelSettings,
    sample: TrainingSample,
    rng: np.random.Generator,
    n_jobs: int | None = None,
    with_ramps: bool = True,
) -> KernelChoice:
    """What `settings` leave open, and the ridge, for the weights that the rows have in the fit."""
    targets, recipe = _search_targets(sample, rng), settings.recipe
    n_jobs = n_jobs if sample.n_rows >= _ROWS_FOR_THREADS else 1
    mean_weight = float(sample.weights.mean())
    if settings.learns_kernel:
        search = _GreedySearch(settings, sample, targets, rng, n_jobs)
        best, trial = search.run(with_ramps)
        recipe, ridge = replace(recipe, standardize=best.by_column), trial.ridge * mean_weight
        return KernelChoice(recipe, best.scaler, best.ramps, ridge, trial, search.metric_change)
    may_scale = settings.learns_scaling and not sparse.issparse(sample.rows)
    options = [replace(recipe, standardize=x) for x in (True, False)] if may_scale else [recipe]
    tried = [(x, *_given_trial(x, sample, targets)) for x in options]
    recipe, scaler, trial = min(tried, key=lambda x: x[2].loss)
    return KernelChoice(recipe, scaler, None, trial.ridge * mean_weight, trial)


@serial_blas
def choice_for_classes(
    settings: KernelSettings, rows: Rows, codes: np.ndarray, seed: int
) -> KernelChoice:
    """For a classifier that uses the kernel alone, without ramps."""
    rng = np.random.default_rng(seed)
    sample = TrainingSample.of(rows, Targets(codes, n_classes=int(codes.max()) + 1), rng)
    return choose_kernel(settings, sample, rng, rows.n_jobs, with_ramps=False)


def _search_targets(sample: TrainingSample, rng: np.random.Generator) -> np.ndarray:
    """Few columns, in which no target outweighs the others by its unit."""
    values, n_classes = sample.targets.values, sample.targets.n_classes
    if n_classes == 2:
        return values[:, None].astype(np.float64)
    if not n_classes:
        values = Scaler.standardizing(Spread.of(values))(values)
    count = n_classes or values.shape[1]
    if count <= _MOST_TARGETS:
        return sample.columns if n_classes else values
    directions = np.linalg.qr(rng.standard_normal((count, _MOST_TARGETS)))[0]
    return directions[values] if n_classes else values @ directions


def _given_trial(
    recipe: KernelRecipe, sample: TrainingSample, targets: np.ndarray
) -> tuple[Scaler, RidgeTrial]:
    scaler, kernel = recipe.settle(sample_spread(sample.rows, recipe.standardize))
    points = scaler(sample.rows)
    return scaler, RidgeTrial.of(sample, targets, kernel, points, points[: 2 * TRIAL_LANDMARKS])


@dataclass(frozen=True, eq=False)
class _Candidate:
    scaler: Scaler
    points: Array
    """The sample's rows, scaled."""
    landmarks: Array
    by_column: bool
    """Whether each column began with a scale of its own."""
    gamma: float
    nu: float = 1.5
    """Infinity is the RBF kernel."""
    ramps: Ramps | None = None

    @property
    def kernel(self) -> Kernel:
        return RBF(self.gamma) if self.nu == np.inf else Matern(self.gamma, self.nu)


class _GreedySearch:
    """Holds the best candidate so far, and its trial."""

    def __init__(
        self,
        settings: KernelSettings,
        sample: TrainingSample,
        targets: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self.sample, self.targets, self.rng, self.n_jobs = sample, targets, rng, n_jobs
        self.metric_change = 0.0
        rows, recipe = sample.rows, settings.recipe
        is_scaled = (settings.learns_scaling or recipe.standardize) and not sparse.issparse(rows)
        fences = Fences.of(rows, by_column=is_scaled)
        self.tamed = fences.tamed(rows)
        if not is_scaled:
            self.best, self.trial = self._best_of([self._start(Scaler(), by_column=False)])
            return
        metric = Metric.by_column(self.tamed, recipe.categories)
        self.best = self._start(metric, by_column=True)
        if settings.learns_scaling and not recipe.categories:
            common = self._start(metric.with_common_unit(), by_column=False)
            (_, own_trial), (_, trial) = self._tried([self.best, common])
            if trial.loss < (1 - _CLEAR_GAIN) * own_trial.loss:
                self.best, self.trial = common, trial

    def run(self, with_ramps: bool) -> tuple[_Candidate, RidgeTrial]:
        start, sample = self.best, self.sample
        # Weights for many columns of one unit, such as pixels, would overfit.
        is_narrow = self.tamed.shape[1] <= MOST_MIXED_COLUMNS
        if isinstance(start.scaler, Metric) and (start.by_column or is_narrow):
            width = _CLASS_PRIOR_WIDTH if sample.targets.n_classes else 1.0
            metric, self.metric_change = fit_metric(
                start.scaler, self.tamed, self.targets, sample.shares, self.rng, self.n_jobs, width
            )
            self.best, self.trial = self._best_of([self._start(metric, start.by_column, GAMMA)])
            # Few landmarks favour a smooth, wide kernel with a tiny ridge, which swings wildly away
            # from the training rows. So the kernel of the metric's exact fits is hard to replace.
            smooth_gain = width_gain = _DECISIVE_GAIN
        else:
            smooth_gain, width_gain = _CLEAR_GAIN, _LEAST_GAIN
            self._set_width(width_gain)
        matern = self.best
        rough, smooth = self._tried(
            [replace(matern, nu=0.5), replace(matern, nu=np.inf, gamma=2 * matern.gamma)]
        )
        self._adopts(*rough, _CLEAR_GAIN)
        self._adopts(*smooth, smooth_gain)
        if self.best is not matern:
            self._set_width(width_gain)
        if with_ramps and not sparse.issparse(self.tamed):
            self._add_ramps()
        return self.best, self.trial

    def _set_width(self, least_gain: float) -> None:
        factors = [4.0, 0.25]
        for _ in range(_WIDTH_STEPS):
            before = self.best.gamma
            candidates = [replace(self.best, gamma=before * x) for x in factors]
            if not self._adopts(*self._best_of(candidates), least_gain):
                break
            factors = [self.best.gamma / before]

    def _add_ramps(self) -> None:
        scaler = self.best.scaler
        unmixed = replace(scaler, mixing=None) if isinstance(scaler, Metric) else scaler
        importances = unmixed(self.tamed).std(axis=0)
        rises = np.sqrt(self.trial.ridge * np.array(_RAMP_VARIANCES))
        if all(options := [Ramps.of(self.tamed, importances, rise) for rise in rises]):
            # Kept unless clearly worse: their gains beyond the sample's range, and on thresholds
            # that only a long table resolves, do not show in the sample.
            candidates = [replace(self.best, ramps=x) for x in options]
            self._adopts(*self._best_of(candidates), -_CLEAR_GAIN)

    def _start(self, scaler: Scaler, by_column: bool, gamma: float | None = None) -> _Candidate:
        """Without a `gamma`, it takes the one that gamma="scale" would give."""
        points = landmarks = scaler(self.sample.rows)
        if self.sample.n_rows > TRIAL_LANDMARKS:
            landmarks = kmeans(points, TRIAL_LANDMARKS, self.rng)
        if gamma is None:
            tamed = points if self.tamed is self.sample.rows else scaler(self.tamed)
            variance = float(Spread.of(tamed).variance.sum())
            gamma = 1 / (2 * variance) if variance > 1e-300 else 1.0
        return _Candidate(scaler, points, landmarks, by_column, gamma)

    def _adopts(self, candidate: _Candidate, trial: RidgeTrial, least_gain: float) -> bool:
        """Make it the best, if it removes this share of the error."""
        if is_better := trial.loss < (1 - least_gain) * self.trial.loss:
            self.best, self.trial = candidate, trial
        return is_better

    def _best_of(self, candidates: Sequence[_Candidate]) -> tuple[_Candidate, RidgeTrial]:
        return min(self._tried(candidates), key=lambda x: x[1].loss)

    def _tried(self, candidates: Sequence[_Candidate]) -> list[tuple[_Candidate, RidgeTrial]]:
        def tried(x: _Candidate) -> tuple[_Candidate, RidgeTrial]:
            sample, ramps = self.sample, x.ramps(self.sample.rows) if x.ramps else None
            return x, RidgeTrial.of(sample, self.targets, x.kernel, x.points, x.landmarks, ramps)

        return parallel_map(tried, candidates, self.n_jobs)
