"""Tracker beside OpenCV's CSRT and KCF."""

import copy
import tempfile
from functools import cache, lru_cache, partial
from itertools import chain, cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil
from sklearn.datasets import load_sample_image
from sklearn.metrics import roc_auc_score

from benchmarks import clips
from benchmarks.harness import Table, best_times, duration, speed_up, timed
from kernspace import Tracker
from kernspace.core.threads import thread_count
from kernspace.tracking.boxes import overlap

COVERED_FRAMES, FRAMES_ALLOWED = 10, 5


GROUPS = {"tuning five": clips.TUNING, "held-out five": clips.HELD_OUT, "easy four": clips.EASY}
VERSIONS = {
    "as filmed": lambda clip: clip,
    "backwards": clips.backwards,
    "from the middle": clips.second_half,
    "every third frame": clips.every_third,
    "light ramp": clips.light_ramp,
    "grey": clips.grey,
    "like a thermal camera's": clips.thermal,
}

latest_sequence = lru_cache(1)(clips.sequence)


class Peer:
    """An OpenCV tracker. Where it reports failure its last box stands, as ours does."""

    def __init__(self, create, frame, box):
        self.tracker, self.box = create(), box
        self.tracker.init(self.converted(frame), np.round(box).astype(int))

    def update(self, frame):
        is_found, box = self.tracker.update(self.converted(frame))
        self.box = box if is_found else self.box
        return self.box, float(is_found), not is_found

    @staticmethod
    def converted(frame):
        return frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)


CSRT, KCF = partial(Peer, cv2.TrackerCSRT_create), partial(Peer, cv2.TrackerKCF_create)
TRACKERS = {"kernspace": Tracker, "CSRT": CSRT, "KCF": KCF}


class Run(NamedTuple):
    """Values for each frame after the first, and the mean time of one."""

    overlaps: np.ndarray
    confidences: np.ndarray
    lost: np.ndarray
    seconds: float


def followed(start, clip):
    tracker = start(clip.frames[0], clip.boxes[0])
    seconds, results = timed(lambda: [tracker.update(frame) for frame in clip.frames[1:]])
    boxes, confidences, lost = map(np.array, zip(*results, strict=True))
    return Run(overlap(boxes, clip.boxes[1:]), confidences, lost, seconds / len(boxes))


@cache
def run(data, name, version, tracker):
    clip = VERSIONS[version](latest_sequence(data, name))
    use_best_threads(TRACKERS[tracker], clip)
    return followed(TRACKERS[tracker], clip)


def use_best_threads(start, clip):
    """Give OpenCV all of the threads that we may use, or one if that is faster. Also warms up."""
    opening = clips.Sequence(clip.frames[:10], clip.boxes[:10])

    def seconds(count):
        cv2.setNumThreads(count)
        return min(followed(start, opening).seconds for _ in range(2))

    cv2.setNumThreads(min({thread_count(None), 1}, key=seconds))


def sequences(data):
    table = Table(
        "Tracking fourteen sequences",
        f"""Mean overlap (intersection over union) with the true box, and frames per second without
        decoding, lost frames included. Each tracker starts from the first true box, with its
        defaults. Our search, thresholds and confidence were chosen on {", ".join(clips.TUNED_ON)}.
        The colour and motion models are older than that split, so the other sequences are not a
        wholly clean test. OpenCV gets all threads or one, whichever is faster; kernspace uses
        one.""",
        [
            "sequence",
            *(f"{x}, {name}" for x in ("overlap", "fps") for name in TRACKERS),
            "speed-up on CSRT",
        ],
    )

    def add(label, names):
        runs = [[run(data, name, "as filmed", x) for x in TRACKERS] for name in names]
        results = [[(x.overlaps.mean(), x.seconds) for x in row] for row in runs]
        overlaps, seconds = np.mean(results, axis=0).T
        cells = chain((f"{x:.3f}" for x in overlaps), (f"{1 / x:.0f}" for x in seconds))
        table.add(label, *cells, speed_up(seconds[1], seconds[0]))

    for group, names in GROUPS.items():
        for name in names:
            add(name, [name])
        add(f"**{group}**", names)
    add("**the ten hard ones**", clips.TUNING + clips.HELD_OUT)
    return table


def variants(data):
    table = Table(
        "Tracking other versions",
        """Mean overlap on the ten hard sequences, with the same settings. The light falls to a
        quarter by the middle, and then rises to 1.6 times. The thermal version is simulated: grey,
        inverted, blurred and noisy, with stripes and dead pixels, in 256 of the levels of 14 bits.
        CSRT is run on 8-bit frames only.""",
        ["version", *(f"{x}, {y}" for x in list(GROUPS)[:2] for y in ("kernspace", "CSRT"))],
    )

    def cell(names, version, tracker):
        if tracker == "CSRT" and VERSIONS[version] is clips.thermal:
            return ""
        return f"{np.mean([run(data, x, version, tracker).overlaps.mean() for x in names]):.3f}"

    for version in list(VERSIONS)[1:]:
        halves = clips.TUNING, clips.HELD_OUT
        table.add(version, *(cell(x, version, y) for x in halves for y in ("kernspace", "CSRT")))
    return table


def confidence(data):
    table = Table(
        "Knowing whether the box is right",
        """Frames of the ten hard sequences, pooled. A frame is on target if its overlap is above
        0.5, and astray if it is below 0.1. The ROC AUC is the chance that a frame on target has a
        higher confidence than one of the other kind.""",
        [
            "sequences",
            "on target",
            "astray",
            "lost",
            "lost, of those on target",
            "AUC against the astray",
            "AUC against all others",
        ],
    )

    def add(label, names, versions):
        runs = [run(data, name, version, "kernspace") for name in names for version in versions]
        overlaps, confidences, lost = (np.concatenate([x[i] for x in runs]) for i in range(3))
        is_on, is_astray = overlaps > 0.5, overlaps < 0.1
        shares = (f"{x.mean():.1%}" for x in (is_on, is_astray, lost, lost[is_on]))
        kinds = (is_on | is_astray), np.ones_like(is_on)
        areas = (
            "" if is_on[x].all() else f"{roc_auc_score(is_on[x], confidences[x]):.2f}"
            for x in kinds
        )
        table.add(label, *shares, *areas)

    add("all ten, as filmed", clips.TUNING + clips.HELD_OUT, ["as filmed"])
    for group in list(GROUPS)[:2]:
        add(f"{group}, as filmed", GROUPS[group], ["as filmed"])
        add(f"{group}, all versions", GROUPS[group], VERSIONS)
    return table


def frame_sizes(data):
    table = Table(
        "Tracking in larger frames",
        """The first 100 frames of david, enlarged. The last column is the time while the object
        is lost, in frames of noise.""",
        ["frame", "overlap", "time per frame", "against 240p", "while lost"],
    )
    david = clips.sequence(data, "david")

    def enlarged(factor):
        frames = [cv2.resize(x, None, fx=factor, fy=factor) for x in david.frames[:100]]
        return clips.Sequence(frames, david.boxes[:100] * factor)

    versions = [enlarged(height / 240) for height in (240, 480, 720, 1080)]
    times = best_times(*(partial(followed, Tracker, clip) for clip in versions), budget=3)
    for clip, seconds in zip(versions, times, strict=True):
        first = clip.frames[0]
        noise = np.random.default_rng(0).integers(256, size=first.shape, dtype=np.uint8)
        searching = followed(Tracker, clips.Sequence([first, *[noise] * 30], clip.boxes[:31]))
        table.add(
            f"{first.shape[1]} x {first.shape[0]}",
            f"{followed(Tracker, clip).overlaps.mean():.3f}",
            duration(seconds / len(clip.frames)),
            f"{seconds / times[0]:.2f}x",
            duration(searching.seconds),
        )
    return table


def memory(data):
    table = Table(
        "Tracking for 10,000 frames",
        "david, played back and forth. Memory is the process's, less what it was at frame 100.",
        ["frame", "memory", "saved tracker", "overlap since the row above"],
    )
    clip = clips.sequence(data, "david")
    count, process = len(clip.frames), psutil.Process()
    order = cycle(chain(range(1, count), range(count - 2, -1, -1)))
    tracker, before = Tracker(clip.frames[0], clip.boxes[0]), None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tracker.model")
        for mark in (100, 1000, 5000, 10_000):
            numbers = islice(order, mark - tracker.n_samples_seen_)
            mean = np.mean(
                [overlap(tracker.update(clip.frames[i]).box, clip.boxes[i]) for i in numbers]
            )
            tracker.save(path)
            used = process.memory_info().rss
            before = before or used
            sizes = f"{(used - before) / 1e6:+.1f} MB", f"{path.stat().st_size / 1e6:.1f} MB"
            table.add(f"{mark:,}", *sizes, f"{mean:.3f}")
    return table


def full_cover(data):
    table = Table(
        "Finding the object again",
        f"""At six evenly spaced points in each sequence, the object is hidden for {COVERED_FRAMES}
        frames while it moves on. It counts as found when `lost` is off and the overlap is above a
        third. Points at which the tracker was not on the object beforehand are left out.""",
        [
            "sequences",
            "cover",
            "covered frames flagged lost",
            "found in the first frame",
            f"found within {FRAMES_ALLOWED}",
        ],
    )
    photograph = load_sample_image("china.jpg")[-240:, :360]
    covers = {
        "a grey patch": lambda x, box: clips.covered(x, box, np.full_like(x, 128)),
        "a patch of a photograph": lambda x, box: clips.covered(
            x, box, cv2.resize(photograph, x.shape[1::-1])
        ),
        "a black frame": lambda x, _: np.zeros_like(x),
    }

    def trial(tracker, clip, start, cover):
        """The share of the covered frames that are flagged, and the frames taken to find it."""
        rest = zip(clip.frames[start:], clip.boxes[start:], strict=True)
        flagged = np.mean([tracker.update(cover(*x)).lost for x in islice(rest, COVERED_FRAMES)])
        for taken, (frame, true_box) in enumerate(islice(rest, FRAMES_ALLOWED), start=1):
            box, _, lost = tracker.update(frame)
            if not lost and overlap(box, true_box) > 1 / 3:
                return flagged, taken
        return flagged, np.inf

    def trials(name):
        """For each point in the sequence, the result under each cover."""
        clip = clips.sequence(data, name)
        tracker = Tracker(clip.frames[0], clip.boxes[0])
        for start in np.linspace(0, len(clip.frames), 8).astype(int)[1:-1]:
            for frame in clip.frames[tracker.n_samples_seen_ : start]:
                box, _, lost = tracker.update(frame)
            if not lost and overlap(box, clip.boxes[start - 1]) > 1 / 3:
                yield [trial(copy.copy(tracker), clip, start, x) for x in covers.values()]

    for group, names in GROUPS.items():
        results = np.transpose([x for name in names for x in trials(name)], (1, 2, 0))
        for cover, (flagged, taken) in zip(covers, results, strict=True):
            found = (f"{(taken <= most).sum()} of {len(taken)}" for most in (1, FRAMES_ALLOWED))
            table.add(group, cover, f"{flagged.mean():.0%}", *found)
    return table


TABLES = [sequences, variants, confidence, frame_sizes, memory, full_cover]
