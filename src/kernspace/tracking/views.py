"""Views: what a part of a frame looks like, as a unit vector that ignores brightness and contrast.

Points and steps in a frame are complex numbers, x + iy, so that turning one is a product.
"""

import cmath
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.tracking.boxes import Box

_CONTEXT = 1.15  # a view is this much wider than the box, so that it holds the outline
_FEWEST_CELLS, _MOST_CELLS = 8, 14  # along the side of a square view
_SMALLEST_CELL = 1.5  # pixels
_SAMPLES = 3  # along the side of a cell
_DIRECTIONS = 8
_COLOUR_SHARE = 0.15  # of a view's squared length; edges have the rest
_TAPER = 0.4


@dataclass(frozen=True)
class Pose:
    """Where the object is, and how it has grown and turned since the first frame."""

    x: float
    y: float
    scale: float = 1.0
    angle: float = 0.0

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    def at(self, centre: complex) -> "Pose":
        return Pose(float(centre.real), float(centre.imag), self.scale, self.angle)

    def changed(self, growth: float = 0.0, turn: float = 0.0) -> "Pose":
        return Pose(self.x, self.y, self.scale * math.exp(growth), self.angle + turn)


@dataclass(frozen=True)
class Grid:
    """The cells into which a box of this first size is divided."""

    width: float
    height: float
    n_rows: int
    n_columns: int

    @classmethod
    def of(cls, box: Box) -> "Grid":
        """Nearly square cells, an even number each way."""
        side = _CONTEXT * math.sqrt(box.w * box.h) / _SMALLEST_CELL
        side = min(max(side, _FEWEST_CELLS), _MOST_CELLS)
        stretch = min(max(math.sqrt(box.w / box.h), 1 / 2), 2)
        return cls(box.w, box.h, 2 * round(side / stretch / 2), 2 * round(side * stretch / 2))

    @cached_property
    def coarse(self) -> "Grid":
        """With cells twice as large, for searching large areas."""
        return replace(self, n_rows=self.n_rows // 2, n_columns=self.n_columns // 2)

    def box(self, pose: Pose) -> Box:
        w, h = self.width * pose.scale, self.height * pose.scale
        return Box(pose.x - w / 2, pose.y - h / 2, w, h)

    def step(self, pose: Pose, across: float, down: float) -> complex:
        """A move by so many cells, in pixels."""
        upright = complex(across * self.width / self.n_columns, down * self.height / self.n_rows)
        return upright * cmath.rect(_CONTEXT * pose.scale, pose.angle)

    def view(self, frame: np.ndarray, pose: Pose) -> np.ndarray:
        return self.views(frame, pose, 0)[0]

    def views(self, frame: np.ndarray, pose: Pose, reach: int) -> np.ndarray:
        """The view at each shift of up to `reach` cells, in reading order, one to a row."""
        from kernspace.tracking import loops  # numba is slow to import

        image = self.image(frame, pose, reach)
        cells = loops.pool_cells(image, _SAMPLES, _DIRECTIONS)
        edges, colours = loops.even_contrast(cells, _DIRECTIONS)
        for_edges, for_colours = self._tapers
        views = np.empty(((2 * reach + 1) ** 2, for_edges.size + for_colours.size), np.float32)
        loops.cut_windows(edges, for_edges, math.sqrt(1 - _COLOUR_SHARE), views, 0)
        loops.cut_windows(colours, for_colours, math.sqrt(_COLOUR_SHARE), views, for_edges.size)
        return views

    def image(self, frame: np.ndarray, pose: Pose, reach: int) -> np.ndarray:
        """The samples under the cells and their margin, scaled to a range of 1."""
        from kernspace.tracking import loops

        height, width = (
            (count + 2 * reach + 3) * _SAMPLES + 2 for count in (self.n_rows, self.n_columns)
        )
        across, down = self.step(pose, 1 / _SAMPLES, 0), self.step(pose, 0, 1 / _SAMPLES)
        origin = pose.centre - (width - 1) / 2 * across - (height - 1) / 2 * down
        image = np.empty((height, width, 3), np.float32)
        loops.resample(frame, origin, across, down, image)
        darkest, brightest = float(image.min()), float(image.max())
        if not math.isfinite(brightest - darkest):
            raise ValueError(_bad_pixel(frame))
        image -= darkest
        image /= brightest - darkest or 1.0
        return image

    def coarsened(self, views: np.ndarray) -> np.ndarray:
        """Nearly the same views as the coarse grid would have taken."""
        shape = len(views), self.n_rows // 2, 2, self.n_columns // 2, 2, -1
        blocks = np.split(views, [self._tapers[0].size], axis=1)
        pooled = np.hstack([x.reshape(shape).sum((2, 4)).reshape(len(views), -1) for x in blocks])
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    def best_half(self, view: np.ndarray, other: np.ndarray) -> float:
        """The highest correlation of two views' edges over the top, bottom, left or right half."""
        taper = self._tapers[0]
        both = np.array([view, other])[:, : taper.size].reshape(2, *taper.shape) / taper
        halves = [x.reshape(2, -1) for axis in (1, 2) for x in np.split(both, 2, axis)]
        return max((np.corrcoef(x)[0, 1] for x in halves if x.std(axis=1).min() > 1e-6), default=0)

    @cached_property
    def _tapers(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights for the edges and the colours: cells near the rim are often background."""
        down, across = (
            np.sin(np.pi * (np.arange(count) + 0.5) / count) ** _TAPER
            for count in (self.n_rows, self.n_columns)
        )
        taper = np.outer(down, across).astype(np.float32)[..., None]
        return taper.repeat(_DIRECTIONS, axis=2), taper.repeat(3, axis=2)


def _bad_pixel(frame: np.ndarray) -> str:
    row, column, channel = np.unravel_index(np.abs(frame).argmax(), frame.shape)
    return f"The frame has the value {frame[row, column, channel]} at row {row}, column {column}."
