"""Checks of parameters, each with a message that says what is allowed."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from kernspace.core.arrays import to_host
from kernspace.core.eigen import ComponentCount
from kernspace.core.kernels import Matern
from kernspace.core.memory import require_room
from kernspace.core.recipe import BATCH_KERNELS, KERNELS, KernelRecipe


def whole(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def whole_or_auto(name: str, value: Any, least: int = 1) -> int | None:
    """None stands for "auto"."""
    is_auto = isinstance(value, str) and value == "auto"
    return None if is_auto else whole(f'{name}, if not "auto",', value, least)


def number(
    name: str, value: Any, low: float = 0.0, high: float = np.inf, *, may_be_low: bool = False
) -> float:
    """A number strictly between `low` and `high`, or equal to `low` if that is allowed."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not (low < value < high or (may_be_low and value == low)):
        bounds = [f"{'at least' if may_be_low else 'above'} {low:g}"] * (low > -np.inf)
        bounds += [f"below {high:g}"] * (high < np.inf)
        allowed = f"a finite number {' and '.join(bounds)}".rstrip()
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def component_count(value: Any) -> ComponentCount:
    if value is None:
        return None
    if isinstance(value, Integral):
        count = whole("n_components", value)
        require_room(count, 1, "components", "Ask for fewer.")  # each takes a landmark
        return count
    if isinstance(value, Real) and 0 < float(value) < 1:
        return float(value)
    raise ValueError(
        f"n_components must be a count, a fraction of the variance between 0 and 1, or None, "
        f"not {value!r}."
    )


def half_life(value: Any) -> float | None:
    return None if value is None else number("half_life", value, 1, may_be_low=True)


def missing(value: Any) -> Literal["error", "fill"]:
    return "fill" if one_of("missing", value, ("error", "fill")) == "fill" else "error"


def n_jobs(value: Any) -> int | None:
    if value is not None and (not isinstance(value, Integral) or value == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {value!r}.")
    return None if value is None else int(value)


def seed(random_state: Any) -> int:
    """One integer from whatever scikit-learn or NumPy users pass as `random_state`."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return whole("random_state", random_state, least=0)


def require_kernel(kernel: Any, names: Collection[str]) -> None:
    """Raise unless it is a callable or one of `names`."""
    if isinstance(kernel, str) and kernel in BATCH_KERNELS and kernel not in names:
        raise ValueError(
            f"kernel={kernel!r} works only with the batch KernelPCA; use one of "
            f"{', '.join(map(repr, names))}."
        )
    if not callable(kernel):
        one_of("kernel", kernel, names)


def kernel_recipe(
    estimator: Any, kernels: Collection[str] = KERNELS, gamma_factor: float = 1.0
) -> KernelRecipe:
    """The recipe that an estimator's common parameters describe."""
    kernel, gamma = estimator.kernel, estimator.gamma
    require_kernel(kernel, kernels)
    if isinstance(gamma, str):
        one_of("gamma, if not a number,", gamma, ["scale"])
    elif gamma is not None:
        gamma = number("gamma", gamma)
    return KernelRecipe(
        kernel,
        gamma,
        degree=number("degree", estimator.degree, high=100),
        coef0=number("coef0", estimator.coef0, -np.inf),
        standardize=flag("standardize", estimator.standardize),
        center=flag("center", getattr(estimator, "center", True)),
        gamma_factor=gamma_factor,
        nu=Matern.checked_order(estimator.nu),
    )


def sample_weights(values: Any, n_rows: int) -> np.ndarray | None:
    if values is None:
        return None
    weights = np.array(to_host(values), dtype=np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if not weights.any():
        raise ValueError("sample_weight must have a weight that is not zero.")
    return weights
