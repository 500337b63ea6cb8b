"""The monitor: its parameters, and learning normal operation."""

from collections.abc import Callable
from typing import Any, Self
from zlib import crc32

import numpy as np
from sklearn.base import OutlierMixin

from kernspace.base import checks
from kernspace.base.estimator import atomic
from kernspace.core.arrays import Array
from kernspace.core.kernels import Kernel
from kernspace.core.memory import require_room
from kernspace.core.notices import warn
from kernspace.core.threads import serial_blas
from kernspace.core.wording import column_label
from kernspace.monitoring.clock import row_labels, with_times
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.findings import findings
from kernspace.monitoring.live import LiveJudging
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.run import Run
from kernspace.monitoring.schema import MONITOR
from kernspace.monitoring.survey import survey
from kernspace.monitoring.training import train
from kernspace.rows.encoding import MissingCells


class KernelMonitor(OutlierMixin, LiveJudging):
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

    @property
    def _detector(self) -> Detector:
        self._require_fitted()
        return self._run.detector

    @serial_blas
    def _learned(self, X: Any, plan: MonitorPlan, reset: bool) -> Run:
        table, times = with_times(X)
        rows = self._rows(table, reset=reset).with_gaps()
        sources = self._encoder.sources if self._encoder else np.arange(rows.n_columns)
        surveyed = survey(rows, times, plan)
        detector, excursion = train(surveyed, sources, plan, rows.n_jobs)
        labels = [column_label(j, self._names) for j in range(self.n_features_in_)]
        found = list(findings(surveyed, excursion, sources, labels, row_labels(X, rows), plan))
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
