"""Removing white noise of a known size from rows, with a kernel subspace and a linear one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernspace.core.arrays import at_least, squared_norms
from kernspace.core.kernels import LocalKernel
from kernspace.core.preimage import pre_images
from kernspace.core.splits import even_spans
from kernspace.core.subspace import Subspace
from kernspace.core.threads import parallel_map
from kernspace.denoising.linear_model import LinearModel

_SEARCH_STEPS = 2  # from the linear estimate; further steps only sharpen the noise that is left
_BLOCK_VALUES = 2**17
_UNCHANGED = np.array([0.0, 1.0, 0.0])


@dataclass(frozen=True, eq=False)
class ValueBounds:
    """The limits that a column cannot pass, such as black and white; infinite if it has none."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "ValueBounds":
        """A column's extreme is a bound if many rows have exactly that value."""
        low, high = rows.min(axis=0), rows.max(axis=0)
        pile = min(max(3, len(rows) // 100), len(rows))
        return cls(
            np.where((rows == low).sum(axis=0) >= pile, low, -np.inf),
            np.where((rows == high).sum(axis=0) >= pile, high, np.inf),
        )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(rows, self.low), self.high)


class BlendParts(NamedTuple):
    """What a blend is made of."""

    pre_images: np.ndarray
    offsets: np.ndarray
    """From the pre-images to the linear estimates, to the rows as they came, and to the mean."""


@dataclass(frozen=True, eq=False)
class Cleaner:
    linear: LinearModel
    bounds: ValueBounds
    subspace: Subspace
    """Uncentred: noise then scales all of a row's scores alike, which moves no pre-image."""
    threshold: float
    """Times the noise's variance: the variance at which a component's gain reaches zero."""
    levels: np.ndarray
    """The sizes of noise at which it was tried, ascending."""
    blends: np.ndarray
    """Levels x 3: the share of each of the offsets in `BlendParts`."""

    def __call__(
        self, rows: np.ndarray, noise: np.ndarray | float, n_jobs: int | None = 1
    ) -> np.ndarray:
        """The clean rows. `noise` is the standard deviation: one number, or one for each row."""
        noise = np.broadcast_to(noise, len(rows))
        levels = np.concatenate([[0.0], self.levels]) ** 2
        blends = np.vstack([_UNCHANGED, self.blends]).T
        shares = np.stack([np.interp(noise**2, levels, blend) for blend in blends])
        pre_image, offsets = self.blend_parts(rows, noise, n_jobs)
        return self.bounds(pre_image + np.einsum("kn,knd->nd", shares, offsets))

    def blend_parts(self, rows: np.ndarray, noise: np.ndarray, n_jobs: int | None) -> BlendParts:
        linear = self.bounds(self.linear.estimate(rows, noise[:, None]))
        count = int(np.count_nonzero(self.gains(noise.min())))
        subspace = self.subspace.resized(count)  # the others have no gain in any row

        def search(span: slice) -> np.ndarray:
            scores = subspace.scores(rows[span]) * self.gains(noise[span, None], count)
            if isinstance(subspace.kernel, LocalKernel):  # every row's image has length 1
                scores /= at_least(np.sqrt(squared_norms(scores)), 1e-300)[:, None]
            return pre_images(subspace, scores, linear[span], _SEARCH_STEPS).rows

        spans = even_spans(len(rows), max(_BLOCK_VALUES // subspace.n_landmarks, 1))
        found = self.bounds(np.vstack(parallel_map(search, spans, n_jobs)))
        return BlendParts(found, np.stack([linear - found, rows - found, self.linear.mean - found]))

    def gains(self, noise: np.ndarray | float, count: int | None = None) -> np.ndarray:
        """The share of each leading component that is kept. The first is never lost."""
        variances = self.subspace.variances
        floor = np.minimum(self.threshold * np.square(noise), variances.max(initial=0.0) / 2)
        return at_least(1 - floor / variances[:count], 0.0)


def within_noise(moves: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Shorten each move to what noise could account for, so that a rare row stays itself."""
    reach = noise * (moves.shape[1] ** 0.5 + 3)
    lengths = at_least(np.sqrt(squared_norms(moves)), np.finfo(moves.dtype).tiny)
    return moves * (np.minimum(reach, lengths) / lengths)[:, None]
