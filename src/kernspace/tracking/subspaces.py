"""Two streaming kernel subspaces: one of the object's views, one of the views beside it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.core.arrays import squared_norms
from kernspace.core.kernels import RBF
from kernspace.streaming.solver import OnlinePlan, OnlineSolver

BACKGROUND_VIEWS = 2  # per frame

_GAMMA = 0.5
_HALF_LIFE = 60  # frames
_FRAMES_PER_UPDATE = 8  # an update costs about as much for one frame as for several
_FIRST_WEIGHT = 3.0  # of the first view, in frames
_TARGET = OnlinePlan(12, 32, _HALF_LIFE, center=False, seed=0, n_neighbours=1)
_BACKGROUND = replace(_TARGET, n_landmarks=16, half_life=BACKGROUND_VIEWS * _HALF_LIFE)


def similarities(views: np.ndarray, others: np.ndarray, squares: np.ndarray | float) -> np.ndarray:
    """The RBF kernel between unit views and `others`, whose squared lengths are `squares`."""
    return np.exp(_GAMMA * (2 * (views @ others.T) - 1 - squares))


@dataclass(frozen=True, eq=False)
class PendingViews:
    """The frames that wait for the next update of the subspaces."""

    views: np.ndarray
    """For each frame, the object's view and then some beside it."""
    weights: np.ndarray

    @staticmethod
    def extended(
        pending: "PendingViews | None", views: np.ndarray, weight: float
    ) -> "PendingViews":
        if pending is None:
            return PendingViews(views[None], np.array([weight]))
        return PendingViews(np.vstack([pending.views, [views]]), np.append(pending.weights, weight))

    @property
    def is_full(self) -> bool:
        return len(self.weights) >= _FRAMES_PER_UPDATE


@dataclass(frozen=True, eq=False)
class SubspacePair:
    target: OnlineSolver
    background: OnlineSolver

    @classmethod
    def of(cls, view: np.ndarray, surroundings: np.ndarray) -> "SubspacePair":
        kernel, weights = RBF(_GAMMA), np.ones(len(surroundings))
        return cls(
            _TARGET.start(kernel, view[None].astype(np.float64), np.full(1, _FIRST_WEIGHT)),
            _BACKGROUND.start(kernel, surroundings.astype(np.float64), weights),
        )

    def learn(self, pending: PendingViews) -> "SubspacePair":
        views, weights = pending.views.astype(np.float64), pending.weights
        decay = 0.5 ** (weights.sum() / _HALF_LIFE)
        return SubspacePair(
            self.target.learn_weighted(np.ascontiguousarray(views[:, 0]), decay, weights),
            self.background.learn(np.concatenate(views[:, 1:])),
        )

    @property
    def target_landmarks(self) -> np.ndarray:
        return self._landmarks[0][: self.target.basis.n_landmarks]

    def lengths(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each view's projections on the object's subspace and on the background's."""
        values, count = similarities(views, *self._landmarks), self.target.basis.n_landmarks
        on_target = values[:, :count] @ self.target.live_subspace.coefficients
        on_background = values[:, count:] @ self.background.live_subspace.coefficients
        return np.sqrt(squared_norms(on_target)), np.sqrt(squared_norms(on_background))

    @cached_property
    def _landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of both in single precision, so that one product serves, and their squares."""
        parts = self.target.basis.landmarks, self.background.basis.landmarks
        landmarks = np.vstack(parts, dtype=np.float32)
        return landmarks, squared_norms(landmarks)
