"""What every estimator promises, on seeded random problems, with every kernel."""

import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from truth import KERNELS

import kernspace
from kernspace.batch import exact
from kernspace.core import threads
from kernspace.rows import in_memory

PUBLIC = [getattr(kernspace, name) for name in kernspace.__all__]
ESTIMATORS = [public for public in PUBLIC if hasattr(public, "fit")]
CASES = [
    pytest.param((kind, options, seed), id=f"{kind.__name__}-{options.get('kernel')}")
    for kind in ESTIMATORS
    for seed, options in enumerate(
        [{"kernel": x} for x in KERNELS] if "kernel" in kind().get_params() else [{}]
    )
]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Problem:
    """Three clusters of a random size and scale, in values that float32 holds exactly."""

    def __init__(self, kind, options, seed):
        rng = np.random.default_rng(seed)
        n_rows, n_columns = rng.integers(60, 120), rng.integers(3, 7)
        self.y = rng.permutation(np.arange(n_rows) % 3)
        X = rng.normal(size=(n_rows, n_columns)) + 3 * rng.normal(size=(3, n_columns))[self.y]
        self.X = np.round(X * 256) * 2.0 ** rng.integers(-12, -4)
        self.kind, self.options = kind, options
        self.model = self.fitted(self.X)

    def fitted(self, X, **options):
        return self.kind(**self.options, **options).fit(X, self.y)


@pytest.fixture(scope="module", params=CASES)
def problem(request):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return Problem(*request.param)


ANSWERS = "transform", "decision_function", "predict"


def answers(model, X):
    return np.asarray(next(filter(None, (getattr(model, name, None) for name in ANSWERS)))(X))


def assert_close(actual, expected, share):
    assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


def test_results_are_finite_and_repeat(problem):
    first = answers(problem.model, problem.X)
    assert len(first) == len(problem.X)
    assert np.isfinite(first).all()
    assert_close(answers(problem.fitted(problem.X), problem.X), first, 1e-9)


def test_a_saved_or_pickled_model_answers_alike(problem, tmp_path):
    problem.model.save(tmp_path / "model")
    for copy in (kernspace.load(tmp_path / "model"), pickle.loads(pickle.dumps(problem.model))):
        assert copy.get_params() == problem.model.get_params()
        assert_close(answers(copy, problem.X), answers(problem.model, problem.X), 1e-12)


def test_storage_changes_results_only_by_rounding(problem):
    X, expected = problem.X, answers(problem.model, problem.X)
    for stored in (
        X.astype(np.float32),
        sparse.csr_array(X),
        np.asfortranarray(X),
        pd.DataFrame(X),
    ):
        assert_close(answers(problem.fitted(stored), stored), expected, 1e-4)


@pytest.fixture
def pools(monkeypatch):
    """The thread pools that get started, once a few rows count as enough to share out."""
    started = []

    class RecordedPool(ThreadPoolExecutor):
        def __enter__(self):
            started.append(self)
            return self

    monkeypatch.setattr(threads, "ThreadPoolExecutor", RecordedPool)
    monkeypatch.setattr(in_memory, "_HOST_BLOCK_VALUES", 8)
    monkeypatch.setattr(exact, "_TILE_ROWS", 32)
    for name, module in list(sys.modules.items()):
        if name.startswith("kernspace."):
            for constant in [x for x in vars(module) if x.endswith("_ROWS_FOR_THREADS")]:
                monkeypatch.setattr(module, constant, 0)
    return started


def test_threads_change_results_only_by_rounding(problem, pools):
    if "n_jobs" in problem.model.get_params():
        model = problem.fitted(problem.X, n_jobs=3)
        assert pools, "fit ran on one thread"
        assert_close(answers(model, problem.X), answers(problem.model, problem.X), 1e-8)


def test_an_offset_changes_results_only_by_rounding(problem):
    # A product of two linear kernels is quadratic.
    is_joint = problem.kind is kernspace.JointKernelPCA
    if problem.options.get("kernel") not in ("poly", "cosine", *["linear"] * is_joint):
        moved = problem.X + 2.0**20
        actual = answers(problem.fitted(moved), moved)
        actual -= 2.0**20 * isinstance(problem.model, kernspace.KernelDenoiser)
        assert_close(actual, answers(problem.model, problem.X), 1e-4)


def test_a_bad_value_is_located_and_changes_nothing(problem):
    before, bad = answers(problem.model, problem.X), problem.X.copy()
    bad[17, 2] = np.inf
    for call in (lambda: problem.model.fit(bad, problem.y), lambda: answers(problem.model, bad)):
        with pytest.raises(ValueError, match="row 17, column 2"):
            call()
    assert_array_equal(answers(problem.model, problem.X), before)


def test_the_input_is_neither_changed_nor_kept(problem):
    X = problem.X.copy()
    model = problem.fitted(X)
    before = answers(model, X)
    assert_array_equal(X, problem.X)
    X[:] = 0
    assert_array_equal(answers(model, problem.X), before)


def test_principal_components_offer_the_whole_interface(problem):
    model, X = problem.model, problem.X
    if hasattr(model, "reconstruction_error") and not is_classifier(model):
        scores, errors = model.transform(X), model.reconstruction_error(X)
        assert (errors >= 0).all()
        assert 0 < model.explained_variance_ratio_.sum() <= 1 + 1e-9
        assert model.inverse_transform(scores).shape == model.denoise(X).shape == X.shape
        assert model.sensitivity(X).shape == (model.n_components_, X.shape[1])
        assert model.score(X) <= 0


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_unfitted_model_says_so(kind, tmp_path):
    for call in (lambda: answers(kind(), np.ones((3, 3))), lambda: kind().save(tmp_path / "model")):
        with pytest.raises(NotFittedError):
            call()
