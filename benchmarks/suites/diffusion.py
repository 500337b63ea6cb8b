"""The diffusion kernel beside scikit-learn's SpectralEmbedding."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn import datasets as bundled
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.manifold import SpectralEmbedding
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets
from benchmarks.harness import Table, best_times, duration, speed_up, timed
from kernspace import KernelPCA

SEEDS = range(3)
JUDGES = {
    "linear accuracy": make_pipeline(StandardScaler(), LogisticRegression(C=100)),
    "R² of the position": LinearRegression(),
    "10-neighbour accuracy": KNeighborsClassifier(10),
}


def spectral_embedding(X, solver="arpack"):
    peer = SpectralEmbedding(n_neighbors=10, eigen_solver=solver, random_state=0, n_jobs=-1)
    with warnings.catch_warnings(action="ignore"):  # that the graph is not connected
        return peer.fit_transform(X)


def diffusion_scores(X, seed=0):
    return KernelPCA(kernel="diffusion", random_state=seed).fit_transform(X)


def problems(data):
    """The name, rows, labels and judge of each."""
    linear, position, neighbours = JUDGES
    yield "circles", *bundled.make_circles(1500, noise=0.05, factor=0.5, random_state=0), linear
    yield "moons", *bundled.make_moons(1500, noise=0.08, random_state=0), linear
    yield "swiss roll", *bundled.make_swiss_roll(2000, noise=0.1, random_state=0), position
    yield "digits", *bundled.load_digits(return_X_y=True), neighbours
    yield "letter", *datasets.letter(data), neighbours
    yield "COIL-20", *datasets.images(data / "coil20" / "coil20.npz"), neighbours
    yield "USPS *", *datasets.usps(data), neighbours
    yield "ORL faces *", *datasets.images(data / "orl" / "orl.npz"), neighbours
    yield "Yale B faces *", *datasets.images(data / "yaleb" / "yaleb.npz"), neighbours
    for name in ("phoneme", "ionosphere"):
        X = pd.read_csv(data / "tables" / f"{name}.csv.gz")
        y = X.pop("target").to_numpy(str)
        yield f"{name} *", StandardScaler().fit_transform(X), y, neighbours
    X, y = bundled.load_wine(return_X_y=True)
    yield "wine *", StandardScaler().fit_transform(X), y, neighbours


def separation(data):
    table = Table(
        "Two diffusion components",
        """How well a model on the first two components predicts each row's label, over five
        folds. `SpectralEmbedding` has 10 neighbours, and the better of its solvers ARPACK and
        LOBPCG. The diffusion kernel has its defaults, and the mean and the worst of three seeds are
        shown. Phoneme, ionosphere and wine are standardised. Sets with a star played no part in
        choosing those defaults.""",
        ["data", "measure", "RBF", "SpectralEmbedding", "diffusion", "its worst seed"],
    )
    folds = KFold(5, shuffle=True, random_state=0)
    for name, X, y, measure in problems(data):
        embeddings = [KernelPCA().fit_transform(X)]
        embeddings += [spectral_embedding(X, solver) for solver in ("arpack", "lobpcg")]
        embeddings += [diffusion_scores(X, seed) for seed in SEEDS]
        rbf, arpack, lobpcg, *ours = (
            cross_val_score(JUDGES[measure], scores, y, cv=folds).mean() for scores in embeddings
        )
        figures = rbf, max(arpack, lobpcg), np.mean(ours), min(ours)
        table.add(name, measure, *(f"{x:.3f}" for x in figures))
    return table


def speed(_):
    table = Table(
        "Time for two diffusion components",
        """`fit_transform`. `SpectralEmbedding` has 10 neighbours and all cores. On the roll it has
        its default solver, ARPACK. On the other inputs it has LOBPCG, since ARPACK's
        factorisation fills in. It is timed once, and not on a million rows.""",
        ["input", "SpectralEmbedding", "diffusion", "speed-up"],
    )
    rng = np.random.default_rng(0)
    roll = bundled.make_swiss_roll(1_000_000, noise=0.1, random_state=0)[0]
    inputs = [
        ("swiss roll", roll[:100_000], "arpack"),
        ("curved sheet", datasets.curved_sheet(100_000, 16, rng), "lobpcg"),
        ("photograph patches", rng.permutation(datasets.photo_patches())[:100_000], "lobpcg"),
    ]
    for name, X, solver in inputs:
        (ours,) = best_times(partial(diffusion_scores, X))
        peer = timed(partial(spectral_embedding, X, solver))[0]
        label = f"{name}, {len(X):,} x {X.shape[1]}"
        table.add(label, duration(peer), duration(ours), speed_up(peer, ours))
    (ours,) = best_times(partial(diffusion_scores, roll))
    table.add("swiss roll, 1,000,000 x 3", "", duration(ours), "")
    return table


TABLES = [separation, speed]
