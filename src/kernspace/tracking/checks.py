"""Frames and boxes as users give them."""

import numpy as np
from numpy.typing import ArrayLike

from kernspace.tracking.boxes import Box
from kernspace.tracking.grid import SMALLEST_SIDE


def checked_frame(frame: ArrayLike, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """The frame as a read-only (height, width, 3) view. No pixel is copied or even read."""
    pixels = np.asarray(frame)
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"A frame must be an array of numbers, not {frame!r:.40}.")
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise ValueError(
            "A frame must have shape (height, width) or (height, width, channels), with up to "
            f"4 channels, not {np.shape(frame)}."
        )
    height, width, n_channels = pixels.shape
    if shape and (height, width) != shape:
        raise ValueError(
            f"This frame is {width} x {height} pixels, but the first was {shape[1]} x {shape[0]}."
        )
    if not pixels.dtype.isnative or pixels.dtype in (np.float16, np.longdouble):
        pixels = pixels.astype(np.float32)  # the compiled loops cannot read these
    return np.broadcast_to(pixels[..., : 3 if n_channels > 2 else 1], (height, width, 3))


def checked_box(box: ArrayLike, shape: tuple[int, ...]) -> Box:
    try:
        values = np.asarray(box, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (4,) or not np.isfinite(values).all():
        raise ValueError(f"A box must be four numbers, x, y, w and h, not {box!r:.60}.")
    (x, y, w, h), (height, width) = values.tolist(), shape
    named, frame = f"The box {x:g},{y:g},{w:g},{h:g}", f"the frame of {width} x {height} pixels"
    if min(w, h) < SMALLEST_SIDE:
        raise ValueError(f"{named} is too small: w and h must be at least {SMALLEST_SIDE} pixels.")
    if not (0 <= x + w / 2 <= width and 0 <= y + h / 2 <= height):
        raise ValueError(
            f"{named} has its centre outside {frame}. Give the top-left corner, then the size."
        )
    if w > 2 * width or h > 2 * height:
        raise ValueError(f"{named} lies mostly outside {frame}.")
    return Box(x, y, w, h)
