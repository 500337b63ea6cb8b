"""Wild values set no scale, and everything else counts in full."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import roc_auc_score

import kernspace
from kernspace import KernelPCA, KernelSubspaceClassifier, StreamingKernelPCA
from kernspace.core.fences import Fences
from kernspace.exceptions import OutlierWarning

pytestmark = pytest.mark.filterwarnings("error::kernspace.exceptions.OutlierWarning")

HONEST = {
    "normal": lambda rng, shape: rng.normal(size=shape) * [1, 1e3, 1e-3] + [0, 1e6, 5],
    "lognormal": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "often at rest": lambda rng, shape: rng.normal(30, 0.2, shape) * (rng.random(shape) < 0.85),
    "coarse steps": lambda rng, shape: rng.normal(32, 0.002, shape) + (rng.random(shape) < 0.2),
    "counts": lambda rng, shape: rng.poisson(0.1, shape) * 1.0,
    "mostly zero": lambda rng, shape: rng.normal(50, 5, shape) * (rng.random(shape) < 0.02),
    "rare flags": lambda rng, shape: 1000.0 * (np.arange(shape[0])[:, None] % 97 == [0, 1, 2]),
    "mostly idle": lambda rng, shape: np.where(
        rng.random((shape[0], 1)) < 0.06, rng.normal(50, 5, shape), rng.normal(0, 1e-3, shape)
    ),
}


@pytest.mark.parametrize("n_rows", [200, 20_000])
@pytest.mark.parametrize("kind", HONEST)
def test_honest_data_gets_the_plain_mean_and_variance(rng, kind, n_rows):
    X = HONEST[kind](rng, (n_rows, 3))
    model = KernelPCA(landmarks=X[:20]).fit(X)
    assert model.gamma_ == pytest.approx(1 / (2 * X.var(axis=0).sum()), rel=1e-9)
    scaled = KernelPCA(3, kernel="linear", standardize=True).fit(X)
    assert_allclose(scaled.explained_variance_, np.linalg.eigvalsh(np.corrcoef(X.T))[::-1], 1e-6)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("n_rows", "n_wild"), [(30, 1), (500, 50), (20_000, 1), (20_000, 2000)])
def test_placeholders_set_no_scale_and_are_counted(rng, n_rows, n_wild, standardize):
    X = rng.normal(size=(n_rows, 3)) * [1, 2, 3]
    spoiled, new = X.copy(), X[:9]
    spoiled[5 : 5 + n_wild, 1] = -9999
    with pytest.warns(OutlierWarning, match=f"{n_wild:,} rows? .* -9999 at row 5, column 1"):
        model = KernelPCA(landmarks=new, standardize=standardize).fit(spoiled)
    clean = KernelPCA(landmarks=new, standardize=standardize).fit(X)
    assert model.gamma_ == pytest.approx(clean.gamma_, rel=0.1)
    assert_allclose(np.std(model._scaler(X), axis=0), np.std(clean._scaler(X), axis=0), rtol=0.15)


def test_a_wild_value_in_a_constant_column_or_in_sparse_rows_sets_no_width(rng):
    X = sparse.random_array((3000, 400), density=0.05, rng=rng).toarray()
    X[:, 7] = 0
    expected = 1 / (2 * X.var(axis=0).sum())
    X[2500, 7] = -999_999
    for stored in (X, sparse.csr_array(X)):
        with pytest.warns(OutlierWarning, match="row 2500, column 7"):
            assert KernelPCA(n_landmarks=5).fit(stored).gamma_ == pytest.approx(expected)


def test_fences_pass_over_gaps(rng):
    X = rng.normal(100, 1, (200, 3))
    X[::2, 0], X[:, 2], X[7, 0] = np.nan, np.nan, -200
    assert np.argwhere(Fences.of(X, by_column=True).is_wild(X)).tolist() == [[7, 0]]


@pytest.mark.parametrize("name", ["KernelSubspaceClassifier", "KernelFDA", "SubspaceSOMClassifier"])
def test_one_wild_cell_leaves_a_classifier_unharmed(rng, name):
    y, X = np.arange(1200) % 2, rng.normal(size=(1200, 2))
    X *= np.where(y, 3 / np.linalg.norm(X, axis=1), 0.5)[:, None]
    X[5, 0] = -999_999
    with pytest.warns(OutlierWarning):
        model = getattr(kernspace, name)(n_landmarks=40).fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > 0.98


def curve(rng, n_rows):
    a = rng.normal(size=n_rows)
    return np.column_stack([a, a * a, np.sin(2 * a)]) + rng.normal(0, 0.1, (n_rows, 3))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("burst", "step"),
    [(slice(100, 130), 0), (slice(0, 150), 0), (slice(1000, 1500), 0), (slice(0), 300)],
)
def test_a_stream_sees_again_once_a_disturbance_has_faded(rng, burst, step, standardize):
    X, normal = curve(rng, 6000), curve(rng, 300) + np.array([0, step, 0])
    X[1000:, 1] += step
    X[burst, 1] = -9999
    model = StreamingKernelPCA(5, n_landmarks=40, half_life=200, standardize=standardize)
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):
        model.fit(X)
    errors = model.reconstruction_error(np.vstack([normal, normal + np.array([0, 5, 0])]))
    assert roc_auc_score(np.arange(600) >= 300, errors) > 0.9


def test_a_classifier_of_a_stream_recovers_too(rng):
    y, X = np.arange(8000) % 2, rng.normal(size=(8000, 2))
    X[:, 1] += 6 * y
    X[1500:2100, 1] = -9999
    model = KernelSubspaceClassifier(n_landmarks=20, half_life=200, kernel="rbf", standardize=True)
    assert model.fit(X[:7500], y[:7500]).score(X[7500:], y[7500:]) > 0.98


@pytest.mark.filterwarnings("error")
def test_a_rare_level_beside_filled_gaps_is_not_wild(rng):
    levels = rng.choice(["a", "b", "c", None], 5000, p=[0.85, 0.04, 0.01, 0.1])
    frame = pd.DataFrame({"level": levels, "x": rng.normal(size=5000)})
    scores = KernelPCA(standardize=True, missing="fill").fit_transform(frame)
    assert np.isfinite(scores).all()


def test_a_stream_counts_the_wild_rows_at_its_start(rng):
    X = rng.normal(size=(600, 3))
    X[[10, 90], 1] = -9999
    with pytest.warns(OutlierWarning, match="2 rows"):
        StreamingKernelPCA().fit(X)
