"""Whole commands beside the scripts that people would write instead."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import Table, best_times, duration, speed_up
from benchmarks.kernel_pca import RANK, problem
from benchmarks.suites.batch import matched_models

FIT_SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

X, count = pd.read_csv("table.csv", engine="pyarrow").to_numpy("float32"), int(sys.argv[1])
sample = X[:: max(len(X) // (20 * count), 1)]
centres = KMeans(count, n_init=1, init="random", max_iter=5).fit(sample).cluster_centers_
features = Nystroem(gamma=1 / (2 * sample.var(axis=0).sum()), n_components=count).fit(centres)
pca = PCA(10, svd_solver="covariance_eigh", copy=False).fit(features.transform(X))
pickle.dump(make_pipeline(features, pca), open("model.pickle", "wb"))
"""

TRANSFORM_SCRIPT = """
import pickle
import pandas as pd

X = pd.read_csv("table.csv", engine="pyarrow").to_numpy("float32")
scores = pickle.load(open("model.pickle", "rb")).transform(X)
pd.DataFrame(scores).to_csv("scores.csv", index=False)
"""


def python(folder, *arguments):
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def commands(data):
    table = Table(
        "Commands",
        """Wall time of the whole process, imports included, on letter as a CSV of 16 columns. The
        script reads with pandas' fastest engine, and is told how many landmarks match our
        accuracy; `kernspace fit` finds its own.""",
        ["command", "rows", "pandas + Nystroem + PCA", "kernspace", "speed-up"],
    )
    n_landmarks = matched_models(data, "letter", 1)[1].n_landmarks
    jobs = {
        "fit": (FIT_SCRIPT, ["table.csv", "-o", "model.ks", "-n", RANK, "--no-standardize"]),
        "transform": (TRANSFORM_SCRIPT, ["model.ks", "table.csv", "-o", "scores.csv"]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (1000, 1_000_000):
            rows = pl.DataFrame(problem(data, "letter", n_rows).X)
            rows.write_csv(Path(folder, "table.csv"), float_precision=4)
            for name, (script, arguments) in jobs.items():
                times = best_times(
                    partial(python, folder, "-c", script, n_landmarks),
                    partial(python, folder, "-m", "kernspace", name, *arguments),
                    budget=8,
                )
                table.add(f"`{name}`", f"{n_rows:,}", *map(duration, times), speed_up(*times))
    return table


TABLES = [commands]
