"""Earlier models of the object, which notice drift and can undo it."""

from dataclasses import dataclass, replace

from kernspace.tracking.appearance import Appearance
from kernspace.tracking.grid import Pose
from kernspace.tracking.search import Match

# Qualities that an earlier model finds in the box.
RECOGNISED = 0.35
_CONFIRMED = 0.85

_FRAMES_APART = 15
_FRAMES_TO_ACCEPT = 90  # a change that lasts for this long is taken to be the object's own
_FRAMES_TO_CONFIRM = 30  # and so is whatever was found after a loss
_FRAMES_PER_FIRST = 4  # the first model is asked only so often, to save time


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The model as it was at an earlier frame."""

    appearance: Appearance
    pose: Pose
    """Where this model last recognised the object."""
    frame: int


@dataclass(frozen=True, eq=False)
class Checkpoints:
    first: Checkpoint
    older: Checkpoint
    newer: Checkpoint
    """It takes the place of `older` only if that still recognises the object some frames later."""
    before_loss: Checkpoint | None = None
    """Kept until it confirms what was found, which may be a cover or a look-alike."""

    def after_miss(self, present: Checkpoint) -> "Checkpoints":
        return replace(self, before_loss=replace(self.before_loss or present, frame=present.frame))

    def after_match(self, present: Checkpoint, match: Match, by_older: float) -> "Checkpoints":
        """`by_older` is the quality that the older model finds at the match."""
        first, older, newer, before_loss = self.first, self.older, self.newer, self.before_loss
        is_asked = present.frame % _FRAMES_PER_FIRST == 0
        if is_asked and match.quality_for(first.appearance) > RECOGNISED:
            first = replace(first, pose=present.pose)
        if by_older > RECOGNISED:
            older = replace(older, pose=present.pose)
        is_accepted = by_older > RECOGNISED or present.frame - older.frame > _FRAMES_TO_ACCEPT
        if is_accepted and present.frame - newer.frame >= _FRAMES_APART:
            older, newer = replace(newer, pose=present.pose), present
        if before_loss and (
            present.frame - before_loss.frame > _FRAMES_TO_CONFIRM
            or match.quality_for(before_loss.appearance) > _CONFIRMED
        ):
            before_loss = None
        return Checkpoints(first, older, newer, before_loss)
