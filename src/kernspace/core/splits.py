"""Held-out splits."""

from collections.abc import Iterator

import numpy as np


def contiguous_folds(
    n_rows: int, n_folds: int, gap: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(training, held-out) indices for rows in time order, with `gap` rows left out between."""
    indices = np.arange(n_rows)
    for held_out in np.array_split(indices, min(n_folds, n_rows)):
        apart = (indices < held_out[0] - gap) | (indices > held_out[-1] + gap)
        yield indices[apart], held_out


def random_split(
    n_rows: int, n_held_out: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(training, held-out) indices, each in order."""
    held_out = np.zeros(n_rows, dtype=bool)
    held_out[rng.choice(n_rows, n_held_out, replace=False)] = True
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)
