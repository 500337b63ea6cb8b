"""The subspace map in a kernel's feature space, on any number of rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernspace.core.arrays import Array, dense, to_device_of, to_host
from kernspace.core.basis import Basis, require_finite
from kernspace.core.groups import GroupMoments, group_sums, members
from kernspace.core.subspace_map import SubspaceMap
from kernspace.rows.blocks import Rows

_EPISODE_ROWS_DRAWN = 16


@dataclass(frozen=True, eq=False)
class KernelMap:
    basis: Basis
    units: SubspaceMap
    shape: tuple[int, int]

    @property
    def width(self) -> int:
        """The working values per row, which set the size of a block."""
        return self.basis.n_landmarks + self.units.n_units * (self.units.rank + 1)

    def errors(self, rows: Array) -> np.ndarray:
        """Rows x units: squared distances in feature space."""
        points, missed = coordinates(self.basis, rows)
        return self.units.errors(points) + missed[:, None]

    def winners(self, rows: Array) -> np.ndarray:
        return self.units.errors(coordinates(self.basis, rows)[0]).argmin(axis=1)

    def episode_winners(self, rows: Rows, episodes: np.ndarray) -> np.ndarray:
        """For each row, the unit with the least error summed over the row's episode."""
        errors = np.asarray(
            to_host(rows.map(lambda x: to_device_of(self.errors(x), x), width=self.width))
        )
        return group_sums(errors, episodes, episodes.max() + 1).argmin(axis=1)[episodes]

    def total_error(self, rows: Rows) -> float:
        """The sum of the rows' squared distances from their winning units."""
        return rows.reduce(lambda x, _: float(self.errors(x).min(axis=1).sum()), width=self.width)

    def class_scores(self, unit_codes: np.ndarray, n_classes: int, rows: Array) -> np.ndarray:
        """Rows x classes: minus the error of each class's best unit."""
        errors, scores = self.errors(rows), np.full((rows.shape[0], n_classes), -np.inf)
        for code, units in members(unit_codes):
            scores[:, code] = -errors[:, units].min(axis=1)
        return scores

    def wins_by_class(self, rows: Rows, codes: np.ndarray) -> np.ndarray:
        """Units x classes: how many rows of each class each unit wins."""
        shape = self.units.n_units, int(codes.max()) + 1

        def count(block: Array, _: object, codes: np.ndarray) -> np.ndarray:
            pairs = np.ravel_multi_index((self.winners(block), codes), shape)
            return np.bincount(pairs, minlength=np.prod(shape)).reshape(shape)

        return rows.reduce(count, codes, width=self.width)

    def moments(self, rows: Rows, keys: np.ndarray, allowed: np.ndarray) -> GroupMoments:
        """The moments of the rows that each unit wins. Key k allows the units allowed[k]."""
        return rows.reduce(partial(self._block_moments, allowed), keys, width=self.width)

    def _block_moments(
        self, allowed: np.ndarray, block: Array, _: object, keys: np.ndarray
    ) -> GroupMoments:
        points = coordinates(self.basis, block)[0]
        won = np.where(allowed[keys], self.units.errors(points), np.inf).argmin(axis=1)
        return GroupMoments.of(points, won, self.units.n_units)


def coordinates(basis: Basis, rows: Array) -> tuple[np.ndarray, np.ndarray]:
    """The rows' coordinates on the basis, and their squared distances from it."""
    rows = to_host(rows)
    with np.errstate(over="ignore", invalid="ignore"):
        points = dense(basis.coordinates(rows))
        missed = basis.missed(rows, points)
    require_finite(float(missed.sum()))
    return points, missed


def drawn_episodes(episodes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` row numbers: random episodes, of which long ones give only a share."""
    if len(episodes) <= count:
        return np.arange(len(episodes))
    n_episodes = episodes.max() + 1
    shuffled = rng.permutation(len(episodes))
    keys = rng.permutation(n_episodes)[episodes[shuffled]]
    order = np.argsort(keys, kind="stable")
    places = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return np.sort(shuffled[order[places < max(count // n_episodes, _EPISODE_ROWS_DRAWN)][:count]])


def random_episodes(keys: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Number the rows so that about `size` random ones with the same key share a number."""
    episodes, count = np.empty(len(keys), dtype=int), 0
    for _, positions in members(keys):
        n_episodes = max(len(positions) // size, 1)
        episodes[positions] = count + rng.permutation(len(positions)) % n_episodes
        count += n_episodes
    return episodes
