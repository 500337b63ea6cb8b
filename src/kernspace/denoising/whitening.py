"""A model of an image's noise, and the change of variables that makes that noise white."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dctn, idctn

_CALIBRATION_PIXELS = 2**18
# The least amplitude that is assumed, as a share of the strongest. Whitening by more spreads edges
# into ringing, and a colour camera sharpens the noise beside edges, where it cannot be measured.
_FAINTEST_IN_GREY, _FAINTEST_IN_COLOUR = 0.2, 0.75
_HUE_MARGIN = 1.6  # colour blotches are wider than a patch, so they measure too low


@dataclass(frozen=True, eq=False)
class BrightnessCurve:
    """The standard deviation of one channel's noise at some levels of brightness."""

    levels: np.ndarray
    """Ascending, from the channel's least value to its greatest."""
    deviations: np.ndarray

    @classmethod
    def constant(cls, deviation: float, low: float, high: float) -> "BrightnessCurve":
        return cls(np.array([low, high]), np.full(2, deviation))

    @property
    def is_constant(self) -> bool:
        return not np.ptp(self.deviations)

    def at(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.levels, self.deviations)

    def stabilised(self, values: np.ndarray) -> np.ndarray:
        """The integral of 1 / deviation up to each value, which has noise of one size."""
        if self.is_constant:
            return (values - self.levels[0]) / self.deviations[0]
        return np.interp(values, self.levels, self._integrals)

    def restored(self, stabilised: np.ndarray, noisy: np.ndarray) -> np.ndarray:
        """The brightness that a denoised, stabilised channel stands for.

        The plain inverse is biased: the mean of a square root is below the root of the mean. So
        what the curve's bend does to the `noisy` values is measured at each level and added back.
        """
        if self.is_constant:
            return stabilised * self.deviations[0] + self.levels[0]
        knots, some = self._integrals, np.s_[:: noisy.size // _CALIBRATION_PIXELS + 1]
        after, before = stabilised[some].ravel(), noisy[some].ravel()
        slopes = np.interp(after, knots, self.deviations)
        linear = np.interp(after, knots, self.levels) + slopes * (self.stabilised(before) - after)
        nearest = np.rint(np.interp(after, knots, np.arange(len(knots)))).astype(int)
        counts = np.bincount(nearest, minlength=len(knots))
        bias = np.bincount(nearest, before - linear, len(knots)) / (counts + 10)
        return np.interp(stabilised, knots, self.levels + bias)

    @property
    def _integrals(self) -> np.ndarray:
        steps = 2 * np.diff(self.levels) / (self.deviations[1:] + self.deviations[:-1])
        return np.r_[0.0, np.cumsum(steps)]


@dataclass(frozen=True, eq=False)
class ImageNoise:
    """Noise that grows with brightness, and is correlated between colours and between pixels."""

    curves: list[BrightnessCurve]
    """One for each channel."""
    colours: np.ndarray
    """Channels x channels: the colours of the noise's uncorrelated parts, the strongest last."""
    spectra: np.ndarray | None = None
    """Frequencies down x across x parts: the amplitudes. None if pixels are unrelated."""

    @classmethod
    def white(cls, deviations: np.ndarray, image: np.ndarray) -> "ImageNoise":
        curves = [
            BrightnessCurve.constant(x, *limits)
            for x, limits in zip(deviations, channel_ranges(image), strict=True)
        ]
        return cls(curves, np.eye(len(curves)))

    @property
    def varies(self) -> bool:
        """Whether the noise's size depends on brightness."""
        return not all(curve.is_constant for curve in self.curves)

    def deviations(self, image: np.ndarray) -> np.ndarray:
        """Each channel's standard deviation, as the root mean square over the image."""
        some = image[:: image.size // _CALIBRATION_PIXELS + 1]
        powers = 1.0 if self.spectra is None else np.mean(self.spectra**2, axis=(0, 1))[:, None]
        stabilised = np.sum(powers * self.colours**2, axis=0)
        scales = [np.mean(curve.at(some[..., at]) ** 2) for at, curve in enumerate(self.curves)]
        return np.sqrt(stabilised * scales)

    def whitened(self, image: np.ndarray) -> np.ndarray:
        """The image (height, width, channels) with white noise of variance 1, in float32."""
        stabilised = np.empty(image.shape, np.float32)
        for at, curve in enumerate(self.curves):
            stabilised[..., at] = curve.stabilised(image[..., at])
        return self._filtered(stabilised @ np.linalg.inv(self.colours).astype(np.float32), -1)

    def moved(self, image: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The image after its whitened form has moved by `moves`, within its range and type."""
        moves = self._filtered(moves, 1) @ self.colours.astype(np.float32)
        result = np.empty_like(image)
        for at, curve in enumerate(self.curves):
            noisy = image[..., at]
            values = curve.restored(curve.stabilised(noisy) + moves[..., at], noisy)
            np.clip(values, curve.levels[0], curve.levels[-1], out=values)
            result[..., at] = values if image.dtype.kind == "f" else np.rint(values)
        return result

    def _filtered(self, parts: np.ndarray, power: int) -> np.ndarray:
        """Multiply each frequency by this power of the noise's amplitude, in place."""
        if self.spectra is None:
            return parts
        faintest = _FAINTEST_IN_GREY if len(self.colours) == 1 else _FAINTEST_IN_COLOUR
        spectra = np.maximum(self.spectra, faintest * self.spectra.max()).astype(np.float32)
        spectra[..., :-1] *= _HUE_MARGIN
        down, across = (_interpolation(len(self.spectra), n) for n in parts.shape[:2])
        for at in range(parts.shape[2]):
            amplitudes = down @ spectra[..., at] @ across.T
            parts[..., at] = idctn(dctn(parts[..., at]) * amplitudes**power)
        return parts


def channel_ranges(image: np.ndarray) -> np.ndarray:
    """Channels x 2: the least and the greatest value."""
    lines = image.min(axis=0), image.max(axis=0)  # NumPy is slow across a few channels
    return np.column_stack([lines[0].min(axis=0), lines[1].max(axis=0)]).astype(np.float64)


def _interpolation(few: int, many: int) -> np.ndarray:
    """Many x few: from the cosine frequencies of `few` points to those of `many`."""
    places = np.minimum(np.arange(many) * few / many, few - 1)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(few)), 0).astype(np.float32)
