"""Kernel Fisher discriminant analysis."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from kernspace.base import checks
from kernspace.base.calibration import probabilities
from kernspace.base.classifier import Classifier, ClassScores, read_labels
from kernspace.base.estimator import atomic
from kernspace.base.transformer import FeatureExtractor
from kernspace.core.arrays import Array, namespace
from kernspace.core.kernels import Kernel
from kernspace.rows.blocks import Rows
from kernspace.supervised.discriminant import Discriminant, fit_discriminant
from kernspace.supervised.parameters import kernel_settings, number_or_auto
from kernspace.supervised.ridge import RidgePlan
from kernspace.supervised.sample import Targets
from kernspace.supervised.schema import FISHER

_GAMMA_FACTOR = 1.6


class KernelFDA(FeatureExtractor, Classifier):
    """Kernel Fisher discriminant analysis: the directions that best separate the classes.

    It is a classifier with calibrated probabilities, and a supervised transformer. It chooses
    its own kernel, and takes data frames as they are, with text columns and missing cells. A fit
    is one pass in which every row counts, and memory does not grow with the rows.

    Parameters
    ----------
    n_components : int or None, default=None
        The columns of `transform`: at most, and by default, one fewer than the classes.
        `predict` always uses them all.
    ridge : float or "auto", default="auto"
        Added to the within-class covariance, as a share of the total variance. It lets a class
        have one row or no spread. "auto" is chosen with the kernel, and is 0.025 / n_rows for a
        kernel that is given.
    n_landmarks : int or "auto", default="auto"
        The size of the basis. "auto" is from 192 to 2,000, as the data needs, and 1,000 for a
        kernel that is given. With no more rows than this, the solution is exact.
    kernel : str or callable, default="auto"
        "auto" chooses the kernel and a weight for each column from the training rows. Or give
        "rbf", "matern", "linear", "poly", "laplacian", "cosine", or a callable that takes two
        blocks of rows and returns the value of every pair.
    gamma : float, "scale" or None, default="scale"
        For a kernel that is given, "scale" is 1.6 times that of `KernelPCA`. None is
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
    n_components_ : int
        The number of columns of `transform`.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the separation between the classes.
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
    >>> KernelFDA(n_components=2).fit_transform(*load_digits(return_X_y=True)).shape
    (1797, 2)
    """

    _schema = FISHER
    _discriminant: Discriminant

    def __init__(
        self,
        n_components: int | None = None,
        *,
        ridge: float | str = "auto",
        n_landmarks: int | str = "auto",
        kernel: str | Callable[[Array, Array], Array] = "auto",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        standardize: bool | str = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.ridge = ridge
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
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the directions that separate the classes.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,)
            Their labels.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 2 counts as the row twice.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows = self._rows(X, reset=True)
        self.classes_, codes = read_labels(y, rows.n_rows)
        self.n_components_ = self._component_count()
        weights = checks.sample_weights(sample_weight, rows.n_rows)
        log_weights = self._log_class_weights(np.bincount(codes, weights))
        plan = RidgePlan(
            kernel_settings(self, _GAMMA_FACTOR).for_columns_of(rows),
            checks.whole_or_auto("n_landmarks", self.n_landmarks),
            checks.seed(self.random_state),
        )
        targets, ridge = Targets(codes, weights, len(self.classes_)), self.ridge
        self._discriminant = fit_discriminant(plan, rows, targets, number_or_auto("ridge", ridge))
        self._class_offsets = log_weights * (self._discriminant.temperature or 1.0)
        self.n_samples_seen_ = rows.n_rows
        return self

    def _is_calibrated(self) -> bool:
        """A model that was saved by release 0.1.0 is not."""
        return not self.__sklearn_is_fitted__() or self._discriminant.temperature is not None

    @available_if(_is_calibrated)
    def predict_proba(self, X: Any) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Probabilities, calibrated on the leave-one-out scores of the training rows.
        """
        self._require_fitted()
        temperature = self._discriminant.temperature or 1.0
        return self._map_scores(X, partial(probabilities, temperature=temperature))

    def transform(self, X: Any) -> Array:
        """Project each row on the most separating directions.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The scores. Within a class they have a variance of at most about 1.
        """
        rows, _, width = self._scoring(self._rows(X))
        discriminant = self._discriminant.suited_to(rows)
        return rows.map(partial(_leading, discriminant, self.n_components_), width=width)

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        """Each component's share of the separation between the classes."""
        self._require_fitted()
        separations = self._discriminant.separations
        shares = np.pad(separations, (0, self.n_components_)) / (separations.sum() or 1.0)
        return shares[: self.n_components_]

    @property
    def _kernel(self) -> Kernel:
        return self._discriminant.features.kernel

    def _scoring(self, rows: Rows) -> tuple[Rows, ClassScores, int]:
        discriminant = self._discriminant.suited_to(rows)
        return rows, discriminant.class_scores, discriminant.features.width + len(self.classes_)

    def _landmark_rows(self) -> Array:
        return self._discriminant.features.landmark_rows

    def _component_count(self) -> int:
        most = len(self.classes_) - 1
        if not most:
            raise ValueError("y has only one class, and a discriminant needs at least two.")
        count = (
            most if self.n_components is None else checks.whole("n_components", self.n_components)
        )
        if count > most:
            raise ValueError(
                f"{most + 1} classes allow n_components of at most {most}, not {count}."
            )
        return count


def _leading(discriminant: Discriminant, count: int, block: Array) -> Array:
    """The first `count` scores, with zeros for directions that the data does not have."""
    xp, scores = namespace(block), discriminant.scores(block)
    if scores.shape[1] >= count:
        return scores[:, :count]
    shape = (scores.shape[0], count - scores.shape[1])
    return xp.concat([scores, xp.zeros(shape, dtype=scores.dtype, device=scores.device)], axis=1)
