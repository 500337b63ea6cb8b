"""The tables on which kernel PCA is timed, and the strongest peer that scikit-learn offers."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem

from benchmarks import datasets
from kernspace import KernelPCA

RANK = 10
TUNING = ("patches", "USPS", "letter", "shuttle")
HELD_OUT = ("housing", "servers", "turbofan", "gas sensors")
TOLERANCE = 0.001
"""The peer matches our accuracy if it captures this share less variance."""

_BUDGETS = np.unique(np.round(8 * 1.15 ** np.arange(47)).astype(int)).tolist()
_SEARCH_ROWS = 20_000


@dataclass
class NystroemPCA:
    """Nystroem features and then PCA, on k-means landmarks or on random ones."""

    rank: int
    n_landmarks: int
    kernel: str
    gamma: float | None
    uses_kmeans: bool = True

    def landmarks(self, X):
        rng, count = np.random.default_rng(0), self.n_landmarks
        size = min(20 * count if self.uses_kmeans else count, X.shape[0])
        sample = X[rng.choice(X.shape[0], size, replace=False)]
        if not self.uses_kmeans:
            return sample
        kmeans = KMeans(count, n_init=1, init="random", max_iter=5, random_state=0)
        return kmeans.fit(sample).cluster_centers_

    def fit(self, X):
        X = X.astype(np.float32, copy=False)
        self.features = Nystroem(self.kernel, gamma=self.gamma, n_components=self.n_landmarks)
        self.features.fit(self.landmarks(X))
        self.pca = PCA(self.rank, svd_solver="covariance_eigh", copy=False)
        self.pca.fit(self.features.transform(X))
        return self

    def transform(self, X):
        return self.pca.transform(self.features.transform(X.astype(np.float32, copy=False)))


def captured(model, X):
    return float(model.transform(X).var(axis=0, dtype=np.float64).sum())


def matching_peer(ours, X, uses_kmeans=True):
    """The peer with the fewest landmarks, in steps of 15%, that matches the fitted model.

    To keep the search short, both sides' landmarks are judged by a fit on the same few rows.
    """
    rank, kernel, gamma = ours.n_components, ours.kernel, ours.gamma_

    def quality(landmarks):
        model = KernelPCA(rank, kernel=kernel, gamma=gamma, landmarks=landmarks)
        return model.fit(X[:_SEARCH_ROWS]).explained_variance_.sum()

    def is_enough(count):
        return quality(NystroemPCA(rank, count, kernel, gamma, uses_kmeans).landmarks(X)) >= goal

    goal = (1 - TOLERANCE) * quality(ours.landmarks_)
    budgets = [count for count in _BUDGETS if rank < count <= X.shape[0]]
    low, high = 0, min(bisect_left(budgets, ours.landmarks_.shape[0]), len(budgets) - 1)
    while high < len(budgets) - 1 and not is_enough(budgets[high]):
        low, high = high + 1, min(high + 4, len(budgets) - 1)
    count = budgets[bisect_left(budgets, True, low, high, key=is_enough)]
    return NystroemPCA(rank, count, kernel, gamma, uses_kmeans)


@dataclass
class Problem:
    X: np.ndarray

    @cached_property
    def gamma(self):
        return float(1 / (2 * self.X.var(axis=0).sum()))


@cache
def problem(data, name, n_rows=200_000):
    rng, source = np.random.default_rng(0), _source(data, name)
    return Problem(datasets.tiled(source, n_rows, rng))


def _source(data, name):
    if name == "patches":
        return datasets.photo_patches()
    if name == "USPS":
        return np.vstack([datasets.usps(data, part)[0] for part in ("train", "test")])
    if name == "letter":
        return datasets.letter(data)[0]
    path, left_out = {
        "shuttle": ("shuttle/shuttle.csv.gz", ["label"]),
        "housing": ("tables/housing.csv.gz", ["target"]),
        "servers": ("servers/smd-2-1.parquet", ["part", "fault"]),
        "turbofan": ("turbofan/fd001.csv.gz", ["unit", "cycle"]),
        "gas sensors": ("gas_drift/gas_drift.csv.gz", ["batch", "label"]),
    }[name]
    table = (pd.read_parquet if path.endswith("parquet") else pd.read_csv)(data / path)
    table = table.drop(columns=left_out).select_dtypes("number").dropna()
    X = np.ascontiguousarray(table.loc[:, table.nunique() > 1], float)
    return datasets.standardized(X)
