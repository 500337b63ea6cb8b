"""Looking for the object in one frame: near a guess, or over a wide area."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from kernspace.tracking.appearance import Appearance
from kernspace.tracking.views import Grid, Pose

REACH = 5  # cells each way that a close search covers
SMALLEST_SIDE = 4  # pixels

_SHIFTS = np.indices((2 * REACH + 1,) * 2).reshape(2, -1).T - REACH
_CLOSENESS = 1 - 0.05 * (_SHIFTS**2).sum(axis=1) / REACH**2  # of two equal peaks, the nearer wins
_BACKGROUND_SHIFT = 3  # a view that is this many cells off counts as background
_GROWTH, _TURN = 0.04, 0.1  # the changes of log scale and of angle that are tried
_GAIN = 0.7  # the share of the best change that is made
_UPRIGHT_PULL = 0.01  # per frame, so that errors in the angle do not add up
_TILE_REACH = 24  # coarse cells; it bounds the memory of a search of the whole frame


class Match(NamedTuple):
    pose: Pose
    confidence: float
    resemblance: float
    """Its view's correlation with the first view."""
    surroundings: np.ndarray
    """Views beside the match."""


def off_centre(views: np.ndarray, peak: np.ndarray | int = 0) -> np.ndarray:
    """Those views of a close search that are too far from its peak to show the object."""
    return views[np.abs(_SHIFTS - peak).max(axis=1) >= _BACKGROUND_SHIFT]


@dataclass(frozen=True)
class FrameSearch:
    frame: np.ndarray
    grid: Grid
    appearance: Appearance
    recent: np.ndarray | None

    def near(self, pose: Pose) -> Match:
        """Climb to the best place within reach, then adjust the size and the angle."""
        for _ in range(2):
            views = self.grid.views(self.frame, pose, REACH)
            scores, _ = self.appearance.judge(views, self.recent)
            peak = _SHIFTS[((scores - scores.min()) * _CLOSENESS).argmax()]
            down, across = peak
            if is_inside := np.abs(peak).max() < REACH:
                surface, (i, j) = scores.reshape(2 * REACH + 1, -1), peak + REACH
                down += _vertex(*surface[i - 1 : i + 2, j])
                across += _vertex(*surface[i, j - 1 : j + 2])
            pose = pose.at(pose.centre + self.grid.step(pose, across, down))
            if is_inside:
                break
        return Match(*self._adjusted(pose), off_centre(views, peak))

    def around(self, pose: Pose, reach: int) -> Match:
        """The best match within `reach` coarse cells of `pose`."""
        return self._best(self._peaks(pose, reach, 1), 1)

    def everywhere(self, poses: Iterable[Pose]) -> Match:
        """The best match in the whole frame, at the size and angle of any of `poses`."""
        tiles = (tile for pose in poses for tile in self._tiles(pose))
        return self._best((x for tile in tiles for x in self._peaks(*tile, 3)), 4)

    def _best(self, peaks: Iterable[tuple[float, Pose]], n_tried: int) -> Match:
        likeliest = sorted(peaks, key=lambda peak: -peak[0])[:n_tried]
        best = max((self.near(pose) for _, pose in likeliest), key=lambda match: match.confidence)
        return self.near(best.pose)  # a rough guess at the size needs a second step

    def _adjusted(self, pose: Pose) -> tuple[Pose, float, float]:
        pose = self._within_frame(pose)
        changes = (0, 0), (-_GROWTH, 0), (_GROWTH, 0), (0, -_TURN), (0, _TURN)
        views = np.array([self.grid.view(self.frame, pose.changed(*x)) for x in changes])
        (same, smaller, larger, left, right), confidences = self.appearance.judge(
            views, self.recent
        )
        growth = _GAIN * _GROWTH * _vertex(smaller, same, larger)
        turn = _GAIN * _TURN * _vertex(left, same, right) - _UPRIGHT_PULL * math.sin(pose.angle)
        resemblance = float(views[0] @ self.appearance.first)
        return self._within_frame(pose.changed(growth, turn)), float(confidences[0]), resemblance

    def _within_frame(self, pose: Pose) -> Pose:
        """With its centre in the frame, and a size between a few pixels and twice the frame."""
        (height, width), grid = self.frame.shape[:2], self.grid
        smallest = SMALLEST_SIDE / min(grid.width, grid.height)
        largest = 2 * min(width / grid.width, height / grid.height)
        x, y = min(max(pose.x, 0.0), float(width)), min(max(pose.y, 0.0), float(height))
        return replace(pose, x=x, y=y, scale=min(max(pose.scale, smallest), largest))

    def _tiles(self, pose: Pose) -> Iterator[tuple[Pose, int]]:
        """The centres and the reach of coarse searches that cover the frame between them."""
        (height, width), step = self.frame.shape[:2], self.grid.coarse.step
        middle = pose.at(complex(width, height) / 2)
        corners = middle.centre, middle.centre.conjugate()
        spans = [
            2 * max(abs((corner / axis).real) for corner in corners) + 1
            for axis in (step(pose, 1, 0), step(pose, 0, 1))
        ]
        side = max(spans) / math.ceil(max(spans) / (2 * _TILE_REACH + 1))
        reach = math.ceil((side - 1) / 2)
        counts = [math.ceil(span / (2 * reach + 1)) for span in spans]
        offsets = [(np.arange(count) - (count - 1) / 2) * (2 * reach + 1) for count in counts]
        for across, down in product(*offsets):
            yield middle.at(middle.centre + step(pose, across, down)), reach

    def _peaks(self, pose: Pose, reach: int, count: int) -> Iterator[tuple[float, Pose]]:
        """The places whose coarse views are most like any known view, with that likeness."""
        coarse = self.grid.coarse
        likeness = (coarse.views(self.frame, pose, reach) @ self._known_views.T).max(axis=1)
        likeness = likeness.reshape(2 * reach + 1, -1)
        for _ in range(count):
            i, j = divmod(int(likeness.argmax()), len(likeness))
            place = pose.at(pose.centre + coarse.step(pose, j - reach, i - reach))
            yield float(likeness[i, j]), self._within_frame(place)
            likeness[max(i - 2, 0) : i + 3, max(j - 2, 0) : j + 3] = -1

    @cached_property
    def _known_views(self) -> np.ndarray:
        return self.grid.coarsened(self.appearance.known_views)


def _vertex(before: float, middle: float, after: float) -> float:
    """Where in [-1, 1] the parabola through three evenly spaced values is highest."""
    bend = before - 2 * middle + after
    if bend >= 0:
        return float(np.sign(after - before))
    return float(min(max((before - after) / (2 * bend), -1), 1))
