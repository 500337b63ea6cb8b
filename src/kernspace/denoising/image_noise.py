"""Estimating an image's noise from the cosine spectra of its flattest patches.

Patches are always chosen by some frequencies and measured at others. For Gaussian noise those are
independent, so choosing flat patches does not bias the measurement. For texture they rise and
fall together, which is how the two are told apart.
"""

import numpy as np
from scipy.fft import dct
from scipy.optimize import nnls

from kernspace.core.threads import serial_blas
from kernspace.denoising.patches import random_patches
from kernspace.denoising.whitening import BrightnessCurve, ImageNoise, channel_ranges

_SIDE = 8
_COSINES = np.kron(*[dct(np.eye(_SIDE), axis=0, norm="ortho")] * 2)
_DOWN, _ACROSS = np.indices((_SIDE, _SIDE)).reshape(2, -1)
_RING = np.rint(np.hypot(_DOWN, _ACROSS))  # each frequency's distance from zero
_LOW, _MIDDLE, _HIGH = _RING < 2, (_RING >= 2) & (_RING <= 6), _RING >= 7
_CENTRAL, _TOP = (_RING == 3) | (_RING == 4), _RING >= 8
_EVEN = (_DOWN + _ACROSS) % 2 == 0

_N_PATCHES = 8000
_FEWEST_PATCHES = 1500  # from fewer, only one size of white noise is estimated
_FLATTEST = 0.03  # the share of patches that are taken to hold nothing but noise
_SIMILAR = 2.0  # the ratio of energies within which a patch is as flat as those
_CLIPPED = 0.2  # the share of a patch at black or white from which it shows too little noise

_ROUGHEST_TEXTURE = 0.8  # the most energy that texture has at high frequencies, over middle ones

_N_BINS, _N_KNOTS = 10, 33
_TERM_PENALTY = 8.0  # the chi-square that a further term of the brightness curve must explain
_FALLING_PENALTY = 30.0  # more noise in the dark is rarer than texture that lies only there

# Ratios of amplitudes.
_VARYING, _STRONGLY_VARYING = 1.25, 2.0  # between levels of brightness
_CORRELATED = 2.0  # of central to top frequencies, from which noise is not white
# `_texture_ratio` where doubt begins, and where it is surely texture.
_TEXTURED, _TEXTURED_IN_CAMERA = (1.03, 1.1), (1.18, 1.3)
_CUT_OFF = 1.7  # the least, of a camera's fourth ring of frequencies to its sixth
_COLOURLESS = 8.0  # the most, of a camera's coarse noise in brightness to that in any hue
_UNEVEN = 2.0  # the most, of a typical patch's noise to that of the flattest
_STEEPEST = 2.0  # the most, of any frequency of a camera's noise to its fourth ring
_LEAST_PART = 0.05  # the least, of a part of white noise to the strongest


def has_noise(image: np.ndarray) -> np.ndarray:
    """Which channels vary from pixel to pixel in a tenth of the image or more."""
    patches = random_patches(image, _SIDE, 2000, np.random.default_rng(0))
    return _is_moving(patches.reshape(len(patches), _SIDE**2, -1).mT).mean(axis=0) >= 0.1


@serial_blas
def estimate_noise(image: np.ndarray) -> ImageNoise:
    """The noise of an image (height, width, channels) that has some in every channel."""
    ranges = channel_ranges(image)
    patches = random_patches(image, _SIDE, _N_PATCHES, np.random.default_rng(0))
    patches = patches.reshape(len(patches), _SIDE**2, -1).transpose(2, 0, 1).astype(np.float64, "C")
    spectra, moving = patches @ _COSINES.T, _is_moving(patches)
    clipped = (patches == ranges[:, :1, None]) | (patches == ranges[:, 1:, None])
    whole = spectra[:, moving.any(axis=0) & (clipped.mean(axis=2) < _CLIPPED).all(axis=0)]
    if whole.shape[1] >= _FEWEST_PATCHES and _is_correlated(whole):
        return _correlated_noise(whole, ranges)
    curves = [
        _brightness_curve(x[usable] if usable.any() else x, _MIDDLE, _HIGH, *limits)
        for x, usable, limits in zip(spectra, moving, ranges, strict=True)
    ]
    return ImageNoise(curves, _white_colours(_stabilised(spectra[:, moving.all(axis=0)], curves)))


def _correlated_noise(spectra: np.ndarray, ranges: np.ndarray) -> ImageNoise:
    """`spectra` is channels x patches x frequencies, here and below."""
    curves = [
        _brightness_curve(x, _MIDDLE & _EVEN, _MIDDLE & ~_EVEN, *limits)
        for x, limits in zip(spectra, ranges, strict=True)
    ]
    # These frequencies hold detail too, and curves that differ by chance would mix the colours.
    sizes = [x.at(channel[:, 0] / _SIDE) for x, channel in zip(curves, spectra, strict=True)]
    if any(np.divide(*np.quantile(x, [0.9, 0.1])) < _STRONGLY_VARYING for x in sizes):
        curves = [BrightnessCurve.constant(np.ptp(ranges), *limits) for limits in ranges]
    axes, amplitudes = _noise_spectra(_stabilised(spectra, curves))
    return ImageNoise(curves, axes.T, amplitudes.T.reshape(_SIDE, _SIDE, -1))


def _stabilised(spectra: np.ndarray, curves: list[BrightnessCurve]) -> np.ndarray:
    deviations = [x.at(channel[:, :1] / _SIDE) for x, channel in zip(curves, spectra, strict=True)]
    return spectra / np.stack(deviations)


def _is_moving(patches: np.ndarray) -> np.ndarray:
    """Whether each patch, along the last axis, is more than a flat fill or a drawn edge."""
    return (patches[..., 1:] != patches[..., :-1]).mean(axis=-1) > 0.25


def _is_flat(activity: np.ndarray) -> np.ndarray:
    """Whether each patch is about as flat as the flattest few."""
    return activity <= _SIMILAR * np.quantile(activity, _FLATTEST / 2)


def _less_texture(
    energy: np.ndarray, activity: np.ndarray, calm: np.ndarray, busier: np.ndarray
) -> float:
    """The noise's part of the `calm` patches' energy.

    Noise adds equally to energy and activity. Texture adds less to energy, by a slope that the
    `busier` patches show.
    """
    own, active = energy[calm].mean(), activity[calm].mean()
    if not len(busier) or active <= own:
        return float(own)
    rise = activity[busier].mean() - active
    slope = np.clip((energy[busier].mean() - own) / (rise or np.inf), 0, _ROUGHEST_TEXTURE)
    return float(max(own - slope / (1 - slope) * (active - own), own / 16))


def _brightness_curve(
    spectra: np.ndarray, choosing: np.ndarray, measured: np.ndarray, low: float, high: float
) -> BrightnessCurve:
    """A constant, a line or an arch through the `measured` frequencies' variance, by brightness.

    Photon noise rises in a line. A camera's tone curve, or clipping, bends that into an arch.
    """
    activity, energy = (np.mean(spectra[:, band] ** 2, axis=1) for band in (choosing, measured))
    is_flat = _is_flat(activity)
    others = np.flatnonzero(~is_flat)
    following = others[np.argsort(activity[others])[: is_flat.sum()]]
    unit = max(_less_texture(energy, activity, is_flat, following), (1e-7 * (high - low)) ** 2)
    constant = BrightnessCurve.constant(np.sqrt(unit), low, high)
    if len(spectra) < _FEWEST_PATCHES:
        return constant

    brightness = spectra[:, 0] / _SIDE
    bins = np.array_split(np.argsort(brightness), _N_BINS)
    thirds = [np.array_split(x[np.argsort(activity[x])], 3) for x in bins]
    levels = np.array([brightness[x[0]].mean() for x in thirds])
    calm, middling = (np.array([energy[x[k]].mean() / unit + 1e-6 for x in thirds]) for k in (0, 1))
    # A bin of texture, whose energy follows its activity, says little about the noise.
    errors = calm * np.maximum(2 * np.log(middling / calm) - 0.1, 0.1)
    calm = np.array([_less_texture(energy, activity, *x[:2]) / unit + 1e-6 for x in thirds])

    def shapes(values: np.ndarray) -> np.ndarray:
        """Falling, rising and arched. No positive mix of them grows faster than a line."""
        t = (values - brightness.min()) / (high - brightness.min())
        return np.column_stack([1 - t, t, t * (1 - t)])

    weighted, targets = shapes(levels) / errors[:, None], calm / errors
    designs = weighted[:, :2].sum(axis=1, keepdims=True), weighted[:, :2], weighted
    fits = [nnls(design, targets) for design in designs]

    def cost(fit: tuple[np.ndarray, float]) -> float:
        mix, misfit = fit
        is_falling = len(mix) > 1 and mix[0] > mix[1]
        return misfit**2 + _TERM_PENALTY * len(mix) + _FALLING_PENALTY * is_falling

    mix = min(fits, key=cost)[0]
    fitted = shapes(levels)[:, : len(mix)] @ mix
    if len(mix) == 1 or fitted.max() < _VARYING**2 * fitted.min():
        return constant

    # Fine texture can pass for noise in some bins, but noise is not more than the others show.
    # One bin may be clipped.
    mix *= min(_VARYING**2 * np.sort(calm / fitted)[1], 1.0)
    knots = low + (high - low) * np.linspace(0, 1, _N_KNOTS) ** 2  # closer in the dark
    variances = unit * np.maximum(shapes(knots)[:, : len(mix)] @ mix, calm.min() / 4)
    anscombe_offset = 3 / 8 * (unit * (mix[1] - mix[0]) / (high - brightness.min())) ** 2
    return BrightnessCurve(knots, np.sqrt(variances + anscombe_offset))


def _white_colours(spectra: np.ndarray) -> np.ndarray:
    """The parts of white noise in each channel, from the calmer half of the patches."""
    if spectra.shape[1] < _FEWEST_PATCHES:
        return np.eye(len(spectra))
    activity = np.mean(spectra[..., _MIDDLE] ** 2, axis=(0, 2))
    variances, axes = _colour_axes(spectra[:, activity <= np.median(activity)][..., _HIGH])
    deviations = np.sqrt(np.maximum(variances, _LEAST_PART**2 * variances.max()))
    return (axes * (deviations / np.sqrt(np.mean(deviations**2)))).T


def _colour_axes(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = coefficients.reshape(len(coefficients), -1)
    return np.linalg.eigh(values @ values.T / values.shape[1])


def _noise_spectra(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours of the noise's uncorrelated parts, and parts x frequencies of amplitudes."""
    energy = np.sum(spectra**2, axis=0)
    relative = energy / (energy[_is_flat(energy[:, _MIDDLE].sum(axis=1))].mean(axis=0) + 1e-300)
    even, odd = (relative[:, _MIDDLE & half].mean(axis=1) for half in (_EVEN, ~_EVEN))
    _, axes = _colour_axes(spectra[:, _is_flat(odd)][..., _MIDDLE & _EVEN])
    by_odd, by_even = (np.tensordot(axes.T, spectra[:, _is_flat(x)], 1) ** 2 for x in (odd, even))
    powers = np.where(_EVEN, by_odd.mean(axis=1), by_even.mean(axis=1))

    # The lowest frequencies hold the picture's shading, so they follow the trend of the next.
    second, fourth = (powers[:, x == _RING].mean(axis=1, keepdims=True) for x in (2, 4))
    trend = second * np.cbrt(np.maximum(second / (fourth + 1e-300), 1))
    powers = np.minimum(powers, np.where(_LOW, trend, np.inf))
    is_camera = _looks_like_a_camera(powers)
    if is_camera:
        powers = np.minimum(powers, _STEEPEST**2 * powers[-1, _RING == 4].mean())
        # A camera leaves least noise where the picture is flattest. Hue has little detail, so
        # there a typical patch shows the typical noise.
        hue = np.sum(np.tensordot(axes.T[:-1], spectra[..., _CENTRAL], 1) ** 2, axis=(0, 2))
        powers *= np.clip(np.median(hue) / powers[:-1, _CENTRAL].sum(), 1, _UNEVEN**2)
    white = np.sqrt(powers[:, _TOP].mean(axis=1, keepdims=True))
    doubts = _TEXTURED_IN_CAMERA if is_camera else _TEXTURED
    belief = np.interp(_texture_ratio(even, odd), doubts, [1, 0])
    return axes, white + belief * (np.sqrt(powers) - white)


def _looks_like_a_camera(powers: np.ndarray) -> bool:
    """Whether this is the noise of a colour camera, which is uneven and so passes for texture.

    Interpolating a sensor's colours cuts off its high frequencies, where texture falls off slowly.
    And each colour has noise of its own, where a soft texture is shades of one or two.
    """
    fourth, sixth = (powers[:, x == _RING].mean() for x in (4, 6))
    coarse = powers[:, _RING == 2].mean(axis=1)
    is_coloured = len(powers) > 1 and coarse[-1] < _COLOURLESS**2 * coarse[0]
    return bool(is_coloured and fourth > _CUT_OFF**2 * sixth)


def _is_correlated(spectra: np.ndarray) -> bool:
    powers = _noise_spectra(spectra)[1] ** 2
    return bool(powers[:, _CENTRAL].mean() > _CORRELATED**2 * powers[:, _TOP].mean())


def _texture_ratio(one: np.ndarray, other: np.ndarray) -> float:
    """The amplitude of the next flattest patches over that of the flattest: 1 for pure noise.

    The arguments are each patch's energy at two separate sets of frequencies.
    """
    ranked = one[np.argsort(other)] + other[np.argsort(one)]
    few = int(_FLATTEST * len(ranked))
    return float(np.sqrt(ranked[few : 3 * few].mean() / (ranked[:few].mean() + 1e-300)))
