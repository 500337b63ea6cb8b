"""Figures of classifiers and of the subspace map."""

import re
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from sklearn.utils.extmath import randomized_svd

from kernspace.base.axes import axes_or_new, literal
from kernspace.base.estimator import Estimator
from kernspace.core.arrays import dense, to_host
from kernspace.core.subspace_map import lattice
from kernspace.rows.blocks import ArrayRows

__all__ = ["clusters", "confusion", "decision_regions", "unit_map"]

_GRID_POINTS = 300
_MOST_LEGEND_ENTRIES = 12
_MOST_NAMED_CLASSES = 40


def decision_regions(model: Any, X: Any, labels: Any = None, ax: Axes | None = None) -> Axes:
    """What a classifier or a map of two columns predicts over the plane, under the rows X."""
    points = _points(X)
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
    classes, codes = _numbered(np.concatenate([answers[: len(grid)], shown]))
    image = _colours(len(classes))[codes[: len(grid)]].reshape(_GRID_POINTS, _GRID_POINTS, -1)
    extent = (low[0], high[0], low[1], high[1])
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", alpha=0.22)
    _scatter(ax, points, codes[len(grid) :], classes)
    across, up = ("x0", "x1") if names is None else map(literal, names)
    ax.set(xlabel=across, ylabel=up, title="Decision regions")
    return ax


def confusion(truth: Any, predicted: Any, ax: Axes | None = None) -> Axes:
    """How many rows of each class got each label, shaded by their share of the class."""
    ax = axes_or_new(ax)
    classes, codes = _numbered(np.concatenate([truth, predicted]))
    counts = np.zeros((len(classes), len(classes)), dtype=np.int32)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MOST_NAMED_CLASSES:
        names, size = [_short(name) for name in classes], min(10, 170 / len(classes))
        turn = 90 if max(map(len, names)) * len(names) > 36 else 0
        ax.set_xticks(range(len(names)), names, rotation=turn, fontsize=size)
        ax.set_yticks(range(len(names)), names, fontsize=size)
        for row, column in np.argwhere(counts):
            ink = "white" if shares[row, column] > 0.4 else "black"
            text = str(counts[row, column])
            ax.text(column, row, text, ha="center", va="center", color=ink, size=0.85 * size)
    title = f"{counts.trace() / counts.sum():.1%} of {counts.sum():,} rows correct"
    ax.set(xlabel="predicted", ylabel="true", title=title)
    return ax


def unit_map(model: Any, X: Any, units: Any = None, ax: Axes | None = None) -> Axes:
    """A map's chain or grid. Each unit shows its number or class, and the rows of X it wins.

    `units` is each row's unit, such as `labels_` after a fit with groups; by default its nearest.
    """
    ax, places = axes_or_new(ax), lattice(model.shape_)[:, ::-1]
    counts = np.bincount(_won(model, X, units), minlength=len(places))
    names = getattr(model, "unit_labels_", np.arange(len(places)))
    classes, codes = _numbered(names)
    links = np.argwhere(np.triu(np.abs(places[:, None] - places).sum(axis=2) == 1))
    ax.add_collection(LineCollection(list(places[links]), colors="0.75", zorder=0))
    diameter = min(200 / max(model.shape_), 56)
    areas = diameter**2 * (0.1 + 0.9 * counts / counts.max())
    ax.scatter(places[:, 0], places[:, 1], s=areas, c=0.45 + 0.55 * _colours(len(classes))[codes])
    if max(model.shape_) <= 12:
        for (across, down), name, count in zip(places, names, counts, strict=True):
            text, size = f"{_short(name)}\n({count:,})", min(9, diameter / 3.2)
            ax.text(across, down, text, ha="center", va="center", size=size)
    down, across = model.shape_
    ax.set(xlim=(-0.5, across - 0.5), ylim=(down - 0.5, -0.5), title="Units (rows won)")
    ax.set_axis_off()
    return ax


def clusters(model: Any, X: Any, units: Any = None, ax: Axes | None = None) -> Axes:
    """The rows of X by unit: as decision regions, or else on their two main linear axes.

    `units` is as for `unit_map`.
    """
    points = _points(X)
    if points.shape[1] == 2:
        return decision_regions(model, X, units, ax=ax)
    ax, won = axes_or_new(ax), _won(model, ArrayRows(points), units)
    points = model._scaler(points)
    points = points - points.mean(axis=0)
    if points.shape[1] == 1:
        points, titles = np.column_stack([np.arange(len(points)), points]), ("row", "value")
    else:
        points = points @ randomized_svd(points, 2, random_state=0)[2].T
        titles = ("linear component 1", "linear component 2")
    _scatter(ax, points, won, np.arange(np.prod(model.shape_)))
    ax.set(xlabel=titles[0], ylabel=titles[1], title="Rows by unit")
    return ax


def _points(X: Any) -> np.ndarray:
    return np.asarray(dense(to_host(X)), dtype=np.float64)


def _won(model: Any, X: Any, units: Any) -> np.ndarray:
    return np.asarray(model.transform(X)).argmin(axis=1) if units is None else np.asarray(units)


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, with "2" before "10", and each label's position among them."""
    classes, codes = np.unique(labels, return_inverse=True)
    if not isinstance(classes[0], str):
        return classes, codes
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in classes]
    order = np.argsort(padded, kind="stable")
    return classes[order], np.argsort(order)[codes]


def _scatter(ax: Axes, points: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> None:
    colours, size = _colours(len(classes)), np.clip(4000 / len(points), 2, 20)
    ax.scatter(points[:, 0], points[:, 1], c=colours[codes], s=size, lw=0)
    if len(classes) <= _MOST_LEGEND_ENTRIES:
        dots = [ax.scatter([], [], color=colour, s=30) for colour in colours]
        names = [_short(name) for name in classes]
        where: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        ax.legend(dots, names, frameon=False, handletextpad=0, **where)


def _colours(count: int) -> np.ndarray:
    if count > 20:
        return colormaps["turbo"](np.linspace(0, 1, count))[:, :3]
    return colormaps["tab10" if count <= 10 else "tab20"](np.arange(count))[:, :3]


def _short(name: object) -> str:
    text = str(name)
    return literal(text if len(text) <= 20 else f"{text[:19]}…")
