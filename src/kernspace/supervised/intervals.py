"""How wide a regression's prediction intervals are.

Conformal quantiles of the errors give the width for usual rows. Read as a Gaussian process, the
model also has a variance for each row, and a row with more than usual gets a wider interval.
"""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.core.arrays import Array, at_least, namespace, squared_norms, to_device_of
from kernspace.core.basis import Basis
from kernspace.core.threads import serial_blas
from kernspace.supervised.ridge import Features, RidgeModel

_USUAL_SHARE = 0.9  # of the rows like the training rows, whose intervals are not widened


def half_widths(errors: np.ndarray, coverage: float) -> np.ndarray:
    """For each target, the conformal quantile of its absolute errors; infinite without any."""
    if not len(errors):
        return np.full(errors.shape[1], np.inf)
    rank = min(int(np.ceil(coverage * (len(errors) + 1))), len(errors))
    return np.sort(errors, axis=0)[rank - 1]


@dataclass(frozen=True, eq=False)
class WidthFactors:
    """(rows, their features) -> the factor on each one's interval, which is 1 or more."""

    features: Features
    mean: Array
    ridge_whitening: Array
    landmark_whitening: Array
    ridge: float
    weight: float
    """That of an average row."""
    usual_variance: float = 1.0
    """Of a forecast's error, in units of the noise's."""

    @classmethod
    @serial_blas
    def of(cls, model: RidgeModel, rows: np.ndarray, weights: np.ndarray) -> "WidthFactors":
        """From a sample of the rows that the model has learned."""
        features, weight = model.features, float(weights.mean())
        on_landmarks = Basis.of(features.kernel, features.landmarks).whitening
        found = cls(
            features, model.moments.mean, model.whitening, on_landmarks, model.ridge, weight
        )
        leverages, missed = found._variances(rows, features(rows))
        left_out = leverages / np.maximum(
            1 - weights * (leverages + 1 / model.moments.weight), 1e-9
        )
        usual = np.quantile(1 + weight * (left_out + missed), _USUAL_SHARE)
        return replace(found, usual_variance=float(usual))

    def __call__(self, rows: Array, values: Array) -> Array:
        leverages, missed = self._variances(rows, values)
        ratios = (1 + self.weight * (leverages + missed)) / self.usual_variance
        return namespace(ratios).sqrt(at_least(ratios, 1.0))

    def _variances(self, rows: Array, values: Array) -> tuple[Array, Array]:
        """Of the fitted function: within the span of the features, and outside it."""
        features, here = self.features, to_device_of(self, rows)
        spanned = squared_norms(values[:, : features.n_landmarks] @ here.landmark_whitening)
        missed = at_least(features.kernel.diagonal(features.scaler(rows)) - spanned, 0.0)
        return squared_norms((values - here.mean) @ here.ridge_whitening), missed / self.ridge
