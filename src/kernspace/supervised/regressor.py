"""Kernel regression with a learned kernel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernspace.base import checks
from kernspace.base.estimator import atomic
from kernspace.base.incremental import Incremental
from kernspace.base.supervised import Supervised
from kernspace.core.arrays import Array, dense, namespace, to_device_of, to_host
from kernspace.core.kernels import Kernel
from kernspace.rows.blocks import Rows
from kernspace.streaming.buffer import Stream
from kernspace.supervised.blend import Blend
from kernspace.supervised.intervals import WidthFactors, half_widths
from kernspace.supervised.parameters import kernel_settings, number_or_auto
from kernspace.supervised.ridge import Features, RidgeModel, RidgePlan
from kernspace.supervised.ridge_stream import RidgeLearner
from kernspace.supervised.schema import REGRESSOR
from kernspace.supervised.targets import placeholder_rows, read_targets


class KernelRegressor(MultiOutputMixin, RegressorMixin, Supervised, Incremental):
    """Kernel ridge regression that chooses its own kernel, with prediction intervals.

    It takes data frames as they are, with text columns and missing cells. A fit is one pass in
    which every row counts, and memory does not grow with the rows. `partial_fit` goes on
    learning, and can forget.

    Parameters
    ----------
    ridge : float or "auto", default="auto"
        The penalty on the function's squared norm: `alpha` in scikit-learn's `KernelRidge`.
        "auto" has the least leave-one-out error on a sample.
    n_landmarks : int or "auto", default="auto"
        The size of the basis. "auto" is from 192 to 2,000, as the data needs, and 1,000 for a
        kernel that is given. With no more rows than this, the solution is exact.
    half_life : float or None, default=None
        The age, in rows, at which a row counts half. None never forgets.
    kernel : str or callable, default="auto"
        "auto" chooses the kernel and a weight for each column from the training rows. Or give
        "rbf", "matern", "linear", "poly", "laplacian", "cosine", or a callable that takes two
        blocks of rows and returns the value of every pair.
    gamma : float, "scale" or None, default="scale"
        For a kernel that is given, "scale" is that of `KernelPCA`. None is
        1 / n_columns. With either a number or None, kernel="auto" is the RBF kernel.
    degree : float, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of kernel="matern"; 0.5 is the roughest.
    standardize : bool or "auto", default="auto"
        Whether to scale each column by its own spread. "auto" tries both ways, unless gamma
        or a callable is given. False also keeps kernel="auto" from weighting the columns.
    random_state : int, generator or None, default=0
        Seeds the choice of landmarks and samples.
    n_jobs : int or None, default=None
        The number of threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    ridge_ : float
        The ridge in use.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share in the predictions. The shares sum to 1.
    gamma_ : float or None
        The gamma in use, for the columns as the model has scaled them.
    n_samples_seen_ : int
        The number of rows learned so far.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        The column names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1200, noise=1, random_state=0)
    >>> model = KernelRegressor().fit(X[:1000], y[:1000])
    >>> model.score(X[1000:], y[1000:]) > 0.9
    True
    >>> model.predict_interval(X[1000:], coverage=0.9).shape
    (200, 2)
    """

    _schema = REGRESSOR
    _ADJUSTABLE = ("half_life", "n_jobs")

    _stream: Stream[RidgeLearner]
    _is_flat: bool
    """Whether y had one dimension."""

    def __init__(
        self,
        *,
        ridge: float | str = "auto",
        n_landmarks: int | str = "auto",
        half_life: float | None = None,
        kernel: str | Callable[[Array, Array], Array] = "auto",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        standardize: bool | str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.ridge = ridge
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the kernel, and learn to predict y.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The training rows. With a half-life, they are taken to be in time order.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The numbers to predict. Rows that hold a placeholder, such as -9999, are left out
            with a warning.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 2 counts as the row twice.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows = self._rows(X, reset=True)
        values, self._is_flat = read_targets(y, rows.n_rows)
        weights = checks.sample_weights(sample_weight, rows.n_rows)
        if (is_placeholder := placeholder_rows(values, range(rows.n_rows))).any():
            weights = ~is_placeholder * (1.0 if weights is None else weights)
        self._stream = Stream(self._new_learner(rows, values).fitted(rows, values, weights))
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn more rows. The sizes of the batches do not change the model.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The next rows, in time order.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The numbers to predict.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 2 counts as the row twice.

        Returns
        -------
        self
            The fitted estimator.
        """
        is_first = not self.__sklearn_is_fitted__()
        rows = self._rows_to_learn(X, is_first)
        values, is_flat = read_targets(y, rows.n_rows)
        if is_first:
            self._stream, self._is_flat = Stream(self._new_learner(rows, values)), is_flat
        elif self._params_were_adjusted():
            half_life = checks.half_life(self.half_life)
            self._stream = Stream(replace(self._stream.current, half_life=half_life))
        if values.shape[1] != (count := self._stream.learner.errors.shape[1]):
            raise ValueError(f"y has {values.shape[1]} targets, but the model has {count}.")
        weights = checks.sample_weights(sample_weight, rows.n_rows)
        weights = np.ones(rows.n_rows) if weights is None else weights
        for block, rest in rows.blocks_with(np.column_stack([values, weights])):
            self._stream = self._stream.fed(np.hstack([self._filled(dense(to_host(block))), rest]))
        return self

    def predict(self, X: Any) -> Array:
        """Predict the targets of each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
            The predictions, in the shape that y had.
        """
        rows = self._rows(X)
        features = self._model.features.suited_to(rows)
        predictions = partial(_predictions, self._predictor, features, self._is_flat)
        return rows.map(predictions, width=features.width)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Give a range around each prediction that holds the truth at a stated rate.

        The width comes from the errors on rows that the model had not learned, and the rate holds
        on average over rows like those. A row that is unlike them gets a wider range.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows.
        coverage : float, default=0.9
            The share of true values that should lie within their ranges.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, n_targets, 2)
            The lower and the upper end of each range.
        """
        rows, learner = self._rows(X), self._stream.current
        reach = half_widths(learner.errors, checks.number("coverage", coverage, 0, 1))
        features, factors = self._model.features.suited_to(rows), learner.width_factors
        intervals = partial(_intervals, self._predictor, features, factors, self._is_flat, reach)
        return rows.map(intervals, width=features.width)

    @property
    def ridge_(self) -> float:
        """The ridge in use."""
        return self._model.ridge

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learned so far."""
        self._require_fitted()
        return self._stream.learner.n_seen + self._stream.waiting.n_rows

    @property
    def _model(self) -> RidgeModel:
        return self._predictor.model

    @property
    def _predictor(self) -> Blend:
        self._require_fitted()
        return self._stream.current.predictor

    @property
    def _kernel(self) -> Kernel:
        return self._model.features.kernel

    def _landmark_rows(self) -> Array:
        return self._model.features.landmark_rows

    def _responses(self, rows: np.ndarray) -> np.ndarray:
        return self._predictor.predict(rows, self._model.features(rows))

    def _new_learner(self, rows: Rows, values: np.ndarray) -> RidgeLearner:
        self._adopt_params()
        plan = RidgePlan(
            kernel_settings(self, gamma_factor=1.0).for_columns_of(rows),
            checks.whole_or_auto("n_landmarks", self.n_landmarks),
            checks.seed(self.random_state),
        )
        ridge, half_life = number_or_auto("ridge", self.ridge), checks.half_life(self.half_life)
        return RidgeLearner.empty(plan, ridge, half_life, (rows.n_columns, values.shape[1]))


def _predictions(model: Blend, features: Features, is_flat: bool, block: Array) -> Array:
    predictions = model.predict(block, features(block))
    return predictions[:, 0] if is_flat else predictions


def _intervals(
    model: Blend,
    features: Features,
    factors: WidthFactors,
    is_flat: bool,
    reach: np.ndarray,
    block: Array,
) -> Array:
    values = features(block)
    predictions = model.predict(block, values)
    reach = to_device_of(reach, block) * factors(block, values)[:, None]
    ends = namespace(block).stack([predictions - reach, predictions + reach], axis=-1)
    return ends[:, 0, :] if is_flat else ends
