"""Denoising an image from its own patches."""

from typing import Any

import numpy as np

from kernspace.base import checks
from kernspace.core.arrays import to_host
from kernspace.denoising.estimator import noise_per_column
from kernspace.denoising.patches import denoised_image, image_noise
from kernspace.rows.values import LARGEST_VALUE, bad_values

_SHORTEST_SIDE, _MOST_CHANNELS = 8, 16
_PATCH_VALUES = 110
_DENSE_PIXELS = 2_000_000
_FAINTEST_NOISE = 1e-7  # of the image's range


def denoise_image(
    image: Any,
    noise: Any = None,
    *,
    stride: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Remove white noise from an image, with no other examples and no tuning.

    The image's patches are shared out among local subspaces. Each patch is shrunk towards its
    own, by each direction's share of noise, and the overlaps are averaged.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Integers or floats. With 2 or 4 channels, the last is alpha and is left as it is.
    noise : float, array of shape (channels,) or None, default=None
        The noise's standard deviation in the image's own units: 25 in an 8-bit image is
        25 / 255 in one of floats from 0 to 1. None estimates it for each channel.
    stride : int or None, default=None
        The step between patches: 1 is best, 2 and 3 are quicker. None is 1 up to 2 megapixels,
        and 2 above.
    random_state : int, RandomState or None, default=0
        Seeds the choice of the patches that are learned from.
    n_jobs : int or None, default=None
        The number of threads. None follows the BLAS setting, and -1 uses every core.

    Returns
    -------
    array
        The clean image, of the same shape and type.

    Examples
    --------
    >>> import numpy as np
    >>> ramp = np.tile(np.linspace(50, 200, 64), (64, 1))
    >>> noisy = np.random.default_rng(0).normal(ramp, 10)
    >>> bool(np.std(denoise_image(noisy) - ramp) < 3)
    True
    """
    image = _checked(image)
    colours = _colours(image)
    rng, n_jobs = np.random.default_rng(checks.seed(random_state)), checks.n_jobs(n_jobs)
    if stride is None:
        stride = 1 + (colours.shape[0] * colours.shape[1] > _DENSE_PIXELS)
    stride = checks.whole("stride", stride)
    given = noise_per_column(noise, colours.shape[2], "channel")
    sizes = estimate_noise(image) if given is None else given

    noisy = sizes > _FAINTEST_NOISE * (float(colours.max()) - float(colours.min()))
    # Grey that is stored as colour has one noise, not three.
    is_grey = noisy.all() and (colours[..., 1:] == colours[..., :1]).all()
    chosen = slice(1) if is_grey else slice(None) if noisy.all() else noisy
    result = image.copy()
    if noisy.any():
        part = colours[..., chosen]
        side = _patch_side(part.shape)
        cleaned = denoised_image(part, sizes[chosen], side, min(stride, side), rng, n_jobs)
        _colours(result)[..., slice(None) if is_grey else chosen] = cleaned
    return result


def estimate_noise(image: np.ndarray) -> np.ndarray:
    """The standard deviation of the white noise in each channel but alpha."""
    colours = _colours(_checked(image))
    return image_noise(colours, _patch_side((*colours.shape[:2], 1)), np.random.default_rng(0))


def _patch_side(shape: tuple[int, ...]) -> int:
    return min(8, int(np.sqrt(_PATCH_VALUES / shape[2])), min(shape[:2]) // 4)


def _colours(image: np.ndarray) -> np.ndarray:
    """A view of shape (height, width, channels), without alpha."""
    pixels = np.atleast_3d(image)
    return pixels[..., :-1] if pixels.shape[2] in (2, 4) else pixels


def _checked(image: Any) -> np.ndarray:
    pixels = np.asarray(to_host(image))
    if pixels.dtype.kind not in "fiu":
        raise ValueError(f"An image must hold integers or floats, not {pixels.dtype}.")
    if pixels.ndim not in (2, 3) or not 1 <= np.atleast_3d(pixels).shape[2] <= _MOST_CHANNELS:
        raise ValueError(
            f"An image has shape (height, width) or (height, width, channels), with up to "
            f"{_MOST_CHANNELS} channels last; got {pixels.shape}."
        )
    if min(pixels.shape[:2]) < _SHORTEST_SIDE:
        raise ValueError(
            f"An image needs at least {_SHORTEST_SIDE} pixels each way to learn from; "
            f"got {pixels.shape[0]} x {pixels.shape[1]}."
        )
    if not -LARGEST_VALUE <= float(pixels.min()) <= float(pixels.max()) <= LARGEST_VALUE:
        place = np.unravel_index(bad_values(pixels.astype(np.float64)).argmax(), pixels.shape)
        raise ValueError(
            f"The image contains {pixels[place]} at row {place[0]}, column {place[1]}; "
            "values must be finite and below 1e150."
        )
    return pixels
