"""Simulated processes and faults, for the monitor's benchmarks and tests."""

import numpy as np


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
