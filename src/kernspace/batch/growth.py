"""Growing a basis until its components are as good as exact ones."""

from functools import cached_property

import numpy as np

from kernspace.core.arrays import Array
from kernspace.core.basis import ROUNDING, Basis
from kernspace.core.eigen import ComponentCount, principal_axes
from kernspace.core.kernels import Kernel
from kernspace.core.landmarks import choose_basis
from kernspace.core.moments import Moments
from kernspace.rows.blocks import Rows

PROMISED_SHARE = 0.99
_AIM = 0.994  # above the promise, by about the error of the estimate
_PROBE_ROWS = 1000


def grow_basis(
    rows: Rows,
    kernel: Kernel,
    wanted: ComponentCount,
    center: bool,
    rng: np.random.Generator,
    method: str,
    most: int,
) -> tuple[Basis, float]:
    """A basis of at most `most` landmarks, and the share of the exact variance it captures."""
    rank = wanted if isinstance(wanted, int) else 16
    probe = _Probe(kernel, rows.sample(min(max(_PROBE_ROWS, 4 * rank), 4000), rng), center)
    # Small steps overshoot less, which repays the longer search only if there are many rows.
    first, least_step, most_step = (
        (24 + 3 * rank, 1.5, 4) if rows.n_rows < 50_000 else (12 + 2 * rank, 1.2, 2.5)
    )
    count, basis = min(first, most), None
    while True:
        basis = choose_basis(rows, kernel, count, rng, method, start=basis)
        share = probe.captured_share(basis, wanted)
        if share >= _AIM or count >= min(most, rows.n_rows):
            return basis.pruned(), share
        # The shortfall falls at least as fast as 1 / count.
        factor = np.clip(((1 - share) / (1 - _AIM)) ** 0.8, least_step, most_step)
        count = min(int(count * factor), most)


class _Probe:
    """A sample on which a basis's components are compared with exact ones."""

    def __init__(self, kernel: Kernel, rows: Array, center: bool) -> None:
        self.kernel, self.rows, self.center = kernel, rows, center

    @cached_property
    def gram(self) -> np.ndarray:
        return self.kernel(self.rows, self.rows)

    def captured_share(self, basis: Basis, wanted: ComponentCount) -> float:
        coordinates = basis.coordinates(self.rows)
        moments = Moments.of(coordinates, self.kernel.diagonal(self.rows))
        total = moments.total_variance(self.center)
        if total <= ROUNDING * moments.mean_square:
            return 1.0
        covariance = moments.covariance(self.center)
        spanned = float(np.trace(covariance)) / total
        if wanted is None:
            return spanned
        if isinstance(wanted, float) and spanned < (needed := wanted + (1 - wanted) / 4):
            return min(spanned / needed, 0.98)
        variances, axes = principal_axes(covariance, wanted, total, moments.mean_square)
        captured = float(variances.sum())
        # Exact components can gain no more than all that the basis misses.
        if (bound := captured / (captured + moments.missed or 1.0)) >= _AIM or not captured:
            return bound
        scores = (coordinates - self.center * moments.mean) @ axes
        exact = self._exact_variances(scores, basis.missed(self.rows, coordinates))
        count = wanted if isinstance(wanted, int) else len(variances)
        return captured / max(float(exact[:count].clip(0).sum()), captured)

    def _exact_variances(self, scores: np.ndarray, missed: np.ndarray) -> np.ndarray:
        """The Gram matrix's leading eigenvalues, by one Krylov step from the basis's scores.

        Exact components of a sample also fit each row's own missed part, which says nothing
        of other rows. Taking that off the diagonal removes the bias.
        """

        def times_gram(vectors: np.ndarray) -> np.ndarray:
            product = (vectors.T @ self.gram.T).T - missed[:, None] * vectors
            return product - self.center * product.mean(axis=0)

        space, _ = np.linalg.qr(np.hstack([scores, times_gram(scores)]))
        space -= self.center * space.mean(axis=0)
        return np.linalg.eigvalsh(space.T @ times_gram(space))[::-1] / len(scores)
