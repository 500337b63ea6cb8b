"""Figures of data before and after denoising."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernspace.base.axes import axes_or_new, literal
from kernspace.denoising.linear_model import LinearModel

__all__ = ["denoised_image", "denoised_rows", "denoised_signal"]

_BEFORE, _AFTER = "0.7", "C0"
_MOST_CHANNELS, _LONGEST_SIDE = 8, 700


def denoised_rows(
    before: Any, after: Any, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Rows before and after: on their two columns, or else on two linear principal axes.

    Parameters
    ----------
    before, after : array or data frame of shape (rows, columns)
        The rows as given and as denoised.
    names : sequence of str or None, default=None
        The columns' names, for the axis labels.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import kernspace
    >>> noisy = np.random.default_rng(0).normal(np.linspace([0, 0], [5, 5], 200), 0.2)
    >>> ax = denoised_rows(noisy, kernspace.KernelDenoiser(0.2).fit_transform(noisy))
    """
    ax = axes_or_new(ax)
    before, after = np.asarray(before, dtype=float), np.asarray(after, dtype=float)
    is_whole = ~np.isnan(after).any(axis=1)
    before, after = before[is_whole], after[is_whole]
    titles = [literal(name) for name in names or ("x0", "x1")]
    if after.shape[1] == 1:
        before, after = (np.column_stack([np.arange(len(x)), x]) for x in (before, after))
        titles = ["row", titles[0]]
    elif after.shape[1] > 2:
        scale = np.where(after.std(axis=0) > 0, after.std(axis=0), 1.0)
        linear = LinearModel.of(after / scale)
        axes = np.pad(linear.axes, [(0, 0), (0, 2)])[:, :2]
        before, after = ((x / scale - linear.mean) @ axes for x in (before, after))
        titles = ["first principal axis", "second principal axis"]
    size = np.clip(12_000 / len(after), 2, 24)
    for points, colour, label in ((before, _BEFORE, "before"), (after, _AFTER, "after")):
        ax.scatter(points[:, 0], points[:, 1], s=size, lw=0, color=colour, label=label)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    _legend(ax)
    return ax


def denoised_signal(
    before: Any,
    after: Any,
    names: Sequence[str] | None = None,
    rate: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Up to eight channels of a signal before and after, one under another, each to its scale.

    Parameters
    ----------
    before, after : array or data frame of shape (time, channels), or (time,)
        The signal as given and as denoised.
    names : sequence of str or None, default=None
        The channels' names. None numbers them.
    rate : float or None, default=None
        Samples per second, for an axis in seconds. None counts samples.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import kernspace
    >>> noisy = np.random.default_rng(0).normal(np.sin(np.arange(500) / 5), 0.3)
    >>> ax = denoised_signal(noisy, kernspace.denoise_signal(noisy), rate=100)
    """
    ax = axes_or_new(ax)
    before, after = (np.asarray(x, dtype=float).reshape(len(x), -1) for x in (before, after))
    count = after.shape[1]
    shown = np.linspace(0, count - 1, min(count, _MOST_CHANNELS)).round().astype(int)
    times = np.arange(len(after)) / (rate or 1)
    for place, channel in enumerate(shown):
        low, high = before[:, channel].min(), before[:, channel].max()
        middle, height = (low + high) / 2, 1.1 * (high - low) or 1.0
        for signal, colour, label in ((before, _BEFORE, "before"), (after, _AFTER, "after")):
            trace = (signal[:, channel] - middle) / height - place
            ax.plot(times, trace, color=colour, lw=0.8, label=None if place else label)
    ax.set_yticks(-np.arange(len(shown)), [literal(names[x] if names else x) for x in shown])
    ax.set(xlabel="seconds" if rate else "sample")
    ax.margins(x=0)
    _legend(ax)
    return ax


def denoised_image(before: Any, after: Any, ax: Axes | None = None) -> Axes:
    """An image before and after, side by side.

    Of a large image only the middle is shown, at a scale at which noise can be seen.

    Parameters
    ----------
    before, after : array of shape (height, width) or (height, width, channels)
        The image as given and as denoised.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import kernspace
    >>> noisy = np.random.default_rng(0).normal(np.tri(64), 0.1)
    >>> ax = denoised_image(noisy, kernspace.denoise_image(noisy))
    """
    ax = axes_or_new(ax)
    before, after = np.atleast_3d(before), np.atleast_3d(after)
    starts = (max(length - _LONGEST_SIDE, 0) // 2 for length in after.shape[:2])
    middle = (*(slice(x, x + _LONGEST_SIDE) for x in starts), slice(3 if after.shape[2] > 2 else 1))
    before, after = before[middle].astype(float), after[middle].astype(float)
    low, width = after.min(), after.shape[1]
    gap = np.full((len(after), width // 40 + 1, after.shape[2]), np.inf)
    pair = np.clip((np.hstack([before, gap, after]) - low) / (np.ptp(after) or 1.0), 0, 1)
    ax.imshow(pair.squeeze(), cmap="gray", vmin=0, vmax=1)
    ax.set_xticks([width / 2, pair.shape[1] - width / 2], ["before", "after"])
    ax.set(yticks=[], frame_on=False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    return ax


def _legend(ax: Axes) -> None:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, markerscale=2)
