"""Judging rows again with some sensors set aside, so that a known fault hides no new one."""

from typing import NamedTuple

import numpy as np

from kernspace.monitoring.blame import blame_shares
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.plan import MonitorPlan, moving_average
from kernspace.monitoring.sensors import Checked

_LEVEL_KEPT = 0.99  # of a sensor's new level and spread, from one row to the next
_LEVEL_ROWS = 20  # from which they are first known
_LEVEL_REACH = 6.0  # times that spread: a jump of this size is an alarm


class Rejudged(NamedTuple):
    windows: np.ndarray
    ratios: np.ndarray
    memories: np.ndarray
    """The smoothed statistics after each row."""


class NewAlarms(NamedTuple):
    """What is left to report of some rows. The last two are the state after each row."""

    ratios: np.ndarray
    blame: np.ndarray
    """(rows, sensors), which is 0 but for alarms."""
    memories: np.ndarray | None
    levels: np.ndarray | None


class Judged(NamedTuple):
    """Consecutive rows, with all that is needed to judge them again."""

    first_row: int
    plan: MonitorPlan
    detector: Detector
    windows: np.ndarray
    ratios: np.ndarray
    """Each row's larger statistic, as a multiple of its limit."""
    checked: Checked

    def without(self, aside: np.ndarray, rows: slice, memory: np.ndarray | None) -> Rejudged:
        """`aside` has a flag for each sensor, and `memory` is that of the row before."""
        detector = self.detector
        windows = np.where(aside[detector.entry_sources], np.nan, self.windows[rows])
        statistics = detector.statistics(windows)
        statistics[np.isnan(windows).all(axis=1)] = detector.levels
        statistics, memories = detector.smoothed(statistics, memory, self.plan)
        return Rejudged(windows, (statistics / detector.limits).max(axis=1), memories)

    def new_alarms(
        self,
        rows: slice,
        aside: np.ndarray,
        standing: np.ndarray,
        memory: np.ndarray | None,
        levels: np.ndarray | None,
    ) -> NewAlarms:
        """Alarms of the sensors that are not `aside`, and jumps of those that are `standing`."""
        windows, ratios, memories = self.windows[rows], self.ratios[rows], None
        if aside.any():
            windows, ratios, memories = self.without(aside, rows, memory)
        blame = np.zeros((len(ratios), len(aside)))
        if (is_alarm := ratios > 1).any():
            shares = blame_shares(self.detector, windows[is_alarm], len(aside))
            blame[is_alarm] = shares * ratios[is_alarm, None]
        if not standing.any():
            return NewAlarms(ratios, blame, memories, None)
        jumps, levels = self._jumps(windows, rows, standing[self.detector.sources], levels)
        np.add.at(blame.T, self.detector.sources, (jumps * (jumps > 1)).T)
        return NewAlarms(np.fmax(ratios, jumps.max(axis=1)), blame, memories, levels)

    def _jumps(
        self, rest: np.ndarray, rows: slice, is_standing: np.ndarray, levels: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far each standing column is from its new level, as a ratio to a limit.

        Its gap is its reading less what the `rest` expect. The `levels` are moving averages of
        1, the gap and its square, (3, columns), and are returned as they are after each row.
        """
        detector, latest = self.detector, slice(-self.detector.n_columns, None)
        gaps = detector.standardized(self.windows[rows]) - detector.match(rest).completed
        gaps = gaps[:, latest]
        is_read = is_standing & ~np.isnan(gaps)
        gaps = np.where(is_read, gaps, 0.0)
        before = (np.zeros((3, 1)) if levels is None else levels) * is_standing
        after = moving_average(np.stack([is_read, gaps, gaps**2], axis=1), _LEVEL_KEPT, before)
        weights, sums, squares = np.concatenate([before[None], after[:-1]]).transpose(1, 0, 2)
        is_known = is_read & (weights > 1 - _LEVEL_KEPT ** (_LEVEL_ROWS - 1.5))
        means, squares = sums / weights.clip(1e-9), squares / weights.clip(1e-9)
        noise = detector.mixture.residual_variances[:, latest].max(axis=0)
        limits = _LEVEL_REACH**2 * ((squares - means**2).clip(0) + noise)
        # A return to the expected value is no new fault.
        return is_known * np.minimum((gaps - means) ** 2, gaps**2) / limits, after
