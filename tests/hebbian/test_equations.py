"""The compiled learners against a literal transcription of the paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from truth import gram

from benchmarks import washizawa
from kernspace import GHA, KHA, SubKHA
from tests.hebbian import literal

PAPER = {"n_landmarks": 8, "learning_rate": 0.1, "forgetting": 0.99, "alpha": 0.5, "gamma": 0.3}
STILL = 1e-300  # a rate that leaves the random start as it is


def side_by_side(**options):
    model = SubKHA(3, ridge=1e-3, **PAPER | options)
    k = getattr(literal, model.kernel)(model.gamma)
    return model, literal.SubKHA(k, model._new_learner().plan.initial_rows, **model.get_params())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"center": False},
        {"threshold": 0.3},
        {"tau": 50},
        {"alpha": -1000},
        {"forgetting": 1.0},
        {"kernel": "poly", "gamma": 0.1, "learning_rate": 0.005},
    ],
    ids=str,
)
def test_subkha_matches_the_paper_at_every_step(rng, options):
    model, paper = side_by_side(**options)
    for x in rng.normal(size=(150, 3)):
        paper.learn(x)
        model.partial_fit(x[None])
        assert_array_equal(model.landmarks_, paper.Y)
        assert_allclose(model.coefficients_, paper.B, atol=1e-8)
    assert paper.n_exchanges > 5


def test_subkha_matches_the_paper_after_long_blocks(rng):
    X = rng.normal(size=(3000, 3))
    model, paper = side_by_side(n_landmarks=150, forgetting=0.9999, alpha=1.5)
    for x in X:
        paper.learn(x)
    assert_array_equal(model.fit(X).landmarks_, paper.Y)
    assert_allclose(model.coefficients_, paper.B, atol=1e-7)
    assert paper.n_exchanges > 20


def test_a_threshold_out_of_reach_keeps_the_first_landmarks(rng):
    X = rng.normal(size=(500, 3))
    model = SubKHA(**PAPER | {"threshold": 1.0}).fit(X)
    assert_array_equal(model.landmarks_, X[:8])


def test_the_subspace_is_the_papers_span_made_orthonormal(rng):
    X, new = rng.normal(size=(600, 3)), rng.normal(size=(20, 3))
    model, paper = side_by_side()
    for x in X:
        paper.learn(x)
    K, h = gram(paper.Y, paper.Y, gamma=0.3), gram(new, paper.Y, gamma=0.3)
    mean, overlaps = paper.inverse @ paper.p, paper.B.T @ K @ paper.B
    y, from_mean = (h - K @ mean) @ paper.B, 1 - 2 * h @ mean + mean @ K @ mean
    scores = np.linalg.solve(np.linalg.cholesky(overlaps), y.T).T

    assert_allclose(model.fit(X).overlaps_, overlaps, atol=1e-8)
    assert_allclose(model.transform(new), scores, atol=1e-8)
    error = model.reconstruction_error(new)
    assert_allclose(error, from_mean - (scores**2).sum(axis=1), atol=1e-8)
    as_it_stands = from_mean - 2 * (y**2).sum(axis=1) + np.vecdot(y, y @ overlaps)
    assert_allclose(error + washizawa.surcharge(overlaps, scores), as_it_stands, atol=1e-8)


@pytest.mark.parametrize("tau", [None, 30])
@pytest.mark.parametrize("center", [True, False])
def test_gha_matches_the_paper_at_every_step(rng, center, tau):
    X = rng.normal(size=(150, 4)) * [3, 2, 1, 1] + 1
    U = GHA(2, learning_rate=STILL).partial_fit(X[:1])._solver.neurons.axes.T
    model = GHA(2, learning_rate=0.01, tau=tau, center=center)
    for t, x in enumerate(X):
        centred = x - center * X[: t + 1].mean(axis=0)
        U = literal.gha_step(U, centred, literal.rate_at(t, 0.01, tau))
        assert_allclose(model.partial_fit(x[None])._solver.neurons.axes.T, U, atol=1e-10)


@pytest.mark.parametrize("tau", [None, 30])
@pytest.mark.parametrize("center", [True, False])
def test_kha_matches_the_paper_after_every_epoch(rng, center, tau):
    X = rng.normal(size=(40, 3))
    centring = np.eye(40) - center / 40
    K = centring @ gram(X, X, gamma=0.3) @ centring
    model = KHA(3, gamma=0.3, center=center, shuffle=False, n_epochs=1, learning_rate=STILL)
    A = model.fit(X).coefficients_
    for epoch in range(4):
        for t in range(40):
            A = literal.kha_step(A, K, t, literal.rate_at(40 * epoch + t, 0.2, tau))
        model.set_params(learning_rate=0.2, tau=tau, n_epochs=epoch + 1)
        assert_allclose(model.fit(X).coefficients_, A, atol=1e-12)


@pytest.mark.parametrize(("n_landmarks", "printed"), [(60, 77.43), (24, 80.63), (7, 141.1)])
def test_concrete_is_within_five_percent_of_the_paper(data, n_landmarks, printed):
    problem = washizawa.concrete(data)
    model = problem.subkha(n_landmarks, center=False)
    assert 69.05 < problem.error(model.fit(problem.X)) < 1.05 * printed
    shuffled = clone(model).partial_fit(problem.shuffled())
    assert 69.05 < problem.error_as_it_stands(shuffled) < 1.05 * printed


def test_the_nonlinear_series_is_within_five_percent_of_the_paper():
    problem, later = washizawa.nonlinear()
    error = problem.subkha(20).fit(problem.X).reconstruction_error(later).sum()
    assert error == pytest.approx(641.7, rel=0.05)
