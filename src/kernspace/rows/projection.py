"""Applying a subspace to all rows of a table."""

from collections.abc import Callable

from scipy import sparse

from kernspace.core.arrays import Array, to_device_of, to_host
from kernspace.core.diffusion import Diffusion
from kernspace.core.kernels import Cosine, Linear
from kernspace.core.subspace import Subspace
from kernspace.rows.blocks import Rows

_MANY_ROWS = 4096  # from here on, larger blocks and a check of float32 pay for themselves


def map_subspace(
    rows: Rows, subspace: Subspace, method: Callable[[Subspace, Array], Array]
) -> Array:
    """`method(subspace, block)` for all blocks, each on the device where it lies."""
    if isinstance(subspace.kernel, Diffusion):  # it works on the host, with a few values a row
        width = 32 + subspace.n_components
        return rows.map(lambda x: to_device_of(method(subspace, to_host(x)), x), width=width)
    subspace, width = subspace.suited_to(rows), subspace.n_landmarks
    if rows.n_rows >= _MANY_ROWS and method is Subspace.scores:
        if isinstance(subspace.kernel, Linear | Cosine):  # their landmarks are summed beforehand
            width = subspace.n_components
            if sparse.issparse(subspace.landmarks):  # then sparse rows are never made dense
                rows = rows.in_larger_blocks(8)
        if rows.is_host_float32 and subspace.allows_float32:
            rows, method = rows.keeping_float32(), Subspace.rounded_scores
    return rows.map(lambda x: method(to_device_of(subspace, x), x), width=width)
