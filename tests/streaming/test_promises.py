"""The promises of a stream, for StreamingKernelPCA."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from truth import KERNELS, assert_same_up_to_sign, dense_kernel_pca

from kernspace import KernelPCA, StreamingKernelPCA, load


def test_it_learns_from_the_first_row(rng):
    X = rng.normal(size=(3, 4))
    model = StreamingKernelPCA(2).partial_fit(X[:1])
    assert_array_equal(model.transform(X), np.zeros((3, 2)))
    assert model.partial_fit(X[1:]).explained_variance_.all()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_it_equals_the_batch_fit_while_the_basis_holds_every_row(rng, kernel, standardize):
    X = rng.normal(size=(100, 3)) + 2
    options = {"kernel": kernel, "standardize": standardize}
    stream = StreamingKernelPCA(**options).partial_fit(X[:50]).partial_fit(X[50:])
    batch = KernelPCA(**options).fit(X)
    assert_allclose(stream.eigenvalues_, batch.eigenvalues_)
    assert_same_up_to_sign(stream.transform(X), batch.transform(X))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_rows_fade_by_the_half_life(rng, kernel):
    X = rng.normal(size=(700, 2)) * [2, 1]
    model = StreamingKernelPCA(kernel=kernel, gamma=0.1, n_landmarks=100, half_life=150).fit(X)
    weights = 0.5 ** (np.arange(700)[::-1] / 150)
    variances, scores, _ = dense_kernel_pca(X, X, 2, kernel, 0.1, weights)
    assert_allclose(model.explained_variance_, variances, rtol=1e-5)
    assert_same_up_to_sign(model.transform(X), scores, atol=1e-3)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("noise", [0, 1e-6])
@pytest.mark.parametrize("n_flat", [30, 5000])
def test_a_flat_start_does_not_spoil_the_model(rng, n_flat, noise, standardize):
    moving = rng.normal(size=(10_000, 3)) * 50
    X = np.vstack([rng.normal(size=(n_flat, 3)) * noise, moving])
    stream = StreamingKernelPCA(3, n_landmarks=60, standardize=standardize).fit(X)
    batch = KernelPCA(3, standardize=standardize).fit(X)
    ratio = stream.explained_variance_ratio_.sum() / batch.explained_variance_ratio_.sum()
    assert 0.8 < ratio < 1.25
    assert stream.n_samples_seen_ == len(X)


def test_a_column_that_wakes_up_late_gets_its_scale(rng):
    X = rng.normal(size=(8000, 3)) * [1, 1, 1e4]
    X[:1000, 2] = 0
    model = StreamingKernelPCA(3, standardize=True, n_landmarks=60).fit(X)
    assert model.explained_variance_ratio_.sum() > 0.5


@pytest.mark.parametrize("half_life", [None, 300])
def test_batching_and_reading_change_nothing(rng, half_life):
    X = rng.normal(size=(3000, 4))
    whole = StreamingKernelPCA(3, n_landmarks=30, half_life=half_life)
    judged = whole.update(X)
    pieces, errors = StreamingKernelPCA(3, n_landmarks=30, half_life=half_life), []
    for batch in np.split(X, np.unique(rng.integers(1, 3000, 80))):
        errors.append(pieces.update(batch).error)
        pieces.transform(X[:2])
    assert_allclose(pieces.transform(X), whole.transform(X), atol=1e-10)
    assert_allclose(np.concatenate(errors), judged.error, atol=1e-10)


def test_every_row_counts_in_what_is_read(rng):
    X = rng.normal(size=(5000, 3)) * [3, 2, 1]
    model = StreamingKernelPCA(3, kernel="linear").fit(X[:4990])
    for end in range(4991, 5001):
        model.partial_fit(X[end - 1 : end])
        expected = np.linalg.eigvalsh(np.cov(X[:end].T, ddof=0))[::-1]
        assert_allclose(model.explained_variance_, expected, rtol=1e-10)


def test_update_judges_a_row_before_learning_it(rng):
    X = rng.normal(size=(4000, 3)) * [3, 2, 1]
    model = StreamingKernelPCA(n_landmarks=50)
    assert np.isnan(model.update(X[:1]).scores).all()
    model.update(X[1:3900])
    scores, errors = model.transform(X[3900:]), model.reconstruction_error(X[3900:])
    judged = model.update(X[3900:])
    assert_allclose(judged.scores, scores, atol=0.05)
    assert_allclose(judged.error, errors, atol=0.05)
    assert model.update(np.full((1, 3), 100.0)).error[0] > 1
    assert model.n_samples_seen_ == 4001


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_signs_do_not_flip(kernel, seed):
    X = np.random.default_rng(seed).normal(size=(500, 3)) * [3, 2, 1]
    model = StreamingKernelPCA(2, kernel=kernel)
    readings = np.array([model.partial_fit(batch).transform(X) for batch in np.split(X, 50)])
    assert (np.einsum("tij,tij->tj", readings[1:], readings[:-1])[1:] > 0).all()


@pytest.mark.parametrize("stop", [1, 100, 1777])
def test_saving_and_going_on_equals_an_unbroken_run(rng, tmp_path, stop):
    X = rng.normal(size=(3000, 3))
    options = {"n_landmarks": 25, "half_life": 400, "standardize": True, "random_state": 5}
    StreamingKernelPCA(**options).partial_fit(X[:stop]).save(tmp_path / "model")
    resumed = load(tmp_path / "model").partial_fit(X[stop:])
    assert_allclose(
        resumed.transform(X), StreamingKernelPCA(**options).fit(X).transform(X), atol=1e-10
    )


def test_the_axis_turns_only_with_a_half_life(rng):
    X = rng.normal(size=(2500, 2))
    X[:2000, 1] *= 0.01
    X[2000:, 0] *= 0.01
    drivers = [
        StreamingKernelPCA(1, half_life=half_life).fit(X).sensitivity(X).argmax()
        for half_life in (None, 100)
    ]
    assert drivers == [0, 1]


def test_a_bad_value_refuses_a_batch_but_not_a_live_feed(rng):
    X = rng.normal(size=(900, 3))
    dirty = X.copy()
    dirty[850, 1] = np.nan
    model = StreamingKernelPCA(n_landmarks=20).fit(X[:300])
    with pytest.raises(ValueError, match="row 550, column 1"):
        model.partial_fit(dirty[300:])
    with pytest.warns(UserWarning, match="row 550, column 1"):
        error = model.update(dirty[300:]).error
    assert_array_equal(np.flatnonzero(np.isnan(error)), [550])
    clean = StreamingKernelPCA(n_landmarks=20).fit(np.delete(X, 850, axis=0))
    assert_allclose(model.transform(X), clean.transform(X), atol=1e-10)


def test_the_callers_array_may_be_reused(rng):
    X, buffer = rng.normal(size=(400, 3)), np.empty((1, 3))
    model = StreamingKernelPCA(n_landmarks=20)
    for buffer[0] in X:
        model.update(buffer)
    assert_allclose(model.transform(X), StreamingKernelPCA(n_landmarks=20).fit(X).transform(X))


def test_sparse_batches_equal_dense_ones(rng):
    X = sparse.random_array((400, 300), density=0.05, rng=rng).tocsr()
    models = [StreamingKernelPCA(n_landmarks=20).fit(rows) for rows in (X, X.toarray())]
    assert_allclose(models[0].transform(X), models[1].transform(X.toarray()), atol=1e-10)


@pytest.mark.parametrize("kernel", ["sigmoid", "precomputed", lambda a, b: np.tanh(2 * a @ b.T)])
def test_kernels_that_a_stream_cannot_use_are_refused(rng, kernel):
    with pytest.raises(ValueError, match="KernelPCA"):
        StreamingKernelPCA(kernel=kernel).fit(rng.normal(size=(30, 3)))


@pytest.mark.parametrize("solver", ["exact", "subset"])
def test_it_goes_on_from_a_batch_model(rng, solver):
    X = rng.normal(size=(3000, 3)) * [3, 2, 1]
    batch = KernelPCA(solver=solver, gamma=0.05).fit(X[:800])
    stream = StreamingKernelPCA.from_batch(batch)
    assert_allclose(stream.transform(X), batch.transform(X), atol=1e-3)
    stream.partial_fit(X[800:])
    assert stream.n_samples_seen_ == 3000
    assert_allclose(stream.eigenvalues_, KernelPCA(gamma=0.05).fit(X).eigenvalues_, rtol=0.01)
