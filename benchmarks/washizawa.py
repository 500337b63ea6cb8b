"""The experiments of Washizawa (2012), at the paper's settings."""

from copy import copy
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks import datasets
from benchmarks.noisy import nonlinear_series
from kernspace import KHA, KernelPCA, StreamingKernelPCA, SubKHA

PERIOD = 25_000
PAPER_RATE = 10**-0.6
SETTLED = 2048  # the first rows of the parabola, which are not counted
_BLOCK = 32  # SubKHA's own at the parabola's forgetting, so `overlaps_` is the judging model's


class Static:
    """A table, and each learner as the paper sets it for that table."""

    def __init__(self, X, rank, gamma, rate, alpha, n_epochs):
        self.X, self.rank, self.gamma = X, rank, gamma
        self.rate, self.alpha, self.n_epochs = rate, alpha, n_epochs

    def in_order(self):
        return np.tile(self.X, (self.n_epochs, 1))

    def subkha(self, n_landmarks, center=True):
        return SubKHA(
            self.rank,
            n_landmarks=n_landmarks,
            learning_rate=self.rate,
            forgetting=0.9999,
            alpha=self.alpha,
            n_epochs=self.n_epochs,
            gamma=self.gamma,
            center=center,
        )

    def kha(self):
        options = {"learning_rate": self.rate, "n_epochs": self.n_epochs, "shuffle": False}
        return KHA(self.rank, gamma=self.gamma, **options)

    def streaming(self, n_landmarks, center=True):
        options = {"n_landmarks": n_landmarks, "gamma": self.gamma, "center": center}
        return StreamingKernelPCA(self.rank, **options)

    def batch(self, center=True):
        """As good as exact: its basis spans either table to several digits."""
        return KernelPCA(self.rank, n_landmarks=400, gamma=self.gamma, center=center)

    def shuffled(self):
        """All epochs, each in an order of its own."""
        rng = np.random.default_rng(0)
        return np.vstack([rng.permutation(self.X) for _ in range(self.n_epochs)])

    def error(self, model):
        """The paper's (39): the reconstruction error, summed over the table."""
        return model.reconstruction_error(self.X).sum()

    def error_as_it_stands(self, model):
        return self.error(model) + surcharge(model.overlaps_, model.transform(self.X)).sum()


def surcharge(overlaps, scores):
    """What each row's error gains if SubKHA's components are not first made orthonormal.

    The paper's error is |x - UU'x|^2. With U = QT and T'T = U'U, that is the orthonormal error
    plus |s - TT's|^2 for the scores s = Q'x.
    """
    lower = np.linalg.cholesky(overlaps)
    return np.square(scores - scores @ lower.T @ lower).sum(axis=1)


@cache
def concrete(data):
    X = datasets.concrete(data)
    return Static(X, rank=5, gamma=1 / (2 * X.var()), rate=0.01, alpha=0.5, n_epochs=100)


@cache
def nonlinear():
    """The problem, and the 10,000 windows that follow its own."""
    # The paper gives 0.01 as the variance, but its figures are those of this standard deviation.
    noisy = np.random.default_rng(0).normal(nonlinear_series(20_005), 0.01)
    X, later = np.split(sliding_window_view(noisy, 6).copy(), 2)
    return Static(X, rank=2, gamma=0.1, rate=0.1, alpha=3, n_epochs=1), later


@cache
def parabola():
    """The rows, and their errors under a batch fit at each one's own angle."""
    rng = np.random.default_rng(0)
    X = datasets.rotating_parabola(4 * PERIOD, rng, PERIOD)
    still = datasets.rotating_parabola(PERIOD, rng, period=np.inf)
    batch = KernelPCA(5, gamma=0.1, center=False, n_landmarks=200).fit(still)
    # The kernel does not change with rotation, so turning the rows back turns the fit with them.
    back = (X @ (1, 1j)) * np.exp(-2j * np.pi * np.arange(1, len(X) + 1) / PERIOD)
    return X, batch.reconstruction_error(np.column_stack([back.real, back.imag]))


def parabola_subkha(rate, alpha):
    options = {"learning_rate": rate, "forgetting": 0.98, "alpha": alpha}
    return SubKHA(5, n_landmarks=1000, gamma=0.1, center=False, **options)


def parabola_streaming():
    return StreamingKernelPCA(5, n_landmarks=50, half_life=100, gamma=0.1, center=False)


class Run(NamedTuple):
    """A model's way through the parabola, from row SETTLED on."""

    error: np.ndarray
    """Each row's, before it was learned."""
    paper_error: np.ndarray
    """The same, with SubKHA's components as they stand."""
    snapshots: list
    """The model and its latest rows, at each quarter of the last turn."""


@cache
def followed(make, *settings):
    X = parabola()[0]
    model, errors, surcharges, snapshots = make(*settings).partial_fit(X[:SETTLED]), [], [], []
    for at in range(SETTLED, len(X), _BLOCK):
        overlaps = getattr(model, "overlaps_", np.eye(5))
        scores, error = model.update(X[at : at + _BLOCK])
        errors.append(error)
        surcharges.append(surcharge(overlaps, scores))
        if (end := at + _BLOCK) > 3.1 * PERIOD and end % (PERIOD // 4) < _BLOCK:
            snapshots.append((copy(model), X[end - 400 : end]))
    error = np.concatenate(errors)
    return Run(error, error + np.concatenate(surcharges), snapshots)
