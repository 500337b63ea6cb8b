"""KernelPCA beside scikit-learn's KernelPCA, and beside Nystroem + PCA."""

import tracemalloc
from dataclasses import dataclass
from functools import cache, partial
from statistics import geometric_mean

import numpy as np
from sklearn import decomposition
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from benchmarks import datasets
from benchmarks.harness import Table, duration, race, speed_up, timed
from kernspace import KernelPCA

RANK = 10
NAMES = ("patches", "USPS", "letter", "shuttle")
BUDGETS = np.unique(np.round(12 * 1.15 ** np.arange(38)).astype(int)).tolist()
SEEDS = range(3)


@dataclass
class Problem:
    X: np.ndarray
    held_out: np.ndarray
    gamma: float
    exact_variance: float

    def accuracy(self, model):
        """The variance of the held-out rows' scores, as a share of that of exact components."""
        return model.transform(self.held_out).var(axis=0).sum() / self.exact_variance

    def ours(self, n_landmarks="auto", seed=0):
        return KernelPCA(RANK, n_landmarks=n_landmarks, gamma=self.gamma, random_state=seed)

    def peer(self, n_landmarks, seed=0):
        return make_pipeline(
            Nystroem(gamma=self.gamma, n_components=n_landmarks, random_state=seed),
            decomposition.PCA(RANK, svd_solver="covariance_eigh", copy=False),
        )

    def fewest_landmarks(self, make):
        """The smallest budget at which the median seed reaches 99%, and that seed."""

        def median_run(count):
            runs = [(self.accuracy(make(count, seed).fit(self.X[:20_000])), seed) for seed in SEEDS]
            return sorted(runs)[len(runs) // 2]

        count = next(count for count in BUDGETS if median_run(count)[0] >= 0.99)
        return count, median_run(count)[1]


@cache
def problem(data, name, n_rows):
    rng = np.random.default_rng(0)
    source = {
        "patches": datasets.photo_patches,
        "USPS": lambda: np.vstack([datasets.usps(data, part)[0] for part in ("train", "test")]),
        "letter": lambda: datasets.letter(data)[0],
        "shuttle": lambda: datasets.standardized(datasets.shuttle(data)[0]),
    }[name]()
    source = source[rng.permutation(len(source))]
    held = min(len(source) // 5, 10_000)
    X, held_out = datasets.tiled(source[held:], n_rows, rng), source[:held]
    gamma = 1 / (2 * X.var(axis=0).sum())
    exact = KernelPCA(RANK, solver="exact", gamma=gamma).fit(X[:12_000])
    return Problem(X, held_out, gamma, exact.transform(held_out).var(axis=0).sum())


@cache
def cheapest_models(data, name):
    task = problem(data, name, 200_000)
    return task.ours(*task.fewest_landmarks(task.ours)), task.peer(
        *task.fewest_landmarks(task.peer)
    )


def large_fit(data):
    table = Table(
        "Fit to 99% accuracy",
        """Each side gets the fewest landmarks, on a grid with steps of 15%, at which its median
        of three seeds reaches 99%. The search is not timed. The last columns show
        `n_landmarks="auto"`, whose time includes its own search.""",
        ["data", "rows", "Nystroem + PCA", "kernspace", "speed-up", "auto", "speed-up"],
    )
    ratios = []
    for name, n_rows in [*((name, 200_000) for name in NAMES), ("letter", 1_000_000)]:
        task = problem(data, name, n_rows)
        ours, peer = cheapest_models(data, name)
        models = (peer, ours, task.ours())
        peer_fit, *our_fits = (partial(model.fit, task.X) for model in models)
        times = race([peer_fit], *our_fits)
        counts = (peer[0].n_components, len(ours.landmarks_), len(models[2].landmarks_))
        cells = [
            f"{duration(seconds)} ({count}; {task.accuracy(model):.1%})"
            for seconds, count, model in zip(times, counts, models, strict=True)
        ]
        gains = [speed_up(times[0], seconds) for seconds in times[1:]]
        table.add(name, f"{n_rows:,}", cells[0], cells[1], gains[0], cells[2], gains[1])
        ratios.append(times[0] / np.array(times[1:]))
    means = [f"{geometric_mean(column):.1f}x" for column in np.transpose(ratios[: len(NAMES)])]
    table.add("geometric mean", "200,000", "", "", means[0], "", means[1])
    return table


def beside_best_solver(X, gamma, ours):
    solvers = ("arpack", "randomized", "dense")[: 3 if len(X) <= 1000 else 2]
    peers = [
        decomposition.KernelPCA(RANK, kernel="rbf", gamma=gamma, eigen_solver=x, copy_X=False)
        for x in solvers
    ]
    times = race([partial(peer.fit, X) for peer in peers], partial(ours.fit, X), budget=1)
    return *map(duration, times), speed_up(*times)


def default_fit(data):
    table = Table(
        "Fit with defaults",
        "Ten components. scikit-learn's `KernelPCA` is timed with its fastest eigensolver.",
        ["data", "rows", "scikit-learn", "kernspace", "speed-up", "accuracy"],
    )
    for name in NAMES:
        for n_rows in (100, 300, 1000, 3000, 10_000):
            task, ours = problem(data, name, n_rows), KernelPCA(RANK)
            cells = beside_best_solver(task.X, task.gamma, ours)
            table.add(name, f"{n_rows:,}", *cells, f"{task.accuracy(ours):.1%}")
    return table


def exact_fit(data):
    table = Table(
        "Exact fit",
        'Ten components of 5,000 rows with `solver="exact"`.',
        ["data", "scikit-learn", "kernspace", "speed-up"],
    )
    for name in NAMES:
        task = problem(data, name, 5000)
        table.add(name, *beside_best_solver(task.X, task.gamma, KernelPCA(RANK, solver="exact")))
    return table


def transform(data):
    table = Table(
        "Transform",
        "The models of the first table, on 100,000 rows and on one.",
        ["data", "rows", "Nystroem + PCA", "kernspace", "speed-up"],
    )
    for name in NAMES:
        X = problem(data, name, 200_000).X
        ours, peer = (model.fit(X[:20_000]) for model in cheapest_models(data, name))
        for rows in (X[:100_000], X[:1]):
            times = race([partial(peer.transform, rows)], partial(ours.transform, rows))
            table.add(name, f"{len(rows):,}", *map(duration, times), speed_up(*times))
    return table


def memory(_):
    table = Table(
        "Memory",
        "Peak allocation beyond the input, by `tracemalloc`: 64 columns, 500 landmarks.",
        ["method", "rows", "memory", "time"],
    )
    X = np.random.default_rng(0).random((10_000_000, 64))
    task = Problem(X, X, 0.1, 1.0)
    for name, model, n_rows in [
        ("kernspace", task.ours(500), 1_000_000),
        ("kernspace", task.ours(500), 10_000_000),
        ("Nystroem + PCA", task.peer(500), 1_000_000),
    ]:
        tracemalloc.start()
        seconds, _ = timed(partial(model.fit, X[:n_rows]))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        table.add(name, f"{n_rows:,}", f"{peak / 1e6:,.0f} MB", duration(seconds))
    return table


TABLES = [large_fit, default_fit, exact_fit, transform, memory]
