"""What a monitor says of each row."""

from typing import NamedTuple

import numpy as np


class Statistics(NamedTuple):
    """Each field has an entry per row. A row with no reading at all has NaN and no alarm."""

    t2: np.ndarray
    spe: np.ndarray
    t2_limit: np.ndarray
    spe_limit: np.ndarray
    alarm: np.ndarray
    """Whether either statistic is over its limit."""

    @property
    def ratio(self) -> np.ndarray:
        """The larger of the two statistics, each as a multiple of its limit."""
        return np.maximum(self.t2 / self.t2_limit, self.spe / self.spe_limit)

    @classmethod
    def of(cls, statistics: np.ndarray, limits: np.ndarray) -> "Statistics":
        """From two arrays of shape (rows, 2)."""
        is_over = statistics > limits
        alarm = is_over[:, 0] | is_over[:, 1]
        return cls(statistics[:, 0], statistics[:, 1], limits[:, 0], limits[:, 1], alarm)
