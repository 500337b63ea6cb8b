"""What `kernspace monitor run` does with each chunk of its feed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kernspace.cli.console import note
from kernspace.cli.live import LiveRun
from kernspace.core.wording import counted, listed
from kernspace.monitoring.clock import Timed
from kernspace.monitoring.events import Change
from kernspace.monitoring.run import Verdicts, Wanted
from kernspace.monitoring.statistics import Statistics
from kernspace.persistence.atomic import replacing
from kernspace.tables.chunks import Chunk
from kernspace.tables.columns.clock import Clock
from kernspace.tables.table import Table

_N_LEADING = 3
_EVENT_COLUMNS = {
    "event": pl.Int64,
    "change": pl.String,
    "kind": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "peak": pl.Float64,
    "sensors": pl.String,
    "standing": pl.Int8,
}


class MonitorFeed:
    def __init__(
        self, model: Any, table: Table, live: LiveRun, report: Path | None, settings: str
    ) -> None:
        self.model, self.table, self.live, self.report_path = model, table, live, report
        self.clock = table.clock if table.clock and table.clock.is_ordered else None
        self.n_rows = self.n_alarms = self.n_events = self.n_empty = 0
        self.report = None
        if report:
            from kernspace.monitoring.history import History
            from kernspace.monitoring.report import Report  # which imports matplotlib

            history = History(len(table.features), model._run.n_rows)
            self.report = Report(history, table.name, table.features, model._levels, settings)

    def answer(self, chunk: Chunk) -> None:
        if not len(chunk.values):
            return
        model, clock, first_row = self.model, self.clock, self.model._run.n_rows
        rows = Timed(self.table.rows(chunk.values), clock.times(chunk.carried) if clock else None)
        wanted = Wanted(contributions=True, expected=self.report is not None, events=True)
        verdicts = model._judge_live(rows, wanted)
        self._write_rows(chunk, verdicts)
        self._write_events(chunk, verdicts.changes, first_row)
        self._note_dead_sensors(verdicts.changes)
        if self.report:
            readings, expected = map(model._decoded, (verdicts.readings, verdicts.expected))
            times = time_labels(clock, chunk.carried) if clock else None
            verdicts = verdicts._replace(readings=readings, expected=expected)
            self.report.history.add(verdicts, times, model._run.events.open_events)

    def write_report(self) -> None:
        if self.report and self.report_path:
            with replacing(self.report_path) as temporary:
                temporary.write_text(self.report.html(), encoding="utf-8", errors="replace")

    def summary(self) -> str:
        text = f"{counted(self.n_alarms, 'alarm')} in {counted(self.n_rows, 'row')}"
        text += f", and {counted(self.n_events, 'new event')}."
        return text + f" {counted(self.n_empty, 'row')} had no reading at all." * bool(self.n_empty)

    def _write_rows(self, chunk: Chunk, verdicts: Verdicts) -> None:
        statistics, names = Statistics.of(*verdicts[:2]), pl.Series(self.table.features)
        empty = np.flatnonzero(np.isnan(statistics.t2))
        leading = (-verdicts.contributions).argsort(axis=1)[:, :_N_LEADING].T
        words = {"alarm": pl.Series(statistics.alarm).cast(pl.Int8)}
        words |= {f"leading{place}": names.gather(x) for place, x in enumerate(leading, 1)}
        if len(empty):
            words = {name: column.scatter(empty, None) for name, column in words.items()}
        self.live.write(chunk.carried, statistics._asdict() | words)
        self.n_rows += len(chunk.values)
        self.n_alarms += int(statistics.alarm.sum())
        self.n_empty += len(empty)

    def _write_events(self, chunk: Chunk, changes: Sequence[Change], first_row: int) -> None:
        changes = [x for x in changes if x.what in ("opened", "closed")]
        if not changes and self.n_rows > len(chunk.values):  # the first chunk writes the header
            return
        lines = [
            (
                x.number,
                what,
                x.kind,
                x.start,
                x.end,
                x.peak and round(x.peak, 2),
                "; ".join(self._named(x.sensors)),
                int(x.is_standing),
            )
            for _, what, x in changes
        ]
        table = pl.DataFrame(lines, schema=_EVENT_COLUMNS, orient="row")
        places = pl.Series([x.row - first_row for x in changes], dtype=pl.Int64)
        times = pl.DataFrame(
            [chunk.carried[x].gather(places) for x in self.clock.columns] if self.clock else []
        )
        self.live.write(times, table.to_dict(), to="events")
        self.n_events += sum(x.what == "opened" for x in changes)

    def _note_dead_sensors(self, changes: Sequence[Change]) -> None:
        for _, what, event in changes:
            if event.kind == "dead":
                names = listed([repr(name) for name in self._named(event.sensors)])
                dead = f"Warning: no readings from {names}. The other sensors are still watched."
                note(f"There are readings from {names} again." if what == "closed" else dead)

    def _named(self, sensors: Sequence[int]) -> list[str]:
        return [self.table.features[j] for j in sensors]


def time_labels(clock: Clock, carried: pl.DataFrame) -> list[str]:
    """The rows' times as text, without a fraction of a second that is all zeros."""
    texts = clock.text(carried).fill_null("")
    return texts.str.replace(r"(:\d\d)\.0+($|[Z+-])", "${1}${2}").to_list()
