"""Subset kernel PCA: one pass that sums every row's moments on a fixed basis."""

from functools import partial

import numpy as np

from kernspace.core.arrays import Array, beside
from kernspace.core.basis import Basis, require_finite
from kernspace.core.moments import Moments
from kernspace.core.rows import Rows

# Whitening the sums magnifies their rounding by the trace of the inverse Gram matrix.
_SAFE_MAGNIFICATION = 1e8


def basis_moments(rows: Rows, basis: Basis) -> Moments:
    """The moments of all rows on a basis."""
    magnification = basis.kernel.diagonal(basis.landmarks).max() * np.square(basis.whitening).sum()
    if magnification < _SAFE_MAGNIFICATION and rows.n_rows > 4 * basis.n_landmarks:
        # A third of the arithmetic: sum the kernel values, and whiten once.
        summed = rows.reduce(partial(_similarity_moments, basis), width=basis.n_landmarks)
        moments = summed.mapped(beside(basis.whitening, summed.mean)).on_host()
    else:
        moments = rows.reduce(basis.moments, width=basis.n_landmarks).on_host()
    require_finite(moments.mean_square + float(moments.scatter.sum()))
    return moments


def _similarity_moments(basis: Basis, rows: Array, weights: np.ndarray | None) -> Moments:
    similarities = basis.beside(rows).similarities(rows)
    return Moments.of(similarities, basis.kernel.diagonal(rows), weights, overwrite=True)
