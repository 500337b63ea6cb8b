"""Figures of any principal-component model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kernspace.base.axes import axes_or_new, literal

__all__ = ["scores", "spectrum"]

_MOST_LEGEND_ENTRIES = 10


def scores(model: Any, X: Any, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the rows of X on the first two components.

    Parameters
    ----------
    model : estimator
        A fitted `KernelPCA`, or any other model of principal components.
    X : table of shape (n_samples, n_features)
        The rows to draw.
    labels : array of shape (n_samples,) or None, default=None
        A class for each row, which sets its colour.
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
    >>> ax = plot.scores(KernelPCA().fit(X), X, species)
    """
    ax = axes_or_new(ax)
    points, shares = np.asarray(model.transform(X)), model.explained_variance_ratio_
    titles = [f"component {j + 1} ({share:.1%})" for j, share in enumerate(shares[:2])]
    if points.shape[1] == 1:
        points, titles = np.column_stack([np.arange(len(points)), points]), ["row", *titles]
    style: dict[str, Any] = {"s": np.clip(12_000 / len(points), 2, 24), "lw": 0, "alpha": 0.7}
    if labels is None:
        ax.scatter(points[:, 0], points[:, 1], **style)
    else:
        classes, codes = np.unique(np.asarray(labels), return_inverse=True)
        if len(classes) > _MOST_LEGEND_ENTRIES:
            ax.scatter(points[:, 0], points[:, 1], c=codes, **style)
        else:
            dots = [
                ax.scatter(*points[codes == code, :2].T, **style) for code in range(len(classes))
            ]
            names = [literal(name) for name in classes]
            ax.legend(
                dots,
                names,
                loc="center left",
                bbox_to_anchor=(1, 0.5),
                frameon=False,
                markerscale=2,
                handletextpad=0,
            )
    ax.set(xlabel=titles[0], ylabel=titles[1], title="Scores")
    return ax


def spectrum(model: Any, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance in feature space, and the running total.

    Parameters
    ----------
    model : estimator
        A fitted `KernelPCA`, or any other model of principal components.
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
    >>> ax = plot.spectrum(KernelPCA(n_components=8).fit(X))
    """
    ax = axes_or_new(ax)
    shares = model.explained_variance_ratio_
    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, label="each")
    ax.plot(numbers, np.cumsum(shares), ".-", color="C1", label="running total")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="component", ylabel="share of the variance", title="Spectrum")
    ax.legend(frameon=False)
    return ax
