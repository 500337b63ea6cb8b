"""Later passes over a signal, in which each stretch is filtered with those that resemble it.

One subspace for all windows shrinks a brief, rare shape such as a heartbeat, which has little of
the variance. Among its own recurrences that shape is the mean, and is kept.
"""

import numpy as np

from kernspace.denoising.patches import in_enough_precision

_PASSES, _GROUP, _SEARCH = 3, 40, 4000
_LONGEST_STRETCH = 256
_FEWEST_LAGS = 8  # a signal that needs shorter windows, such as chaos, repeats no long stretch
_MOST_SOURCES = 8
_FAINTEST = 0.25  # the least variance of a source that is worth the work, in units of the noise's


def refined_sources(noisy: np.ndarray, pilot: np.ndarray, lags: int) -> np.ndarray:
    """A better estimate than `pilot`, of shape (time, sources), for white noise of variance 1."""
    length = min(4 * (4 * lags // 5), _LONGEST_STRETCH)
    if lags < _FEWEST_LAGS or len(noisy) < 8 * length:
        return pilot
    from kernspace.denoising.neighbours import Grouping, group_filtered  # numba is slow to import

    grouping = Grouping((1, length), (1, length // 4), (1, _SEARCH), _GROUP)
    result = pilot.copy()
    for at in np.flatnonzero(pilot.var(axis=0) > _FAINTEST)[:_MOST_SOURCES]:
        centre = pilot[:, at].mean()
        source = in_enough_precision(noisy[None, :, at, None] - centre)
        estimate = (pilot[None, :, at, None] - centre).astype(source.dtype)
        for _ in range(_PASSES):
            estimate = group_filtered(source, estimate, grouping)
        result[:, at] = estimate.ravel() + centre
    return result
