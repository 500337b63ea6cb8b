"""Warnings about a result that is not what was asked for."""

import sys
import warnings

from kernspace.core.eigen import ComponentCount
from kernspace.core.kernels import LocalKernel
from kernspace.core.subspace import Subspace
from kernspace.exceptions import ApproximationWarning, NarrowKernelWarning, RankWarning


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the first caller outside this package and scikit-learn."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("kernspace.", "sklearn.", "contextlib", "functools")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def with_wanted_columns(subspace: Subspace, wanted: ComponentCount, weight: float) -> Subspace:
    """Pad a solver's result to the columns that were asked for, and warn of any shortfall."""
    found, total = subspace.n_components, subspace.total_variance
    count = wanted if isinstance(wanted, int) else max(found, 1)
    if _is_too_narrow(subspace, weight):
        warn(
            "The kernel is too narrow: every row is unlike every other, so the components mean "
            'little. Use a smaller gamma, or gamma="scale".',
            NarrowKernelWarning,
        )
    elif found < count:
        spanned = subspace.variances.sum() > (1 - 1e-6) * total or not found
        cause = "The data has" if spanned else "The landmarks span"
        warn(
            f"{cause} rank {found} in feature space, so {count - found} of {count} columns are 0.",
            RankWarning,
        )
    elif isinstance(wanted, float) and subspace.variances.sum() < (wanted - 1e-9) * total:
        warn(
            f"The landmarks span {subspace.variances.sum() / total:.1%} of the variance, short "
            f"of n_components={wanted}. Use more landmarks.",
            ApproximationWarning,
        )
    return subspace.resized(count)


def _is_too_narrow(subspace: Subspace, weight: float) -> bool:
    """Whether the Gram matrix is close to the identity."""
    largest = subspace.variances.max(initial=0.0) * weight
    return (
        isinstance(subspace.kernel, LocalKernel)
        and weight >= 10
        and subspace.total_variance > 0.99 * (1 - 1 / weight)
        and largest < 2.5
    )
