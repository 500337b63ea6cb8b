"""A self-organising map whose units are affine subspaces, on plain coordinates.

A point belongs to the unit that it lies nearest to. The points of one episode go to one unit
together. On a basis's coordinates this is the kernel form of the map: what the basis misses of
a row is the same for every unit, so it changes no winner.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

from kernspace.core import progress
from kernspace.core.arrays import squared_norms
from kernspace.core.eigen import above_rounding, leading_eigenpairs
from kernspace.core.groups import GroupMoments, group_sums
from kernspace.core.kmeans import kmeans
from kernspace.core.splits import even_spans
from kernspace.core.threads import parallel_map, serial_blas

_BLOCK_VALUES = 2**19
_SETTLED = 0.002  # the share of episodes that may still change their unit in the last epoch


@dataclass(frozen=True, eq=False)
class SubspaceMap:
    means: np.ndarray
    """Units x coordinates."""
    directions: np.ndarray
    """Units x rank x coordinates: orthonormal rows, and zeros past the rank of a unit's points."""
    variances: np.ndarray
    """Units x rank, largest first."""

    @classmethod
    def of(
        cls,
        moments: GroupMoments,
        rank: int,
        near: "SubspaceMap | None" = None,
        n_jobs: int | None = None,
    ) -> "SubspaceMap":
        """Each group's principal subspace. From a map `near` it, a cheap step towards them."""
        n_units, size = moments.means.shape
        covariances = moments.covariances()
        directions, variances = np.zeros((n_units, rank, size)), np.zeros((n_units, rank))

        def solve(unit: int) -> None:
            covariance, mean = covariances[unit], moments.means[unit]
            if near is not None and 3 * rank < size and near.variances[unit].all():
                values, axes = _iterated(covariance, near.directions[unit].T)
            else:
                values, axes = leading_eigenpairs(covariance, rank)
            count = int(above_rounding(values, mean @ mean).sum())
            variances[unit, :count], directions[unit, :count] = values[:count], axes.T[:count]

        parallel_map(solve, range(n_units), n_jobs if size > 48 else 1)
        return cls(moments.means, directions, variances)

    @property
    def n_units(self) -> int:
        return len(self.means)

    @property
    def rank(self) -> int:
        return int(self.directions.shape[1])

    def errors(self, points: np.ndarray) -> np.ndarray:
        """Points x units: squared distances from the subspaces, in the precision of the points."""
        origin, matrix, offsets = (x.astype(points.dtype, copy=False) for x in self._expansion)
        shifted = points - origin
        products = matrix @ shifted.T
        products -= offsets[:, None]
        scores = products[self.n_units :].reshape(self.n_units, self.rank, len(points))
        errors = squared_norms(shifted) - products[: self.n_units]
        errors -= np.einsum("urn,urn->un", scores, scores)
        return np.maximum(errors, 0, out=errors).T

    def winners(
        self, points: np.ndarray, n_jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's nearest unit and its squared distance from it, a block at a time."""
        blocks = parallel_map(
            lambda span: _least(self.errors(points[span])), self._spans(len(points)), n_jobs
        )
        return np.concatenate([x[0] for x in blocks]), np.concatenate([x[1] for x in blocks])

    def episode_winners(
        self, points: np.ndarray, episodes: np.ndarray | None, n_jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's unit and summed error. `episodes` numbers the points, with no gaps."""
        if episodes is None:
            return self.winners(points, n_jobs)
        blocks = parallel_map(lambda x: self.errors(points[x]), self._spans(len(points)), n_jobs)
        return _least(group_sums(np.concatenate(blocks), episodes, episodes.max() + 1))

    def _spans(self, n_points: int) -> list[slice]:
        return even_spans(n_points, max(_BLOCK_VALUES // (self.n_units * (self.rank + 1)), 256))

    @cached_property
    def _expansion(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One product gives every unit's 2 u'z - |u|^2 and scores, about an origin among them."""
        origin = self.means.mean(axis=0)
        means = self.means - origin
        matrix = np.concatenate([2 * means, self.directions.reshape(-1, len(origin))])
        mean_scores = np.einsum("urd,ud->ur", self.directions, means)
        return origin, matrix, np.concatenate([squared_norms(means), mean_scores.ravel()])


def lattice(shape: tuple[int, int]) -> np.ndarray:
    """The (row, column) of each unit of a grid. A chain is a grid of one row."""
    return np.indices(shape, dtype=np.float64).reshape(2, -1).T


def neighbourhood(places: np.ndarray, width: float) -> np.ndarray:
    """How strongly each unit learns from each winner: exp(-distance on the lattice / width)."""
    return np.exp(-cdist(places, places) / width)


def fit_map(
    points: np.ndarray,
    shape: tuple[int, int],
    rank: int,
    rng: np.random.Generator,
    *,
    n_epochs: int = 10,
    widths: tuple[float, float] | None = None,
    episodes: np.ndarray | None = None,
    start: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> tuple[SubspaceMap, GroupMoments]:
    """The batch solver: in each epoch, find the winners, then each unit's weighted PCA.

    Over the first half of the epochs the neighbourhood narrows from `widths[0]` to `widths[1]`;
    after that, once no winner changes, or without `widths`, a unit learns from its own points
    alone. `start` is a unit for each episode, by default from k-means. Also returns the moments
    that the map is made of.
    """
    places, n_units = lattice(shape), shape[0] * shape[1]
    schedule = [] if widths is None else np.geomspace(*widths, n_epochs // 2).tolist()
    units = None
    with serial_blas, progress.task("Organising", n_epochs) as advance:
        won = first_winners(points, places, rng, episodes) if start is None else start
        for epoch in range(n_epochs):
            moments = GroupMoments.of(points, won if episodes is None else won[episodes], n_units)
            moments = moments.filled()
            if epoch == n_epochs - 1:
                break
            is_shared = epoch < len(schedule)
            learned = (
                moments.mixed(neighbourhood(places, schedule[epoch])) if is_shared else moments
            )
            units = SubspaceMap.of(learned, rank, units, n_jobs)
            before, won = (
                won,
                _with_no_empty_unit(*units.episode_winners(points, episodes, n_jobs), n_units),
            )
            advance(1)
            if not is_shared and np.mean(won != before) <= _SETTLED:
                break
            if np.array_equal(won, before):  # the map is in order, so stop sharing with neighbours
                schedule = []
        return SubspaceMap.of(moments, rank, n_jobs=n_jobs), moments


def first_winners(
    points: np.ndarray,
    places: np.ndarray,
    rng: np.random.Generator,
    episodes: np.ndarray | None = None,
) -> np.ndarray:
    """A unit for each episode: k-means of their means, with like centres as neighbours."""
    if episodes is not None:
        sizes = np.bincount(episodes)
        points = group_sums(points, episodes, len(sizes)) / sizes[:, None]
    centres = kmeans(points, len(places), rng, steps=4)
    count, size = centres.shape
    nearest, _ = SubspaceMap(centres, np.empty((count, 0, size)), np.empty((count, 0))).winners(
        points
    )
    return arranged(centres, places)[nearest]


def arranged(centres: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A place of its own for each centre, with like centres as neighbours.

    The centres are unrolled into a plane, as by Isomap, and the lattice is laid over that.
    """
    gaps = cdist(centres, centres)
    gaps = gaps / (gaps.max() or 1.0) + 1e-6  # the graph routines take 0 for no link
    is_link = gaps <= 1.1 * minimum_spanning_tree(gaps).max()
    products = -(shortest_path(gaps * is_link) ** 2)
    products -= products.mean(axis=0)
    values, axes = leading_eigenpairs(products - products.mean(axis=1, keepdims=True), 2)
    plane = axes * np.sqrt(values.clip(0)) * np.where(axes[0] > 0, -1, 1)
    long_side_first = places[:, np.argsort(-np.ptp(places, axis=0))]
    return linear_sum_assignment(plane @ long_side_first.T[: len(values)], maximize=True)[1]


def _least(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return errors.argmin(axis=1), errors.min(axis=1)


def _with_no_empty_unit(won: np.ndarray, errors: np.ndarray, n_units: int) -> np.ndarray:
    """Give each empty unit the worst-fitted half of the unit with the largest summed error."""
    for idle in np.flatnonzero(np.bincount(won, minlength=n_units) == 0):
        losses = np.bincount(won, errors) * (np.bincount(won) > 1)
        if not losses.any():
            break
        members = np.flatnonzero(won == losses.argmax())
        won[members[np.argsort(errors[members])[len(members) // 2 :]]] = idle
    return won


def _iterated(covariance: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two steps of subspace iteration."""
    space, _ = np.linalg.qr(covariance @ (covariance @ axes))
    values, turn = np.linalg.eigh(space.T @ covariance @ space)
    return values[::-1], space @ turn[:, ::-1]
