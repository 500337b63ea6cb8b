import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.datasets import load_digits, make_blobs
from truth import dense_kernel_pca

import kernspace
from benchmarks import datasets
from benchmarks.suites.recognition import letter, overlapping, usps
from kernspace import KernelSubspaceClassifier
from kernspace.base.calibration import best_temperatures


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_errors_are_those_of_exact_kernel_pca_per_class(center, method):
    X, y = make_blobs(90, 6, cluster_std=3, random_state=0)
    model = KernelSubspaceClassifier(3, gamma=0.02, center=center)
    errors = getattr(model, method)(X, y).reconstruction_error(X + 0.5)
    for code in range(3):
        expected = dense_kernel_pca(X[y == code], X + 0.5, 3, gamma=0.02, center=center)[2]
        np.testing.assert_allclose(errors[:, code], expected, atol=1e-7)
    np.testing.assert_array_equal(model.predict(X + 0.5), errors.argmin(axis=1))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_probabilities_are_calibrated_on_overlapping_classes(method, rng):
    (X, y, _), (X_test, y_test, bayes) = overlapping(6000, rng), overlapping(4000, rng)
    model = getattr(KernelSubspaceClassifier(n_landmarks=64), method)(X, y)
    chances = model.predict_proba(X_test)
    accuracy = np.mean(chances.argmax(axis=1) == y_test)
    assert abs(chances.max(axis=1).mean() - accuracy) < 0.05
    assert accuracy > np.mean(bayes == y_test) - (0.03 if method == "fit" else 0.04)


def test_unseen_classes_arrive_in_any_order():
    X, y = load_digits(return_X_y=True)
    names, (old, new) = np.array(list("jihgfedcba"))[y], (slice(0, None, 2), slice(1, None, 2))
    model = KernelSubspaceClassifier().fit(X[old][y[old] < 5], names[old][y[old] < 5])
    for digit in (9, 5, 7, 6, 8):
        model.partial_fit(X[old][y[old] == digit], names[old][y[old] == digit])
    assert model.classes_.tolist() == list("abcdefghij")
    assert model.score(X[new], names[new]) > 0.97


def test_a_declared_class_has_no_chance_until_it_has_a_row():
    model = KernelSubspaceClassifier().partial_fit([[0.0, 1.0]], ["b"], classes=["a", "b", "c"])
    assert model.predict_proba([[5.0, 5.0]]).tolist() == [[0, 1, 0]]
    assert model.partial_fit([[5.0, 5.0]], ["a"]).predict([[5.0, 5.1]]).tolist() == ["a"]
    with pytest.raises(ValueError, match="all text or all numbers"):
        model.partial_fit([[1.0, 1.0]], [3])


def test_chunking_reading_and_saving_change_nothing(rng, tmp_path):
    X, y, _ = overlapping(1500, rng)
    options = {"n_landmarks": 24, "half_life": 300, "standardize": True}
    whole, model = (KernelSubspaceClassifier(**options) for _ in range(2))
    whole.partial_fit(X, y)
    for rows in np.split(np.arange(1500), [1, 2, 9, 100, 700, 1030, 1031, 1400]):
        model.partial_fit(X[rows], y[rows]).predict_proba(X[:2])
        model.save(tmp_path / "model")
        model = kernspace.load(tmp_path / "model")
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-7)


def test_it_forgets_when_classes_swap_places():
    X, y = make_blobs(1500, centers=[[0, 0], [6, 0]], random_state=0)
    model = KernelSubspaceClassifier(half_life=50, n_landmarks=32).fit(X[:1000], y[:1000])
    assert model.partial_fit(X[1000:], 1 - y[1000:]).score(X, 1 - y) > 0.97


def test_a_running_model_takes_a_new_half_life_and_refuses_other_changes():
    X, y = make_blobs(1500, centers=[[0, 0], [6, 0]], random_state=0)
    model = KernelSubspaceClassifier(n_landmarks=32).fit(X[:1000], y[:1000])
    model.set_params(half_life=50).partial_fit(X[1000:], 1 - y[1000:])
    assert model.score(X, 1 - y) > 0.97
    with pytest.raises(ValueError, match="call fit"):
        model.set_params(gamma=2.0).partial_fit(X, y)


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_flat_start_does_not_spoil_the_model(noise, rng):
    X, y = make_blobs(2400, centers=[[5, 0], [0, 5]], random_state=0)
    model = KernelSubspaceClassifier(n_landmarks=32, standardize=True)
    model.partial_fit(noise * rng.normal(size=(1500, 2)), np.full(1500, 2))
    assert model.partial_fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.97
    assert model.predict([[0, 0]]) == 2


def test_a_refused_batch_leaves_the_stream_as_it_was():
    X, y = make_blobs(60, random_state=0)
    model = KernelSubspaceClassifier().partial_fit(X, y)
    with pytest.raises(ValueError, match="row 1, column 0"):
        model.partial_fit([[0, 0], [np.inf, 0]], [7, 7])
    assert (model.classes_.tolist(), model.n_samples_seen_) == ([0, 1, 2], 60)


@pytest.mark.parametrize(("load", "ceiling"), [(usps, 0.055), (letter, 0.04)])
def test_error_on_public_data(load, ceiling, data):
    X, y, X_test, y_test = load(data)
    assert np.mean(KernelSubspaceClassifier().fit(X, y).predict(X_test) != y_test) <= ceiling


def test_a_stream_is_about_as_accurate_as_a_batch(data):
    X, y, X_test, y_test = letter(data)
    assert KernelSubspaceClassifier().partial_fit(X, y).score(X_test, y_test) > 0.955


def test_forgetting_halves_the_errors_on_drifting_sensors(data):
    X, y = datasets.labelled_table(data / "gas_drift" / "gas_drift.csv.gz")
    first, *later = [(X[X[:, 0] == batch, 1:], y[X[:, 0] == batch]) for batch in range(1, 6)]
    fixed = KernelSubspaceClassifier(standardize=True).fit(*first)
    adapting = KernelSubspaceClassifier(standardize=True, half_life=500).fit(*first)
    errors = np.zeros(2)
    for rows, labels in later:
        errors += [np.sum(model.predict(rows) != labels) for model in (fixed, adapting)]
        adapting.partial_fit(rows, labels)
    assert errors[1] <= errors[0] / 2


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_row_beyond_the_kernels_reach_takes_the_nearest_class(kernel, method):
    centres = np.array([[5.0, 0], [-3, 4], [-3, -4]])
    X, y = make_blobs(90, centers=centres, random_state=0)
    model = getattr(KernelSubspaceClassifier(kernel=kernel), method)(X, y)
    far = np.vstack([factor * centres for factor in (1, 10, 1e4)])
    assert model.predict(far).tolist() == [0, 1, 2] * 3
    assert model.predict_proba(far).argmax(axis=1).tolist() == [0, 1, 2] * 3
    assert model.predict_proba(far)[-3:].max() < 0.4


def test_each_temperature_has_the_least_log_loss(rng):
    codes = rng.integers(4, size=300)
    truth = np.eye(4)[codes]
    scores = np.stack([lead * truth + rng.normal(size=(300, 4)) for lead in (0.5, 2, 30)])
    smoothed = (301 * truth + 1 / 4) / 302
    for own, temperature, loss in zip(scores, *best_temperatures(scores, codes), strict=True):
        best = minimize_scalar(
            lambda t, own=own: -(smoothed * log_softmax(own / t, axis=1)).sum(axis=1).mean(),
            bounds=(0.01, 100),
        )
        np.testing.assert_allclose([temperature, loss], [best.x, best.fun], rtol=0.02)
