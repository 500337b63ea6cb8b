"""What SubKHA, KHA and GHA promise, as estimators and as streams."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import KERNELS, assert_same_up_to_sign, gram

from benchmarks import datasets
from kernspace import GHA, KHA, KernelPCA, StreamingKernelPCA, SubKHA, load

ALL = pytest.mark.parametrize("learner", [SubKHA, KHA, GHA])
STREAMS = pytest.mark.parametrize("learner", [SubKHA, GHA])
RATES = pytest.mark.parametrize("rate", ["auto", 0.02])


def captured(model, X):
    """The variance of its scores, as a share of that of the batch solver's."""
    kernel = getattr(model, "kernel", "linear")
    batch = KernelPCA(model.n_components_, kernel=kernel, gamma=model.gamma_).fit(X)
    return model.transform(X).var(axis=0).sum() / batch.explained_variance_.sum()


@parametrize_with_checks([SubKHA(), KHA(), GHA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@ALL
@pytest.mark.parametrize("table", [load_iris, load_wine, load_digits])
def test_defaults_converge_on_standardised_data(learner, table):
    X = table().data[:900]
    X = datasets.standardized(X[:, X.std(axis=0) > 1e-3])
    model = learner(3).fit(X)
    assert 0.9 < captured(model, X) < 1.01
    assert_allclose(model.explained_variance_, model.transform(X).var(axis=0), rtol=0.25)


@pytest.mark.parametrize("learner", [SubKHA, KHA])
@pytest.mark.parametrize("kernel", [*KERNELS, partial(gram, gamma=0.05)])
def test_every_kernel_converges(rng, learner, kernel):
    X = rng.normal(size=(600, 3)) * [3, 2, 1]
    assert 0.95 < captured(learner(kernel=kernel).fit(X), X) < 1.01


@ALL
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_automatic_rate_survives_heavy_tails_at_any_scale(rng, learner, scale):
    X = scale * rng.standard_cauchy(size=(800, 4))
    options = {} if learner is GHA else {"kernel": "linear"}
    assert np.isfinite(learner(3, **options).fit_transform(X)).all()


@RATES
def test_gha_finds_the_axes_of_pca_far_from_the_origin(rng, rate):
    X = rng.normal(size=(20_000, 3)) * [3, 2, 1] @ np.linalg.qr(rng.normal(size=(3, 3))).Q + 1e6
    model, pca = GHA(learning_rate=rate, tau=None if rate == "auto" else 100).fit(X), PCA(2).fit(X)
    assert_same_up_to_sign(model.components_.T, pca.components_.T, atol=0.06)
    assert_allclose(model.explained_variance_ratio_, pca.explained_variance_ratio_, rtol=0.05)
    assert_allclose(model.denoise(X[:9]), pca.inverse_transform(pca.transform(X[:9])), atol=0.2)


def test_gha_holds_no_square_matrix_of_the_columns(rng):
    X = rng.normal(size=(20, 100_000))
    assert GHA().fit(X).components_.shape == (2, 100_000)


@ALL
def test_a_fraction_of_the_variance_or_all_of_it(rng, learner):
    X = rng.normal(size=(1000, 4)) * [4, 3, 1, 0.5]
    options = {} if learner is GHA else {"kernel": "linear"}
    assert learner(0.9, **options).fit(X).n_components_ == 2
    assert learner(None, **options).fit(X[:60]).n_components_ == 4


@ALL
def test_columns_past_the_rank_are_zero(rng, learner):
    X = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 5)) + 100
    options = {} if learner is GHA else {"kernel": "linear"}
    with pytest.warns(UserWarning, match="rank 2"):
        scores = learner(4, **options).fit_transform(X)
    assert scores[:, :2].all()
    assert not scores[:, 2:].any()


@ALL
@RATES
@pytest.mark.parametrize("n_rows", [1, 50, 300])
def test_identical_rows_give_zeros_and_a_warning(learner, rate, n_rows):
    with pytest.warns(UserWarning, match="rank 0"):
        assert not learner(learning_rate=rate).fit_transform(np.full((n_rows, 3), 7.0)).any()


@pytest.mark.parametrize("learner", [SubKHA, KHA])
def test_a_kernel_that_is_too_narrow_is_named(rng, learner):
    with pytest.warns(UserWarning, match="too narrow"):
        assert learner(gamma=1000).fit_transform(rng.normal(size=(100, 5))).shape == (100, 2)


@ALL
def test_pre_images_names_sparse_rows_and_files(rng, learner, tmp_path):
    X = rng.normal(size=(400, 3)) * [3, 2, 0.01]
    frame = pd.DataFrame(X, columns=list("abc"), index=range(1000, 1400))
    model = learner(2 if learner is GHA else 12).fit(frame)
    model.save(tmp_path / "model")
    back = load(tmp_path / "model").denoise(frame)
    assert back.index.equals(frame.index)
    assert back.columns.equals(frame.columns)
    assert np.median(np.abs(back - frame)) < 0.05
    from_sparse = learner(model.n_components).fit(sparse.csr_array(X))
    assert_allclose(from_sparse.transform(X), model.transform(frame), atol=1e-6)


@STREAMS
@RATES
def test_batching_and_reading_change_nothing(rng, learner, rate):
    X = rng.normal(size=(2000, 4))
    whole, pieces = (learner(3, learning_rate=rate, forgetting=0.999) for _ in range(2))
    judged, errors = whole.update(X), []
    for batch in np.split(X, np.unique(rng.integers(1, 2000, 40))):
        errors.append(pieces.update(batch).error)
        pieces.transform(X[:2])
    assert_allclose(pieces.transform(X), whole.transform(X), atol=1e-10)
    assert_allclose(np.concatenate(errors), judged.error, atol=1e-10)
    assert np.isnan(judged.error[0])
    assert np.isfinite(judged.error[4:]).all()


@STREAMS
@pytest.mark.parametrize("stop", [1, 100, 777])
def test_saving_and_going_on_equals_an_unbroken_run(rng, tmp_path, learner, stop):
    X = rng.normal(size=(1500, 3))
    learner(standardize=True).partial_fit(X[:stop]).save(tmp_path / "model")
    resumed = load(tmp_path / "model").partial_fit(X[stop:])
    assert_allclose(resumed.transform(X), learner(standardize=True).fit_transform(X), atol=1e-10)


@STREAMS
def test_epochs_are_passes_that_count_each_row_once(rng, learner):
    X, by_hand = rng.normal(size=(300, 3)), learner()
    for _ in range(3):
        by_hand.partial_fit(X)
    model = learner(n_epochs=3).fit(X)
    assert_allclose(model.transform(X), by_hand.transform(X))
    assert_allclose(model.eigenvalues_, 300 * model.explained_variance_)
    assert model.partial_fit(X[:5]).n_samples_seen_ == 305


@STREAMS
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_flat_start_does_not_spoil_the_model(rng, learner, noise):
    moving = rng.normal(size=(5000, 3)) * [50, 30, 10]
    model = learner().fit(np.vstack([noise * rng.normal(size=(1000, 3)), moving]))
    assert captured(model, moving) > 0.9


@STREAMS
def test_signs_do_not_flip(rng, learner):
    X, model = rng.normal(size=(500, 3)) * [3, 2, 1], learner()
    readings = np.array([model.partial_fit(batch).transform(X) for batch in np.split(X, 50)])
    assert (np.einsum("tij,tij->tj", readings[1:], readings[:-1])[1:] > 0).all()


@STREAMS
@pytest.mark.parametrize("center", [True, False])
def test_the_axis_turns_with_forgetting(rng, learner, center):
    X = rng.normal(size=(2500, 2))
    X[:2000, 1] = X[2000:, 0] = 0
    options = {} if learner is GHA else {"kernel": "linear"}
    model = learner(1, forgetting=0.5 ** (1 / 100), center=center, **options).fit(X)
    assert model.sensitivity(X)[0, 1] > 0.95


def test_the_factor_stays_exact_through_thousands_of_exchanges(rng):
    X = datasets.rotating_parabola(20_000, rng, period=5000)
    model = SubKHA(5, n_landmarks=200, gamma=0.1, forgetting=0.98, alpha=0, ridge=1e-10).fit(X)
    R, Y = model._solver.factor, model.landmarks_
    assert_allclose(R.T @ R, gram(Y, Y, gamma=0.1) + 1e-10 * np.eye(200), atol=1e-12)
    assert model.reconstruction_error(X[-100:]).mean() < 0.1


@ALL
def test_a_diverging_rate_leaves_the_last_good_model(rng, learner):
    X = rng.normal(size=(300, 3))
    model = learner().fit(X)
    before = model.transform(X)
    with pytest.raises(ValueError, match="diverged at learning_rate=50"):
        model.set_params(learning_rate=50).fit(X)
    assert_array_equal(model.transform(X), before)


@pytest.mark.parametrize("learner", [GHA, partial(SubKHA, kernel="linear")])
@pytest.mark.parametrize("method", ["partial_fit", "update"])
def test_the_call_that_diverges_raises_and_a_smaller_rate_goes_on(rng, learner, method):
    X, wild = rng.normal(size=(700, 3)), rng.normal(size=(3, 3)) * 100
    model = learner(learning_rate=0.01).partial_fit(X)
    before = model.transform(X)
    with pytest.raises(ValueError, match="diverged"):
        getattr(model, method)(wild)
    assert_array_equal(model.transform(X), before)
    getattr(model.set_params(learning_rate=1e-6), method)(wild)
    assert model.n_samples_seen_ == 703
    assert_allclose(model.transform(X), before, atol=0.5)


@pytest.mark.parametrize("learner", [SubKHA, StreamingKernelPCA])
def test_a_row_that_overflows_the_kernel_does_not_spoil_the_stream(rng, learner):
    X = rng.normal(size=(700, 3))
    model = learner(kernel="poly").partial_fit(X)
    with pytest.raises(ValueError, match="overflows"):
        model.partial_fit(np.full((1, 3), 1e120))
    assert np.isfinite(model.partial_fit(X).transform(X)).all()


@pytest.mark.parametrize("learner", [SubKHA, KHA])
def test_an_indefinite_kernel_is_refused(rng, learner):
    with pytest.raises(ValueError, match="positive semidefinite"):
        learner(kernel=lambda A, B: np.tanh(2 * A @ B.T)).fit(rng.normal(size=(30, 3)))


def test_kha_refuses_a_gram_matrix_that_will_not_fit():
    with pytest.raises(MemoryError, match="SubKHA"):
        KHA().fit(np.zeros((2_000_000, 1)))


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": 0},
        {"learning_rate": "fast"},
        {"tau": 10},
        {"forgetting": 1.5},
        {"forgetting": 0},
        {"alpha": np.nan},
        {"threshold": -1},
        {"n_epochs": 0},
        {"ridge": 0},
        {"kernel": "sigmoid"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(rng, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SubKHA(**options).fit(rng.normal(size=(9, 2)))


def test_it_compiles_on_first_use_and_then_comes_from_the_cache(rng):
    SubKHA().fit(rng.normal(size=(9, 2)))
    script = """
import sys, kernspace
model = kernspace.SubKHA(1)
assert "numba" not in sys.modules
model.fit([[0.0], [1.0], [3.0]])
from kernspace.hebbian.loops import subkha_pass
assert subkha_pass.stats.cache_hits and not subkha_pass.stats.cache_misses
"""
    subprocess.run([sys.executable, "-c", script], check=True)
