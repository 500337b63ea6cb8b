"""Figures of supervised models."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernspace.base.axes import axes_or_new
from kernspace.base.class_figures import numbered, short_name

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
