"""What a report needs of a run of any length: its outline, and its worst events with trends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernspace.monitoring.events import PROCESS, Event
from kernspace.monitoring.outline import Outline
from kernspace.monitoring.run import Verdicts

MOST_EVENTS = 100
"""Of the process, and as many of sensors."""

_N_CHARTED_SENSORS = 3
_RECENT_ROWS = 400
_LEAD_ROWS = 60  # of a trend, before its event starts
_TREND_BINS = 400


@dataclass(eq=False)
class Trend:
    """An event, and what its sensors read and should have read from a little before it."""

    event: Event
    first_row: int
    outline: Outline
    """The readings of `columns`, and then their expected values."""
    columns: list[int]
    start_label: str = ""
    end_label: str = ""
    is_open: bool = True

    @property
    def charted(self) -> list[int]:
        return self.event.sensors[:_N_CHARTED_SENSORS]

    def close(self) -> None:
        self.outline.keep([*self.charted, *(len(self.columns) + j for j in self.charted)])
        self.columns, self.is_open = self.charted, False


class History:
    def __init__(self, n_sensors: int, first_row: int) -> None:
        """`first_row` is the number of rows that the run has had before."""
        self.first_row = self.next_row = first_row
        self.n_alarms = self.n_closed = 0
        self.n_missing = np.zeros(n_sensors, dtype=int)
        self.outlines = {"t2": Outline(2), "spe": Outline(2)}
        self.trends: dict[int, Trend] = {}
        """By event number."""
        self._recent = np.empty((0, 2 * n_sensors))
        self._labels: list[str] = []

    def add(
        self, verdicts: Verdicts, labels: Sequence[str] | None, open_events: Sequence[Event]
    ) -> None:
        """`verdicts` have a column for each sensor, and `labels` are the rows' times."""
        count = len(verdicts.limits)
        if labels is None:
            labels = [f"row {row:,}" for row in range(self.next_row, self.next_row + count)]
        for which, outline in enumerate(self.outlines.values()):
            outline.add(
                np.column_stack([verdicts.statistics[:, which], verdicts.limits[:, which]]), labels
            )
        self.n_alarms += int((verdicts.statistics > verdicts.limits).any(axis=1).sum())
        self.n_missing += np.isnan(verdicts.readings).sum(axis=0)
        self.next_row += count
        values = np.column_stack([verdicts.readings, verdicts.expected])
        self._recent = np.concatenate([self._recent[-_RECENT_ROWS:], values])
        self._labels = [*self._labels[-_RECENT_ROWS:], *labels]
        for change in verdicts.changes:
            if change.what == "closed":
                self._follow(change.event, change.row).close()
                self.n_closed += 1
                self._forget_mildest(is_process=change.event.kind == PROCESS)
        for event in open_events:
            self._follow(event, self.next_row)

    def ranked(self, is_process: bool) -> list[Trend]:
        """Events of the process by their peak, or those of sensors by their length."""
        trends = [x for x in self.trends.values() if (x.event.kind == PROCESS) == is_process]
        return sorted(trends, key=lambda x: (-(x.event.peak or 0), x.event.start - x.event.end))

    def _follow(self, event: Event, stop: int) -> Trend:
        """Bring the trend of an event up to the row before `stop`."""
        oldest, n_sensors = self.next_row - len(self._recent), len(self.n_missing)
        if event.number not in self.trends:
            first_row = max(event.start - _LEAD_ROWS, oldest)
            outline = Outline(2 * n_sensors, _TREND_BINS)
            trend = Trend(event, first_row, outline, list(range(n_sensors)))
            before = f"before {self._labels[0]}"
            trend.start_label = (
                self._labels[event.start - oldest] if event.start >= oldest else before
            )
            self.trends[event.number], trend.end_label = trend, before
        trend = self.trends[event.number]
        rows = slice(trend.first_row + trend.outline.n_rows - oldest, stop - oldest)
        trend.outline.add(self._recent[rows], self._labels[rows])
        trend.event = event
        if event.end >= oldest:
            trend.end_label = self._labels[event.end - oldest]
        return trend

    def _forget_mildest(self, is_process: bool) -> None:
        for trend in [x for x in self.ranked(is_process) if not x.is_open][MOST_EVENTS:]:
            del self.trends[trend.event.number]
