"""Tracker beside OpenCV's CSRT and KCF."""

import copy
import tempfile
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil
from sklearn.datasets import load_sample_image

from benchmarks import clips
from benchmarks.harness import Table, best_times, duration, speed_up, timed
from kernspace import Tracker
from kernspace.core.threads import parallel_map, thread_count
from kernspace.tracking.boxes import overlap, precision

COVERED_FRAMES, FRAMES_ALLOWED = 10, 5


class Peer:
    """An OpenCV tracker. Where it reports failure its last box stands, as ours does."""

    def __init__(self, create, frame, box):
        self.tracker, self.box = create(), box
        self.tracker.init(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), np.round(box).astype(int))

    def update(self, frame):
        is_found, box = self.tracker.update(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        self.box = box if is_found else self.box


CSRT, KCF = partial(Peer, cv2.TrackerCSRT_create), partial(Peer, cv2.TrackerKCF_create)
TRACKERS = {"kernspace": Tracker, "CSRT": CSRT, "KCF": KCF}


def followed(start, clip):
    """The boxes after the first, and the mean seconds per frame."""
    tracker, boxes, seconds = start(clip.frames[0], clip.boxes[0]), [], 0.0
    for frame in clip.frames[1:]:
        seconds += timed(partial(tracker.update, frame))[0]
        boxes.append(tracker.box)
    return np.array(boxes), seconds / len(boxes)


def use_best_threads(start, clip):
    """Give OpenCV all of the threads that we may use, or one if that is faster. Also warms up."""
    opening = clips.Sequence(clip.frames[:10], clip.boxes[:10])

    def run(count):
        cv2.setNumThreads(count)
        followed(start, opening)

    counts = thread_count(None), 1
    times = best_times(*(partial(run, count) for count in counts), budget=0)
    cv2.setNumThreads(counts[np.argmin(times)])


def sequences(data):
    table = Table(
        "Tracking four sequences",
        f"""Mean overlap with the true box, the share of centres within 20 pixels, and frames per
        second without decoding. Each tracker starts from the first true box, with its defaults.
        Ours were chosen on {" and ".join(clips.TUNED_ON)} alone. OpenCV gets all threads or one,
        whichever is faster; kernspace uses one.""",
        [
            "sequence",
            *(f"{x}, {name}" for x in ("overlap", "precision", "fps") for name in TRACKERS),
            "speed-up on CSRT",
        ],
    )

    def add(name, results):
        overlaps, precisions, seconds = results.T
        cells = chain(
            (f"{x:.3f}" for x in overlaps),
            (f"{x:.0%}" for x in precisions),
            (f"{1 / x:.0f}" for x in seconds),
        )
        table.add(name, *cells, speed_up(seconds[1], seconds[0]))

    def measured(start, clip):
        use_best_threads(start, clip)
        (boxes, seconds), truth = followed(start, clip), clip.boxes[1:]
        return overlap(boxes, truth).mean(), precision(boxes, truth), seconds

    results = []
    for name in clips.NAMES:
        clip = clips.sequence(data, name)
        results.append(np.array([measured(start, clip) for start in TRACKERS.values()]))
        add(name + " (tuned on)" * (name in clips.TUNED_ON), results[-1])
    add("mean", np.mean(results, axis=0))
    return table


def variants(data):
    table = Table(
        "Tracking harder versions",
        """Mean overlap, with the same settings. The light falls to a quarter by the middle of the
        sequence, and then rises to 1.6 times.""",
        ["version", "tracker", *clips.NAMES, "mean"],
    )
    versions = {
        "backwards": clips.backwards,
        "every third frame": clips.every_third,
        "light ramp": clips.light_ramp,
    }

    def overlaps(clip, version):
        clip = version(clip)
        return [overlap(followed(x, clip)[0], clip.boxes[1:]).mean() for x in TRACKERS.values()]

    cv2.setNumThreads(1)  # nothing is timed, so the versions run side by side
    results = [
        parallel_map(partial(overlaps, clips.sequence(data, name)), list(versions.values()), None)
        for name in clips.NAMES
    ]
    for version, by_tracker in zip(versions, np.transpose(results, (1, 2, 0)), strict=True):
        for name, values in zip(TRACKERS, by_tracker, strict=True):
            table.add(version, name, *(f"{x:.3f}" for x in (*values, values.mean())))
    return table


def frame_sizes(data):
    table = Table(
        "Tracking in larger frames",
        """The first 100 frames of david, enlarged. The last column is the time while the object
        is lost, when every frame is searched whole.""",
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
        _, searching = followed(Tracker, clip._replace(frames=[first, *[noise] * 10]))
        table.add(
            f"{first.shape[1]} x {first.shape[0]}",
            f"{overlap(followed(Tracker, clip)[0], clip.boxes[1:]).mean():.3f}",
            duration(seconds / len(clip.frames)),
            f"{seconds / times[0]:.2f}x",
            duration(searching),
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
        third.""",
        [
            "cover",
            "covered frames flagged lost",
            "found in the first frame",
            f"found within {FRAMES_ALLOWED}",
        ],
    )
    photograph = load_sample_image("china.jpg")[-240:]
    covers = {
        "a grey patch": lambda x, box: clips.covered(x, box, np.full_like(x, 128)),
        "a patch of a photograph": lambda x, box: clips.covered(
            x, box, photograph[:, : x.shape[1]]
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

    trials = {name: [] for name in covers}
    for clip in (clips.sequence(data, name) for name in clips.NAMES):
        tracker = Tracker(clip.frames[0], clip.boxes[0])
        for start in np.linspace(0, len(clip.frames), 8).astype(int)[1:-1]:
            for frame in clip.frames[tracker.n_samples_seen_ : start]:
                tracker.update(frame)
            for name, cover in covers.items():
                trials[name].append(trial(copy.copy(tracker), clip, start, cover))
    for name, results in trials.items():
        flagged, taken = np.transpose(results)
        found = (f"{(taken <= most).sum()} of {len(taken)}" for most in (1, FRAMES_ALLOWED))
        table.add(name, f"{flagged.mean():.0%}", *found)
    return table


TABLES = [sequences, variants, frame_sizes, memory, full_cover]
