"""How close one pass comes to a batch fit, and how it lasts."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits
from truth import gram

from benchmarks import datasets
from kernspace import KernelPCA, StreamingKernelPCA
from kernspace.core.basis import Basis
from kernspace.core.kernels import RBF
from kernspace.streaming.eviction import choose_evictions


def share_of_batch(X, n_landmarks):
    stream = StreamingKernelPCA(10, n_landmarks=n_landmarks).fit(X)
    batch = KernelPCA(10, n_landmarks=n_landmarks, gamma=stream.gamma_).fit(X)
    assert len(stream.landmarks_) <= n_landmarks
    return stream.transform(X).var(axis=0).sum() / batch.explained_variance_.sum()


@pytest.mark.parametrize(("n_landmarks", "most"), [(24, 71.5), (60, 69.3)])
def test_one_pass_over_concrete(data, n_landmarks, most):
    X = datasets.concrete(data)
    model = StreamingKernelPCA(5, n_landmarks=n_landmarks, gamma=1 / (2 * X.var()), center=False)
    assert 69.05 < model.fit(X).reconstruction_error(X).sum() <= most


@pytest.mark.parametrize("shift", [4, 50])
def test_a_late_shift_is_learned(rng, shift):
    X = rng.normal(size=(240_000, 5))
    X[200_000:] += shift
    assert share_of_batch(X, 60) >= 0.98


def test_rows_sorted_by_class_are_learned():
    X, y = load_digits(return_X_y=True)
    assert share_of_batch(X[np.argsort(y, kind="stable")], 100) >= 0.98


def test_two_million_rows_leave_it_sound_and_no_larger(rng):
    X = datasets.rotating_parabola(2_000_000, rng)
    model = StreamingKernelPCA(5, n_landmarks=100, gamma=0.1, half_life=2000)
    early = len(pickle.dumps(model.fit(X[:100_000])))
    model.partial_fit(X[100_000:])
    assert len(pickle.dumps(model)) < 1.5 * early
    basis = model._stream.current.solver.basis
    whitened = (
        basis.whitening.T @ gram(basis.landmarks, basis.landmarks, gamma=0.1) @ basis.whitening
    )
    assert np.abs(whitened - np.eye(basis.rank)).max() < 1e-4
    weights = 0.5 ** (np.arange(30_000)[::-1] / 2000)
    batch = KernelPCA(5, gamma=0.1, n_landmarks=150).fit(X[-30_000:], sample_weight=weights)
    np.testing.assert_allclose(model.explained_variance_, batch.explained_variance_, rtol=5e-3)


def test_a_stream_that_wanders_far_keeps_its_digits(rng):
    X = rng.normal(size=(4000, 2))
    X[1000:] += 1e8
    model = StreamingKernelPCA(3, n_landmarks=40, gamma=0.2, half_life=100).fit(X)
    expected = KernelPCA(3, gamma=0.2).fit(
        X[-900:], sample_weight=0.5 ** (np.arange(900)[::-1] / 100)
    )
    np.testing.assert_allclose(model.explained_variance_, expected.explained_variance_, rtol=0.01)


def test_evictions_equal_a_brute_force_search(rng):
    X, kernel = rng.normal(size=(300, 3)), RBF(0.3)
    basis = Basis.of(kernel, X[:14])

    def spanned(kept):
        return np.square(Basis.of(kernel, X[sorted(kept)]).coordinates(X)).sum()

    kept, expected = set(range(14)), []
    for _ in range(4):
        expected.append(max(kept, key=lambda index: spanned(kept - {index})))
        kept.remove(expected[-1])
    leaving = choose_evictions(basis, basis.moments(X), 4, np.zeros(14, dtype=bool))
    assert list(leaving) == expected
    smaller, carry = basis.evict(leaving)
    np.testing.assert_allclose(carry(basis.coordinates(X)), smaller.coordinates(X), atol=1e-10)
    assert np.square(smaller.coordinates(X)).sum() == pytest.approx(spanned(kept))
