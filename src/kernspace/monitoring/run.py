"""Judging rows in time order: what carries over from one row to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kernspace.core.threads import parallel_map, thread_count
from kernspace.monitoring.aside import Judged
from kernspace.monitoring.blame import blame_shares, expected_rows
from kernspace.monitoring.clock import Cadence
from kernspace.monitoring.detector import REMEMBERED_LIMITS, Detector
from kernspace.monitoring.event_log import EventLog
from kernspace.monitoring.events import Change
from kernspace.monitoring.following import Follower, judged_block
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.rounding import refined_steps
from kernspace.monitoring.sensors import FROZEN, Sensors, Streaks
from kernspace.streaming.buffer import Stream

_SENSOR_ALARM = 2.0  # limits of T2, for a fault that the checks of single sensors find
_STEP_VALUES = 2**19
_THREAD_ROWS = 1500


class Wanted(NamedTuple):
    """What to work out besides the statistics."""

    contributions: bool = False
    expected: bool = False
    events: bool = False


class Verdicts(NamedTuple):
    """The arrays have an entry for each row, and no columns if they were not wanted."""

    statistics: np.ndarray
    limits: np.ndarray
    contributions: np.ndarray
    readings: np.ndarray
    """The rows with NaN for each placeholder."""
    expected: np.ndarray
    changes: list[Change]

    @classmethod
    def joined(cls, parts: Sequence["Verdicts"]) -> "Verdicts":
        if len(parts) == 1:
            return parts[0]
        *arrays, changes = zip(*parts, strict=True)
        return cls._make([*map(np.concatenate, arrays), [x for part in changes for x in part]])


@dataclass(eq=False)
class Run:
    """A trained monitor, and where it stands in a feed. `after` changes a copy, never the run."""

    plan: MonitorPlan
    sensors: Sensors
    trained: Detector
    following: Stream[Follower] | None
    """Only in a run that learns."""
    cadence: Cadence
    events: EventLog
    streaks: Streaks
    steps: np.ndarray
    """To which each column may have been rounded, going by its readings so far."""
    n_rows: int = 0
    past: np.ndarray | None = None
    statistics: np.ndarray | None = None
    contributions: np.ndarray | None = None
    """These three are the memory of lags and smoothing: None at the start, and after a pause."""

    @classmethod
    def start(
        cls,
        plan: MonitorPlan,
        sensors: Sensors,
        detector: Detector,
        interval: float,
        n_sensors: int,
        following: Stream[Follower] | None = None,
    ) -> "Run":
        events, streaks = EventLog(n_sensors), Streaks.fresh(detector.n_columns)
        return cls(
            plan, sensors, detector, following, Cadence(interval), events, streaks, sensors.steps[1]
        )

    @property
    def detector(self) -> Detector:
        return self.following.learner.detector if self.following else self.trained

    def restarted(self, learns: bool) -> "Run":
        """With the model as it now is, and no memory of the latest rows."""
        following = None
        if learns and self.plan.half_life:
            follower = (
                self.following.learner
                if self.following
                else Follower.start(self.trained, self.plan)
            )
            following = Stream(follower.restarted())
        detector = self.trained if following else self.detector
        interval, n_sensors = self.cadence.interval, self.events.n_sensors
        return Run.start(self.plan, self.sensors, detector, interval, n_sensors, following)

    def joined(self, other: "Run") -> "Run":
        """A new run, for which the modes as trained, as drifted and as in `other` are normal."""
        detector, interval = self.trained, self.cadence.interval or other.cadence.interval
        if not np.array_equal(self.detector.centre, detector.centre):
            detector = detector.joined(self.detector)
        sensors, detector = self.sensors.joined(other.sensors), detector.joined(other.trained)
        return Run.start(self.plan, sensors, detector, interval, self.events.n_sensors)

    def after(
        self, rows: np.ndarray, times: np.ndarray | None, wanted: Wanted, n_jobs: int | None = 1
    ) -> tuple["Run", Verdicts]:
        """The run after `rows`, in which a missing reading is NaN, and the verdicts on them."""
        run, parts, breaks = Run(**vars(self)), [], []
        if times is not None:
            run.cadence, places = self.cadence.after(times)
            breaks = places.tolist()
        start = 0
        for stop in [*breaks, len(rows)]:
            while start < stop:
                parts.append(run._step(rows[start : min(stop, start + run._room)], wanted, n_jobs))
                start += len(parts[-1].limits)
            if stop < len(rows):
                parts.append(run._break_off(wanted))
        return run, Verdicts.joined(parts)

    @property
    def _room(self) -> int:
        """How many rows may be judged at once."""
        if self.following:
            return self.following.room
        return max(_STEP_VALUES // len(self.trained.centre), 1)

    def _break_off(self, wanted: Wanted) -> Verdicts:
        """Forget the latest rows and close all events. Returns verdicts on no rows."""
        self.events, changes = self.events.ended(self.n_rows)
        self.past = self.statistics = self.contributions = None
        n_columns = self.trained.n_columns
        self.streaks = Streaks.fresh(n_columns)
        n_blamed = self.events.n_sensors * wanted.contributions
        widths = 2, 2, n_blamed, n_columns, n_columns * wanted.expected
        return Verdicts._make([*(np.empty((0, width)) for width in widths), changes])

    def _step(self, rows: np.ndarray, wanted: Wanted, n_jobs: int | None) -> Verdicts:
        """Judge the first rows: as many as were rounded alike."""
        self.steps, count = refined_steps(rows, self.steps, self.sensors.steps[0])
        plan, detector = self.plan, self.detector.with_rounding(self.steps)
        checked = self.sensors.check(rows[:count], self.streaks, detector.coarseness)
        windows, self.past = plan.windows(checked.inputs, self.past, detector.remembered_range)
        statistics = raw = _threaded(detector.statistics, windows, n_jobs)
        if np.count_nonzero(checked.is_empty):
            raw[checked.is_empty] = np.nan
        if plan.smoothing:
            statistics, memories = detector.smoothed(raw, self.statistics, plan)
            self.statistics = memories[-1].copy()
        limits = detector.limits[None].repeat(count, axis=0)

        contributions = expected = np.empty((count, 0))
        if wanted.contributions:
            blame = partial(blame_shares, detector, n_sensors=self.events.n_sensors)
            shares = _threaded(blame, windows, n_jobs)
            contributions = self._contributions(shares, (raw / detector.limits).sum(axis=1))
        if wanted.expected:
            expected = _threaded(partial(expected_rows, detector), windows, n_jobs)
            expected = np.where(self.sensors.is_ignored, checked.readings, expected)
        changes: list[Change] = []
        if wanted.events:
            both = statistics / limits
            ratios = np.maximum(both[:, 0], both[:, 1])
            judged = Judged(self.n_rows, plan, detector, windows, ratios, checked)
            self.events, changes = self.events.after(judged)
        if self.following:
            is_frozen = np.count_nonzero(checked.is_faulty[:, FROZEN], axis=1)
            self.following = self.following.fed(judged_block(windows, statistics, is_frozen))

        self.streaks = checked.streaks
        self.n_rows += count
        verdicts = Verdicts(statistics, limits, contributions, checked.readings, expected, changes)
        if checked.is_alarming is None:
            return verdicts
        return _with_sensor_alarms(verdicts, checked.is_alarming, detector)

    def _contributions(self, shares: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Each sensor's part in the `totals`, which are smoothed as the statistics are."""
        plan, parts = self.plan, shares * totals[:, None]
        if not plan.smoothing:
            return parts
        usual = np.full(
            shares.shape[1], (self.detector.levels / self.detector.limits).sum() / shares.shape[1]
        )
        excess = (totals * (1 - plan.smoothing) / REMEMBERED_LIMITS).clip(1)
        remembered = np.where(np.isnan(parts), usual, parts / excess[:, None])
        memories = plan.smoothed(
            remembered, usual if self.contributions is None else self.contributions
        )
        self.contributions = memories[-1].copy()
        return memories + (1 - plan.smoothing) * (parts - remembered)


def _threaded(
    function: Callable[[np.ndarray], np.ndarray], windows: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    if len(windows) < 2 * _THREAD_ROWS:
        return function(windows)
    blocks = np.array_split(windows, min(thread_count(n_jobs), len(windows) // _THREAD_ROWS))
    return np.concatenate(parallel_map(function, blocks, n_jobs))


def _with_sensor_alarms(verdicts: Verdicts, cells: np.ndarray, detector: Detector) -> Verdicts:
    """Each of the alarming `cells` adds a fixed amount to T2, so that it hides no other fault."""
    rows = cells.any(axis=1)
    parts = _SENSOR_ALARM * cells[rows]
    statistics, contributions = verdicts.statistics.copy(), verdicts.contributions
    statistics[rows] = np.nan_to_num(statistics[rows])
    statistics[rows, 0] += detector.limits[0] * parts.sum(axis=1)
    if contributions.size:
        added = np.nan_to_num(contributions[rows])
        np.add.at(added.T, detector.sources, parts.T)
        contributions[rows] = added
    return verdicts._replace(statistics=statistics)
