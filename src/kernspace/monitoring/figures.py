"""Figures of a monitor's results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from kernspace.base.axes import axes_or_new, literal
from kernspace.monitoring.blame import shares_of
from kernspace.monitoring.outline import Outline

__all__ = ["blame", "control_chart"]

STATISTICS = {"t2": "T²", "spe": "SPE"}
ALARM_COLOUR = "#c62828"
RANGE = (1e-3, 1e3)
"""In limits. A chart is cut off there, so that one wild reading does not flatten it."""
_LONGEST_PAUSE = 20  # rows without an alarm that an episode may hold


def control_chart(statistics: Any, which: str = "t2", ax: Axes | None = None) -> Axes:
    """Draw one of a monitor's statistics, with its limit and the rows that pass it.

    Parameters
    ----------
    statistics : Statistics
        What `KernelMonitor.statistics` or `update` returned.
    which : {"t2", "spe"}, default="t2"
        The statistic to draw.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import numpy as np
    >>> from kernspace import KernelMonitor, plot
    >>> X = np.random.default_rng(0).normal(size=(600, 3))
    >>> X[550:, 1] += 6
    >>> monitor, run = KernelMonitor().fit(X[:500]), X[500:]
    >>> ax = plot.control_chart(monitor.statistics(run))
    """
    if which not in STATISTICS:
        raise ValueError(f"which must be 't2' or 'spe', not {which!r}.")
    outline = Outline(2)
    outline.add(with_limit(statistics, which))
    return outline_chart(outline, which, axes_or_new(ax))


def blame(
    statistics: Any,
    contributions: Any,
    names: Sequence[str] | None = None,
    most: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Draw the columns with the most blame for the longest episode of alarms.

    Parameters
    ----------
    statistics : Statistics
        What `KernelMonitor.statistics` or `update` returned.
    contributions : array-like of shape (n_rows, n_columns)
        The contributions of the same rows.
    names : sequence of str, default=None
        The names of the columns. None takes those of a data frame, or else their numbers.
    most : int, default=8
        The most columns to show.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import numpy as np
    >>> from kernspace import KernelMonitor, plot
    >>> X = np.random.default_rng(0).normal(size=(600, 3))
    >>> X[550:, 1] += 6
    >>> monitor, run = KernelMonitor().fit(X[:500]), X[500:]
    >>> ax = plot.blame(monitor.statistics(run), monitor.contributions(run))
    """
    ax = axes_or_new(ax)
    values = np.asarray(contributions)
    columns = list(getattr(contributions, "columns", range(values.shape[1])))
    alarms = np.flatnonzero(statistics.alarm)
    if not len(alarms):
        ax.set(title="No alarm", xticks=[], yticks=[])
        return ax
    rows = max(np.split(alarms, np.flatnonzero(np.diff(alarms) > _LONGEST_PAUSE) + 1), key=len)
    weights = np.arange(1, len(rows) + 1) ** -0.5  # as in an event
    shares = shares_of(weights @ shares_of(values[rows]))
    leading = np.argsort(-shares)[:most][::-1].tolist()
    labels = [literal((columns if names is None else names)[column]) for column in leading]
    ax.barh(range(len(leading)), 100 * shares[leading], tick_label=labels)
    ax.set(xlabel="share of the blame, %", title=f"Rows {rows[0]} to {rows[-1]}")
    return ax


def with_limit(statistics: Any, which: str) -> np.ndarray:
    return np.column_stack([getattr(statistics, which), getattr(statistics, f"{which}_limit")])


def outline_chart(outline: Outline, which: str, ax: Axes) -> Axes:
    """A control chart from the outline of `with_limit`. A bin of many rows shows their range."""
    rows, lows, highs = outline.bins()
    limit = lows[:, 1]
    low, high = (x[:, 0].clip(*np.multiply.outer(RANGE, limit)) for x in (lows, highs))
    ax.fill_between(rows, low, high, color="C0", alpha=0.3, lw=0)
    ax.plot(rows, high, color="C0", lw=0.8)
    ax.plot(rows, limit, "--", color="0.2", lw=1, label="limit")
    ax.plot(rows[high > limit], high[high > limit], ".", color=ALARM_COLOUR, ms=3, label="alarm")
    ax.set(xlabel="row", ylabel=STATISTICS[which])
    if np.isfinite(limit).any():
        ax.set_yscale("log")
        is_narrow = np.nanmax(np.fmax(high, limit)) < 300 * np.nanmin(np.fmin(low, limit))
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    ax.margins(x=0.01)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False, borderpad=0)
    return ax
