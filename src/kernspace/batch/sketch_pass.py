"""A pass whose cost is linear in the landmarks: the covariance times a few directions.

Summing the whole covariance C costs m^2 a row for m landmarks. Given r directions Q that are near
the leading ones, a pass need only sum Y = CQ, at 2mr a row. Then Y (Q'Y)^-1 Y' is the Nystroem
approximation of C, whose leading eigenvectors are better than Q by one step of power iteration.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from kernspace.batch.samples import DistantRows, DistantRule, Stratum
from kernspace.batch.sketch import Sketch
from kernspace.batch.span import PrecisionError, require_finite_in
from kernspace.core.arrays import (
    Array,
    is_accelerated,
    namespace,
    on_host,
    slice_rows,
    to_device_and_precision_of,
    to_device_of,
    to_host,
)
from kernspace.core.basis import Basis
from kernspace.core.bulk import fused_form
from kernspace.core.eigen import orthonormal
from kernspace.core.moments import Moments
from kernspace.core.precision import Precision, similarities_in
from kernspace.core.splits import even_spans
from kernspace.rows.blocks import Rows
from kernspace.rows.values import all_usable

_TILE_VALUES, _DEVICE_TILE_VALUES = 2**18, 2**26  # on the host, a tile stays in the cache
_FEWEST_TILE_ROWS = 192
# A variance below this share of the largest is rounding.
_WEAKEST: dict[Precision, float] = {np.float32: 1e-7, np.float64: 1e-15}


def refined(start: Sketch, rows: Rows) -> Sketch:
    """The sketch of `rows`, by one pass from `start`."""
    return _sketch_of(_summed(start, rows, None), start)


def refined_with_distant_rows(
    start: Sketch, rows: Rows, rule: DistantRule
) -> tuple[Sketch, Stratum | None]:
    """As `refined`, with a sample of the rows that lie far from the mean."""
    sums = _summed(start, rows, rule)
    sketch, stratum = _sketch_of(sums, start), None
    if sums.distant and len(sample := sums.distant.sample(sums.weight)):
        stratum = Stratum(sample, lambda x: start.squared_distances(x) > rule.threshold)
    return sketch, stratum


@dataclass(frozen=True, eq=False)
class _SketchSums:
    weight: float
    products: np.ndarray
    """The mean of k(Y, x) [z - z0, 1]', for coordinates z whose mean is near z0."""
    offsets: np.ndarray
    """The mean of [z - z0, 1]."""
    mean_square: float
    distant: DistantRows | None

    def __add__(self, other: "_SketchSums") -> "_SketchSums":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        share = other.weight / weight
        return _SketchSums(
            weight,
            self.products + share * (other.products - self.products),
            self.offsets + share * (other.offsets - self.offsets),
            self.mean_square + share * (other.mean_square - self.mean_square),
            self.distant and other.distant and self.distant + other.distant,
        )


@dataclass(frozen=True, eq=False)
class _BlockSummer(Basis):
    """Its whitening has an extra column of zeros, and its origin a -1 there, to give the 1."""

    origin: Array
    rule: DistantRule | None

    def sums(self, block: Array, weights: np.ndarray | None, positions: range) -> _SketchSums:
        count = block.shape[0]
        weight = float(count if weights is None else weights.sum())
        shares = np.full(count, 1 / count) if weights is None else weights / (weight or 1.0)
        with np.errstate(over="ignore", invalid="ignore"):
            summed = self._fused_sums if on_host(block) and self._fused_sums else self._tiled_sums
            products, offsets, with_origin = summed(block, shares)
            diagonal = to_host(self.kernel.diagonal(block))
            mean_square, distant = float(shares @ diagonal), None
            require_finite_in(self.origin.dtype.type, mean_square + float(products.sum()))
            if self.rule:
                length = float(self.origin[:-1] @ self.origin[:-1])
                distances = diagonal + length - 2 * with_origin
                distant = DistantRows.of(block, weights, positions, distances, self.rule)
            return _SketchSums(weight, products, offsets, mean_square, distant)

    def _tiled_sums(self, block: Array, shares: np.ndarray) -> tuple[np.ndarray, ...]:
        """The products, the offsets, and each row's z'z0."""
        if self.origin.dtype == np.float32 and not all_usable(block):
            raise PrecisionError
        xp = namespace(block)
        local = self if on_host(block) else to_device_of(self._in_float64, block)
        similarities = self._host_similarities if on_host(block) else local.similarities
        factors = to_device_and_precision_of(shares, local.origin)
        budget = _DEVICE_TILE_VALUES if is_accelerated(block) else _TILE_VALUES
        products, offsets, with_origin = 0.0, 0.0, []
        for tile in even_spans(len(shares), max(budget // self.n_landmarks, _FEWEST_TILE_ROWS)):
            values = similarities(slice_rows(block, tile)).T
            coordinates = local.whitening.T @ values
            with_origin.append(local.origin @ coordinates)
            coordinates -= local.origin[:, None]
            offsets += xp.astype(coordinates @ factors[tile], xp.float64)
            coordinates *= factors[tile]
            products += xp.astype(values @ coordinates.T, xp.float64)
        return to_host(products), to_host(offsets), to_host(xp.concat(with_origin))

    @cached_property
    def _fused_sums(self) -> Callable[[Array, np.ndarray], tuple[np.ndarray, ...]] | None:
        fused = fused_form(self.kernel, self.landmarks, self.origin.dtype.type)
        return None if fused is None else fused.sums(self.whitening, self.origin)

    @cached_property
    def _host_similarities(self) -> Callable[[Array], Array]:
        return similarities_in(self.origin.dtype.type, self.kernel, self.landmarks)

    @cached_property
    def _in_float64(self) -> "_BlockSummer":
        """For devices, some of which round the factors of a float32 product to 10 bits."""
        whitening, origin = self.whitening.astype(np.float64), self.origin.astype(np.float64)
        return replace(self, whitening=whitening, origin=origin)


def _summed(start: Sketch, rows: Rows, rule: DistantRule | None) -> _SketchSums:
    span = start.span
    whitening = np.zeros((span.n_landmarks, start.basis.rank + 1), span.dtype, order="F")
    whitening[:, :-1] = start.basis.whitening
    origin = np.append(start.moments.mean, -1).astype(span.dtype)
    summer = _BlockSummer(span.kernel, span.landmarks, whitening, origin, rule)
    if span.dtype == np.float32:
        # A bad value spoils the sums, and the search in float64 that follows then reports it.
        rows = rows.keeping_float32().unchecked()
        if sparse.issparse(span.landmarks):  # these kernels never make sparse rows dense
            rows = rows.in_larger_blocks(8)
    return rows.reduce(summer.sums, range(rows.n_rows), width=span.n_landmarks // 8)


def _sketch_of(sums: _SketchSums, start: Sketch) -> Sketch:
    span = start.span
    products = span.coordinates(sums.products)
    mean = products[:, -1]
    images = products[:, :-1] - np.outer(mean, sums.offsets[:-1])  # Y = CQ
    # Rounding is smaller above the diagonal, where the stronger direction is the one on the left.
    before, turn = np.linalg.eigh(start.directions.T @ images, UPLO="U")
    is_real = before > _WEAKEST[span.dtype] * before.max(initial=0.0)
    root = images @ (turn[:, is_real] / np.sqrt(before[is_real]))  # root root' approximates C
    leading = np.linalg.eigh(root.T @ root)[1][:, ::-1]
    directions = orthonormal(np.column_stack([root @ leading, mean]))
    root = directions.T @ root
    moments = Moments(sums.weight, mean @ directions, sums.weight * root @ root.T, sums.mean_square)
    return Sketch(start.wanted, start.center, span, directions, moments, before[::-1]).leading()
