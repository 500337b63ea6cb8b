"""A frame with the tracker's box drawn on it."""

import numpy as np

from kernspace.tracking.checks import checked_frame
from kernspace.tracking.tracker import Sighting

_HELD, _LOST = (0, 220, 255), (255, 60, 0)


def annotated(frame: np.ndarray, sighting: Sighting) -> np.ndarray:
    """An 8-bit RGB copy with the box, and its confidence or the word "lost" above it."""
    from PIL import Image, ImageDraw

    image = Image.fromarray(_eight_bit(checked_frame(frame)))
    (x, y, w, h), line = sighting.box, max(2, round(image.height / 240))
    colour, label = (_LOST, "lost") if sighting.lost else (_HELD, f"{sighting.confidence:.2f}")
    canvas = ImageDraw.Draw(image)
    canvas.rectangle((x - line, y - line, x + w + line - 1, y + h + line - 1), None, colour, line)
    corner = min(max(x - line, 0), image.width - 14 * line), max(y - 9 * line, 0)
    canvas.text(corner, label, colour, font_size=6 * line, stroke_width=1, stroke_fill="black")
    return np.asarray(image)


def _eight_bit(frame: np.ndarray) -> np.ndarray:
    """Deeper frames seldom fill their type's range, so each is stretched over its own."""
    if frame.dtype == np.uint8:
        return frame
    values = np.nan_to_num(frame.astype(np.float32), posinf=0, neginf=0)
    return ((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)
