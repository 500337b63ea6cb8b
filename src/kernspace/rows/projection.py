"""Applying a subspace to all rows of a table."""

from collections.abc import Callable

from kernspace.core.arrays import Array, to_device_of, to_host
from kernspace.core.diffusion import Diffusion
from kernspace.core.subspace import Subspace
from kernspace.rows.blocks import Rows


def map_subspace(
    rows: Rows, subspace: Subspace, method: Callable[[Subspace, Array], Array]
) -> Array:
    """`method(subspace, block)` for all blocks, each on the device where it lies."""
    if isinstance(subspace.kernel, Diffusion):  # it works on the host, with a few values a row
        width = 32 + subspace.n_components
        return rows.map(lambda x: to_device_of(method(subspace, to_host(x)), x), width=width)
    return rows.map(lambda x: method(to_device_of(subspace, x), x), width=subspace.n_landmarks)
