"""Splitting rows into blocks, folds and held-out sets."""

from collections.abc import Iterator

import numpy as np


def even_spans(length: int, longest: int) -> list[slice]:
    """Consecutive slices of nearly equal length that cover range(length)."""
    count = -(-length // longest)
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]


def contiguous_folds(
    n_rows: int, n_folds: int, gap: int = 0, blocks_per_fold: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(training, held-out) indices for rows in time order, with `gap` rows left out between.

    The rows are cut into blocks, which are dealt out to the folds in turn.
    """
    n_folds = min(n_folds, n_rows)
    blocks = np.array_split(np.arange(n_rows), min(n_folds * blocks_per_fold, n_rows))
    for fold in range(n_folds):
        apart = np.ones(n_rows, dtype=bool)
        for block in blocks[fold::n_folds]:
            apart[max(block[0] - gap, 0) : block[-1] + gap + 1] = False
        yield np.flatnonzero(apart), np.concatenate(blocks[fold::n_folds])


def random_split(
    n_rows: int, n_held_out: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(training, held-out) indices, each in order."""
    held_out = np.zeros(n_rows, dtype=bool)
    held_out[rng.choice(n_rows, n_held_out, replace=False)] = True
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)
