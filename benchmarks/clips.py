"""The public tracking sequences, and harder versions of them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from kernspace.media.video import open_clip
from kernspace.tables.true_boxes import read_true_boxes

NAMES = ("david", "sylvester", "crossing", "faceocc2")
TUNED_ON = NAMES[:2]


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


def every_third(clip):
    return Sequence(clip.frames[::3], clip.boxes[::3])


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
