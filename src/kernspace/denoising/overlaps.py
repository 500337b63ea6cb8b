"""Cutting a signal or an image into overlapping pieces, and joining them again."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from kernspace.core.splits import even_spans
from kernspace.core.threads import parallel_map


def with_margin(span: slice, margin: int) -> tuple[slice, slice]:
    """The span widened on both sides, and its own place within that."""
    start = max(span.start - margin, 0)
    return slice(start, span.stop + margin), slice(span.start - start, span.stop - start)


def by_tiles(
    function: Callable[..., np.ndarray],
    images: Sequence[np.ndarray],
    side: int,
    margin: int,
    n_jobs: int | None,
) -> np.ndarray:
    """`function(*images)`, worked out on tiles with a margin around each, like the first image."""
    result = np.empty(images[0].shape, images[0].dtype)

    def fill(tile: tuple[slice, ...]) -> None:
        outer, inner = zip(*(with_margin(span, margin) for span in tile), strict=True)
        result[tile] = function(*(image[outer] for image in images))[inner]

    tiles = list(product(*(even_spans(length, side) for length in result.shape[:2])))
    parallel_map(fill, tiles, n_jobs)
    return result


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
