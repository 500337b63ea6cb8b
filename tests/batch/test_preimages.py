"""The way back from scores to rows, and what builds on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from truth import KERNELS

from kernspace import KernelPCA, StreamingKernelPCA


def noisy_circle(rng, n_rows, noise):
    angles = rng.uniform(0, 2 * np.pi, n_rows)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, noise, (n_rows, 2))


def test_linear_round_trip_keeps_the_mean(rng):
    X = rng.normal(size=(100, 2)) + 10
    model = KernelPCA(2, kernel="linear").fit(X)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-10)


def test_shifted_rows_give_shifted_pre_images(rng):
    X = rng.normal(size=(100, 2))
    models = [KernelPCA(4).fit(rows) for rows in (X, X + 10)]
    near, far = (model.inverse_transform(models[0].transform(X)) for model in models)
    assert_allclose(far, near + 10, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
def test_all_components_restore_the_training_rows(rng, kernel):
    X = rng.normal(size=(40, 3)) * 5 + 3
    model = KernelPCA(None, kernel=kernel, standardize=True).fit(X)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        KernelPCA(10, gamma=2),
        KernelPCA(10, gamma=2, n_landmarks=40),
        StreamingKernelPCA(10, gamma=2, n_landmarks=40),
    ],
)
def test_every_solver_pulls_noisy_rows_onto_a_circle(rng, model):
    noisy = noisy_circle(rng, 200, 0.15)
    cleaned = model.fit(noisy_circle(rng, 600, 0.01)).denoise(noisy)
    assert np.abs(np.linalg.norm(cleaned, axis=1) - 1).mean() < 0.02


def test_a_far_outlier_comes_back_to_the_data(rng):
    model = KernelPCA(10, gamma=2).fit(noisy_circle(rng, 300, 0.01))
    assert np.linalg.norm(model.denoise([[1e3, 1e3]])) < 1.1


def test_a_grid_search_needs_no_labels_and_compares_in_input_space(rng):
    X = noisy_circle(rng, 300, 0.02) @ rng.normal(size=(2, 5))
    grid = {"kernel": ["rbf", "linear"], "gamma": [0.1, 30.0]}
    search = GridSearchCV(KernelPCA(2), grid, cv=2).fit(X)
    best = search.best_estimator_
    assert best.kernel == "linear"  # the rows lie in a plane
    rbf = KernelPCA(2).fit(X)
    assert rbf.score(X) == pytest.approx(
        -np.mean((rbf.inverse_transform(rbf.transform(X)) - X) ** 2)
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_sensitivity_equals_numerical_derivatives(rng, kernel):
    X, new = rng.normal(size=(60, 3)) + 1, rng.normal(size=(15, 3))
    model = KernelPCA(2, kernel=kernel).fit(X)
    slopes = [
        (model.transform(new + h) - model.transform(new - h)) / 2e-6 for h in 1e-6 * np.eye(3)
    ]
    assert_allclose(
        model.sensitivity(new), np.sqrt(np.mean(np.square(slopes), axis=1)).T, atol=1e-6
    )


@pytest.mark.filterwarnings("ignore::kernspace.exceptions.IndefiniteKernelWarning")
@pytest.mark.parametrize("n_rows", [300, 3000])
@pytest.mark.parametrize("options", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_an_indefinite_kernel_regresses_the_rows_on_their_scores(rng, options, n_rows):
    X = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, 6)) + 0.1 * rng.normal(size=(n_rows, 6))
    for rows in (X, X + 3):
        model = KernelPCA(4, **options).fit(rows)
        scores = model.transform(rows)
        best = LinearRegression().fit(scores, rows).predict(scores)
        assert np.mean((model.denoise(rows) - best) ** 2) < 0.03 * X.var()
