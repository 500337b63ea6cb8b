import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from river import anomaly, checks, datasets, linear_model, metrics, preprocessing
from sklearn.metrics import roc_auc_score
from truth import KERNELS

from benchmarks.suites.river import DETECTORS, as_dicts, scores, streams
from kernspace import StreamingKernelPCA
from kernspace.river import KernelPCADetector, KernelPCATransformer
from kernspace.streaming.novelty import Novelty

BOTH = pytest.mark.parametrize("adapter", [KernelPCATransformer, KernelPCADetector])


def with_outliers(n_rows, rng):
    """Rows near a plane in five columns, of which one in 30 is moved off it."""
    X = rng.normal(size=(n_rows, 2)) @ [[1, 1, 0, 1, 2], [0, 1, 1, -1, 1]]
    labels = np.arange(n_rows) % 30 == 29
    return X + rng.normal(size=X.shape) * np.where(labels, 3, 0.05)[:, None], labels


def trained(model, samples):
    for x in samples:
        model.learn_one(x)
    return model


def answer(model, x):
    is_detector = isinstance(model, KernelPCADetector)
    return [model.score_one(x)] if is_detector else list(model.transform_one(x).values())


@pytest.mark.parametrize("model", [KernelPCATransformer(n_landmarks=30), KernelPCADetector()])
def test_rivers_own_checks(model, rng, monkeypatch):
    def take(count):
        X, labels = with_outliers(count, rng)
        return zip(as_dicts(X), labels, strict=True)

    # The real one is a download.
    monkeypatch.setattr(datasets, "CreditCard", lambda: SimpleNamespace(take=take))
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_transformer_gives_what_update_does(rng, kernel):
    X = rng.normal(size=(600, 3)) * [3, 2, 1]
    options = {"kernel": kernel, "n_landmarks": 20, "half_life": 200, "standardize": True}
    model, found = KernelPCATransformer(**options), []
    for x in as_dicts(X):
        found.append(answer(model, x))
        model.learn_one(x)
    assert_allclose(found, np.nan_to_num(StreamingKernelPCA(**options).update(X).scores), atol=1e-8)


@BOTH
def test_keys_of_any_type_in_any_order(rng, adapter):
    keys = ["a", 2, ("b", 1), None]
    samples = [dict(zip(keys, row, strict=True)) for row in rng.normal(size=(400, 4))]
    shuffled = [{keys[j]: x[keys[j]] for j in rng.permutation(4)} for x in samples]
    expected = answer(trained(adapter(), samples), samples[0])
    assert answer(trained(adapter(), shuffled), shuffled[0]) == expected
    assert all(expected)


@BOTH
def test_a_missing_value_counts_as_the_recent_mean_or_as_given(rng, adapter):
    samples = as_dicts(rng.normal(size=(1000, 2)) + 50)
    model, zeroed = (trained(adapter(missing=missing), samples) for missing in (None, 0))
    for x in ({"x0": 51}, {"x0": 51, "x1": None}, {"x0": 51, "x1": np.nan, "new": 1}):
        assert_allclose(answer(model, x), answer(model, {"x0": 51, "x1": 50}), atol=0.15)
        assert answer(zeroed, x) == answer(zeroed, {"x0": 51, "x1": 0})


@BOTH
@pytest.mark.parametrize("value", ["1.5", np.inf, 10**400, [1]])
def test_a_bad_value_is_named_and_changes_nothing(rng, adapter, value):
    model = trained(adapter(), as_dicts(rng.normal(size=(300, 2))))
    answer(model, {})
    before = pickle.dumps(model)
    for call in (model.learn_one, lambda x: answer(model, x)):
        for x in ({"x0": 0, "x1": value}, {"new": 1, "x1": value}):
            with pytest.raises((TypeError, ValueError), match="'x1'"):
                call(x)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("options", [{}, {"standardize": False, "gamma": 0.1}], ids=str)
def test_a_new_key_keeps_the_model_and_is_learned(rng, kernel, options):
    X = rng.normal(size=(2400, 3)) * [2, 1, 6]
    X[600:, :2] *= 0.3
    model = KernelPCATransformer(1, 30, half_life=200, kernel=kernel, missing=0, **options)
    before = answer(trained(model, as_dicts(X[:600, :2])), {"x0": 1, "x1": 1})
    model.learn_one({"x0": 0, "x1": 0, "x2": 5})
    assert_allclose(answer(model, {"x0": 1, "x1": 1}), before, atol=0.05)
    trained(model, as_dicts(X[600:]))
    found = [answer(model, x)[0] for x in as_dicts(X[-200:])]
    shapes = (np.sign, np.abs, lambda x: x**3)
    assert max(abs(np.corrcoef(found, f(X[-200:, 2]))[0, 1]) for f in shapes) > 0.6


def test_a_new_key_gets_its_own_scale(rng):
    X = rng.normal(size=(5000, 3)) * [1, 1, 1e4]
    model = trained(KernelPCADetector(), as_dicts(X[:3000, :2]) + as_dicts(X[3000:]))
    usual, far = (model.score_one({"x0": 0, "x1": 0, "x2": value}) for value in (3e3, 1e5))
    assert usual < 0.6 < 0.9 < far


def test_novelty_is_a_mahalanobis_distance_that_averages_one(rng):
    X = rng.normal(size=(200, 3)) * [1, 10, 100] + 1e6
    model = StreamingKernelPCA(6, standardize=True).fit(X)
    variances, novelty = model.explained_variance_, Novelty(model._subspace, model._scaler)
    floor = 0.1 * variances[0] / model.explained_variance_ratio_[0]
    expected = model.transform(X) ** 2 @ (1 / (variances + floor))
    expected += model.reconstruction_error(X) / floor
    assert_allclose(novelty.of_rows(X), expected / expected.mean(), rtol=1e-6)
    assert_allclose([novelty.of_row(x) for x in X], novelty.of_rows(X), rtol=1e-6)


def test_the_detector_warms_up_and_then_finds_planted_outliers(rng):
    X, labels = with_outliers(3000, rng)
    found = np.array(scores(KernelPCADetector(), as_dicts(X)))
    assert not found[:250].any()
    assert ((found[250:] > 0) & (found[250:] < 1)).all()
    assert roc_auc_score(labels[250:], found[250:]) > 0.97


@pytest.mark.parametrize("noise", [0, 1])
def test_a_fault_stays_anomalous_for_a_while_and_a_lasting_change_does_not(rng, noise):
    X = rng.normal(size=(9000, 3))
    X[:1000] *= noise
    X[1000:] += 8
    found = scores(KernelPCADetector(half_life=500), as_dicts(X))
    assert np.median(found[1000:1300]) > 0.8
    assert np.median(found[-500:]) < 0.55


def test_the_transformer_lets_a_linear_model_tell_rings_apart(rng):
    outer = rng.random(1500) < 0.5
    points = np.where(outer, 3, 1) * np.exp(2j * np.pi * rng.random(1500))
    features = KernelPCATransformer(4, n_landmarks=30, gamma=0.5) | preprocessing.StandardScaler()
    model, accuracy = features | linear_model.LogisticRegression(), metrics.Accuracy()
    for x, y in zip(as_dicts(np.column_stack([points.real, points.imag])), outer, strict=True):
        accuracy.update(y, model.predict_one(x))
        model.learn_one(x, y)
    assert accuracy.get() > 0.9


def test_the_detector_works_behind_a_scaler_and_inside_a_filter(rng):
    X, labels = with_outliers(2000, rng)
    alarm = anomaly.ThresholdFilter(KernelPCADetector(), threshold=0.8)
    found = scores(preprocessing.StandardScaler() | alarm, as_dicts(X))
    alarms = np.array([alarm.classify(score) for score in found])
    assert alarms[500:][labels[500:]].mean() > 0.8
    assert alarms[500:][~labels[500:]].mean() < 0.05


def test_it_beats_rivers_detectors_on_shuttle(data):
    ((X, labels),) = streams(data)["shuttle"]
    samples = as_dicts(X[:8000])
    *peers, ours = (roc_auc_score(labels[:8000], scores(x(), samples)) for x in DETECTORS.values())
    assert ours > max(peers)


def test_infinity_is_refused_in_single_precision_too():
    with pytest.raises(ValueError, match="'flow' is inf"):
        KernelPCADetector().learn_one({"flow": np.float32("inf")})


def test_placeholders_do_not_move_what_an_absent_key_counts_as(rng):
    detector = KernelPCADetector()
    for at, (a, b) in enumerate(rng.normal(size=(3000, 2))):
        detector.learn_one({"a": a, "b": -9999.0 if at > 2000 and at % 40 == 0 else 50 + b})
    assert detector.score_one({"a": 0.0}) == detector.score_one({"a": 0.0, "b": pd.NA}) < 0.5
