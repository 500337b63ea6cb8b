"""The monitors that KernelMonitor is compared with. All get the same windows and smoothing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from kernspace import KernelMonitor
from kernspace.core.splits import contiguous_folds
from kernspace.exceptions import KernspaceWarning


def linear_t2_and_spe(windows):
    pca = PCA(0.9).fit(windows)

    def statistics(new):
        scores = pca.transform(new)
        spe = np.square(new - pca.inverse_transform(scores)).sum(axis=1)
        return np.column_stack([(scores**2 / pca.explained_variance_).sum(axis=1), spe + 1e-9])

    return statistics


def mahalanobis(windows):
    pca = PCA().fit(windows)
    variances = pca.explained_variance_.clip(1e-8)
    return lambda new: (pca.transform(new) ** 2 / variances).sum(axis=1, keepdims=True)


def nearest_neighbours(windows):
    index = NearestNeighbors(n_neighbors=5).fit(windows)
    return lambda new: np.square(index.kneighbors(new)[0]).mean(axis=1, keepdims=True)


PEERS = {
    "PCA": linear_t2_and_spe,
    "full-rank linear": mahalanobis,
    "5 nearest neighbours": nearest_neighbours,
}
DESCRIPTION = """The peers get the same lags, smoothed past and smoothing as we do, on standardised
columns, and limits from five held-out blocks. PCA has a T2 and an SPE, and keeps 90% of the
variance. They take no gaps, so each is filled with the reading before it."""
QUIET_ROWS = 20


@dataclass
class Peer:
    """`learn` takes training windows, and gives a function from windows to their statistics."""

    learn: Callable
    lags: int = 0
    smoothing: float = 0.0

    def fit(self, X):
        self.plan = KernelMonitor(lags=self.lags, smoothing=self.smoothing)._plan()
        self.scaler = StandardScaler().fit(np.asarray(X, float))
        windows = self._windows(X)[self.plan.n_opening_rows :]
        self.statistics = self.learn(windows)
        folds = contiguous_folds(len(windows), 5, self.lags)
        normal = np.vstack([self.learn(windows[rest])(windows[block]) for rest, block in folds])
        self.usual = np.median(normal, axis=0)
        self.normal = self.plan.smoothed(normal, self.usual)
        return self

    def ratios(self, X, rate=0.01):
        """Each row's largest statistic, as a multiple of its limit."""
        statistics = self.statistics(self._windows(X))
        statistics[: self.plan.n_opening_rows] = self.usual
        return (self.plan.smoothed(statistics, self.usual) / self._limits(rate)).max(axis=1)

    def _limits(self, rate):
        """Each statistic passes its limit equally often, and some statistic does so at `rate`."""

        def limits(share):
            return np.quantile(self.normal, 1 - share, axis=0)

        def surplus(share):
            return (self.normal > limits(share)).any(axis=1).mean() - rate

        return limits(brentq(surplus, 0, 0.5, xtol=1e-5))

    def _windows(self, X):
        rows = pd.DataFrame(self.scaler.transform(np.asarray(X, float))).ffill().fillna(0)
        unbounded = np.array([[-np.inf], [np.inf]])
        return np.nan_to_num(self.plan.windows(rows.to_numpy(), None, unbounded)[0])


def monitors(X, **settings):
    """By name, functions from a run to each row's largest statistic over its limit."""
    ours = KernelMonitor(**settings).fit(X)
    peers = {name: Peer(learn, **settings).fit(X).ratios for name, learn in PEERS.items()}
    return {"kernspace": lambda run: ours.statistics(run).ratio} | peers


def openings(ratios):
    """Where a peer's events open: each is a run of alarms, joined across short quiet spells."""
    alarms = np.flatnonzero(ratios > 1)
    return alarms[np.diff(alarms, prepend=-np.inf) > QUIET_ROWS]


def quiet(make_table):
    """Real plants draw warnings, which would break up the printed tables."""

    @wraps(make_table)
    def without_warnings(data):
        with warnings.catch_warnings(action="ignore", category=KernspaceWarning):
            return make_table(data)

    return without_warnings
