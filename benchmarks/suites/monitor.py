"""KernelMonitor on simulated processes, and its speed."""

import tracemalloc
from functools import partial
from itertools import product

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

from benchmarks import plants, processes
from benchmarks.harness import Table, best_times, duration, race, speed_up, timed
from benchmarks.monitor_peers import PEERS, Peer, quiet
from benchmarks.processes import process
from kernspace import KernelMonitor

KINDS = ("Gaussian", "skewed", "curved", "multi-mode")


def false_alarms(data):
    repeats = {300: 20, 2000: 5, 20_000: 2}
    table = Table(
        "False alarms on fresh normal rows",
        """The percentage of fresh independent rows that alarm, when 1% / 5% is asked for. It is
        the mean over 20, 5 and 2 random processes for the three sizes, with 40,000 fresh rows
        in all. In the last column, 10% of the fresh cells are missing.""",
        ["process", "training rows", "2 columns", "10 columns", "50 columns", "10, with gaps"],
    )

    def shares(kind, n_rows, n_columns, missing, seed):
        rng = np.random.default_rng([seed, n_rows, n_columns])
        draw = process(kind, n_columns, rng)
        X, fresh = draw(n_rows), draw(40_000 // repeats[n_rows])
        fresh[rng.random(fresh.shape) < missing] = np.nan
        return [np.mean(KernelMonitor(rate).fit(X).predict(fresh) < 0) for rate in (0.01, 0.05)]

    for kind, n_rows in product(KINDS, repeats):
        means = (
            np.mean([shares(kind, n_rows, *case, seed) for seed in range(repeats[n_rows])], axis=0)
            for case in [(2, 0), (10, 0), (50, 0), (10, 0.1)]
        )
        table.add(kind, f"{n_rows:,}", *(f"{100 * a:.2f} / {100 * b:.1f}" for a, b in means))
    return table


def nonlinear(data):
    table = Table(
        "Curved and multi-mode processes",
        """The percentage of faulty rows missed, with every limit moved until 1% of fresh normal
        rows alarm; the mean of 3 random processes with 2,000 training rows. A biased sensor is
        off by one standard deviation, and a detached one gives its reading from another row.
        Fitting simulates no faults. Two columns show each of our statistics by itself.""",
        ["process", "columns", "unrelated", "fault", "kernspace", "T2 alone", "SPE alone", *PEERS],
    )

    def misses(kind, n_columns, n_unrelated, seed):
        rng = np.random.default_rng([seed, n_columns])
        draw = process(kind, n_columns, rng)
        faults = (processes.with_bias(draw(600), rng), processes.with_detachment(draw(600), rng))
        X, run = (
            np.hstack([rows, rng.normal(size=(len(rows), n_unrelated))])
            for rows in (draw(2000), np.vstack([*faults, draw(2000)]))
        )
        ours = KernelMonitor().fit(X).statistics(run)
        peers = [Peer(learn).fit(X).ratios(run) for learn in PEERS.values()]
        judged = np.array([ours.ratio, ours.t2, ours.spe, *peers])
        is_missed = judged[:, :1200] <= np.quantile(judged[:, 1200:], 0.99, axis=1, keepdims=True)
        return 100 * is_missed.reshape(-1, 2, 600).mean(axis=2).T

    for kind, widths in product(KINDS[2:], [(4, 0), (8, 0), (20, 0), (8, 60)]):
        means = np.mean([misses(kind, *widths, seed) for seed in range(3)], axis=0)
        for fault, row in zip(("biased", "detached"), means, strict=True):
            table.add(kind, *widths, fault, *(f"{x:.1f}" for x in row))
    return table


def drift(data):
    table = Table(
        "Drift",
        """The percentage of alarms, asking for 1%, on 6 columns that all drift by two standard
        deviations over 60,000 rows. For 2,000 rows in the middle, one sensor is off by three.""",
        ["process", "half-life", "first 10,000 rows", "the fault", "last 10,000 rows"],
    )
    for kind, half_life in product(KINDS, (None, 300)):
        draw = process(kind, 6, np.random.default_rng(5))
        X = draw(2000)
        run = draw(60_000) + np.linspace(0, 2 * X.std(axis=0), 60_000)
        run[29_000:31_000, 0] += 3 * X[:, 0].std()
        alarms = KernelMonitor(half_life=half_life).fit(X).update(run).alarm
        parts = (alarms[:10_000], alarms[29_000:31_000], alarms[-10_000:])
        table.add(kind, half_life or "none", *(f"{100 * x.mean():.1f}" for x in parts))
    return table


@quiet
def speed(data):
    from pyod.models.kpca import KPCA

    table = Table(
        "Fitting and scoring",
        """Fitting on the training rows and judging the others, with each peer's time and our
        speed-up. Ours includes the held-out floors and limits; the peers hold nothing out. We
        learn from 10,000 of the server's rows, and IsolationForest from 256 for each tree. pyod's
        KPCA has 60 components from 150 sampled rows, as many as we have landmarks.""",
        ["data", "kernspace", "IsolationForest", "5 nearest neighbours", "pyod KPCA"],
    )
    rng = np.random.default_rng(0)
    cases = {
        f"{kind}, 10,000 + 10,000 x 20": np.split(process(kind, 20, rng)(20_000), 2)
        for kind in ("Gaussian", "curved")
    }
    server = plants.servers(data)["smd-2-1"][0]
    cases["a server, 23,693 + 23,694 x 38"] = [x.to_numpy(float) for x in server[:2]]
    kpca = KPCA(n_components=60, sampling=True, subset_size=150, random_state=0)
    peers = [
        lambda X, run: IsolationForest(contamination=0.01).fit(X).predict(run),
        lambda X, run: NearestNeighbors(n_neighbors=5).fit(X).kneighbors(run),
    ]
    for name, (X, run) in cases.items():
        ours = partial(lambda X, run: KernelMonitor().fit(X).predict(run), X, run)
        times = [race([partial(peer, X, run)], ours, budget=1.0) for peer in peers]
        best = min(seconds for _, seconds in times)
        theirs = [seconds for seconds, _ in times]
        theirs.append(timed(lambda X=X, run=run: kpca.fit(X).predict(run))[0])
        table.add(name, duration(best), *(f"{duration(x)}, {speed_up(x, best)}" for x in theirs))
    return table


def speed_of_a_live_row(data):
    table = Table(
        "One live row",
        """The mean time of `update` for one row of 50 sensors, as a NumPy array, events included.
        Rows with gaps lack 5% of their cells.""",
        ["process", "modes", "whole rows", "with gaps"],
    )
    rng = np.random.default_rng(0)
    for kind in ("Gaussian", "curved"):
        draw = process(kind, 50, rng)
        monitor, run = KernelMonitor().fit(draw(5000)), draw(1000)
        runs = run, np.where(rng.random(run.shape) < 0.05, np.nan, run)
        jobs = (partial(lambda m, rows: [m.update(x) for x in rows], monitor, x) for x in runs)
        table.add(kind, monitor.n_modes_, *(duration(x / len(run)) for x in best_times(*jobs)))
    return table


def long_training(data):
    table = Table(
        "Long training runs",
        """A curved process of 20 columns, with two lags and smoothing 0.7. Memory is the peak that
        `fit` allocates, beyond the input. False alarms are on 100,000 fresh rows, asking 1%.""",
        ["training rows", "time", "memory", "false alarms"],
    )
    draw = process("curved", 20, np.random.default_rng(0))
    X, fresh = draw(1_000_000), draw(100_000)
    for n_rows in (100_000, 1_000_000):
        tracemalloc.start()
        seconds, monitor = timed(lambda n=n_rows: KernelMonitor(lags=2, smoothing=0.7).fit(X[:n]))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        share = np.mean(monitor.predict(fresh) < 0)
        table.add(f"{n_rows:,}", duration(seconds), f"{peak / 1e6:.0f} MB", f"{share:.2%}")
    return table


TABLES = [false_alarms, nonlinear, drift, speed, speed_of_a_live_row, long_training]
