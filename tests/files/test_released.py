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
        assert_as_saved(samples.answers(path.stem, model, saved), saved[path.stem])


@pytest.mark.parametrize("path", SAMPLES, ids=label)
def test_a_sample_goes_on_learning_as_it_did(path):
    with np.load(path.with_name("expected.npz")) as saved:
        actual = samples.answers_after_learning(path.stem, samples.load(path), saved)
        atol = TRACKER_PIXELS if label(path).startswith("1-Tracker") else 1e-4
        assert_as_saved(actual, saved[f"{path.stem} after learning"], atol)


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
