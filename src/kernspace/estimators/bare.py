"""KernelPCA without its scikit-learn face.

Importing scikit-learn takes longer than fitting a million rows, so `kernspace fit` and
`kernspace transform` do without it.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kernspace.core.arrays import Array
from kernspace.core.batch import BatchFit, BatchPlan
from kernspace.core.landmarks import METHODS
from kernspace.core.recipe import KERNELS
from kernspace.core.rows import Rows
from kernspace.estimators import checks
from kernspace.io import model_file


@dataclass(eq=False, repr=False)
class BatchParameters:
    n_components: int | float | None = 2
    _: KW_ONLY
    solver: str = "auto"
    n_landmarks: int | str = "auto"
    landmarks: Any = "kmeans"
    kernel: str | Callable[[Array, Array], Array] = "rbf"
    gamma: float | str | None = "scale"
    degree: float = 3
    coef0: float = 1
    center: bool = True
    standardize: bool = False
    random_state: Any = 0
    n_jobs: int | None = None

    def _plan(self) -> BatchPlan:
        """The parameters, checked."""
        if isinstance(self.landmarks, str):
            checks.one_of("landmarks, if not an array,", self.landmarks, METHODS)
        is_auto = self.n_landmarks == "auto"
        return BatchPlan(
            checks.kernel_recipe(self, (*KERNELS, "sigmoid", "precomputed")),
            checks.component_count(self.n_components),
            checks.one_of("solver", self.solver, ("auto", "exact", "subset")),
            None if is_auto else checks.whole('n_landmarks, if not "auto",', self.n_landmarks),
            self.landmarks,
            checks.seed(self.random_state),
        )


class BareKernelPCA(BatchParameters):
    """Works on named rows that a table has checked already. Its file is that of a KernelPCA."""

    saved_as = "KernelPCA"
    _batch: BatchFit

    def fit(self, rows: Rows) -> Self:
        self._batch = self._plan().fit(rows.threaded(checks.n_jobs(self.n_jobs)))
        self.n_features_in_ = rows.n_columns
        self.feature_names_in_ = np.array(rows.names, dtype=object)
        return self

    def transform(self, rows: Rows) -> Array:
        subspace = self._batch.subspace
        rows = rows.scaled(self._batch.scaler)
        return rows.map(lambda x: subspace.beside(x).scores(x), width=subspace.n_landmarks)

    def save(self, path: Path) -> None:
        model_file.save(self, path)
