"""A monitor's run as one self-contained HTML page."""

import base64
import io
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kernspace.base.axes import axes_or_new, literal
from kernspace.core.wording import listed
from kernspace.monitoring.episodes import Episode, EpisodeLog, GapLog, Outline
from kernspace.monitoring.figures import ALARM_COLOUR, STATISTICS, outline_chart, with_limit

_MOST_BARS = 8
_N_TICKS = 5
_STYLE = f"""
body {{ font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 64rem; margin: 2rem auto;
        padding: 0 1rem; overflow-wrap: anywhere }}
h1 {{ font-size: 1.5rem }} h2 {{ font-size: 1.2rem; margin-top: 2rem }}
h3 {{ font-size: 1rem; margin: 1.5rem 0 .3rem }}
img {{ width: 100% }} table {{ border-collapse: collapse; width: 100% }}
th, td {{ text-align: left; padding: .25rem .6rem }}
.episodes tr {{ border-bottom: 1px solid #ddd }}
.episodes :is(th, td):not(:last-child) {{ white-space: nowrap }}
.episodes :is(th, td):is(:nth-child(4), :nth-child(5)) {{ text-align: right }}
.blame th {{ width: 30%; font-weight: normal }}
.blame td:nth-child(2) {{ width: 3rem; text-align: right; white-space: nowrap }}
.blame div {{ height: .9rem; background: #8fb4d4 }}
.blame tr:first-child div {{ background: {ALARM_COLOUR} }}
.note {{ color: #666 }}
.warning {{ color: white; background: {ALARM_COLOUR}; padding: .5rem .8rem }}
"""


class Report:
    """Gathers a run batch by batch, in bounded memory. All of the user's text is escaped."""

    def __init__(self, source: str, names: Sequence[str], settings: str, gaps: GapLog) -> None:
        """The caller keeps `gaps` up to date."""
        self.source, self.names, self.settings, self.gaps = source, names, settings, gaps
        self.log = EpisodeLog()
        self.outlines = {which: Outline(2) for which in STATISTICS}
        self.times: dict[int, str] = {}
        """Of the rows that the page may name."""

    def add(self, statistics: Any, contributions: np.ndarray, times: Sequence[str] | None) -> None:
        start = self.log.n_rows
        self.log.add(statistics.ratio, contributions)
        for which, outline in self.outlines.items():
            outline.add(with_limit(statistics, which))
        if times is not None:
            ends = (row for x in self.log.episodes for row in (x.first, x.last))
            self.times = {
                row: self.times.get(row, "") if row < start else times[row - start]
                for row in (*self.outlines["t2"].bins()[0].tolist(), *ends)
            }

    def html(self) -> str:
        episodes = list(enumerate(self.log.episodes, 1))
        bin_rows = self.outlines["t2"].bin_rows
        binned = f" Each point is the highest of {bin_rows:,} rows." * (bin_rows > 1)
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
{self._gaps()}
<p class="note">{escape(self.settings)}</p>
<h2>Control charts</h2>
<img alt="T² and SPE for each row, with their limits" src="{self._charts()}">
<p class="note">T² is the distance from normal operation. SPE rises when a row leaves the shape
that normal rows have. Either one over its limit is an alarm.{binned}</p>
<h2>Alarm episodes</h2>
{self._table(episodes) if episodes else "<p>There was no alarm.</p>"}
{"<h2>Contributions</h2>" * bool(episodes)}
{"".join(self._bars(*numbered) for numbered in episodes)}
</html>
"""

    def _summary(self) -> str:
        log = self.log
        share = log.n_alarms / max(log.n_rows - self.gaps.n_rows, 1)
        facts = [f"Rows: {log.n_rows:,}", f"Alarms: {log.n_alarms:,} ({share:.1%})"]
        facts.append(f"Episodes: {log.n_episodes:,}")
        if len(log.episodes) < log.n_episodes:
            facts[-1] += f" (the {len(log.episodes)} longest are listed)"
        return ". ".join(facts) + "."

    def _gaps(self) -> str:
        gaps, names = self.gaps, self.names
        if not gaps.n_rows:
            return ""
        worst = np.argsort(-gaps.counts, kind="stable")[: np.count_nonzero(gaps.counts)]
        by_sensor = escape(listed([f"{names[j]} in {gaps.counts[j]:,}" for j in worst]))
        text = f"<p>Rows not judged, for a missing or bad value: {gaps.n_rows:,}."
        text += f" By sensor: {by_sensor}.</p>"
        if dead := escape(listed([names[j] for j in gaps.is_dead.nonzero()[0].tolist()])):
            text += f'\n<p class="warning">No readings from {dead}: no row is being judged.</p>'
        return text

    def _charts(self) -> str:
        figure = Figure(figsize=(10, 4.8), layout="constrained")
        top, bottom = figure.subplots(2, sharex=True)
        for ax, (which, outline) in zip((top, bottom), self.outlines.items(), strict=True):
            outline_chart(outline, which, axes_or_new(ax)).label_outer()
        if self.times:
            rows = outline.bins()[0]
            ticks = rows[np.unique(np.linspace(0, len(rows) - 1, _N_TICKS).astype(int))]
            bottom.set_xticks(ticks, [literal(self.times.get(row, "")[:25]) for row in ticks])
            bottom.set_xlabel("")
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"

    def _table(self, episodes: list[tuple[int, Episode]]) -> str:
        header = ("Episode", "From", "To", "Alarms", "Peak / limit", "Leading variables")
        rows = [
            (
                f'<a href="#episode-{number}">{number}</a>',
                self._when(episode.first),
                self._when(episode.last),
                f"{episode.n_alarms:,}",
                f"{episode.peak:,.1f}" if episode.peak < 1e6 else f"{episode.peak:.0e}",
                ", ".join(name for name, _ in self._leading(episode)[:3]),
            )
            for number, episode in episodes
        ]
        body = "".join(f"<tr><td>{'<td>'.join(cells)}\n" for cells in rows)
        return f'<table class="episodes">\n<tr><th>{"<th>".join(header)}\n{body}</table>'

    def _bars(self, number: int, episode: Episode) -> str:
        span = " to ".join(map(self._when, dict.fromkeys([episode.first, episode.last])))
        bars = "".join(
            f'<tr><th>{name}<td>{share:.0%}<td><div style="width: {share:.1%}"></div>\n'
            for name, share in self._leading(episode)
        )
        title = f'<h3 id="episode-{number}">Episode {number}: {span}</h3>'
        return f'{title}\n<table class="blame">\n{bars}</table>\n'

    def _leading(self, episode: Episode) -> list[tuple[str, float]]:
        shares = episode.blame
        leading = np.argsort(-shares)[:_MOST_BARS]
        return [(escape(self.names[j]), shares[j]) for j in leading if shares[j] >= 0.005]

    def _when(self, row: int) -> str:
        return escape(self.times.get(row) or f"row {row:,}")
