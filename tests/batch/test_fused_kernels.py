"""The kernels' compiled loops against the literal formula, and large tables that use them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from kernspace import KernelFDA, KernelPCA, KernelRegressor, load
from kernspace.core.fused_kernel import FusedKernel
from kernspace.core.kernels import CUSP_MARGIN, RBF, Matern

N_ROWS = 40_000
TOLERANCE = {np.float32: 2e-5, np.float64: 1e-13}


def literal(kernel, rows, landmarks):
    squares = kernel.gamma * ((rows[:, None] - landmarks) ** 2).sum(axis=2)
    if isinstance(kernel, RBF):
        return np.exp(-squares)
    r = np.sqrt((4 * kernel.nu * squares - CUSP_MARGIN * (kernel.nu == 0.5)).clip(0))
    return {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r**2 / 3}[kernel.nu] * np.exp(-r)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("nu", [None, 0.5, 1.5, 2.5])
@pytest.mark.parametrize("seed", range(12))
def test_values_and_products_of_any_shape(seed, nu, dtype):
    rng = np.random.default_rng(seed)
    n_rows = [0, 1, 15, 17, 400, 401, 1000][seed % 7]
    n_columns, n_landmarks, rank = rng.integers(1, [40, 70, 20])
    offset, gamma, close = 1e6 * (seed % 2), 1 / n_columns, {"atol": TOLERANCE[dtype], "rtol": 0}
    rows, landmarks = (offset + rng.normal(size=(n, n_columns)) for n in (n_rows, n_landmarks))
    whitening, origin = rng.normal(size=(n_landmarks, rank)) / 8, rng.normal(size=rank) / 4
    shares = rng.random(n_rows) / (n_rows + 1)

    kernel = Matern(gamma, nu) if nu else RBF(gamma)
    fused, values = FusedKernel(kernel, landmarks, dtype), literal(kernel, rows, landmarks)
    assert fused(rows).dtype == dtype
    np.testing.assert_allclose(fused(rows), values, **close)
    np.testing.assert_allclose(fused.combined(whitening)(rows), values @ whitening, **close)
    products, offsets, with_origin = fused.sums(whitening, origin)(rows, shares)
    coordinates = values @ whitening - origin
    np.testing.assert_allclose(products, (values.T * shares) @ coordinates, **close)
    np.testing.assert_allclose(offsets, shares @ coordinates, **close)
    np.testing.assert_allclose(with_origin, values @ whitening @ origin, **close)


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float32, 40), (np.float64, 300)])
def test_the_exponential_is_exact_to_rounding_and_stops_at_its_floor(dtype, lowest):
    squares = np.linspace(0, 2 * lowest, 10_001)
    values = FusedKernel(RBF(1.0), np.zeros((1, 1)), dtype)(np.sqrt(squares)[:, None])[:, 0]
    exponents = np.minimum(squares, lowest)
    errors = np.abs(values * np.exp(exponents) - 1)
    assert np.all(errors < 3 * np.finfo(dtype).eps * (1 + exponents))


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("kernel", [RBF(0.2), Matern(0.2, 2.5)])
def test_a_far_cluster_keeps_its_digits(rng, kernel, dtype):
    rows = rng.normal(size=(101, 3))
    rows[::10] += 1e7
    values = FusedKernel(kernel, rows[:33], dtype)(rows)
    np.testing.assert_allclose(values, literal(kernel, rows, rows[:33]), atol=TOLERANCE[dtype])


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "matern"])
def test_a_large_table_gets_what_its_parts_get(rng, kernel, form):
    X = rng.normal(size=(N_ROWS, 5)) + 50
    model = KernelPCA(3, kernel=kernel).fit(form(X))
    for method in (model.transform, model.reconstruction_error):
        np.testing.assert_allclose(method(form(X))[:500], method(X[:500]), atol=1e-11)
    rounded = model.transform(form(X.astype(np.float32)))
    assert rounded.dtype == np.float32
    np.testing.assert_allclose(rounded, model.transform(X), atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "method"), [(KernelRegressor, "predict"), (KernelFDA, "predict_proba")]
)
def test_predictions_for_a_large_table_are_those_for_its_parts(rng, estimator, method):
    X = rng.normal(size=(N_ROWS, 3))
    predict = getattr(estimator().fit(X[:200], (X[:200, 0] * X[:200, 1] > 0) * 1), method)
    np.testing.assert_allclose(predict(X)[-500:], predict(X[-500:]), atol=1e-8)


def test_a_large_fit_repeats_and_is_saved_like_any_other(rng, tmp_path):
    X = rng.normal(size=(N_ROWS, 5))
    model = KernelPCA(3).fit(X)
    scores = model.transform(X)
    model.save(tmp_path / "model.ks")
    for other in (
        KernelPCA(3).fit(X),
        load(tmp_path / "model.ks"),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_array_equal(other.transform(X), scores)


@pytest.mark.parametrize("kernel", ["rbf", "matern", "poly", "cosine"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e200])
def test_a_bad_value_that_only_the_pass_meets_is_named(rng, kernel, value):
    X = rng.normal(size=(N_ROWS, 120 if kernel == "cosine" else 1))
    X[31_234, 0] = value
    with pytest.raises(ValueError, match="row 31234, column 0"):
        KernelPCA(2, kernel=kernel, gamma=0.5).fit(X)


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="3 columns, not 2"):
        FusedKernel(RBF(1.0), np.eye(3), np.float64)(np.ones((5, 2)))


def test_a_small_table_does_not_load_numba():
    code = (
        "import sys, numpy as np; from kernspace import KernelPCA;"
        "KernelPCA().fit_transform(np.random.default_rng(0).normal(size=(20_000, 8)));"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_float32_rows_far_from_zero_are_measured_from_the_landmarks_centre(rng):
    landmarks, kernel = 1e6 + rng.normal(size=(30, 5)), RBF(0.1)
    rows = (1e6 + rng.normal(size=(50, 5))).astype(np.float32)
    values = FusedKernel(kernel, landmarks, np.float32)(rows)
    np.testing.assert_allclose(values, literal(kernel, rows, landmarks), atol=TOLERANCE[np.float32])
