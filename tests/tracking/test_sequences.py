import numpy as np
import pytest

from benchmarks import clips
from examples import tracking as example
from kernspace import Tracker
from kernspace.tracking.boxes import overlap


@pytest.mark.parametrize(
    ("name", "least"), [("crossing", 0.65), ("david", 0.7), ("ball1", 0.7), ("dragonbaby", 0.55)]
)
def test_a_public_sequence_is_followed(data, name, least):
    frames, boxes = clips.sequence(data, name)
    tracker = Tracker(frames[0], boxes[0])
    assert overlap([tracker.update(frame).box for frame in frames[1:]], boxes[1:]).mean() > least


def test_the_box_keeps_its_shape_over_many_frames(data):
    frames, boxes = clips.sequence(data, "david")
    tracker, there = Tracker(frames[0], boxes[0]), frames[::2]
    for frame in (there + there[::-1]) * 4:
        tracker.update(frame)
    assert tracker.box[2:] == pytest.approx(boxes[0, 2:], rel=0.06)


def test_confidence_tells_the_object_from_something_else(data):
    frames, boxes = clips.sequence(data, "crossing")
    tracker = Tracker(frames[0], boxes[0])
    assert min(tracker.update(frame).confidence for frame in frames[1:40]) > 0.5
    hidden = [clips.covered(frames[i], boxes[i], frames[i][::-1]) for i in range(40, 50)]
    assert max(tracker.update(frame).confidence for frame in hidden) < 0.5


def test_the_papers_procedure_needs_to_adapt_as_the_light_changes():
    film = example.turntable(patch=7)
    frozen, adaptive = (
        np.linalg.norm(example.follow(film, adapts) - film.centres, axis=1)
        for adapts in (False, True)
    )
    assert frozen[:15].max() < 4
    assert frozen[-5:].min() > 15
    assert adaptive.max() < 6
