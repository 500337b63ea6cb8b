"""A model saved by any release opens whole, answers as it did, and goes on learning."""

import subprocess
import sys

import numpy as np
import pytest
from files import samples
from files.samples import RELEASED
from numpy.testing import assert_allclose

import kernspace

SMALL = sorted(RELEASED.glob("1/*.ks"))
SAMPLES = sorted(RELEASED.glob("*/states/*.ks"))
TRACKER_PIXELS = 0.5  # its method has changed since format 1, so it finds nearly the same boxes
MID_RUN_MONITOR = RELEASED / "1" / "states" / "KernelMonitor-mid-run.ks"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def label(path):
    return f"{path.relative_to(RELEASED).parts[0]}-{path.stem}"


def assert_as_saved(actual, expected, atol=1e-4):
    assert_allclose(actual, expected, rtol=1e-4, atol=atol)


@pytest.mark.parametrize("path", SAMPLES, ids=label)
def test_a_sample_answers_as_it_did(path):
    model = samples.load(path)
    assert repr(model)
    with np.load(path.with_name("expected.npz")) as saved:
        actual, expected = samples.answers(path.stem, model, saved), saved[path.stem]
    if path == MID_RUN_MONITOR:  # it made up the past of a run's first rows, which is now missing
        assert_allclose(actual, expected, atol=0.1)
    elif label(path) == "1-KernelPCA-sigmoid":  # its pre-images, which come last, had run away
        assert_as_saved(actual[:-30], expected[:-30])
    else:
        assert_as_saved(actual, expected)


@pytest.mark.parametrize("path", SAMPLES, ids=label)
def test_a_sample_goes_on_learning_as_it_did(path):
    with np.load(path.with_name("expected.npz")) as saved:
        actual = samples.answers_after_learning(path.stem, samples.load(path), saved)
        expected = saved[f"{path.stem} after learning"]
    if path == MID_RUN_MONITOR:  # it goes on from where it was, and follows drift in the new way
        assert_as_saved(actual[0], expected[0])
        assert_allclose(actual, expected, rtol=0.2)
    else:
        atol = TRACKER_PIXELS if label(path).startswith("1-Tracker") else 1e-4
        if path.stem.endswith("laplacian"):  # its pre-images lie on cusps, which magnify rounding
            atol = 1e-3
        assert_as_saved(actual, expected, atol)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("1/states/KernelMonitor*.ks")), ids=label)
def test_an_upgraded_monitor_keeps_its_rate_and_gains_the_new_abilities(path, rng):
    monitor = samples.load(path)
    X = (rng.normal(size=(3000, 3)) + 3 * np.eye(3)[np.arange(3000) % 3]) * [3, 2, 1]
    whole, with_gaps, faulty = (
        samples.as_fitted(path.stem, rows, 0)[0]
        for rows in (
            X,
            np.where(rng.random(X.shape) < 0.05, np.nan, X),
            X[:50] + np.array([0, 0, 20]),
        )
    )
    usual = monitor.statistics(whole).alarm.mean()
    assert usual < 0.1  # they were fitted on a few hundred rows or fewer
    assert monitor.statistics(with_gaps).alarm.mean() < 1.5 * usual + 0.005
    assert monitor.update(whole).alarm.mean() < 1.5 * usual + 0.005
    assert monitor.events(faulty)["sensors"][0][0] in (2, samples.NAMES[2])
    assert np.asarray(monitor.expected(faulty))[:, 2].mean() == pytest.approx(1, abs=1)


@pytest.mark.parametrize("path", SAMPLES, ids=label)
def test_a_sample_that_is_saved_again_is_the_same_model(path, tmp_path):
    samples.load(path).save(tmp_path / "again.ks")
    first, second = samples.load(path), samples.load(tmp_path / "again.ks")
    with np.load(path.with_name("expected.npz")) as inputs:
        for read in (samples.answers, samples.answers_after_learning):
            assert_allclose(read(path.stem, second, inputs), read(path.stem, first, inputs), 1e-9)


@pytest.mark.parametrize("path", SMALL, ids=label)
def test_a_small_sample_answers_and_learns_as_it_did(path):
    model = kernspace.load(path)
    with np.load(path.with_name("expected.npz")) as saved:
        X, y, frame, expected = (saved[name] for name in ("X", "y", "frame", path.stem))
    if isinstance(model, kernspace.Tracker):
        assert_as_saved(model.update(np.roll(frame, 2, axis=1)).box, expected, TRACKER_PIXELS)
        return
    read = getattr(model, "transform", None) or model.decision_function
    before = read(X[:10])
    if hasattr(model, "partial_fit"):
        model.partial_fit(X[:5], y[:5])
    elif hasattr(model, "update"):
        model.update(X[:5])
    assert_as_saved(np.concatenate([before.ravel(), read(X[:10]).ravel()]), expected)


@pytest.mark.parametrize("path", SMALL, ids=label)
def test_a_sample_opens_in_a_process_that_has_imported_nothing_else(path):
    command = [sys.executable, "-m", "kernspace", "info", path]
    assert path.stem.partition("-")[0] in subprocess.check_output(command, text=True)
