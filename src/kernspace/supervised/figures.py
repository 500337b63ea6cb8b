"""Figures of supervised models."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kernspace.base import checks
from kernspace.base.axes import axes_or_new
from kernspace.base.class_figures import numbered, short_name
from kernspace.core.arrays import to_host
from kernspace.core.wording import rounded

_MOST_NAMED_CLASSES = 40


def confusion(truth: Any, predicted: Any, ax: Axes | None = None) -> Axes:
    """Draw how many rows of each class got each label, shaded by their share of the class.

    Parameters
    ----------
    truth : array-like of shape (n_rows,)
        The true labels.
    predicted : array-like of shape (n_rows,)
        The predicted labels.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from kernspace import plot
    >>> plot.confusion(["a", "a", "b", "b"], ["a", "b", "b", "b"]).get_title()
    '75.0% of 4 rows correct'
    """
    ax = axes_or_new(ax)
    classes, codes = numbered(np.concatenate([truth, predicted]))
    counts = np.zeros((len(classes), len(classes)), dtype=np.int32)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MOST_NAMED_CLASSES:
        names, size = [short_name(name) for name in classes], min(10, 170 / len(classes))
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


def importances(model: Any, n_columns: int = 15, ax: Axes | None = None) -> Axes:
    """Draw each column's share in a model's answers, with the largest on top.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor with `feature_importances_`.
    n_columns : int, default=15
        The most columns to show.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernspace import KernelFDA, plot
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> plot.importances(KernelFDA().fit(X, y)).get_yticklabels()[0].get_text()[:5]
    'petal'
    """
    shares, ax = model.feature_importances_, axes_or_new(ax)
    names = getattr(model, "feature_names_in_", [f"column {j}" for j in range(len(shares))])
    leading = np.argsort(-shares, kind="stable")[: checks.whole("n_columns", n_columns)]
    ax.barh(range(len(leading)), shares[leading], height=0.7)
    ax.set_yticks(range(len(leading)), [short_name(names[j]) for j in leading])
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set_ylim(max(len(leading), 5) - 0.4, -0.6)
    ax.set(xlabel="share in the answers", title="Leading columns")
    return ax


def predictions(truth: Any, predicted: Any, ax: Axes | None = None) -> Axes:
    """Draw predicted numbers against the true ones. Perfect ones lie on the diagonal.

    Parameters
    ----------
    truth : array-like of shape (n_rows,)
        The true values.
    predicted : array-like of shape (n_rows,)
        The predicted values.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from kernspace import plot
    >>> plot.predictions([1, 2, 3, 4], [1.5, 2.5, 2.5, 3.5]).get_title()
    'RMSE 0.5 on 4 rows'
    """
    truth, predicted = (np.asarray(to_host(x), dtype=float).ravel() for x in (truth, predicted))
    ax, ends = axes_or_new(ax), np.quantile([truth, predicted], [0, 1])
    ax.plot(ends, ends, color="grey", lw=1)
    ax.scatter(truth, predicted, s=np.clip(8000 / len(truth), 3, 20), lw=0, alpha=0.6)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    error = rounded(float(np.sqrt(np.mean((truth - predicted) ** 2))))
    ax.set(xlabel="true", ylabel="predicted", title=f"RMSE {error} on {len(truth):,} rows")
    return ax
