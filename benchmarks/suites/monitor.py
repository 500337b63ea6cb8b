"""KernelMonitor beside linear monitors, pyod's KPCA and IsolationForest."""

import tracemalloc
from functools import cache
from itertools import product

import numpy as np
from sklearn.ensemble import IsolationForest

from benchmarks import processes
from benchmarks.harness import Table, duration, race, speed_up, timed
from benchmarks.monitor_peers import DESCRIPTION, PEERS, Peer
from benchmarks.processes import TEP_COUNTED_FAULTS, TEP_FAULT_START, process
from kernspace import KernelMonitor
from kernspace.monitoring.episodes import EpisodeLog

DYNAMIC = {"lags": 2, "smoothing": 0.7}
KINDS = ("Gaussian", "skewed", "curved", "multi-mode")


def monitors(X, **settings):
    """By name, functions from a run to each row's largest statistic over its limit."""
    ours = KernelMonitor(**settings).fit(X)
    peers = {name: Peer(learn, **settings).fit(X).ratios for name, learn in PEERS.items()}
    return {"kernspace": lambda run: ours.statistics(run).ratio} | peers


def false_alarms(data):
    repeats = {300: 32, 2000: 5, 20_000: 2}
    table = Table(
        "False alarms on fresh normal rows",
        f"""The percentage of fresh independent rows that alarm, when 1% / 5% is asked for. Ours is
        the mean over 32, 5 and 2 random processes for the three sizes, with 80,000 fresh rows
        in all; a peer's is for one process of 10 columns, with 2,000. {DESCRIPTION}""",
        ["process", "training rows", "2 columns", "10 columns", "50 columns", *PEERS],
    )
    rates = (0.01, 0.05)

    def ours(kind, n_rows, n_columns, seed):
        draw = process(kind, n_columns, np.random.default_rng([seed, n_rows, n_columns]))
        X, fresh = draw(n_rows), draw(80_000 // repeats[n_rows])
        return [np.mean(KernelMonitor(rate).fit(X).predict(fresh) < 0) for rate in rates]

    for kind, n_rows in product(KINDS, repeats):
        shares = [
            np.mean([ours(kind, n_rows, n_columns, seed) for seed in range(repeats[n_rows])], 0)
            for n_columns in (2, 10, 50)
        ]
        draw = process(kind, 10, np.random.default_rng(n_rows))
        X, fresh = draw(n_rows), draw(2000)
        shares += [(Peer(x).fit(X).ratios(fresh, rates) > 1).mean(axis=1) for x in PEERS.values()]
        table.add(kind, f"{n_rows:,}", *(f"{100 * a:.2f} / {100 * b:.1f}" for a, b in shares))
    return table


@cache
def _tep_ratios(data):
    training, runs = processes.tennessee_eastman(data)
    return {
        name: {fault: ratios(run) for fault, run in runs.items()}
        for name, ratios in monitors(training, **DYNAMIC).items()
    }


def tennessee_eastman(data):
    table = Table(
        "Tennessee Eastman",
        """Two lags, smoothing 0.7 and limits for 1%, trained on the 500 rows of `d00`. Detection
        is over rows 161 to 960 of the 18 faults other than 3, 9 and 15. False alarms are on
        `d00_te`, and on the first 160 rows of all 21 fault runs. The last column moves each
        limit until exactly 1% of `d00_te` alarms. The form of our T2 and of its limit was chosen
        with these runs and SKAB's in view.""",
        ["monitor", "detection", "false alarms", "before the faults", "detection at 1%"],
    )
    for name, runs in _tep_ratios(data).items():
        faulty = np.array([runs[fault][TEP_FAULT_START:] for fault in TEP_COUNTED_FAULTS])
        before = np.array([run[:TEP_FAULT_START] for fault, run in runs.items() if fault])
        alarms = (faulty > 1, runs[0] > 1, before > 1, faulty > np.quantile(runs[0], 0.99))
        table.add(name, *(f"{x.mean():.2%}" for x in alarms))
    return table


def tennessee_eastman_faults(data):
    ratios = _tep_ratios(data)
    table = Table(
        "Tennessee Eastman, fault by fault",
        """The percentage detected, and in brackets the rows (of 3 minutes) before the first of six
        alarms on end. The variables are those that the report names for the longest episode.
        The disturbed loops are XMV_10, XMEAS_9 and XMEAS_21 for faults 4 and 14, XMV_3 and
        XMEAS_1 for fault 6, and XMV_4 and XMEAS_4 for fault 7.""",
        ["fault", *ratios, "leading variables"],
    )
    training, runs = processes.tennessee_eastman(data)
    monitor = KernelMonitor(**DYNAMIC).fit(training)

    def cell(run):
        alarms = run[TEP_FAULT_START:] > 1
        starts = np.flatnonzero(np.convolve(alarms, np.ones(6), "valid") == 6)
        return f"{100 * alarms.mean():.1f} ({starts[0] if len(starts) else 'never'})"

    for fault in range(1, 22):
        log = EpisodeLog()
        log.add(ratios["kernspace"][fault], monitor.contributions(runs[fault]).to_numpy())
        longest = max(log.episodes, key=lambda x: x.n_alarms, default=None)
        leading = training.columns[np.argsort(-longest.blame)[:2]] if longest else []
        table.add(fault, *(cell(x[fault]) for x in ratios.values()), ", ".join(leading))
    return table


def nonlinear(data):
    table = Table(
        "Curved and multi-mode processes",
        """The percentage of faulty rows missed, with every limit moved until 1% of fresh normal
        rows alarm; the mean of 3 random processes with 2,000 training rows. A biased sensor is
        off by one standard deviation, which is among the faults that our monitor simulates to
        choose its kernel. A detached sensor gives its reading from another row, which is not.
        The rule for that choice was tuned on other processes of these two kinds.""",
        ["process", "columns", "fault", "kernspace", *PEERS, "ours / linear T2/SPE"],
    )

    def misses(kind, n_columns, seed):
        rng = np.random.default_rng([seed, n_columns])
        draw = process(kind, n_columns, rng)
        faults = (processes.with_bias(draw(600), rng), processes.with_detachment(draw(600), rng))
        run = np.vstack([*faults, draw(2000)])
        judged = np.array([ratios(run) for ratios in monitors(draw(2000)).values()])
        is_missed = judged[:, :1200] <= np.quantile(judged[:, 1200:], 0.99, axis=1, keepdims=True)
        return 100 * is_missed.reshape(-1, 2, 600).mean(axis=2).T

    for kind, n_columns in product(KINDS[2:], (4, 8, 20)):
        means = np.mean([misses(kind, n_columns, seed) for seed in range(3)], axis=0)
        for fault, row in zip(("biased", "detached"), means, strict=True):
            cells = (f"{x:.1f}" for x in row)
            table.add(kind, n_columns, fault, *cells, f"{row[0] / row[1]:.2f}")
    return table


def skab(data):
    table = Table(
        "SKAB",
        """One model for each of the 34 labelled files, trained on its first 400 rows and judging
        each later row from the past alone; the counts are pooled. All have two lags and
        smoothing 0.7 unless stated. The settings were chosen on these files.""",
        ["monitor", "F1", "false alarms", "missed"],
    )
    runs = processes.skab(data)
    labels = np.concatenate([labels for *_, labels in runs])

    def add(name, alarms):
        alarms = np.concatenate(alarms)
        f1 = 2 * (alarms & labels).sum() / (alarms.sum() + labels.sum())
        errors = (alarms[~labels].mean(), 1 - alarms[labels].mean())
        table.add(name, f"{f1:.3f}", *(f"{x:.1%}" for x in errors))

    for name, settings in {
        "kernspace, half-life 200": DYNAMIC | {"half_life": 200},
        "kernspace": DYNAMIC,
        "kernspace, no lags or smoothing": {},
    }.items():
        add(name, [KernelMonitor(**settings).fit(X).update(run).alarm for X, run, _ in runs])
    for name, learn in PEERS.items():
        add(name, [Peer(learn, **DYNAMIC).fit(X).ratios(run) > 1 for X, run, _ in runs])
    add("always alarming", [np.ones_like(labels)])
    return table


def drift(data):
    table = Table(
        "Drift",
        """The percentage of alarms, asking for 1%, on 6 columns that all drift by two standard
        deviations over 60,000 rows. For 2,000 rows in the middle, one sensor is off by three.
        Nothing is learned during the fault, so where the drift in that time is itself an alarm,
        the alarm stays on after it.""",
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


def speed(data):
    from pyod.models.kpca import KPCA

    table = Table(
        "Fitting and scoring",
        """Fitting on 10,000 rows of a curved process and judging 10,000 more. pyod's KPCA has its
        fastest like setting: 60 components from 150 sampled rows, as many as we have landmarks.
        Ours includes the choice of kernel and the held-out limits.""",
        ["peer", "its time", "kernspace", "speed-up"],
    )
    X, fresh = np.split(process("curved", 20, np.random.default_rng(0))(20_000), 2)
    kpca = KPCA(n_components=60, sampling=True, subset_size=150, random_state=0)
    for name, job in {
        "pyod KPCA": lambda: kpca.fit(X).predict(fresh),
        "IsolationForest": lambda: IsolationForest(contamination=0.01).fit(X).predict(fresh),
        "linear T2/SPE": lambda: Peer(PEERS["linear T2/SPE"]).fit(X).ratios(fresh),
    }.items():
        times = race([job], lambda: KernelMonitor().fit(X).predict(fresh), budget=1.0)
        table.add(name, *map(duration, times), speed_up(*times))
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
        seconds, monitor = timed(lambda n=n_rows: KernelMonitor(**DYNAMIC).fit(X[:n]))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        share = np.mean(monitor.predict(fresh) < 0)
        table.add(f"{n_rows:,}", duration(seconds), f"{peak / 1e6:.0f} MB", f"{share:.2%}")
    return table


TABLES = [
    false_alarms,
    tennessee_eastman,
    tennessee_eastman_faults,
    nonlinear,
    skab,
    drift,
    speed,
    long_training,
]
