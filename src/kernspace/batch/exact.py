"""Exact kernel PCA, from the centred Gram matrix of all rows."""

from contextlib import nullcontext

import numpy as np

from kernspace.core.arrays import (
    Array,
    is_accelerated,
    namespace,
    on_host,
    selecting_device,
    to_device_of,
    to_host,
)
from kernspace.core.basis import require_finite
from kernspace.core.eigen import ComponentCount, principal_axes
from kernspace.core.kernels import Kernel
from kernspace.core.splits import even_spans
from kernspace.core.subspace import Subspace, largest_entries
from kernspace.core.threads import parallel_map, serial_blas
from kernspace.rows.blocks import Rows

_TILE_ROWS = 400
_ACCELERATOR_TILE_ROWS = 4096
_FEWEST_ROWS_FOR_THREADS = 2000


def exact_subspace(
    rows: Rows, kernel: Kernel, wanted: ComponentCount, center: bool, hidden_variance: float = 0.0
) -> Subspace:
    """`hidden_variance` is what an indefinite kernel's negative part takes from the trace."""
    shares = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    shares = shares / shares.sum()
    roots, mean = np.sqrt(shares), shares * center
    points = rows.whole()
    # A thread of NumPy's BLAS, once woken, would spin beside SciPy's.
    with serial_blas, selecting_device(points):
        gram, with_mean, mean_square = _centred_gram(points, kernel, shares, center, rows.n_jobs)
        mean_norm = float(mean @ with_mean)
    total = max(mean_square - mean_norm + hidden_variance, 0.0)
    is_threaded = on_host(points) and rows.n_rows >= _FEWEST_ROWS_FOR_THREADS
    with nullcontext() if is_threaded else serial_blas, selecting_device(points):
        variances, axes = principal_axes(gram, wanted, total, mean_square)

    coefficients = axes * roots[:, None] / np.sqrt(variances)
    coefficients -= np.outer(mean, coefficients.sum(axis=0))
    subspace = Subspace(
        kernel,
        to_host(points).copy(),
        coefficients,
        mean,
        mean_scores=with_mean @ coefficients,
        mean_norm=mean_norm,
        variances=variances,
        total_variance=total,
    )
    return subspace.signed(largest_entries(axes / np.where(roots > 0, roots, np.inf)[:, None]))


def _centred_gram(
    points: Array, kernel: Kernel, shares: np.ndarray, center: bool, n_jobs: int | None
) -> tuple[Array, np.ndarray, float]:
    """The weighted, centred Gram matrix; each row's product with the mean; the mean k(x, x)."""
    count = points.shape[0]
    xp = namespace(points)
    roots, mean = np.sqrt(shares), shares * center
    tile_rows = _ACCELERATOR_TILE_ROWS if is_accelerated(points) else _TILE_ROWS
    spans = even_spans(count, tile_rows)
    # Only the lower triangle is worked out. A device has no product that reads just that half,
    # so there the other half is filled with copies, by the device's own threads.
    is_full, n_jobs = (False, n_jobs) if on_host(points) else (True, 1)
    tiles = [(down, across) for at, down in enumerate(spans) for across in spans[: at + 1]]
    gram = xp.zeros((count, count), dtype=xp.float64, device=getattr(points, "device", None))
    device_mean = to_device_of(mean, gram)

    def fill(tile: tuple[slice, slice]) -> np.ndarray:
        """Returns the tile's part of gram @ mean, its mirror image's included."""
        down, across = tile
        with np.errstate(over="ignore", invalid="ignore"):
            gram[tile] = block = kernel(points[across, :], points[down, :]).T
            if is_full and down != across:
                gram[across, down] = block.T
            part = np.zeros(count)
            part[across] = to_host(device_mean[down] @ block)
            if down != across:
                part[down] = to_host(block @ device_mean[across])
        return part

    with_mean = sum(parallel_map(fill, tiles, n_jobs), np.zeros(count))
    mean_norm = float(mean @ with_mean)
    require_finite(mean_norm)
    mean_square = float(shares @ to_host(xp.linalg.diagonal(gram)))
    halves, device_roots = to_device_of(with_mean - mean_norm / 2, gram), to_device_of(roots, gram)

    is_uniform = not np.ptp(shares)

    def centre(span: slice) -> None:
        width = count if is_full else span.stop
        strip = gram[span, :width]
        strip -= halves[:width]
        strip -= halves[span, None]
        if is_uniform:
            strip *= 1 / count
        else:
            strip *= device_roots[span, None] * device_roots[:width]

    strips = even_spans(count, tile_rows // 4) if len(spans) > 1 else spans
    parallel_map(centre, strips[::2] + strips[1::2], n_jobs)
    return gram, with_mean, mean_square
