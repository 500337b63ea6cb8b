"""KernelPCA's parameters, apart from scikit-learn.

Importing scikit-learn takes longer than fitting a million rows, so `kernspace fit` and
`kernspace transform` do without it.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from kernspace.core.arrays import Array
from kernspace.core.batch import BatchPlan
from kernspace.core.landmarks import METHODS
from kernspace.core.recipe import KERNELS
from kernspace.estimators import checks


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
