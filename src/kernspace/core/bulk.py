"""The kernels that stand in for the RBF and Matern kernels while a large table is worked on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kernspace.core.arrays import Array
from kernspace.core.kernels import RBF, Kernel, LocalKernel, Matern

if TYPE_CHECKING:
    from kernspace.core.fused_kernel import FusedKernel


class _Compiled(LocalKernel):
    """Runs on compiled loops, except for a single block. No model keeps such a kernel."""

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return super().against(landmarks)(rows)

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        return fused_form(self, landmarks, np.float64) or super().against(landmarks)

    def combined(self, landmarks: Array, coefficients: Array) -> Callable[[Array], Array]:
        if fused := fused_form(self, landmarks, np.float64):
            return fused.combined(coefficients)
        return super().combined(landmarks, coefficients)


class _CompiledRBF(_Compiled, RBF):
    pass


class _CompiledMatern(_Compiled, Matern):
    pass


def in_bulk(kernel: Kernel) -> Kernel:
    """The same kernel, in its quickest form for a large table."""
    if isinstance(kernel, Matern):
        return _CompiledMatern(kernel.gamma, kernel.nu)
    return _CompiledRBF(kernel.gamma) if isinstance(kernel, RBF) else kernel


def fused_form(kernel: Kernel, landmarks: Array, dtype: type[np.floating]) -> "FusedKernel | None":
    """The compiled loops, if they apply. They take no sparse or device arrays."""
    if not (isinstance(kernel, _Compiled) and isinstance(landmarks, np.ndarray)):
        return None
    from kernspace.core.fused_kernel import FusedKernel

    return FusedKernel(kernel, landmarks, dtype)
