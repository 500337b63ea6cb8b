"""The kernel subspace classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.calibration import probabilities
from kernspace.base.classifier import Classifier, ClassScores, read_labels
from kernspace.base.estimator import atomic
from kernspace.base.incremental import Incremental
from kernspace.core.arrays import Array, dense, stack, to_host
from kernspace.core.kernels import Kernel, Linear
from kernspace.core.scaling import Scaler
from kernspace.rows.blocks import Rows
from kernspace.streaming.solver import OnlinePlan
from kernspace.supervised.class_batch import fit_class_subspaces
from kernspace.supervised.class_numbers import after_rows, by_label, with_labels
from kernspace.supervised.class_streams import Classes, ClassStreams
from kernspace.supervised.class_subspaces import ROWS_FOR_THREADS
from kernspace.supervised.kernel_search import KernelSettings
from kernspace.supervised.parameters import kernel_settings, regularisation_options
from kernspace.supervised.schema import SUBSPACE_CLASSIFIER

_GAMMA_FACTOR = 5.0
_NEIGHBOURS = 1  # landmarks are single rows: local means would blur the class boundaries


class KernelSubspaceClassifier(Classifier, Incremental):
    """A kernel subspace for each class; the one that reconstructs a row best wins.

    Time grows in step with the rows and memory does not. `partial_fit` goes on learning,
    takes classes that it has never seen, and can forget.

    Parameters
    ----------
    n_components : int, float, None or "auto", default="auto"
        For each class: a count, a fraction of its variance, or None for all there are.
        "auto" is chosen on held-out rows, up to half of `n_landmarks`.
    ridge : float or "auto", default="auto"
        A component with this share of a typical class's scatter counts half, so that weak
        components and rare classes explain less. "auto" is chosen on held-out rows if
        `n_components` is, and is otherwise 0: the classical subspace method.
    n_landmarks : int, default=416
        For each class. A class with no more rows than this is solved exactly.
    half_life : float or None, default=None
        The age, in rows of all classes, at which a row counts half. None never forgets.
        A class that stops coming keeps its last subspace.
    center : bool or "auto", default="auto"
        Whether a subspace goes through its class's mean, or through the origin. "auto" takes
        the origin for the RBF, Matern and Laplacian kernels, where a mean favours loose classes.
    kernel : str or callable, default="auto"
        "auto" chooses the kernel and a weight for each column from the training rows. Or give
        "rbf", "matern", "linear", "poly", "laplacian", "cosine", or a callable that takes two
        blocks of rows and returns the value of every pair.
    gamma : float, "scale" or None, default="scale"
        For a kernel that is given, "scale" is 5 times that of `KernelPCA`. None is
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
    n_components_ : ndarray of shape (n_classes,)
        The number of components of each class.
    ridge_ : float
        The ridge in use.
    temperature_ : float
        Probabilities are the softmax of the class scores divided by this.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share in the class scores. The shares sum to 1.
    gamma_ : float or None
        The gamma in use, for the columns as the model has scaled them.
    n_samples_seen_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        The column names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = KernelSubspaceClassifier().fit(X[y < 9], y[y < 9])
    >>> model.partial_fit(X[y == 9], y[y == 9]).predict(X[8:10]).tolist()
    [8, 9]
    """

    _schema = SUBSPACE_CLASSIFIER
    _ADJUSTABLE = ("half_life", "class_weight", "n_jobs")

    _state: ClassStreams
    _numbers: np.ndarray
    """For each of `classes_`, its place in the order of arrival; -1 until it has had a row."""

    def __init__(
        self,
        n_components: int | float | str | None = "auto",
        *,
        ridge: float | str = "auto",
        n_landmarks: int = 416,
        half_life: float | None = None,
        kernel: str | Callable[[Array, Array], Array] = "auto",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        center: bool | str = "auto",
        standardize: bool | str = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.ridge = ridge
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.center = center
        self.standardize = standardize
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Learn a subspace for each class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The training rows. With a half-life, they are taken to be in time order.
        y : array-like of shape (n_rows,)
            Their labels.

        Returns
        -------
        self
            The fitted estimator.
        """
        is_stream = self.half_life is not None
        rows = self._rows_to_learn(X, is_first=True) if is_stream else self._rows(X, reset=True)
        settings, (labels, codes) = self._start(rows), read_labels(y, rows.n_rows)
        if is_stream:
            return self._stream(rows, labels, codes)
        self.classes_, self._numbers = labels, np.arange(len(labels))
        self._log_class_weights(np.bincount(codes))  # refused now if it is wrong
        self._state = fit_class_subspaces(self._state, settings, rows, codes)
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn more rows, of known classes or new ones.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The next rows, in time order.
        y : array-like of shape (n_rows,)
            Their labels.
        classes : array-like, default=None
            Labels that get a column in the results before they have had a row.

        Returns
        -------
        self
            The fitted estimator.
        """
        is_first = not self.__sklearn_is_fitted__()
        rows = self._rows_to_learn(X, is_first)
        if is_first:
            self._start(rows)
        elif self._params_were_adjusted():
            self._state = self._state.with_half_life(checks.half_life(self.half_life))
        if classes is not None:
            labels = read_labels(classes)[0]
            self.classes_, self._numbers = with_labels(self.classes_, self._numbers, labels)
        return self._stream(rows, *read_labels(y, rows.n_rows))

    def predict_proba(self, X: Any) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Probabilities, calibrated by one temperature on held-out rows.
        """
        return self._map_scores(X, partial(probabilities, temperature=self.temperature_))

    def reconstruction_error(self, X: Any) -> Array:
        """Measure how far each row lies from each class's subspace.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Squared distances in feature space. A novel row is far from all classes.
        """
        rows, _, width = self._scoring(self._rows(X))
        errors = partial(by_label, self._state.subspaces.errors, self._numbers, np.inf)
        return rows.map(errors, width=width)

    @property
    def temperature_(self) -> float:
        """Probabilities are the softmax of the class scores divided by this."""
        self._require_fitted()
        return self._state.temperature

    @property
    def n_components_(self) -> np.ndarray:
        """The number of components of each class."""
        self._require_fitted()
        counts = [x.n_components for x in self._state.subspaces.subspaces]
        return np.array([*counts, 0])[self._numbers]

    @property
    def ridge_(self) -> float:
        """The ridge in use."""
        self._require_fitted()
        return self._state.regularisation.ridge

    @property
    def _kernel(self) -> Kernel:
        return self._state.classes.kernel

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learned so far."""
        self._require_fitted()
        return self._state.n_seen

    @property
    def _classes(self) -> Classes:
        self._require_fitted()
        return self._state.classes

    def _scoring(self, rows: Rows) -> tuple[Rows, ClassScores, int]:
        self._classes.solved(rows.n_jobs if self.n_samples_seen_ >= ROWS_FOR_THREADS else 1)
        subspaces = self._state.subspaces
        scores = partial(by_label, subspaces.scores, self._numbers, -np.inf)
        return rows.scaled(self._classes.scaler), scores, subspaces.width

    def _start(self, rows: Rows) -> KernelSettings:
        self._adopt_params()
        is_local = self.kernel in ("auto", "rbf", "matern", "laplacian")
        center = not is_local if self.center == "auto" else self.center
        settings = kernel_settings(self, _GAMMA_FACTOR, center).for_columns_of(rows)
        count = checks.whole("n_landmarks", self.n_landmarks)
        half_life, seed = checks.half_life(self.half_life), checks.seed(self.random_state)
        # The solvers track only one component. The others are worked out when they are read.
        plan = OnlinePlan(1, count, half_life, settings.recipe.center, seed, _NEIGHBOURS)
        options = regularisation_options(self.n_components, self.ridge, count)
        classes = Classes(Scaler(), Linear(), options[0])
        self._state = ClassStreams(settings.recipe, plan, classes, options, settings.learns_scaling)
        self.classes_, self._numbers = np.empty(0), np.empty(0, dtype=int)
        return settings

    @property
    def _class_offsets(self) -> np.ndarray | None:  # type: ignore[override]
        state = self._state
        if self.class_weight is None and not state.prior_strength:
            return None
        sizes = np.array([*state.subspaces.weights, 0])[self._numbers]
        log_priors = np.log(np.where(sizes > 0, sizes / sizes.max(), 1.0))
        return state.temperature * (
            state.prior_strength * log_priors + self._log_class_weights(sizes)
        )

    def _landmark_rows(self) -> Array:
        landmarks = [x.landmarks for x in self._state.subspaces.subspaces]
        return self._classes.scaler.undo(stack(*landmarks))

    def _stream(self, rows: Rows, labels: np.ndarray, codes: np.ndarray) -> Self:
        self.classes_, numbers = with_labels(self.classes_, self._numbers, labels)
        places = np.searchsorted(self.classes_, labels)[codes]
        self._numbers = after_rows(numbers, places)
        for block, numbers in rows.blocks_with(self._numbers[places]):
            self._state = self._state.fed(self._filled(dense(to_host(block))), numbers)
        return self
