"""Drawing rows by class or by unit, for the figures of classifiers and of maps."""

import re
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from kernspace.base.axes import axes_or_new, literal
from kernspace.base.estimator import Estimator
from kernspace.core.arrays import dense, to_host
from kernspace.rows.in_memory import ArrayRows

_GRID_POINTS = 300
_MOST_LEGEND_ENTRIES = 12


def decision_regions(model: Any, X: Any, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw what a classifier or a map predicts over the plane, under some rows.

    Parameters
    ----------
    model : estimator
        A classifier or a map that was fitted on two columns.
    X : array-like of shape (n_rows, 2)
        The rows to draw. They also set the range of the axes.
    labels : array-like of shape (n_rows,), default=None
        The classes that colour the rows. By default they are the predicted ones.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from kernspace import KernelFDA, plot
    >>> X, y = make_moons(random_state=0)
    >>> ax = plot.decision_regions(KernelFDA().fit(X, y), X, y)
    """
    points = as_points(X)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"Decision regions need rows of two columns, not shape {points.shape}.")
    ax, names = axes_or_new(ax), getattr(model, "feature_names_in_", None)
    margins = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0) / 10, 1.0)
    low, high = points.min(axis=0) - margins, points.max(axis=0) + margins
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _GRID_POINTS).T), axis=-1).reshape(-1, 2)
    asked = np.concatenate([grid, points])
    is_ours = isinstance(model, Estimator)
    answers = model.predict(ArrayRows(asked) if is_ours else asked)
    shown = answers[len(grid) :] if labels is None else np.asarray(labels)
    classes, codes = numbered(np.concatenate([answers[: len(grid)], shown]))
    image = class_colours(len(classes))[codes[: len(grid)]].reshape(_GRID_POINTS, _GRID_POINTS, -1)
    extent = (low[0], high[0], low[1], high[1])
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", alpha=0.22)
    scatter_classes(ax, points, codes[len(grid) :], classes)
    across, up = ("x0", "x1") if names is None else map(literal, names)
    ax.set(xlabel=across, ylabel=up, title="Decision regions")
    return ax


def as_points(X: Any) -> np.ndarray:
    return np.asarray(dense(to_host(X)), dtype=np.float64)


def numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, with "2" before "10", and each label's position among them."""
    classes, codes = np.unique(labels, return_inverse=True)
    if not isinstance(classes[0], str):
        return classes, codes
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in classes]
    order = np.argsort(padded, kind="stable")
    return classes[order], np.argsort(order)[codes]


def scatter_classes(ax: Axes, points: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> None:
    colours, size = class_colours(len(classes)), np.clip(4000 / len(points), 2, 20)
    ax.scatter(points[:, 0], points[:, 1], c=colours[codes], s=size, lw=0)
    if len(classes) <= _MOST_LEGEND_ENTRIES:
        dots = [ax.scatter([], [], color=colour, s=30) for colour in colours]
        names = [short_name(name) for name in classes]
        where: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        ax.legend(dots, names, frameon=False, handletextpad=0, **where)


def class_colours(count: int) -> np.ndarray:
    if count > 20:
        return colormaps["turbo"](np.linspace(0, 1, count))[:, :3]
    return colormaps["tab10" if count <= 10 else "tab20"](np.arange(count))[:, :3]


def short_name(name: object) -> str:
    text = str(name)
    return literal(text if len(text) <= 20 else f"{text[:19]}…")
