"""The report's charts, as images that a page can hold."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernspace.base.axes import axes_or_new, literal
from kernspace.core.encoder import Levels
from kernspace.monitoring.figures import ALARM_COLOUR, outline_chart
from kernspace.monitoring.history import History, Trend
from kernspace.monitoring.outline import Outline

_N_TICKS = 5
_ONE_SIGN = 0.6
_WIDTH = 10  # inches
_EXPECTED_COLOUR = "#e08a00"


def control_charts(history: History) -> str:
    figure, axes = _panels(2, 1.9)
    for ax, (which, outline) in zip(axes, history.outlines.items(), strict=True):
        outline_chart(outline, which, ax).set_xlabel("")
        for trend in history.ranked(is_process=True):
            _shade(ax, trend, history.first_row)
    axes[1].get_legend().remove()  # type: ignore[union-attr]
    return _image(figure, axes[1], outline)


def trend_chart(trend: Trend, names: Sequence[str], levels: Levels) -> str:
    """A panel for each leading sensor, in its own units. A bin of many rows shows their range."""
    figure, axes = _panels(len(trend.charted), 1.35)
    rows, lows, highs = trend.outline.bins()
    for ax, sensor in zip(axes, trend.charted, strict=True):
        at = trend.columns.index(sensor)
        for series, label, colour in (
            (at + len(trend.columns), "expected", _EXPECTED_COLOUR),
            (at, "measured", "C0"),
        ):
            low, high = lows[:, series], highs[:, series]
            if trend.outline.bin_rows > 1:
                ax.fill_between(rows, low, high, color=colour, alpha=0.6, lw=0.6, label=label)
            else:
                ax.plot(rows, high, ".-", color=colour, lw=1.1, ms=2, label=label)
        title = names[sensor][:80]
        if sensor in levels:
            ax.set_yticks(range(len(levels[sensor])), [literal(x)[:10] for x in levels[sensor]])
        else:
            ax.ticklabel_format(axis="y", useOffset=False)
            title += _typical_gap(trend, at)
        ax.set_title(literal(title), loc="left", fontsize=10, pad=3)
        ax.margins(x=0.01, y=0.1)
        _shade(ax, trend, trend.first_row)
    axes[0].legend(
        loc="lower right",
        bbox_to_anchor=(1, 0.97),
        ncols=2,
        frameon=False,
        borderpad=0,
        reverse=True,
    )
    return _image(figure, axes[-1], trend.outline)


def _typical_gap(trend: Trend, at: int) -> str:
    """The median of measured less expected during the event, in words, if it has one sign."""
    rows, lows, highs = trend.outline.bins()
    rows, middles = rows + trend.first_row, (lows + highs) / 2
    is_inside = (rows + trend.outline.bin_rows > trend.event.start) & (rows <= trend.event.end)
    gaps = middles[is_inside, at] - middles[is_inside, at + len(trend.columns)]
    gaps = gaps[~np.isnan(gaps)]
    if not len(gaps) or abs(np.sign(gaps).mean()) < _ONE_SIGN:
        return ""
    gap = float(f"{np.median(gaps):.2g}")
    return f": typically {abs(gap):,g} {'above' if gap > 0 else 'below'} expected"


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """Laid out by hand, since an automatic layout takes longer than the drawing."""
    total = count * height + 0.4
    figure = Figure(figsize=(_WIDTH, total))
    margins = {"left": 0.09, "right": 0.92, "top": 1 - 0.3 / total, "bottom": 0.35 / total}
    axes = figure.subplots(count, sharex=True, squeeze=False, gridspec_kw=margins | {"hspace": 0.3})
    return figure, [axes_or_new(ax) for ax in axes[:, 0]]


def _shade(ax: Axes, trend: Trend, first_row: int) -> None:
    start, end = (max(row - first_row, 0) for row in (trend.event.start, trend.event.end))
    ax.axvspan(start - 0.5, end + 0.5, color=ALARM_COLOUR, alpha=0.1, lw=0, zorder=0)


def _image(figure: Figure, bottom: Axes, outline: Outline) -> str:
    """The figure as a data URL, with times along its `bottom` panel."""
    bins = np.unique(np.linspace(0, len(outline.labels) - 1, _N_TICKS).astype(int))
    labels = [literal(outline.labels[at][:25]) for at in bins if outline.labels]
    bottom.set_xticks(bins[: len(labels)] * outline.bin_rows, labels, fontsize=9)
    picture = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):  # the browser has fonts for every script
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
