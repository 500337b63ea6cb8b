"""The geometry of a tracked box: its pose, and the cells into which it is divided.

Points and steps in a frame are complex numbers, x + iy, so that turning one is a product.
"""

import cmath
import math
from dataclasses import dataclass, replace

from kernspace.tracking.boxes import Box

CONTEXT = 1.15  # the cells cover this much more than the box, so that they hold its outline
SMALLEST_SIDE = 4  # pixels

_FEWEST_CELLS, _MOST_CELLS = 8, 14  # along the side of a square box
_SMALLEST_CELL = 1.5  # pixels


@dataclass(frozen=True)
class Pose:
    """Where the object is, and how it has grown, turned and stretched since the first frame."""

    x: float
    y: float
    scale: float = 1.0
    angle: float = 0.0
    stretch: float = 1.0
    """The width is multiplied by it, and the height divided."""

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    def at(self, centre: complex) -> "Pose":
        return Pose(float(centre.real), float(centre.imag), self.scale, self.angle, self.stretch)

    def changed(self, growth: float = 0.0, turn: float = 0.0, widening: float = 0.0) -> "Pose":
        """With these added to the log of the scale, the angle and the log of the stretch."""
        scale, stretch = self.scale * math.exp(growth), self.stretch * math.exp(widening)
        return Pose(self.x, self.y, scale, self.angle + turn, stretch)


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
        side = CONTEXT * math.sqrt(box.w * box.h) / _SMALLEST_CELL
        side = min(max(side, _FEWEST_CELLS), _MOST_CELLS)
        stretch = min(max(math.sqrt(box.w / box.h), 1 / 2), 2)
        return cls(box.w, box.h, 2 * round(side / stretch / 2), 2 * round(side * stretch / 2))

    def coarsened(self, side: int) -> "Grid":
        """The same box in about `side` x `side` cells, if it has more."""
        factor = min(side / math.sqrt(self.n_rows * self.n_columns), 1)
        n_rows, n_columns = (max(round(n * factor), 2) for n in (self.n_rows, self.n_columns))
        return replace(self, n_rows=n_rows, n_columns=n_columns)

    def sides(self, pose: Pose) -> tuple[float, float]:
        """The object's own width and height, in pixels."""
        return self.width * pose.scale * pose.stretch, self.height * pose.scale / pose.stretch

    def size(self, pose: Pose) -> float:
        """The side of a square of the object's area, in pixels."""
        return math.sqrt(self.width * self.height) * pose.scale

    def box(self, pose: Pose) -> Box:
        """The upright box around an ellipse with the object's sides and angle."""
        (width, height), cos, sin = self.sides(pose), math.cos(pose.angle), math.sin(pose.angle)
        w, h = math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)
        return Box(pose.x - w / 2, pose.y - h / 2, w, h)

    def share_outside(self, pose: Pose, shape: tuple[int, ...]) -> float:
        """Of the box's area, beyond the edges of a frame of this shape."""
        (x, y, w, h), (height, width) = self.box(pose), shape
        across, down = min(x + w, width) - max(x, 0), min(y + h, height) - max(y, 0)
        return 1 - max(across, 0) * max(down, 0) / (w * h)

    def steps(self, pose: Pose) -> tuple[complex, complex]:
        """The moves by one cell across and by one cell down, in pixels."""
        (width, height), turn = self.sides(pose), cmath.rect(CONTEXT, pose.angle)
        return turn * width / self.n_columns, 1j * turn * height / self.n_rows

    def confined(self, pose: Pose, shape: tuple[int, ...]) -> Pose:
        """With its centre in a frame of this shape, and sides from a few pixels to twice its."""
        height, width = shape
        w, h = self.sides(pose)
        w, h = min(max(w, SMALLEST_SIDE), 2 * width), min(max(h, SMALLEST_SIDE), 2 * height)
        across, down = w / self.width, h / self.height
        x, y = min(max(pose.x, 0.0), float(width)), min(max(pose.y, 0.0), float(height))
        return Pose(x, y, math.sqrt(across * down), pose.angle, math.sqrt(across / down))
