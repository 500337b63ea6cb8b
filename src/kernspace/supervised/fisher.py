"""Kernel Fisher discriminant analysis."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.classifier import Classifier, ClassScores, read_labels
from kernspace.base.estimator import atomic
from kernspace.base.transformer import FeatureExtractor
from kernspace.batch.shared_basis import shared_basis
from kernspace.core.arrays import Array
from kernspace.core.kernels import Kernel
from kernspace.core.threads import serial_blas
from kernspace.rows.blocks import Rows
from kernspace.supervised.discriminant import Discriminant
from kernspace.supervised.schema import FISHER

_GAMMA_FACTOR = 1.6


class KernelFDA(FeatureExtractor, Classifier):
    """Kernel Fisher discriminant analysis: the directions that best separate the classes.

    It is a supervised transformer, and a classifier by the nearest class mean. Every row
    counts, on a basis of landmarks, so memory does not grow with the rows.

    Parameters
    ----------
    n_components : int or None, default=None
        The columns of `transform`: at most, and by default, one fewer than the classes.
        `predict` always uses them all.
    ridge : float or "auto", default="auto"
        Added to the within-class covariance, as a share of the total variance. It lets a class
        have one row or no spread. "auto" is 0.025 / n_rows.
    n_landmarks : int, default=1000
        The size of the basis. With no more rows than this, the solution is exact.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the value of every pair.
    gamma : float, "scale" or None, default="scale"
        "scale" is 1.6 times that of `KernelPCA`. None is 1 / n_columns.
    degree : float, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    standardize : bool, default=False
        Whether to centre and scale each column first.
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
    >>> from sklearn.datasets import load_digits
    >>> KernelFDA(n_components=2).fit_transform(*load_digits(return_X_y=True)).shape
    (1797, 2)
    """

    _schema = FISHER

    def __init__(
        self,
        n_components: int | None = None,
        *,
        ridge: float | str = "auto",
        n_landmarks: int = 1000,
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        standardize: bool = False,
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
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the directions that separate the classes.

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
        recipe = checks.kernel_recipe(self, gamma_factor=_GAMMA_FACTOR)
        rng = np.random.default_rng(checks.seed(self.random_state))
        rows = self._rows(X, reset=True)
        self.classes_, codes = read_labels(y, rows.n_rows)
        self.n_components_ = self._component_count()
        ridge = 0.025 / rows.n_rows
        if self.ridge != "auto":
            ridge = checks.number('ridge, if not "auto",', self.ridge)
        n_landmarks = checks.whole("n_landmarks", self.n_landmarks)
        with serial_blas:
            self._scaler, basis = shared_basis(rows, recipe, n_landmarks, rng, codes)
            self._discriminant = Discriminant.of(rows.scaled(self._scaler), codes, basis, ridge)
        self.n_samples_seen_ = rows.n_rows
        return self

    def transform(self, X: Any) -> Array:
        """Project each row on the most separating directions.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The scores. Within a class they have a variance of about 1.
        """
        rows, _, width = self._scoring(self._rows(X))
        return rows.map(partial(_leading, self._discriminant, self.n_components_), width=width)

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        """Each component's share of the separation between the classes."""
        self._require_fitted()
        separations = self._discriminant.separations
        return separations[: self.n_components_] / (separations.sum() or 1.0)

    @property
    def _kernel(self) -> Kernel:
        return self._discriminant.kernel

    def _scoring(self, rows: Rows) -> tuple[Rows, ClassScores, int]:
        discriminant = self._discriminant
        return rows.scaled(self._scaler), discriminant.class_scores, discriminant.n_landmarks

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
    return discriminant.features(block)[:, :count]
