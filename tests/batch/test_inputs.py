"""Awkward and bad input to the batch estimator."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from truth import KERNELS, assert_same_up_to_sign

from kernspace import KernelPCA

SOLVERS = {"exact": {"solver": "exact"}, "subset": {"landmarks": np.arange(30)}}


def test_many_rows_fit_in_bounded_memory_and_exact_refuses(rng):
    X = rng.normal(size=(400_000, 10))
    KernelPCA(5, n_landmarks=100).fit(X[:80_000])  # loads the compiled loops
    peaks = []
    for rows in (X[:80_000], X):
        tracemalloc.start()
        KernelPCA(5, n_landmarks=100, n_jobs=1).fit(rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0] < 30e6
    with pytest.raises(MemoryError, match=r'1,536\.0 GB.*solver="subset"'):
        KernelPCA(5, solver="exact").fit(X)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("solver", ["exact", "subset"])
def test_an_offset_changes_nothing(rng, solver, kernel):
    X = np.round(rng.normal(size=(300, 4)) * 1024) / 1024
    model = KernelPCA(3, kernel=kernel, **SOLVERS[solver])
    assert_allclose(model.fit_transform(X + 1e8), model.fit_transform(X), atol=1e-6)


def test_clusters_far_apart_keep_their_detail(rng):
    X = np.round(rng.normal(size=(200, 3)) * 1024) / 1024
    apart = np.repeat([[0], [1]], 100, axis=0)
    near, far = (KernelPCA(4, gamma=0.3).fit_transform(X + gap * apart) for gap in (50, 1e9))
    assert_allclose(far, near, atol=1e-9)


@pytest.mark.parametrize("offset", [100, 1e4])
def test_float32_keeps_its_rank_at_any_offset(rng, offset):
    X = (rng.normal(size=(200, 3)) + offset).astype(np.float32)
    model = KernelPCA(None, kernel="linear").fit(X)
    assert model.n_components_ == 3
    assert model.transform(X).dtype == np.float32


@pytest.mark.parametrize("width", [12, 600])  # densified block by block, and kept sparse
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("solver", ["exact", "subset"])
def test_sparse_rows_equal_dense_ones(rng, solver, kernel, width):
    X = sparse.random_array((90, width), density=4 / width, rng=rng).tocsc()
    model = KernelPCA(3, kernel=kernel, **SOLVERS[solver])

    def results(rows):
        scores = model.fit_transform(rows)
        return scores, model.reconstruction_error(rows), model.sensitivity(rows)

    for actual, expected in zip(results(X), results(X.toarray()), strict=True):
        assert_allclose(actual, expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", ["kmeans", "pivoted", "forward", "ransac", "random"])
@pytest.mark.parametrize("kernel", ["rbf", "cosine", "linear"])
def test_wide_sparse_rows_have_pre_images(rng, kernel, method):
    patterns = sparse.random_array((4, 2000), density=0.01, rng=rng).tocsr()
    X = patterns[rng.integers(4, size=200)]
    model = KernelPCA(3, kernel=kernel, n_landmarks=40, landmarks=method).fit(X)
    assert_allclose(model.denoise(X), X.toarray(), atol=1e-3)


def test_threads_change_results_only_by_rounding(rng):
    X = rng.normal(size=(30_000, 6))
    one, three = (KernelPCA(4, n_jobs=n_jobs).fit_transform(X) for n_jobs in (1, 3))
    assert_allclose(one, three, atol=1e-4)  # the pass is in float32


@pytest.mark.parametrize("kernel", KERNELS)
def test_standardize_equals_a_scaler_in_front(rng, kernel):
    X = rng.normal(size=(100, 4)) * [1, 1e3, 1e-3, 0] + 7.3
    expected = make_pipeline(StandardScaler(), KernelPCA(kernel=kernel)).fit_transform(X)
    assert_same_up_to_sign(KernelPCA(kernel=kernel, standardize=True).fit_transform(X), expected)


def test_the_default_width_follows_the_data(rng):
    X = rng.lognormal(size=(70_000, 9))
    assert KernelPCA().fit(X).gamma_ == pytest.approx(1 / (2 * X.var(axis=0).sum()))
    assert KernelPCA(gamma=None).fit(X[:50]).gamma_ == 1 / 9


@pytest.mark.parametrize("options", [{}, {"n_landmarks": 30}])
def test_a_kernel_that_is_too_narrow_is_named(rng, options):
    with pytest.warns(UserWarning, match="too narrow"):
        scores = KernelPCA(gamma=1000, **options).fit_transform(rng.normal(size=(100, 5)))
    assert scores.shape == (100, 2)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("n_rows", [1, 50, 300, 3000, 8000])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("row", [[0.0, 0.0], [0.1, 7.3]])
def test_identical_rows_give_zeros_at_every_size(row, kernel, n_rows):
    X = np.tile(row, (n_rows, 1))
    with pytest.warns(UserWarning, match="rank 0"):
        model = KernelPCA(kernel=kernel).fit(X)
    assert_array_equal(model.transform(X), np.zeros((n_rows, 2)))
    assert_allclose(model.inverse_transform(np.zeros((1, 2))), [row], atol=1e-9)


def test_columns_past_the_rank_are_zero(rng):
    with pytest.warns(UserWarning, match="rank 3"):
        scores = KernelPCA(5, kernel="linear").fit_transform(rng.normal(size=(400, 3)))
    assert_array_equal(scores.any(axis=0), [True, True, True, False, False])


def test_pandas_index_and_names_are_kept_both_ways(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 3)), index=range(1000, 1040), columns=list("abc"))
    model = KernelPCA().set_output(transform="pandas").fit(frame)
    scores = model.transform(frame)
    assert list(scores.columns) == ["kernelpca0", "kernelpca1"]
    for back in (model.inverse_transform(scores), model.denoise(frame)):
        assert back.index.equals(frame.index)
        assert back.columns.equals(frame.columns)
    with pytest.raises(ValueError, match="same order"):
        model.transform(frame[list("cab")])


def test_polars_names_are_kept_both_ways(rng):
    frame = pl.DataFrame(rng.normal(size=(40, 3)), schema=list("abc"))
    model = KernelPCA(3, kernel="linear").set_output(transform="polars").fit(frame)
    back = model.inverse_transform(model.transform(frame))
    assert back.columns == frame.columns
    assert_allclose(back.to_numpy(), frame.to_numpy(), atol=1e-10)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("gamma", ["scale", 0.1])
def test_a_bad_value_is_located_and_the_model_survives(rng, gamma, value):
    X = rng.normal(size=(60_000, 3))
    model = KernelPCA(gamma=gamma).fit(X[:50, :2])
    before = model.transform(X[:5, :2])
    X[54_321, 2] = value
    with pytest.raises(ValueError, match="row 54321, column 'c'"):
        model.fit(pd.DataFrame(X, columns=list("abc")))
    assert_array_equal(model.transform(X[:5, :2]), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 1.5}, "fraction"),
        ({"kernel": "gauss"}, "'rbf'"),
        ({"kernel": lambda a, b: 1.0}, "two blocks"),
        ({"kernel": lambda a, b: a[:, :1] + 0 * b[:, 0]}, "not symmetric"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "poly", "gamma": 1e90, "degree": 5}, "overflows"),
        ({"gamma": -1}, "gamma"),
        ({"solver": "arpack"}, "solver"),
        ({"n_landmarks": 0}, "n_landmarks"),
        ({"landmarks": np.ones((4, 2))}, "2 columns, but X has 3"),
        ({"landmarks": [3, 99]}, "Row numbers"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_parameter_is_named(rng, options, message):
    with pytest.raises(ValueError, match=message):
        KernelPCA(**options).fit(rng.normal(size=(20, 3)))


@pytest.mark.parametrize("n_rows", [300, 12_000])
def test_a_sparse_column_far_from_zero_gives_the_dense_result(rng, n_rows):
    X = sparse.random_array((n_rows, 300), density=0.03, rng=rng).toarray()
    X[:, 0] = 1e8 + rng.normal(size=n_rows)
    stored, full = (KernelPCA(landmarks=np.arange(60)).fit(x) for x in (sparse.csr_array(X), X))
    assert_allclose(stored.explained_variance_, full.explained_variance_, rtol=1e-6)
    stored, full = (KernelPCA().fit(x) for x in (sparse.csr_array(X), X))
    assert_allclose(stored.explained_variance_, full.explained_variance_, rtol=0.01)


@pytest.mark.parametrize("kernel", KERNELS)
def test_entries_that_are_stored_twice_are_summed(rng, kernel):
    columns = rng.integers(10, size=(100, 8))
    X = sparse.csr_array((rng.normal(size=800), columns.ravel(), np.arange(0, 801, 8)), (100, 300))
    scores = KernelPCA(kernel=kernel).fit_transform(X)
    assert X.nnz == 800
    assert_allclose(scores, KernelPCA(kernel=kernel).fit_transform(X.toarray()), atol=1e-8)


def test_a_masked_cell_is_a_missing_one(rng):
    X = np.ma.array(rng.normal(size=(50, 3)))
    X[7, 1] = np.ma.masked
    with pytest.raises(ValueError, match="row 7, column 1"):
        KernelPCA().fit(X)
    model = KernelPCA(missing="fill")
    assert_allclose(model.fit_transform(X), model.fit_transform(X.filled(np.nan)))


@pytest.mark.parametrize("kernel", [lambda x, y: x @ y, lambda x, y: np.exp(-np.sum((x - y) ** 2))])
def test_a_kernel_of_two_rows_is_told_how_to_take_blocks(rng, kernel):
    with pytest.raises(ValueError, match="pairwise_kernels"):
        KernelPCA(kernel=kernel).fit(rng.normal(size=(50, 3)))
