"""The public data sets, from the folder given as --data. docs/benchmarks.md names the sources."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_sample_images


def photo_patches(size=8):
    """Every grey patch of the two photographs that scikit-learn ships."""
    greys = [image.mean(axis=2) / 255 for image in load_sample_images().images]
    return np.vstack([sliding_window_view(g, (size, size)).reshape(-1, size**2) for g in greys])


def images(path: Path):
    """Flattened images in [0, 1], and their labels."""
    with np.load(path) as file:
        return file["images"].reshape(len(file["images"]), -1) / 255, file["labels"]


def usps(data: Path, part="train"):
    X, y = images(data / "usps" / f"{part}.npz")
    return 2 * X - 1, y


def labelled_table(path: Path):
    table = pd.read_csv(path)
    return np.ascontiguousarray(table.drop(columns="label"), float), table["label"].to_numpy(str)


def letter(data: Path):
    return labelled_table(data / "letter" / "letter.csv")


def shuttle(data: Path):
    return labelled_table(data / "shuttle" / "shuttle.csv.gz")


def concrete(data: Path):
    return np.loadtxt(data / "concrete" / "concrete.csv", delimiter=",", skiprows=1)


def standardized(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def tiled(X, n_rows, rng):
    """`n_rows` shuffled rows. If X has too few, it is repeated with jitter of 5% of each sd."""
    rows = X[rng.permutation(max(n_rows, len(X)))[:n_rows] % len(X)]
    if n_rows > len(X):
        rows += rng.normal(size=rows.shape) * (0.05 * X.std(axis=0))
    return rows


def rotating_parabola(n_rows, rng, period=25_000):
    a, b = rng.normal(size=(2, n_rows))
    turned = (a + 1j * (b - a**2)) * np.exp(2j * np.pi * np.arange(1, n_rows + 1) / period)
    return np.column_stack([turned.real, turned.imag])


def curved_sheet(n_rows, n_columns, rng):
    """Four hidden coordinates, bent into `n_columns` by random waves, with a little noise."""
    waves = rng.normal(size=(n_rows, 4)) @ rng.normal(size=(4, n_columns)) / 2
    return np.sin(waves + rng.uniform(0, 6, n_columns)) + rng.normal(0, 0.05, waves.shape)
