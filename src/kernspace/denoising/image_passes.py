"""The passes that remove an image's noise: whiten, denoise at several scales, and go back."""

import numpy as np
from scipy.ndimage import gaussian_filter

from kernspace.core import progress
from kernspace.core.eigen import leading_eigenpairs
from kernspace.core.splits import even_spans
from kernspace.core.threads import serial_blas
from kernspace.denoising.overlaps import by_tiles
from kernspace.denoising.patches import in_enough_precision, local_subspace_moves
from kernspace.denoising.whitening import ImageNoise

_BLOCK, _BLOCK_MARGIN = 1536, 16  # a larger image is denoised in blocks, which bounds the memory
_TILE, _TILE_MARGIN = 192, 8
_PATCH, _STEP, _SEARCH, _GROUP = 8, 6, 32, 32
_SMALLEST_HALVED = 128
_COARSE_BLUR = 1.8  # in pixels of the halved image
_COARSE_SHARE = 0.6  # the two scales make different errors, so their mean is better than either


@serial_blas
def without_noise(
    image: np.ndarray, noise: ImageNoise, stride: int, rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """An image of the same shape (height, width, channels) and type."""

    def clean(block: np.ndarray) -> np.ndarray:
        white = noise.whitened(block)
        turn = _principal_colours(white)
        white = white @ turn
        white -= white[::4, ::4].mean(axis=(0, 1))
        white = in_enough_precision(white)
        moves = local_subspace_moves(white, stride, rng, n_jobs)
        advance(1)
        if stride == 1 and min(white.shape[:2]) >= 2 * _PATCH:
            moves = by_tiles(_refined, [white, moves], _TILE, _TILE_MARGIN, n_jobs)
        advance(1)
        _correct_coarsely(white, moves, stride, rng, n_jobs)
        del white
        advance(1)
        return noise.moved(block, moves @ turn.T)

    n_blocks = np.prod([len(even_spans(length, _BLOCK)) for length in image.shape[:2]])
    with progress.task("Denoising", 3 * int(n_blocks)) as advance:
        return by_tiles(clean, [image], _BLOCK, _BLOCK_MARGIN, n_jobs=1)


def _principal_colours(image: np.ndarray) -> np.ndarray:
    """The rotation that puts most of the image's detail in its first channel."""
    edges = (image[::4, 4::4] - image[::4, :-4:4]).reshape(-1, image.shape[2]).astype(np.float64)
    return leading_eigenpairs(edges.T @ edges, image.shape[2])[1].astype(np.float32)


def _refined(tile: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Better moves, from groups of patches that look alike after the first ones."""
    from kernspace.denoising.neighbours import Grouping, group_filtered  # numba is slow to import

    grouping = Grouping((_PATCH, _PATCH), (_STEP, _STEP), (_SEARCH, _SEARCH), _GROUP)
    return group_filtered(tile, tile + moves, grouping) - tile


def _correct_coarsely(
    image: np.ndarray, moves: np.ndarray, stride: int, rng: np.random.Generator, n_jobs: int | None
) -> None:
    """Blend the smooth part of the moves with those of the image at half its size, in place.

    A patch cannot see noise that is wider than itself, and would leave it as blotches.
    """
    if min(image.shape[:2]) < _SMALLEST_HALVED:
        return
    half = _halved(image)
    half_moves = local_subspace_moves(half, stride + 1, rng, n_jobs)
    _correct_coarsely(half, half_moves, stride, rng, n_jobs)
    correction = gaussian_filter(half_moves - _halved(moves), _COARSE_BLUR, axes=(0, 1))
    correction *= _COARSE_SHARE / 2
    for corner in _corners(moves):
        corner += correction


def _halved(image: np.ndarray) -> np.ndarray:
    """Sums of 2 x 2 pixels, scaled so that white noise keeps its size."""
    first, second, third, fourth = _corners(image)
    return (first + second + third + fourth) / 2


def _corners(image: np.ndarray) -> list[np.ndarray]:
    height, width = (length - length % 2 for length in image.shape[:2])
    return [image[y:height:2, x:width:2] for y in (0, 1) for x in (0, 1)]
