"""Dots coloured by a label: a legend for classes, and a colour bar for numbers and times."""

from typing import Any

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from kernspace.base.axes import literal
from kernspace.core.arrays import to_host

_MOST_NUMBERED_CLASSES = 30  # more whole numbers than this are a quantity, such as an age
_LEGEND_ROWS = 14
_NO_LABEL = ("", "None", "nan", "NaT", "<NA>")
_GREY = "0.8"
_PAIRS, _SHADES = (colormaps[name](range(20)) for name in ("tab20", "tab20b"))
_PALETTE = np.concatenate([_PAIRS[::2], _PAIRS[1::2], _SHADES[::2], _SHADES[1::2]])
_PALETTE[17] = 0, 0, 0, 1  # black, in place of a light grey that looks like no label


class Colouring:
    """How dots are drawn. Here they are all alike, and subclasses colour them by their labels."""

    def draw(self, ax: Axes, points: np.ndarray) -> None:
        ax.scatter(*points.T, **_dot_style(len(points)))

    def add_key(self, ax: Axes) -> None:
        """Say what the colours mean, to the right of `ax`."""


def colouring_of(labels: Any, n_rows: int, shown: np.ndarray | slice = slice(None)) -> Colouring:
    """The colours of the `shown` rows, among `n_rows` that have these labels."""
    if labels is None:
        return Colouring()
    dtype = getattr(labels, "dtype", None)
    is_time = getattr(dtype, "kind", "") == "M"  # with a time zone, NumPy would make objects
    values = np.asarray(to_host(labels), "datetime64[us]" if is_time else None)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"labels must hold one value for each of the {n_rows} rows, not shape {values.shape}."
        )
    values, title = values.ravel()[shown], literal(getattr(labels, "name", None) or "")
    if _is_quantity(values) and str(dtype) != "category":
        return _Quantity(values, title)
    return _ClassColours(values, title)


def _is_quantity(values: np.ndarray) -> bool:
    if values.dtype.kind not in "iufM":
        return False
    distinct = np.unique(values[np.isfinite(values)])
    if values.dtype.kind == "M":
        return len(distinct) > 1
    return len(distinct) > _MOST_NUMBERED_CLASSES or bool((distinct % 1).any())


class _Quantity(Colouring):
    def __init__(self, values: np.ndarray, title: str) -> None:
        self.is_time, self.title = values.dtype.kind == "M", title
        self.values = dates.date2num(values) if self.is_time else values.astype(np.float64)

    def draw(self, ax: Axes, points: np.ndarray) -> None:
        known, style = np.isfinite(self.values), _dot_style(len(points))
        # A few wild values would leave one colour for all the rest.
        low, high = np.percentile(self.values[known], [1, 99])
        scale = Normalize(low, high) if high > low else None
        ax.scatter(points[known, 0], points[known, 1], c=self.values[known], norm=scale, **style)
        if not known.all():
            ax.scatter(*points[~known].T, color=_GREY, zorder=0, **style)

    def add_key(self, ax: Axes) -> None:
        dots = next(x for x in reversed(ax.collections) if x.get_array() is not None)
        bar = ax.figure.colorbar(dots, ax=ax, label=self.title, extend="both")
        if self.is_time:
            bar.locator = dates.AutoDateLocator()
            bar.formatter = dates.ConciseDateFormatter(bar.locator)


class _ClassColours(Colouring):
    """The largest classes get a colour each. Any others, and rows with no label, are grey."""

    def __init__(self, values: np.ndarray, title: str) -> None:
        self.title = title
        known = np.flatnonzero([str(x) not in _NO_LABEL for x in values])
        comparable = values[known].astype(str) if values.dtype == object else values[known]
        classes, codes, sizes = np.unique(comparable, return_inverse=True, return_counts=True)
        largest = np.sort(np.argsort(-sizes, kind="stable")[: len(_PALETTE)])
        self.groups = [
            (_class_name(classes[code]), colour, known[codes == code])
            for code, colour in zip(largest, _PALETTE, strict=False)
        ]
        rest = np.setdiff1d(np.arange(len(values)), known[np.isin(codes, largest)])
        if len(rest):
            self.groups.append(("other" if len(largest) < len(classes) else "none", _GREY, rest))

    def draw(self, ax: Axes, points: np.ndarray) -> None:
        for _, colour, members in self.groups:
            height = 1 - len(members) / len(points)  # so that no large class hides a small one
            ax.scatter(*points[members].T, color=colour, zorder=height, **_dot_style(len(points)))

    def add_key(self, ax: Axes) -> None:
        n_columns = -(-len(self.groups) // _LEGEND_ROWS)
        ax.legend(
            [Line2D([], [], color=colour, marker="o", ls="") for _, colour, _ in self.groups],
            [name for name, _, _ in self.groups],
            title=self.title,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            ncols=n_columns,
            fontsize="medium" if len(self.groups) <= 10 else "small",
            frameon=False,
            handletextpad=0,
            columnspacing=0.3,
        )


def _class_name(label: Any) -> str:
    text = f"{label:.0f}" if isinstance(label, np.floating) and label % 1 == 0 else str(label)
    return literal(text if len(text) <= 24 else f"{text[:23]}…")


def _dot_style(n_points: int) -> dict[str, Any]:
    return {"s": np.clip(12_000 / n_points, 2, 24), "lw": 0, "alpha": 0.7}
