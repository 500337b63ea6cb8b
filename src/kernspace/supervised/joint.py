"""Joint kernel PCA."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from kernspace.base import checks
from kernspace.base.classifier import Classifier, ClassScores, on_input_device, read_labels
from kernspace.base.estimator import as_table, atomic
from kernspace.base.transformer import FeatureExtractor
from kernspace.batch.solver import BatchPlan
from kernspace.core.arrays import Array, dense, to_host
from kernspace.core.groups import stratified
from kernspace.core.kernels import Kernel
from kernspace.core.recipe import KERNELS
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.exceptions import RankWarning
from kernspace.rows.blocks import ArrayRows, Rows
from kernspace.rows.views import KeyedRows
from kernspace.supervised.pairs import (
    Constant,
    JointSubspace,
    OutputSearch,
    PairKernel,
)
from kernspace.supervised.schema import JOINT_KERNEL_PCA

_KEPT_PAIRS = 20_000
_KEPT_VECTORS = 2000
_OUTPUT_GAMMA_FACTOR = 0.25


class JointKernelPCA(FeatureExtractor, Classifier):
    """Kernel PCA of (input, output) pairs under the kernel kx(x, x') ky(y, y').

    The method of Wang and Meng (2015). A new input is paired with each candidate output, and
    gets the one that lands nearest to a projected training pair with that output.

    Parameters
    ----------
    n_components : int, float, None or "auto"
        A count, a fraction of the variance in feature space, or None for all there are.
        "auto" is 50, or fewer if the rows are few or their rank is low.
    kernel, gamma, degree, coef0
        The input kernel, as for `KernelPCA`.
    output_kernel : {"rbf", "linear", "poly", "laplacian", "cosine", "constant"} or callable
        With "constant", the features are those of `KernelPCA`.
    output_gamma, output_degree, output_coef0
        The output kernel's parameters. "scale" is a quarter of `KernelPCA`'s gamma.
    rule : {"nearest", "error"}
        "error" picks the output whose pair lies nearest to the subspace instead.
    solver, n_landmarks, center, random_state, n_jobs
        As for `KernelPCA`. Every pair counts in the components; the search keeps up to 20,000
        labelled pairs, or 2,000 output vectors, drawn at random.
    standardize : bool
        Whether to scale the input columns, and those of output vectors.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        Only if `y` holds labels.
    outputs_ : array of shape (candidates, output columns)
        Each class's output, or the training outputs among which `predict` chooses.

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
        output_kernel: str | Callable[[Array, Array], Array] = "rbf",
        output_gamma: float | str | None = "scale",
        output_degree: float = 3,
        output_coef0: float = 1,
        rule: str = "nearest",
        solver: str = "auto",
        n_landmarks: int | str = "auto",
        center: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.output_kernel = output_kernel
        self.output_gamma = output_gamma
        self.output_degree = output_degree
        self.output_coef0 = output_coef0
        self.rule = rule
        self.solver = solver
        self.n_landmarks = n_landmarks
        self.center = center
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any, class_outputs: Any = None) -> Self:
        """Learn the components of the pairs.

        `y` is labels, or a table with an output vector for each row. A class's output is its
        first row, unless `class_outputs` gives one: by label, or as rows in the labels' order.
        """
        rng, rows = np.random.default_rng(checks.seed(self.random_state)), self._rows(X, reset=True)
        recipe = checks.kernel_recipe(self)
        by_error = checks.one_of("rule", self.rule, ("nearest", "error")) == "error"
        if self.output_kernel != "constant":  # a product of kernels depends on the origin
            recipe = replace(recipe, center=False)
        self._scaler, kernel = recipe.fit(rows)
        outputs, codes, kept = self._read_outputs(y, class_outputs, rows, rng)
        self._output_scaler, output_kernel = self._settle_outputs(outputs)
        rows, scaled = rows.scaled(self._scaler), self._output_scaler(outputs)
        inputs, marks = self._solve(rows, codes, PairKernel(kernel, output_kernel, scaled))

        # Only the outputs of the landmarks and of the kept pairs are needed from here on.
        kept = np.union1d(kept, np.flatnonzero(np.isin(codes, np.setdiff1d(marks, codes[kept]))))
        needed, pair_codes = np.unique(codes[kept], return_inverse=True)
        marks, self.outputs_ = np.searchsorted(needed, marks), outputs[needed]
        joint = JointSubspace(
            inputs, output_kernel, marks, scaled[needed], np.empty(0), pair_codes, by_error
        )
        likeness = joint.likeness(joint.outputs)
        scores = KeyedRows(ArrayRows(rows.take(kept), n_jobs=rows.n_jobs), pair_codes).reduce(
            lambda x, _: [joint.scores(x[:, :-1], likeness[x[:, -1].astype(int)])],
            width=2 * inputs.n_landmarks,
        )
        self._joint = replace(joint, pair_scores=np.concatenate(scores))
        self.n_samples_seen_ = rows.n_rows
        return self

    def transform(self, X: Any) -> Array:
        """The scores of each row paired with its predicted output, shape (rows, components)."""
        rows, search = self._rows(X).scaled(self._scaler), self._joint.own_search
        return rows.map(on_input_device(search.features), width=search.width)

    def predict(self, X: Any, candidates: Any = None) -> Array:
        """Each row's label, or its best output vector: of `candidates`, or else of training."""
        if hasattr(self, "classes_") and candidates is None:
            return super().predict(X)
        rows, search = self._rows(X).scaled(self._scaler), self._joint.own_search
        table = self.outputs_
        if candidates is not None:
            table = _vectors("candidates", candidates, self.outputs_.shape[1])
            search = self._joint.search(self._output_scaler(table))
        return rows.map(on_input_device(partial(_chosen, search, table)), width=search.width)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for labels, and R² for output vectors."""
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

    def _read_outputs(
        self, y: Any, class_outputs: Any, rows: Rows, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The outputs, each row's position among them, and the rows to keep for the search."""
        self.__dict__.pop("classes_", None)
        if y is not None and _holds_vectors(y := to_host(y)):
            outputs = _vectors("y", y)
            if len(outputs) != rows.n_rows or class_outputs is not None:
                raise ValueError(
                    f"y must have an output vector for each of the {rows.n_rows:,} rows, and then "
                    "class_outputs does not apply."
                )
            return outputs, np.arange(len(outputs)), rng.permutation(len(outputs))[:_KEPT_VECTORS]
        self.classes_, codes = read_labels(y, rows.n_rows)
        if class_outputs is None:
            outputs = dense(rows.take(np.unique(codes, return_index=True)[1]))
        else:
            outputs = _vectors("class_outputs", _in_order(class_outputs, self.classes_))
        return outputs, codes, stratified(codes, _KEPT_PAIRS, rng)

    def _settle_outputs(self, outputs: np.ndarray) -> tuple[Scaler, Kernel]:
        if self.output_kernel == "constant":
            return Scaler(), Constant()
        if not callable(self.output_kernel):
            checks.one_of("output_kernel", self.output_kernel, (*KERNELS, "constant"))
        own = SimpleNamespace(center=False, standardize=self.standardize)
        for name in ("kernel", "gamma", "degree", "coef0"):
            setattr(own, name, getattr(self, f"output_{name}"))
        try:
            recipe = checks.kernel_recipe(own, gamma_factor=_OUTPUT_GAMMA_FACTOR)
        except ValueError as error:
            raise ValueError(f"output_{error}") from None
        return recipe.fit(ArrayRows(outputs))

    def _solve(
        self, rows: Rows, codes: np.ndarray, pair: PairKernel
    ) -> tuple[Subspace, np.ndarray]:
        """The components on the inputs of the landmarks, and the landmarks' output codes."""
        count = min(50, max(rows.n_rows // 2, 1))
        plan = BatchPlan(
            checks.kernel_recipe(self),
            count if self.n_components == "auto" else checks.component_count(self.n_components),
            checks.one_of("solver", self.solver, ("auto", "exact", "subset")),
            None
            if self.n_landmarks == "auto"
            else checks.whole('n_landmarks, if not "auto",', self.n_landmarks),
            "kmeans",
            checks.seed(self.random_state),
        )

        def solved(rows: Rows, kernel: Kernel) -> Subspace:
            if self.n_components != "auto":
                return plan.solve(rows, kernel).subspace
            with warnings.catch_warnings(action="ignore", category=RankWarning):
                subspace = plan.solve(rows, kernel).subspace
            return subspace.resized(int(np.count_nonzero(subspace.variances)) or 1)

        if isinstance(pair.output_kernel, Constant):
            subspace = solved(rows, pair.kernel)
            return subspace, np.full(subspace.n_landmarks, codes[0])
        subspace = solved(KeyedRows(rows, codes), pair)
        landmarks, marks = subspace.landmarks[:, :-1].copy(), subspace.landmarks[:, -1]
        return replace(subspace, kernel=pair.kernel, landmarks=landmarks), marks.astype(int)


def _holds_vectors(y: Any) -> bool:
    """A single column of whole numbers or text is labels, as everywhere in scikit-learn."""
    values = np.asarray(dense(y))
    if values.ndim == 2 and values.shape[1] == 1:
        return values.dtype.kind == "f" and bool((values != np.round(values)).any())
    return values.ndim >= 2


def _vectors(name: str, table: Any, n_columns: int | None = None) -> np.ndarray:
    try:
        rows = ArrayRows(as_table(to_host(table)))
        if n_columns not in (None, rows.n_columns):
            raise ValueError(f"It has {rows.n_columns} columns, but the outputs have {n_columns}.")
        return dense(rows.whole())
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _in_order(class_outputs: Any, classes: np.ndarray) -> Any:
    if not isinstance(class_outputs, Mapping):
        if len(class_outputs) != len(classes):
            raise ValueError(f"class_outputs needs a row for each of the {len(classes)} classes.")
        return class_outputs
    if absent := [label for label in classes.tolist() if label not in class_outputs]:
        raise ValueError(f"class_outputs has no output for the class {absent[0]!r}.")
    return [class_outputs[label] for label in classes.tolist()]


def _chosen(search: OutputSearch, table: np.ndarray, block: Array) -> np.ndarray:
    return table[search.best(block)]
