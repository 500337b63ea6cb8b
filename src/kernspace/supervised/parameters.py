"""Reading the parameters of the estimators that can learn their kernel."""

from types import SimpleNamespace
from typing import Any

from kernspace.base import checks
from kernspace.core.recipe import KERNELS
from kernspace.supervised.class_subspaces import Regularisation
from kernspace.supervised.kernel_search import KernelSettings

_RIDGES = (1e-5, 3e-3, 3e-2, 1.0)  # the first is used until there are held-out rows


def kernel_settings(estimator: Any, gamma_factor: float, center: Any = True) -> KernelSettings:
    """A gamma or a callable is given in the units of X, so "auto" then leaves X as it is."""
    kernel, gamma, standardize = estimator.kernel, estimator.gamma, estimator.standardize
    checks.require_kernel(kernel, ("auto", *KERNELS))
    is_width_open = isinstance(gamma, str) and not callable(kernel)
    is_scaling_auto = isinstance(standardize, str)
    if is_scaling_auto:
        checks.one_of("standardize, if not True or False,", standardize, ["auto"])
    given = {
        "kernel": "rbf" if kernel == "auto" else kernel,
        "standardize": False if is_scaling_auto else standardize,
        "center": center,
    }
    return KernelSettings(
        checks.kernel_recipe(SimpleNamespace(**vars(estimator) | given), gamma_factor=gamma_factor),
        learns_kernel=kernel == "auto" and is_width_open,
        learns_scaling=is_scaling_auto and is_width_open,
    )


def regularisation_options(
    n_components: Any, ridge: Any, n_landmarks: int
) -> tuple[Regularisation, ...]:
    """What the subspace classifier compares on held-out rows. The first has the most components."""
    ridges: tuple[float, ...] = _RIDGES if n_components == "auto" else (0.0,)
    if ridge != "auto":
        ridges = (checks.number('ridge, if not "auto",', ridge, may_be_low=True),)
    if n_components != "auto":
        return (Regularisation(checks.component_count(n_components), ridges[0]),)
    counts = sorted({max(n_landmarks // 2 // 4**step, 1) for step in range(4)}, reverse=True)
    return tuple(Regularisation(count, ridge) for count in counts for ridge in ridges)


def number_or_auto(name: str, value: Any) -> float | None:
    """None stands for "auto"."""
    is_auto = isinstance(value, str) and value == "auto"
    return None if is_auto else checks.number(f'{name}, if not "auto",', value)
