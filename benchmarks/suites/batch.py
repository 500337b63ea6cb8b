"""KernelPCA beside scikit-learn's KernelPCA, and beside k-means + Nystroem + PCA."""

import tracemalloc
from functools import cache, partial
from statistics import geometric_mean

import numpy as np
from sklearn import decomposition

from benchmarks.harness import Table, duration, race, speed_up, timed
from benchmarks.kernel_pca import (
    HELD_OUT,
    RANK,
    TUNING,
    NystroemPCA,
    captured,
    matching_peer,
    problem,
)
from kernspace import KernelPCA


@cache
def matched_models(data, name, narrowing):
    task = problem(data, name)
    ours = KernelPCA(RANK, gamma=narrowing * task.gamma).fit(task.X)
    return ours, matching_peer(ours, task.X)


def large_fit(data):
    table = Table(
        "Large tables",
        """Ten components of 200,000 rows, at the default gamma and at 8 times it. Our time includes
        the search for the number of landmarks; the peer's search is not timed. *Accuracy* is the
        peer's captured variance over ours. `transform` takes 50,000 rows, as float32 and as
        float64; the peer works in float32 on both.""",
        ["data", "gamma", "peer (landmarks)", "kernspace", "accuracy", "fit", "transform"],
    )
    for label, names in (("tuning", TUNING), ("held out", HELD_OUT)):
        ratios = []
        for narrowing in (1, 8):
            for name in names:
                X, (ours, peer) = problem(data, name).X, matched_models(data, name, narrowing)
                fits = race([partial(peer.fit, X)], partial(ours.fit, X), budget=1)
                bulk = X[:50_000]
                transforms = [
                    race([partial(peer.transform, x)], partial(ours.transform, x), budget=0)
                    for x in (bulk.astype(np.float32), bulk)
                ]
                table.add(
                    f"{name}, {X.shape[1]} columns",
                    f"{narrowing}x",
                    f"{duration(fits[0])} ({peer.n_landmarks:,})",
                    f"{duration(fits[1])} ({len(ours.landmarks_):,})",
                    f"{captured(peer, bulk) / captured(ours, bulk):.1%}",
                    speed_up(*fits),
                    " / ".join(speed_up(*times) for times in transforms),
                )
                ratios.append([slow / fast for slow, fast in (fits, *transforms)])
        means = [f"{geometric_mean(column):.1f}x" for column in np.transpose(ratios)]
        table.add(f"**{label}**, geometric mean", "", "", "", "", means[0], " / ".join(means[1:]))
    return table


def beside_best_solver(X, gamma, ours):
    solvers = ("arpack", "randomized", "dense")[: 3 if len(X) <= 1000 else 2]
    peers = [
        decomposition.KernelPCA(RANK, kernel="rbf", gamma=gamma, eigen_solver=x, copy_X=False)
        for x in solvers
    ]
    return speed_up(*race([partial(peer.fit, X) for peer in peers], partial(ours.fit, X), budget=1))


def small_fit(data):
    table = Table(
        "Small tables",
        """Speed-up over scikit-learn's `KernelPCA` with its fastest eigensolver, for ten
        components. Where the fit is not exact, its share of the exact variance follows.""",
        ["data", "100 rows", "1,000", "3,000", "10,000", '5,000, `solver="exact"`'],
    )
    for name in HELD_OUT:
        cells = []
        for n_rows, solver in [*((n, "auto") for n in (100, 1000, 3000, 10_000)), (5000, "exact")]:
            task, ours = problem(data, name, n_rows), KernelPCA(RANK, solver=solver)
            cells.append(beside_best_solver(task.X, task.gamma, ours))
            if ours.solver_ == "subset":
                exact = KernelPCA(RANK, solver="exact").fit(task.X)
                cells[-1] += f" ({captured(ours, task.X) / exact.explained_variance_.sum():.1%})"
        table.add(name, *cells)
    return table


def traced(job):
    """Peak allocation and time, as text."""
    tracemalloc.start()
    seconds, _ = timed(job)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:,.0f} MB", duration(seconds)


def memory(data):
    table = Table(
        "Memory",
        """Peak allocation beyond the input, by `tracemalloc`, for ten components of letter, once
        the compiled loops are loaded. Those add about 100 MB to a process.""",
        ["method", "gamma", "rows", "landmarks", "memory", "time"],
    )
    X, gamma = problem(data, "letter", 10_000_000).X, problem(data, "letter").gamma
    KernelPCA().fit(X[:100_000])
    for narrowing, n_rows in ((1, 1_000_000), (1, 10_000_000), (25, 1_000_000)):
        ours = KernelPCA(RANK, gamma=narrowing * gamma)
        cost = traced(partial(ours.fit, X[:n_rows]))
        table.add("kernspace", f"{narrowing}x", f"{n_rows:,}", f"{len(ours.landmarks_):,}", *cost)
    peer = NystroemPCA(RANK, 100, "rbf", gamma)
    table.add("peer", "1x", "1,000,000", 100, *traced(partial(peer.fit, X[:1_000_000])))
    return table


TABLES = [large_fit, small_fit, memory]
