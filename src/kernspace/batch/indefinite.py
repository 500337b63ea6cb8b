"""Kernels with negative eigenvalues, such as the sigmoid, of which the positive part is kept."""

import numpy as np

from kernspace.batch.subset import basis_moments
from kernspace.core.arrays import Array
from kernspace.core.basis import ROUNDING, Basis, checked_gram
from kernspace.core.kernels import Kernel
from kernspace.core.moments import Moments
from kernspace.core.notices import warn
from kernspace.exceptions import IndefiniteKernelWarning
from kernspace.rows.blocks import Rows

_TESTED_ROWS = 300
# An eigenvalue of the landmarks may be near 0 by chance, and its inverse would swamp the others.
_KEPT_SHARE = 0.5


def signed_variances(kernel: Kernel, sample: Array, center: bool) -> tuple[float, float]:
    """The sums of the positive and of the negative eigenvalues on a sample, as variances."""
    gram = checked_gram(kernel, sample)
    if np.abs(gram - gram.T).max() > 1e-5 * np.abs(gram).max():
        raise ValueError("The kernel is not symmetric: k(x, y) must equal k(y, x).")
    if center:
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
    values = np.linalg.eigvalsh(gram) / len(gram)
    return float(values[values > 0].sum()), float(-values[values < 0].sum())


def negative_variance(rows: Rows, kernel: Kernel, center: bool) -> float:
    """The variance in the negative eigenvalues of a sample. If there is any, it warns."""
    if kernel.is_definite:
        return 0.0
    sample = rows.sample(_TESTED_ROWS, np.random.default_rng(0))
    positive, negative = signed_variances(kernel, sample, center)
    if negative <= 1e-5 * positive + 1e-13:
        return 0.0
    warn(
        f"The kernel is not positive semidefinite on these rows. Its negative part, "
        f"{negative / (positive + negative):.2%} of the spectrum, was dropped.",
        IndefiniteKernelWarning,
    )
    return negative


def positive_part(
    rows: Rows, kernel: Kernel, landmarks: Array, center: bool
) -> tuple[Basis, Moments]:
    """A basis of the axes that have positive eigenvalues on all rows, and the moments on it.

    On the landmarks k(x, y) = z(x)' S z(y), where S holds signs. With C = RR' the covariance of z,
    the eigenvalues are those of R'SR. Dropping the negative signs first would give other axes.
    """
    values, vectors = np.linalg.eigh(checked_gram(kernel, landmarks))
    sizes = np.abs(values)
    least = np.quantile(sizes, 1 - _KEPT_SHARE) * (len(sizes) < rows.n_rows)
    kept = sizes >= max(least, ROUNDING * sizes.max())
    whitening, signs = vectors[:, kept] / np.sqrt(sizes[kept]), np.sign(values[kept])
    moments = basis_moments(rows, Basis(kernel, landmarks, whitening))
    spreads, turn = np.linalg.eigh(moments.covariance(center))
    root = turn * np.sqrt(spreads.clip(0))
    variances, mixtures = np.linalg.eigh((root.T * signs) @ root)
    is_positive = variances > ROUNDING * np.abs(variances).max()
    axes = signs[:, None] * root @ mixtures[:, is_positive] / np.sqrt(variances[is_positive])
    return Basis(kernel, landmarks, whitening @ axes), moments.mapped(axes)
