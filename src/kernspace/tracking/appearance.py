"""All that is known of how the object looks, and the score that it gives to a place."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.tracking.colours import ColourModel
from kernspace.tracking.subspaces import SubspacePair, similarities
from kernspace.tracking.views import SearchWindow

# Weights in a score, beside 1 for a view's length in the object's subspace.
_BACKGROUND_WEIGHT, _COLOUR_WEIGHT = 0.5, 1.2
# Those of the first, the mean and the recent view. The first two hold back drift, and the recent
# one bridges a change that the subspace has not learned yet.
_FOR_PLACE = (0.25, 0.5, 0.5)
# Only the first view is sure to have the right shape. The recent one has the last frame's, so it
# would hold every change back.
_FOR_SHAPE = (0.6, 0.25, 0.0)

_MEAN_RATE, _RECENT_RATE, _LEVEL_RATE = 0.03, 0.6, 0.05  # per frame
_SMALLEST_GAP = 0.1


@dataclass(frozen=True)
class ScoreLevels:
    """Running means of the object's score, and of the score of good places beside it."""

    target: float
    background: float

    @property
    def gap(self) -> float:
        return max(self.target - self.background, _SMALLEST_GAP)

    def quality(self, score: float) -> float:
        """0 for a score that the surroundings reach, and 1 for the object's usual score."""
        return (score - self.background) / self.gap

    def learn(self, seen: "ScoreLevels") -> "ScoreLevels":
        return ScoreLevels(
            self.target + _LEVEL_RATE * (seen.target - self.target),
            self.background + _LEVEL_RATE * (seen.background - self.background),
        )


@dataclass(frozen=True, eq=False)
class Appearance:
    subspaces: SubspacePair
    first: np.ndarray
    """The view that the user chose."""
    mean: np.ndarray
    """A slow running mean of the object's views."""
    recent: np.ndarray
    """A running mean of the last few."""
    colours: ColourModel | None
    """None in a tracker from an older file, until it has seen the object once."""
    levels: ScoreLevels

    @property
    def known_views(self) -> np.ndarray:
        """Enough of the object's views to rank places by."""
        return np.vstack([self._templates, self.subspaces.target_landmarks[::2]])

    def scores(self, window: SearchWindow, shifts: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """How much the window looks like the object at each of these shifts."""
        view_scores = self._view_scores(window.views[shifts], _FOR_PLACE)
        return view_scores + self.colour_scores(window)[shifts]

    def shape_scores(self, views: np.ndarray) -> np.ndarray:
        """How well each of several boxes at one place fits the object."""
        return self._view_scores(views, _FOR_SHAPE)

    def colour_scores(self, window: SearchWindow) -> np.ndarray:
        if self.colours is None:
            return np.zeros(len(window.centres))
        return _COLOUR_WEIGHT * self.colours.contrast(window)

    def learn(
        self, view: np.ndarray, colours: ColourModel, levels: ScoreLevels, weight: float
    ) -> "Appearance":
        """After one more frame. The subspaces are updated apart, several frames at a time."""
        return replace(
            self,
            mean=_blend(self.mean, view, weight * _MEAN_RATE),
            recent=_blend(self.recent, view, weight * _RECENT_RATE),
            colours=self.colours.learn(colours, weight) if self.colours else colours,
            levels=self.levels.learn(levels),
        )

    def _view_scores(self, views: np.ndarray, weights: tuple[float, ...]) -> np.ndarray:
        target, background = self.subspaces.lengths(views)
        likeness = similarities(views, self._templates, 1.0) @ np.array(weights)
        return target - _BACKGROUND_WEIGHT * background + likeness

    @cached_property
    def _templates(self) -> np.ndarray:
        return np.array([self.first, self.mean, self.recent], np.float32)


def _blend(mean: np.ndarray, view: np.ndarray, rate: float) -> np.ndarray:
    mean = mean + rate * (view - mean)
    return mean / np.linalg.norm(mean)
