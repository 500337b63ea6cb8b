"""Data for the monitor's benchmarks: simulated processes, and the two public plants."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

TEP_FAULT_START = 160
TEP_COUNTED_FAULTS = [fault for fault in range(1, 22) if fault not in (3, 9, 15)]
SKAB_TRAINING_ROWS = 400


def process(kind, n_columns, rng):
    """A random process of one kind, as a function from a number of rows to independent rows."""
    mixing = rng.normal(size=(n_columns, n_columns))
    centres = 2 * rng.normal(size=(3, n_columns))
    planes = rng.normal(size=(3, min(2, n_columns - 1), n_columns)) / 2
    slopes = rng.normal(size=(min(2, n_columns - 1), n_columns))
    phases = rng.uniform(0, 2 * np.pi, n_columns)

    def gaussian(n_rows):
        return rng.normal(size=(n_rows, n_columns)) @ mixing

    def skewed(n_rows):
        return rng.lognormal(sigma=0.7, size=(n_rows, n_columns)) @ mixing

    def curved(n_rows):
        causes = rng.uniform(-2, 2, size=(n_rows, len(slopes)))
        return np.sin(causes @ slopes + phases) + 0.03 * rng.normal(size=(n_rows, n_columns))

    def multi_mode(n_rows):
        modes = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
        within = np.einsum("ij,ijk->ik", rng.normal(size=(n_rows, planes.shape[1])), planes[modes])
        return centres[modes] + within + 0.1 * rng.normal(size=(n_rows, n_columns))

    return {"Gaussian": gaussian, "skewed": skewed, "curved": curved, "multi-mode": multi_mode}[
        kind
    ]


def with_bias(rows, rng):
    """Each row with one random sensor off by a standard deviation."""
    return _with_one_sensor(rows, rows + rng.choice([-1, 1], rows.shape) * rows.std(axis=0), rng)


def with_detachment(rows, rng):
    """Each row with one random sensor's reading taken from another row."""
    return _with_one_sensor(rows, rng.permutation(rows), rng)


def _with_one_sensor(rows, faulty, rng):
    sensors = rng.integers(rows.shape[1], size=(len(rows), 1))
    return np.where(sensors == np.arange(rows.shape[1]), faulty, rows)


@cache
def tennessee_eastman(data: Path):
    """The training run, and the test runs by fault number; run 0 is normal."""
    runs = {fault: pd.read_csv(data / "tep" / f"d{fault:02}_te.csv") for fault in range(22)}
    return pd.read_csv(data / "tep" / "d00.csv"), runs


@cache
def skab(data: Path):
    """For each labelled file: the training rows, the rows after them, and those rows' labels."""
    runs = []
    for path in sorted((data / "skab").glob("*/[0-9]*.csv")):
        table = pd.read_csv(path, sep=";")
        rows = table.drop(columns=["datetime", "anomaly", "changepoint"]).to_numpy(float)
        labels = table["anomaly"].to_numpy(bool)
        runs.append((*np.split(rows, [SKAB_TRAINING_ROWS]), labels[SKAB_TRAINING_ROWS:]))
    return runs
