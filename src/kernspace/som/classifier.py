"""The self-organising map of subspaces, as a classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.calibration import class_offsets
from kernspace.base.classifier import Classifier, ClassScores, read_labels
from kernspace.base.estimator import atomic
from kernspace.core.arrays import Array
from kernspace.core.groups import stratified
from kernspace.core.notices import warn
from kernspace.exceptions import UnpredictedClassWarning
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows
from kernspace.rows.views import SelectedRows
from kernspace.som.base import MapEstimator
from kernspace.som.schema import SUBSPACE_SOM_CLASSIFIER
from kernspace.som.training import MapPlan, fit_classes

_VALIDATION_ROWS = 5000


class SubspaceSOMClassifier(MapEstimator, Classifier):
    """A `SubspaceSOM` that learns from episodes of one class, and labels its units.

    A unit takes the class of which it wins the largest share; a row takes that of its unit.

    Parameters
    ----------
    n_units : int, (int, int) or "auto", default="auto"
        The length of a chain, or the rows and columns of a grid. "auto" is one for each class.
    n_components : int or "auto", default="auto"
        The directions of each unit. "auto" is 24, or half of a smaller feature space.
    episode_size : int, default=10
        How many rows of one class go to a unit together.
    solver : {"batch", "online"}, default="batch"
        "batch" is a weighted PCA per unit and epoch on up to 5,000 rows, then one epoch on
        all. "online" is the paper's rule, on up to 5,000 fresh rows an epoch.
    n_epochs : int or None, default=None
        None is at most 20 for the batch solver, and 100 for the online one.
    learning_rate : (float, float), default=(0.1, 0.01)
        The online rule's first and last rate.
    width : (float, float), default=(0.15, 0.03)
        The neighbourhood's first and last width, in units. The map starts in order, so it can
        be narrow; the paper's is (3, 0.03).
    n_landmarks : int, default=256
        The size of the basis that all units share.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the value of every pair.
    gamma : float, "scale" or None, default="scale"
        "scale" is 4 times that of `KernelPCA`. None is 1 / n_columns.
    degree : float, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    standardize : bool, default=False
        Whether to centre and scale each column first.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the odds of each class: by label, or so that all classes count alike.
    random_state : int, generator or None, default=0
        Seeds the choice of landmarks and samples.
    n_jobs : int or None, default=None
        The number of threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in order.
    unit_labels_ : ndarray of shape (n_units,)
        The class that each unit stands for.
    shape_ : (int, int)
        The rows and columns of the grid. Units are numbered row by row.
    n_components_ : int
        The number of directions of each unit.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share in the class scores. The shares sum to 1.
    gamma_ : float or None
        The gamma in use.
    n_samples_seen_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        The column names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(noise=0.02, random_state=0)
    >>> SubspaceSOMClassifier().fit(X, y).score(X, y)
    1.0
    """

    _schema = SUBSPACE_SOM_CLASSIFIER
    _GAMMA_FACTOR, _AUTO_COMPONENTS = 4.0, 24

    def __init__(
        self,
        n_units: int | tuple[int, int] | str = "auto",
        n_components: int | str = "auto",
        *,
        episode_size: int = 10,
        solver: str = "batch",
        n_epochs: int | None = None,
        learning_rate: tuple[float, float] = (0.1, 0.01),
        width: tuple[float, float] = (0.15, 0.03),
        n_landmarks: int = 256,
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        standardize: bool = False,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.n_components = n_components
        self.episode_size = episode_size
        self.solver = solver
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.width = width
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.standardize = standardize
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Train the map on episodes of one class, then label its units.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,)
            Their labels.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows = self._rows(X, reset=True)
        self.classes_, codes = read_labels(y, rows.n_rows)
        plan = self._plan(len(self.classes_) if self.n_units == "auto" else self.n_units)
        episode_size = checks.whole("episode_size", self.episode_size)
        self._scaler, self._map, self._unit_codes = fit_classes(plan, rows, codes, episode_size)
        self.n_samples_seen_ = rows.n_rows
        validate = partial(self._validation_scores, plan, rows, codes, episode_size)
        sizes = np.bincount(codes)
        self._class_offsets = class_offsets(validate, sizes, self._log_class_weights(sizes))
        if lost := np.delete(self.classes_, self._unit_codes).tolist():
            warn(
                f"No unit stands for {lost[:5]}, so that is never predicted. Use more units.",
                UnpredictedClassWarning,
            )
        return self

    @property
    def unit_labels_(self) -> np.ndarray:
        """The class that each unit stands for."""
        return self._known_classes[self._unit_codes]

    def _validation_scores(
        self, plan: MapPlan, rows: Rows, codes: np.ndarray, episode_size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The class scores and the codes of some rows. A map of few rows would flatter them."""
        rng, fitted = np.random.default_rng(plan.seed), (self._scaler, self._map, self._unit_codes)
        held = stratified(codes, min(len(codes) // 3, _VALIDATION_ROWS), rng, spared=1)
        if not len(held):
            return np.empty((0, len(self.classes_))), held
        if len(codes) <= _VALIDATION_ROWS:
            others = np.setdiff1d(np.arange(len(codes)), held)
            fitted = fit_classes(plan, SelectedRows(rows, others), codes[others], episode_size)
        scaler, kernel_map, unit_codes = fitted
        scores = partial(kernel_map.class_scores, unit_codes, len(self.classes_))
        tested = ArrayRows(rows.take(held), n_jobs=rows.n_jobs).scaled(scaler)
        return tested.map(scores, width=kernel_map.width), codes[held]

    def _landmark_rows(self) -> Array:
        return self._scaler.undo(self._map.basis.landmarks)

    def _scoring(self, rows: Rows) -> tuple[Rows, ClassScores, int]:
        scores = partial(self._map.class_scores, self._unit_codes, len(self.classes_))
        return rows.scaled(self._scaler), scores, self._map.width
