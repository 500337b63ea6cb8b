"""Ways to choose a given number of landmarks."""

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, squared_norms
from kernspace.core.basis import ROUNDING, Basis, checked_gram
from kernspace.core.kernels import Cosine, Kernel, lengths_or_one
from kernspace.core.kmeans import draw_by_weight, evenly_drawn_seeds, kmeans
from kernspace.core.row_source import RowSource

METHODS = ("kmeans", "pivoted", "forward", "ransac", "random")
_RANSAC_TRIALS = 10
_LARGEST_SAMPLE_VALUES = 2**23


def choose_basis(
    rows: RowSource, kernel: Kernel, count: int, rng: np.random.Generator, method: str = "kmeans"
) -> Basis:
    return Basis.of(kernel, choose_landmarks(rows, kernel, count, rng, method))


def choose_landmarks(
    rows: RowSource,
    kernel: Kernel,
    count: int,
    rng: np.random.Generator,
    method: str = "kmeans",
    start: Array | None = None,
    follows_density: bool = False,
) -> Array:
    """Up to `count` landmarks. k-means and pivoting go on from those in `start`.

    k-means seeds by distance, which serves rare rows. With `follows_density` most seeds are
    drawn evenly, which saves a quarter of the landmarks where hundreds are needed.
    """
    if count >= rows.n_rows:
        return rows.take(np.arange(rows.n_rows))
    if method == "random":
        return rows.sample(count, rng)
    affordable = max(3 * count, _LARGEST_SAMPLE_VALUES // min(rows.n_columns, 2048))
    # Clustering 20 rows a landmark can cost as much as a pass, above all when the rows are wide.
    cheap = rows.n_rows // 20 * (rows.n_columns + 120) // (rows.n_columns + 20)
    wanted = max(min(20 * count, cheap), 8 * count, 1000)
    sample = rows.sample(min(wanted, affordable), rng)
    if method == "kmeans" and kernel.takes_any_point:
        if isinstance(kernel, Cosine):  # only a row's direction matters to it
            lengths = lengths_or_one(sample)
            sample = sparse.diags_array(lengths.mean() / lengths).tocsr() @ sample
        if follows_density:
            n_new = count - (0 if start is None else start.shape[0])
            start = evenly_drawn_seeds(sample, n_new - n_new // 5, rng, start)
        steps = 2 + (follows_density and wanted < cheap)
        return kmeans(sample, count, rng, start, steps, rows.n_jobs)
    # The rest hold a sample x landmarks or sample x sample matrix.
    sample = sample[rng.permutation(sample.shape[0])[: max(3 * count, 2000)]]
    if method == "forward":
        return sample[_forward(checked_gram(kernel, sample), count)]
    if method == "ransac":
        return _ransac(kernel, sample, count, rng).landmarks
    return _pivoted(kernel, sample, count, rng, start).landmarks


def _pivoted(
    kernel: Kernel, sample: Array, count: int, rng: np.random.Generator, start: Array | None
) -> Basis:
    """Randomly pivoted Cholesky, a few rows at a time: draw by what the basis still misses."""
    basis = Basis.of(kernel, sample[:1] if start is None else start).pruned()
    coordinates = basis.coordinates(sample)
    while (known := basis.n_landmarks) < count:
        wanted = min(count - known, 1 + known // 4)
        drawn = draw_by_weight(basis.missed(sample, coordinates), wanted, rng)
        if len(drawn):
            basis, coordinates = basis.admit(sample[drawn], sample, coordinates, 100 * ROUNDING)
        if basis.n_landmarks == known:
            break
    return basis


def _forward(gram: np.ndarray, count: int) -> list[int]:
    """Greedily take the row whose new direction explains the most of the sample."""
    sizes = gram.diagonal()
    missed, overlap = sizes.copy(), squared_norms(gram)
    directions = np.zeros((count, len(gram)))
    chosen: list[int] = []
    for step in range(count):
        usable = missed > 1e-7 * np.abs(sizes)  # `overlap` has no digits left below this
        if not usable.any():
            break
        best = int(np.where(usable, overlap / np.where(usable, missed, 1), -np.inf).argmax())
        earlier = directions[:step]
        new = (gram[best] - earlier[:, best] @ earlier) / np.sqrt(missed[best])
        overlap += new * (new * (new @ new) - 2 * (gram @ new - (earlier @ new) @ earlier))
        missed -= new**2
        directions[step] = new
        chosen.append(best)
    return chosen or [0]


def _ransac(kernel: Kernel, sample: Array, count: int, rng: np.random.Generator) -> Basis:
    """The random subset, of several, that misses the least."""
    trials = (
        Basis.of(kernel, sample[rng.permutation(sample.shape[0])[:count]])
        for _ in range(_RANSAC_TRIALS)
    )
    return min(trials, key=lambda basis: basis.missed(sample, basis.coordinates(sample)).sum())
