"""Kernel PCA with the diffusion kernel, which is a Laplacian eigenmap of the landmarks.

With z(x) a row's weights on the landmarks, one pass sums S, the mean of z(x) z(x)'. It is the
graph in which two landmarks are linked by the rows that they share. The components solve

    S v = variance M v,    M = diag(S 1) + a small multiple of T,

and a row's score is z(x)'v. T is the Laplacian of the landmarks' shortest spanning tree. Without
it, every stray group of a few rows would be cut off from the graph and take a component.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from kernspace.batch.solver import BatchFit, given_landmarks
from kernspace.core.arrays import Array, to_host
from kernspace.core.basis import Expansion
from kernspace.core.kmeans import group_means
from kernspace.core.memory import require_room
from kernspace.core.neighbours import neighbour_search, spanning_tree
from kernspace.core.notices import with_wanted_columns
from kernspace.core.recipe import KernelRecipe
from kernspace.core.subspace import Subspace, largest_entries
from kernspace.core.threads import serial_blas
from kernspace.rows.blocks import Rows

_FEWEST_AUTO_LANDMARKS, _MOST_AUTO_LANDMARKS = 12, 2000
_ROWS_PER_LANDMARK = 3
_KMEANS_STEPS = 2
_LARGEST_SAMPLE_VALUES = 2**23
_TREE_WEIGHT = 0.1  # of each link, as a share of the rows that an average landmark holds
_SHIFT = 1 + 1e-7  # just above the largest eigenvalue, which is 1
_MOST_SPARSE_LINKS = 40  # per landmark; with more, a sparse factorisation fills in
_PROBES = 128  # random vectors from which the total variance is estimated
_SMALLEST_VARIANCE = 1e-12  # any less is rounding


@dataclass(frozen=True, eq=False)
class EigenmapPlan:
    recipe: KernelRecipe
    n_components: int
    n_landmarks: int | None
    landmarks: str | Array
    """A method ("kmeans" or "random"), row numbers, or rows."""
    seed: int

    def fit(self, rows: Rows) -> BatchFit:
        scaler, kernel = self.recipe.fit(rows)
        rows = rows.scaled(scaler)
        graph = Expansion(kernel, self._landmarks(rows))
        links = rows.reduce(partial(_summed_links, graph), width=32)
        weight = float(rows.n_rows if rows.weights is None else rows.weights.sum())
        with serial_blas:
            subspace = _eigenmap(graph, links / weight, self.n_components)
        subspace = with_wanted_columns(subspace, self.n_components, weight)
        return BatchFit(scaler, subspace, "subset", rows.n_rows, weight)

    def _landmarks(self, rows: Rows) -> Array:
        """Drawn evenly from the distinct rows: seeding by distance would favour the outliers."""
        if not isinstance(self.landmarks, str):
            return given_landmarks(self.landmarks, rows)
        fewest = max(_FEWEST_AUTO_LANDMARKS, 2 * self.n_components)
        most = min(self.n_landmarks or max(_MOST_AUTO_LANDMARKS, fewest), rows.n_rows)
        require_room(most, 3, "landmarks", "Use fewer.")
        affordable = max(_ROWS_PER_LANDMARK * most, _LARGEST_SAMPLE_VALUES // rows.n_columns)
        rng = np.random.default_rng(self.seed)
        sample = _distinct(rows.sample(min(10 * most, affordable), rng))
        count = self.n_landmarks or min(max(sample.shape[0] // _ROWS_PER_LANDMARK, fewest), most)
        # A fresh generator, so that the choice does not depend on how the sample was drawn.
        landmarks = sample[np.random.default_rng(self.seed).permutation(sample.shape[0])[:count]]
        for _ in range(_KMEANS_STEPS if self.landmarks == "kmeans" else 0):
            nearest, _ = neighbour_search(landmarks)(sample, 1)
            landmarks = group_means(sample, nearest[:, 0])
        return landmarks


def _distinct(rows: Array) -> Array:
    """Each row once, sorted along a random direction. Unlike `np.unique`, it takes sparse rows."""
    keys = (rows * np.random.default_rng(0).standard_normal(rows.shape[1])).sum(axis=1)
    return rows[np.unique(keys, return_index=True)[1]]


def _summed_links(graph: Expansion, block: Array, weights: np.ndarray | None) -> sparse.csr_array:
    """The sum of z(x) z(x)' over a block."""
    z = graph.similarities(to_host(block))
    return z.T @ (z if weights is None else sparse.diags_array(weights) @ z)


def _eigenmap(graph: Expansion, links: sparse.csr_array, count: int) -> Subspace:
    """The leading `count` components, from the graph S."""
    shares, tree = links.sum(axis=1), spanning_tree(graph.landmarks)
    laplacian = sparse.diags_array(tree.sum(axis=1)) - tree
    metric = sparse.diags_array(shares) + _TREE_WEIGHT / graph.n_landmarks * laplacian
    # The first eigenvector is constant. The others are orthogonal to it, and so have mean 0.
    values, vectors = _leading_pairs(links, metric, count + 1)
    kept = 1 + np.flatnonzero(values[1:] > _SMALLEST_VARIANCE)
    subspace = Subspace(
        graph.kernel,
        graph.landmarks,
        coefficients=vectors[:, kept],
        mean=shares,
        mean_scores=shares @ vectors[:, kept],
        mean_norm=1.0,
        variances=values[kept],
        total_variance=max(_trace(links, metric) - 1, float(values[kept].sum())),
    )
    return subspace.signed(largest_entries(subspace.coefficients))


def _leading_pairs(
    links: sparse.csr_array, metric: sparse.csr_array, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` solutions of S v = value M v, largest first, with v'Mv = 1."""
    size = links.shape[0]
    if size < 100 + 5 * count:
        values, vectors = linalg.eigh(links.toarray(), metric.toarray())
    else:  # the leading values crowd just below 1, and inversion spreads them out
        solve = _solver_for(_SHIFT * metric - links)
        inverse = LinearOperator(links.shape, lambda x: -solve(x), dtype=np.float64)
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = eigsh(links, count, metric, _SHIFT, v0=start, tol=1e-10, OPinv=inverse)
    order = np.argsort(-values)[:count]
    return values[order], vectors[:, order]


def _trace(links: sparse.csr_array, metric: sparse.csr_array) -> float:
    """The trace of M^-1 S, by Hutchinson's estimate. It is exact up to `_PROBES` landmarks."""
    size = links.shape[0]
    probes = np.zeros((size, _PROBES))
    signs = np.random.default_rng(0).choice([-1, 1], size)
    probes[np.arange(size), np.arange(size) % _PROBES] = signs
    return float(np.sum(probes * _solver_for(metric)(links @ probes)))


def _solver_for(matrix: sparse.csr_array) -> Callable[[np.ndarray], np.ndarray]:
    """b -> x with matrix @ x = b, for a positive definite matrix."""
    if matrix.nnz < _MOST_SPARSE_LINKS * matrix.shape[0]:
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve
    factor = linalg.cho_factor(matrix.toarray(order="F"), overwrite_a=True, check_finite=False)
    return partial(linalg.cho_solve, factor, check_finite=False)
