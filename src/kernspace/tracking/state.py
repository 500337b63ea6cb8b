"""From one frame to the next: where to look, how much to learn, and how sure to be."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from kernspace.tracking.appearance import Appearance, ScoreLevels
from kernspace.tracking.checkpoints import RECOGNISED, Checkpoint, Checkpoints
from kernspace.tracking.colours import ColourModel
from kernspace.tracking.confidence import CERTAIN, MatchHistory, confidence
from kernspace.tracking.grid import Grid, Pose
from kernspace.tracking.motion import Motion
from kernspace.tracking.search import REACH, FrameSearch, Match, background_shifts
from kernspace.tracking.subspaces import BACKGROUND_VIEWS, PendingViews, SubspacePair
from kernspace.tracking.views import SearchWindow, VideoFrame

_FIRST_GAP = 0.6  # the first frame matches itself, so later ones get only this share of its gap
_LEAST_WEIGHT = 0.1  # with which a frame is learned

_HIDDEN_TURNS = (0.0, 0.6, 0.0, -0.6)  # radians, tried one a frame: a lost object may have spun
_MISSES_TO_TURN = 6  # it cannot have spun so far in fewer frames
_MISSES_AT_FULL_RATE = 6  # after these, only every other frame is swept, to save time
_FOUND_ABOVE = 0.2  # the least quality in a wide search, whose best place is fairly good by chance

# Checkpoints search in turn: after so many frames with a match, or so many without.
_FRAMES_PER_CHECK, _MISSES_PER_CHECK = 4, 15
_DRIFTED_BELOW = 0.1  # the quality that the older one finds in the box; then they search widely
_ROLLBACK_ABOVE, _ROLLBACK_MARGIN = 0.5, 0.15  # their least quality, and its lead over the box's


@dataclass(frozen=True, eq=False)
class TrackerState:
    grid: Grid
    appearance: Appearance
    motion: Motion
    checkpoints: Checkpoints
    history: MatchHistory = field(default_factory=MatchHistory)
    pending: PendingViews | None = None
    confidence: float = 1.0
    n_frames: int = 1
    n_missed: int = 0
    """Frames since the object was last seen."""

    @classmethod
    def start(cls, grid: Grid, frame: VideoFrame, pose: Pose) -> "TrackerState":
        window = SearchWindow(frame, grid, pose, REACH)
        middle = len(window.views) // 2
        view, colours = window.views[middle].copy(), ColourModel.of(window)
        subspaces = SubspacePair.of(view, window.views[background_shifts(middle)[::3]])
        appearance = Appearance(subspaces, view, view, view, colours, ScoreLevels(1, 0))
        seen = FrameSearch(frame, grid, appearance).near(pose).levels
        levels = replace(seen, target=seen.background + _FIRST_GAP * seen.gap)
        first = Checkpoint(replace(appearance, levels=levels), pose, 1)
        return cls(grid, first.appearance, Motion(pose), Checkpoints(first, first, first))

    @property
    def is_lost(self) -> bool:
        return self.n_missed > 0

    def advanced(self, frame: VideoFrame) -> "TrackerState":
        state, match = self._searched(frame)
        state = state._after_match(frame, match) if match else state._after_miss()
        return replace(state, n_frames=self.n_frames + 1)

    def _searched(self, frame: VideoFrame) -> tuple["TrackerState", Match | None]:
        """The match, if any is likely to be the object, and the state whose model found it."""
        search = FrameSearch(frame, self.grid, self.appearance, self.motion)
        predicted = self.motion.predicted
        match = None if self.is_lost else search.near(predicted, may_move_on=True)
        if not self._is_plausible(match, frame):
            least = max(self.history.threshold, _FOUND_ABOVE)
            match = search.best_of(self._places_when_lost(search), least)
            if self._is_plausible(match, frame):
                return self, match
            match = None
        # One of the two wide searches below at most, so that no frame takes long.
        if checkpoint := self._checkpoint_to_try(match):
            better = self._better_match(frame, checkpoint, match)
            return (self._rolled_back(checkpoint, better.pose), better) if better else (self, match)
        if match and self.history.log_odds(match.quality) < CERTAIN:
            place = search.around(predicted, self.motion.uncertainty, match.pose)
            match = search.best_of([place], match.quality) or match
        return self, match

    def _is_plausible(self, match: Match | None, frame: VideoFrame) -> bool:
        if match is None:
            return False
        outside = self.grid.share_outside(match.pose, frame.shape)  # the object may be leaving
        return match.quality >= max(self.history.threshold, outside)

    def _places_when_lost(self, search: FrameSearch) -> list[Pose]:
        predicted, turn = self.motion.predicted, _HIDDEN_TURNS[self.n_missed % len(_HIDDEN_TURNS)]
        turned = predicted.changed(turn=turn) if self.n_missed >= _MISSES_TO_TURN else predicted
        near = search.around(turned, uncertainty=float(not self.is_lost))
        n_skipped, is_skipped = divmod(max(self.n_missed - _MISSES_AT_FULL_RATE, 0), 2)
        return [near] if is_skipped else [near, search.sweep(predicted, self.n_missed - n_skipped)]

    def _checkpoint_to_try(self, match: Match | None) -> Checkpoint | None:
        """The earlier model whose turn it is to search, if any, with the place to search around."""
        if match and self.checkpoints.before_loss and self.n_frames % 2:
            return self.checkpoints.before_loss
        if match:
            turn, phase = divmod(self.n_frames, _FRAMES_PER_CHECK)
        else:
            turn, phase = divmod(self.n_missed + 1, _MISSES_PER_CHECK)
        if phase:
            return None
        checkpoint = self.checkpoints.older if turn % 2 else self.checkpoints.first
        if match and match.quality_for(checkpoint.appearance) > RECOGNISED:
            return None
        near_the_box = replace(checkpoint, pose=checkpoint.pose.at(self.motion.pose.centre))
        return checkpoint if turn // 2 % 2 else near_the_box

    def _better_match(
        self, frame: VideoFrame, checkpoint: Checkpoint, match: Match | None
    ) -> Match | None:
        """A place that the earlier model clearly prefers to the match."""
        search = FrameSearch(frame, self.grid, checkpoint.appearance)
        here = match.quality_for(checkpoint.appearance) if match else 0
        least = max(_ROLLBACK_ABOVE, here + _ROLLBACK_MARGIN)
        if (
            not match
            or checkpoint is self.checkpoints.before_loss
            or match.quality_for(self.checkpoints.older.appearance) < _DRIFTED_BELOW
        ):
            return search.best_of([search.around(checkpoint.pose, uncertainty=1)], least)
        # Without drift, a better place elsewhere is a look-alike. Only the box's shape is checked.
        place = search.around(checkpoint.pose.at(match.pose.centre), uncertainty=0)
        is_in_the_box = abs(place.centre - match.pose.centre) < self.grid.size(match.pose) / 2
        return search.best_of([place], least) if is_in_the_box else None

    def _rolled_back(self, checkpoint: Checkpoint, pose: Pose) -> "TrackerState":
        checkpoint = replace(checkpoint, frame=self.n_frames)
        checkpoints = Checkpoints(self.checkpoints.first, checkpoint, checkpoint)
        motion = Motion(pose, error=self.motion.error)
        return TrackerState(
            self.grid, checkpoint.appearance, motion, checkpoints, n_frames=self.n_frames
        )

    def _after_miss(self) -> "TrackerState":
        present = Checkpoint(self.appearance, self.motion.pose, self.n_frames)
        return replace(
            self,
            motion=self.motion.missed(),
            checkpoints=self.checkpoints.after_miss(present),
            pending=None,  # these views may show the edge of whatever hides the object
            confidence=0.0,
            n_missed=self.n_missed + 1,
        )

    def _after_match(self, frame: VideoFrame, match: Match) -> "TrackerState":
        log_odds, older = self.history.log_odds(match.quality), self.checkpoints.older.appearance
        # tanh(x / 2) is 2 p - 1, where p is the probability whose log odds are x.
        weight = max(math.tanh((log_odds - self.motion.extra_spread) / 2), _LEAST_WEIGHT)
        search = FrameSearch(frame, self.grid, self.appearance)
        pose, view = search.fit_shape(match.pose, may_stretch=self.n_frames % 2 == 1)
        appearance, pending = self._learned(match, view, weight)
        motion = replace(self.motion, pose=pose) if self.is_lost else self.motion
        by_older, colour = match.quality_for(older), older.colour_scores(match.window)[match.peak]
        present = Checkpoint(appearance, pose, self.n_frames)
        return TrackerState(
            self.grid,
            appearance,
            motion.moved(pose, self.grid.size(pose), weight),
            self.checkpoints.after_match(present, match, by_older),
            self.history.learn(match.quality),
            pending,
            confidence(log_odds, appearance.levels.gap, by_older, float(colour)),
        )

    def _learned(
        self, match: Match, view: np.ndarray, weight: float
    ) -> tuple[Appearance, PendingViews | None]:
        colours = ColourModel.of(match.window, match.shift)
        appearance = self.appearance.learn(view, colours, match.levels, weight)
        shifts = background_shifts(match.peak)
        # Steps of a prime number visit all shifts, with no generator to seed in each frame.
        steps = BACKGROUND_VIEWS * self.n_frames + np.arange(BACKGROUND_VIEWS)
        beside = shifts[127 * steps % len(shifts)]
        views = np.vstack([view, match.window.views[beside]])
        pending = PendingViews.extended(self.pending, views, weight)
        if not pending.is_full:
            return appearance, pending
        return replace(appearance, subspaces=appearance.subspaces.learn(pending)), None
