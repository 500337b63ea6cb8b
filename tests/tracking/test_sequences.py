import numpy as np
import pytest

from benchmarks import clips
from examples import tracking as example
from kernspace import Tracker
from kernspace.tracking.boxes import overlap


@pytest.mark.parametrize(("name", "least"), [("crossing", 0.65), ("david", 0.7)])
def test_a_public_sequence_is_followed(data, name, least):
    frames, boxes = clips.sequence(data, name)
    tracker = Tracker(frames[0], boxes[0])
    assert overlap([tracker.update(frame).box for frame in frames[1:]], boxes[1:]).mean() > least


def test_the_papers_procedure_needs_to_adapt_as_the_light_changes():
    film = example.turntable(patch=7)
    frozen, adaptive = (
        np.linalg.norm(example.follow(film, adapts) - film.centres, axis=1)
        for adapts in (False, True)
    )
    assert frozen[:15].max() < 4
    assert frozen[-5:].min() > 15
    assert adaptive.max() < 6
