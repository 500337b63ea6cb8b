"""TIFF files, through tifffile: single pictures, and stacks that are changed page by page."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from kernspace.core.notices import warn
from kernspace.core.wording import listed
from kernspace.exceptions import LossyOutputWarning
from kernspace.extras import require
from kernspace.media.picture import (
    ORIENTATION_TAG,
    ColourSpace,
    Picture,
    require_modest_size,
    upright,
)

SUFFIXES = (".tif", ".tiff")

_INVERTED, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6  # photometric interpretations
_PHOTOMETRIC: dict[ColourSpace, int] = {"grey": _GREY, "RGB": _RGB, "CMYK": _CMYK}
_PER_INCH = {2: 1.0, 3: 2.54}  # by resolution unit
_LOSSLESS = (1, 5, 8, 32773, 32946, 34925, 50000)  # none, LZW, Deflate, PackBits, LZMA, Zstandard
# Tags that point to further directories, which a new file would have elsewhere.
_POINTERS = {330: "smaller copies", 34665: "EXIF data", 34853: "GPS data"}
# Tags that tifffile writes itself, from its arguments.
_OWN_TAGS = {254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 282, 283, 284, 296, 317}
_OWN_TAGS |= {320, 322, 323, 324, 325, 338, 339, 347, 530, 531, 532, 32997, 32998}

Change = Callable[[np.ndarray], None]
Reading = Callable[[], AbstractContextManager[None]]


def read(path: Path) -> Picture:
    """The file's only picture. Thumbnails do not count."""
    with _open(path) as file:
        page, *others = _pictures(file)
        if count := len(others) or file.series[0].size // page.size - 1:
            raise ValueError(f"it has {count + 1} pages, and only TIFF can hold more than one")
        pixels, metadata = _channels_last(page, _decoded(page))[0], _metadata(page)
        space: ColourSpace = "CMYK" if page.photometric == _CMYK else "grey"
        if _is_indexed(page):
            pixels, space = (page.colormap.T[pixels[..., 0]] >> 8).astype(np.uint8), "RGB"
        elif page.photometric in (_RGB, _YCBCR):
            space = "RGB"
        elif page.photometric not in (_INVERTED, _GREY, _PALETTE, _CMYK):
            raise ValueError(f"only TIFF can hold its {page.photometric.name} colours")
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(255)
        elif pixels.dtype.kind == "u" and page.bitspersample % 8 and not _is_indexed(page):
            metadata["white"] = 2**page.bitspersample - 1
        picture = Picture(upright(pixels, page.tags.valueof(ORIENTATION_TAG, 1)), space, metadata)
        if len(page.extrasamples) > 1 or 0 in page.extrasamples:
            raise ValueError(f"only TIFF can hold its {page.samplesperpixel} channels")
        if page.photometric == _INVERTED and pixels.dtype.kind == "u":
            picture.colours[:] = metadata.get("white", np.iinfo(pixels.dtype).max) - picture.colours
        return picture


def write(path: Path, picture: Picture) -> None:
    pixels, dpi = picture.pixels, picture.metadata.get("dpi")
    require("tifffile", "media").imwrite(
        path,
        pixels[..., 0] if pixels.shape[2] == 1 else pixels,
        photometric=_PHOTOMETRIC[picture.space],
        extrasamples=["unassalpha"] * picture.has_alpha,
        iccprofile=picture.metadata.get("icc_profile"),
        resolution=dpi and tuple(map(float, dpi)),
        metadata=None,
    )


def holds_intensities(path: Path) -> bool:
    """Whether the stored values are amounts of light, and not bits or the numbers of colours."""
    with _open(path) as file:
        return not any(_is_indexed(page) or page.bitspersample == 1 for page in _pictures(file))


def rewrite(source: Path, output: Path, change: Change, reading: Reading) -> None:
    """Copy a file with every page but its thumbnails changed. `reading` guards the decoding."""
    with _open(source) as file:
        if all(_is_plain(series) for series in file.series):
            _overwrite_copy(file, output, change, reading)
        else:
            _encode_again(file, output, change, reading)


def _is_plain(series: Any) -> bool:
    return series.dataoffset is not None and series.keyframe.is_final


def _overwrite_copy(file: Any, output: Path, change: Change, reading: Reading) -> None:
    """Uncompressed pixels are changed where they lie, so every other byte stays as it is."""
    shutil.copyfile(file.filehandle.path, output)
    for series in file.series:
        page = series.keyframe
        if page.is_reduced and page is not file.pages.first:
            continue
        with reading():
            if series.dataoffset + series.nbytes > file.filehandle.size:
                raise ValueError("it is truncated")
        stored = series.dtype.newbyteorder(file.byteorder)
        for start in range(series.dataoffset, series.dataoffset + series.nbytes, page.nbytes):
            mapped = np.memmap(output, stored, "r+", start, page.shaped)
            mapped[:] = _changed(page, np.array(mapped, page.dtype), change)
            mapped.flush()


def _encode_again(file: Any, output: Path, change: Change, reading: Reading) -> None:
    file.pages.useframes = False  # every page with all of its tags
    pages = [page.aspage() for page in file.pages]
    if lost := [name for tag, name in _POINTERS.items() if any(tag in x.tags for x in pages)]:
        warn(f"A compressed TIFF is written without its {listed(lost)}.", LossyOutputWarning)
    form = {"bigtiff": file.is_bigtiff, "byteorder": file.byteorder, "ome": False}
    with require("tifffile", "media").TiffWriter(output, **form) as writer:
        for page in pages:
            with reading():
                pixels = _decoded(page)
            if page is pages[0] or not page.is_reduced:
                pixels = _changed(page, pixels, change)
            writer.write(pixels, **_form(page))


def _form(page: Any) -> dict[str, Any]:
    """The arguments that make tifffile write a page like this one. JPEG becomes Deflate."""
    is_lossless = page.compression in _LOSSLESS
    kept = [x for x in page.tags if x.code not in _OWN_TAGS and x.code not in _POINTERS]
    tags = {x.code: x.astuple() for x in reversed(kept)}
    texts = {name: tags.pop(code, None) for name, code in (("description", 270), ("software", 305))}
    return {
        "photometric": _RGB if page.photometric == _YCBCR and not is_lossless else page.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples,
        "colormap": page.colormap,
        "bitspersample": page.bitspersample if page.compression == 1 else None,
        "compression": page.compression if is_lossless else "zlib",
        "predictor": page.predictor if page.predictor != 1 else None,
        "tile": page.tile,
        "subfiletype": page.subfiletype or None,
        "resolution": [page.tags.valueof(code, (1, 1)) for code in (282, 283)],
        "resolutionunit": page.resolutionunit if 282 in page.tags else 1,
        "metadata": None,
        "extratags": list(tags.values()),
        **{name: tag and tag[3].rstrip(b"\0") for name, tag in texts.items()},
    }


def _changed(page: Any, pixels: np.ndarray, change: Change) -> np.ndarray:
    n_alphas = sum(kind != 0 for kind in page.extrasamples)
    for plane in _channels_last(page, pixels):
        change(plane[..., : plane.shape[2] - n_alphas])
    return pixels


def _channels_last(page: Any, pixels: np.ndarray) -> np.ndarray:
    """A view of shape (depth, height, width, channels)."""
    stored = pixels.reshape(page.shaped)
    return stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)


def _open(path: Path) -> Any:
    return require("tifffile", "media").TiffFile(path)


def _pictures(file: Any) -> list[Any]:
    if not file.pages:
        raise ValueError("it holds no picture, and may be cut short")
    first, *others = (page.aspage() for page in file.pages)
    pages = [first, *(page for page in others if not page.is_reduced)]
    for page in pages:
        require_modest_size(page.imagewidth, page.imagelength)
    return pages


def _decoded(page: Any) -> np.ndarray:
    if page.compression != 1 or page.bitspersample % 8:
        require("imagecodecs", "media")
    return page.asarray()


def _is_indexed(page: Any) -> bool:
    """Whether values number the colours of a palette. ImageJ's only tints intensities."""
    return bool(page.photometric == _PALETTE and not page.parent.is_imagej)


def _metadata(page: Any) -> dict[str, Any]:
    scale = _PER_INCH.get(page.resolutionunit) if 282 in page.tags else None
    is_turned = page.tags.valueof(ORIENTATION_TAG, 1) > 4
    found = {
        "icc_profile": page.iccprofile,
        "dpi": scale and tuple(x * scale for x in page.resolution)[:: -1 if is_turned else 1],
        "tiff_exif": 34665 in page.tags,
        "tiff_description": not page.is_shaped and page.description,
    }
    return {key: value for key, value in found.items() if value}
