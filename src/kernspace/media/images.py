"""Image files, changed in their pixels and in nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import UnidentifiedImageError

from kernspace.core.notices import warn
from kernspace.core.wording import listed
from kernspace.exceptions import LossyOutputWarning
from kernspace.media import image_codecs, tiff
from kernspace.media.picture import METADATA_NAMES, Picture
from kernspace.persistence.atomic import replacing


class ImageFormat(NamedTuple):
    """What a kind of file can hold."""

    spaces: str
    types: str
    has_alpha: bool
    metadata: str


_JPEG = ImageFormat("grey RGB CMYK", "uint8", False, "icc_profile exif xmp dpi comment")
_TIFF = ImageFormat("grey RGB CMYK", "any", True, "icc_profile exif dpi")
_FORMATS = {
    ".png": ImageFormat("grey RGB", "uint8 uint16", True, "icc_profile exif dpi png_chunks"),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".bmp": ImageFormat("grey RGB", "uint8", False, "dpi"),
    ".webp": ImageFormat("grey RGB", "uint8", True, "icc_profile exif xmp"),
    ".pgm": ImageFormat("grey RGB", "uint8 uint16", False, "white"),
    ".ppm": ImageFormat("grey RGB", "uint8 uint16", False, "white"),
    **dict.fromkeys(tiff.SUFFIXES, _TIFF),
}
SUFFIXES = tuple(_FORMATS)
_UNREADABLE = ".heic .heif .avif .jxl .jp2 .gif .psd .dcm .dng .cr2 .cr3 .nef .arw .raf .orf .rw2"


def is_image(path: Path) -> bool:
    """Whether the name is that of an image. One of a kind that cannot be read is an error."""
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE.split():
        raise ValueError(f"{path}: {suffix} images are not supported. Use PNG, TIFF or JPEG.")
    return suffix in SUFFIXES


def read_image(path: Path) -> np.ndarray:
    """The upright pixels of an image file: grey or RGB, with alpha if it has any."""
    picture = read_picture(path)
    pixels = picture.pixels
    if picture.space == "CMYK":
        white = np.iinfo(pixels.dtype).max
        return ((white - pixels[..., :3]) * (1 - pixels[..., 3:4] / white)).astype(pixels.dtype)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def read_picture(path: Path) -> Picture:
    with _naming_damage(path):
        return tiff.read(path) if _is_tiff(path) else image_codecs.decode(path.read_bytes())


def write_picture(path: Path, picture: Picture) -> None:
    held = _held_by(path, picture)
    with replacing(path) as temporary:
        image_codecs.encode(temporary, held)


def rewrite_image(source: Path, output: Path, change: Callable[[np.ndarray], None]) -> None:
    """Copy an image, after `change` has altered each page's (height, width, colours) in place.

    What the output cannot hold is refused, or named in a warning, before the first change.
    """
    if _is_tiff(source) and _is_tiff(output):
        with _naming_damage(source):
            keeps_form = tiff.holds_intensities(source)
        if keeps_form:
            with replacing(output) as temporary:
                tiff.rewrite(source, temporary, change, lambda: _naming_damage(source))
            return
    picture = read_picture(source)
    held = _held_by(output, picture)
    if lost := [METADATA_NAMES[key] for key in picture.metadata if key not in held.metadata]:
        warn(f"{output} cannot hold these parts of {source}: {listed(lost)}.", LossyOutputWarning)
    change(held.colours)
    write_picture(output, held)


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in tiff.SUFFIXES


def _held_by(path: Path, picture: Picture) -> Picture:
    """The picture with the metadata that this kind of file can hold, if it holds the pixels."""
    suffix, dtype = path.suffix.lower(), picture.pixels.dtype.name
    if suffix not in _FORMATS:
        raise ValueError(f"Cannot write an image to {path}: use one of {', '.join(SUFFIXES)}.")
    fitting = [
        name
        for name, kind in _FORMATS.items()
        if picture.space in kind.spaces.split()
        and (kind.types == "any" or dtype in kind.types.split())
        and (kind.has_alpha or not picture.has_alpha)
    ]
    if suffix not in fitting:
        raise ValueError(
            f"A {suffix} file cannot hold {picture.space} pixels of {dtype}"
            f"{' with alpha' * picture.has_alpha}: write to one of {', '.join(fitting)}."
        )
    keys = set(_FORMATS[suffix].metadata.split())
    if _is_tiff(path) and picture.pixels.dtype != np.uint8:
        keys.remove("exif")  # Pillow does not write these pixels, and tifffile writes no EXIF
    metadata = {key: value for key, value in picture.metadata.items() if key in keys}
    return Picture(picture.pixels, picture.space, metadata)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not an image, or its start is damaged.") from None
    except Exception as error:  # each decoder has exceptions of its own for a damaged file
        raise ValueError(f"Cannot read the image {path}: {error}.") from None
