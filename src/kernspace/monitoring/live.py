"""A monitor's methods for its live run, which goes on from call to call."""

from typing import Any, Self

import numpy as np

from kernspace.base.estimator import atomic, framed_like
from kernspace.core.notices import warn
from kernspace.core.wording import column_label, listed
from kernspace.exceptions import FrozenSensorWarning
from kernspace.monitoring.events import event_table
from kernspace.monitoring.judging import Judging, in_memory
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.run import Verdicts, Wanted
from kernspace.monitoring.statistics import Statistics

_EVENTS_ONLY = Wanted(events=True)


class LiveJudging(Judging):
    def update(self, X: Any) -> Statistics:
        """`statistics` for the next rows of the live run; with a `half_life`, it learns too.

        Lags, smoothing and events go on from the previous call, so batches may have any size.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The next rows of the live run. One row may have shape (n_columns,).

        Returns
        -------
        Statistics
            The arrays `t2`, `spe`, `t2_limit`, `spe_limit` and `alarm`, each of shape (n_rows,).
        """
        return Statistics.of(*self._judge_live(X, _EVENTS_ONLY)[:2])

    def update_and_explain(self, X: Any) -> tuple[Statistics, Any]:
        """As `update`, with the `contributions` of the same rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The next rows of the live run. One row may have shape (n_columns,).

        Returns
        -------
        statistics : Statistics
            The arrays `t2`, `spe`, `t2_limit`, `spe_limit` and `alarm`, each of shape (n_rows,).
        contributions : ndarray or data frame of shape (n_rows, n_columns)
            The largest in a row is the column to suspect. A data frame gives one back.
        """
        verdicts = self._judge_live(X, Wanted(contributions=True, events=True))
        contributions = framed_like(in_memory(X), verdicts.contributions, self._names)
        return Statistics.of(*verdicts[:2]), contributions

    def reset(self) -> Self:
        """Start a new live run: clear lags, smoothing and events, and keep what was learned.

        Returns
        -------
        self
        """
        self._require_fitted()
        self._run = self._run.restarted(learns=True)
        return self

    @property
    def open_events_(self) -> np.recarray:
        self._require_fitted()
        return event_table(self._run.events.open_events, self._names, None)

    def _fitted_plan(self) -> MonitorPlan:
        """The limits hold only for the settings of `fit`, so a later change is refused."""
        self._params_were_adjusted()
        return self._run.plan

    @atomic
    def _judge_live(self, X: Any, wanted: Wanted) -> Verdicts:
        """Events must be `wanted`, or the run would lose track of them."""
        self._require_fitted()
        self._fitted_plan()
        X = X[None] if type(X) is np.ndarray and X.ndim == 1 else X
        run, verdicts = self._judge(self._run, X, wanted)
        for _, what, event in verdicts.changes:
            if event.kind == "frozen" and what != "closed":
                self._warn_of_frozen(event.sensors)
        self._run = run
        self.n_samples_seen_ += len(verdicts.limits)
        return verdicts

    def _warn_of_frozen(self, sensors: list[int]) -> None:
        names = listed([column_label(sensor, self._names) for sensor in sensors])
        pause = " Nothing is learned until it moves." if self._run.following else ""
        warn(
            f"Column {names} looks frozen: it never stood still so long in training.{pause}",
            FrozenSensorWarning,
        )
