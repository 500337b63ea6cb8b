"""The river detector beside river's own, scoring each row before learning it."""

from functools import cache

import numpy as np
from river import anomaly, preprocessing
from sklearn.metrics import roc_auc_score

from benchmarks import datasets, plants
from benchmarks.harness import Table, race, speed_up
from kernspace.river import KernelPCADetector

SETTLED = 400  # rows, after which no detector is warming up
TIMED_ROWS = 10_000
DETECTORS = {
    "HalfSpaceTrees": lambda: preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0),
    "one-class SVM": lambda: preprocessing.StandardScaler() | anomaly.OneClassSVM(nu=0.2),
    "kernspace": KernelPCADetector,
}


@cache
def streams(data):
    """For each data set, its runs as (rows, labels)."""
    X, classes = datasets.shuttle(data)
    kept = classes != "High"
    skab = [
        (np.vstack([normal, rest]), np.pad(labels, (len(normal), 0)))
        for normal, rest, labels in plants.skab(data)
    ]
    return {"shuttle": [(X[kept], classes[kept] != "Rad.Flow")], "SKAB": skab}


def as_dicts(X):
    names = [f"x{j}" for j in range(X.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]


def scores(detector, samples):
    found = []
    for x in samples:
        found.append(detector.score_one(x))
        detector.learn_one(x)
    return found


def accuracy(data):
    table = Table(
        "Anomaly detection in river",
        f"""ROC AUC, with each row scored before it is learned; for SKAB, the mean over its 34
        labelled files. Shuttle is without the class High, as is usual, and every class but
        Rad.Flow is an anomaly. The peers have a scaler in front. HalfSpaceTrees and kernspace
        both score 0 for their first 250 rows, which are normal in SKAB, so the figure from row
        {SETTLED} on is given too. The detector's defaults were chosen with these two sets in
        view, beside letter, Tennessee Eastman and scikit-learn's breast cancer table.""",
        ["data", "rows", *DETECTORS],
    )
    for name, runs in streams(data).items():
        found = [[scores(make(), as_dicts(X)) for X, _ in runs] for make in DETECTORS.values()]
        for first in (0, SETTLED):
            areas = [
                [roc_auc_score(y[first:], s[first:]) for (_, y), s in zip(runs, each, strict=True)]
                for each in found
            ]
            rows = f"from {first}" if first else "all"
            table.add(name, rows, *(f"{area:.3f}" for area in np.mean(areas, axis=1)))
    return table


def speed(data):
    table = Table(
        "Rows per second in river",
        f"""`score_one` then `learn_one`, from a new detector for each run, over about
        {TIMED_ROWS:,} rows. The last two columns leave out the scaler: HalfSpaceTrees is given
        each column's range beforehand.""",
        ["data", *DETECTORS, "over HalfSpaceTrees", "bare HalfSpaceTrees", "over that"],
    )

    def job(make, runs):
        return lambda: [scores(make(limits), samples) for samples, limits in runs]

    for name, runs in streams(data).items():
        runs = [X[:TIMED_ROWS] for X, _ in runs[::4]]
        runs = [(as_dicts(X), as_dicts(np.array([X.min(0), X.max(0)]))) for X in runs]
        runs = [(x, {key: (low[key], high[key]) for key in low}) for x, (low, high) in runs]
        bare = job(lambda limits: anomaly.HalfSpaceTrees(limits=limits, seed=0), runs)
        others = [job(lambda _, make=make: make(), runs) for make in DETECTORS.values()]
        bare, trees, svm, ours = race([bare], *others)
        n_rows = sum(len(samples) for samples, _ in runs)
        rates = [f"{n_rows / seconds:,.0f}" for seconds in (trees, svm, ours, bare)]
        table.add(name, *rates[:3], speed_up(trees, ours), rates[3], speed_up(bare, ours))
    return table


TABLES = [accuracy, speed]
