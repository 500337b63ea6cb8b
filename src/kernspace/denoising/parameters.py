"""The parameter that the denoisers of rows, images and signals share."""

from typing import Any

import numpy as np

from kernspace.base import checks


def noise_per_column(noise: Any, count: int, what: str = "column") -> np.ndarray | None:
    """The `noise` parameter, checked, as a standard deviation for each column."""
    if noise is None:
        return None
    if np.ndim(noise) == 0:
        return np.full(count, checks.number("noise", noise, may_be_low=True))
    if np.shape(noise) != (count,):
        raise ValueError(
            f"noise must be one number, or one for each {what} ({count}), "
            f"but has shape {np.shape(noise)}."
        )
    return np.array([checks.number(f"Each {what}'s noise", x) for x in np.asarray(noise).tolist()])
