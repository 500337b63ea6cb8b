"""A monitor's run as one self-contained HTML page. All of the user's text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from kernspace.core.encoder import Levels
from kernspace.core.wording import counted, listed
from kernspace.monitoring.charts import control_charts, trend_chart
from kernspace.monitoring.events import PROCESS
from kernspace.monitoring.figures import ALARM_COLOUR, RANGE
from kernspace.monitoring.history import MOST_EVENTS, History, Trend

_N_CHARTED = 10  # events of the process, and half as many of sensors
_FAULTS = {"dead": "no readings", "frozen": "frozen", "moved": "left its constant value"}
_STYLE = f"""
body {{ font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 64rem; margin: 2rem auto;
        padding: 0 1rem; overflow-wrap: anywhere }}
h1 {{ font-size: 1.5rem }} h2 {{ font-size: 1.2rem; margin-top: 2rem }}
h3 {{ font-size: 1rem; margin: 2rem 0 0 }} h3 + p {{ margin: 0 }} section {{ break-inside: avoid }}
img {{ width: 100% }} table {{ border-collapse: collapse; width: 100% }}
th, td {{ text-align: left; padding: .25rem .6rem; border-bottom: 1px solid #ddd }}
:is(th, td):not(:last-child) {{ white-space: nowrap }}
:is(th, td):is(:nth-child(4), :nth-child(5)) {{ text-align: right }}
summary {{ cursor: pointer; padding: .4rem .6rem }} .note {{ color: #666 }}
.warning {{ color: white; background: {ALARM_COLOUR}; padding: .5rem .8rem }}
"""


class Report:
    def __init__(
        self, history: History, source: str, names: Sequence[str], levels: Levels, settings: str
    ) -> None:
        self.history, self.source, self.settings = history, source, settings
        self.names, self.levels = names, levels
        self._sections: dict[Trend, str] = {}
        """Of closed events, which no longer change."""

    def html(self) -> str:
        process, sensors = self.history.ranked(True), self.history.ranked(False)
        charted = [*process[:_N_CHARTED], *sensors[: _N_CHARTED // 2]]
        sections = {x: self._sections.get(x) or self._section(x) for x in charted}
        self._sections = {x: text for x, text in sections.items() if not x.is_open}
        return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Monitor report: {escape(self.source)}</title>
<style>{_STYLE}</style>
<h1>Monitor report: {escape(self.source)}</h1>
<p>{self._summary()}</p>
{self._banner(sensors)}
<h2>Events, the worst first</h2>
{self._tables(process, _N_CHARTED, "Peak / limit") or "<p>There was no event of the process.</p>"}
{"<h2>Faults of sensors, the longest first</h2>" * bool(sensors)}
{self._tables(sensors, _N_CHARTED // 2, "Fault")}
<h2>The whole run</h2>
<img alt="T² and SPE for each row, with their limits" src="{control_charts(self.history)}">
<p class="note">{self._caption()}</p>
{"<h2>Measured and expected</h2>" * bool(sections)}
{"".join(sections.values())}
</html>
"""

    def _summary(self) -> str:
        history = self.history
        n_rows = history.next_row - history.first_row
        n_open = sum(x.is_open for x in history.trends.values())
        n_events = history.n_closed + n_open
        text = f"{counted(n_events, 'event')}, {n_open or 'none'} still open. "
        text += f"{counted(history.n_alarms, 'alarm')} in {counted(n_rows, 'row')}"
        text += f" ({history.n_alarms / max(n_rows, 1):.1%}). {escape(self.settings)}"
        if n_events > len(history.trends):
            text += f" The tables stop after the {MOST_EVENTS} worst."
        counts = history.n_missing
        if worst := np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
            by_sensor = listed([f"{self.names[j]} in {counts[j]:,}" for j in worst])
            text += f"</p>\n<p>Rows without a reading: {escape(by_sensor)}."
        return text

    def _caption(self) -> str:
        outlines = self.history.outlines.values()
        text = (
            "T² is the distance from normal operation. SPE rises when a row leaves the shape that "
            "normal rows have. Either one over its limit is an alarm, and events are shaded."
        )
        if (bin_rows := max(x.bin_rows for x in outlines)) > 1:
            text += f" Each point is the highest of {bin_rows:,} rows."
        highs = [x.bins()[2] for x in outlines]
        if any((x[:, 0] > RANGE[1] * x[:, 1]).any() for x in highs):
            text += f" The charts are cut off at {RANGE[1]:,.0f} times the limit."
        return text

    def _banner(self, trends: list[Trend]) -> str:
        """The faults of sensors that show in the latest row."""
        lines = [
            f"{self._sensors(x)}: {_FAULTS[x.event.kind]} since {escape(x.start_label)}."
            for x in trends
            if x.event.end + 1 == self.history.next_row
        ]
        return f'<p class="warning">{"<br>".join(lines)}</p>' if lines else ""

    def _tables(self, trends: list[Trend], n_charted: int, measure: str) -> str:
        """The events that have charts, and the others folded away."""

        def table(rows: Iterable[str]) -> str:
            header = ("Event", "From", "To", "Rows", measure, "Sensors")
            return f"<table>\n<tr><th>{'<th>'.join(header)}\n{''.join(rows)}</table>\n"

        first, rest = trends[:n_charted], trends[n_charted:]
        text = table(self._row(x, is_linked=True) for x in first) if first else ""
        if rest:
            more = table(self._row(x, is_linked=False) for x in rest)
            text += f"<details><summary>{len(rest)} more</summary>{more}</details>"
        return text

    def _row(self, trend: Trend, is_linked: bool) -> str:
        event = trend.event
        link = f'<a href="#event-{event.number}">{event.number}</a>'
        cells = (
            link if is_linked else str(event.number),
            escape(trend.start_label),
            _ending(trend),
            f"{event.end - event.start + 1:,}",
            _FAULTS[event.kind] if event.peak is None else _multiple(event.peak),
            self._sensors(trend),
        )
        return f"<tr><td>{'<td>'.join(cells)}\n"

    def _section(self, trend: Trend) -> str:
        event, span = trend.event, f"From {escape(trend.start_label)}"
        span += f", {_ending(trend)}." if trend.is_open else f" to {_ending(trend)}."
        if event.peak is None:
            title = f"{self._sensors(trend)}: {_FAULTS[event.kind]}"
        else:
            title = self._sensors(trend)
            span += f" Its peak is {_multiple(event.peak)} times the limit."
        return (
            f'<section><h3 id="event-{event.number}">Event {event.number}: {title}</h3>\n'
            f'<p class="note">{span}</p>\n<img alt="Measured and expected values" '
            f'src="{trend_chart(trend, self.names, self.levels)}"></section>\n'
        )

    def _sensors(self, trend: Trend) -> str:
        event = trend.event
        shares = [f" ({event.shares[j]:.0%})" * (event.kind == PROCESS) for j in event.sensors]
        named = zip(event.sensors, shares, strict=True)
        return escape(listed([self.names[j] + share for j, share in named]))


def _ending(trend: Trend) -> str:
    if not trend.is_open:
        return escape(trend.end_label)
    return "<b>still standing</b>" if trend.event.is_standing else "<b>still open</b>"


def _multiple(peak: float) -> str:
    return f"{peak:,.1f}" if peak < 1e3 else f"{peak:,.0f}" if peak < 1e6 else "over a million"
