"""An orthonormal basis for the span of some landmarks in feature space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from kernspace.core.arrays import Array, squared_norms, stack, to_device_of
from kernspace.core.bulk import in_bulk
from kernspace.core.kernels import Kernel, Linear
from kernspace.core.moments import Moments
from kernspace.core.precision import combined_in
from kernspace.core.row_source import RowSource

ROUNDING = 1e-12
"""A landmark with less than this share of k(y, y) outside the others' span adds nothing."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """The base of models that see a row x only through k(x, y) for their landmarks y."""

    kernel: Kernel
    landmarks: Array

    @cached_property
    def similarities(self) -> Callable[[Array], Array]:
        """rows -> k(rows, landmarks)"""
        return self.kernel.against(self.landmarks)

    def suited_to(self, rows: RowSource) -> Self:
        """The same model, with its kernel in the form that is quickest on these rows."""
        return self._in_bulk if rows.is_bulk else self

    @cached_property
    def _in_bulk(self) -> Self:
        return replace(self, kernel=in_bulk(self.kernel))

    @property
    def n_landmarks(self) -> int:
        return int(self.landmarks.shape[0])


@dataclass(frozen=True, eq=False)
class Basis(Expansion):
    whitening: Array
    """W, of shape (landmarks, rank), with W'KW = I for the landmarks' Gram matrix K."""

    @classmethod
    def of(cls, kernel: Kernel, landmarks: Array) -> "Basis":
        gram = checked_gram(kernel, landmarks)
        if not kernel.is_definite and (whitening := _whiten_if_indefinite(gram)) is not None:
            return cls(kernel, landmarks, whitening)
        kept, factor = whiten(gram, gram.diagonal(), ROUNDING)
        whitening = np.zeros((len(gram), len(kept)))
        whitening[kept] = factor
        return cls(kernel, landmarks, whitening)

    @classmethod
    def of_axes(cls, n_columns: int) -> "Basis":
        """All of the linear kernel's feature space, with a unit landmark on each axis."""
        return cls(Linear(), np.eye(n_columns), np.eye(n_columns))

    @property
    def rank(self) -> int:
        return int(self.whitening.shape[1])

    def coordinates(self, rows: Array) -> Array:
        return self.similarities(rows) @ self.whitening

    @cached_property
    def in_float32(self) -> tuple[float, Callable[[Array], Array]]:
        """The length of the error that float32 makes in a row's coordinates, and the function."""
        error = 3 * np.finfo(np.float32).eps * np.sqrt(np.vdot(self.whitening, self.whitening))
        return float(error), combined_in(np.float32, self.kernel, self.landmarks, self.whitening)

    def moments(self, rows: Array, weights: np.ndarray | None = None) -> Moments:
        basis = to_device_of(self, rows)
        diagonal = self.kernel.diagonal(rows)
        return Moments.of(basis.coordinates(rows), diagonal, weights, overwrite=True)

    def missed(self, rows: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """d(x) = k(x, x) - |z|^2: each row's squared distance from the span of the landmarks."""
        return np.maximum(self.kernel.diagonal(rows) - squared_norms(coordinates), 0.0)

    def pruned(self) -> "Basis":
        """Without the landmarks that no direction uses."""
        used = self.whitening.any(axis=1)
        used[0] |= not used.any()
        return Basis(self.kernel, self.landmarks[used], self.whitening[used])

    def admit(
        self, candidates: Array, rows: Array, coordinates: np.ndarray, tolerance: float
    ) -> tuple["Basis", np.ndarray]:
        """Add the candidates with more than `tolerance` of k(y, y) outside the span.

        The old directions stay as they are. Returns the basis, and `coordinates` (those of
        `rows`) with the new directions appended.
        """
        similarities = self.kernel.against(candidates)
        gram, inside = similarities(candidates), self.coordinates(candidates)
        kept, factor = whiten(gram - inside @ inside.T, gram.diagonal(), tolerance)
        if not len(kept):
            return self, coordinates
        inside = inside[kept]
        count, rank = self.whitening.shape
        whitening = np.zeros((count + len(kept), rank + len(kept)))
        whitening[:count, :rank] = self.whitening
        whitening[:count, rank:] = self.whitening @ (inside.T @ -factor)
        whitening[count:, rank:] = factor
        added = (similarities(rows)[:, kept] - coordinates @ inside.T) @ factor
        basis = Basis(self.kernel, stack(self.landmarks, candidates[kept]), whitening)
        return basis, np.concatenate([coordinates, added], axis=1)

    def evict(self, leaving: np.ndarray) -> tuple["Basis", Callable[[np.ndarray], np.ndarray]]:
        """Drop landmarks. Returns the basis, and the map from old coordinates to new ones.

        Row i of W is the direction that only landmark i spans. Householder reflections turn
        those directions onto the first axes, which are then cut off.
        """
        count = len(leaving)
        packed, triangle, _ = lapack.dgeqrt(count, self.whitening[leaving].T)
        reflectors = np.tril(packed, -1)
        np.fill_diagonal(reflectors, 1.0)
        images = triangle @ reflectors[count:].T

        def carry(coordinates: np.ndarray) -> np.ndarray:
            turned = (coordinates @ reflectors) @ images
            return np.subtract(coordinates[..., count:], turned, out=turned)

        staying = np.ones(self.n_landmarks, dtype=bool)
        staying[leaving] = False
        return Basis(self.kernel, self.landmarks[staying], carry(self.whitening[staying])), carry


def checked_gram(kernel: Kernel, rows: Array) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        gram = kernel(rows, rows)
    require_finite(float(gram.sum()))
    return gram


def require_finite(kernel_sum: float) -> None:
    if not np.isfinite(kernel_sum):
        raise ValueError(
            "The kernel overflows or is undefined on these rows: "
            "use standardize=True, a smaller gamma, or a small whole degree."
        )


def whiten(gram: np.ndarray, sizes: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows that pivoted Cholesky keeps, and a whitening matrix for them."""
    unit = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))
    gram = gram * unit * unit[:, None]
    if gram.diagonal().max() <= tolerance:  # LAPACK does not test the first pivot
        return np.empty(0, dtype=int), np.empty((0, 0))
    upper, pivots, rank, _ = lapack.dpstrf(gram, tol=tolerance)
    kept = pivots[:rank] - 1
    inverse, _ = lapack.dtrtri(upper[:rank, :rank])
    return kept, np.triu(inverse) * unit[kept, None]


def _whiten_if_indefinite(gram: np.ndarray) -> np.ndarray | None:
    """Whiten the positive eigenvalues, but for those that are tiny beside the negative ones."""
    values, vectors = np.linalg.eigh(gram)
    if values[0] > -ROUNDING * values[-1]:
        return None
    kept = values > max(-1e-3 * values[0], ROUNDING * values[-1])
    return vectors[:, kept] / np.sqrt(values[kept])
