"""The diffusion kernel, which ties each row to its few nearest landmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, to_device_of, to_host
from kernspace.core.kernels import Kernel
from kernspace.core.neighbours import NeighbourSearch, neighbour_search

_NEIGHBOURS = 3


@dataclass(frozen=True)
class Diffusion(Kernel):
    """k(x, y) = z(x)' M^-1 z(y), where z(x) is x's weight on each landmark.

    The weights are those of the three nearest landmarks. They fall with the squared distance, to
    0 at that of the fourth, and sum to 1. M comes from the training rows (see
    `batch.eigenmap`) and is part of a model's coefficients, so a block is z(x) itself.
    """

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return self.against(landmarks)(rows)

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        return partial(_weights, neighbour_search(to_host(landmarks)), landmarks.shape[0])

    def diagonal(self, rows: Array) -> Array:
        raise ValueError(
            'kernel="diffusion" has no reconstruction error: it places every row among the '
            'training rows, however far off it is. Use kernel="rbf" to find unusual rows.'
        )

    def gradient(self, rows: Array, landmarks: Array, weights: Array) -> Array:
        raise ValueError(
            'kernel="diffusion" has no sensitivity: its scores change in small steps from '
            "landmark to landmark. Colour `plot.scores` by a column to see how they follow it."
        )


def _weights(search: NeighbourSearch, n_landmarks: int, rows: Array) -> Array:
    """z(x) for each row, shape (rows, landmarks): sparse on the host, and dense on a device."""
    nearest, distances = search(to_host(rows), min(_NEIGHBOURS + 1, n_landmarks))
    count = max(nearest.shape[1] - 1, 1)
    weights = distances[:, -1:] - distances[:, :count]
    weights[weights[:, 0] == 0] = 1  # all are equally near
    weights /= (weights @ np.ones(count))[:, None]
    entries = weights.ravel(), nearest[:, :count].ravel(), np.arange(0, weights.size + 1, count)
    return to_device_of(sparse.csr_array(entries, shape=(len(weights), n_landmarks)), rows)
