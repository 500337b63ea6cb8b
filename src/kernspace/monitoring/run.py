"""Judging rows in time order: what carries over from one row to the next."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kernspace.core.arrays import Array
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.following import Follower, judged_block
from kernspace.monitoring.frozen import Stillness
from kernspace.monitoring.plan import MonitorPlan
from kernspace.rows.values import all_usable, bad_values
from kernspace.streaming.buffer import Stream

# A wild reading is remembered only up to these, so that its alarm clears within a few rows.
_REMEMBERED_DEVIATIONS = 20.0
_REMEMBERED_LIMITS = 100.0


class Verdicts(NamedTuple):
    """An entry for each row; NaN where the row had a gap."""

    statistics: np.ndarray
    limits: np.ndarray
    contributions: np.ndarray
    """Has no columns unless they were asked for."""


@dataclass(frozen=True, eq=False)
class Run:
    plan: MonitorPlan
    trained: Detector
    following: Stream[Follower] | None = None
    """Only in a run that learns."""
    stillness: Stillness | None = None
    """Only in a live run."""
    past: np.ndarray | None = None
    """None at the start, and after a gap."""
    statistics: np.ndarray | None = None
    contributions: np.ndarray | None = None

    @property
    def detector(self) -> Detector:
        return self.following.learner.detector if self.following else self.trained

    def restarted(self) -> "Run":
        """With the same model, and no memory of the latest rows."""
        following = self.following and Stream(self.following.learner.restarted())
        stillness = self.stillness and Stillness.fresh(self.stillness.patience)
        return Run(self.plan, self.trained, following, stillness)

    def after(
        self, rows: np.ndarray, explain: bool, n_jobs: int | None
    ) -> tuple["Run", Verdicts, np.ndarray]:
        """The run after `rows`, the verdicts on them, and which sensors were frozen in any."""
        widths = (2, 2, rows.shape[1] * explain)
        verdicts = Verdicts(*(np.full((len(rows), width), np.nan) for width in widths))
        run, done, was_frozen = self, 0, np.zeros(rows.shape[1], dtype=bool)
        for start, stop in _complete_stretches(rows):
            run = replace(run, past=None) if start > done else run
            while start < stop:
                span = slice(start, min(stop, start + run._room))
                verdicts.limits[span] = run.detector.limits
                run, statistics, contributions, frozen = run._step(rows[span], explain, n_jobs)
                verdicts.statistics[span], verdicts.contributions[span] = statistics, contributions
                was_frozen |= frozen
                start = done = span.stop
        return (replace(run, past=None) if done < len(rows) else run), verdicts, was_frozen

    @property
    def _room(self) -> int:
        """How many rows may be judged at once."""
        if self.following:
            return self.following.room
        return max(2**20 // len(self.trained.ellipsoid.mean), 1)

    def _step(
        self, rows: np.ndarray, explain: bool, n_jobs: int | None
    ) -> tuple["Run", np.ndarray, np.ndarray, np.ndarray]:
        plan, detector = self.plan, self.detector
        past = detector.likely_past(rows[0]) if self.past is None else self.past
        bounded = partial(detector.ellipsoid.bounded, deviations=_REMEMBERED_DEVIATIONS)
        windows, past = plan.windows(rows, past, bounded)

        raw = detector.statistics(windows, n_jobs)
        start = detector.levels if self.statistics is None else self.statistics
        remembered = np.minimum(raw, _REMEMBERED_LIMITS / (1 - plan.smoothing) * detector.limits)
        statistics, carried = self._smoothed(raw, remembered, start)

        contributions, explained = np.empty((len(rows), 0)), None
        if explain:
            raw = detector.contributions(windows, n_jobs)
            even = np.full(rows.shape[1], (start / detector.limits).sum() / rows.shape[1])
            start = even if self.contributions is None else self.contributions
            excess = raw.max(axis=1, keepdims=True) * (1 - plan.smoothing) / _REMEMBERED_LIMITS
            contributions, explained = self._smoothed(raw, raw / excess.clip(1), start)

        following, stillness = self.following, None
        is_frozen: Array = np.zeros(rows.shape, dtype=bool)
        if self.stillness:
            stillness, is_frozen = self.stillness.after(rows)
        if following:
            following = following.fed(judged_block(windows, statistics, is_frozen.any(axis=1)))
        run = Run(plan, self.trained, following, stillness, past, carried, explained)
        return run, statistics, contributions, is_frozen.any(axis=0)

    def _smoothed(
        self, values: np.ndarray, remembered: np.ndarray, start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row counts in full in its own result, and as `remembered` in the later ones."""
        memory = self.plan.smoothed(remembered, start)
        return memory + (1 - self.plan.smoothing) * (values - remembered), memory[-1].copy()


def _complete_stretches(rows: np.ndarray) -> Iterator[tuple[int, int]]:
    if all_usable(rows):
        return iter([(0, len(rows))])
    is_complete = ~bad_values(rows).any(axis=1)
    edges = np.flatnonzero(np.diff(is_complete, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
