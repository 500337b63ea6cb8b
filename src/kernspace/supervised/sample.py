"""The sample of training rows on which a kernel is chosen and a model is calibrated."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, squared_norms
from kernspace.rows.blocks import Rows

_ROWS, _FEWEST_ROWS, _MOST_VALUES = 2500, 500, 2**22
_RARE_CLASS_SHARE = 0.2  # of the sample, which is spread evenly over the classes
_MOST_COPIES_LEFT_OUT = 5


@dataclass(frozen=True, eq=False)
class Targets:
    """What a model is to predict for each row, and how much each row counts."""

    values: np.ndarray
    """Numbers of shape (rows, targets), or class codes of shape (rows,)."""
    weights: np.ndarray | None = None
    n_classes: int = 0
    """0 for numbers."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` row numbers in order, and the chance that each had to be drawn.

        This is priority sampling (Duffield, Lund and Thorup, 2007), by the rows' weights and in
        favour of rare classes.
        """
        shares = np.ones(len(self.values)) if self.weights is None else self.weights
        if np.count_nonzero(shares) <= count:
            return np.flatnonzero(shares), np.ones(np.count_nonzero(shares))
        if self.n_classes:
            totals = np.maximum(np.bincount(self.values, shares), 1e-300)
            even = _RARE_CLASS_SHARE * totals.sum() / self.n_classes
            shares = shares * np.maximum(even / totals, 1.0)[self.values]
        # Shuffled, since a simulated table may hold this very seed's numbers, in this order.
        priorities = shares / (1 - rng.permutation(rng.random(len(shares))))
        order = np.argpartition(priorities, -count - 1)
        drawn = np.sort(order[-count:])
        return drawn, np.minimum(shares[drawn] / priorities[order[-count - 1]], 1.0)


def target_columns(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Rows x targets. A class is a column that is 1 for its rows."""
    return (values[:, None] == np.arange(n_classes)).astype(np.float64) if n_classes else values


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """Distinct rows in random order. Copies of a row and its target are merged into one."""

    rows: Array
    targets: Targets
    """With the weights that the rows have in the fit."""
    shares: np.ndarray
    """How much of the whole table each row stands for. They have a mean of 1."""
    left_out: np.ndarray
    """The part of each row's weight that leave-one-out takes away."""
    is_whole: bool
    """Whether it holds every row of the table."""
    optimism: float = 1.0
    """The factor by which errors on new rows exceed the leave-one-out errors on these."""

    @classmethod
    def of(cls, rows: Rows, targets: Targets, rng: np.random.Generator) -> "TrainingSample":
        count = int(np.clip(_MOST_VALUES // min(rows.n_columns, 4096), _FEWEST_ROWS, _ROWS))
        drawn, chances = targets.draw(count, rng)
        values, answers = rows.take(drawn), targets.values[drawn]
        weights = np.ones(len(drawn)) if targets.weights is None else targets.weights[drawn]
        parts = _in_unit_range(values), _in_unit_range(answers.reshape(len(drawn), -1))
        keys = _fingerprints(parts[0], seed=0) + _fingerprints(parts[1], seed=1)
        _, firsts, merged, copies = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        # Sorted before the shuffle, so that neither the rows' order nor the columns' matters.
        distances = _distances_from_mean(parts[0][firsts]) + _distances_from_mean(parts[1][firsts])
        order = np.argsort(distances.round(9), kind="stable")[rng.permutation(len(firsts))]
        weights, shares = (np.bincount(merged, x)[order] for x in (weights, weights / chances))
        # A few copies are left out together, or they would predict each other. Of many, only one
        # is, since new rows will repeat them too.
        left_out = np.where(copies > _MOST_COPIES_LEFT_OUT, 1 / copies, 1.0)[order]
        return cls(
            values[firsts[order]],
            Targets(answers[firsts[order]], weights, targets.n_classes),
            shares / shares.mean(),
            left_out,
            is_whole=bool(len(drawn) < count),
        )

    @property
    def n_rows(self) -> int:
        return len(self.shares)

    @property
    def weights(self) -> np.ndarray:
        assert self.targets.weights is not None
        return self.targets.weights

    @property
    def columns(self) -> np.ndarray:
        return target_columns(self.targets.values, self.targets.n_classes)


def _in_unit_range(rows: Array) -> Array:
    """With each column running from 0 to 1. Sparse rows stay as they are."""
    if sparse.issparse(rows):
        return rows
    rows = rows - rows.min(axis=0)
    return rows / np.maximum(rows.max(axis=0), 1e-300)


def _fingerprints(rows: Array, seed: int) -> np.ndarray:
    """A number for each row, which only equal rows share."""
    mixture = np.random.default_rng(seed).random(rows.shape[1])
    # BLAS may round equal rows differently, by their place in the array.
    return rows @ mixture if sparse.issparse(rows) else (rows * mixture).sum(axis=1)


def _distances_from_mean(rows: Array) -> np.ndarray:
    """From the origin, for sparse rows."""
    return np.sqrt(squared_norms(rows if sparse.issparse(rows) else rows - rows.mean(axis=0)))
