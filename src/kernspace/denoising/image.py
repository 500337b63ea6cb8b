"""Denoising an image from its own patches."""

from typing import Any, NamedTuple

import numpy as np

from kernspace.base import checks
from kernspace.core.arrays import to_host
from kernspace.denoising.image_noise import estimate_noise, has_noise
from kernspace.denoising.image_passes import without_noise
from kernspace.denoising.parameters import noise_per_column
from kernspace.denoising.whitening import ImageNoise, channel_ranges
from kernspace.rows.values import LARGEST_VALUE, bad_values

_SHORTEST_SIDE, _MOST_CHANNELS = 8, 16
_DENSE_PIXELS = 2_000_000
_FAINTEST_NOISE = 1e-7  # of a channel's range


class NoiseSummary(NamedTuple):
    deviations: np.ndarray
    """Each channel's standard deviation, over the whole image."""
    is_correlated: bool
    depends_on_brightness: bool


def denoise_image(
    image: Any,
    noise: Any = None,
    *,
    stride: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Remove noise from an image, with no other examples and no tuning.

    The noise may be correlated between pixels and between colours, as a camera's is, and may grow
    with brightness, as photon noise does. It is estimated and made white. Then each patch is
    shrunk towards a local subspace of patches like it, and the overlaps are averaged.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Integers or floats. With 2 or 4 channels, the last is alpha and is left as it is.
    noise : float, array of shape (channels,) or None, default=None
        The standard deviation of white noise, in the image's own units: 25 in an 8-bit image is
        25 / 255 in one of floats from 0 to 1. None estimates the noise's size and kind.
    stride : int or None, default=None
        The step between patches: 1 is best and adds a second pass; 2 and 3 are quicker.
        None is 1 up to 2 megapixels, and 2 above.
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
    result = _checked(image).copy()
    colours = _colours(result)
    denoise_channels(colours, noise, stride=stride, random_state=random_state, n_jobs=n_jobs)
    return result


def denoise_channels(
    pixels: np.ndarray,
    noise: Any = None,
    *,
    stride: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> NoiseSummary:
    """`denoise_image` in place, for (height, width, channels) none of which is alpha."""
    rng, n_jobs = np.random.default_rng(checks.seed(random_state)), checks.n_jobs(n_jobs)
    if stride is None:
        stride = 1 + (pixels.shape[0] * pixels.shape[1] > _DENSE_PIXELS)
    stride = checks.whole("stride", stride)
    given = noise_per_column(noise, _checked(pixels).shape[2], "channel")
    spans = np.ptp(channel_ranges(pixels), axis=1)
    noisy = has_noise(pixels) if given is None else (given > _FAINTEST_NOISE * spans) & (spans > 0)
    deviations = np.zeros(len(noisy))
    if not noisy.any():
        return NoiseSummary(deviations, False, False)

    # Grey that is stored as colour has one noise, not three.
    is_grey = noisy.all() and (pixels[..., 1:] == pixels[..., :1]).all()
    changed = slice(None) if noisy.all() else noisy
    chosen = slice(1) if is_grey else changed
    part = pixels[..., chosen]
    model = estimate_noise(part) if given is None else ImageNoise.white(given[chosen], part)
    deviations[changed] = model.deviations(part)
    pixels[..., changed] = without_noise(part, model, stride, rng, n_jobs)
    return NoiseSummary(deviations, model.spectra is not None, model.varies)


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
