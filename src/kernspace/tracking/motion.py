"""Where the object is expected next, and how far from there it may be."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kernspace.tracking.grid import Pose

_MOMENTUM = 0.5  # the share of the last move and turn that is expected again
_LARGEST_PENALTY = 0.4  # in units of match quality; bounded, since an object can be anywhere

# Squared distances, in units of the object's area.
_LEAST_SPREAD = 0.2
_SPREAD_PER_ERROR = 15
_SPREAD_PER_MISS, _MOST_EXTRA_SPREAD = 0.3, 2.0
_ERROR_RATE = 0.1  # per frame


@dataclass(frozen=True)
class Motion:
    pose: Pose
    """Where the object was last seen."""
    velocity: complex = 0j
    spin: float = 0.0
    error: float = 0.03
    """A running mean of the squared error of the predictions, in units of the object's area."""
    extra_spread: float = 0.0
    """What the poor matches of the latest frames add to the spread of the prediction."""

    @property
    def predicted(self) -> Pose:
        moved = self.pose.at(self.pose.centre + _MOMENTUM * self.velocity)
        return moved.changed(turn=_MOMENTUM * self.spin)

    @property
    def uncertainty(self) -> float:
        """From 0 after a good match to 1 after a run of poor ones."""
        return math.sqrt(self.extra_spread / _MOST_EXTRA_SPREAD)

    def penalties(self, centres: np.ndarray, size: float) -> np.ndarray:
        """The match quality that each place must make up for its distance from the prediction."""
        squares = np.abs((centres - self.predicted.centre) / size) ** 2
        spread = _LEAST_SPREAD + _SPREAD_PER_ERROR * self.error + self.extra_spread
        return _LARGEST_PENALTY * squares / (squares + spread)

    def moved(self, pose: Pose, size: float, weight: float) -> "Motion":
        """After a match at `pose`. Its `weight` is 1 if it is good, and near 0 if it is poor."""
        error = min(abs((pose.centre - self.predicted.centre) / size) ** 2, 1)
        return Motion(
            pose,
            pose.centre - self.pose.centre,
            pose.angle - self.pose.angle,
            self.error + _ERROR_RATE * (error - self.error),
            (1 - weight) * self.missed().extra_spread,
        )

    def missed(self) -> "Motion":
        """After a frame with no match."""
        extra_spread = min(self.extra_spread + _SPREAD_PER_MISS, _MOST_EXTRA_SPREAD)
        return replace(self, velocity=0j, spin=0.0, extra_spread=extra_spread)
