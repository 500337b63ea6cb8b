"""Fisher's discriminant, from the sums of a ridge regression on class indicators."""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.base.calibration import best_mixture
from kernspace.core.arrays import Array, namespace, squared_norms, to_device_of
from kernspace.core.subspace import largest_entries
from kernspace.core.threads import serial_blas
from kernspace.rows.blocks import Rows
from kernspace.supervised.ridge import Features, RidgeModel, RidgePlan
from kernspace.supervised.sample import Targets, TrainingSample

_ROWS_FOR_VARIANCE = 500
_GIVEN_KERNEL_RIDGE = 0.025  # divided by the rows
_NEGLIGIBLE_SHARE = 0.02
_CALIBRATION_SCORES = 2**19  # the most rows x classes


@dataclass(frozen=True, eq=False)
class Link:
    """From a least-squares estimate p of each class's probability to its log odds.

    The curved term is log p for a class that is plausible, and stays finite where p < 0.
    """

    multipliers: np.ndarray
    """Of p and of the curved term."""
    offsets: np.ndarray

    @classmethod
    def of(cls, left_out: np.ndarray, priors: np.ndarray, sample: TrainingSample) -> "Link":
        """With the least log loss on the sample's leave-one-out estimates."""
        used = _calibration_rows(sample)
        left_out, codes = left_out[used], sample.targets.values[used]
        terms = left_out, _curved(left_out), np.log(priors)
        mixture = best_mixture(terms, codes, sample.shares[used], start=(5.0, 0.0, 0.0))
        return cls(mixture[:2], mixture[2] * np.log(priors))

    def __call__(self, estimates: Array) -> Array:
        straight, curved = self.multipliers.tolist()
        offsets = to_device_of(self.offsets, estimates)
        return straight * estimates + curved * _curved(estimates) + offsets


def _curved(estimates: Array) -> Array:
    return namespace(estimates).asinh(estimates / _NEGLIGIBLE_SHARE)


@dataclass(frozen=True, eq=False)
class Discriminant:
    features: Features
    coefficients: Array
    """Features x directions. Along each, new rows of a class have a variance of up to about 1."""
    mean_scores: Array
    class_coefficients: Array
    """Classes x directions. With `offsets`, they turn a row's scores into class scores."""
    offsets: Array
    separations: np.ndarray
    """The share of each direction's variance that lies between the classes."""
    temperature: float | None
    """Probabilities are softmax(class scores / temperature). None if it is not calibrated."""
    link: Link | None = None
    """With a learned kernel, the last step to the class scores."""

    def suited_to(self, rows: Rows) -> "Discriminant":
        return replace(self, features=self.features.suited_to(rows)) if rows.is_bulk else self

    def scores(self, rows: Array) -> Array:
        here = to_device_of(self, rows)
        return self.features(rows) @ here.coefficients - here.mean_scores

    def class_scores(self, rows: Array) -> Array:
        here = to_device_of(self, rows)
        linear = self.scores(rows) @ here.class_coefficients.T + here.offsets
        return self.link(linear) if self.link else linear


@serial_blas
def fit_discriminant(
    plan: RidgePlan, rows: Rows, targets: Targets, ridge: float | None
) -> Discriminant:
    """`ridge` is a share of the total variance; None chooses it."""
    plan.note_wild_rows(rows)
    model, sample = plan.fit(rows, targets)
    weight, is_learned = model.moments.weight, plan.settings.learns_kernel
    if ridge is not None or not is_learned:
        share = _GIVEN_KERNEL_RIDGE / weight if ridge is None else ridge
        model = replace(model, ridge=share * weight * _total_variance(model.features, sample))
    return _discriminant(model, sample, is_learned, rows.n_jobs)


def _discriminant(
    model: RidgeModel, sample: TrainingSample, is_learned: bool, n_jobs: int | None
) -> Discriminant:
    """Maximise the between-class scatter over the total scatter plus the ridge.

    The total is the between-class plus the within-class scatter, so the directions are those of
    Fisher's ratio.
    """
    moments, priors = model.moments, np.maximum(model.moments.target_mean, 1e-300)
    gaps = model.whitening.T @ moments.cross_scatter / np.sqrt(moments.weight * priors)
    axes, singular, mixtures = np.linalg.svd(gaps, full_matrices=False)
    count = min(np.count_nonzero(singular > 1e-6), len(priors) - 1)
    axes, separations, mixtures = axes[:, :count], singular[:count] ** 2, mixtures[:count].T
    left_out, leverages = model.leave_one_out(sample, n_jobs)
    # Training rows vary less within a class than new ones do, by about their mean leverage.
    within = np.maximum(1 - separations * (1 - min(leverages.mean(), 1.0)), 1e-12)
    centroids = mixtures * np.sqrt(separations / within) / np.sqrt(priors)[:, None]
    signs = np.where(largest_entries(centroids) < 0, -1.0, 1.0)
    centroids *= signs
    coefficients = model.whitening @ axes * (signs * np.sqrt(moments.weight / within))

    directions = model.features, coefficients, moments.mean @ coefficients
    if is_learned:  # the regression on the class indicators, written in terms of the scores
        slopes, link = priors[:, None] * centroids * within, Link.of(left_out, priors, sample)
        return Discriminant(*directions, slopes, priors, separations, 1.0, link)
    # The nearest centroid. An overfitted `within` is wide, and full priors would hide rare classes.
    prior_power = float(((1 - separations) / within).mean()) if count else 1.0
    offsets = prior_power * np.log(priors) - squared_norms(centroids) / 2
    used = _calibration_rows(sample)
    scores = (left_out[used] - priors) @ centroids / separations @ centroids.T + offsets
    (sharpness,) = best_mixture([scores], sample.targets.values[used], sample.shares[used], [1.0])
    return Discriminant(*directions, centroids, offsets, separations, 1 / float(sharpness))


def _calibration_rows(sample: TrainingSample) -> np.ndarray:
    """The positions of rows whose class is still there when they are left out."""
    codes = sample.targets.values
    recurs = (np.bincount(codes)[codes] > 1) | (sample.left_out < 1)
    return np.flatnonzero(recurs)[: _CALIBRATION_SCORES // sample.targets.n_classes]


def _total_variance(features: Features, sample: TrainingSample) -> float:
    """In the kernel's feature space; above 0 even if all rows are alike."""
    points = features.scaler(sample.rows[:_ROWS_FOR_VARIANCE])
    shares = sample.shares[:_ROWS_FOR_VARIANCE] / sample.shares[:_ROWS_FOR_VARIANCE].sum()
    gram = features.kernel(points, points)
    mean_square = float(shares @ gram.diagonal())
    return max(mean_square - float(shares @ gram @ shares), 1e-13 * mean_square) or 1.0
