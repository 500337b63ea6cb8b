"""Image files, read and written at their own depth."""

import warnings
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from kernspace.extras import require
from kernspace.persistence.atomic import replacing

_TIFF = (".tif", ".tiff")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pgm", ".ppm", *_TIFF)

_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I;16", "F")
_DEEP_PNG_LAYOUTS = {3: "rgb48be", 4: "rgba64be"}
_JPEG = {"quality": 95, "subsampling": 0}
_FINEST: dict[str, Any] = {".jpg": _JPEG, ".jpeg": _JPEG, ".webp": {"lossless": True}}
_MOST_PIXELS = 150_000_000


class Picture(NamedTuple):
    pixels: np.ndarray
    """(height, width) or (height, width, channels), upright; alpha, if any, comes last."""
    notes: Mapping[str, Any] = {}
    """The colour profile, EXIF data and resolution, under Pillow's names for them."""


def read_image(path: Path) -> np.ndarray:
    """The pixels of an image file: grey or RGB, with alpha if it has any, in its own type."""
    return read_picture(path).pixels


def read_picture(path: Path) -> Picture:
    content = path.read_bytes()
    try:
        if path.suffix.lower() in _TIFF:
            return _decode_tiff(content)
        return _decode(content)
    except (ImportError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not an image, or its start is damaged.") from None
    except Exception as error:  # each decoder has exceptions of its own for a damaged file
        raise ValueError(f"Cannot read the image {path}: {error}.") from None


def _decode(content: bytes) -> Picture:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image: Image.Image = Image.open(BytesIO(content))
    # A camera's JPEG may carry previews as further frames.
    _require_one_picture(image.size, 1 if image.format == "MPO" else getattr(image, "n_frames", 1))
    is_deep_colour = image.format == "PNG" and content[24] == 16 and content[25] != 0
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    notes = {key: image.info[key] for key in ("icc_profile", "exif", "dpi") if image.info.get(key)}
    if is_deep_colour:  # Pillow would cut it to 8 bits
        av = require("av", "media")
        frame = av.CodecContext.create("png", "r").decode(av.Packet(content))[0]
        return Picture(frame.to_ndarray(format=_DEEP_PNG_LAYOUTS[len(image.getbands())]))
    if image.mode == "I":  # a 16-bit PGM
        return Picture(np.asarray(image).astype(np.uint16), notes)
    if image.mode == "CMYK":
        notes.pop("icc_profile", None)
    if image.mode not in _PLAIN_MODES:
        colour = "RGBA" if image.has_transparency_data else "RGB"
        image = image.convert("L" if image.mode == "1" else colour)
    return Picture(np.array(image), notes)


def _decode_tiff(content: bytes) -> Picture:
    with require("tifffile", "media").TiffFile(BytesIO(content)) as file:
        if not file.pages:
            raise ValueError("it holds no picture, and may be cut short")
        page = file.pages[0]
        _require_one_picture((page.imagewidth, page.imagelength), len(file.pages))
        if page.bitspersample <= 8 or (page.samplesperpixel == 1 and page.dtype == np.uint16):
            return _decode(content)  # Pillow knows palettes and more kinds of compression
        pixels = page.asarray()
        return Picture(np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels)


def _require_one_picture(size: tuple[int, int], n_frames: int) -> None:
    if n_frames > 1:
        raise ValueError(f"it holds {n_frames} pictures, not one")
    if size[0] * size[1] > _MOST_PIXELS:
        raise ValueError(f"it has {size[0]:,} x {size[1]:,} pixels; the limit is {_MOST_PIXELS:,}")


def require_fitting_format(path: Path, pixels: np.ndarray) -> None:
    """Refuse a kind of file that would lose these pixels' depth or alpha."""
    suffix, channels = path.suffix.lower(), np.atleast_3d(pixels).shape[2]
    if suffix not in SUFFIXES:
        raise ValueError(f"Cannot write an image to {path}: use one of {', '.join(SUFFIXES)}.")
    if pixels.dtype == np.uint8 and channels in (1, 3):
        return
    fits_png = pixels.dtype == np.uint8 or (pixels.dtype == np.uint16 and channels != 2)
    allowed = [".png"] * (fits_png and channels <= 4) + list(_TIFF)
    if suffix not in allowed:
        raise ValueError(
            f"A {suffix} file cannot hold {channels} channel{'s' * (channels > 1)} of "
            f"{pixels.dtype}: write to {' or '.join(allowed[:-1])}."
        )


def write_picture(path: Path, picture: Picture) -> None:
    pixels, suffix = picture.pixels, path.suffix.lower()
    require_fitting_format(path, pixels)
    with replacing(path) as temporary:
        if pixels.dtype == np.uint8 or (pixels.dtype == np.uint16 and pixels.ndim == 2):
            Image.fromarray(pixels).save(temporary, **_FINEST.get(suffix, {}), **picture.notes)
        elif suffix in _TIFF:
            is_colour = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
            require("tifffile", "media").imwrite(
                temporary,
                pixels,
                photometric="rgb" if is_colour else "minisblack",
                planarconfig="contig" if pixels.ndim == 3 else None,
            )
        else:
            temporary.write_bytes(_encode_deep_png(pixels))


def _encode_deep_png(pixels: np.ndarray) -> bytes:
    av, layout = require("av", "media"), _DEEP_PNG_LAYOUTS[pixels.shape[2]]
    encoder = av.CodecContext.create("png", "w")
    encoder.height, encoder.width, encoder.pix_fmt = *pixels.shape[:2], layout
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format=layout)
    return b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))
