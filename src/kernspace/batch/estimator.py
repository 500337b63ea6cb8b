"""Batch kernel PCA."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from kernspace.base import checks
from kernspace.base.components import PrincipalComponents
from kernspace.base.estimator import as_table, atomic
from kernspace.batch.parameters import BatchParameters, batch_plan
from kernspace.batch.schema import KERNEL_PCA
from kernspace.batch.solver import BatchFit
from kernspace.core.arrays import Array, to_host
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace


class KernelPCA(BatchParameters, PrincipalComponents):
    """Kernel principal component analysis of a table of any length.

    Small tables are solved exactly. Larger ones take one pass, in which every row counts, on
    a basis of landmarks; memory does not grow with the rows.

    Parameters
    ----------
    n_components : int, float or None, default=2
        A count, a fraction of the variance in feature space, or None for all there are.
    solver : {"auto", "exact", "subset"}, default="auto"
        "exact" holds the n x n Gram matrix. "auto" is exact up to 1,000 rows, and up to
        8,000 if a small basis will not do, unless the landmarks or their number are given.
    n_landmarks : int or "auto", default="auto"
        "auto" grows the basis, to at most 8,000 landmarks, until the components capture 99%
        of the variance that exact ones would.
    landmarks : {"kmeans", "pivoted", "forward", "ransac", "random"} or array, default="kmeans"
        How to choose them; or the landmarks themselves, as rows or as row numbers. For
        callable and precomputed kernels, "kmeans" falls back to "pivoted".
    kernel : str or callable, default="rbf"
        One of "rbf", "matern", "diffusion", "linear", "poly", "laplacian", "cosine", "sigmoid"
        and "precomputed". A callable takes two blocks of rows and returns the value of every
        pair. "diffusion" follows the rows' neighbourhoods, so it unrolls curves and separates
        clusters. It has no gamma and no exact solver, takes a count as `n_components`, and by
        default has a landmark for every three distinct rows, up to 2,000.
    gamma : float, "scale" or None, default="scale"
        A larger gamma is a narrower kernel. "scale" follows the data: for RBF, it is
        1 / (2 x the sum of the column variances). None is 1 / columns.
    degree : float, default=3
        The power of the polynomial kernel.
    coef0 : float, default=1
        The constant term of the polynomial and sigmoid kernels.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    center : bool, default=True
        Whether to subtract the mean in feature space.
    standardize : bool, default=False
        Whether to give each column mean 0 and variance 1 first. The model keeps the scaling.
    missing : {"error", "fill"}, default="error"
        Whether a missing cell is refused, or takes its column's median.
    random_state : int, generator or None, default=0
        Seeds the choice of landmarks.
    n_jobs : int or None, default=None
        The number of threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    solver_ : {"exact", "subset"}
        The solver that was used.
    n_components_ : int
        The number of output columns.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of each component's scores.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the total variance in feature space.
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalues of the centred Gram matrix, as in scikit-learn.
    landmarks_ : ndarray of shape (n_landmarks, n_features)
        The points in terms of which the components are written, in the units of X.
    gamma_ : float or None
        The gamma in use, or None for a kernel without one.
    n_samples_seen_ : int
        The number of rows learned.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the input columns, if they had names.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100_000, 5))
    >>> KernelPCA(n_components=3).fit_transform(X).shape
    (100000, 3)
    """

    _schema = KERNEL_PCA
    _batch: BatchFit

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the components of X.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a data frame, a sparse matrix, a mapped file or a Dask collection. With a
            precomputed kernel it is the Gram matrix, of shape (n_samples, n_samples).
        y : None
            Ignored; scikit-learn's pipelines pass it.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of 2 counts as the row twice.

        Returns
        -------
        self
            The fitted model.
        """
        plan, rows = batch_plan(self), self._rows(X, reset=True)
        if not isinstance(self.landmarks, str):
            plan = replace(plan, landmarks=self._landmark_array())
        self._batch = plan.fit(rows.weighted(checks.sample_weights(sample_weight, rows.n_rows)))
        return self

    @property
    def solver_(self) -> str:
        """The solver that was used."""
        self._require_fitted()
        return self._batch.solver

    @property
    def n_samples_seen_(self) -> int:
        """The number of training rows."""
        self._require_fitted()
        return self._batch.n_rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    @property
    def _scaler(self) -> Scaler:  # type: ignore[override]
        return self._batch.scaler

    @property
    def _subspace(self) -> Subspace:  # type: ignore[override]
        return self._batch.subspace

    @property
    def _weight(self) -> float:  # type: ignore[override]
        return self._batch.weight

    def _landmark_array(self) -> Array:
        given = to_host(self.landmarks)
        if np.ndim(given) == 1 and np.asarray(given).dtype.kind in "iu":
            return np.asarray(given)
        if self.kernel == "precomputed":
            raise ValueError("With a precomputed kernel, give the landmarks as row numbers.")
        if self._names is not None and set(getattr(given, "columns", ())) == set(self._names):
            given = given[list(self._names)]
        try:
            return self._rows(given).whole() if self._levels else as_table(given)
        except ValueError as error:
            raise ValueError(f"landmarks: {error}") from None
