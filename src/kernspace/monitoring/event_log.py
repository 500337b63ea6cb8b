"""Opening and closing events as the rows of a run are judged.

Alarms add evidence and quiet rows take it away; an event opens when there is enough, and closes
after a quiet spell. Once it is standing, its sensors are set aside: the other sensors are judged
without them, and they are judged against their own new level. So a new fault opens a new event.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from kernspace.monitoring.aside import Judged, NewAlarms
from kernspace.monitoring.blame import shares_of
from kernspace.monitoring.events import PROCESS, Change, Event
from kernspace.monitoring.sensors import FAULTS, FROZEN, MOVED

_OPENING_EVIDENCE = 0.8  # evidence: the sum of the logarithms of alarms' ratios to the limit
_PER_ALARM = 0.3  # is added to that logarithm
_PER_QUIET_ROW = 10.0  # times the false-alarm rate
_QUIET_ROWS = 20
_QUIET_AFTER_MOVE = 500  # a flat sensor that has begun to flicker is one event
_ASIDE_SHARE = 0.8  # of a standing event's latest blame
_FIRST_STRETCH = 128


@dataclass(frozen=True, eq=False)
class OpenEvent:
    event: Event
    aside: np.ndarray
    """The sensors that are left out of the search for other events."""
    memory: np.ndarray
    """The smoothed statistics by which it is decided whether this event still shows."""


@dataclass(eq=False)
class EventLog:
    """The events that are open. `after` and `ended` change a copy, and never the log itself."""

    n_sensors: int
    n_opened: int = 0
    evidence: float = 0.0
    current: Event | None = None
    """The event to which alarms are added. It may not have opened yet."""
    current_aside: np.ndarray | None = None
    latest_blame: np.ndarray | None = None
    """Of `current`, since sensors were last set aside for it."""
    others: tuple[OpenEvent, ...] = ()
    """Faults of sensors, and standing events whose sensors have all been set aside."""
    memory: np.ndarray | None = None
    """The smoothed statistics of the sensors that are not set aside."""
    levels: np.ndarray | None = None
    """Of the sensors of standing events, as `Judged.new_alarms` keeps them."""

    @property
    def open_events(self) -> list[Event]:
        current = [self.current] if self.current and self.current.opened is not None else []
        return [*(x.event for x in self.others), *current]

    def ended(self, row: int) -> tuple["EventLog", list[Change]]:
        """With every event closed, as at a pause in the feed."""
        changes = [Change(row, "closed", event) for event in self.open_events]
        return EventLog(self.n_sensors, self.n_opened), changes

    def after(self, judged: Judged) -> tuple["EventLog", list[Change]]:
        is_faulty, count = judged.checked.is_faulty, len(judged.ratios)
        n_signs = np.count_nonzero(is_faulty) + np.count_nonzero(judged.ratios > 1)
        if not (self.current or self.others or n_signs):
            return self, []
        scan = _Scan(replace(self), judged)
        turns = np.flatnonzero((is_faulty[1:] & ~is_faulty[:-1]).any(axis=(1, 2))) + 1
        for start, stop in zip([0, *turns.tolist()], [*turns.tolist(), count], strict=True):
            scan.open_sensor_faults(start)
            length = _FIRST_STRETCH
            while start < stop:
                # What is set aside seldom changes, but then the rest has to be judged again.
                reached = scan.advance(start, min(stop, start + length))
                start, length = reached, max(2 * (reached - start), _FIRST_STRETCH)
        return scan.log, sorted(scan.changes, key=lambda change: change.row)


class _Scan:
    """Brings a log up to date with some judged rows, which it counts from 0."""

    def __init__(self, log: EventLog, judged: Judged) -> None:
        self.log, self.judged, self.detector = log, judged, judged.detector
        self.changes: list[Change] = []
        self.nothing = np.zeros(log.n_sensors, dtype=bool)
        self.quiet_rows = _QUIET_ROWS + judged.plan.lags

    def open_sensor_faults(self, at: int) -> None:
        log, row, checked = self.log, self.judged.first_row + at, self.judged.checked
        for fault in checked.is_faulty[at].any(axis=1).nonzero()[0].tolist():
            kind, sensors = FAULTS[fault], self.nothing.copy()
            sensors[self.detector.sources[checked.is_faulty[at, fault]]] = True
            for other in log.others:
                if other.event.kind == kind:
                    sensors &= other.event.blame == 0
            if fault == FROZEN:
                sensors &= ~self._aside()
            if not sensors.any():
                continue
            length = checked.lengths[at, fault, sensors[self.detector.sources]].max()
            event = Event(kind, max(row + 1 - int(length), 0), row, sensors.astype(float))
            if log.current and sensors[log.current.blame.argmax()]:  # now its cause is known
                start, known = min(event.start, log.current.start), log.current
                event = replace(event, start=start, opened=known.opened, number=known.number)
                self._drop_current()
            if event.opened is None:
                event = self._opened(event, row)
            else:
                self.changes.append(Change(row, "diagnosed", event))
            aside = sensors if fault == FROZEN else self.nothing
            log.others += (OpenEvent(event, aside, self.detector.levels),)

    def advance(self, start: int, stop: int) -> int:
        """Take in rows up to `stop`, or until what is set aside changes. Returns where it got."""
        log, first = self.log, self.judged.first_row + start
        showing = [self._showing(other, slice(start, stop)) for other in log.others]
        closings = [
            self._closing(other.event, is_showing, first)
            for other, (is_showing, _) in zip(log.others, showing, strict=True)
        ]
        rows, others = slice(start, min([stop, *(start + x + 1 for x in closings)])), log.others
        aside, standing = self._aside(), self._aside(standing_only=True)
        alarms = self.judged.new_alarms(rows, aside, standing, log.memory, log.levels)
        count = self._weigh(alarms, first)
        log.memory = None if alarms.memories is None else alarms.memories[count - 1].copy()
        log.levels = None if alarms.levels is None else alarms.levels[count - 1].copy()

        kept = []
        for other, (is_showing, memory), closing in zip(others, showing, closings, strict=True):
            event = other.event
            if len(shown := is_showing[:count].nonzero()[0]):
                event = replace(event, end=first + int(shown[-1]))
            if closing < count:
                self.changes.append(Change(first + closing, "closed", event))
            else:
                kept.append(OpenEvent(event, other.aside, memory[count - 1]))
        log.others = (*kept, *log.others[len(others) :])
        return start + count

    def _aside(self, without: OpenEvent | None = None, standing_only: bool = False) -> np.ndarray:
        aside = self.nothing if self.log.current_aside is None else self.log.current_aside
        for other in self.log.others:
            if other is not without and (other.event.kind == PROCESS or not standing_only):
                aside = aside | other.aside
        return aside

    def _showing(self, other: OpenEvent, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """On which rows an event shows, and its memory after each."""
        event, memories = other.event, other.memory[None].repeat(rows.stop - rows.start, axis=0)
        if event.kind != PROCESS:
            is_faulty = self.judged.checked.is_faulty[rows, FAULTS.index(event.kind)]
            return is_faulty @ (event.blame[self.detector.sources] > 0), memories
        ratios = self.judged.ratios[rows]
        if (aside := self._aside(without=other)).any():
            _, ratios, memories = self.judged.without(aside, rows, other.memory)
        return ratios > 1, memories

    def _closing(self, event: Event, is_showing: np.ndarray, first: int) -> int:
        """The first of these rows that completes a quiet spell. It may lie beyond them."""
        spell = _QUIET_AFTER_MOVE if event.kind == FAULTS[MOVED] else self.quiet_rows
        shown = np.concatenate([[event.end - first], is_showing.nonzero()[0], [2**62]])
        return max(int(shown[(shown[1:] - shown[:-1] > spell).argmax()]) + spell, 0)

    def _weigh(self, alarms: NewAlarms, first: int) -> int:
        """Add up the evidence until what is set aside changes. Returns the number of rows taken."""
        at, count = 0, len(alarms.ratios)
        for alarm in [*(alarms.ratios > 1).nonzero()[0].tolist(), count]:
            if (stop := self._pass_quiet_rows(first + at, first + alarm)) is not None:
                return stop - first
            if alarm < count:
                at, shares = alarm + 1, shares_of(alarms.blame[alarm])
                if self._add_alarm(first + alarm, float(alarms.ratios[alarm]), shares):
                    return at
        return count

    def _pass_quiet_rows(self, start: int, stop: int) -> int | None:
        """Returns the next row, if the current event has joined the others before it."""
        log, event = self.log, self.log.current
        if event is None:
            return None
        last, aside = event.end + self.quiet_rows, log.current_aside
        if event.opened is None:
            log.evidence -= _PER_QUIET_ROW * self.judged.plan.false_alarm_rate * (stop - start)
        if stop <= last and log.evidence > 0:
            return None
        self._drop_current()
        if aside is not None:  # its sensors were left out of these rows, so it may still be there
            log.others += (OpenEvent(replace(event, end=last), aside, self.detector.limits),)
            return last + 1
        if event.opened is not None:
            self.changes.append(Change(last, "closed", event))
        return None

    def _add_alarm(self, row: int, ratio: float, shares: np.ndarray) -> bool:
        """Returns whether more sensors were set aside."""
        log = self.log
        before = log.current or Event(PROCESS, row, row, 0 * shares)
        n_alarms, peak = before.n_alarms + 1, max(before.peak or 0.0, ratio)
        blame = before.blame + shares * (1 + math.log(ratio)) / math.sqrt(n_alarms)
        event = replace(before, end=row, blame=blame, peak=peak, n_alarms=n_alarms)
        if event.opened is None:
            log.evidence += math.log(ratio) + _PER_ALARM
            event = self._opened(event, row) if log.evidence >= _OPENING_EVIDENCE else event
        log.current = event
        log.latest_blame = shares + (0 if log.latest_blame is None else 0.95 * log.latest_blame)
        is_due = (row - event.start) // _QUIET_ROWS > (before.end - event.start) // _QUIET_ROWS
        if not (is_due and event.is_standing and event.opened is not None):
            return False
        ranked, latest = np.argsort(-log.latest_blame), shares_of(log.latest_blame)
        aside = (self.nothing if log.current_aside is None else log.current_aside).copy()
        aside[ranked[: 1 + np.searchsorted(np.cumsum(latest[ranked]), _ASIDE_SHARE)]] = True
        log.current_aside, log.latest_blame = aside, None
        # What keeps an event standing is named beside what began it.
        log.current = replace(event, blame=np.maximum(blame, blame.max() / 2 * latest * aside))
        return True

    def _opened(self, event: Event, row: int) -> Event:
        self.log.n_opened += 1
        event = replace(event, opened=row, number=self.log.n_opened)
        self.changes.append(Change(row, "opened", event))
        return event

    def _drop_current(self) -> None:
        log = self.log
        log.current, log.current_aside, log.latest_blame, log.evidence = None, None, None, 0.0
