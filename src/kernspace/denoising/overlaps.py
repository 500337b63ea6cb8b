"""Cutting a signal or an image into overlapping pieces, and joining them again."""

import numpy as np


def with_margin(span: slice, margin: int) -> tuple[slice, slice]:
    """The span widened on both sides, and its own place within that."""
    start = max(span.start - margin, 0)
    return slice(start, span.stop + margin), slice(span.start - start, span.stop - start)


def overlap_added(windows: np.ndarray, stride: int = 1) -> np.ndarray:
    """The sum of windows of shape (count, length, ...), each `stride` after the one before."""
    count, length = windows.shape[:2]
    shape = ((count - 1) * stride + length, *windows.shape[2:])
    total = np.zeros_like(windows[:, 0], shape=shape)  # in the windows' own memory order
    for offset in range(length):
        total[offset : offset + count * stride : stride] += windows[:, offset]
    return total


def overlap_averaged(windows: np.ndarray, length: int) -> np.ndarray:
    """The signal (time, channels) whose consecutive windows of `length` samples these are."""
    cover = overlap_added(np.ones((len(windows), length, 1)))
    return overlap_added(windows.reshape(len(windows), length, -1)) / cover
