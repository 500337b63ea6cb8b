"""Boxes, and how well two runs of them agree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

PRECISION_PIXELS = 20


class Box(NamedTuple):
    """An upright rectangle, in pixels.

    Attributes
    ----------
    x, y : float
        The top-left corner, counted from 0.
    w, h : float
        The width and the height.

    Examples
    --------
    >>> box = Box(10, 20, 30, 40)
    >>> box.x + box.w
    40
    """

    x: float
    y: float
    w: float
    h: float


def overlap(boxes: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """The area that each box shares with its true box, divided by the area of their union.

    Parameters
    ----------
    boxes, truth : array of shape (n_boxes, 4) or (4,)
        Boxes as (x, y, w, h). A single box is compared with each box of the other argument.

    Returns
    -------
    ndarray of shape (n_boxes,)
        From 0 for boxes that do not touch to 1 for equal boxes.

    Examples
    --------
    >>> overlap([(0, 0, 4, 4), (0, 0, 4, 2)], (0, 0, 4, 4))
    array([1. , 0.5])
    """
    (corner, size), (true_corner, true_size) = _corners_and_sizes(boxes), _corners_and_sizes(truth)
    sides = np.minimum(corner + size, true_corner + true_size) - np.maximum(corner, true_corner)
    shared = sides.clip(min=0).prod(axis=-1)
    return shared / (size.prod(axis=-1) + true_size.prod(axis=-1) - shared)


def centre_error(boxes: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """The distance from the centre of each box to the centre of its true box.

    Parameters
    ----------
    boxes, truth : array of shape (n_boxes, 4) or (4,)
        Boxes as (x, y, w, h). A single box is compared with each box of the other argument.

    Returns
    -------
    ndarray of shape (n_boxes,)
        Distances in pixels.

    Examples
    --------
    >>> centre_error([(0, 0, 4, 4), (3, 4, 4, 4)], (0, 0, 4, 4))
    array([0., 5.])
    """
    (corner, size), (true_corner, true_size) = _corners_and_sizes(boxes), _corners_and_sizes(truth)
    return np.linalg.norm(corner - true_corner + (size - true_size) / 2, axis=-1)


def precision(boxes: ArrayLike, truth: ArrayLike) -> float:
    """The share of boxes whose centre is within 20 pixels of the true one.

    Parameters
    ----------
    boxes, truth : array of shape (n_boxes, 4) or (4,)
        Boxes as (x, y, w, h). A single box is compared with each box of the other argument.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> precision([(0, 0, 4, 4), (30, 40, 4, 4)], (0, 0, 4, 4))
    0.5
    """
    return float((centre_error(boxes, truth) <= PRECISION_PIXELS).mean())


def _corners_and_sizes(boxes: ArrayLike) -> list[np.ndarray]:
    return np.split(np.asarray(boxes, dtype=np.float64), 2, axis=-1)
