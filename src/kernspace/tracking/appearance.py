"""What the object looks like, and what the places beside it look like: a subspace for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernspace.core.basis import Expansion
from kernspace.core.kernels import RBF
from kernspace.streaming.solver import OnlinePlan, OnlineSolver

FRAMES_PER_LESSON = 3
BACKGROUND_VIEWS = 4  # per frame

_KERNEL = RBF(0.5)
_OBJECT = OnlinePlan(n_components=12, n_landmarks=32, half_life=60, center=False, seed=0)
_BACKGROUND = OnlinePlan(n_components=12, n_landmarks=24, half_life=120, center=False, seed=0)

# Weights in a view's score, beside 1 for its length in the object's subspace. The first view
# holds back drift; the recent ones bridge a change that the subspace has not learned yet.
_BACKGROUND_WEIGHT, _FIRST_WEIGHT, _RECENT_WEIGHT = 0.5, 0.25, 0.3


@dataclass(frozen=True, eq=False)
class Appearance:
    first: np.ndarray
    """The view that the user chose."""
    target: OnlineSolver
    background: OnlineSolver

    @classmethod
    def of(cls, first: np.ndarray, surroundings: np.ndarray) -> "Appearance":
        target = _OBJECT.start(_KERNEL, _rows(first), np.full(1, float(FRAMES_PER_LESSON)))
        background = _BACKGROUND.start(_KERNEL, _rows(surroundings), np.ones(len(surroundings)))
        return cls(first, target, background)

    def learn(self, views: np.ndarray, surroundings: np.ndarray) -> "Appearance":
        target, background = (
            self.target.learn(_rows(views)),
            self.background.learn(_rows(surroundings)),
        )
        return Appearance(self.first, target, background)

    @property
    def known_views(self) -> np.ndarray:
        """The first view and the object's landmarks."""
        return self._landmarks.landmarks[: 1 + self.target.basis.n_landmarks]

    def judge(self, views: np.ndarray, recent: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each view's score, which ranks places, and the confidence that it shows the object.

        Confidence is 1 for a view that lies in the object's subspace, and 0 or less for one that
        the background explains as well. Recent views have no say in it, or a cover that slid
        over the object would come to pass for it.
        """
        similarities = self._landmarks.similarities(views)
        to_first, to_target, to_background = np.split(
            similarities, [1, len(self.known_views)], axis=1
        )
        target = np.linalg.norm(to_target @ self.target.live_subspace.coefficients, axis=1)
        background = np.linalg.norm(
            to_background @ self.background.live_subspace.coefficients, axis=1
        )
        scores = target - _BACKGROUND_WEIGHT * background + _FIRST_WEIGHT * to_first[:, 0]
        if recent is not None:
            scores += _RECENT_WEIGHT * _KERNEL(views, recent[None])[:, 0]
        return scores, (target - background) / np.maximum(1 - background, 1e-3)

    @cached_property
    def _landmarks(self) -> Expansion:
        """All of them together and in single precision: one product then serves every score."""
        parts = self.first, self.target.basis.landmarks, self.background.basis.landmarks
        return Expansion(_KERNEL, np.vstack(parts, dtype=np.float32))


def _rows(views: np.ndarray) -> np.ndarray:
    return np.atleast_2d(views).astype(np.float64)
