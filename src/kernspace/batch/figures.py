"""Figures of any principal-component model."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.base import clone

from kernspace.base import checks
from kernspace.base.axes import axes_or_new, literal
from kernspace.batch.colouring import colouring_of
from kernspace.core.arrays import to_host
from kernspace.exceptions import NarrowKernelWarning
from kernspace.rows.in_memory import ArrayRows

__all__ = ["scores", "sensitivity", "spectrum", "widths"]

_GAMMA_FACTORS = (1, 3, 10, 30, 100)
_ROWS_PER_WIDTH = 2000


def scores(
    model: Any,
    X: Any,
    labels: Any = None,
    ax: Axes | None = None,
    *,
    components: tuple[int, int] | None = None,
) -> Axes:
    """Draw the rows of X on two components.

    Parameters
    ----------
    model : estimator
        A fitted `KernelPCA`, or any other model of principal components.
    X : table of shape (n_samples, n_features)
        The rows to draw.
    labels : array of shape (n_samples,) or None, default=None
        What to colour the rows by. Text, categories and up to 30 different whole numbers get a
        legend, with a colour for each of the 40 largest classes. Other numbers, and times, get
        a colour bar. Rows with no label are grey.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    components : pair of int or None, default=None
        The components along the axes, counted from 0. None is the first two; a model that has
        only one is drawn against the row number.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernspace import KernelPCA, plot
    >>> X, species = load_iris(return_X_y=True)
    >>> model = KernelPCA(n_components=3).fit(X)
    >>> ax = plot.scores(model, X, species)
    >>> ax = plot.scores(model, X, X[:, 0], components=(1, 2))
    """
    points = np.asarray(to_host(model.transform(X)))
    chosen = _chosen_components(components, points.shape[1])
    colouring = colouring_of(labels, len(points))
    points, titles = points[:, chosen], [_component_title(model, j) for j in chosen]
    if len(chosen) == 1:
        points, titles = np.column_stack([np.arange(len(points)), points]), ["row", *titles]
    ax = axes_or_new(ax)
    colouring.draw(ax, points)
    colouring.add_key(ax)
    ax.set(xlabel=titles[0], ylabel=titles[1], title="Scores")
    return ax


def _chosen_components(components: Any, count: int) -> list[int]:
    if components is None:
        return list(range(min(count, 2)))
    if np.shape(components) != (2,) or not all(j in range(count) for j in components):
        raise ValueError(
            f"components must be two numbers from 0 to {count - 1}, not {components!r}."
        )
    return [int(j) for j in components]


def _component_title(model: Any, index: int) -> str:
    if getattr(model, "kernel", None) == "diffusion":  # its shares are all alike, and tiny
        return f"component {index + 1}"
    return f"component {index + 1} ({model.explained_variance_ratio_[index]:.1%})"


def widths(
    model: Any,
    X: Any,
    labels: Any = None,
    gammas: Sequence[float] | None = None,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Draw the first two components at several kernel widths, side by side.

    Each panel is a copy of the model, fitted on the same rows with the gamma in its title.

    Parameters
    ----------
    model : estimator
        A `KernelPCA` or the like, fitted or not, whose kernel has a gamma. It is not changed.
    X : table of shape (n_samples, n_features)
        The rows; at most 2,000 of them are fitted and drawn.
    labels : array of shape (n_samples,) or None, default=None
        What to colour the rows by, as in `scores`.
    gammas : sequence of float or None, default=None
        The gamma of each panel. None is about 1, 3, 10, 30 and 100 times the model's own.
    axes : sequence of Axes or None, default=None
        Where to draw, one for each gamma. None makes a new figure.

    Returns
    -------
    sequence of Axes
        The panels.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from kernspace import KernelPCA, plot
    >>> X, moon = make_moons(300, noise=0.05, random_state=0)
    >>> axes = plot.widths(KernelPCA(), X, moon, gammas=[0.5, 5, 15])
    """
    trial = clone(model).set_params(n_components=2)
    table = trial._coded_rows(X, reset=True)
    if trial._missing_cells != "error":
        table = table.with_gaps()
    shown = np.sort(np.random.default_rng(0).permutation(table.n_rows)[:_ROWS_PER_WIDTH])
    rows = ArrayRows(table.take(shown), table.names).with_levels(table.levels)
    colouring = colouring_of(labels, table.n_rows, shown)
    with warnings.catch_warnings(action="ignore"):  # a panel with this gamma repeats them
        own_gamma = trial.fit(rows).gamma_
    if own_gamma is None:
        raise ValueError(f"The kernel of {model!r} has no width to choose.")
    if gammas is None:
        gammas = [float(f"{own_gamma * factor:.2g}") for factor in _GAMMA_FACTORS]
    if axes is None:
        from matplotlib import pyplot  # picks a window system, which files do not need

        figure = pyplot.figure(figsize=(2.6 * len(gammas) + 1, 3), layout="constrained")
        axes = figure.subplots(1, len(gammas), squeeze=False)[0]
    if len(axes) != len(gammas):
        raise ValueError(f"There are {len(axes)} axes for {len(gammas)} gammas.")

    for ax, gamma in zip(axes, gammas, strict=True):
        with warnings.catch_warnings(record=True, action="always") as caught:
            points = np.asarray(trial.set_params(gamma=gamma).fit_transform(rows))
        is_narrow = any(x.category is NarrowKernelWarning for x in caught)
        colouring.draw(axes_or_new(ax), points)
        ax.set(title=f"gamma = {gamma:g}" + "\n(too narrow)" * is_narrow, xticks=[], yticks=[])
    colouring.add_key(axes[-1])
    return axes


def sensitivity(model: Any, X: Any, n_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Draw which columns drive each component, with the strongest columns on top.

    A cell is the column's share of the component's squared `model.sensitivity(X)`, so the shares
    of all columns add up to 100% for each component.

    Parameters
    ----------
    model : estimator
        A fitted `KernelPCA`, or any other model with a `sensitivity` method.
    X : table of shape (n_samples, n_features)
        The rows over which to average.
    n_columns : int, default=20
        The most columns to show.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kernspace import KernelPCA, plot
    >>> X = load_wine(as_frame=True).data
    >>> ax = plot.sensitivity(KernelPCA(n_components=3, standardize=True).fit(X), X)
    """
    count, squares = checks.whole("n_columns", n_columns), model.sensitivity(X).T ** 2
    shares = squares / squares.sum(axis=0).clip(1e-300)
    strongest = np.argsort(-shares @ model.explained_variance_, kind="stable")[:count]
    names = getattr(model, "feature_names_in_", [f"column {j}" for j in range(len(shares))])

    ax = axes_or_new(ax)
    numbered_from_one = (0.5, shares.shape[1] + 0.5, len(strongest) - 0.5, -0.5)
    cells = ax.imshow(shares[strongest], "Blues", vmin=0, aspect="auto", extent=numbered_from_one)
    ax.figure.colorbar(cells, ax=ax, format=PercentFormatter(1, 0), label="share of the component")
    ax.set_yticks(range(len(strongest)), [literal(names[j]) for j in strongest])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="component", title="Sensitivity")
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
