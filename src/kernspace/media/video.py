"""Videos and folders of frames, read and written one frame at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kernspace.extras import require
from kernspace.media import images
from kernspace.persistence.atomic import replacing
from kernspace.tables.paths import natural_order

_WRITTEN_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")
_USUAL_RATE = Fraction(25)
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg would play a text file as a film
_SLACK_SECONDS = 0.25  # by which a whole file's last packet may fall short of its declared length


class Clip(NamedTuple):
    frames: Iterator[np.ndarray]
    """As players show them, grey or RGB. Where the clip is damaged, it raises a ValueError."""
    n_frames: int | None
    """As the file declares it, which is good enough for a progress bar."""
    rate: Fraction
    """Frames per second."""


@contextmanager
def open_clip(path: Path) -> Iterator[Clip]:
    """A video file, or the images in a folder in the order of their names."""
    if path.is_dir():
        files = frame_files(path)
        yield Clip(map(images.read_image, files), len(files), _USUAL_RATE)
        return
    path.open("rb").close()  # a missing or forbidden file is reported as such
    av = require("av", "media")
    try:
        container = av.open(f"file:{path}")  # so that no name is taken for an address
    except av.FFmpegError:
        raise ValueError(f"{path} is not a video, or is too damaged to open.") from None
    with container:
        stream = container.streams.best("video")
        if stream is None or not stream.codec_context or stream.codec_context.name in _TEXT_CODECS:
            raise ValueError(f"{path} holds no video that can be decoded.")
        stream.codec_context.thread_type = "AUTO"
        declared = stream.average_rate or stream.guessed_rate or _USUAL_RATE
        rate = Fraction(declared.numerator, declared.denominator)  # PyAV 19 has a type of its own
        n_frames = stream.frames or round((container.duration or 0) / av.time_base * rate)
        yield Clip(_decoded(container, stream, path, rate), n_frames or None, rate)


def frame_files(folder: Path) -> list[Path]:
    files = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in images.SUFFIXES and not path.name.startswith(".")
    ]
    if not files:
        raise ValueError(
            f"{folder} is a folder with no image in it ({', '.join(images.SUFFIXES)})."
        )
    return sorted(files, key=natural_order)


def _decoded(container: Any, stream: Any, path: Path, rate: Fraction) -> Iterator[np.ndarray]:
    av = require("av", "media")
    reached, is_damaged, as_shown = 0.0, False, None
    try:
        for packet in container.demux():
            if packet.size:
                is_damaged = packet.is_corrupt  # what counts is whether the last one is whole
                ticks = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                reached = max(reached, float(ticks * packet.time_base))
            for frame in packet.decode() if packet.stream is stream else ():
                as_shown = as_shown or _orientation(frame)
                yield as_shown(_pixels(frame))
    except av.FFmpegError:
        is_damaged = True
    # Where a file is cut between two packets, nothing shows it but the length it declares.
    missing = (container.duration or 0) / av.time_base - reached
    if is_damaged or missing > max(_SLACK_SECONDS, 2 / rate):
        raise ValueError(f"{path} breaks off: it is cut short or damaged.")


def _pixels(frame: Any) -> np.ndarray:
    """A thermal scene fills so little of 16 bits that 8 of them would leave it blank."""
    first, *others = frame.format.components
    return frame.to_ndarray(format="gray16le" if first.bits > 8 and not others else "rgb24")


def _orientation(frame: Any) -> Callable[[np.ndarray], np.ndarray]:
    """What shows a frame as players do: phones store theirs on one side, and some mirror them."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32, 5)
    if abs(a) >= abs(b):
        return lambda pixels: pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return lambda pixels: pixels.swapaxes(0, 1)[:: -1 if b < 0 else 1, :: -1 if c < 0 else 1]


@contextmanager
def video_writer(
    path: Path, rate: Fraction, shape: Sequence[int]
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield `write(frame)` for 8-bit RGB frames of this height and width, to an H.264 file."""
    if path.suffix.lower() not in _WRITTEN_SUFFIXES:
        raise ValueError(f"Cannot write a video to {path}: use {', '.join(_WRITTEN_SUFFIXES)}.")
    av = require("av", "media")
    # The colour layout that every player knows needs an even height and width.
    padding = (0, shape[0] % 2), (0, shape[1] % 2), (0, 0)
    with replacing(path) as temporary, av.open(f"file:{temporary}", "w") as container:
        options = {"preset": "veryfast", "crf": "20"}
        stream = container.add_stream("h264", rate.limit_denominator(1001), options)
        stream.codec_context.height, stream.codec_context.width = (
            side + side % 2 for side in shape[:2]
        )
        stream.codec_context.pix_fmt = "yuv420p"

        def write(frame: np.ndarray) -> None:
            picture = av.VideoFrame.from_ndarray(np.pad(frame, padding, "edge"), format="rgb24")
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode(None))
