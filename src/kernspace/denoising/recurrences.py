"""Later passes over a signal, in which each stretch is filtered with those that resemble it.

One subspace for all windows shrinks a brief, rare shape such as a heartbeat, which has little of
the variance. Among its own recurrences that shape is the mean, and is kept.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kernspace.core.threads import parallel_map
from kernspace.denoising.patches import in_enough_precision

_GROUP, _SEARCH, _NOISE_IN_GUIDE = 40, 8000, 0.6
_LENGTHS = (1.6, 3.2, 4.8, 4.8)  # of each pass's stretches, in windows
_BASELINE = 6  # the blur, in windows, that leaves only drift, which would keep like stretches apart
_LONGEST_STRETCH = 256
_FEWEST_LAGS = 8  # a signal that needs shorter windows, such as chaos, repeats no long stretch
_MOST_SOURCES = 8
_FAINTEST = 0.25  # the least variance of a source that is worth the work, in units of the noise's


def refined_sources(noisy: np.ndarray, pilot: np.ndarray, lags: int) -> np.ndarray:
    """A better estimate than `pilot`, of shape (time, sources), for white noise of variance 1."""
    lengths = [min(4 * round(x * lags / 4), _LONGEST_STRETCH) for x in _LENGTHS]
    lengths = [x for x in lengths if 8 * x <= len(noisy)]
    if lags < _FEWEST_LAGS or not lengths:
        return pilot
    from kernspace.denoising.neighbours import Grouping, group_filtered  # numba is slow to import

    groupings = [
        Grouping((1, x), (1, x // 4), (1, _SEARCH), _GROUP, _NOISE_IN_GUIDE) for x in lengths
    ]
    result = pilot.copy()

    def refine(at: int) -> None:
        baseline = gaussian_filter1d(pilot[:, at], _BASELINE * lags)
        source = in_enough_precision(noisy[:, at] - baseline)[None, :, None]
        estimate = (pilot[:, at] - baseline).astype(source.dtype)[None, :, None]
        for grouping in groupings:
            estimate = group_filtered(source, estimate, grouping)
        result[:, at] = estimate.ravel() + baseline

    parallel_map(
        refine, np.flatnonzero(pilot.var(axis=0) > _FAINTEST)[:_MOST_SOURCES].tolist(), None
    )
    return result
