"""Kernel ridge regression of a sample, for all ridges at once.

With K the centred kernel values (rows x landmarks) and G the landmarks' Gram matrix, the
coefficients c minimise |y - Kc|^2 + ridge c'Gc. One decomposition, V'GV = I and V'K'KV = diag(s),
gives every ridge's fit and its exact leave-one-out errors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from kernspace.core.arrays import Array
from kernspace.core.basis import Basis, require_finite
from kernspace.core.kernels import Kernel
from kernspace.supervised.sample import TrainingSample

_RIDGES = np.logspace(-5.5, 2.5, 17)  # as multiples of the variance in feature space


@dataclass(frozen=True, eq=False)
class RidgeTrial:
    """The fit with the ridge of least leave-one-out error."""

    kernel: Kernel
    points: Array
    landmarks: Array
    loss: float
    """The mean squared leave-one-out error."""
    ridge: float

    @classmethod
    def of(
        cls,
        sample: TrainingSample,
        targets: np.ndarray,
        kernel: Kernel,
        points: Array,
        landmarks: Array,
        extra: np.ndarray | None = None,
    ) -> "RidgeTrial":
        """`points` are the sample's rows, scaled. `extra` are further features, with G = I."""
        basis, count = Basis.of(kernel, landmarks), sample.n_rows
        values, whitening = basis.similarities(points), basis.whitening
        if extra is not None:
            values = np.hstack([values, extra])
            whitening = linalg.block_diag(whitening, np.eye(extra.shape[1]))
        roots = np.sqrt(sample.shares)[:, None]
        values -= sample.shares @ values / count
        values *= roots
        targets = roots * (targets - sample.shares @ targets / count)
        scatter = values.T @ values
        require_finite(float(scatter.trace()))
        scatters, axes = np.linalg.eigh(whitening.T @ scatter @ whitening)
        scatters, scores = scatters.clip(0), values @ (whitening @ axes)

        ridges = _RIDGES * (scatters.sum() / count or 1.0)
        inverses = 1 / (scatters[:, None] + ridges)
        leverages = np.square(scores) @ inverses + roots**2 / count
        coefficients = inverses[:, :, None] * (scores.T @ targets)[:, None, :]
        fits = scores @ coefficients.reshape(len(scatters), len(ridges) * targets.shape[1])
        residuals = fits.reshape(count, len(ridges), -1) - targets[:, None, :]
        remaining = np.maximum(1 - sample.left_out[:, None] * leverages, 1e-9)
        losses = (np.einsum("nrt,nrt->nr", residuals, residuals) / remaining**2).mean(axis=0)
        best = int(losses.argmin())
        return cls(kernel, points, landmarks, float(losses[best]), float(ridges[best]))

    @property
    def shortfall(self) -> float:
        """The rows' mean squared distance from the span of the landmarks, over the ridge.

        The ridge is the noise variance in units of the kernel, so above about 0.03 it pays to
        have more landmarks.
        """
        basis = Basis.of(self.kernel, self.landmarks)
        return float(basis.missed(self.points, basis.coordinates(self.points)).mean()) / self.ridge
