"""Samples that stand for a table, with its rare distant rows at their true weight.

A uniform sample misses a rare far cluster, or counts one of its rows many times over. So a pass
keeps a second sample of the rows that lie farthest from the mean in feature space, and the two
are joined as strata.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernspace.core.arrays import Array, stack, take_rows, to_host
from kernspace.rows.blocks import Rows

_KEPT_ROWS = 128
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class WeightedSample:
    rows: Array
    shares: np.ndarray
    """Of the table's weight, that each row stands for."""
    own_shares: np.ndarray
    """That each row has by itself; 0 if rows were drawn with replacement."""

    @classmethod
    def of(cls, table: Rows, count: int, rng: np.random.Generator) -> "WeightedSample":
        rows = table.sample(count, rng)
        count, own = rows.shape[0], (table.weights is None) / table.n_rows
        return cls(rows, np.full(count, 1 / count), np.full(count, own))

    def __len__(self) -> int:
        return len(self.shares)

    def quantile(self, values: np.ndarray, share: float) -> float:
        return float(np.quantile(values, share, weights=self.shares, method="inverted_cdf"))

    def with_stratum(self, stratum: "Stratum") -> "WeightedSample":
        """The rows of the stratum come last, and take over the weight of those that are in it."""
        kept = self.shares * ~stratum.holds(self.rows)
        if not kept.any():  # rounding at the stratum's edge
            return self
        new = stratum.sample
        return WeightedSample(
            stack(self.rows, new.rows),
            np.concatenate([kept * (max(1 - new.shares.sum(), 0) / kept.sum()), new.shares]),
            np.concatenate([self.own_shares * (kept > 0), new.own_shares]),
        )


@dataclass(frozen=True, eq=False)
class Stratum:
    sample: WeightedSample
    holds: Callable[[Array], np.ndarray]
    """rows -> whether each belongs to it."""


@dataclass(frozen=True)
class DistantRule:
    """Which rows a pass may keep."""

    threshold: float
    """Of the squared distance from the mean."""
    phase: float
    """From 0 to 1. It differs between passes, so that a repair is judged on other rows."""


@dataclass(frozen=True, eq=False)
class DistantRows:
    """A priority sample (Duffield, Lund and Thorup, 2007) by weight x squared distance.

    Those of separate blocks add. Chances follow from a row's position, so the result does not
    depend on how the table was cut into blocks.
    """

    rows: Array
    weights: np.ndarray
    sizes: np.ndarray
    priorities: np.ndarray

    @classmethod
    def of(
        cls,
        block: Array,
        weights: np.ndarray | None,
        positions: range | np.ndarray,
        distances: np.ndarray,
        rule: DistantRule,
    ) -> "DistantRows":
        """`distances` are the rows' squared distances from the mean."""
        chosen = np.flatnonzero(distances > rule.threshold)
        own = np.ones(len(chosen)) if weights is None else weights[chosen]
        places = chosen + positions[0] if isinstance(positions, range) else positions[chosen]
        sizes, chances = own * distances[chosen], 1 - (places * _GOLDEN_RATIO + rule.phase) % 1
        kept = _highest(sizes / chances)
        rows = to_host(take_rows(block, chosen[kept])).astype(np.float64)
        return cls(rows, own[kept], sizes[kept], (sizes / chances)[kept])

    def __add__(self, other: "DistantRows") -> "DistantRows":
        columns = [(x.weights, x.sizes, x.priorities) for x in (self, other)]
        weights, sizes, priorities = np.concatenate(columns, axis=1)
        kept = _highest(priorities)
        return DistantRows(
            stack(self.rows, other.rows)[kept], weights[kept], sizes[kept], priorities[kept]
        )

    def sample(self, total_weight: float) -> WeightedSample:
        """Each kept row's weight is divided by its chance of having been kept."""
        bar = self.priorities[_KEPT_ROWS:].sum()  # the first priority that missed out, if any
        kept = slice(_KEPT_ROWS)
        own = self.weights[kept] / total_weight
        return WeightedSample(self.rows[kept], own * np.maximum(bar / self.sizes[kept], 1), own)


def _highest(priorities: np.ndarray) -> np.ndarray:
    return np.argsort(-priorities)[: min(_KEPT_ROWS + 1, np.count_nonzero(priorities))]
