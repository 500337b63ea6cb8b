"""What all supervised models share: missing cells, and the importance of each column."""

import numpy as np

from kernspace.base.estimator import Estimator
from kernspace.core.arrays import Array, dense
from kernspace.core.kernels import Linear
from kernspace.core.threads import serial_blas
from kernspace.rows.encoding import MissingCells

_PROBE_ROWS, _PROBE_VALUES = (16, 200), 2**14


class Supervised(Estimator):
    """Subclasses supply `_landmark_rows` and `_responses`."""

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share in the model's answers, worked out when it is read.

        It is the root mean square change in the predictions or class scores, over some of the
        landmarks, when the column takes the values of other landmarks.
        """
        self._require_fitted()
        rows = self._landmark_rows()
        if not isinstance(self._kernel, Linear):  # its landmarks are the axes, and all are needed
            count = np.clip(_PROBE_VALUES // rows.shape[1], *_PROBE_ROWS)
            rows = rows[np.random.default_rng(0).permutation(rows.shape[0])[:count]]
        rows = dense(rows)
        sources = self._encoder.sources if self._encoder else np.arange(rows.shape[1])
        others, changes = np.roll(rows, 1, axis=0), np.zeros(self.n_features_in_)
        with serial_blas:
            before = self._responses(rows)
            for column in np.unique(sources[(rows != others).any(axis=0)]):
                after = self._responses(np.where(sources == column, others, rows))
                changes[column] = np.linalg.norm(after - before)
        return changes / (changes.sum() or 1.0)

    @property
    def _missing_cells(self) -> MissingCells:
        return "flag"

    def _landmark_rows(self) -> Array:
        """The landmarks as encoded rows, not scaled."""
        raise NotImplementedError

    def _responses(self, rows: np.ndarray) -> np.ndarray:
        """The model's finite numeric answers to encoded rows."""
        raise NotImplementedError
