"""Noticing that a feed has fewer decimals than the training rows had."""

import numpy as np

_NEGLIGIBLE = 0.03  # in standard deviations: finer steps hide under the least noise floor
_COARSEST = 3.0
_FLOAT32_ROUNDING = 2e-7


def step_range(scale: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """(2, columns): rounding matters if it is coarser than the first; a run assumes the second."""
    finest = np.maximum(_NEGLIGIBLE * scale, 1.5 * resolution)
    coarsest = 10 ** np.floor(np.log10(_COARSEST * scale))
    return np.array([finest, np.where(coarsest > finest, coarsest, 0.0)])


def refined_steps(
    rows: np.ndarray, steps: np.ndarray, finest: np.ndarray
) -> tuple[np.ndarray, int]:
    """The powers of ten of which the readings up to the first row are multiples, or else 0.

    Also returns for how many of the rows those steps hold.
    """
    while len(columns := steps.nonzero()[0]):
        is_finer = _is_no_multiple(rows[0, columns], steps[columns])
        if not is_finer.any():
            later = _is_no_multiple(rows[1:, columns], steps[columns]).any(axis=1)
            return steps, 1 + int(np.append(later, True).argmax())
        steps = steps.copy()
        steps[columns[is_finer]] /= 10
        steps[steps <= finest] = 0
    return steps, len(rows)


def _is_no_multiple(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    multiples = values / steps
    return np.abs(multiples - np.rint(multiples)) > np.minimum(
        _FLOAT32_ROUNDING * np.abs(multiples), 1e-3
    )
