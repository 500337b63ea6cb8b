"""Which landmarks lie nearest to a row, and to one another. All of it runs in host memory."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, dense, squared_norms
from kernspace.core.distances import Products

NeighbourSearch = Callable[[Array, int], tuple[np.ndarray, np.ndarray]]
"""(rows, count) -> the numbers of each row's nearest landmarks, nearest first, and their squared
distances up to a constant for each row. Both have shape (rows, count)."""

_WIDEST_TREE = 8  # with more columns, a k-d tree is slower than a matrix product
_BLOCK_VALUES = 2**18  # 2 MB, which stays in cache while it is searched several times


def neighbour_search(landmarks: Array) -> NeighbourSearch:
    if landmarks.shape[1] <= _WIDEST_TREE:
        return _TreeSearch(dense(landmarks))
    return _ProductSearch(landmarks)


class _TreeSearch:
    def __init__(self, landmarks: np.ndarray) -> None:
        from scipy.spatial import KDTree  # slow to import, and seldom needed

        self.tree = KDTree(landmarks, balanced_tree=False)
        # Seen from farther away than this, the landmarks' distances differ only by rounding.
        margin = 1e6 * np.max(self.tree.maxes - self.tree.mins)
        self.bounds = self.tree.mins - margin, self.tree.maxes + margin

    def __call__(self, rows: Array, count: int) -> tuple[np.ndarray, np.ndarray]:
        distances, nearest = self.tree.query(dense(rows).clip(*self.bounds), range(1, count + 1))
        return nearest, distances**2


class _ProductSearch:
    """Ranks the landmarks y by |y|^2 - 2 x'y, about their median so that it does not cancel."""

    def __init__(self, landmarks: Array) -> None:
        self.is_sparse = sparse.issparse(landmarks)
        if self.is_sparse:
            self.norms, self.products = squared_norms(landmarks), Products(-2 * landmarks)
        else:
            self.centre = np.median(landmarks[:: 1 + len(landmarks) // 32], axis=0)
            self.norms = squared_norms(landmarks - self.centre)
            self.factors = np.vstack([-2 * (landmarks - self.centre).T, self.norms])

    def distances(self, rows: Array) -> np.ndarray:
        """|x - y|^2 for every pair, less a constant for each row x, laid out row by row."""
        if self.is_sparse:
            return np.add(self.products(rows), self.norms, order="C")
        return np.column_stack([dense(rows) - self.centre, np.ones(rows.shape[0])]) @ self.factors

    def __call__(self, rows: Array, count: int) -> tuple[np.ndarray, np.ndarray]:
        shape = rows.shape[0], count
        nearest, distances = np.empty(shape, dtype=np.intp), np.empty(shape)
        size = max(_BLOCK_VALUES // len(self.norms), min(rows.shape[1], 256))
        for start in range(0, shape[0], size):
            span = slice(start, start + size)
            block = self.distances(rows[span])
            each_row = np.arange(len(block))
            for rank in range(count):  # for so few, several times faster than argpartition
                nearest[span, rank] = found = block.argmin(axis=1)
                distances[span, rank] = block[each_row, found]
                block[each_row, found] = np.inf
        return nearest, distances


def spanning_tree(points: Array) -> sparse.csr_array:
    """The symmetric adjacency matrix of the shortest tree that joins the points.

    This is Prim's algorithm. SciPy's would sort all pairs, and skip those at distance 0.
    """
    search, count = _ProductSearch(points), points.shape[0]
    distances = search.distances(points)
    parents, to_tree = np.zeros(count, dtype=np.intp), np.full(count, np.inf)
    is_outside, newest = np.ones(count, dtype=bool), 0
    for _ in range(count - 1):
        is_outside[newest], to_tree[newest] = False, np.inf
        to_newest = distances[newest] + search.norms[newest]
        is_nearer = is_outside & (to_newest < to_tree)
        to_tree[is_nearer], parents[is_nearer] = to_newest[is_nearer], newest
        newest = int(to_tree.argmin())
    links = np.ones(count - 1), (np.arange(1, count), parents[1:])
    one_way = sparse.csr_array(links, shape=(count, count))
    return one_way + one_way.T
