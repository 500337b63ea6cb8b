"""Which tables are large enough for compiled loops, and the kernel that stands for those."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kernspace.core.arrays import Array
from kernspace.core.kernels import RBF, Kernel

if TYPE_CHECKING:
    from kernspace.core.fused_rbf import FusedRBF

# Smaller tables do not wait for numba to load. The size alone decides, so that results repeat.
_FEWEST_ROWS, _FEWEST_CELLS = 2**15, 2**22


class BulkRBF(RBF):
    """The RBF kernel on compiled loops. It serves one job on a large table; no model keeps it."""

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return super().against(landmarks)(rows)

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        return fused_form(self, landmarks, np.float64) or super().against(landmarks)

    def combined(self, landmarks: Array, coefficients: Array) -> Callable[[Array], Array]:
        if fused := fused_form(self, landmarks, np.float64):
            return fused.combined(coefficients)
        return super().combined(landmarks, coefficients)


def is_bulk(n_rows: int, n_columns: int) -> bool:
    return n_rows >= _FEWEST_ROWS or n_rows * n_columns >= _FEWEST_CELLS


def in_bulk(kernel: Kernel) -> Kernel:
    """The same kernel, in its quickest form for a table that `is_bulk`."""
    return BulkRBF(kernel.gamma) if isinstance(kernel, RBF) else kernel


def fused_form(kernel: Kernel, landmarks: Array, dtype: type[np.floating]) -> "FusedRBF | None":
    """The compiled loops, if they apply. They take no sparse or device arrays."""
    if not (isinstance(kernel, BulkRBF) and isinstance(landmarks, np.ndarray)):
        return None
    from kernspace.core.fused_rbf import FusedRBF

    return FusedRBF(landmarks, kernel.gamma, dtype)
