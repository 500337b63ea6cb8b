"""Views: what part of a frame looks like, as a unit vector that ignores brightness and contrast."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kernspace.tracking.grid import CONTEXT, Grid, Pose

COLOUR_LEVELS = 15  # on each of three axes; odd, so that grey lies in the middle of a bin

_SAMPLES = 3  # along the side of a cell
_DIRECTIONS = 8
_COLOUR_SHARE = 0.15  # of a view's squared length; edges have the rest
_TAPER = 0.4  # the power of the sine that weights the cells
_WILD_RANGE = 12  # standard deviations of the frame; a window with a wider one may have dead pixels
_EXPOSURE_SAMPLES = 24  # along each side of the frame


@dataclass(frozen=True, eq=False)
class VideoFrame:
    pixels: np.ndarray
    """Of shape (height, width, 3)."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:2]

    @cached_property
    def exposure(self) -> tuple[float, float]:
        """The mean and the standard deviation of a sparse sample of the pixels."""
        down, across = (max(side // _EXPOSURE_SAMPLES, 1) for side in self.shape)
        sample = self.pixels[::down, ::across].astype(np.float64)
        sample = np.sort(sample[np.isfinite(sample)])
        # Thermal cameras have dead pixels, far outside the scene's range.
        sample = sample[len(sample) // 100 : len(sample) - len(sample) // 100]
        return (float(sample.mean()), float(sample.std())) if len(sample) else (0.0, 0.0)


class SearchWindow:
    """The part of a frame under a box and under its shifts by up to `reach` cells each way.

    Every result has an entry for each shift, in reading order.
    """

    def __init__(self, frame: VideoFrame, grid: Grid, pose: Pose, reach: int = 0) -> None:
        from kernspace.tracking import loops  # numba is slow to import

        self.frame, self.grid, self.pose, self.reach = frame, grid, pose, reach
        height, width = (len(sample_positions(n, reach)) for n in (grid.n_rows, grid.n_columns))
        across, down = (step / _SAMPLES for step in grid.steps(pose))
        origin = pose.centre - (width - 1) / 2 * across - (height - 1) / 2 * down
        self.image = image = np.empty((3, height, width), np.float32)
        loops.resample(frame.pixels, origin, across, down, image)
        low, high = float(image.min()), float(image.max())
        if not math.isfinite(high - low):
            raise ValueError(_bad_pixel(frame.pixels))
        if high - low > _WILD_RANGE * frame.exposure[1]:
            low, high = _clip_outliers(image, low, high)
        self._darkest, self._range = low, high - low
        image -= self._darkest
        image /= self._range or 1.0

    @cached_property
    def views(self) -> np.ndarray:
        """Of shape (shifts, features): each cell's edges, then each cell's colour."""
        from kernspace.tracking import loops

        cells = loops.pool_cells(self.image, _SAMPLES, _DIRECTIONS)
        edges, colours = loops.even_contrast(cells, _DIRECTIONS)
        for_edges, for_colours = _tapers(self.grid.n_rows, self.grid.n_columns)
        views = np.empty(((2 * self.reach + 1) ** 2, n_features(self.grid)), np.float32)
        loops.cut_windows(edges, for_edges, math.sqrt(1 - _COLOUR_SHARE), views, 0)
        loops.cut_windows(colours, for_colours, math.sqrt(_COLOUR_SHARE), views, for_edges.size)
        return views

    @cached_property
    def colour_bins(self) -> np.ndarray:
        """The bin of each sample's colour, relative to the frame's exposure."""
        from kernspace.tracking import loops

        mean, spread = self.frame.exposure
        # The sparse sample can miss the only thing in an empty frame.
        spread = max(spread, self._range / 100, abs(self._darkest - mean) / 100) or 1.0
        gain, offset = self._range / spread, (self._darkest - mean) / spread
        return loops.bin_colours(self.image, np.float32(gain), np.float32(offset), COLOUR_LEVELS)

    @cached_property
    def centres(self) -> np.ndarray:
        """The box's centre in the frame."""
        across, down = self.grid.steps(self.pose)
        shifts = np.arange(-self.reach, self.reach + 1)
        return (self.pose.centre + np.add.outer(shifts * down, shifts * across)).ravel()


def n_features(grid: Grid) -> int:
    return grid.n_rows * grid.n_columns * (_DIRECTIONS + 3)


@cache
def sample_positions(n_cells: int, reach: int) -> np.ndarray:
    """Along one axis of a window, in box sides from its middle."""
    count = (n_cells + 2 * reach + 3) * _SAMPLES + 2
    return (np.arange(count) - (count - 1) / 2) * CONTEXT / (n_cells * _SAMPLES)


def coarsened_views(views: np.ndarray, grid: Grid, coarse: Grid) -> np.ndarray:
    """Nearly the same views as the coarse grid would have taken."""
    n_cells = grid.n_rows * grid.n_columns
    pooling = _pooling((grid.n_rows, coarse.n_rows), (grid.n_columns, coarse.n_columns))
    parts = (x.reshape(len(x), n_cells, -1) for x in np.split(views, [n_cells * _DIRECTIONS], 1))
    pooled = np.hstack([(pooling @ x).reshape(len(x), -1) for x in parts])
    return pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-9)


@cache
def _pooling(n_rows: tuple[int, int], n_columns: tuple[int, int]) -> np.ndarray:
    """The share of each fine cell that lies in each coarse cell. Counts are (fine, coarse)."""

    def shares(n_fine: int, n_coarse: int) -> np.ndarray:
        edges = np.linspace(0, n_fine, n_coarse + 1, dtype=np.float32)[:, None]
        return np.diff((edges - np.arange(n_fine, dtype=np.float32)).clip(0, 1), axis=0)

    return np.kron(shares(*n_rows), shares(*n_columns))


@cache
def _tapers(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights for the edges and the colours: cells near the rim are often background."""
    down, across = (np.sin(np.pi * (np.arange(n) + 0.5) / n) ** _TAPER for n in (n_rows, n_columns))
    taper = np.outer(down, across).astype(np.float32)[..., None]
    return taper.repeat(_DIRECTIONS, axis=2), taper.repeat(3, axis=2)


def _clip_outliers(image: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """Clip a few far samples, whose edges would outweigh all others. Returns the new range."""
    sample = np.sort(image[:, ::2, ::2], axis=None)
    lower, upper = sample[[len(sample) // 25, -1 - len(sample) // 25]].tolist()
    if upper > lower:
        low, high = max(low, lower - (upper - lower) / 2), min(high, upper + (upper - lower) / 2)
        image.clip(low, high, out=image)
    return low, high


def _bad_pixel(frame: np.ndarray) -> str:
    row, column, channel = np.unravel_index(np.abs(frame).argmax(), frame.shape)
    return f"The frame has the value {frame[row, column, channel]} at row {row}, column {column}."
