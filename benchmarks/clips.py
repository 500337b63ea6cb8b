"""The public tracking sequences, and harder versions of them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from kernspace.media.video import open_clip
from kernspace.tables.true_boxes import read_true_boxes

TUNING = ("bag", "ball1", "book", "coupon", "motorrolling")
HELD_OUT = ("ball", "basketball", "car", "dragonbaby", "surfer")
EASY = ("david", "sylvester", "crossing", "faceocc2")
TUNED_ON = (*TUNING, *EASY[:2])


class Sequence(NamedTuple):
    frames: list[np.ndarray]
    boxes: np.ndarray
    """(x, y, w, h) in each frame, counted from 0."""


def sequence(data: Path, name: str):
    folder = data / "video" / name
    boxes = np.array(list(read_true_boxes(folder / "groundtruth.csv").values()))
    with open_clip(folder / "video.mp4") as clip:
        return Sequence(list(clip.frames), boxes - (1, 1, 0, 0))  # OTB counts pixels from 1


def backwards(clip):
    return Sequence(clip.frames[::-1], clip.boxes[::-1])


def second_half(clip):
    middle = len(clip.frames) // 2
    return Sequence(clip.frames[middle:], clip.boxes[middle:])


def every_third(clip):
    return Sequence(clip.frames[::3], clip.boxes[::3])


def grey(clip):
    weights = np.float32([0.299, 0.587, 0.114])
    return Sequence([(x @ weights).round().astype(np.uint8) for x in clip.frames], clip.boxes)


def thermal(clip):
    """With a thermal camera's faults: blur, a narrow range of 14 bits, stripes and dead pixels."""
    rng, shape = np.random.default_rng(0), clip.frames[0].shape[:2]
    stripes, is_dead = rng.normal(0, 2, shape[1]), rng.random(shape) < 5e-4
    dead_values = rng.choice([0, 2**14 - 1], is_dead.sum())

    def recorded(frame):
        noise = 3 * rng.standard_normal(shape, np.float32)
        counts = 8000 - gaussian_filter(frame, 1, output=np.float32) + stripes + noise
        counts[is_dead] = dead_values
        return counts.astype(np.uint16)

    return Sequence([recorded(frame) for frame in grey(clip).frames], clip.boxes)


def light_ramp(clip):
    """The light falls to a quarter by the middle, then rises to 1.6 times, which clips."""
    gains = np.interp(np.linspace(0, 1, len(clip.frames)), (0, 0.5, 1), (1, 0.25, 1.6))
    tables = (np.outer(gains, np.arange(256))).clip(0, 255).astype(np.uint8)
    return Sequence(
        [x.take(frame) for x, frame in zip(tables, clip.frames, strict=True)], clip.boxes
    )


def covered(frame, box, cover):
    """The frame with `cover`, an image of its size, over the box and a fifth of it all round."""
    corner, size = box[:2], box[2:]
    (left, top), (right, bottom) = np.int64([corner - size / 5, corner + 1.2 * size]).clip(0)
    frame = frame.copy()
    frame[top:bottom, left:right] = cover[top:bottom, left:right]
    return frame
