"""Boxes, and how well two runs of them agree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

PRECISION_PIXELS = 20


class Box(NamedTuple):
    """A rectangle in pixels: its top-left corner, counted from 0, and its width and height."""

    x: float
    y: float
    w: float
    h: float


def overlap(boxes: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """Intersection over union for each pair of (x, y, w, h) boxes."""
    (corner, size), (true_corner, true_size) = _corners_and_sizes(boxes), _corners_and_sizes(truth)
    sides = np.minimum(corner + size, true_corner + true_size) - np.maximum(corner, true_corner)
    shared = sides.clip(min=0).prod(axis=-1)
    return shared / (size.prod(axis=-1) + true_size.prod(axis=-1) - shared)


def centre_error(boxes: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """The distance between the centres, in pixels, for each pair of (x, y, w, h) boxes."""
    (corner, size), (true_corner, true_size) = _corners_and_sizes(boxes), _corners_and_sizes(truth)
    return np.linalg.norm(corner - true_corner + (size - true_size) / 2, axis=-1)


def precision(boxes: ArrayLike, truth: ArrayLike) -> float:
    """The share of boxes whose centre is within 20 pixels of the true one."""
    return float((centre_error(boxes, truth) <= PRECISION_PIXELS).mean())


def _corners_and_sizes(boxes: ArrayLike) -> list[np.ndarray]:
    return np.split(np.asarray(boxes, dtype=np.float64), 2, axis=-1)
