"""Decoding and encoding one picture: by Pillow, but for the depths that it would cut to 8 bits."""

import re
import struct
import warnings
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from kernspace.extras import require
from kernspace.media import tiff
from kernspace.media.picture import (
    ORIENTATION_TAG,
    ColourSpace,
    Picture,
    require_modest_size,
    upright,
)

_JPEG = {"quality": 95, "subsampling": 0}
_FINEST: dict[str, Any] = {".jpg": _JPEG, ".jpeg": _JPEG, ".webp": {"lossless": True}}
# EXIF tags that describe how the old file stored its pixels. In a TIFF they would overrule ours.
_LAYOUT_TAGS = (256, 257, 258, 259, 262, 273, ORIENTATION_TAG, 277, 278, 279, 284, 530, 531, 532)
_KEPT_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"tEXt", b"zTXt", b"iTXt")
_PNG_HEADER_END = 33
_NETPBM_HEADER = re.compile(rb"P([56])" + 3 * rb"(?:\s|#[^\n]*\n)+(\d+)" + rb"\s")


def decode(content: bytes) -> Picture:
    if header := _NETPBM_HEADER.match(content):
        return _decode_netpbm(content, header)
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = Image.open(BytesIO(content))
    require_modest_size(*image.size)
    # A camera's JPEG may carry previews as further frames.
    if image.format != "MPO" and (count := getattr(image, "n_frames", 1)) > 1:
        raise ValueError(f"it is an animation of {count} pictures")
    image.load()
    keys = ("icc_profile", "xmp", "dpi", "comment")
    metadata = {key: image.info[key] for key in keys if image.info.get(key)}
    exif = image.getexif()
    orientation = exif.get(ORIENTATION_TAG, 1)
    for tag in _LAYOUT_TAGS:
        exif.pop(tag, None)
    if exif:
        metadata["exif"] = exif
    if "dpi" in metadata and orientation in (5, 6, 7, 8):
        metadata["dpi"] = metadata["dpi"][::-1]
    if image.format == "PNG":
        metadata.pop("xmp", None)  # it is one of the chunks
        if chunks := [x for x in _png_chunks(content) if x[4:8] in _KEPT_CHUNKS]:
            metadata["png_chunks"] = chunks

    pixels = np.atleast_3d(_pixels(image, content))
    space: ColourSpace = (
        "CMYK" if image.mode == "CMYK" else "RGB" if pixels.shape[2] > 2 else "grey"
    )
    return Picture(upright(pixels, orientation).copy(), space, metadata)


def _pixels(image: Image.Image, content: bytes) -> np.ndarray:
    is_deep_png = image.format == "PNG" and content[24] == 16
    if is_deep_png and (image.mode != "I;16" or image.has_transparency_data):
        return require("imagecodecs", "media").png_decode(content)
    if image.mode == "I":  # a PGM written as text
        return np.asarray(image).astype(np.uint16)
    if image.mode in ("1", "L", "P", "RGB"):  # a palette or a transparent colour is spelled out
        base = "L" if image.mode in ("1", "L") else "RGB"
        return np.asarray(image.convert(base + "A" * image.has_transparency_data))
    return np.asarray(image)


def _decode_netpbm(content: bytes, header: re.Match[bytes]) -> Picture:
    """Pillow would rescale the values of a file whose white is not 255 or 65535."""
    kind, width, height, white = map(int, header.groups())
    require_modest_size(width, height)
    shape, stored = (height, width, 1 if kind == 5 else 3), np.dtype(">u2" if white > 255 else "u1")
    if len(content) - header.end() < np.prod(shape) * stored.itemsize:
        raise ValueError("it is truncated")
    pixels = np.ndarray(shape, stored, content, header.end()).astype(stored.newbyteorder("="))
    metadata = {} if white in (255, 65535) else {"white": white}
    return Picture(pixels, "grey" if kind == 5 else "RGB", metadata)


def encode(path: Path, picture: Picture) -> None:
    """Write a picture whose pixels and metadata this kind of file can hold."""
    pixels, suffix, options = picture.pixels, path.suffix.lower(), dict(picture.metadata)
    height, width, channels = pixels.shape
    if chunks := options.pop("png_chunks", None):
        options["pnginfo"] = PngImagePlugin.PngInfo()
        for chunk in chunks:
            options["pnginfo"].add(chunk[4:8], chunk[8:-4])
    if suffix in (".pgm", ".ppm"):
        white = options.get("white", np.iinfo(pixels.dtype).max)
        header = f"P{5 if channels == 1 else 6}\n{width} {height}\n{white}\n".encode()
        path.write_bytes(header + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes())
    elif suffix in tiff.SUFFIXES and pixels.dtype != np.uint8:
        tiff.write(path, picture)
    elif pixels.dtype == np.uint16 and channels > 1:
        path.write_bytes(_deep_png(pixels, options))
    else:
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        if picture.space == "CMYK":
            image = Image.frombytes("CMYK", image.size, image.tobytes())
        image.save(path, **_FINEST.get(suffix, {}), **options)


def _deep_png(pixels: np.ndarray, options: dict[str, Any]) -> bytes:
    """The pixels from imagecodecs, with the chunks that Pillow writes for the metadata."""
    content = require("imagecodecs", "media").png_encode(np.ascontiguousarray(pixels))
    Image.new("RGB", (1, 1)).save(blank := BytesIO(), "PNG", **options)
    chunks = [x for x in _png_chunks(blank.getvalue()) if x[4:5].islower()]  # the optional ones
    return b"".join([content[:_PNG_HEADER_END], *chunks, content[_PNG_HEADER_END:]])


def _png_chunks(content: bytes) -> Iterator[bytes]:
    """Each chunk after the header: 4 bytes of length, 4 of name, the data, and 4 of checksum."""
    start = _PNG_HEADER_END
    while start + 12 <= len(content):
        stop = start + 12 + struct.unpack_from(">I", content, start)[0]
        yield content[start:stop]
        start = stop
