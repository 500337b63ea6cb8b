"""From one frame to the next: where to look, when to learn, and when to give the object up."""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.streaming.buffer import EMPTY, Buffer
from kernspace.tracking.appearance import BACKGROUND_VIEWS, FRAMES_PER_LESSON, Appearance
from kernspace.tracking.search import REACH, FrameSearch, Match, off_centre
from kernspace.tracking.views import Grid, Pose

# Levels of confidence.
_FOUND, _DOUBTED, _SURE = 0.15, 0.3, 0.5
_COLLAPSE = 0.25  # confidence fades as an object turns; a fall to this share at once is a cover
_UNCHANGED = 0.65  # the correlation of an uncovered half with how it just looked
_JUMP = 0.1  # what a match further away must gain over the close one

# Levels of resemblance to the first view.
_ESTRANGED, _FAMILIAR = 0.4, 0.5
_HOMECOMING = 0.2  # what a match must gain to undo all learning since the last familiar view
_FRAMES_PER_CHECK = 5

_MOMENTUM = 0.5
_ONE_BOX, _FOUR_BOXES = 8, 24  # in coarse cells
_OTHER_SCALES = (1.0, 0.8, 1.25, 0.64, 1.56)  # tried in turn while the object is lost


@dataclass(frozen=True, eq=False)
class TrackerState:
    grid: Grid
    appearance: Appearance
    pose: Pose
    sure_pose: Pose
    """The last pose held with high confidence. A cover that slides in distorts later ones."""
    familiar: tuple[Appearance, Pose]
    """How things stood when the object last looked much as it did at first."""
    recent: np.ndarray | None
    """A running mean of the last few views; None while the object is lost."""
    confidence: float = 1.0
    """That of the latest frame's best match."""
    velocity: tuple[float, float] = (0.0, 0.0)
    waiting: Buffer = EMPTY
    """A row for each frame that is not learned yet: the object's view, then some around it."""
    n_frames: int = 1

    @classmethod
    def start(cls, grid: Grid, frame: np.ndarray, pose: Pose) -> "TrackerState":
        view, surroundings = grid.view(frame, pose), off_centre(grid.views(frame, pose, REACH))
        appearance = Appearance.of(view, surroundings[::3])
        return cls(grid, appearance, pose, pose, (appearance, pose), view)

    @property
    def is_lost(self) -> bool:
        return self.recent is None

    def advanced(self, frame: np.ndarray) -> "TrackerState":
        track, match = self, self._best_match(frame)
        if rival := self._familiar_rival(frame, match):
            track, match = replace(self._lost(), appearance=self.familiar[0]), rival
        if track._accepts(match):
            track = track._following(frame, match, FRAMES_PER_LESSON)
        elif track._is_half_covered(frame, match):
            track = track._following(frame, match, 1)
        else:
            track = track._lost()
        return replace(track, confidence=match.confidence, n_frames=self.n_frames + 1)

    def _accepts(self, match: Match) -> bool:
        return match.confidence > (_FOUND if self.is_lost else _COLLAPSE * max(self.confidence, 0))

    def _is_half_covered(self, frame: np.ndarray, match: Match) -> bool:
        """Whether confidence has just collapsed although half of the view is as it was."""
        if self.recent is None or self.confidence < _SURE:
            return False
        return self.grid.best_half(self.grid.view(frame, match.pose), self.recent) > _UNCHANGED

    def _best_match(self, frame: np.ndarray) -> Match:
        """Look ever further afield, for as long as the match is poor."""
        search = FrameSearch(frame, self.grid, self.appearance, self.recent)
        pose, sure = self.pose, self.sure_pose
        if self.is_lost:
            match = search.near(sure.at(pose.centre))
        else:
            match = search.near(pose.at(pose.centre + _MOMENTUM * complex(*self.velocity)))
            if match.confidence < _DOUBTED:
                match = _preferred(match, search.around(pose, _ONE_BOX))
            if self._accepts(match):
                return match
        scale = sure.scale * _OTHER_SCALES[self.n_frames % len(_OTHER_SCALES)]
        return _preferred(match, search.everywhere([sure, Pose(sure.x, sure.y, scale)]))

    def _familiar_rival(self, frame: np.ndarray, match: Match) -> Match | None:
        """The object as it used to look, if it is in sight while something else is being followed.

        A cover that slides in slowly enough is learned in the object's place, with no dip in
        confidence. Only an older model can tell, once the object comes out again.
        """
        if match.resemblance > _ESTRANGED or self.n_frames % _FRAMES_PER_CHECK:
            return None
        appearance, pose = self.familiar
        rival = FrameSearch(frame, self.grid, appearance, None).around(pose, _FOUR_BOXES)
        gain = rival.resemblance - match.resemblance
        return rival if rival.confidence > _DOUBTED and gain > _HOMECOMING else None

    def _lost(self) -> "TrackerState":
        """The views that wait to be learned may show the object's cover, so they are dropped."""
        return replace(self, recent=None, velocity=(0.0, 0.0), waiting=EMPTY)

    def _following(self, frame: np.ndarray, match: Match, patience: int) -> "TrackerState":
        """Move to the match, and learn once `patience` frames are waiting."""
        pose, view, appearance = match.pose, self.grid.view(frame, match.pose), self.appearance
        rng = np.random.default_rng(self.n_frames)
        surroundings = rng.choice(match.surroundings, BACKGROUND_VIEWS, replace=False)
        waiting = self.waiting.with_rows(np.vstack([view, surroundings])[None])
        if waiting.n_rows >= patience:
            views = waiting.joined()
            appearance, waiting = appearance.learn(views[:, 0], np.concatenate(views[:, 1:])), EMPTY
        is_sure = match.confidence > _SURE
        is_familiar = is_sure and match.resemblance > _FAMILIAR
        recent = view if self.recent is None else view + self.recent
        return replace(
            self,
            appearance=appearance,
            pose=pose,
            sure_pose=pose if is_sure else self.sure_pose,
            familiar=(appearance, pose) if is_familiar else self.familiar,
            recent=recent / np.linalg.norm(recent),
            velocity=(0.0, 0.0) if self.is_lost else (pose.x - self.pose.x, pose.y - self.pose.y),
            waiting=waiting,
        )


def _preferred(close: Match, far: Match) -> Match:
    return far if far.confidence > max(_FOUND, close.confidence + _JUMP) else close
