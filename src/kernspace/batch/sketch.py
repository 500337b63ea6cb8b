"""What a large fit keeps of the covariance: a few leading axes, and the mean."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernspace.batch.span import LandmarkSpan, PrecisionError
from kernspace.core.arrays import Array
from kernspace.core.basis import Basis
from kernspace.core.eigen import ComponentCount, orthonormal
from kernspace.core.moments import Moments
from kernspace.core.precision import float32_error

_STRONG_VARIANCE, _RIVAL_VARIANCE = 0.2, 0.6  # of the components' mean variance, and of the least
_LEAST_FLOAT32_VARIANCE = 3e-5  # of the mean k(x, x)


@dataclass(frozen=True, eq=False)
class Sketch:
    """The leading principal axes of some rows, and their mean, in the span of some landmarks."""

    wanted: ComponentCount
    center: bool
    span: LandmarkSpan
    directions: np.ndarray
    """Orthonormal columns in the span's coordinates: the axes, then what is left of the mean."""
    moments: Moments
    """On those directions."""
    variances_before: np.ndarray
    """The variances within the directions that the pass started from, largest first."""

    @classmethod
    def blank(cls, wanted: ComponentCount, center: bool, span: LandmarkSpan) -> "Sketch":
        """A start that holds every direction, so that one pass gives the exact result."""
        identity = np.eye(span.rank)
        moments = Moments(1.0, np.zeros(span.rank), identity, 0.0)
        return cls(wanted, center, span, identity, moments, np.empty(0))

    @cached_property
    def basis(self) -> Basis:
        span = self.span
        return Basis(span.kernel, span.landmarks, span.coefficients(self.directions))

    @cached_property
    def principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Variances, largest first, and their axes in terms of the directions."""
        variances, axes = np.linalg.eigh(self.moments.covariance(self.center))
        return variances[::-1].clip(0), axes[:, ::-1]

    @property
    def variances(self) -> np.ndarray:
        return self.principal_axes[0]

    @property
    def total_variance(self) -> float:
        return self.moments.total_variance(self.center)

    @property
    def n_components(self) -> int:
        """How many are wanted. If all are, the leading eight stand for them."""
        if not isinstance(self.wanted, float):
            return self.wanted or 8
        return int(np.searchsorted(self.variances.cumsum(), self.wanted * self.total_variance)) + 1

    @property
    def n_axes(self) -> int:
        """How many to carry. An axis of much variance that is left out slows the convergence."""
        count = self.n_components
        n_strong = int((self.variances > _STRONG_VARIANCE * self.captured / count).sum())
        n_rivals = int((self.variances > self.rival_variance).sum())
        return max(min(n_strong, 2 * count + 2), max(n_rivals, count) + 4)

    @property
    def rival_variance(self) -> float:
        """An axis with more than this in a sample may prove to be a component of the table."""
        weakest = self.variances[self.n_components - 1 :][:1].sum()
        return float(max(_RIVAL_VARIANCE * weakest, 1e-3 * self.captured))

    @property
    def captured(self) -> float:
        return float(self.variances[: self.n_components].sum())

    @property
    def is_whole(self) -> bool:
        """Whether its directions are all that the span has."""
        return self.directions.shape[1] >= self.span.rank

    @cached_property
    def last_gain(self) -> float:
        """The share of the components' variance that the latest pass added."""
        count = self.n_components
        centred = self.variances if self.center else replace(self, center=True).variances
        now = centred[:count].sum()
        return float(1 - self.variances_before[:count].sum() / now) if now > 0 else 0.0

    @property
    def next_gain(self) -> float:
        """That of one more pass: it shrinks by the ratio of the last variance to the wanted."""
        if not self.captured:
            return 0.0
        return float(self.last_gain * self.variances[-2:].max() * self.n_components / self.captured)

    def scores(self, rows: Array) -> np.ndarray:
        """On the wanted components, without subtracting the mean."""
        axes = self.principal_axes[1][:, : self.n_components]
        return self.span.products(rows, (self.basis.whitening @ axes).astype(self.span.dtype))

    def squared_distances(self, rows: Array) -> np.ndarray:
        """From the mean, in feature space."""
        mean = self.moments.mean
        with_mean = self.span.products(rows, self.basis.whitening @ mean[:, None])[:, 0]
        return self.span.kernel.diagonal(rows) - 2 * with_mean + mean @ mean

    def leading(self) -> "Sketch":
        """With no more than `n_axes` axes."""
        if (size := self.directions.shape[1]) <= self.n_axes + 1:
            return self
        turn = orthonormal(np.column_stack([np.eye(size, self.n_axes), self.moments.mean]))
        return replace(self, directions=self.directions @ turn, moments=self.moments.mapped(turn))

    def with_directions(self, others: np.ndarray) -> "Sketch":
        """A start for a pass that also tries these columns of the span's coordinates."""
        return self._spanning(self.span, np.column_stack([self.directions, others]))

    def moved_to(self, span: LandmarkSpan) -> "Sketch":
        """A start for a pass on other landmarks: the directions projected on their span."""
        values = self.span.products(span.landmarks, self.basis.whitening)
        return self._spanning(span, span.coordinates(values))

    def _spanning(self, span: LandmarkSpan, columns: np.ndarray) -> "Sketch":
        """The first `columns` stand for the present directions."""
        directions, triangle = np.linalg.qr(columns)
        moments = self.moments.mapped(triangle.T[: self.directions.shape[1]])
        return replace(self, span=span, directions=directions, moments=moments)

    def require_precision(self) -> "Sketch":
        """Raises unless the span's precision gives the weakest wanted component to three digits."""
        span, count = self.span, 1 if self.wanted is None else self.n_components
        if span.dtype == np.float32:
            weakest = np.append(self.variances, np.zeros(count))[count - 1]
            if weakest <= _LEAST_FLOAT32_VARIANCE * self.moments.mean_square:
                raise PrecisionError
            error = float32_error(span.kernel, span.landmarks, self.basis.whitening[:, :count])
            if not error < 1e-3 * np.sqrt(weakest):
                raise PrecisionError
        return self
