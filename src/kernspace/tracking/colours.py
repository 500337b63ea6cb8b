"""Which colours are the object's, and which its surroundings'.

Histograms ignore where a colour lies in the box, so they hold while the object bends or spins.
The object and its surroundings are compared as in Bertinetto et al., "Staple", CVPR 2016.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kernspace.tracking.grid import CONTEXT
from kernspace.tracking.views import COLOUR_LEVELS, SearchWindow, sample_positions

N_COLOURS = COLOUR_LEVELS**3

_TARGET_RATE, _BACKGROUND_RATE = 0.04, 0.08  # per frame
_FIRST_SHARE = 0.2  # of the object's histogram, so that its first colours are never forgotten
_PRIOR = 0.4  # the probability that a sample in a window is the object's, whatever its colour
_PSEUDOCOUNT = 4e-5  # keeps the probability of a rare colour near the prior
_CENTRE, _SURROUND = 0.3, 0.7  # standard deviations of two Gaussian weights, in box sides


@dataclass(frozen=True, eq=False)
class ColourModel:
    """Histograms that each sum to 1."""

    first: np.ndarray
    target: np.ndarray
    background: np.ndarray

    @classmethod
    def of(cls, window: SearchWindow, shift: complex = 0) -> "ColourModel":
        """The colours in and around the box that is `shift` cells from the window's middle."""
        from kernspace.tracking import loops  # numba is slow to import

        down, across = (
            sample_positions(n_cells, window.reach) - cells * CONTEXT / n_cells
            for n_cells, cells in [
                (window.grid.n_rows, shift.imag),
                (window.grid.n_columns, shift.real),
            ]
        )
        inside, outside = loops.count_colours(window.colour_bins, down, across, N_COLOURS)
        return cls(inside, inside, outside)

    def learn(self, seen: "ColourModel", weight: float) -> "ColourModel":
        return ColourModel(
            self.first,
            self.target + weight * _TARGET_RATE * (seen.target - self.target),
            self.background + weight * _BACKGROUND_RATE * (seen.background - self.background),
        )

    def contrast(self, window: SearchWindow) -> np.ndarray:
        """For each shift, the mean probability of the object in the box less that around it."""
        probability = self._probability.take(window.colour_bins)
        down, across = (
            _gaussians(n_cells, window.reach)
            for n_cells in (window.grid.n_rows, window.grid.n_columns)
        )
        centre, surround = down @ probability @ across.transpose(0, 2, 1)
        return (centre - surround).ravel()

    @cached_property
    def _probability(self) -> np.ndarray:
        """By Bayes' rule, for a sample of each colour, that it belongs to the object."""
        target = _FIRST_SHARE * self.first + (1 - _FIRST_SHARE) * self.target
        of_target = _PRIOR * (target + _PSEUDOCOUNT)
        return of_target / (of_target + (1 - _PRIOR) * (self.background + _PSEUDOCOUNT))


@cache
def _gaussians(n_cells: int, reach: int) -> np.ndarray:
    """Weights along one axis, of shape (2, shifts, samples): the centre's, then the surround's."""
    shifts = np.arange(-reach, reach + 1) * CONTEXT / n_cells
    distances = sample_positions(n_cells, reach) - shifts[:, None]
    squares = np.array([(distances / width) ** 2 for width in (_CENTRE, _SURROUND)])
    weights = np.exp(-squares / 2) * (squares < 36)  # denormal numbers would be slow
    return (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)
