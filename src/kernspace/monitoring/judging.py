"""A monitor's methods that judge rows as a run of their own, and change nothing."""

from typing import Any

import numpy as np

from kernspace.base.estimator import framed_like
from kernspace.base.incremental import Incremental
from kernspace.core.arrays import is_lazy
from kernspace.monitoring.clock import with_times
from kernspace.monitoring.events import event_table
from kernspace.monitoring.feeding import judged_rows
from kernspace.monitoring.run import Run, Verdicts, Wanted
from kernspace.monitoring.statistics import Statistics
from kernspace.rows.values import LARGEST_VALUE


class Judging(Incremental):
    offset_ = -1.0
    _run: Run

    def predict(self, X: Any) -> np.ndarray:
        """Label each row as normal or as an alarm.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        ndarray of shape (n_rows,)
            +1 for a normal row and -1 for an alarm.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def decision_function(self, X: Any) -> np.ndarray:
        """How far each row is below the limits.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        ndarray of shape (n_rows,)
            `score_samples` + 1, which is negative for an alarm.
        """
        return self.score_samples(X) - self.offset_

    def score_samples(self, X: Any) -> np.ndarray:
        """How normal each row is: higher is more normal.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        ndarray of shape (n_rows,)
            Minus the larger of T2 and SPE, each as a multiple of its limit.
        """
        return -Statistics.of(*self._judge_apart(X, Wanted(), refuses_infinity=True)[:2]).ratio

    def statistics(self, X: Any) -> Statistics:
        """T2, SPE, their limits and the alarm for each row of X, as a run of its own.

        The lags of its first rows count as missing.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        Statistics
            The arrays `t2`, `spe`, `t2_limit`, `spe_limit` and `alarm`, each of shape (n_rows,).
        """
        return Statistics.of(*self._judge_apart(X, Wanted())[:2])

    def contributions(self, X: Any) -> Any:
        """Each column's part in the statistics, in multiples of their limits.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        ndarray or data frame of shape (n_rows, n_columns)
            The largest in a row is the column to suspect. A data frame gives one back.
        """
        verdicts = self._judge_apart(X, Wanted(contributions=True))
        return framed_like(in_memory(X), verdicts.contributions, self._names)

    def expected(self, X: Any) -> Any:
        """What each sensor should read, given the others, in its own units.

        Where a row is an alarm, the sensors to blame are left out first, so that they do not
        spoil the expected values of the rest.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        ndarray or data frame of shape (n_rows, n_columns)
            A value for every cell, also a missing one. A text column gets its likeliest level.
        """
        expected = self._judge_apart(X, Wanted(expected=True)).expected
        return self._as_input(in_memory(X), self._decoded(expected))

    def events(self, X: Any) -> Any:
        """The events in X: each is one fault, however many of its rows are alarms.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        data frame or record array
            A row for each event, in the order of opening. `start` and `end` are the positions of
            its first and last row, and `opened` is the row at which the evidence sufficed.
            `peak` is the highest statistic as a multiple of its limit. `sensors` lists the names
            or numbers of the columns to blame, the likeliest first. `standing` says whether it
            lasted for over 100 rows. `kind` is "process", or else "dead", "frozen" or "moved"
            for a fault of a sensor, which has no peak. A data frame gives one back.
        """
        self._require_fitted()
        run, verdicts = self._judge(self._run.restarted(learns=False), X, Wanted(events=True))
        closed = [change.event for change in verdicts.changes if change.what == "closed"]
        return event_table([*closed, *run.events.open_events], self._names, X)

    def _decoded(self, values: np.ndarray) -> np.ndarray:
        """Encoded rows with a column for each of the user's, in which a level is its number."""
        return self._encoder.decode(values) if self._encoder else values

    def _judge(
        self, run: Run, X: Any, wanted: Wanted, refuses_infinity: bool = False
    ) -> tuple[Run, Verdicts]:
        if self._is_plain(X, reset=False) and X.shape == (1, self.n_features_in_):
            row = X.astype(float)
            if not (self._encoder or np.count_nonzero(np.abs(row) > LARGEST_VALUE)):
                return run.after(row, None, wanted)  # the general way would take as long again
        table, times = with_times(X)
        rows = self._rows(table)
        return judged_rows(
            run, rows.with_gaps() if refuses_infinity else rows.unchecked(), times, wanted
        )

    def _judge_apart(self, X: Any, wanted: Wanted, refuses_infinity: bool = False) -> Verdicts:
        self._require_fitted()
        return self._judge(self._run.restarted(learns=False), X, wanted, refuses_infinity)[1]


def in_memory(X: Any) -> Any:
    """What the results for X should look like. They are worked out in order, so never lazily."""
    return X.compute() if is_lazy(X) and hasattr(X, "columns") else X
