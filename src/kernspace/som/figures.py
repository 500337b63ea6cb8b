"""Figures of the subspace map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from sklearn.utils.extmath import randomized_svd

from kernspace.base.axes import axes_or_new
from kernspace.base.class_figures import (
    as_points,
    class_colours,
    decision_regions,
    numbered,
    scatter_classes,
    short_name,
)
from kernspace.core.subspace_map import lattice
from kernspace.rows.in_memory import ArrayRows


def unit_map(model: Any, X: Any, units: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a map's chain or grid, with each unit's number or class and how many rows it wins.

    Parameters
    ----------
    model : SubspaceSOM or SubspaceSOMClassifier
        A fitted map.
    X : array-like of shape (n_rows, n_columns)
        The rows.
    units : array-like of shape (n_rows,), default=None
        Each row's unit, such as `labels_` after a fit with groups. By default its nearest.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernspace import SubspaceSOM, plot
    >>> X = load_iris().data
    >>> ax = plot.unit_map(SubspaceSOM((2, 3)).fit(X), X)
    """
    ax, places = axes_or_new(ax), lattice(model.shape_)[:, ::-1]
    counts = np.bincount(_units_of_rows(model, X, units), minlength=len(places))
    names = getattr(model, "unit_labels_", np.arange(len(places)))
    classes, codes = numbered(names)
    links = np.argwhere(np.triu(np.abs(places[:, None] - places).sum(axis=2) == 1))
    ax.add_collection(LineCollection(list(places[links]), colors="0.75", zorder=0))
    diameter = min(200 / max(model.shape_), 56)
    areas = diameter**2 * (0.1 + 0.9 * counts / counts.max())
    ax.scatter(
        places[:, 0], places[:, 1], s=areas, c=0.45 + 0.55 * class_colours(len(classes))[codes]
    )
    if max(model.shape_) <= 12:
        for (across, down), name, count in zip(places, names, counts, strict=True):
            text, size = f"{short_name(name)}\n({count:,})", min(9, diameter / 3.2)
            ax.text(across, down, text, ha="center", va="center", size=size)
    down, across = model.shape_
    ax.set(xlim=(-0.5, across - 0.5), ylim=(down - 0.5, -0.5), title="Units (rows won)")
    ax.set_axis_off()
    return ax


def clusters(model: Any, X: Any, units: Any = None, ax: Axes | None = None) -> Axes:
    """Draw rows by unit: over decision regions, or on their two main linear axes if wider.

    Parameters
    ----------
    model : SubspaceSOM or SubspaceSOMClassifier
        A fitted map.
    X : array-like of shape (n_rows, n_columns)
        The rows.
    units : array-like of shape (n_rows,), default=None
        Each row's unit, such as `labels_` after a fit with groups. By default its nearest.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernspace import SubspaceSOM, plot
    >>> X = load_iris().data
    >>> ax = plot.clusters(SubspaceSOM(3).fit(X), X)
    """
    rows = model._rows(X) if model._encoder else ArrayRows(as_points(X))
    if (points := rows.whole()).shape[1] == 2 and not model._encoder:
        return decision_regions(model, X, units, ax=ax)
    ax, won = axes_or_new(ax), _units_of_rows(model, rows, units)
    points = model._scaler(points)
    points = points - points.mean(axis=0)
    if points.shape[1] == 1:
        points, titles = np.column_stack([np.arange(len(points)), points]), ("row", "value")
    else:
        points = points @ randomized_svd(points, 2, random_state=0)[2].T
        titles = ("linear component 1", "linear component 2")
    scatter_classes(ax, points, won, np.arange(np.prod(model.shape_)))
    ax.set(xlabel=titles[0], ylabel=titles[1], title="Rows by unit")
    return ax


def _units_of_rows(model: Any, X: Any, units: Any) -> np.ndarray:
    return np.asarray(model.transform(X)).argmin(axis=1) if units is None else np.asarray(units)
