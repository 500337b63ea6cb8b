"""One picture in memory, with what its file says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

ORIENTATION_TAG = 274
_MOST_PIXELS = 150_000_000
_N_COLOURS = {"grey": 1, "RGB": 3, "CMYK": 4}

ColourSpace = Literal["grey", "RGB", "CMYK"]


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray
    """(height, width, channels), upright. A channel after those of the colour space is alpha."""
    space: ColourSpace
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Under the keys of `METADATA_NAMES`, which are Pillow's where it has one."""

    @property
    def colours(self) -> np.ndarray:
        """A view of the pixels without alpha."""
        return self.pixels[..., : _N_COLOURS[self.space]]

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] > _N_COLOURS[self.space]


METADATA_NAMES = {
    "icc_profile": "colour profile",
    "exif": "EXIF data",
    "xmp": "XMP data",
    "dpi": "resolution",
    "comment": "comment",
    "png_chunks": "PNG text and colour settings",
    "tiff_description": "TIFF description and scale",
    "tiff_exif": "EXIF data",
    "white": "white level",
}


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The pixels as a viewer shows them, given the orientation tag of EXIF and TIFF."""
    turned = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    down, across = (-1 if orientation in flipped else 1 for flipped in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return turned[::down, ::across]


def require_modest_size(width: int, height: int) -> None:
    if width * height > _MOST_PIXELS:
        raise ValueError(f"it has {width:,} x {height:,} pixels; the limit is {_MOST_PIXELS:,}")
