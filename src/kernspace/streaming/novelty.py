"""How unusual a row is to a subspace of the RBF kernel, fast enough to ask of single rows."""

from collections.abc import Sequence

import numpy as np

from kernspace.core.kernels import RBF
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace

_FLOOR = 0.1  # of the total variance, added to every direction's own


class Novelty:
    """A row's squared Mahalanobis distance from the mean in feature space, 1 on average.

    The reconstruction error alone misses a cluster of anomalies once a component describes it.
    Here only the share variance / (variance + floor) of each squared score counts as explained.
    """

    def __init__(self, subspace: Subspace, scaler: Scaler) -> None:
        assert isinstance(subspace.kernel, RBF)
        total = max(subspace.total_variance, 1e-12)
        explained = subspace.variances / (subspace.variances + _FLOOR * total)
        average = total - subspace.variances @ explained
        shrunk, offsets = subspace.coefficients * explained, subspace.mean_scores
        # As a function of h = k(landmarks, x), it is constant + h'(quadratic h + linear).
        self._quadratic = shrunk @ subspace.coefficients.T / -average
        self._linear = 2 * (shrunk @ offsets - subspace.mean) / average
        self._constant = float((1 + subspace.mean_norm - explained @ offsets**2) / average)
        self._subspace, self._scaler = subspace, scaler
        self._landmarks = scaler.undo(subspace.landmarks)
        scale = np.ones(self._landmarks.shape[1]) if scaler.scale is None else scaler.scale
        self._slopes = -subspace.kernel.gamma / scale**2

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        h = self._subspace.similarities(self._scaler(rows))
        return self._constant + np.vecdot(h, h @ self._quadratic + self._linear)

    def of_row(self, row: Sequence[float]) -> float:
        """In the fewest NumPy calls, since their overhead is the whole cost."""
        gaps = self._landmarks - np.array(row, np.float64)
        gaps *= gaps
        h = np.exp(gaps.dot(self._slopes))
        return self._constant + float(h.dot(self._quadratic.dot(h) + self._linear))
