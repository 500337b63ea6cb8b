"""Alarms at a known false-alarm rate, with the sensors to blame."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
from sklearn.base import OutlierMixin

from kernspace.base import checks
from kernspace.base.estimator import atomic, framed_like
from kernspace.base.incremental import Incremental
from kernspace.core.arrays import Array, dense, to_host
from kernspace.core.kernels import Kernel
from kernspace.core.memory import require_room
from kernspace.core.notices import warn
from kernspace.core.scaling import Spread
from kernspace.core.wording import column_label
from kernspace.exceptions import (
    BadValueWarning,
    FewRowsWarning,
    FrozenSensorWarning,
    OutlierWarning,
)
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.following import Follower
from kernspace.monitoring.frozen import Stillness
from kernspace.monitoring.modes import examples_of, mixed
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.run import Run, Verdicts
from kernspace.monitoring.schema import MONITOR
from kernspace.monitoring.source import TrainingWindows
from kernspace.monitoring.training import train
from kernspace.rows.blocks import Rows
from kernspace.rows.values import all_usable, bad_values, describe_bad_value
from kernspace.streaming.buffer import Stream


class Statistics(NamedTuple):
    """An array with an entry per row in each field. A row with a gap has NaN and no alarm."""

    t2: np.ndarray
    spe: np.ndarray
    t2_limit: np.ndarray
    spe_limit: np.ndarray
    alarm: np.ndarray
    """Whether either statistic is over its limit."""

    @property
    def ratio(self) -> np.ndarray:
        """The larger of the two statistics, each as a multiple of its limit."""
        return np.maximum(self.t2 / self.t2_limit, self.spe / self.spe_limit)

    @classmethod
    def of(cls, verdicts: Verdicts) -> "Statistics":
        statistics, limits, _ = verdicts
        return cls(*statistics.T, *limits.T, (statistics > limits).any(axis=1))  # type: ignore[call-arg]


class KernelMonitor(OutlierMixin, Incremental):
    """A process monitor, fitted on normal operation. Rows are in time order.

    T2 is Hotelling's statistic on the decorrelated row and its lags, and grows without bound
    with the distance from normal operation. SPE is the reconstruction error of a kernel PCA,
    and notices rows that leave a curve or fall between modes. An alarm is either one over its
    limit, and the limits come from blocks of rows that were held out.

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
        The rank of the kernel PCA. "auto" takes the one that best catches simulated faults.
    n_landmarks : int, default=150
        The most landmarks it may have.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        The kernel of SPE.
    gamma : float, "scale" or None, default="scale"
        "scale" tries seven widths around the usual one, in the same way as the ranks.
    degree : float, default=3
        The power of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    standardize : bool, default=True
        Whether the kernel sees columns of variance 1. T2 never depends on the units.
    random_state : int, generator or None, default=0
        Seeds the landmarks and the simulated faults.
    n_jobs : int or None, default=None
        Threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    t2_limit_, spe_limit_ : float
        The present limits.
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
    _modes: tuple[np.ndarray, ...]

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
        rows = self._rows(X, reset=True)
        source = _source(rows, plan)
        self._modes = (examples_of(source.windows, plan),)
        self._train(source.windows, source.spread, plan, source if source.is_sampled else None)
        self.n_samples_seen_ = rows.n_rows
        _warn_if_few(rows.n_rows, plan)
        return self

    @atomic
    def accept(self, X: Any) -> Self:
        """Take X as normal too, such as a new operating mode, and start a new run.

        The monitor is fitted again: to X, to examples that it keeps from `fit` and from each
        `accept`, and to the rows that it learned last. To drop the old modes instead, call `fit`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows of the new mode, in time order.

        Returns
        -------
        self
        """
        rows, plan = self._rows(X), self._fitted_plan()
        following = self._run.following
        self._modes += (examples_of(_source(rows, plan).windows, plan),)
        windows = mixed([*self._modes, following.learner.recent] if following else self._modes)
        self._train(windows, Spread.of(windows[:, -rows.n_columns :]), plan, None)
        self.n_samples_seen_ += rows.n_rows
        _warn_if_few(rows.n_rows, plan)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Label each row as normal or as an alarm.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own. No value may be missing.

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
        return -Statistics.of(self._judge_apart(self._rows(X).blocks(), explain=False)).ratio

    def statistics(self, X: Any) -> Statistics:
        """T2, SPE, their limits and the alarm for each row of X, as a run of its own.

        The lags of the first rows are padded with the past that suits them best.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Rows in time order, judged as a run of their own.

        Returns
        -------
        Statistics
            The arrays `t2`, `spe`, `t2_limit`, `spe_limit` and `alarm`, each of shape (n_rows,).
        """
        return Statistics.of(self._judge_apart(_with_gaps(self._rows(X)), explain=False))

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
        X = to_host(X)
        verdicts = self._judge_apart(_with_gaps(self._rows(X)), explain=True)
        return framed_like(X, verdicts.contributions, self._names)

    def update(self, X: Any) -> Statistics:
        """`statistics` for the next rows of the live run; with a `half_life`, it learns too.

        Lags and smoothing go on from the previous call, so batches may have any size. A row
        with a missing or bad value gets NaN and a warning, and is not learned.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The next rows of the live run. One row may have shape (n_columns,).

        Returns
        -------
        Statistics
            The arrays `t2`, `spe`, `t2_limit`, `spe_limit` and `alarm`, each of shape (n_rows,).
        """
        return Statistics.of(self._judge_live(X, explain=False))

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
        X = to_host(X)
        verdicts = self._judge_live(X, explain=True)
        return Statistics.of(verdicts), framed_like(X, verdicts.contributions, self._names)

    def reset(self) -> Self:
        """Start a new live run: clear the lags and the smoothing, and keep what was learned.

        Returns
        -------
        self
        """
        self._require_fitted()
        self._run = self._run.restarted()
        return self

    @property
    def t2_limit_(self) -> float:
        return float(self._detector.limits[0])

    @property
    def spe_limit_(self) -> float:
        return float(self._detector.limits[1])

    @property
    def _kernel(self) -> Kernel:
        return self._run.detector.subspace.kernel

    @property
    def n_components_(self) -> int:
        return self._detector.subspace.n_components

    @property
    def landmarks_(self) -> np.ndarray:
        detector = self._detector
        return detector.scaler.undo(detector.subspace.landmarks)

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

    def _train(
        self, windows: np.ndarray, spread: Spread, plan: MonitorPlan, source: TrainingWindows | None
    ) -> None:
        trained = train(windows, spread, plan, source, checks.n_jobs(self.n_jobs))
        following = Stream(Follower.start(trained, plan)) if plan.half_life else None
        stillness = Stillness.of(windows[:, -len(spread.mean) :])
        self._run = Run(plan, trained.detector, following, stillness)
        self.fingerprint_ = crc32(self._modes[-1].tobytes() + trained.detector.limits.tobytes())

    def _judge_apart(self, blocks: Iterator[Array], explain: bool) -> Verdicts:
        return self._judge(Run(self._run.plan, self._run.detector), blocks, explain)[1]

    @atomic
    def _judge_live(self, X: Any, explain: bool) -> Verdicts:
        rows = self._rows(X[None] if type(X) is np.ndarray and X.ndim == 1 else X)
        plan = self._fitted_plan()
        assert self._run.stillness
        was_frozen = self._run.stillness.is_frozen
        self._run, verdicts, frozen = self._judge(self._run, _with_gaps(rows), explain)
        self.n_samples_seen_ += len(verdicts.limits)
        for column in np.flatnonzero(frozen & ~was_frozen):
            name = column_label(int(column), self._names)
            pause = " Nothing is learned until it moves." if plan.half_life else ""
            warn(
                f"Column {name} looks frozen: it never stood still so long in training.{pause}",
                FrozenSensorWarning,
            )
        return verdicts

    def _judge(
        self, run: Run, blocks: Iterator[Array], explain: bool
    ) -> tuple[Run, Verdicts, np.ndarray]:
        parts, frozen = [], np.zeros(self.n_features_in_, dtype=bool)
        for block in blocks:
            run, verdicts, frozen_here = run.after(to_host(dense(block)), explain, self.n_jobs)
            parts.append(verdicts)
            frozen |= frozen_here
        if len(parts) > 1:
            verdicts = Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
        return run, verdicts, frozen


def _source(rows: Rows, plan: MonitorPlan) -> TrainingWindows:
    if rows.n_rows < (fewest := 5 + 5 * plan.echo):
        raise ValueError(
            f"A monitor with {plan.lags} lags and smoothing {plan.smoothing:g} needs at least "
            f"{fewest} rows of normal operation, "
            f"and got {rows.n_rows} sample{'s' * (rows.n_rows != 1)}."
        )
    width = rows.n_columns * plan.span
    require_room(width, 8, "values in a window", "Use fewer columns or lags.")
    source = TrainingWindows(rows, plan)
    if count := source.n_glitches:
        example = ""
        if source.first_glitch:
            row, column = source.first_glitch
            example = f", such as row {row}, column {column_label(column, rows.names)}"
        warn(
            f"Left out {count:,} of the rows, for a reading far outside all others{example}.",
            OutlierWarning,
        )
    return source


def _warn_if_few(n_rows: int, plan: MonitorPlan) -> None:
    wanted = max(3 / plan.false_alarm_rate, 100 * plan.echo)
    if 3 * (n_rows + 1) < wanted:
        warn(
            f"{n_rows:,} rows are too few for this false-alarm rate, lags and smoothing, "
            f"so the limits are extrapolated. About {wanted:,.0f} rows would do.",
            FewRowsWarning,
        )


def _with_gaps(rows: Rows) -> Iterator[np.ndarray]:
    """The blocks with any bad values left in, and a warning that names the first."""
    problem, n_gaps, start = None, 0, 0
    for block in rows.unchecked().blocks():
        block = to_host(dense(block))
        if not all_usable(block):
            problem = problem or describe_bad_value(block, range(start, rows.n_rows), rows.names)
            n_gaps += int(bad_values(block).any(axis=1).sum())
        start += len(block)
        yield block
    if problem:
        warn(
            f"{problem} {n_gaps:,} of {rows.n_rows:,} rows were not judged, so cannot alarm.",
            BadValueWarning,
        )
