"""The monitors that KernelMonitor is compared with. All get the same lags and smoothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler

from kernspace.core.lags import lag_windows
from kernspace.core.splits import contiguous_folds
from kernspace.monitoring.limits import joint_limits


def linear_t2_and_spe(windows):
    pca = PCA(0.9).fit(windows)

    def statistics(new):
        scores = pca.transform(new)
        spe = np.square(new - pca.inverse_transform(scores)).sum(axis=1)
        t2 = (scores**2 / pca.explained_variance_).sum(axis=1)
        return np.column_stack([t2, spe] if pca.n_components_ < new.shape[1] else [t2])

    return statistics, None


def mahalanobis(windows):
    pca = PCA(whiten=True).fit(windows)
    return lambda new: np.square(pca.transform(new)).sum(axis=1, keepdims=True), None


def pyod_kpca(windows):
    from pyod.models.kpca import KPCA

    count = min(len(windows), 1000)
    model = KPCA(n_components=60, sampling=count < len(windows), subset_size=count, random_state=0)
    model.fit(windows)
    return lambda new: model.decision_function(new)[:, None], model.decision_scores_[:, None]


def isolation_forest(windows):
    model = IsolationForest(random_state=0).fit(windows)
    return lambda new: -model.score_samples(new)[:, None], -model.score_samples(windows)[:, None]


PEERS = {
    "linear T2/SPE": linear_t2_and_spe,
    "linear, all components": mahalanobis,
    "pyod KPCA": pyod_kpca,
    "IsolationForest": isolation_forest,
}
DESCRIPTION = """The peers see standardised columns. The linear T2/SPE monitor keeps 90% of the
variance, and its twin all of it; both get limits from ten held-out blocks. pyod's KPCA (60
components, its own width, at most 1,000 sampled rows) and IsolationForest set theirs from the
training scores, as those libraries do."""


@dataclass
class Peer:
    """`learn` gives a scoring function, and the training scores if limits come from those."""

    learn: Callable
    lags: int = 0
    smoothing: float = 0.0

    def fit(self, X):
        self.scaler = StandardScaler().fit(np.asarray(X))
        windows = self._windows(X)
        self.statistics, normal = self.learn(windows)
        if normal is None:
            folds = contiguous_folds(len(windows), 10, self.lags)
            parts = [self.learn(windows[rest])[0](windows[held_out]) for rest, held_out in folds]
            normal = np.vstack([part[:, : min(x.shape[1] for x in parts)] for part in parts])
        self.usual = np.median(normal, axis=0)
        self.normal = self._smoothed(normal)
        return self

    def ratios(self, X, rate=0.01):
        """Each row's largest statistic, as a multiple of its limit; a row for each rate."""
        count = len(self.usual)
        statistics = self.statistics(self._windows(X))[:, :count]
        statistics = np.vstack([np.tile(self.usual, (self.lags, 1)), statistics])
        limits = [joint_limits(self.normal, x, np.full(count, 1 / count)) for x in np.ravel(rate)]
        return (self._smoothed(statistics) / np.array(limits)[:, None]).max(axis=2).squeeze()

    def _windows(self, X):
        return lag_windows(self.scaler.transform(np.asarray(X)), self.lags)[0][self.lags :]

    def _smoothed(self, values):
        kept = self.smoothing
        return lfilter([1 - kept], [1, -kept], values, axis=0, zi=kept * self.usual[None])[0]
