"""Figures for following a model through a stream."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.lib.stride_tricks import sliding_window_view

from kernspace.base import checks
from kernspace.base.axes import axes_or_new, literal
from kernspace.core.arrays import dense, to_host
from kernspace.rows.in_memory import ArrayRows

__all__ = ["contours", "error_over_time"]

_GRID = 120
_MOST_DOTS = 2000
_MOST_POINTS = 2000


def contours(
    model: Any,
    X: Any,
    component: int = 0,
    columns: tuple[int | str, int | str] = (0, 1),
    limits: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one component's scores over a plane, with rows as dots and landmarks as crosses.

    Parameters
    ----------
    model : estimator
        A fitted `KernelPCA`, or any other model of principal components.
    X : table of shape (n_samples, n_features)
        The rows to show; at most 2,000 are drawn.
    component : int, default=0
        The component, counted from 0.
    columns : pair of int or str, default=(0, 1)
        The columns along the axes, by number or name. Any others are held at their medians.
    limits : ((left, right), (bottom, top)) or None, default=None
        The extent of the plane. None fits it to the rows.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernspace import KernelPCA, plot
    >>> X, species = load_iris(return_X_y=True)
    >>> ax = plot.contours(KernelPCA().fit(X), X, component=1, columns=(2, 3))
    """
    rows = dense(to_host(model._rows(X).sample(_MOST_DOTS, np.random.default_rng(0))))
    rows = model._encoder.decode(rows) if model._encoder else rows
    if checks.whole("component", component, least=0) >= model.n_components_:
        raise ValueError(f"component counts from 0, and the model has {model.n_components_}.")
    names = list(getattr(model, "feature_names_in_", range(model.n_features_in_)))
    pair: list[Any] = [names.index(x) if x in names else x for x in columns]
    if len(set(pair)) != 2 or not set(pair) <= set(range(len(names))):
        raise ValueError(f"columns must be two of the model's {len(names)}, not {columns!r}.")
    if model._levels.keys() & set(pair):
        raise ValueError(f"columns must hold numbers, but {columns!r} includes a category.")

    low, high = rows[:, pair].min(axis=0), rows[:, pair].max(axis=0)
    margin = np.where(high > low, 0.1 * (high - low), 1.0)
    corners = (low - margin, high + margin) if limits is None else np.transpose(limits)
    across, up = np.linspace(corners[0], corners[1], _GRID).T
    typical = np.quantile(np.nan_to_num(rows), 0.5, axis=0, method="lower")  # a level stays whole
    grid = np.tile(typical, (_GRID**2, 1))
    grid[:, pair] = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    scores = model.transform(ArrayRows(grid))
    heights = np.asarray(scores)[:, component].reshape(_GRID, _GRID)

    ax, reach = axes_or_new(ax), float(np.abs(heights).max()) or 1.0
    levels = np.linspace(-reach, reach, 16)
    ax.contourf(across, up, heights, levels, cmap="RdBu_r", alpha=0.6)
    ax.contour(across, up, heights, levels, colors="white", linewidths=0.5, linestyles="solid")
    ax.scatter(rows[:, pair[0]], rows[:, pair[1]], s=5, lw=0, color="0.25", alpha=0.5, label="rows")
    if "kernel" in model.get_params():
        x, y = dense(model.landmarks_)[:, pair].astype(float).T
        size = np.clip(4000 / len(x), 6, 45)
        ax.scatter(x, y, s=size, marker="+", lw=size**0.5 / 8, color="darkgreen", label="landmarks")
    xlabel, ylabel = (f"column {j}" if names[j] == j else literal(names[j]) for j in pair)
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]], xlabel=xlabel, ylabel=ylabel)
    ax.set_title(f"Component {component + 1}")
    return ax


def error_over_time(
    error: Any, window: int | None = None, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the moving average of each row's error. Draw on one Axes again to compare models.

    Parameters
    ----------
    error : array of shape (n_samples,)
        Such as `model.update(X).error`. Rows with NaN are left out of the average, and a
        window that is mostly NaN leaves a gap.
    window : int or None, default=None
        How many of the latest rows each point averages. None is 2% of them all.
    label : str or None, default=None
        The curve's name in the legend.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from kernspace import StreamingKernelPCA, plot
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> ax = plot.error_over_time(StreamingKernelPCA().update(X).error, window=100)
    """
    error = np.asarray(error, dtype=np.float64)
    if error.ndim != 1 or not len(error):
        raise ValueError(f"error must hold one value per row, but has shape {error.shape}.")
    window = -(-len(error) // 50) if window is None else checks.whole("window", window)
    window, known = min(window, len(error)), np.isfinite(error)
    step = max(1, min(len(error) // _MOST_POINTS, window))
    ends = np.arange(window, len(error) + 1, step)

    def windowed(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(values, window)[::step].sum(axis=1)

    counts = windowed(known)
    means = windowed(np.where(known, error, 0.0)) / np.where(2 * counts >= window, counts, np.nan)
    ax = axes_or_new(ax)
    ax.plot(ends, means, lw=1.2, label=None if label is None else literal(label))
    ax.set(xlabel="row", ylabel=f"error, averaged over {window:,} rows", title="Error over time")
    if label is not None:
        ax.legend(frameon=False)
    return ax
