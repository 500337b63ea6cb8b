"""Subset kernel PCA: one pass that sums every row's moments on a fixed basis.

Whitening each row takes twice the arithmetic of summing it, so the sums are whitened instead, once.
That magnifies their rounding. Where it would be too much, only the strongest directions are
taken out of each row: what remains is small, and so is its rounding.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from kernspace.core.arrays import Array, products, squared_norms, to_device_of
from kernspace.core.basis import Basis, Expansion, require_finite
from kernspace.core.kernels import LocalKernel
from kernspace.core.moments import Moments
from kernspace.rows.blocks import Rows

_SAFE_MAGNIFICATION = 1e8
_FEWEST_TO_SPLIT = 96  # directions


def basis_moments(rows: Rows, basis: Basis) -> Moments:
    """The moments of all rows on a basis."""
    if shortcut := _shortcut(basis, rows.n_rows):
        summands, whitening = shortcut
        summed = rows.reduce(summands.moments, width=basis.n_landmarks)
        moments = summed.mapped(to_device_of(whitening, summed.mean)).on_host()
    else:
        moments = rows.reduce(basis.moments, width=basis.n_landmarks).on_host()
    require_finite(moments.mean_square + float(moments.scatter.sum()))
    return moments


@dataclass(frozen=True, eq=False)
class _Summands(Expansion):
    """Kernel values, or a few leading coordinates and what they leave of the other values."""

    leading: Array | None = None
    """Maps the first landmarks' values to those coordinates, and to what the others lose."""

    def moments(self, rows: Array, weights: np.ndarray | None) -> Moments:
        local = to_device_of(self, rows)
        values = local.similarities(rows)
        if local.leading is not None:
            count = local.leading.shape[1]
            others, values = values[:, count:], products(values[:, :count], local.leading)
            values[:, count:] += others
        return Moments.of(values, self.kernel.diagonal(rows), weights, overwrite=True)


def _shortcut(basis: Basis, n_rows: int) -> tuple[_Summands, np.ndarray] | None:
    """What to sum, and the matrix that takes it to coordinates; None if it does not pay."""
    if n_rows <= 4 * basis.n_landmarks:
        return None
    sizes = basis.kernel.diagonal(basis.landmarks)
    if sizes.max() * np.square(basis.whitening).sum() < _SAFE_MAGNIFICATION:
        return _Summands(basis.kernel, basis.landmarks), basis.whitening
    # Under other kernels, what remains of a far row can be of any size.
    is_bounded = isinstance(basis.kernel, LocalKernel)
    if not is_bounded or n_rows <= 8 * basis.n_landmarks or basis.rank < _FEWEST_TO_SPLIT:
        return None
    if (ordered := _in_pivot_order(basis)) is None or not (count := _leading_count(ordered)):
        return None
    head, rest = ordered.whitening[:count], ordered.whitening[count:, count:]
    losses = linalg.solve_triangular(rest, head[:, count:].T, trans="T", check_finite=False)
    leading = np.concatenate([head[:, :count].T, losses])
    whitening = linalg.block_diag(np.eye(count), rest)
    return _Summands(basis.kernel, ordered.landmarks, leading), whitening


def _in_pivot_order(basis: Basis) -> Basis | None:
    """The same directions, with the landmarks so ordered that the whitening is triangular."""
    basis = basis.pruned()
    first_uses = (basis.whitening != 0).argmax(axis=1)
    order = np.argsort(first_uses)
    if not np.array_equal(first_uses[order], np.arange(basis.rank)):
        return None
    return Basis(basis.kernel, basis.landmarks[order], basis.whitening[order])


def _leading_count(basis: Basis) -> int | None:
    """How many directions to take out of each row for the rest to be safe to sum."""
    gains = squared_norms(basis.whitening)
    for count in (basis.rank // 8, basis.rank // 4, basis.rank // 2):
        first = Basis(basis.kernel, basis.landmarks[:count], basis.whitening[:count, :count])
        missed = first.missed(basis.landmarks, first.coordinates(basis.landmarks))
        # What is left of k(x, y) is at most sqrt(d(x) d(y)); the landmarks stand in for the rows.
        if (missed @ gains) * missed.mean() < _SAFE_MAGNIFICATION:
            return count
    return None
