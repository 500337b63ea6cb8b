"""Learning a metric from the targets: a weight and a bend for each column, and their mixing.

The sample is cut into groups of neighbouring rows, and each group is solved exactly as a Gaussian
process with a Matern kernel. A few gradient steps lower

    evidence * (3/4 log(leave-one-out error) + 1/4 negative log likelihood per row) + |theta|^2 / 2

where theta holds the parameters in units of their prior deviations. A fit on few landmarks would
be cheaper, but it favours dropping every column that it is too small to use.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernspace.core.arrays import squared_norms
from kernspace.core.threads import parallel_map
from kernspace.supervised.metric import Bends, Metric

GAMMA = 1 / 6
"""Of the Matern kernel, with nu = 1.5, that the metric is fitted for: r = |x - y|."""
MOST_MIXED_COLUMNS = 128
"""A wider table gets only a weight for each column."""

_GROUP_ROWS = 320
_STEPS = 8
_SEGMENTS = 6
_LIKELIHOOD_SHARE = 0.25
_FIRST_NOISE, _LEAST_NOISE = 0.05, 1e-6  # beside the kernel's variance of 1
# The prior deviations of the logarithms of the noise, the overall scale, a column's weight and a
# segment's slope; and of the length of a row of (mixing - I).
_NOISE, _SCALE, _WEIGHT, _SLOPE, _MIXING = 6.0, 1.5, 1.0, 0.7, 0.5


class _Theta(NamedTuple):
    """The parameters, or a gradient by them."""

    noise: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    slopes: np.ndarray
    mixing: np.ndarray


_FIRST_STEPS = (1 / 6, 1 / 6, 0.5, 0.25, 0.25)  # for each field of _Theta


def fit_metric(
    start: Metric,
    rows: np.ndarray,
    targets: np.ndarray,
    shares: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
    prior_width: float = 1.0,
) -> tuple[Metric, float]:
    """The metric, and how far the targets have moved it from `start`: |theta| * `prior_width`.

    `rows` have no wild values, and count by their `shares`, which have a mean of 1.
    `prior_width` multiplies the prior deviations of the weights, the slopes and the mixing.
    The steps are Riedmiller's Rprop: each parameter has a step of its own, which grows while
    its gradient keeps its sign.
    """
    centred = targets - shares @ targets / len(rows)
    objective = _Objective(start(rows), centred, shares, rng, n_jobs, prior_width)
    theta = objective.start()
    steps = [np.full(x.shape, size) for x, size in zip(theta, _FIRST_STEPS, strict=True)]
    previous = [np.zeros(x.shape) for x in theta]
    for _ in range(_STEPS):
        gradient = objective.gradient(theta)
        for values, slope, step, last in zip(theta, gradient, steps, previous, strict=True):
            agreement = slope * last
            step *= np.where(agreement > 0, 1.2, np.where(agreement < 0, 0.5, 1.0))
            last[...] = np.where(agreement < 0, 0.0, slope)
            values -= np.clip(last, -step, step)  # the prior alone has a curvature of 1
    metric = replace(start, bends=objective.bends(theta), mixing=objective.mixing(theta))
    return metric, prior_width * float(np.sqrt(sum(np.vdot(x, x) for x in theta)))


class _Objective:
    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        shares: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
        prior_width: float,
    ) -> None:
        self.targets, self.shares, self.n_jobs = targets, shares, n_jobs
        count, self.size = points.shape
        self.is_narrow = self.size <= MOST_MIXED_COLUMNS
        self.weight_unit, self.slope_unit = prior_width * _WEIGHT, prior_width * _SLOPE
        self.mixing_unit = prior_width * _MIXING / self.size**0.5
        self.groups = _neighbourhoods(points, np.arange(count), -(-count // _GROUP_ROWS), rng)
        self.unit = np.sqrt(0.75 / (points.var(axis=0).sum() or 1.0))
        self.knots = _knots(points) if self.is_narrow else np.empty((0, self.size))
        self.segments = Bends.segments(points, self.knots)
        self.evidence = 0.0
        """Half the number of rows that inform the fit. The first gradient sets it."""

    def start(self) -> _Theta:
        mixed = self.size * self.is_narrow
        shapes = (), (), self.size, (len(self.segments), self.size), (mixed, mixed)
        return _Theta(*map(np.zeros, shapes))

    def bends(self, theta: _Theta) -> Bends:
        of_columns = _SCALE * theta.scale + self.weight_unit * theta.weights
        logs = of_columns + self.slope_unit * theta.slopes
        return Bends(self.knots, self.unit * np.exp(logs))

    def mixing(self, theta: _Theta) -> np.ndarray | None:
        return np.eye(self.size) + self.mixing_unit * theta.mixing if self.is_narrow else None

    def gradient(self, theta: _Theta) -> _Theta:
        slopes, mixing = self.bends(theta).slopes, self.mixing(theta)
        bent = np.einsum("krc,kc->rc", self.segments, slopes)
        noise = _FIRST_NOISE * np.exp(_NOISE * theta.noise) + _LEAST_NOISE
        by_points, by_noise = self._by_points(bent if mixing is None else bent @ mixing, noise)
        by_bent = by_points if mixing is None else by_points @ mixing.T
        by_slopes = np.einsum("krc,rc->kc", self.segments, by_bent) * slopes
        return _Theta(
            theta.noise + _NOISE * by_noise,
            theta.scale + _SCALE * by_slopes.sum(),
            theta.weights + self.weight_unit * by_slopes.sum(axis=0),
            theta.slopes + self.slope_unit * self.is_narrow * by_slopes,
            theta.mixing + (0 if mixing is None else self.mixing_unit * bent.T @ by_points),
        )

    def _by_points(self, points: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
        """The gradient of the data's term by the points, and by the logarithm of the noise."""
        fits = parallel_map(
            lambda x: _ExactFit.of(points[x], self.targets[x], self.shares[x], noise),
            self.groups,
            self.n_jobs,
        )
        errors, count = np.concatenate([fit.errors for fit in fits]), len(points)
        if (error := errors.sum()) < 1e-100:
            return np.zeros(points.shape), 0.0
        # Where a few rows make all of the error, as between clean classes, only those inform.
        self.evidence = self.evidence or min(3 * error**2 / (errors @ errors), count) / 2
        of_likelihood = self.evidence * _LIKELIHOOD_SHARE
        factors = (
            (self.evidence - of_likelihood) / error,
            of_likelihood / sum(fit.misfit for fit in fits),
            of_likelihood / count,
        )
        found = parallel_map(lambda fit: fit.gradient(*factors), fits, self.n_jobs)
        by_points = np.empty(points.shape)
        for group, (part, _) in zip(self.groups, found, strict=True):
            by_points[group] = part
        return by_points, noise * sum(by_noise for _, by_noise in found)


@dataclass(frozen=True, eq=False)
class _ExactFit:
    """Of one group, with K = (1 + r) exp(-r) + diag(noise / shares) and the targets Y."""

    points: np.ndarray
    shares: np.ndarray
    decay: np.ndarray
    """exp(-r)"""
    inverse: np.ndarray
    solution: np.ndarray
    """K^-1 Y. Divided by the diagonal of the inverse, it is the leave-one-out residuals."""
    errors: np.ndarray
    """Each row's squared residual, times its share."""
    misfit: float
    """trace(Y' K^-1 Y)"""

    @classmethod
    def of(
        cls, points: np.ndarray, targets: np.ndarray, shares: np.ndarray, noise: float
    ) -> "_ExactFit":
        points = points - points.mean(axis=0)
        norms, gram = squared_norms(points), points @ (-2 * points.T)
        gram += norms
        gram += norms[:, None]
        np.sqrt(np.clip(gram, 0, 1e4, out=gram), out=gram)
        decay = np.exp(-gram)
        gram += 1
        gram *= decay
        np.fill_diagonal(gram, 1 + 1e-8 + noise / shares)
        factor = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
        half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        inverse = half + half.T
        np.fill_diagonal(inverse, half.diagonal())
        solution = inverse @ targets
        errors = shares * squared_norms(solution) / inverse.diagonal() ** 2
        return cls(points, shares, decay, inverse, solution, errors, np.vdot(solution, targets))

    def gradient(self, a: float, b: float, c: float) -> tuple[np.ndarray, float]:
        """Of a sum(errors) + b misfit + c log det K: by the points, and by the noise."""
        inverse, solution, diagonal = self.inverse, self.solution, self.inverse.diagonal()
        pull = inverse @ (solution * (a * self.shares / diagonal**2)[:, None]) + b / 2 * solution
        root = inverse * np.sqrt(2 * a * self.errors / diagonal)
        by_gram = root @ root.T
        by_gram -= np.hstack([pull, solution]) @ np.hstack([solution, pull]).T
        by_gram += np.multiply(inverse, c, out=root)
        by_noise = float(by_gram.diagonal() @ (1 / self.shares))
        by_gram *= self.decay  # dk / dx = exp(-r) (y - x)
        return 2 * (by_gram @ self.points - by_gram.sum(axis=1)[:, None] * self.points), by_noise


def _knots(points: np.ndarray) -> np.ndarray:
    """Quantiles of each column's distinct values, so that one common value cannot take them all."""
    distinct, places = map(np.unique, points.T), np.arange(1, _SEGMENTS)
    return np.column_stack([x[places * (len(x) - 1) // _SEGMENTS] for x in distinct])


def _neighbourhoods(
    points: np.ndarray, positions: np.ndarray, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """`count` groups of equal size, by repeated cuts across a direction of large variance."""
    if count <= 1:
        return [positions]
    centred = points[positions] - points[positions].mean(axis=0)
    along = rng.standard_normal(len(positions))
    for _ in range(3):
        along = centred @ (along @ centred)
        along /= np.abs(along).max() or 1.0
    half, ordered = count // 2, positions[np.argsort(along, kind="stable")]
    first, second = np.split(ordered, [len(ordered) * half // count])
    groups = _neighbourhoods(points, first, half, rng)
    return groups + _neighbourhoods(points, second, count - half, rng)
