"""Joint kernel PCA."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from kernspace.base import checks
from kernspace.base.classifier import Classifier, ClassScores, on_input_device
from kernspace.base.estimator import atomic
from kernspace.base.transformer import FeatureExtractor
from kernspace.batch.solver import BatchPlan
from kernspace.core.arrays import Array
from kernspace.core.kernels import Kernel
from kernspace.core.subspace import Subspace
from kernspace.rows.blocks import Rows
from kernspace.supervised.joint_fit import JointPlan
from kernspace.supervised.joint_outputs import output_recipe, read_outputs, read_vectors
from kernspace.supervised.pairs import JointSubspace, OutputSearch
from kernspace.supervised.schema import JOINT_KERNEL_PCA

_AUTO_COMPONENTS = 50


class JointKernelPCA(FeatureExtractor, Classifier):
    """Kernel PCA of (input, output) pairs under the kernel kx(x, x') ky(y, y').

    The method of Wang and Meng (2015). A new input is paired with each candidate output, and
    gets the one that lands nearest to a projected training pair with that output.

    Parameters
    ----------
    n_components : int, float, None or "auto", default="auto"
        A count, a fraction of the variance in feature space, or None for all there are.
        "auto" is 50, or fewer if the rows are few or their rank is low.
    kernel : {"rbf", "matern", "linear", "poly", "laplacian", "cosine"} or callable, default="rbf"
        The input kernel.
    gamma : float, "scale" or None, default="scale"
        The input kernel's gamma, as for `KernelPCA`.
    degree : float, default=3
        The degree of a polynomial input kernel.
    coef0 : float, default=1
        The constant of a polynomial input kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    output_kernel : str or callable, default="rbf"
        Any of the input kernels, or "constant", which gives the features of `KernelPCA`.
    output_gamma : float, "scale" or None, default="scale"
        The output kernel's gamma. "scale" is a quarter of that of `KernelPCA`.
    output_degree : float, default=3
        The degree of a polynomial output kernel.
    output_coef0 : float, default=1
        The constant of a polynomial output kernel.
    output_nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness of the Matern kernel; 0.5 is the roughest.
    rule : {"nearest", "error"}, default="nearest"
        "error" picks the output whose pair lies nearest to the subspace instead.
    solver : {"auto", "exact", "subset"}, default="auto"
        As for `KernelPCA`. Every pair counts in the components; the search keeps about 4,000
        means of labelled pairs, or 2,000 output vectors drawn at random.
    n_landmarks : int or "auto", default="auto"
        The size of the subset solver's basis, as for `KernelPCA`.
    center : bool, default=True
        Whether to subtract the mean in the joint feature space.
    standardize : bool, default=False
        Whether to scale the input columns, and those of output vectors.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the odds of each class: by label, or so that all classes count alike.
    random_state : int, generator or None, default=0
        Seeds the choice of landmarks and of kept pairs.
    n_jobs : int or None, default=None
        The number of threads. None takes as many as BLAS is allowed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in order. It exists only if `y` holds labels.
    outputs_ : ndarray of shape (n_candidates, n_outputs)
        Each class's output, or the training outputs among which `predict` chooses.
    n_components_ : int
        The number of columns of `transform`.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of each component's scores over the training pairs.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the total variance in the joint feature space.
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
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> JointKernelPCA(n_components=4).fit(X[::2], y[::2]).transform(X).shape
    (150, 4)
    """

    _schema = JOINT_KERNEL_PCA
    _joint: JointSubspace

    def __init__(
        self,
        n_components: int | float | str | None = "auto",
        *,
        kernel: str | Callable[[Array, Array], Array] = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        nu: float = 1.5,
        output_kernel: str | Callable[[Array, Array], Array] = "rbf",
        output_gamma: float | str | None = "scale",
        output_degree: float = 3,
        output_coef0: float = 1,
        output_nu: float = 1.5,
        rule: str = "nearest",
        solver: str = "auto",
        n_landmarks: int | str = "auto",
        center: bool = True,
        standardize: bool = False,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.output_kernel = output_kernel
        self.output_gamma = output_gamma
        self.output_degree = output_degree
        self.output_coef0 = output_coef0
        self.output_nu = output_nu
        self.rule = rule
        self.solver = solver
        self.n_landmarks = n_landmarks
        self.center = center
        self.standardize = standardize
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any, class_outputs: Any = None) -> Self:
        """Learn the components of the (input, output) pairs.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The inputs.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels, or an output vector for each row.
        class_outputs : mapping or array-like of shape (n_classes, n_outputs), default=None
            Each class's output vector: by label, or as rows in the labels' order.
            By default it is the class's first row.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows = self._rows(X, reset=True)
        plan, log_weights = self._plan(rows.n_rows), None
        vectors, classes, codes = read_outputs(y, class_outputs, rows)
        self.__dict__.pop("classes_", None)
        if classes is not None and codes is not None:
            self.classes_ = classes
            log_weights = self._log_class_weights(np.bincount(codes))
        fitted = plan.fit(rows, vectors, codes, log_weights)
        self._scaler, self._output_scaler, self._joint, self.outputs_, self._class_offsets = fitted
        self.n_samples_seen_ = rows.n_rows
        return self

    def transform(self, X: Any) -> Array:
        """Pair each row with its predicted output, and project the pair.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The scores.
        """
        rows, search = self._rows(X).scaled(self._scaler), self._joint.own_search
        features = partial(search.features, offsets=self._class_offsets)
        return rows.map(on_input_device(features), width=search.width)

    def predict(self, X: Any, candidates: Any = None) -> Array:
        """Predict each row's label, or choose its output vector.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.
        candidates : array-like of shape (n_candidates, n_outputs), default=None
            The outputs to choose from. By default they are `outputs_`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            Labels if the model learned labels and there are no candidates; otherwise vectors.
        """
        if hasattr(self, "classes_") and candidates is None:
            return super().predict(X)
        rows, search = self._rows(X).scaled(self._scaler), self._joint.own_search
        table = self.outputs_
        if candidates is not None:
            table = read_vectors("candidates", candidates, self.outputs_.shape[1])
            search = self._joint.search(self._output_scaler(table))
        return rows.map(on_input_device(partial(_chosen, search, table)), width=search.width)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compare the predictions with the true outputs.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels, or an output vector for each row.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row.

        Returns
        -------
        float
            The accuracy for labels, and R² for output vectors.
        """
        if hasattr(self, "classes_"):
            return float(super().score(X, y, sample_weight))
        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))

    @property
    def explained_variance_(self) -> np.ndarray:
        """The variance of each component's scores over the training pairs."""
        return self._inputs.variances.copy()

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        """Each component's share of the total variance in the joint feature space."""
        return self._inputs.variances / (self._inputs.total_variance or 1.0)

    @property
    def n_components_(self) -> int:
        """The number of output columns of `transform`."""
        return self._inputs.n_components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.__sklearn_is_fitted__() and not hasattr(self, "classes_"):
            tags.estimator_type = "regressor"  # or scikit-learn's scorers would ask for classes
        return tags

    def _landmark_rows(self) -> Array:
        return self._scaler.undo(self._joint.inputs.landmarks)

    @property
    def _kernel(self) -> Kernel:
        return self._joint.inputs.kernel

    @property
    def _inputs(self) -> Subspace:
        self._require_fitted()
        return self._joint.inputs

    @property
    def _known_classes(self) -> np.ndarray:
        self._require_fitted()
        if not hasattr(self, "classes_"):
            raise ValueError("This model learned output vectors, so it has no classes to score.")
        return self.classes_

    def _scoring(self, rows: Rows) -> tuple[Rows, ClassScores, int]:
        search = self._joint.own_search
        return rows.scaled(self._scaler), search.closeness, search.width

    def _plan(self, n_rows: int) -> JointPlan:
        is_auto = self.n_components == "auto"
        count = min(_AUTO_COMPONENTS, max(n_rows // 2, 1)) if is_auto else self.n_components
        batch = BatchPlan(
            checks.kernel_recipe(self),
            checks.component_count(count),
            checks.one_of("solver", self.solver, ("auto", "exact", "subset")),
            checks.whole_or_auto("n_landmarks", self.n_landmarks),
            "kmeans",
            checks.seed(self.random_state),
        )
        by_error = checks.one_of("rule", self.rule, ("nearest", "error")) == "error"
        return JointPlan(batch, is_auto, output_recipe(self), by_error)


def _chosen(search: OutputSearch, table: np.ndarray, block: Array) -> np.ndarray:
    return table[search.best(block)]
