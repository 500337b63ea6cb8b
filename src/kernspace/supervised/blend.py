"""A kernel model blended with a linear one, for streams that drift.

A kernel follows a curve within the range that it has seen, and a plane holds up better beyond
it. The plane's share is the one that would have made the best recent forecasts.
"""

from dataclasses import dataclass

import numpy as np

from kernspace.core.arrays import Array, dense, namespace, to_device_of
from kernspace.core.fences import Fences
from kernspace.core.scaling import Scaler, Spread
from kernspace.supervised.ridge import RidgeModel, TargetMoments

MOST_PLANE_COLUMNS = 256
_REACH = 8.0  # in standard deviations: a wild value counts as if it lay here


@dataclass(frozen=True, eq=False)
class Plane:
    """Linear ridge regression on standardised columns, with a ridge of 1."""

    scaler: Scaler
    coefficients: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> "Plane":
        rows, weights = Fences.of(rows, by_column=True).tamed(rows), weights / weights.max()
        scaler = Scaler.standardizing(Spread.of(rows, weights))
        moments = TargetMoments.of(scaler(rows), targets, weights)
        system = moments.scatter + np.eye(rows.shape[1])
        return cls(scaler, np.linalg.solve(system, moments.cross_scatter), moments.target_mean)

    def predict(self, rows: Array) -> Array:
        points, here = self.scaler(dense(rows)), to_device_of(self, rows)
        return namespace(points).clip(points, -_REACH, _REACH) @ here.coefficients + here.offsets


@dataclass(frozen=True, eq=False)
class Blend:
    model: RidgeModel
    plane: Plane | None
    shares: np.ndarray
    """The plane's, for each target."""

    def predict(self, rows: Array, values: Array) -> Array:
        """Rows x targets. `values` are the model's features of these rows."""
        predictions = self.model.predict_from(values)
        if self.plane is None:
            return predictions
        gaps = self.plane.predict(rows) - predictions
        return predictions + to_device_of(self.shares, gaps) * gaps
