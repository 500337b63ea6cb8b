"""Kernels whose values come from the user: a function, or a matrix worked out beforehand."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, dense, namespace, on_host, to_device_of, to_host
from kernspace.core.kernels import Kernel

_PAIRWISE_ADVICE = (
    "A callable kernel takes two blocks of rows and returns every pair's value. For a function f "
    "of two rows, pass lambda A, B: sklearn.metrics.pairwise_kernels(A, B, metric=f)."
)


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's function of two blocks of rows."""

    function: Callable[[Array, Array], Array]
    takes_any_point = False

    @property
    def is_definite(self) -> bool:
        return False

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        xp = namespace(rows)
        try:
            block = self.function(dense(rows), dense(landmarks))
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            if on_host(rows):
                if self._takes_two_rows(rows):
                    raise ValueError(_PAIRWISE_ADVICE) from error
                raise
            # The function takes only NumPy arrays, as scikit-learn's kernels do.
            return to_device_of(self(to_host(rows), to_host(landmarks)), rows)
        block = to_device_of(block, rows)
        block = xp.asarray(dense(block), dtype=xp.float64, copy=True)
        expected = (rows.shape[0], landmarks.shape[0])
        if block.shape != expected:
            raise ValueError(
                f"Expected shape {expected}, got {tuple(block.shape)}. {_PAIRWISE_ADVICE}"
            )
        if not xp.all(xp.isfinite(block)):
            raise ValueError("The callable kernel returned NaN or infinity.")
        return block

    def diagonal(self, rows: Array) -> Array:
        xp, count = namespace(rows), rows.shape[0]
        pieces = (rows[at : min(at + 64, count), :] for at in range(0, count, 64))
        return xp.concat([xp.linalg.diagonal(self(piece, piece)) for piece in pieces])

    def _takes_two_rows(self, rows: Array) -> bool:
        """Whether the function is of the kind that scikit-learn's `KernelPCA` takes."""
        with suppress(Exception):
            row = dense(rows[:1])[0]
            return np.ndim(self.function(row, row)) == 0
        return False


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Rows hold their kernel values against the training rows; a landmark is a row number."""

    takes_any_point = False

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        xp = namespace(landmarks)
        columns = xp.astype(landmarks[:, 0], xp.int64)
        return dense(rows[:, columns]) if sparse.issparse(rows) else xp.take(rows, columns, axis=1)

    def diagonal(self, rows: Array) -> Array:
        raise ValueError("A precomputed kernel does not give k(x, x) for new rows.")
