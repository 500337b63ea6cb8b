"""The parameters of `KernelPCA`, apart from the estimator.

Importing scikit-learn takes longer than fitting a million rows, so `kernspace fit` goes from
these straight to the solver.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from kernspace.base import checks
from kernspace.batch.eigenmap import EigenmapPlan
from kernspace.batch.solver import BatchPlan
from kernspace.core.arrays import Array
from kernspace.core.landmarks import METHODS
from kernspace.core.recipe import BATCH_KERNELS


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
    nu: float = 1.5
    center: bool = True
    standardize: bool = False
    missing: str = "error"
    random_state: Any = 0
    n_jobs: int | None = None


def batch_plan(parameters: BatchParameters) -> BatchPlan | EigenmapPlan:
    """Check the parameters, and say what they ask of the solver."""
    if isinstance(parameters.landmarks, str):
        checks.one_of("landmarks, if not an array,", parameters.landmarks, METHODS)
    plan = BatchPlan(
        checks.kernel_recipe(parameters, BATCH_KERNELS),
        checks.component_count(parameters.n_components),
        checks.one_of("solver", parameters.solver, ("auto", "exact", "subset")),
        checks.whole_or_auto("n_landmarks", parameters.n_landmarks),
        parameters.landmarks,
        checks.seed(parameters.random_state),
    )
    if plan.recipe.kernel == "diffusion":
        return _eigenmap_plan(plan)
    if plan.solver == "exact" and (plan.n_landmarks or not isinstance(plan.landmarks, str)):
        raise ValueError(
            'solver="exact" makes every row a landmark, so it takes neither n_landmarks nor an '
            'array as landmarks. Drop them, or use solver="auto".'
        )
    return plan


def _eigenmap_plan(plan: BatchPlan) -> EigenmapPlan:
    if not isinstance(plan.n_components, int):
        raise ValueError(
            'kernel="diffusion" needs a count as n_components: its components have nearly equal '
            "variances, so a share of the variance would take hundreds of them."
        )
    if plan.solver == "exact":
        raise ValueError('kernel="diffusion" is defined by landmarks, and has no exact solver.')
    if not plan.recipe.center:
        raise ValueError('kernel="diffusion" needs center=True: its mean would be a component.')
    if isinstance(plan.landmarks, str):
        checks.one_of('With kernel="diffusion", landmarks', plan.landmarks, ("kmeans", "random"))
    return EigenmapPlan(plan.recipe, plan.n_components, plan.n_landmarks, plan.landmarks, plan.seed)
