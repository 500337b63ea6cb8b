import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import KERNELS, gram

import kernspace
from benchmarks.suites.prediction import daily_forecasts, windowed_ridge
from benchmarks.tabular import air, table
from kernspace import KernelRegressor
from kernspace.core.arrays import to_host
from kernspace.exceptions import OutlierWarning


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


def waves(n_rows, rng, noise=0.1):
    X = rng.uniform(-2, 2, (n_rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + noise * rng.normal(size=n_rows)


@parametrize_with_checks([KernelRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_given_kernel_is_kernel_ridge_with_an_intercept(rng):
    (X, y), weights = waves(94, rng), rng.uniform(0.5, 2, 94)
    Y = np.column_stack([y, 100 - 3 * y**2])
    model = KernelRegressor(gamma=0.7, ridge=0.3).fit(X, Y, weights)
    # A large constant in the kernel is an intercept with no penalty.
    dense = KernelRidge(0.3, kernel="precomputed").fit(gram(X, X, gamma=0.7) + 1e7, Y, weights)
    expected = dense.predict(gram(X + 0.1, X, gamma=0.7) + 1e7)
    assert_allclose(model.predict(X + 0.1), expected, atol=1e-4)


def test_the_linear_kernel_is_ridge_regression(rng):
    X, y = waves(3000, rng)
    model = KernelRegressor(kernel="linear", ridge=50, standardize=False).fit(X, y)
    assert_allclose(model.predict(X), Ridge(50).fit(X, y).predict(X), atol=1e-9)


def test_units_and_idle_columns_do_no_harm():
    X, y = make_friedman1(1600, 30, noise=1, random_state=0)
    X = X * np.logspace(-6, 6, 30) + 1
    model = KernelRegressor().fit(X[:600], 1e6 * y[:600])
    assert rmse(model.predict(X[600:]) / 1e6, y[600:]) < 1.25
    assert set(np.argsort(model.feature_importances_)[-5:]) == set(range(5))


@pytest.mark.parametrize("seed", range(3))
def test_predictions_for_new_mixes_of_concrete_stay_plausible(seed, data):
    X, y = table(data, "concrete")
    model = KernelRegressor(random_state=seed).fit(X, y)
    wetter = X.assign(water=np.roll(X["water"], 500))
    assert rmse(model.predict(wetter), model.predict(X)) < y.std()
    assert {"age", "cement"} <= set(X.columns[np.argsort(model.feature_importances_)[-3:]])


def test_a_trend_goes_on_beyond_the_training_range(rng):
    X = rng.uniform(0, 1, (300, 2))
    model = KernelRegressor().fit(X, X @ [3, -1] + 0.05 * rng.normal(size=300))
    assert_allclose(model.predict([[2, 0.5], [-1, 0.5]]), [5.5, -3.5], atol=0.5)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_intervals_cover_at_the_rate_asked_for(method, rng):
    X, y = waves(8000, rng, noise=0)
    y += 0.2 * rng.standard_t(3, 8000)
    model = getattr(KernelRegressor(), method)(X[:4000], y[:4000])
    for coverage in (0.5, 0.9, 0.99):
        lower, upper = model.predict_interval(X[4000:], coverage).T
        covered = np.mean((lower <= y[4000:]) & (y[4000:] <= upper))
        assert abs(covered - coverage) < 3.5 * np.sqrt(coverage * (1 - coverage) / 800)


@pytest.mark.parametrize("n_rows", [60, 200])
def test_intervals_cover_on_a_short_table(n_rows):
    X, y = make_friedman1(1000 + 8 * n_rows, 10, noise=2, random_state=1)
    covered = []
    for rows in np.arange(1000, len(y)).reshape(8, -1):
        lower, upper = KernelRegressor().fit(X[rows], y[rows]).predict_interval(X[:1000]).T
        covered.append(np.mean((lower <= y[:1000]) & (y[:1000] <= upper)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.05)


def test_two_placeholders_are_left_out_and_a_real_tail_stays(rng):
    X, y = waves(600, rng)
    marked, tailed = y.copy(), y.copy()
    marked[[5, 6, 7, 8]], tailed[[5, 6]] = (-9999, -9999, 9999, 9999), (700, 900)
    with pytest.warns(OutlierWarning, match="4 rows whose target is -9999 or 9999"):
        assert rmse(KernelRegressor().fit(X, marked).predict(X), y) < 0.13
    assert KernelRegressor().fit(X, tailed).predict(X).mean() > y.mean() + 1


def test_chunking_reading_and_saving_change_nothing(rng, tmp_path):
    X, y = waves(700, rng)
    X[50::90, 1] = np.nan
    whole, model = KernelRegressor(half_life=60).partial_fit(X, y), KernelRegressor(half_life=60)
    for rows in np.split(np.arange(700), [1, 2, 9, 100, 101, 450]):
        model.partial_fit(X[rows], y[rows]).predict_interval(X[:2])
        model.save(tmp_path / "model")
        model = kernspace.load(tmp_path / "model")
    assert model.n_samples_seen_ == 700
    assert_allclose(model.predict_interval(X), whole.predict_interval(X), atol=1e-6)


def test_it_forgets_a_relation_that_has_changed(rng):
    X, y = waves(1500, rng)
    model = KernelRegressor().fit(X[:600], y[:600]).set_params(half_life=80)
    assert rmse(model.partial_fit(X[600:], 5 - y[600:]).predict(X[:600]), 5 - y[:600]) < 0.2
    with pytest.raises(ValueError, match="call fit"):
        model.set_params(gamma=2.0).partial_fit(X, y)


def test_a_soft_sensor_is_as_good_as_ridge_on_its_best_window(data):
    X, y, days = (x[:2500] for x in air(data))
    ours, is_scored = daily_forecasts(KernelRegressor(half_life=72), X, y, days), days >= 7
    peer = windowed_ridge(X, y, days, n_days=7)
    assert rmse(ours[is_scored], y[is_scored]) < rmse(peer[is_scored], y[is_scored])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_placeholders_in_a_column_and_in_the_target_do_no_harm(method, rng):
    X, y = waves(1000, rng)
    X[300, 0], y[[400, 900]] = -999999, -9999
    with pytest.warns(OutlierWarning) as caught:
        model = getattr(KernelRegressor(), method)(X, y)
        assert rmse(model.predict(X[:300]), y[:300]) < 0.13
    assert any("-9999, which" in str(x.message) and "row 400" in str(x.message) for x in caught)


@pytest.mark.parametrize("kernel", ["auto", *KERNELS, gram])
def test_every_kernel_is_saved_and_loaded(kernel, rng, tmp_path):
    X, y = waves(80, rng)
    model = KernelRegressor(kernel=kernel).fit(X, y)
    model.save(tmp_path / "model")
    loaded = kernspace.load(tmp_path / "model", kernel=gram)
    assert_allclose(loaded.predict_interval(X), model.predict_interval(X), atol=1e-6)


def test_every_kind_of_input_gives_the_same_answers(rng, tmp_path):
    dask, strict = pytest.importorskip("dask.array"), pytest.importorskip("array_api_strict")
    X, y = waves(3000, rng)
    expected = KernelRegressor(n_landmarks=40).fit(X, y).predict_interval(X)
    np.save(tmp_path / "X.npy", X)
    for variant in (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        sparse.csr_array(X),
        dask.from_array(X, (700, 3)),
        strict.asarray(X, device=strict.Device("device1")),
    ):
        model = KernelRegressor(n_landmarks=40, n_jobs=2).fit(variant, y)
        assert_allclose(to_host(model.predict_interval(variant)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("target", "message"),
    [([1, 2, np.nan], "at row 2"), ([*"abc"], "use KernelFDA"), ([1, 2], "y has 2")],
)
def test_a_bad_target_is_named_and_the_model_is_kept(target, message, rng):
    X, y = waves(30, rng)
    before = (model := KernelRegressor().fit(X, y)).predict(X)
    for learn in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=message):
            learn(X[:3], target)
    assert_array_equal(model.predict(X), before)


def test_constant_rows_and_targets_give_the_mean(rng):
    X, y = waves(400, rng)
    assert_allclose(KernelRegressor().fit(np.ones((400, 2)), y).predict([[1, 1]]), y.mean())
    assert_allclose(KernelRegressor().fit(X, np.full(400, 7.0)).predict(X), 7)


def test_intervals_widen_with_the_deviation_of_a_gaussian_process(rng):
    X, far = rng.uniform(-2, 2, (200, 1)), np.linspace(3, 6, 5)[:, None]
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.1, 200)
    model = KernelRegressor(kernel="rbf", gamma=1, ridge=0.01, standardize=False).fit(X, y)
    widths, usual = (np.ptp(model.predict_interval(rows), axis=1) for rows in (far, X))
    # The constant stands for the model's free offset.
    process = GaussianProcessRegressor(RBF(0.5**0.5) + 1e4, alpha=0.01, optimizer=None).fit(X, y)
    deviations = np.hypot(process.predict(far, return_std=True)[1], 0.1)
    assert_allclose(widths / np.median(usual), deviations / 0.1, rtol=0.15)
