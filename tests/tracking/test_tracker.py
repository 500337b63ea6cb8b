import copy
import pickle

import numpy as np
import pytest

import kernspace
from kernspace import Tracker
from kernspace.tracking.boxes import centre_error, overlap, precision
from kernspace.tracking.state import TrackerState


def follow(frames, box):
    tracker = Tracker(frames[0], box)
    return [tracker.update(frame) for frame in frames[1:]]


def overlaps(frames, boxes):
    """With each true box after the first; 0 where the object was lost."""
    sightings = follow(frames, boxes[0])
    return overlap([x.box for x in sightings], boxes[1:]) * [not x.lost for x in sightings]


def test_measures_match_worked_examples():
    boxes = [(0, 0, 4, 4), (2, 2, 4, 4), (30, 40, 4, 4)]
    assert overlap(boxes, (0, 0, 4, 4)) == pytest.approx([1, 4 / 28, 0])
    assert centre_error(boxes, (0, 0, 4, 4)) == pytest.approx([0, 8**0.5, 50])
    assert precision(boxes, (0, 0, 4, 4)) == pytest.approx(2 / 3)


def test_position_is_found_to_within_a_pixel(scene):
    frames, boxes = scene.walk(40)
    sightings = follow(frames, boxes[0])
    assert centre_error([x.box for x in sightings], boxes[1:]).max() < 1
    assert all(0.5 < x.confidence <= 1 and x.lost is False for x in sightings)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_scale_is_followed(scene, factor):
    boxes = [(80 - x / 2, 60 - x / 2, x, x) for x in np.geomspace(40, 40 * factor, 50)]
    assert overlaps([scene.frame(box) for box in boxes], boxes).min() > 0.8


def test_a_turning_object_is_held(scene):
    box = (60, 40, 40, 40)
    frames = [scene.frame(box, angle) for angle in np.linspace(0, np.pi, 80)]
    assert overlaps(frames, [box] * 80).min() > 0.75


@pytest.mark.parametrize("stretch", [0.75, 1.35])
def test_the_box_follows_a_change_of_aspect(scene, stretch):
    sides = [(40 * x, 40 / x) for x in np.geomspace(1, stretch, 60)]
    boxes = [(80 - w / 2, 60 - h / 2, w, h) for w, h in sides]
    assert overlap((60, 40, 40, 40), boxes[-1]) < 0.62
    assert overlaps([scene.frame(box) for box in boxes], boxes).min() > 0.8


def test_an_object_with_no_lasting_pattern_is_held_by_its_colour(scene):
    boxes, frames = [(20 + 2 * step, 40, 30, 30) for step in range(50)], []
    for box in boxes:
        scene.object = scene.texture(48, 48) * (0.4, 0.3, 0.3) + (150, 0, 0)
        frames.append(scene.frame(box))
    assert overlaps(frames, boxes).min() > 0.5


def test_a_faint_warm_object_is_held_among_dead_pixels(scene, rng):
    scene.object = scene.object / 2 + 150
    frames, boxes = scene.walk(40)
    thermal = np.array(frames)[..., 0] + rng.normal(8000, 5, (40, 120, 160))
    thermal[:, rng.integers(120, size=20), rng.integers(160, size=20)] = [0, 16383] * 10
    assert overlaps(thermal.astype(np.uint16), boxes).min() > 0.75


def test_a_changing_object_is_learned(scene):
    first, last, box, frames = scene.object, scene.texture(48, 48), (60, 40, 40, 40), []
    for share in np.linspace(0, 1, 60):
        scene.object = (1 - share) * first + share * last
        frames.append(scene.frame(box))
    assert overlaps(frames, [box] * 60).min() > 0.75
    assert follow([frames[0], frames[-1]], box)[0].lost


def test_sudden_changes_of_light_do_not_matter(scene, rng):
    frames, boxes = scene.walk(30)
    lit = [frame * rng.uniform(0.05, 3) + rng.uniform(0, 100) for frame in frames]
    assert overlaps(lit, boxes) == pytest.approx(overlaps(frames, boxes), abs=0.01)


@pytest.mark.parametrize("rows_seen", [27, 18])
def test_sudden_partial_cover_lowers_confidence_but_is_no_loss(scene, rows_seen):
    frames, boxes = scene.walk(30)
    for frame, (x, y, w, _) in zip(frames[15:], boxes[15:].astype(int), strict=True):
        frame[y + rows_seen : y + 45, x - 5 : x + w + 5] = 90
    sightings = follow(frames, boxes[0])
    assert 0.5 < sightings[14].confidence < sightings[13].confidence
    assert overlaps(frames, boxes).min() > 0.75


def test_a_jump_beyond_the_close_search_is_followed_at_once(scene):
    boxes = [(20, 30, 30, 30)] * 5 + [(48, 45, 30, 30), (120, 80, 30, 30)]
    assert overlaps([scene.frame(box) for box in boxes], boxes).min() > 0.8


@pytest.mark.parametrize("corner", [(-8, -8), (138, -8), (-8, 98), (138, 98)])
def test_an_object_is_held_and_can_start_across_the_edge(scene, corner):
    boxes = [(*place, 30, 30) for place in np.linspace((65, 45), corner, 30)]
    frames = [scene.frame(box) for box in boxes]
    assert overlaps(frames, boxes).min() > 0.6
    assert overlaps(frames[::-1], boxes[::-1]).min() > 0.6


def test_an_object_that_leaves_is_lost_and_found_where_it_comes_back(scene):
    boxes = [(x, 40, 30, 30) for x in [*range(80, 200, 4), *range(-40, 40, 4)]]
    sightings = follow([scene.frame(box) for box in boxes], boxes[0])
    assert all(x.lost for x in sightings[22:31])
    assert overlap([x.box for x in sightings[-8:]], boxes[-8:]).min() > 0.8


@pytest.mark.parametrize("side", [6, 12, 100])
def test_a_plain_square_is_lost_when_blanked_and_found_again(side):
    def frame(step):
        pixels = np.zeros((200, 260), np.uint8)
        pixels[40 + step : 40 + step + side, 30 + 3 * step : 30 + 3 * step + side] = 255
        return pixels

    tracker = Tracker(frame(0), (30, 40, side, side))
    assert not any(tracker.update(frame(step)).lost for step in range(1, 15))
    last, learned = tracker.box, tracker._track.appearance
    for _ in range(10):
        assert tracker.update(np.zeros((200, 260), np.uint8)) == (last, 0, True)
    assert tracker._track.appearance is learned
    box, _, lost = [tracker.update(frame(step)) for step in range(25, 30)][-1]
    assert not lost
    assert overlap(box, (117, 69, side, side)) > 0.7


def test_other_things_are_not_taken_for_a_hidden_object(scene):
    frames, boxes = scene.walk(20)
    frames += [scene.frame(background=scene.texture(120, 160)) for _ in range(20)]
    assert all(x.lost for x in follow(frames, boxes[0])[19:])


@pytest.mark.parametrize(
    ("box", "angle"),
    [
        ((0, 0, 24, 24), 0),
        ((616, 456, 24, 24), 0),
        ((610, 5, 24, 24), 0.4),
        ((300, 440, 36, 36), 0),
        ((10, 400, 16, 16), 0),
    ],
)
def test_the_whole_frame_is_searched_at_several_sizes(large_scene, box, angle):
    start = (200, 200, 24, 24)
    frames = [large_scene.frame(start, turn) for turn in np.linspace(0, angle, 8)]
    frames += [large_scene.frame(), *[large_scene.frame(box, angle)] * 5]
    sightings = follow(frames, start)
    assert sightings[7].lost
    assert not sightings[-1].lost
    assert overlap(sightings[-1].box, box) > 0.7


def test_a_slow_cover_is_unlearned_when_the_object_comes_out(scene, monkeypatch):
    box, cover, frames = (64, 44, 32, 32), scene.texture(120, 50), []
    for left in np.arange(0, 110, 0.8).astype(int):
        frames.append(scene.frame(box))
        frames[-1][:, left : left + 50] = cover
    assert overlaps(frames, [box] * len(frames))[-5:].min() > 0.8
    monkeypatch.setattr(TrackerState, "_better_match", lambda *_: None)
    assert overlaps(frames, [box] * len(frames))[-1] < 0.5


def test_an_object_is_found_far_away_after_a_long_absence(large_scene):
    start, box = (200, 200, 24, 24), (560, 400, 24, 24)
    empty, back = large_scene.frame(), large_scene.frame(box)
    sightings = follow([*[large_scene.frame(start)] * 8, *[empty] * 45, *[back] * 10], start)
    assert all(x.lost for x in sightings[7:52])
    assert overlap(sightings[-1].box, box) > 0.8


def test_a_look_alike_gives_the_box_back_when_the_object_returns(scene):
    box, own = (30, 44, 32, 32), scene.object
    scene.object = 0.65 * own + 0.35 * scene.texture(48, 48)
    background, scene.object = scene.frame((80, 50, 32, 32)).astype(float), own
    frames = [scene.frame(None if 20 <= i < 30 else box, 0, background) for i in range(35)]
    sightings = follow(frames, box)
    assert overlap(sightings[28].box, (80, 50, 32, 32)) > 0.7
    assert overlap(sightings[-1].box, box) > 0.8


def test_a_twin_does_not_take_the_box(scene):
    background = scene.frame((70, 70, 32, 36)).astype(float)
    boxes = [(20 + 2 * step, 28, 32, 36) for step in range(50)]
    assert overlaps([scene.frame(box, background=background) for box in boxes], boxes).min() > 0.8


@pytest.mark.parametrize(
    "convert",
    [
        lambda grey: grey[..., None],
        lambda grey: np.dstack([grey] * 3),
        lambda grey: np.dstack([grey, grey, grey, 255 - grey]),
        lambda grey: np.dstack([grey, 255 - grey]),
        lambda grey: np.asfortranarray(grey),
        lambda grey: grey / 255e9,
        lambda grey: grey.astype(">u2") * np.array(257, ">u2"),
        lambda grey: grey.astype(np.float16),
    ],
)
def test_the_storage_of_a_frame_does_not_matter(scene, convert):
    frames, boxes = scene.walk(8)
    greys = [frame[..., 0].copy() for frame in frames]
    plain, other = (follow(x, boxes[0])[-1] for x in (greys, [convert(grey) for grey in greys]))
    assert other.box == pytest.approx(plain.box, abs=0.02)


def test_a_saved_tracker_goes_on_like_an_unbroken_one(scene, tmp_path):
    frames, boxes = scene.walk(50)
    frames[42:45] = [scene.frame()] * 3
    tracker, resumed = Tracker(frames[0], boxes[0]), []
    for frame in frames[1:]:
        if tracker.n_samples_seen_ in (1, 41, 44):  # new, between two updates, and lost
            tracker.save(tmp_path / "tracker.model")
            resumed += [kernspace.load(tmp_path / "tracker.model"), copy.copy(tracker)]
        box, confidence, lost = tracker.update(frame)
        for twin in (x.update(frame) for x in resumed):
            assert twin.box == pytest.approx(box, abs=1e-3)
            assert (twin.confidence, twin.lost) == (pytest.approx(confidence, abs=1e-4), lost)
    assert pickle.loads(pickle.dumps(tracker)).update(frames[-1]) == tracker.update(frames[-1])


def test_the_state_stops_growing(scene, tmp_path):
    frames, boxes = scene.walk(60)
    tracker, sizes = Tracker(frames[0], boxes[0]), []
    for _ in range(3):
        for frame in frames + frames[::-1]:
            tracker.update(frame)
        tracker.save(tmp_path / "tracker.model")
        sizes.append((tmp_path / "tracker.model").stat().st_size)
    assert sizes[-1] < 1.05 * sizes[0]


def test_a_held_object_needs_only_the_pixels_near_it(large_scene):
    box = (200, 200, 30, 30)
    frame = np.full((480, 640, 3), np.nan)
    frame[160:270, 160:270] = large_scene.frame(box)[160:270, 160:270]
    assert overlaps([frame] * 8, [box] * 8).min() > 0.95


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((170, 10, 20, 20), "centre outside the frame of 160 x 120"),
        ((10, -30, 20, 20), "centre outside"),
        ((-400, -400, 900, 900), "mostly outside"),
        ((10, 10, 3, 20), "at least 4 pixels"),
        ((10, 10, -20, 20), "at least 4 pixels"),
        ((10, 10, 20), "four numbers"),
        ((10, np.nan, 20, 20), "four numbers"),
        ("10,10,20,20", "four numbers"),
    ],
)
def test_a_bad_box_is_named(scene, box, message):
    with pytest.raises(ValueError, match=message):
        Tracker(scene.frame(), box)


def test_a_blank_box_is_refused():
    with pytest.raises(ValueError, match="one flat colour"):
        Tracker(np.full((60, 60, 3), (10, 200, 30), np.uint8), (20, 20, 20, 20))


def test_a_bad_frame_is_named_and_changes_nothing(scene):
    frames, boxes = scene.walk(3)
    tracker = Tracker(frames[0], boxes[0])
    holed = frames[1].astype(float)
    holed[40:43, 30:33] = np.nan
    for frame, message in [
        (None, "array of numbers, not None"),
        (frames[1][:100], "160 x 100 pixels, but the first was 160 x 120"),
        (frames[1].transpose(2, 0, 1), r"not \(3, 120, 160\)"),
        (np.empty((0, 0)), "must have shape"),
        (holed, "nan at row 40, column 30"),
    ]:
        with pytest.raises(ValueError, match=message):
            tracker.update(frame)
    assert [tracker.update(frame) for frame in frames[1:]] == follow(frames, boxes[0])
