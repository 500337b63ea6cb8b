"""Rows of a PyTorch tensor, a CuPy array, or any other array that follows the array API."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from kernspace.core.arrays import Array, namespace, selecting_device, to_host
from kernspace.rows.in_memory import ArrayRows

T = TypeVar("T")


class DeviceRows(ArrayRows):
    """All work on the rows is done with their device selected."""

    def take(self, indices: np.ndarray) -> Array:
        with selecting_device(self.values):
            return super().take(indices)

    def whole(self) -> Array:
        with selecting_device(self.values):
            return super().whole()

    def reduce(self, summarise: Callable[..., T], *along: Array, **options: Any) -> T:
        with selecting_device(self.values):
            return super().reduce(summarise, *along, **options)

    def map(self, function: Callable[[Array], Array], **options: Any) -> Array:
        with selecting_device(self.values):
            return super().map(function, **options)

    def blocks(self) -> Iterator[Array]:
        with selecting_device(self.values):
            yield from super().blocks()


def device_table(X: Array) -> Array:
    """X as a table that we can compute on, or an error that says why it is none."""
    if X.ndim != 2 or not min(X.shape):
        raise ValueError(f"Expected a 2D array with rows and columns, got shape {tuple(X.shape)}.")
    if "sparse" in str(getattr(X, "layout", "")):
        raise ValueError("Sparse tensors are not supported: use to_dense(), or a SciPy matrix.")
    xp = namespace(X)
    if xp.isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported.")
    try:
        with selecting_device(X):
            xp.astype(X[:1, :1], xp.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The device {X.device} lacks float64: move X to the CPU.") from error
    # PyTorch would keep every block for a backward pass.
    return X.detach() if getattr(X, "requires_grad", False) else X


def require_numpy_kernel(kernel: Any, X: Array) -> None:
    """Refuse a callable kernel that works only on arrays like X, before any work is done."""
    if not callable(kernel):
        return
    first_row = np.asarray(to_host(X[:1, :]), dtype=np.float64)
    try:
        kernel(first_row, first_row)
    except (AttributeError, TypeError) as error:
        raise TypeError(
            "A callable kernel must take NumPy arrays too, because the landmarks are chosen and "
            "kept in host memory. Convert its arguments first, as with torch.as_tensor(A)."
        ) from error
