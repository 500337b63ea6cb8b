"""Kernel ridge regression of a table of any length, in one pass.

A row's features f(x) are its kernel values at the landmarks, and its ramps. With S their scatter
and C their cross-scatter with the targets, the coefficients are (S + ridge G)^-1 C, where G is
the landmarks' Gram matrix (and I for the ramps). Fisher's discriminant uses the same sums.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from kernspace.batch.shared_basis import shared_basis
from kernspace.core.arrays import Array, column_products, namespace, to_device_of, to_host
from kernspace.core.basis import Expansion, checked_gram, require_finite, whiten
from kernspace.core.caching import cached
from kernspace.core.kmeans import draw_by_weight
from kernspace.core.measuring import measure_spread
from kernspace.core.memory import require_room
from kernspace.core.moments import pooled
from kernspace.core.scaling import Scaler
from kernspace.core.threads import serial_blas
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows
from kernspace.supervised.kernel_search import (
    TRIAL_LANDMARKS,
    KernelChoice,
    KernelSettings,
    choose_kernel,
)
from kernspace.supervised.ramps import Ramps
from kernspace.supervised.sample import Targets, TrainingSample, target_columns

_GIVEN_KERNEL_LANDMARKS = 1000
_AUTO_LANDMARKS = (800, 2000)  # the cap for long tables, and for short ones
_AFFORDABLE_PRODUCTS = 1e10  # rows x landmarks^2, for each class beyond two
_HARMLESS_SHORTFALL = 0.025
_POOL_PER_LANDMARK = 10
_OPTIMISM = 11.0  # measured on the benchmark's tables, cut to between 40 and 750 rows
_MOST_FENCED_COLUMNS = 256  # wider rows may be sparse, and are judged as a whole
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Features(Expansion):
    """rows -> f(x), for rows that are not yet scaled."""

    scaler: Scaler
    ramps: Ramps | None = None

    @property
    def width(self) -> int:
        return self.n_landmarks + (len(self.ramps.columns) if self.ramps else 0)

    @property
    def landmark_rows(self) -> Array:
        return self.scaler.undo(self.landmarks)

    def __call__(self, rows: Array) -> Array:
        values = to_device_of(self, rows).similarities(self.scaler(rows))
        if self.ramps is None:
            return values
        return namespace(values).concat([values.T, self.ramps(rows).T]).T

    def penalty(self) -> np.ndarray:
        """G. Of an indefinite kernel, with its negative eigenvalues made positive."""
        gram = checked_gram(self.kernel, self.landmarks)
        if not self.kernel.is_definite:
            values, vectors = np.linalg.eigh(gram)
            gram = vectors * np.abs(values) @ vectors.T
        return linalg.block_diag(gram, np.eye(self.width - self.n_landmarks))


@dataclass(frozen=True, eq=False)
class TargetMoments:
    """The moments of features and targets together. Those of separate rows add."""

    weight: float
    mean: np.ndarray
    scatter: np.ndarray
    target_mean: np.ndarray
    cross_scatter: np.ndarray
    """Features x targets."""

    @classmethod
    def of(cls, values: Array, targets: np.ndarray, weights: np.ndarray | None) -> "TargetMoments":
        """`values` is overwritten."""
        weight = float(len(targets) if weights is None else weights.sum())
        shares = (np.ones(len(targets)) if weights is None else weights) / (weight or 1.0)
        mean, target_mean = to_device_of(shares, values) @ values, shares @ targets
        values -= mean
        targets = targets - target_mean
        if weights is not None:
            values *= to_device_of(np.sqrt(weights), values)[:, None]
            targets *= np.sqrt(weights)[:, None]
        scatter, cross = column_products(values), values.T @ to_device_of(targets, values)
        return cls(weight, to_host(mean), to_host(scatter), target_mean, to_host(cross))

    def __add__(self, other: "TargetMoments") -> "TargetMoments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, mean, scatter = pooled(*((x.weight, x.mean, x.scatter) for x in (self, other)))
        rise = other.weight / weight * (other.target_mean - self.target_mean)
        between = np.outer(self.weight * (other.mean - self.mean), rise)
        cross = self.cross_scatter + other.cross_scatter + between
        return TargetMoments(weight, mean, scatter, self.target_mean + rise, cross)

    def decayed(self, factor: float) -> "TargetMoments":
        scatter, cross = factor * self.scatter, factor * self.cross_scatter
        return replace(self, weight=factor * self.weight, scatter=scatter, cross_scatter=cross)


@dataclass(frozen=True, eq=False)
class RidgeModel:
    features: Features
    moments: TargetMoments
    ridge: float

    @cached
    @serial_blas
    def whitening(self) -> np.ndarray:
        """R, with R'(S + ridge G)R = I. Features that add only rounding get a row of zeros."""
        system = self.features.penalty()
        system *= self.ridge
        system += self.moments.scatter
        kept, factor = whiten(system, system.diagonal(), _ROUNDING)
        whitening = np.zeros((len(system), len(kept)))
        whitening[kept] = factor
        return whitening

    @cached
    def coefficients(self) -> np.ndarray:
        return self.whitening @ (self.whitening.T @ self.moments.cross_scatter)

    def predict(self, rows: Array) -> Array:
        """Rows x targets."""
        return self.predict_from(self.features(rows))

    def leave_one_out(
        self, sample: TrainingSample, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For rows that it has learned: what it would predict without each, and their leverages."""
        whitening, _ = self.whitening, self.coefficients  # solved before the threads start

        def measure(block: Array) -> np.ndarray:
            values = self.features(block)
            whitened = (values - self.moments.mean) @ whitening
            return np.column_stack([self.predict_from(values), np.vecdot(whitened, whitened)])

        found = ArrayRows(sample.rows, n_jobs=n_jobs).map(measure, width=self.features.width)
        fits, leverages = found[:, :-1], sample.weights * found[:, -1]
        own = sample.left_out * (leverages + sample.weights / self.moments.weight)
        truths, factors = sample.columns, sample.optimism / np.maximum(1 - own, 1e-9)
        return truths - (truths - fits) * factors[:, None], leverages

    def predict_from(self, values: Array) -> Array:
        """For rows with these features."""
        offsets = self.moments.target_mean - self.moments.mean @ self.coefficients
        return values @ to_device_of(self.coefficients, values) + to_device_of(offsets, values)


@dataclass(frozen=True)
class RidgePlan:
    settings: KernelSettings
    n_landmarks: int | None
    """None chooses the number from the sample."""
    seed: int

    def note_wild_rows(self, rows: Rows) -> None:
        """Warn of them. For a given kernel, measuring its scale does that already."""
        if self.settings.learns_kernel:
            by_column = self.settings.learns_scaling or self.settings.recipe.standardize
            measure_spread(rows, by_column and rows.n_columns <= _MOST_FENCED_COLUMNS)

    def fit(self, rows: Rows, targets: Targets) -> tuple[RidgeModel, TrainingSample]:
        """The model with the ridge that suits a sample best, and a sample to calibrate it on."""
        require_room(min(self.n_landmarks or 0, rows.n_rows), 10, "landmarks", "Use fewer.")
        rng = np.random.default_rng(self.seed)
        sample = TrainingSample.of(rows, targets, rng)
        choice = choose_kernel(self.settings, sample, rng, rows.n_jobs)
        if not self.settings.learns_kernel:
            count = self.n_landmarks or _GIVEN_KERNEL_LANDMARKS
            codes = targets.values if targets.n_classes else None
            rng, weighted = np.random.default_rng(self.seed), rows.weighted(targets.weights)
            scaler, basis = shared_basis(weighted, choice.recipe, count, rng, codes)
            features = Features(basis.kernel, basis.landmarks, scaler)
        else:
            count = self.n_landmarks or _landmark_count(choice, sample, rows.n_rows)
            landmarks = _landmarks_by_error(rows, targets, sample, choice, count, rng)
            features = Features(choice.trial.kernel, landmarks, choice.scaler, choice.ramps)
        if not sample.is_whole:  # the kernel flatters the rows that it was chosen on
            sample = TrainingSample.of(rows, targets, rng)
        sample = replace(sample, optimism=_optimism(choice, sample, rows.n_rows))
        return RidgeModel(features, _moments(features, rows, targets), choice.ridge), sample


def _optimism(choice: KernelChoice, sample: TrainingSample, n_rows: int) -> float:
    """Leaving a row out does not undo its part in choosing the metric.

    That part grows with how far the metric moved, and is less among more rows and more classes.
    """
    n_rows = sample.n_rows if sample.is_whole else n_rows
    n_contrasts = max(sample.targets.n_classes - 1, 1)
    return 1 + _OPTIMISM * choice.metric_change / (n_rows * n_contrasts**0.5)


def _landmark_count(choice: KernelChoice, sample: TrainingSample, n_rows: int) -> int:
    """It grows with the trial's `shortfall`, within a limit on the work."""
    growth = 1.0 if sample.is_whole else (n_rows / sample.n_rows) ** 0.25
    needed = TRIAL_LANDMARKS * growth * (choice.trial.shortfall / _HARMLESS_SHORTFALL) ** 0.75
    n_classes = sample.targets.n_classes
    most = np.clip(np.sqrt(_AFFORDABLE_PRODUCTS * max(n_classes - 1, 1) / n_rows), *_AUTO_LANDMARKS)
    return int(np.clip(max(needed, 4 * n_classes), TRIAL_LANDMARKS, most))


def _landmarks_by_error(
    rows: Rows,
    targets: Targets,
    sample: TrainingSample,
    choice: KernelChoice,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Scaled rows, drawn by the trial's error on them, as support vectors lie near a boundary."""
    pool, values = sample.rows, sample.targets.values
    if not sample.is_whole and _POOL_PER_LANDMARK * count > sample.n_rows:
        drawn = targets.draw(_POOL_PER_LANDMARK * count, rng)[0]
        pool, values = rows.take(drawn), targets.values[drawn]
    if pool.shape[0] <= count:
        return choice.scaler(pool)
    features = Features(choice.trial.kernel, choice.trial.landmarks, choice.scaler, choice.ramps)
    moments = _moments(features, ArrayRows(sample.rows, n_jobs=rows.n_jobs), sample.targets)
    model = RidgeModel(features, moments, choice.ridge)
    errors = ArrayRows(pool, n_jobs=rows.n_jobs).map(model.predict, width=features.width)
    errors -= target_columns(values, targets.n_classes)
    sizes = np.linalg.norm(errors / (1.0 if targets.n_classes else errors.std(0) + 1e-300), axis=1)
    return choice.scaler(pool[draw_by_weight(sizes + (sizes.mean() / 4 or 1.0), count, rng)])


def _moments(features: Features, rows: Rows, targets: Targets) -> TargetMoments:
    summarise = partial(_block_moments, features.suited_to(rows), targets.n_classes)
    moments = rows.weighted(targets.weights).reduce(summarise, targets.values, width=features.width)
    require_finite(float(moments.scatter.trace()))
    return moments


def _block_moments(
    features: Features, n_classes: int, block: Array, weights: np.ndarray | None, values: np.ndarray
) -> TargetMoments:
    return TargetMoments.of(features(block), target_columns(values, n_classes), weights)
