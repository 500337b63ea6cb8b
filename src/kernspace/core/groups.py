"""Sums and moments of points that are numbered by group: by class, unit or episode."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kernspace.core.moments import pooled

_FEW_CLASSES = 50


def members(groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each group that has points, with their positions in order."""
    order = np.argsort(groups, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(positions):
            yield int(groups[positions[0]]), positions


def stratified(
    groups: np.ndarray, count: int, rng: np.random.Generator, spared: int = 0
) -> np.ndarray:
    """About `count` positions, from every group by its size, that leave each `spared` points."""
    drawn = [
        rng.choice(x, min(-(-len(x) * count // len(groups)), len(x) - spared), replace=False)
        for _, x in members(groups)
    ]
    return np.sort(np.concatenate(drawn))


def are_measurements(numbers: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the labels numbers[codes] look like a quantity, and not like names of classes.

    A quantity has many values, and they have fractions or often occur only once.
    """
    if len(numbers) <= _FEW_CLASSES:
        return False
    return bool((numbers % 1 > 0).any() or np.mean(np.bincount(codes) == 1) > 0.1)


def group_sums(points: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    count = len(groups)
    summing = sparse.csc_array((np.ones(count), groups, np.arange(count + 1)), (n_groups, count))
    return summing @ points


@dataclass(frozen=True, eq=False)
class GroupMoments:
    """The weight, mean and centred scatter of each group. Those of separate points add."""

    weights: np.ndarray
    means: np.ndarray
    scatters: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, groups: np.ndarray, n_groups: int) -> "GroupMoments":
        size = points.shape[1]
        means, scatters = np.zeros((n_groups, size)), np.zeros((n_groups, size, size))
        for group, positions in members(groups):
            own = points[positions]
            means[group] = own.mean(axis=0, dtype=np.float64)
            own -= means[group].astype(own.dtype)
            scatters[group] = own.T @ own
        return cls(np.bincount(groups, minlength=n_groups).astype(np.float64), means, scatters)

    def __add__(self, other: "GroupMoments") -> "GroupMoments":
        weights, means, scatters = pooled(
            *((x.weights[:, None], x.means, x.scatters) for x in (self, other))
        )
        return GroupMoments(weights[:, 0], means, scatters)

    def covariances(self) -> np.ndarray:
        return self.scatters / _or_one(self.weights)[:, None, None]

    def mixed(self, strengths: np.ndarray) -> "GroupMoments":
        """The moments if group i also holds the points of group j, weighing strengths[i, j]."""
        parts = strengths * self.weights
        weights = parts.sum(axis=1)
        means = parts @ self.means / _or_one(weights)[:, None]
        scatters = np.tensordot(strengths, self.scatters, 1)
        for scatter, mean, part in zip(scatters, means, parts, strict=True):
            gaps = (self.means - mean) * np.sqrt(part)[:, None]
            scatter += gaps.T @ gaps
        return GroupMoments(weights, means, scatters)

    def filled(self) -> "GroupMoments":
        """With each empty group's mean on that of the first group with points, not at zero."""
        is_empty = self.weights == 0
        means = np.where(is_empty[:, None], self.means[is_empty.argmin()], self.means)
        return GroupMoments(self.weights, means, self.scatters)


def _or_one(weights: np.ndarray) -> np.ndarray:
    return np.where(weights > 0, weights, 1.0)
