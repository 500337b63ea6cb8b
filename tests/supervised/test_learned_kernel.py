"""The search for a kernel, and real tables: text, gaps, mixed units and uneven classes."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.datasets import make_blobs
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score
from truth import gram

import kernspace
from benchmarks import tabular
from kernspace import (
    JointKernelPCA,
    KernelFDA,
    KernelRegressor,
    KernelSubspaceClassifier,
    SubspaceSOMClassifier,
)
from kernspace.core.arrays import to_host
from kernspace.core.kernels import RBF, Matern
from kernspace.rows.in_memory import ArrayRows
from kernspace.supervised import metric_fit
from kernspace.supervised.metric import Metric
from kernspace.supervised.ridge_trial import RidgeTrial
from kernspace.supervised.sample import Targets, TrainingSample

LEARNED = [KernelFDA, KernelSubspaceClassifier]
CLASSIFIERS = [*LEARNED, JointKernelPCA, SubspaceSOMClassifier]


def rings(n_rows, rng, n_columns=4):
    y, X = rng.integers(2, size=n_rows), rng.normal(size=(n_rows, n_columns))
    X[:, :2] *= np.where(y, 2 / np.linalg.norm(X[:, :2], axis=1), 0.3)[:, None]
    return X, y


def test_a_trials_loss_is_that_of_refitting_without_each_row(rng):
    X, y = rng.normal(size=(40, 2)), rng.normal(size=(40, 1))
    sample = TrainingSample.of(ArrayRows(X), Targets(y + np.sin(2 * X[:, :1])), rng)
    X, y = sample.rows, sample.columns
    trial, K = RidgeTrial.of(sample, y, RBF(0.5), X, X), gram(X, X, gamma=0.5) + 1e6
    errors = []
    for row in range(40):
        rest = np.arange(40) != row
        solution = np.linalg.solve(K[rest][:, rest] + trial.ridge * np.eye(39), y[rest])
        errors.append(K[row, rest] @ solution - y[row])
    assert trial.loss == pytest.approx(np.mean(np.square(errors)), rel=1e-4)


def test_the_metrics_gradient_is_that_of_the_dense_objective(rng):
    X, Y, shares = rng.normal(size=(30, 3)), rng.normal(size=(30, 2)), rng.uniform(0.5, 2, 30)
    objective = metric_fit._Objective(X, Y, shares, rng, 1, prior_width=0.6)
    start = objective.start()
    theta, direction = ([0.2 * rng.normal(size=x.shape) for x in start] for _ in range(2))
    slope = sum(map(np.vdot, objective.gradient(start._make(theta)), direction))

    def value(step):
        at = start._make(x + step * d for x, d in zip(theta, direction, strict=True))
        points = objective.bends(at)(X) @ objective.mixing(at)
        noise = 0.05 * np.exp(6 * at.noise) / shares
        inverse = np.linalg.inv(Matern(metric_fit.GAMMA, 1.5)(points, points) + np.diag(noise))
        error = shares @ np.square(inverse @ Y / inverse.diagonal()[:, None]).sum(axis=1)
        likelihood = np.log(np.trace(Y.T @ inverse @ Y)) - np.linalg.slogdet(inverse)[1] / 30
        prior = sum(np.vdot(x, x) for x in at) / 2
        return objective.evidence * (0.75 * np.log(error) + 0.25 * likelihood) + prior

    assert slope == pytest.approx((value(1e-5) - value(-1e-5)) / 2e-5, rel=1e-3)


def test_a_learned_metric_can_be_undone(rng):
    X = rng.lognormal(size=(100, 3))
    metric, _ = metric_fit.fit_metric(Metric.by_column(X, ()), X, X[:, :1], np.ones(100), rng, 1)
    assert_allclose(metric.undo(metric(5 * X - 3)), 5 * X - 3, atol=1e-9)


def test_the_sample_of_a_table_made_with_the_same_seed_is_fair():
    X = np.random.default_rng(0).random((20_000, 1))
    sample = TrainingSample.of(ArrayRows(X), Targets(X), np.random.default_rng(0))
    assert sample.rows.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("kind", LEARNED)
def test_units_and_idle_columns_do_no_harm(kind, rng):
    X, y = rings(1600, rng, n_columns=30)
    X *= np.logspace(-3, 5, 30)
    model = kind().fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.99
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}


@pytest.mark.parametrize("kind", [*LEARNED, KernelRegressor])
def test_the_order_of_the_columns_does_not_matter(kind, rng):
    X, y = rng.normal(size=(500, 5)), rng.integers(2, size=500)
    X[:, 0] += y
    answers = [
        getattr(model, "predict_proba", model.predict)(table[400:])
        for table in (X, X[:, ::-1])
        for model in [kind().fit(table[:400], y[:400])]
    ]
    assert_allclose(*answers, atol=1e-4)


@pytest.mark.parametrize("kind", [*LEARNED, KernelRegressor])
def test_a_given_gamma_is_used_as_given(kind, rng):
    X, y = rings(100, rng)
    assert kind(gamma=0.3).fit(X * [1, 1, 9, 9], y)._kernel == RBF(0.3)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"standardize": False}])
@pytest.mark.filterwarnings("ignore::kernspace.exceptions.OutlierWarning")
def test_one_wild_cell_does_no_harm(kind, options, rng):
    X, y = rings(1500, rng)
    X[5, 0] = -999999
    assert kind(n_landmarks=100, **options).fit(X, y).score(*rings(500, rng)) > 0.98


def mixed_frame(rng):
    colour, size = rng.choice(["red", "green", "blue"], 400), rng.normal(size=400)
    y = ((colour == "red") ^ (size > 0)).astype(int)
    size += np.sign(size)
    columns = {"colour": colour.astype(object), "size": size, "idle": rng.normal(size=400) / 3}
    columns["colour"][7], columns["idle"][::9] = None, np.nan
    return {name: values.tolist() for name, values in columns.items()}, y


@pytest.mark.parametrize("kind", [*CLASSIFIERS, KernelRegressor])
def test_frames_of_every_library_go_in_as_they_are(kind, rng, tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    columns, y = mixed_frame(rng)
    frame = pd.DataFrame(columns)
    model = kind().fit(frame, y)
    assert model.score(frame, y) > 0.95
    assert model.feature_importances_.argmin() == 2
    model.save(tmp_path / "model")
    expected, loaded = model.predict(frame), kernspace.load(tmp_path / "model")
    for variant in (pl.DataFrame(columns), dask.from_pandas(frame, npartitions=3)):
        for other in (loaded, kind().fit(variant, y)):
            assert_allclose(np.asarray(to_host(other.predict(variant))), expected, atol=1e-4)
    assert np.isfinite(model.predict(frame.assign(colour="pink", size=np.nan))).all()


@pytest.mark.parametrize("kind", [KernelSubspaceClassifier, KernelRegressor])
@pytest.mark.parametrize("library", [pd, pl])
def test_a_stream_takes_frames_from_its_first_row(kind, library, rng):
    columns, y = mixed_frame(rng)
    frame, model = library.DataFrame(columns), kind()
    for start, stop in ((0, 1), (1, 8), (8, 400)):
        model.partial_fit(frame[start:stop], y[start:stop])
    assert model.score(frame, y) > (0.97 if is_classifier(model) else 0.9)


def uneven(n_rows, rng):
    """Two overlapping classes, of 90% and 10%, and each row's true chance of the second."""
    y = (rng.random(n_rows) < 0.1).astype(int)
    X = rng.normal(size=(n_rows, 3)) + 1.5 * np.outer(y, [1, 0, 0])
    return X, y, 1 / (1 + 9 * np.exp(1.125 - 1.5 * X[:, 0]))


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}])
def test_fishers_probabilities_are_near_the_true_ones(options, rng):
    (X, y, _), (X_test, _, chances) = uneven(3000, rng), uneven(2000, rng)
    found = KernelFDA(n_landmarks=200, **options).fit(X, y).predict_proba(X_test)[:, 1]
    assert np.abs(found - chances).mean() < (0.06 if options else 0.025)


def test_fisher_is_not_overconfident_on_a_short_table(rng):
    X = rng.normal(size=(3000, 20))
    y = X[:, 0] + rng.normal(size=3000) > 0
    gaps = []
    for rows in np.arange(900).reshape(6, -1):
        chances = KernelFDA().fit(X[rows], y[rows]).predict_proba(X[900:])
        gaps.append(chances.max(axis=1).mean() - np.mean(chances.argmax(axis=1) == y[900:]))
    assert abs(np.mean(gaps)) < 0.09


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_balanced_class_weights_find_the_rare_class(kind, rng):
    (X, y, _), (X_test, y_test, _) = uneven(1500, rng), uneven(3000, rng)
    plain, balanced = (kind(n_landmarks=64, class_weight=x).fit(X, y) for x in (None, "balanced"))
    assert plain.score(X_test, y_test) > np.mean(y_test == 0) - 0.01
    scores = [balanced_accuracy_score(y_test, x.predict(X_test)) for x in (plain, balanced)]
    assert scores[1] > scores[0] + 0.05


@pytest.mark.parametrize("kind", [JointKernelPCA, SubspaceSOMClassifier])
@pytest.mark.parametrize("name", ["mammography", "german", "hypothyroid"])
@pytest.mark.filterwarnings("ignore::kernspace.exceptions.KernspaceWarning")
def test_no_classifier_is_worse_than_guessing_the_commonest_class(kind, name, data):
    X, y = tabular.table(data, name)
    commonest, lead = pd.Series(y).mode()[0], 0
    for *training, X_test, y_test in tabular.folds(X, y):
        lead += np.sum(kind().fit(*training).predict(X_test) == y_test)
        lead -= np.sum(y_test == commonest)
    assert lead >= 0


def test_measurements_are_not_learned_as_classes(rng):
    X = rng.normal(size=(2000, 2))
    with pytest.raises(ValueError, match="use KernelRegressor"):
        KernelFDA().fit(X, np.round(100 * X[:, 0]) * 100)


def test_memory_is_linear_in_the_classes():
    def peak(n_classes):
        X, y = make_blobs(6 * n_classes, 10, centers=n_classes, random_state=0)
        tracemalloc.start()
        KernelSubspaceClassifier(gamma=0.1).fit(X, y)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(800) < 2.3 * peak(400)


def test_choosing_a_regularisation_for_many_classes_takes_little_memory():
    X, y = make_blobs(3000, 10, centers=500, random_state=0)
    tracemalloc.start()
    KernelSubspaceClassifier(gamma=0.1).fit(X, y)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 130e6


def test_output_vectors_can_be_scored_by_squared_error(rng):
    X = rng.normal(size=(300, 2))
    scores = cross_val_score(JointKernelPCA(), X, X**2, cv=2, scoring="neg_mean_squared_error")
    assert -scores.mean() < (X**2).var() / 2


def test_the_joint_search_does_not_grow_with_the_table(rng):
    model = JointKernelPCA(n_landmarks=60).fit(*rings(12_000, rng))
    assert len(model._joint.pair_codes) <= 4002
    assert model.score(*rings(1000, rng)) > 0.99
