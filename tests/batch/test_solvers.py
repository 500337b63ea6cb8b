"""The exact and subset solvers against scikit-learn and dense formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize
from truth import KERNELS, assert_same_up_to_sign, dense_kernel_pca, gram

from benchmarks import datasets
from kernspace import KernelPCA
from kernspace.core.landmarks import METHODS


@pytest.mark.parametrize("n_rows", [40, 150, 900])  # one size for each eigensolver
@pytest.mark.parametrize("kernel", [name for name in KERNELS if name != "matern"])
def test_exact_equals_scikit_learn_signs_included(rng, kernel, n_rows):
    X, new = rng.normal(size=(n_rows, 6)), rng.normal(size=(20, 6))
    ours = KernelPCA(5, solver="exact", kernel=kernel, gamma=0.2).fit(X)
    peer = decomposition.KernelPCA(5, kernel="precomputed", eigen_solver="dense")
    peer.fit(gram(X, X, kernel, 0.2))
    assert_allclose(ours.eigenvalues_, peer.eigenvalues_, rtol=1e-10)
    assert_allclose(ours.transform(new), peer.transform(gram(new, X, kernel, 0.2)), atol=1e-8)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("solver", ["exact", "subset"])
def test_weighted_fit_equals_the_dense_formula(rng, solver, kernel, center):
    X, new, weights = rng.normal(size=(80, 4)), rng.normal(size=(9, 4)), rng.integers(0, 4, 80)
    options = {"n_landmarks": 80} if solver == "subset" else {}
    model = KernelPCA(3, solver=solver, kernel=kernel, gamma=0.3, center=center, **options)
    model.fit(X, sample_weight=weights)
    variances, scores, errors = dense_kernel_pca(X, new, 3, kernel, 0.3, weights, center)
    assert_allclose(model.explained_variance_, variances, rtol=1e-9)
    assert_same_up_to_sign(model.transform(new), scores)
    assert_allclose(model.reconstruction_error(new), errors, atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_subset_on_every_row_equals_exact(rng, kernel):
    X = rng.normal(size=(300, 3))
    exact = KernelPCA(3, solver="exact", kernel=kernel).fit(X)
    subset = KernelPCA(3, landmarks=X, kernel=kernel).fit(X)
    assert subset.solver_ == "subset"
    assert_allclose(subset.transform(X), exact.transform(X), atol=1e-8)


@pytest.mark.parametrize("gamma", [1e-4, 0.02, 0.5])  # either side of the whiten-once limit
def test_subset_equals_pca_of_nystroem_features(rng, gamma):
    X = rng.normal(size=(20_000, 8))
    values, vectors = np.linalg.eigh(gram(X[:40], X[:40], gamma=gamma))
    features = gram(X, X[:40], gamma=gamma) @ (vectors / np.sqrt(values))
    expected = decomposition.PCA(4, svd_solver="full").fit_transform(features)
    scores = KernelPCA(4, landmarks=np.arange(40), gamma=gamma).fit_transform(X)
    assert_same_up_to_sign(scores, expected, atol=1e-7)


@pytest.mark.parametrize("n_rows", [200, 5000])
def test_linear_kernel_equals_pca(rng, n_rows):
    X = rng.normal(size=(n_rows, 3)) * [3, 2, 1] + 5
    ours, pca = KernelPCA(2, kernel="linear").fit(X), decomposition.PCA(2).fit(X)
    assert_same_up_to_sign(ours.transform(X), pca.transform(X))
    assert_allclose(ours.explained_variance_ratio_, pca.explained_variance_ratio_)
    assert_allclose(ours.sensitivity(X), np.abs(pca.components_), atol=1e-9)


@pytest.mark.parametrize("rank", [2, 4, 7, 10])
@pytest.mark.parametrize("shape", [(5, 5, 5, 5), (3,) * 6, (9, 9, 9)])
def test_a_grid_gives_every_copy_of_an_eigenvalue(shape, rank):
    grid = np.array(list(np.ndindex(shape)), float)
    model = KernelPCA(rank).fit(grid)
    expected = dense_kernel_pca(grid, grid[:1], rank, gamma=model.gamma_)[0]
    assert_allclose(model.explained_variance_, expected, rtol=1e-9)


@pytest.mark.parametrize("options", [{"n_landmarks": 10}, {"landmarks": np.arange(10)}])
def test_the_exact_solver_refuses_landmarks(rng, options):
    with pytest.raises(ValueError, match="makes every row a landmark"):
        KernelPCA(solver="exact", **options).fit(rng.normal(size=(50, 3)))


def test_equal_weights_change_nothing(rng):
    X, model = rng.normal(size=(300, 30)), KernelPCA(n_landmarks=250, landmarks="random")
    plain = model.fit(X).landmarks_
    assert len(np.unique(plain, axis=0)) == 250
    assert_allclose(model.fit(X, sample_weight=np.ones(300)).landmarks_, plain)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 50])
@pytest.mark.parametrize("kernel", ["linear", "cosine"])
def test_kernels_of_the_columns_are_exact_on_large_tables(rng, kernel, offset, dtype):
    X = (rng.normal(size=(20_000, 5)) * [5, 4, 3, 2, 1] + offset).astype(dtype)
    rows = X.astype(float) if kernel == "linear" else normalize(X.astype(float))
    ours, pca = KernelPCA(3, kernel=kernel).fit(X), decomposition.PCA(3, svd_solver="full")
    expected = pca.fit_transform(rows)
    tolerance = (1e-3 if dtype == np.float32 else 1e-9) * expected.std()
    assert_same_up_to_sign(ours.transform(X), expected, atol=tolerance)


def test_repeated_eigenvalues_are_all_found():
    angles = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for rank in (2, 4, 6):
        expected = dense_kernel_pca(circle, circle, rank, gamma=2)[0]
        assert_allclose(KernelPCA(rank, gamma=2).fit(circle).explained_variance_, expected)


@pytest.mark.parametrize("method", METHODS)
def test_every_landmark_method_comes_close_to_exact(rng, method):
    X = rng.normal(size=(900, 3))
    exact = KernelPCA(4).fit(X).explained_variance_
    model = KernelPCA(4, n_landmarks=40, landmarks=method).fit(X)
    assert len(model.landmarks_) <= 40
    assert np.all((0.97 * exact < model.explained_variance_) & (model.explained_variance_ <= exact))


def test_searching_methods_beat_a_random_choice():
    X = load_digits().data

    def captured(method):
        return KernelPCA(10, n_landmarks=30, landmarks=method).fit(X).explained_variance_.sum()

    assert captured("kmeans") > captured("forward") > captured("ransac") > captured("random")


@pytest.mark.parametrize("seed", range(8))
def test_a_small_far_cluster_gets_a_landmark(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 2))
    X[-10:] = 10 + 0.1 * X[-10:]
    landmarks = KernelPCA(n_landmarks=30, random_state=seed).fit(X).landmarks_
    assert np.linalg.norm(landmarks - 10, axis=1).min() < 1


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rank", [2, 8])
def test_the_automatic_basis_captures_99_percent(kernel, rank):
    X = load_digits().data
    exact = KernelPCA(rank, solver="exact", kernel=kernel).fit(X)
    subset = KernelPCA(rank, solver="subset", kernel=kernel).fit(X)
    assert len(subset.landmarks_) < len(X) / {"laplacian": 1.1, "matern": 1.5}.get(kernel, 8)
    assert subset.explained_variance_.sum() >= 0.99 * exact.explained_variance_.sum()


@pytest.mark.parametrize("n_rows", [200, 8000])
def test_a_fraction_keeps_the_fewest_components_that_reach_it(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    model = KernelPCA(0.9).fit(X)
    shares = model.explained_variance_ratio_
    assert shares[:-1].sum() < 0.9 <= shares.sum()
    total = 1 - gram(X[:2000], X[:2000], gamma=model.gamma_).mean()
    assert_allclose(model.explained_variance_ / shares, total, rtol=0.02)


def test_precomputed_equals_raw_rows_with_the_same_landmarks(rng):
    X, new = rng.normal(size=(50, 3)), rng.normal(size=(7, 3))
    model = KernelPCA(kernel="precomputed", n_landmarks=10).fit(gram(X, X, gamma=0.5))
    raw = KernelPCA(gamma=0.5, landmarks=X[model.landmarks_]).fit(X)
    assert_allclose(model.transform(gram(new, X, gamma=0.5)), raw.transform(new), atol=1e-10)
    assert_allclose(model.explained_variance_ratio_, raw.explained_variance_ratio_)
    with pytest.raises(ValueError, match="only transform"):
        model.reconstruction_error(gram(new, X))


@pytest.mark.parametrize("solver", ["exact", "subset"])
def test_a_callable_kernel_equals_its_named_twin(rng, solver):
    X = rng.normal(size=(120, 3))
    common = {"landmarks": X[:25]} if solver == "subset" else {"solver": "exact"}
    named = KernelPCA(gamma=0.4, **common).fit(X)
    custom = KernelPCA(kernel=lambda A, B: gram(A, B, gamma=0.4), **common).fit(X)
    assert_allclose(custom.transform(X), named.transform(X), atol=1e-9)
    assert_allclose(custom.sensitivity(X), named.sensitivity(X), atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"n_landmarks": 15}, {"solver": "subset"}])
def test_sigmoid_keeps_the_positive_part_and_says_so(rng, options):
    X = rng.normal(size=(30, 3))
    with pytest.warns(UserWarning, match=r"negative part, [\d.]+% of the spectrum"):
        model = KernelPCA(kernel="sigmoid", gamma=2, coef0=0, **options).fit(X)
    K = np.tanh(2 * X @ X.T)
    values = np.linalg.eigvalsh(K - K.mean(0) - K.mean(1)[:, None] + K.mean())[::-1]
    assert_allclose(model.eigenvalues_, values[:2], rtol=0.3 if options else 1e-9)
    assert 0 < model.explained_variance_ratio_.sum() <= 1
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.filterwarnings("ignore::kernspace.exceptions.IndefiniteKernelWarning")
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(("n_landmarks", "rtol"), [("auto", 1e-3), (100, 0.05)])
def test_an_indefinite_kernel_has_the_same_components_on_landmarks(n_landmarks, rtol, center):
    X, options = load_digits().data, {"kernel": "sigmoid", "center": center}
    exact = KernelPCA(3, solver="exact", **options).fit(X)
    model = KernelPCA(3, solver="subset", n_landmarks=n_landmarks, **options).fit(X)
    assert_allclose(model.transform(X).var(axis=0), exact.transform(X).var(axis=0), 2 * rtol)
    assert_allclose(model.explained_variance_, exact.explained_variance_, rtol)


def test_a_kernel_with_no_positive_part_gives_columns_of_zeros(rng):
    X = rng.normal(size=(200, 3))
    with pytest.warns(UserWarning) as caught:
        scores = KernelPCA(kernel=lambda A, B: -A @ B.T, n_landmarks=20).fit_transform(X)
    assert "100.00% of the spectrum" in str(caught[0].message)
    assert not scores.any()


def test_concrete_has_the_published_error(data):
    X = datasets.concrete(data)
    model = KernelPCA(5, solver="exact", gamma=1 / (2 * X.var()), center=False).fit(X)
    assert model.reconstruction_error(X).sum() == pytest.approx(69.056, abs=0.01)
