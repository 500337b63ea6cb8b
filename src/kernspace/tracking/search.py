"""Looking for the object in one frame: near a guess, around it, or in a part of the whole frame."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernspace.tracking.appearance import Appearance, ScoreLevels
from kernspace.tracking.grid import Grid, Pose
from kernspace.tracking.motion import Motion
from kernspace.tracking.views import SearchWindow, VideoFrame, coarsened_views

REACH = 4  # cells each way that a close search covers

_SIDE = 2 * REACH + 1
_SHIFTS = np.indices((_SIDE, _SIDE)).reshape(2, -1).T - REACH
_BACKGROUND_SHIFT = 3  # a view that is this many cells off counts as background
_BACKGROUND_QUANTILE = 0.9  # of their scores: the level that a match must beat

# Wider searches rank places on a coarse grid, and then search closely at the best.
_AROUND_CELLS, _LEAST_REACH, _MOST_REACH = 6, 7, 13
_SWEEP_CELLS, _SWEEP_REACH = 4, 24
_SWEEP_GROWTHS = (0.0, 0.35, 0.0, -0.35)  # changes of log scale, for one pass after another
_TILES_PER_STEP = 4  # which bounds the time of a frame, whatever its size
_TRIAL_REACH = 2  # cells each way, in which each place is tried before a close search
_TRIAL_MARGIN = 0.1  # of quality, by which a close search may do better than its trial

_STEPS = np.diag([0.04, 0.1, 0.04])  # the changes of log scale, angle and log stretch to try
_GAINS = (0.7, 0.7, 0.6)  # the share of the best of each that is made
_UPRIGHT_PULL, _STRETCH_PULL = 0.01, 0.02  # per frame, so that errors do not add up


def background_shifts(peak: int) -> np.ndarray:
    """Those shifts of a close search that are too far from its peak to show the object."""
    return np.flatnonzero(np.abs(_SHIFTS - _SHIFTS[peak]).max(axis=1) >= _BACKGROUND_SHIFT)


@dataclass(frozen=True, eq=False)
class Match:
    """The best place of a close search."""

    window: SearchWindow
    scores: np.ndarray
    peak: int
    """The index of the best shift."""
    shift: complex
    """The same shift in fractions of a cell, as across + i down."""
    score: float
    quality: float
    """The score on the scale of `ScoreLevels.quality`, less the penalty for its distance."""

    @property
    def pose(self) -> Pose:
        pose = self.window.pose
        across, down = self.window.grid.steps(pose)
        return pose.at(pose.centre + self.shift.real * across + self.shift.imag * down)

    @property
    def levels(self) -> ScoreLevels:
        beside = np.sort(self.scores[background_shifts(self.peak)])
        return ScoreLevels(self.score, float(beside[int(_BACKGROUND_QUANTILE * len(beside))]))

    def quality_for(self, appearance: Appearance) -> float:
        """How good a match another model finds here, within one cell."""
        shifts = np.flatnonzero(np.abs(_SHIFTS - _SHIFTS[self.peak]).max(axis=1) <= 1)
        return appearance.levels.quality(float(appearance.scores(self.window, shifts).max()))


@dataclass(frozen=True)
class FrameSearch:
    frame: VideoFrame
    grid: Grid
    appearance: Appearance
    motion: Motion | None = None
    """None if one place is as likely as another."""

    def near(self, pose: Pose, may_move_on: bool = False) -> Match:
        """The best place within `REACH` cells, or within twice that if it `may_move_on`."""
        window = SearchWindow(self.frame, self.grid, pose, REACH)
        scores, penalties = self.appearance.scores(window), self._penalties(window)
        peak = int((scores - penalties).argmax())
        if may_move_on and np.abs(_SHIFTS[peak]).max() == REACH:
            return self.near(pose.at(window.centres[peak]))
        (i, j), surface = divmod(peak, _SIDE), scores.reshape(_SIDE, _SIDE)
        down, rise_down = _vertex(surface[max(i - 1, 0) : i + 2, j])
        across, rise_across = _vertex(surface[i, max(j - 1, 0) : j + 2])
        shift = complex(j - REACH + across, i - REACH + down)
        score = float(scores[peak]) + rise_down + rise_across
        quality = self.appearance.levels.quality(score - float(penalties[peak]))
        return Match(window, scores, peak, shift, score, quality)

    def around(self, pose: Pose, uncertainty: float, known: Pose | None = None) -> Pose:
        """The likeliest place within about 1.3 box sides, or twice that at an `uncertainty` of 1.

        It keeps clear of one that is already `known`.
        """
        reach = round(_LEAST_REACH + uncertainty * (_MOST_REACH - _LEAST_REACH))
        return self._likeliest(self.grid.coarsened(_AROUND_CELLS), pose, reach, known, 0.5)[1]

    def sweep(self, pose: Pose, step: int) -> Pose:
        """The likeliest place in a few tiles of the frame, clear of those that `around` covers.

        Successive steps go through the whole frame, at one size of the object after another.
        """
        coarse, shape = self.grid.coarsened(_SWEEP_CELLS), self.frame.shape
        sized = (self.grid.confined(pose.changed(growth), shape) for growth in _SWEEP_GROWTHS)
        passes = [_tiles(coarse, x, shape) for x in sized]
        steps = [
            tiles[at : at + _TILES_PER_STEP]
            for tiles in passes
            for at in range(0, len(tiles), _TILES_PER_STEP)
        ]
        tiles = steps[step % len(steps)]
        if len(passes[0]) > _TILES_PER_STEP:  # the object is most likely near: look there each time
            tiles.append(_Tile(pose, _SWEEP_REACH))
        anywhere = replace(self, motion=None)
        found = (anywhere._likeliest(coarse, x.middle, x.reach, pose, 1.2) for x in tiles)
        return max(found, key=lambda place: place[0])[1]

    def best_of(self, places: list[Pose], least: float) -> Match | None:
        """The best match at any of these places, if its quality is above `least`."""
        quality, pose = max(map(self._trial, places), key=lambda trial: trial[0])
        if quality + _TRIAL_MARGIN < least:
            return None
        match = self.near(pose)
        return match if match.quality > least else None

    def fit_shape(self, pose: Pose, may_stretch: bool) -> tuple[Pose, np.ndarray]:
        """The pose with a better size, angle and stretch, and the view as it was before."""
        pose, steps = self.grid.confined(pose, self.frame.shape), _STEPS[: 2 + may_stretch]
        poses = [pose, *(pose.changed(*x.tolist()) for step in steps for x in (-step, step))]
        views = np.vstack([SearchWindow(self.frame, self.grid, x).views for x in poses])
        same, *others = self.appearance.shape_scores(views)
        best = [_vertex([less, same, more])[0] for less, more in np.reshape(others, (-1, 2))]
        growth, turn, widening = (best @ steps * _GAINS).tolist()
        turn -= _UPRIGHT_PULL * math.sin(pose.angle)
        widening -= _STRETCH_PULL * math.log(pose.stretch)
        return self.grid.confined(pose.changed(growth, turn, widening), self.frame.shape), views[0]

    def _penalties(self, window: SearchWindow) -> np.ndarray:
        if self.motion is None:
            return np.zeros(len(window.centres))
        size = self.grid.size(self.motion.pose)
        return self.appearance.levels.gap * self.motion.penalties(window.centres, size)

    def _likeliest(
        self, coarse: Grid, pose: Pose, reach: int, known: Pose | None, clearance: float
    ) -> tuple[float, Pose]:
        """The best score by coarse views and colour, and its place.

        Places within `clearance` box sides of a `known` one do not count.
        """
        window, (height, width) = SearchWindow(self.frame, coarse, pose, reach), self.frame.shape
        views = coarsened_views(self.appearance.known_views, self.grid, coarse)
        ranks = (views @ window.views.T).max(axis=0) + self.appearance.colour_scores(window)
        ranks -= self._penalties(window)
        x, y, size = window.centres.real, window.centres.imag, self.grid.size(pose)
        ranks[(x < 0) | (x > width) | (y < 0) | (y > height)] = -np.inf
        if known:
            ranks[np.abs(window.centres - known.centre) < clearance * size] = -np.inf
        return float(ranks.max()), pose.at(window.centres[ranks.argmax()])

    def _trial(self, pose: Pose) -> tuple[float, Pose]:
        """The best place within `_TRIAL_REACH` cells, and its quality."""
        window = SearchWindow(self.frame, self.grid, pose, _TRIAL_REACH)
        scores = self.appearance.scores(window) - self._penalties(window)
        quality = self.appearance.levels.quality(float(scores.max()))
        return quality, pose.at(window.centres[scores.argmax()])


class _Tile(NamedTuple):
    middle: Pose
    reach: int


def _tiles(grid: Grid, pose: Pose, shape: tuple[int, ...]) -> list[_Tile]:
    """Windows that cover a frame between them, the nearest to `pose` first."""
    middle, steps = complex(shape[1], shape[0]) / 2, grid.steps(pose)
    # The frame's extent in cells along each axis of the grid, which may be turned.
    spans = [2 * max(abs((x / step).real) for x in (middle, middle.conjugate())) for step in steps]
    n_along_longer = math.ceil(max(spans) / (2 * _SWEEP_REACH + 1))
    reach = math.ceil((max(spans) / n_along_longer - 1) / 2)
    counts = [math.ceil(span / (2 * reach + 1)) for span in spans]
    across, down = (
        (np.arange(count) - (count - 1) / 2) * (2 * reach + 1) * step
        for count, step in zip(counts, steps, strict=True)
    )
    centres = middle + np.add.outer(across, down).ravel()
    order = np.abs(centres - pose.centre).argsort(kind="stable")
    return [_Tile(pose.at(centre), reach) for centre in centres[order]]


def _vertex(values: np.ndarray | list[float]) -> tuple[float, float]:
    """Where in [-1, 1] the parabola through three values peaks, and how far above the middle one.

    With fewer values, as at the rim of a window, both are 0.
    """
    if len(values) < 3:
        return 0.0, 0.0
    before, middle, after = map(float, values)
    slope, bend = (after - before) / 2, before - 2 * middle + after
    place = min(max(-slope / bend, -1), 1) if bend < 0 else float(np.sign(slope))
    return place, place * (slope + place * bend / 2)
