"""Alarms at a known false-alarm rate, with the sensors to blame."""

from collections.abc import Callable
from typing import Any, Self
from zlib import crc32

import numpy as np
from sklearn.base import OutlierMixin

from kernspace.base import checks
from kernspace.base.estimator import atomic, framed_like
from kernspace.base.incremental import Incremental
from kernspace.core.arrays import Array, is_lazy
from kernspace.core.kernels import Kernel
from kernspace.core.memory import require_room
from kernspace.core.notices import warn
from kernspace.core.wording import column_label, listed
from kernspace.exceptions import FrozenSensorWarning
from kernspace.monitoring.clock import with_times
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.events import event_table
from kernspace.monitoring.feeding import judged_rows
from kernspace.monitoring.findings import findings
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.run import Run, Verdicts, Wanted
from kernspace.monitoring.schema import MONITOR
from kernspace.monitoring.statistics import Statistics
from kernspace.monitoring.survey import survey
from kernspace.monitoring.training import train
from kernspace.rows.encoding import MissingCells
from kernspace.rows.values import LARGEST_VALUE


class KernelMonitor(OutlierMixin, Incremental):
    """A process monitor, fitted on normal operation. Rows are in time order.

    Normal operation is learned as a few modes, each a Gaussian with a noise floor for every
    sensor. T2 is the squared distance from the likeliest mode, and SPE is the reconstruction
    error of a kernel PCA. An alarm is either one over its limit. Floors and limits come from
    stretches of rows that were held out.

    A row is judged from the readings that it has, so cells may be missing. In a data frame,
    text columns with a few levels are watched too, and an index or a column of dates is the
    clock: lags, smoothing and events end at a pause.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The share of normal rows that may raise an alarm.
    lags : int, default=0
        How many earlier rows are judged together with each row.
    smoothing : float, default=0.0
        From 0 to below 1: new = smoothing x old + (1 - smoothing) x value. More of it finds
        smaller lasting faults, and finds them later.
    half_life : float or None, default=None
        `update` learns normal rows, and a row of this age counts half. None never learns.
    n_components : int or "auto", default="auto"
        The rank of the kernel PCA. "auto" keeps 99.8% of the variance, if the landmarks allow.
    n_landmarks : int, default=150
        The most landmarks it may have.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        The kernel of SPE.
    gamma : float, "scale" or None, default="scale"
        The kernel's sharpness. "scale" takes it from the spread of the rows.
    degree : float, default=3
        The power of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    standardize : bool, default=True
        Whether the kernel sees columns on one scale. T2 never depends on the units.
    random_state : int, generator or None, default=0
        Seeds the search for modes and landmarks.
    n_jobs : int or None, default=None
        Threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    t2_limit_, spe_limit_ : float
        The present limits.
    n_modes_ : int
        The number of Gaussians. A curve takes several.
    findings_ : tuple of str
        What `fit` or the latest `accept` noticed in its rows, such as flat sensors and counters.
    open_events_ : record array
        The events of the live run that have not closed, in the form that `events` gives.
    gamma_ : float or None
        The gamma in use, or None for a kernel without one.
    n_components_ : int
        The rank of the kernel PCA.
    landmarks_ : ndarray of shape (n_landmarks, n_columns * (lags + 1))
        The landmarks, in the units of X.
    n_samples_seen_ : int
        All rows given to `fit`, `accept` and `update`.
    fingerprint_ : int
        Tells monitors from different `fit` or `accept` calls apart; `update` keeps it.

    Examples
    --------
    >>> import numpy as np
    >>> monitor = KernelMonitor().fit(np.random.default_rng(0).normal(size=(1000, 3)))
    >>> monitor.predict([[0, 1, 0], [0, 9, 0]])
    array([ 1, -1])
    >>> int(monitor.contributions([[0, 9, 0]]).argmax())
    1
    """

    _schema = MONITOR
    _ADJUSTABLE = ("n_jobs",)

    offset_ = -1.0
    _run: Run

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        lags: int = 0,
        smoothing: float = 0.0,
        half_life: float | None = None,
        *,
        n_components: int | str = "auto",
        n_landmarks: int = 150,
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        standardize: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.lags = lags
        self.smoothing = smoothing
        self.half_life = half_life
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn normal operation, and start a new live run.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows of normal operation, in time order.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        plan = self._plan()
        self._adopt_params()
        self.n_samples_seen_ = 0
        self._start(self._learned(X, plan, reset=True))
        return self

    @atomic
    def accept(self, X: Any) -> Self:
        """Take X as normal too, such as a new operating mode, and start a new run.

        Its modes join those from `fit` and from each earlier `accept`, and those to which the
        process has drifted. To drop the old modes instead, call `fit`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows of the new mode, in time order.

        Returns
        -------
        self
        """
        self._require_fitted()
        self._start(self._run.joined(self._learned(X, self._fitted_plan(), reset=False)))
        return self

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
        return framed_like(_in_memory(X), verdicts.contributions, self._names)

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
        return self._as_input(_in_memory(X), self._decoded(expected))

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
        return Statistics.of(*self._judge_live(X, Wanted())[:2])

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
        verdicts = self._judge_live(X, Wanted(contributions=True))
        contributions = framed_like(_in_memory(X), verdicts.contributions, self._names)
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
    def t2_limit_(self) -> float:
        return float(self._detector.limits[0])

    @property
    def spe_limit_(self) -> float:
        return float(self._detector.limits[1])

    @property
    def n_modes_(self) -> int:
        return len(self._detector.mixture.means)

    @property
    def open_events_(self) -> np.recarray:
        self._require_fitted()
        return event_table(self._run.events.open_events, self._names, None)

    @property
    def n_components_(self) -> int:
        return self._detector.kernel_errors[0].subspace.n_components

    @property
    def landmarks_(self) -> np.ndarray:
        parts = self._detector.kernel_errors
        return np.concatenate([x.scaler.undo(x.subspace.landmarks) for x in parts])

    @property
    def _kernel(self) -> Kernel:
        return self._run.detector.kernel_errors[0].subspace.kernel

    @property
    def _missing_cells(self) -> MissingCells:
        return "error"  # so the encoder leaves gaps as NaN, and the monitor lets them through

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _plan(self) -> MonitorPlan:
        n_landmarks = checks.whole("n_landmarks", self.n_landmarks)
        require_room(n_landmarks, 30, "landmarks", "Use fewer.")
        rank = None
        if self.n_components != "auto":
            rank = checks.whole('n_components, if not "auto",', self.n_components)
        return MonitorPlan(
            checks.number("false_alarm_rate", self.false_alarm_rate, high=1),
            checks.whole("lags", self.lags, least=0),
            checks.number("smoothing", self.smoothing, high=1, may_be_low=True),
            checks.half_life(self.half_life),
            checks.kernel_recipe(self),
            rank,
            max(n_landmarks, rank or 0),
            checks.seed(self.random_state),
        )

    def _fitted_plan(self) -> MonitorPlan:
        """The limits hold only for the settings of `fit`, so a later change is refused."""
        self._params_were_adjusted()
        return self._run.plan

    @property
    def _detector(self) -> Detector:
        self._require_fitted()
        return self._run.detector

    def _learned(self, X: Any, plan: MonitorPlan, reset: bool) -> Run:
        table, times = with_times(X)
        rows = self._rows(table, reset=reset).with_gaps()
        sources = self._encoder.sources if self._encoder else np.arange(rows.n_columns)
        surveyed = survey(rows, times, plan)
        detector, excursion = train(surveyed, sources, plan, rows.n_jobs)
        labels = [column_label(j, self._names) for j in range(self.n_features_in_)]
        found = list(findings(surveyed, excursion, sources, labels, plan))
        for message, category in found:
            if category:
                warn(message, category)
        self.findings_ = tuple(message for message, _ in found)
        self.n_samples_seen_ += rows.n_rows
        return Run.start(plan, surveyed.sensors, detector, surveyed.interval, len(labels))

    def _start(self, run: Run) -> None:
        self._run = run.restarted(learns=True)
        self.fingerprint_ = crc32(
            run.trained.centre.tobytes()
            + run.trained.mixture.costs.tobytes()
            + run.trained.limits.tobytes()
        )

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

    @atomic
    def _judge_live(self, X: Any, wanted: Wanted) -> Verdicts:
        self._require_fitted()
        self._fitted_plan()
        X = X[None] if type(X) is np.ndarray and X.ndim == 1 else X
        run, verdicts = self._judge(self._run, X, Wanted(*wanted[:2], events=True))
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


def _in_memory(X: Any) -> Any:
    """What the results for X should look like. They are worked out in order, so never lazily."""
    return X.compute() if is_lazy(X) and hasattr(X, "columns") else X
