"""The default fit captures 99% of the variance that exact components would, on awkward tables.

A table repeats a few hundred distinct rows, so that the dense formula can give the truth for it,
while a sample still misses the rows that it has only once.
"""

import itertools
import re

import numpy as np
import pytest
from truth import KERNELS, dense_kernel_pca

from kernspace import KernelPCA
from kernspace.exceptions import ApproximationWarning

pytestmark = pytest.mark.filterwarnings("ignore::kernspace.exceptions.OutlierWarning")

N_ROWS, N_DISTINCT = 20_000, 400


def long_tails(rng):
    rows = rng.lognormal(sigma=1.5, size=(N_DISTINCT, 5))
    return rows, rows.max(axis=1) > np.quantile(rows.max(axis=1), 0.9)


def rare_clusters(rng):
    rows = rng.normal(size=(N_DISTINCT, 6))
    rows[:12] += np.repeat(rng.normal(size=(3, 6)) * [[30], [300], [3000]], 4, axis=0)
    return rows, np.arange(N_DISTINCT) < 12


def placeholders(rng):
    rows = rng.normal(size=(N_DISTINCT, 6))
    rows[np.arange(6), np.arange(6)] = -9999
    return rows, np.arange(N_DISTINCT) < 6


def mostly_idle(rng):
    rows = np.zeros((N_DISTINCT, 4))
    rows[:60] = rng.normal(3, 2, size=(60, 4))
    return rows, np.arange(N_DISTINCT) < 60


def symmetric_design(_):
    rows = np.array(list(itertools.product(range(4), repeat=4)), float) - 1.5
    return rows, np.zeros(len(rows), bool)


def far_from_the_origin(rng):
    return 1e4 + rng.normal(size=(N_DISTINCT, 5)), np.zeros(N_DISTINCT, bool)


TABLES = [
    long_tails,
    rare_clusters,
    placeholders,
    mostly_idle,
    symmetric_design,
    far_from_the_origin,
]


def repeated(make, rng):
    """The distinct rows, how often each occurs, and the shuffled table."""
    rows, is_rare = make(rng)
    counts = np.where(is_rare, 1, N_ROWS // np.count_nonzero(~is_rare))
    return rows, counts, rng.permutation(np.repeat(rows, counts, axis=0))


def exact_variance(model, rows, counts):
    rows, rank = model._scaler(rows), model.n_components
    if model.kernel in ("rbf", "matern"):  # scikit-learn's distances cancel far from the origin
        rows = rows - np.median(rows, axis=0)
    return dense_kernel_pca(rows, rows[:1], rank, model.kernel, model.gamma_, counts)[0].sum()


@pytest.mark.filterwarnings("ignore::kernspace.exceptions.RankWarning")
@pytest.mark.parametrize(
    ("kernel", "times"), [*((name, 1) for name in KERNELS), ("rbf", 2), ("matern", 2)]
)
@pytest.mark.parametrize("make", TABLES)
@pytest.mark.parametrize(("rank", "standardize"), [(2, True), (4, False), (10, True)])
def test_the_default_fit_captures_99_percent(rank, standardize, make, kernel, times):
    rows, counts, X = repeated(make, np.random.default_rng(rank))
    X = np.tile(X, (times, 1))  # twice the rows are enough for the compiled loops
    model = KernelPCA(rank, kernel=kernel, standardize=standardize).fit(X)
    scores = model.transform(rows)
    captured = np.trace(np.cov(scores.T, fweights=counts, ddof=0))
    assert 0.99 <= captured / exact_variance(model, rows, counts) <= 1.0001
    assert model.explained_variance_.sum() == pytest.approx(captured, rel=2e-3)


@pytest.mark.parametrize("seed", range(2))
def test_many_separate_clusters_under_a_narrow_kernel(seed):
    rng = np.random.default_rng(seed)
    rows = np.repeat(20 * rng.normal(size=(60, 4)), 5, axis=0) + 0.1 * rng.normal(size=(300, 4))
    counts = np.repeat(rng.integers(80, 120, size=60), 5)
    model = KernelPCA(5, gamma=1).fit(rng.permutation(np.repeat(rows, counts, axis=0)))
    assert model.explained_variance_.sum() >= 0.99 * exact_variance(model, rows, counts)


@pytest.mark.parametrize("rank", [2, 10])
def test_columns_of_noise_whose_variances_are_all_alike(rng, rank):
    X = rng.normal(size=(12_000, 40))
    model = KernelPCA(rank).fit(X)
    best = KernelPCA(rank, landmarks=model.landmarks_).fit(X).explained_variance_.sum()
    assert model.explained_variance_.sum() >= 0.998 * best


def test_heavy_rows_count_by_their_weight(rng):
    rows, counts, _ = repeated(rare_clusters, rng)
    X, weights = np.tile(rows, (20, 1)), np.tile(counts, 20)
    model = KernelPCA(4, kernel="poly", standardize=True).fit(X, sample_weight=weights)
    assert model.explained_variance_.sum() >= 0.99 * exact_variance(model, rows, counts)


def test_a_cap_that_stops_the_basis_states_the_true_share(rng, monkeypatch):
    monkeypatch.setattr("kernspace.batch.solver._MOST_AUTO_LANDMARKS", 100)
    X, options = rng.normal(size=(3000, 10)), {"n_components": 5, "gamma": 0.25}
    with pytest.warns(ApproximationWarning, match="cap of 100") as caught:
        model = KernelPCA(solver="subset", **options).fit(X)
    stated = float(re.search(r"about ([\d.]+)%", str(caught[0].message))[1]) / 100
    exact = KernelPCA(solver="exact", **options).fit(X).explained_variance_.sum()
    assert stated == pytest.approx(model.explained_variance_.sum() / exact, abs=0.03)
    assert stated < 0.95


def test_float32_costs_under_a_thousandth_of_the_variance(rng):
    X = rng.normal(size=(30_000, 8)) * np.linspace(1, 2, 8) + 1000
    model = KernelPCA(5).fit(X)
    in_float64 = KernelPCA(5, landmarks=model.landmarks_).fit(X)
    expected = in_float64.explained_variance_.sum()
    assert model.transform(X).var(axis=0).sum() == pytest.approx(expected, rel=1e-3)
    assert model.transform(X).dtype == np.float64


@pytest.mark.parametrize("gamma", [1e-7, 1e-3, "scale", 2.0])
@pytest.mark.parametrize("kernel", ["rbf", "matern", "poly", "laplacian"])
def test_bulk_float32_scores_have_three_digits(rng, kernel, gamma):
    X = (rng.normal(size=(6000, 3)) + 100 * (kernel != "poly")).astype(np.float32)
    model = KernelPCA(3, kernel=kernel, gamma=gamma, n_landmarks=40).fit(X)
    X[0] = 3e30 if kernel != "poly" else 10  # its square is beyond float32
    scores, expected = model.transform(X), model.transform(X.astype(np.float64))
    assert scores.dtype == np.float32
    assert np.all(np.abs(scores - expected).max(axis=0) < 2e-3 * expected.std(axis=0))
