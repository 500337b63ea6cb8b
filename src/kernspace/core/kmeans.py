"""A quick, rough k-means: landmarks need to be well spread, not converged."""

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, shifted, slice_rows, squared_norms, stack
from kernspace.core.distances import Products, typical_row
from kernspace.core.splits import even_spans
from kernspace.core.threads import parallel_map

_SEEDING_ROUNDS = 5
_BLOCK_VALUES = 2**17


def kmeans(
    sample: Array,
    count: int,
    rng: np.random.Generator,
    start: Array | None = None,
    steps: int = 2,
    n_jobs: int | None = 1,
) -> Array:
    """Up to `count` centres, of which the first continue from `start`."""
    finder = _NearestFinder(sample, n_jobs)
    centres = sample[rng.integers(sample.shape[0], size=1)] if start is None else start
    n_kept = 0 if start is None else start.shape[0]
    nearest, distances = finder(centres)
    for rounds_left in range(_SEEDING_ROUNDS, 0, -1):
        # Drawing by squared distance is what gives rare clusters a centre.
        known = centres.shape[0]
        seeds = draw_by_weight(distances, -((known - count) // rounds_left), rng)
        if not len(seeds):
            break
        other, other_distances = finder(sample[seeds])
        nearest = np.where(other_distances < distances, known + other, nearest)
        distances = np.minimum(distances, other_distances)
        distances[seeds] = 0
        centres = stack(centres, sample[seeds])
    for _ in range(steps - 1):
        nearest, _ = finder(centres := _recentred(centres[:n_kept], sample, nearest))
    return _recentred(centres[:n_kept], sample, nearest)


def _recentred(kept: Array, sample: Array, nearest: np.ndarray) -> Array:
    """The mean of each group. The first centres are `kept` even if this sample gives them none."""
    unused = np.setdiff1d(np.arange(kept.shape[0]), nearest)
    if not len(unused):
        return group_means(sample, nearest)
    return group_means(stack(sample, kept[unused]), np.concatenate([nearest, unused]))


def evenly_drawn_seeds(
    sample: Array, count: int, rng: np.random.Generator, start: Array | None
) -> Array:
    """`start` and up to `count` distinct rows, drawn with equal chances, as seeds for `kmeans`."""
    rows = sample[rng.permutation(sample.shape[0])[:count]]
    rows = rows if start is None else stack(start, rows)
    n_known = 0 if start is None else start.shape[0]
    _, firsts = np.unique(rows @ rng.standard_normal(rows.shape[1]), return_index=True)
    return rows[np.union1d(firsts, np.arange(n_known))]


def draw_by_weight(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` distinct indices, with chances in proportion to the weights."""
    count = min(count, int(np.count_nonzero(weights > 0)))
    if count <= 0:
        return np.empty(0, dtype=int)
    keys = weights / rng.standard_exponential(len(weights))
    return np.argpartition(keys, -count)[-count:]


def group_means(rows: Array, groups: np.ndarray) -> Array:
    """The mean row of each group that has any."""
    sizes = np.bincount(groups)
    sizes = sizes[sizes > 0]
    members = np.argsort(groups, kind="stable")
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    averaging = sparse.csr_array(
        (np.repeat(1 / sizes, sizes), members, bounds), shape=(len(sizes), len(groups))
    )
    return averaging @ rows


def neighbourhood_means(rows: np.ndarray, centres: np.ndarray, size: int) -> np.ndarray:
    """For each centre, the mean of the `size` rows nearest to it."""
    origin = centres[0]
    centred = rows - origin
    closeness = (centres - origin) @ centred.T - squared_norms(centred) / 2
    bars = np.partition(closeness, -size, axis=1)[:, -size, None]
    members = (closeness >= bars).astype(np.float64)
    return origin + members @ centred / members.sum(axis=1, keepdims=True)


class _NearestFinder:
    """centres -> each sample row's nearest centre and squared distance, in single precision."""

    def __init__(self, sample: Array, n_jobs: int | None) -> None:
        self.n_jobs = n_jobs
        self.origin = typical_row(sample) if sparse.issparse(sample) else sample[len(sample) // 2]
        centred = shifted(sample, self.origin)
        norms = squared_norms(centred)
        self.unit = float(np.sqrt(norms.max())) or 1.0
        self.rows = self._single(centred)
        self.norms = norms / self.unit**2

    def _single(self, centred: Array) -> Array:
        return (centred * (1 / self.unit)).astype(np.float32)

    def __call__(self, centres: Array) -> tuple[np.ndarray, np.ndarray]:
        centres = self._single(shifted(centres, self.origin))
        halves = squared_norms(centres) / 2
        # Row by row in memory, which is the order that argmax reads.
        with_centres = Products(centres) if sparse.issparse(centres) else lambda x: x @ centres.T

        def nearest_to(span: slice) -> tuple[np.ndarray, np.ndarray]:
            block = with_centres(slice_rows(self.rows, span))
            block -= halves
            nearest = block.argmax(axis=1)
            return nearest, block[np.arange(len(block)), nearest]

        spans = even_spans(len(self.norms), max(1, _BLOCK_VALUES // centres.shape[0]))
        found = parallel_map(nearest_to, spans, self.n_jobs if len(spans) > 1 else 1)
        nearest, closeness = map(np.concatenate, zip(*found, strict=True))
        distances = self.norms - 2 * closeness
        distances[distances < 1e-6 * self.norms] = 0  # rounding, which would seed a centre twice
        return nearest, distances
