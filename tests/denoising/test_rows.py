import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import multivariate_t
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.impute import KNNImputer
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import KERNELS

import kernspace
from benchmarks.noisy import best_linear_pca, mse, usps_task
from kernspace import KernelDenoiser
from kernspace.denoising.linear_model import LinearModel
from kernspace.denoising.mixture import Mixture
from kernspace.denoising.noise_level import credible_noise


def curve(count, rng):
    """A closed curve in 12 columns."""
    return np.sin(rng.uniform(0, 2 * np.pi, (count, 1)) * (np.arange(12) % 4 + 1) + np.arange(12))


@pytest.fixture(scope="module")
def model():
    return KernelDenoiser().fit(curve(600, np.random.default_rng(1)))


@pytest.mark.filterwarnings("ignore:The columns show no relation")
@parametrize_with_checks([KernelDenoiser()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("noisy_examples", [False, True])
def test_the_default_beats_linear_pca_on_digits(rng, noisy_examples):
    examples, clean = np.split(rng.permutation(load_digits().data / 16), [1400])
    noisy = rng.normal(clean, 0.25)
    linear, _ = best_linear_pca(examples, noisy, lambda x: mse(x, clean))
    model = KernelDenoiser().fit(rng.normal(examples, 0.25 * noisy_examples))
    assert mse(model.transform(noisy), clean) < 0.8 * linear


def test_usps_with_gaussian_and_impulsive_noise(data, rng):
    examples, clean = usps_task(data)
    model = KernelDenoiser(0.5).fit(examples)
    pinned = np.where(rng.random(clean.shape) < 0.4, rng.choice([-1, 1], clean.shape), clean)
    assert 256 * mse(model.transform(rng.normal(clean, 0.5)), clean) < 17
    assert 256 * mse(model.transform(pinned[::5]), clean[::5]) < 30


@pytest.mark.parametrize("size", [0.02, 0.2])
def test_noise_is_estimated_and_removed_from_the_examples_themselves(rng, size):
    clean = curve(1000, rng)
    model = KernelDenoiser()
    cleaned = model.fit_transform(rng.normal(clean, size))
    assert model.noise_ == pytest.approx(size, rel=0.15)
    assert mse(cleaned, clean) < 0.25 * size**2  # at best 1/12: the noise along the curve stays


def test_noise_is_found_where_no_straight_direction_is_quiet(rng):
    angles = rng.uniform(0, 2 * np.pi, 1500)
    model = KernelDenoiser()
    cleaned = model.fit_transform(rng.normal(np.c_[np.cos(angles), np.sin(angles)], 0.1))
    assert model.noise_ == pytest.approx(0.1, rel=0.2)
    assert np.linalg.norm(cleaned, axis=1).std() < 0.04


def test_gaussian_data_does_as_well_as_its_wiener_filter(rng):
    mixing = rng.normal(size=(4, 20))
    examples, clean = np.split(rng.normal(size=(2000, 4)) @ mixing, 2)
    noisy, covariance = rng.normal(clean, 1.0), mixing.T @ mixing
    wiener = noisy @ np.linalg.solve(covariance + np.eye(20), covariance)
    cleaned = KernelDenoiser(1.0).fit(examples).transform(noisy)
    assert mse(cleaned, clean) < 1.05 * mse(wiener, clean)


def test_clean_rows_pass_almost_unchanged(model, rng):
    clean = curve(100, rng)
    assert mse(model.transform(clean), clean) < 1e-4


def test_missing_entries_are_filled(model, rng):
    clean = curve(200, rng)
    gappy = np.where(rng.random(clean.shape) < 0.25, np.nan, clean)
    gappy[0], before = np.nan, gappy.copy()
    filled = model.transform(gappy)
    assert np.isfinite(filled).all()
    assert np.median(np.abs(filled - clean)[np.isnan(gappy)]) < 0.02
    np.testing.assert_array_equal(gappy[1:], before[1:])


@pytest.mark.parametrize("height", [4, 1e6])
def test_impulses_are_removed(model, rng, height):
    clean = curve(100, rng)
    struck = clean.copy()
    struck[np.arange(100), rng.integers(12, size=100)] += height
    assert mse(model.transform(struck), clean) < 0.005
    np.testing.assert_array_equal(model.find_impulses(struck), struck != clean)


@pytest.mark.parametrize("standardize", [False, True])
def test_examples_may_have_gaps_and_impulses(rng, standardize):
    clean = curve(1000, rng)
    damaged = rng.normal(clean, 0.1)
    damaged[rng.random(clean.shape) < 0.05] = np.nan
    damaged[rng.random(clean.shape) < 0.005] = 1e4
    assert mse(KernelDenoiser(standardize=standardize).fit_transform(damaged), clean) < 0.006


def test_a_row_unlike_the_examples_moves_no_further_than_the_noise(rng):
    model, far = KernelDenoiser(0.05).fit(curve(300, rng)), curve(20, rng) + 5
    assert np.abs(model.transform(far) - far).max() < 0.35


def test_unrelated_columns_are_not_taken_for_noise(rng):
    X = rng.normal(size=(500, 4))
    with pytest.warns(UserWarning, match="cannot be told from data"):
        np.testing.assert_allclose(KernelDenoiser().fit_transform(X), X)


def test_real_outliers_are_not_taken_for_impulses(rng):
    own = np.c_[rng.random(1000) < 0.01, rng.lognormal(0, 1.5, 1000)]
    X = np.c_[rng.normal(curve(1000, rng), 0.05), own]
    moved = KernelDenoiser(standardize=True).fit_transform(X)[:, -2:] - own
    assert (np.abs(moved) < 0.5 * own.std(axis=0)).all()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shift", [[8], [12, -9]])
def test_a_rare_kind_of_row_is_not_taken_for_impulses(rng, standardize, shift):
    X = rng.normal(rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 6)), 0.1)
    X[::50, : len(shift)] += shift
    model = KernelDenoiser(standardize=standardize).fit(X[:1500])
    moves = np.abs(model.transform(X) - X)[::50].max(axis=1)
    assert moves[:30].max() < 1
    assert np.median(moves[30:]) < 1  # rows of that kind which it has not seen


@pytest.mark.parametrize("standardize", [False, True])
def test_flags_counts_and_skewed_columns_are_kept(rng, standardize):
    causes = rng.normal(size=(1000, 2))
    flags = rng.random((1000, 9)) < np.geomspace(0.005, 0.5, 9)
    claims = (rng.random(1000) < 0.04) * rng.exponential(100, 1000)
    readings = rng.normal(causes @ rng.normal(size=(2, 5)), 0.1)
    X = np.c_[flags, readings, rng.poisson(np.exp(1 + causes[:, 0])), np.exp(causes[:, 1]), claims]
    cleaned = KernelDenoiser(standardize=standardize).fit_transform(X)
    np.testing.assert_array_equal(cleaned[:, :9], flags)
    assert (np.abs(cleaned - X) < X.std(axis=0)).all()


@pytest.mark.parametrize(
    ("load", "standardize"),
    [(load_breast_cancer, False), (load_breast_cancer, True), (load_wine, False)],
)
def test_a_clean_table_of_mixed_units_comes_back(load, standardize):
    X = load().data
    moves = (KernelDenoiser(standardize=standardize).fit_transform(X) - X) / X.std(axis=0)
    assert np.abs(moves).max() < 1
    assert moves.std() < 0.1


def test_scattered_impulses_among_the_examples_are_removed(rng):
    clean = curve(1000, rng)
    struck = rng.normal(clean, 0.1) + 5 * (rng.random(clean.shape) < 0.002)
    assert mse(KernelDenoiser().fit_transform(struck), clean) < 0.004


def skewed(rng):
    """Related columns with long upper tails."""
    return np.exp(rng.normal(0.5 * rng.normal(size=(2000, 1)), 0.4, (2000, 6)))


@pytest.mark.parametrize("signs", [[1], [-1, 1]])
def test_true_extremes_beyond_the_examples_impulses_are_kept(rng, signs):
    normal = rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 8)) + rng.normal(size=(2000, 8))
    clean = np.exp(2 * normal / normal.std(axis=0))
    clean /= clean.std(axis=0)
    sizes = rng.uniform(4, 10, clean.shape) * rng.choice(signs, clean.shape)
    struck = clean + sizes * (rng.random(clean.shape) < 0.01)
    cleaned = KernelDenoiser(standardize=True, n_landmarks=50).fit_transform(struck)
    assert np.sum((cleaned - clean) ** 2) < 0.8 * np.sum((struck - clean) ** 2)


def test_impulses_are_found_among_examples_with_long_tails(rng):
    X = skewed(rng)
    is_hit = rng.random(X.shape) < 0.01
    jumps = rng.choice([-1, 1], X.shape) * rng.uniform(4, 10, X.shape) * X.std(axis=0)
    struck = X + is_hit * jumps
    found = KernelDenoiser(standardize=True).fit(struck).find_impulses(struck)
    assert found[is_hit].mean() > 0.85 and found[~is_hit].mean() < 0.004


@pytest.mark.filterwarnings("ignore:The columns show no relation")
@pytest.mark.parametrize("kind", ["skewed", "t", "ratings", "clipped"])
def test_long_tails_and_piles_at_bounds_are_not_impulses(rng, kind):
    X = {
        "skewed": skewed(rng),
        "t": rng.standard_t(3, (2000, 6)),
        "ratings": rng.integers(1, 6, (1000, 8)),
        "clipped": rng.normal(size=(1000, 8)).clip(-1, 1),
    }[kind]
    assert not KernelDenoiser(standardize=True).fit(X).find_impulses(X).any()


def test_salt_and_pepper_among_the_examples_is_removed(rng):
    clean = load_digits().data / 16
    salted = np.where(rng.random(clean.shape) < 0.2, rng.integers(2, size=clean.shape), clean)
    assert mse(KernelDenoiser().fit_transform(salted), clean) < mse(salted, clean) / 4


def test_a_column_of_codes_is_kept_and_hides_no_noise(rng):
    clean, codes = curve(800, rng)[:, :6], rng.integers(3, size=800)
    cleaned = KernelDenoiser().fit_transform(np.c_[rng.normal(clean, 0.1), codes])
    np.testing.assert_array_equal(cleaned[:, -1], codes)
    assert mse(cleaned[:, :-1], clean) < 0.5 * 0.1**2


def test_a_rare_cluster_stays_where_it_is(rng):
    X = np.r_[rng.normal(0, (1, 0.05), (990, 2)), rng.normal(10, 0.1, (10, 2))]
    np.testing.assert_allclose(KernelDenoiser().fit_transform(X)[-10:], X[-10:], atol=0.3)


def test_results_follow_a_shift_and_a_change_of_units(rng):
    noisy, units = rng.normal(curve(300, rng), 0.1), 10.0 ** np.arange(-6, 6)
    plain = KernelDenoiser(0.1).fit_transform(noisy)
    shifted = KernelDenoiser(0.1).fit_transform(noisy + 1e4) - 1e4
    rescaled = KernelDenoiser(0.1 * units).fit_transform(noisy * units) / units
    assert max(mse(shifted, plain), mse(rescaled, plain)) < 1e-6


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_removes_noise(rng, kernel):
    clean = curve(200, rng)
    cleaned = KernelDenoiser(0.2, kernel=kernel).fit_transform(rng.normal(clean, 0.2))
    assert mse(cleaned, clean) < 0.8 * 0.2**2


def test_frames_sparse_rows_and_model_files(model, rng, tmp_path):
    noisy = rng.normal(curve(100, rng), 0.1)
    model.save(tmp_path / "model.ks")
    again = kernspace.load(tmp_path / "model.ks").transform(sparse.csr_array(noisy))
    np.testing.assert_allclose(again, model.transform(noisy))
    frame = pd.DataFrame(noisy, index=range(1000, 1100), columns=list("abcdefghijkl"))
    cleaned = KernelDenoiser().fit_transform(frame)
    assert cleaned.index.equals(frame.index) and cleaned.columns.equals(frame.columns)


@pytest.mark.parametrize("noise", [None, 0, 0.5])
def test_identical_rows_come_back(noise):
    X = np.full((50, 3), 7.0)
    np.testing.assert_allclose(KernelDenoiser(noise).fit_transform(X), X)


@pytest.mark.parametrize(
    ("noise", "X", "message"),
    [
        (-1, np.eye(9), "noise must be"),
        ([1, 2], np.eye(9), r"one for each column \(9\)"),
        (None, np.eye(3), "at least 5 rows"),
        (None, np.diag([1, 1, np.inf, 1, 1]), "infinity at row 2, column 2"),
        (None, np.c_[np.arange(9), np.full(9, np.nan)], "Column 1 has no values"),
    ],
)
def test_bad_input_is_named(noise, X, message):
    with pytest.raises(ValueError, match=message):
        KernelDenoiser(noise).fit(X)


@pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
def test_the_linear_estimate_is_the_wiener_filter(rng, shape):
    X = rng.normal(size=shape)
    covariance, mean = np.cov(X.T, bias=True), X.mean(axis=0)
    expected = mean + (X - mean) @ np.linalg.solve(covariance + 0.25 * np.eye(shape[1]), covariance)
    np.testing.assert_allclose(LinearModel.of(X).estimate(X, 0.5), expected)


@pytest.mark.parametrize("standardize", [False, True])
def test_with_no_noise_only_gaps_change(rng, standardize):
    X = load_breast_cancer().data
    X[5, 3] = -9999
    gappy = np.where(rng.random(X.shape) < 0.05, np.nan, X)
    model = KernelDenoiser(0, standardize=standardize)
    filled, is_gap = model.fit_transform(gappy), np.isnan(gappy)
    np.testing.assert_array_equal(filled[~is_gap], X[~is_gap])
    assert np.median((np.abs(filled - X) / X.std(axis=0))[is_gap]) < 0.15
    assert not model.find_impulses(gappy).any() and model.noise_ == 0


@pytest.mark.parametrize("n_columns", [12, 300])
def test_gaps_are_filled_better_than_by_nearest_neighbours(rng, n_columns):
    clean = rng.normal(curve(300, rng) @ rng.normal(size=(12, n_columns)), 0.3)
    gappy = np.where(rng.random(clean.shape) < 0.1, np.nan, clean)
    peer = KNNImputer().fit_transform(gappy)
    assert mse(KernelDenoiser(0).fit_transform(gappy), clean) < mse(peer, clean)


def test_few_spectra_are_filled_from_neighbouring_wavelengths(rng):
    bands = np.exp(-(((np.arange(200)[:, None] - np.arange(0, 200, 5)) / 10) ** 2))
    clean = rng.normal(size=(50, 40)) @ bands.T
    clean[0] *= 1.5  # some of its hidden values lie beyond all others
    gappy = np.where(rng.random(clean.shape) < 0.1, np.nan, clean)
    peer = KNNImputer().fit_transform(gappy)
    assert mse(KernelDenoiser(0).fit_transform(gappy), clean) < mse(peer, clean) / 10


def test_gaps_in_rows_noisier_than_the_examples_are_filled(model, rng):
    clean = curve(200, rng)
    is_gap = rng.random(clean.shape) < 0.2
    filled = model.transform(np.where(is_gap, np.nan, rng.normal(clean, 0.2)))
    assert np.median(np.abs(filled - clean)[is_gap]) < 0.1


@pytest.mark.parametrize("n_gaps", [1, 3, 7])
def test_a_mixture_fills_as_the_dense_formula_does(rng, n_gaps):
    factors, means = rng.normal(size=(3, 9, 20)), rng.normal(size=(3, 9))
    weights, covariances, row = np.array([5.0, 2, 1]), factors @ factors.mT / 20, rng.normal(size=9)
    gaps, seen = np.split(rng.permutation(9), [n_gaps])
    shares, fills = [], []
    for weight, mean, covariance in zip(weights, means, covariances, strict=True):
        own = covariance[np.ix_(seen, seen)]
        shares.append(weight * multivariate_t(mean[seen], own, df=4).pdf(row[seen]))
        slopes = np.linalg.solve(own, covariance[np.ix_(seen, gaps)])
        fills.append(mean[gaps] + (row - mean)[seen] @ slopes)
    row[gaps] = np.nan
    actual = Mixture(weights, means, covariances).filled(row[None])[0, gaps]
    np.testing.assert_allclose(actual, np.average(fills, axis=0, weights=shares))


def test_a_placeholder_sets_no_scale_and_is_replaced(rng):
    clean = curve(600, rng)
    noisy = rng.normal(clean, 0.1)
    noisy[::10, 4] = -9999
    model = KernelDenoiser(standardize=True).fit(noisy)
    assert mse(model.transform(noisy), clean) < 0.3 * 0.1**2
    np.testing.assert_array_equal(model.find_impulses(noisy), noisy == -9999)


def mixed_frame(rng):
    """The clean frame, and one with noise and gaps."""
    kinds, x = rng.integers(3, size=400), rng.uniform(-1, 1, 400)
    clean = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=400),
            "kind": np.array(["ash", "elm", "oak"])[kinds],
            "height": 5.0 * kinds + x,
            "site": pd.Categorical(np.where(x > 0, "north", "south")),
            "x": x,
            "y": x**2,
        }
    ).set_index(np.arange(1000, 1400))
    damaged = clean.copy()
    damaged[["height", "x", "y"]] += rng.normal(0, 0.05, (400, 3))
    for at, name in enumerate(["kind", "height", "site"]):
        damaged.loc[damaged.index[at::10], name] = None
    return clean, damaged


@pytest.mark.filterwarnings("ignore::kernspace.exceptions.IgnoredColumnWarning")
@pytest.mark.parametrize("noise", [0, 0.05])
def test_categories_are_filled_and_other_text_is_kept(rng, tmp_path, noise):
    clean, damaged = mixed_frame(rng)
    KernelDenoiser(noise).fit(damaged).save(tmp_path / "model.ks")
    damaged.loc[1005, "kind"] = clean.loc[1005, "kind"] = "yew"  # a level that it has not seen
    cleaned = kernspace.load(tmp_path / "model.ks").transform(damaged)
    pd.testing.assert_frame_equal(cleaned[["day", "kind"]], clean[["day", "kind"]])
    assert cleaned.dtypes.equals(clean.dtypes) and (cleaned.site == clean.site).mean() > 0.98
    assert mse(cleaned.height, clean.height) < 0.005


@pytest.mark.filterwarnings("ignore::kernspace.exceptions.IgnoredColumnWarning")
def test_polars_and_dask_frames_are_cleaned_as_pandas_ones_are(rng):
    dd = pytest.importorskip("dask.dataframe")
    damaged = mixed_frame(rng)[1]
    model = KernelDenoiser(0.05).fit(damaged)
    expected = model.transform(damaged)
    lazy = model.transform(dd.from_pandas(damaged, 3)).compute()
    for cleaned in (lazy, model.transform(pl.from_pandas(damaged)).to_pandas()):
        np.testing.assert_allclose(cleaned.height, expected.height)
        assert list(cleaned.kind) == list(expected.kind)
        assert list(cleaned.site) == list(expected.site)


def test_a_frame_of_categories_alone_is_filled(rng):
    kinds = rng.choice(list("abc"), 200)
    clean = pd.DataFrame({"lower": kinds, "upper": np.char.upper(kinds)})
    gappy = clean.mask(np.arange(400).reshape(200, 2) % 7 == 0)
    pd.testing.assert_frame_equal(KernelDenoiser().fit_transform(gappy), clean)


@pytest.mark.parametrize("kind", ["wine", "one relation", "some rough rows"])
def test_a_clean_table_of_loosely_related_columns_comes_back(rng, kind):
    inputs, rough = rng.normal(size=(600, 8)), rng.normal(size=(600, 12))
    X = {
        "wine": load_wine().data,
        "one relation": np.c_[inputs, rng.normal(inputs.sum(axis=1), 2.5)],
        "some rough rows": curve(600, rng) + (rng.random((600, 1)) < 0.3) * rough,
    }[kind]
    moves = (KernelDenoiser(standardize=True).fit_transform(X) - X) / X.std(axis=0)
    assert moves.std() < 0.15


def test_a_few_far_rows_are_not_taken_for_noise_in_all_rows(rng):
    clean = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 8))
    noisy = rng.normal(clean, 0.5)
    noisy[:3] += 4 * rng.normal(size=(3, 8))
    assert credible_noise(noisy, 2.0) == pytest.approx(0.5, rel=0.25)
    assert credible_noise(noisy, 0.5) == 0.5


@pytest.mark.filterwarnings("ignore::kernspace.exceptions.IgnoredColumnWarning")
@pytest.mark.parametrize("dtype", ["timestamp[ms][pyarrow]", "date32[pyarrow]", "datetime64[s]"])
def test_an_empty_row_is_interpolated_whatever_the_type_of_the_dates(dtype):
    frame = pd.DataFrame({"x": np.arange(50.0), "y": np.arange(50.0) ** 2})
    frame.loc[3] = np.nan
    frame["day"] = pd.date_range("2024-01-01", periods=50).astype(dtype)
    assert list(KernelDenoiser(0).fit_transform(frame).loc[3, ["x", "y"]]) == pytest.approx([3, 10])
