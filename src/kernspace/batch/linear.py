"""The linear and cosine kernels, whose feature space is that of the columns."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernspace.core.arrays import (
    Array,
    column_products,
    dense,
    minus_row,
    to_device_and_precision_of,
    to_host,
)
from kernspace.core.basis import Basis, require_finite
from kernspace.core.eigen import leading_eigenpairs
from kernspace.core.kernels import Cosine, Kernel, Linear, lengths_or_one
from kernspace.core.moments import Moments
from kernspace.rows.blocks import Rows

_MOST_COLUMNS = {Linear: 2000, Cosine: 100}
_LEAST_FLOAT32_VARIANCE = 1e-4  # of the mean k(x, x), which leaves it three digits


def column_summary(rows: Rows, kernel: Kernel, n_components: int) -> tuple[Basis, Moments] | None:
    """The exact summary, with a landmark on each axis; None if landmarks among rows are quicker.

    `n_components` is 0 if it is not known beforehand.
    """
    size = rows.n_columns
    if size > min(rows.n_rows // 2, _MOST_COLUMNS.get(type(kernel), 0)):
        return None
    basis, origin = Basis.of_axes(size), None
    if isinstance(kernel, Cosine):
        sample = dense(rows.sample(256, np.random.default_rng(0)))
        lengths = lengths_or_one(sample)
        # A pre-image takes its length from the landmarks.
        basis = Basis(kernel, lengths.mean() * np.eye(size), np.eye(size))
        origin = (sample / lengths[:, None]).mean(axis=0)
    if rows.is_host_float32 and 0 < n_components <= size:
        moments = _moments(rows.keeping_float32(), origin)
        if np.isfinite(moments.mean_square):
            weakest = leading_eigenpairs(moments.covariance(), n_components)[0][-1]
            if weakest > _LEAST_FLOAT32_VARIANCE * moments.mean_square:
                return basis, moments
    moments = _moments(rows, origin)
    require_finite(moments.mean_square)
    return basis, moments


@dataclass(frozen=True, eq=False)
class _RawSums:
    """Sums about zero. They keep their digits, since rows with a large offset are shifted first."""

    weight: float
    sums: np.ndarray
    products: np.ndarray

    def __add__(self, other: "_RawSums") -> "_RawSums":
        products = np.add(self.products, other.products, dtype=np.float64)
        return _RawSums(self.weight + other.weight, self.sums + other.sums, products)


def _raw_sums(origin: np.ndarray | None, block: Array, weights: np.ndarray | None) -> _RawSums:
    """Of the rows; or, given an `origin`, of their directions less that."""
    block = dense(block)
    weight = float(block.shape[0] if weights is None else weights.sum())
    roots = to_device_and_precision_of(
        np.ones(block.shape[0]) if weights is None else np.sqrt(weights), block
    )
    with np.errstate(over="ignore", invalid="ignore"):
        if origin is not None:
            block = block * (1 / lengths_or_one(block))[:, None]
            block = minus_row(block, to_device_and_precision_of(origin, block))
        if weights is not None:
            block = block * roots[:, None]
        sums, products = to_host(roots @ block), to_host(column_products(block))
    return _RawSums(weight, sums.astype(np.float64), products)


def _moments(rows: Rows, origin: np.ndarray | None) -> Moments:
    raw = rows.reduce(partial(_raw_sums, origin), width=rows.n_columns)
    with np.errstate(over="ignore", invalid="ignore"):
        offset = raw.sums / raw.weight
        scatter = raw.products - np.outer(raw.sums, offset)
        mean = offset if origin is None else origin + offset
        return Moments(raw.weight, mean, scatter, float(scatter.trace() / raw.weight + mean @ mean))
