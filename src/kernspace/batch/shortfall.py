"""Estimating how much more variance exact components would capture than those of some landmarks.

What the landmarks miss of two rows has the product R(x, x') = k(x, x') - z'z', where z are the
coordinates. Exact components gain in two ways, and a sample's matrix R shows both:

- A component with unit-variance scores s leans out of the span, and gains E[s(x) R(x, x') s(x')].
- A direction that lies wholly outside the span, a leading eigenvector of R, replaces a weaker one.
"""

from collections.abc import Callable, Iterator

import numpy as np

from kernspace.batch.samples import Stratum, WeightedSample
from kernspace.batch.sketch import Sketch
from kernspace.batch.span import LandmarkSpan, require_finite_in
from kernspace.core.arrays import squared_norms
from kernspace.core.basis import ROUNDING
from kernspace.core.eigen import orthonormal
from kernspace.core.kernels import Kernel
from kernspace.core.precision import Precision, similarities_in
from kernspace.core.splits import even_spans
from kernspace.core.threads import parallel_map, share_out

_STRIP_ROWS = 256
_FEWEST_ROWS_FOR_THREADS = 1500
_KRYLOV_VECTORS, _KRYLOV_STEPS = 4, 3
_SAMPLING_MARGIN = 1.3  # a sample may understate the variance of a cluster by this factor


class ValidationSample:
    """A sample with the lower triangle of its Gram matrix, in strips of rows."""

    def __init__(
        self, sample: WeightedSample, kernel: Kernel, dtype: Precision, n_jobs: int | None
    ) -> None:
        self.sample, self.kernel, self.dtype = sample, kernel, dtype
        self.n_jobs = n_jobs if len(sample) >= _FEWEST_ROWS_FOR_THREADS else 1
        self._strips: list[tuple[slice, np.ndarray]] = []
        self._span: LandmarkSpan | None = None
        self._coordinates = np.empty((0, 0), dtype)

    def add(self, stratum: Stratum) -> None:
        self.sample = self.sample.with_stratum(stratum)

    def coordinates(self, span: LandmarkSpan) -> np.ndarray:
        """Shape (rank, rows). They are kept for the latest span."""
        if span is not self._span:
            self._span, self._coordinates = span, np.empty((span.rank, 0), self.dtype)
        if (known := self._coordinates.shape[1]) < len(self.sample):
            grown = np.empty((span.rank, len(self.sample)), self.dtype)
            grown[:, :known], self._coordinates = self._coordinates, grown

            def fill(rows: slice) -> None:
                grown[:, rows] = span.coordinates(span.similarities(self.sample.rows[rows]).T)

            parallel_map(fill, _spans(known, len(self.sample), 4 * _STRIP_ROWS), self.n_jobs)
        return self._coordinates

    def missed(self, span: LandmarkSpan) -> np.ndarray:
        """R(x, x) for each row."""
        missed = self.kernel.diagonal(self.sample.rows) - squared_norms(self.coordinates(span).T)
        require_finite_in(self.dtype, float(missed.sum()))
        return missed

    def share(self, sketch: Sketch, enough: float, is_thorough: bool = True) -> float:
        """What the sketch captures of the exact variance. Below `enough`, it may be even less.

        Unless `is_thorough`, directions that lie wholly outside the span are not sought.
        """
        total, wanted, count = sketch.total_variance, sketch.wanted, sketch.n_components
        if total <= ROUNDING * sketch.moments.mean_square:
            return 1.0
        spanned = float(1 - self.sample.shares @ self.missed(sketch.span) / total)
        if wanted is None:
            return spanned
        if isinstance(wanted, float) and spanned < (needed := (1 + 3 * wanted) / 4):
            return min(spanned / needed, 0.98)
        exact = self._leaning_variances(sketch)
        missed, weakest = (1 - spanned) * total, exact[-count] if len(exact) >= count else 0.0
        margin = sketch.captured / enough - exact[-count:].sum()
        if is_thorough and 0 <= margin < missed - weakest:
            outside = _SAMPLING_MARGIN * self._outside_variances(sketch.span, sketch.center)
            exact = np.sort(np.append(exact, outside))
        return float(sketch.captured / max(exact[-count:].clip(0).sum(), sketch.captured, 1e-300))

    def overlooked_axes(self, sketch: Sketch, first_row: int = 0) -> np.ndarray:
        """Axes within the span that the sketch lacks and that may be components, as columns.

        A pass cannot find an axis that is orthogonal to all that it started from, as that of a
        far cluster is. Only the sample's rows from `first_row` on are looked at.
        """
        variances, axes = self.outside_axes(sketch, first_row)
        if variances.max(initial=0.0) <= sketch.rival_variance:
            return axes[:, :0]
        variances, axes = self.outside_axes(sketch, first_row, 128 + sketch.n_axes)
        return axes[:, variances > sketch.rival_variance / 2]

    def outside_axes(
        self, sketch: Sketch, first_row: int = 0, count: int = 8
    ) -> tuple[np.ndarray, np.ndarray]:
        """Roughly the `count` leading variances and axes of the span, outside the sketch."""
        sample, rows = self.sample, slice(first_row, None)
        coordinates = self.coordinates(sketch.span)[:, rows]
        known = sketch.directions.astype(self.dtype)
        inside, shares = known.T @ coordinates, sample.shares[rows]
        roots = np.sqrt(shares).astype(self.dtype)[:, None]

        def outside_sums(weights: np.ndarray) -> np.ndarray:
            """Weighted sums of the parts of the rows that lie outside the sketch."""
            return coordinates @ (roots * weights) - known @ (inside @ (roots * weights))

        size = len(shares), min(count, *coordinates.shape)
        axes = outside_sums(np.random.default_rng(0).standard_normal(size).astype(self.dtype))
        axes -= known @ (known.T @ axes)  # what rounding left
        probes = orthonormal(roots * (coordinates.T @ axes))
        axes = outside_sums(probes).astype(np.float64)
        lengths = (squared_norms(coordinates.T) - squared_norms(inside.T)).clip(0)
        surplus = (shares - sample.own_shares[rows]) * lengths  # as in `_residual_operator`
        variances, turn = np.linalg.eigh(axes.T @ axes - (probes.T * surplus) @ probes)
        return variances, axes @ turn

    def _leaning_variances(self, sketch: Sketch) -> np.ndarray:
        """The sketch's variances, smallest first, if its axes could lean out of the span."""
        shares, (variances, axes) = self.sample.shares, sketch.principal_axes
        is_real = variances > ROUNDING * sketch.total_variance
        axes = (sketch.directions @ axes[:, is_real]).astype(self.dtype)
        scores = self.coordinates(sketch.span).T @ axes
        scores = (scores - sketch.center * shares @ scores) * np.sqrt(shares)[:, None]
        # A sketch understates the variances of its last axes.
        scores /= np.sqrt(np.maximum(variances[is_real], squared_norms(scores.T)))
        gains = scores.T @ self._residual_operator(sketch.span)(scores)
        return np.linalg.eigvalsh(np.diag(variances[is_real]) + gains)

    def _outside_variances(self, span: LandmarkSpan, center: bool) -> np.ndarray:
        """A few of the largest eigenvalues of R, by block Krylov iteration."""
        times_residual, roots = self._residual_operator(span), np.sqrt(self.sample.shares)
        start = np.random.default_rng(0).standard_normal((len(roots), _KRYLOV_VECTORS))
        # Rows that are missed by much are where such directions lie.
        latest = start * (roots * self.missed(span))[:, None]
        space, images = roots[:, None][:, : int(center)], []
        for _ in range(_KRYLOV_STEPS):
            added = orthonormal(np.hstack([space, latest]))[:, space.shape[1] :]
            space = np.hstack([space, added])
            images.append(latest := times_residual(added))
        return np.linalg.eigvalsh(space[:, int(center) :].T @ np.hstack(images))

    def _residual_operator(self, span: LandmarkSpan) -> Callable[[np.ndarray], np.ndarray]:
        """Multiplies by sqrt(share) R sqrt(share), with the diagonal at its true weight.

        A sampled row stands for many, but is paired with itself only once in the table. Left at
        the sample's weight, the diagonal would pass for variance that exact components capture.
        """
        sample, coordinates = self.sample, self.coordinates(span)
        roots = np.sqrt(sample.shares)[:, None]
        surplus = ((sample.shares - sample.own_shares) * self.missed(span))[:, None]

        def multiply(vectors: np.ndarray) -> np.ndarray:
            weighted = (roots * vectors).astype(self.dtype)
            residual = self._times_gram(weighted) - coordinates.T @ (coordinates @ weighted)
            require_finite_in(self.dtype, float(residual.sum()))
            return roots * residual - surplus * vectors

        return multiply

    def _times_gram(self, vectors: np.ndarray) -> np.ndarray:
        known = self._strips[-1][0].stop if self._strips else 0
        if known < len(self.sample):
            spans = _spans(known, len(self.sample), _STRIP_ROWS)
            strips = parallel_map(self._strip, spans[::2] + spans[1::2], self.n_jobs)
            self._strips += sorted(strips, key=lambda strip: strip[0].start)

        def multiply(strips: Iterator[tuple[slice, np.ndarray]]) -> np.ndarray:
            result = np.zeros_like(vectors)
            for rows, strip in strips:
                result[rows] += strip @ vectors[: rows.stop]
                result[: rows.start] += strip[:, : rows.start].T @ vectors[rows]
            return result

        return np.sum(share_out(multiply, self._strips[::2] + self._strips[1::2], self.n_jobs), 0)

    def _strip(self, rows: slice) -> tuple[slice, np.ndarray]:
        points = self.sample.rows
        with np.errstate(over="ignore", invalid="ignore"):
            similarities = similarities_in(self.dtype, self.kernel, points[rows])
            return rows, similarities(points[: rows.stop]).T


def _spans(start: int, stop: int, longest: int) -> list[slice]:
    return [slice(start + x.start, start + x.stop) for x in even_spans(stop - start, longest)]
