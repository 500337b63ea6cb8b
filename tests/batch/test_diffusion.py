"""The diffusion kernel: its formula, what it unfolds, and every kind of input."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import laplacian, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn import datasets, decomposition
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.manifold import SpectralEmbedding
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import assert_same_up_to_sign

import kernspace
from kernspace import KernelPCA, StreamingKernelPCA
from kernspace.exceptions import RankWarning

narrow_and_wide = pytest.mark.parametrize("n_columns", [3, 20])


def diffusion(n_components=2, **options):
    return KernelPCA(n_components, kernel="diffusion", **options)


def roll(n_rows, n_columns=3, seed=0):
    """A swiss roll, turned into more columns, and each row's position along it."""
    X, position = datasets.make_swiss_roll(n_rows, noise=0.1, random_state=seed)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(n_columns, 3))).Q
    return X @ turn.T, position


def neighbour_accuracy(scores, labels):
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_score(KNeighborsClassifier(10), scores, labels, cv=folds).mean()


def dense_gram(A, X, landmarks):
    """k(A, X) for training rows X, written out as the manual has it."""

    def weights(rows):
        squares = cdist(rows, landmarks, "sqeuclidean")
        z = np.maximum(np.sort(squares)[:, [3]] - squares, 0)
        return z / z.sum(axis=1, keepdims=True)

    tree = minimum_spanning_tree(cdist(landmarks, landmarks)).toarray() > 0
    metric = np.diag(weights(X).mean(axis=0)) + 0.1 / len(tree) * laplacian(1.0 * (tree | tree.T))
    return weights(A) @ np.linalg.solve(metric, weights(X).T)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(90, 3), (900, 3), (900, 20), (900, 300)])
def test_it_is_kernel_pca_of_the_documented_kernel(rng, n_rows, n_columns):
    X, new = rng.normal(size=(n_rows, n_columns)), rng.normal(size=(50, n_columns))
    model = diffusion(4).fit(X)
    gram = dense_gram(X, X, model.landmarks_)
    peer = decomposition.KernelPCA(4, kernel="precomputed", eigen_solver="dense").fit(gram)
    expected = peer.transform(dense_gram(new, X, model.landmarks_))
    assert_same_up_to_sign(model.transform(new), expected, atol=1e-6)
    assert_allclose(model.eigenvalues_, peer.eigenvalues_, rtol=1e-8)
    total = gram.trace() - gram.sum() / n_rows
    assert_allclose(model.explained_variance_ratio_, peer.eigenvalues_ / total, rtol=0.03)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_rows", [300, 3000])
def test_it_separates_circles_and_moons(n_rows, seed):
    for X, y in (
        datasets.make_circles(n_rows, noise=0.05, factor=0.5, random_state=seed),
        datasets.make_moons(n_rows, noise=0.05, random_state=seed),
    ):
        scores = diffusion().fit_transform(X)
        assert LogisticRegression(C=100).fit(scores, y).score(scores, y) >= 0.99


@narrow_and_wide
def test_it_unrolls_a_sheet_places_new_rows_and_finds_the_way_back(n_columns):
    (X, position), (new, new_position) = roll(3000, n_columns), roll(500, n_columns, seed=1)
    model = diffusion(8).fit(X)
    line = LinearRegression().fit(model.transform(X)[:, :1], position)
    assert line.score(model.transform(new)[:, :1], new_position) > 0.95
    assert -model.score(new) < 0.02 * new.var(axis=0).mean()
    assert_allclose(model.denoise(new), model.inverse_transform(model.transform(new)))


def test_it_separates_digits_better_than_spectral_embedding():
    X, y = datasets.load_digits(return_X_y=True)
    peer = SpectralEmbedding(n_neighbors=10, random_state=0).fit_transform(X)
    assert neighbour_accuracy(diffusion().fit_transform(X), y) > neighbour_accuracy(peer, y)


def test_more_components_leave_the_first_ones_as_they_are():
    X, _ = roll(1500)
    assert_allclose(diffusion(6).fit_transform(X)[:, :2], diffusion().fit_transform(X), atol=1e-6)


def test_clusters_that_do_not_touch_each_get_a_place_of_their_own():
    X, y = datasets.make_blobs(1600, 10, centers=8, cluster_std=0.3, random_state=0)
    assert neighbour_accuracy(diffusion().fit_transform(X).round(2), y) > 0.99


@narrow_and_wide
@pytest.mark.parametrize("seed", range(3))
def test_a_few_wild_rows_take_no_component(rng, n_columns, seed):
    X, position = roll(2000, n_columns)
    X[:4], X[4:8] = -9999, rng.normal(0, 1000, (4, n_columns))
    scores = diffusion(random_state=seed).fit_transform(X)[8:]
    assert scores.var(axis=0).min() > 0.9
    assert abs(np.corrcoef(scores[:, 0], position[8:])[0, 1]) > 0.97


@narrow_and_wide
@pytest.mark.parametrize("distance", [1e3, 1e140])
def test_a_far_row_is_placed_at_the_end_that_faces_it(rng, n_columns, distance):
    line = np.linspace(0, 1, 300)[:, None] + rng.normal(0, 0.001, (300, n_columns))
    model = diffusion(1).fit(line)
    far = np.outer([-distance, distance], np.ones(n_columns))
    assert_allclose(model.transform(far), model.transform(line[[0, -1]]), atol=0.02)


def test_repeated_rows_and_weights_are_the_same_thing(rng):
    X, _ = roll(600)
    counts = rng.integers(4, size=len(X))
    weighted = diffusion().fit(X, sample_weight=counts)
    repeated = diffusion().fit(np.repeat(X, counts, axis=0))
    assert_allclose(weighted.transform(X), repeated.transform(X), atol=1e-7)


def test_mostly_idle_rows_leave_the_rest_unrolled():
    X, position = roll(1500)
    model = diffusion().fit(np.vstack([X, np.tile(X[position.argmin()], (15_000, 1))]))
    assert abs(np.corrcoef(model.transform(X)[:, 0], position)[0, 1]) > 0.95


@narrow_and_wide
@pytest.mark.parametrize("n_distinct", [1, 2, 3])
@pytest.mark.parametrize("repeats", [1, 200])
def test_too_few_distinct_rows_give_zero_columns(rng, n_columns, n_distinct, repeats):
    X = np.repeat(rng.normal(size=(n_distinct, n_columns)), repeats, axis=0)
    with pytest.warns(RankWarning):
        scores = diffusion(3).fit_transform(X)
    assert np.count_nonzero(scores.any(axis=0)) == n_distinct - 1


@pytest.mark.parametrize("n_columns", [3, 20, 300])
@pytest.mark.parametrize("kind", ["offset", "sparse", "dask", "mapped", "threads", "tensor"])
def test_every_kind_of_input_gives_the_same_model(n_columns, kind, tmp_path):
    X, _ = roll(1200, n_columns)
    np.save(tmp_path / "X.npy", X)
    given = {
        "offset": lambda: X + 1e4,
        "sparse": lambda: sparse.csr_array(X),
        "dask": lambda: da.from_array(X, chunks=(500, -1)),
        "mapped": lambda: np.load(tmp_path / "X.npy", mmap_mode="r"),
        "threads": lambda: X,
        "tensor": lambda: pytest.importorskip("torch").asarray(X),
    }[kind]()
    model, expected = diffusion(n_jobs=2).fit(given), diffusion(n_jobs=1).fit(X)
    assert_allclose(np.asarray(model.transform(given)), expected.transform(X), atol=1e-6)
    assert model.score(given) == pytest.approx(expected.score(X), rel=1e-4)


def test_the_commands_fit_save_and_place_rows(run):
    X, _ = roll(600)
    frame = pd.DataFrame(X, columns=list("abc"))
    frame.to_csv("roll.csv", index=False)
    outcome = run("fit", "roll.csv", "-o", "m.ks", "--kernel", "diffusion", "--plot", "m.png")
    assert outcome.status == 0
    assert "%" not in outcome.err
    run("transform", "m.ks", "roll.csv", "-o", "scores.csv")
    expected = diffusion(standardize=True).fit_transform(frame)
    assert_allclose(pd.read_csv("scores.csv"), expected, atol=1e-5)
    assert_allclose(kernspace.load("m.ks").transform(frame), expected, atol=1e-5)


def test_the_landmarks_can_be_counted_or_given():
    X, _ = roll(600)
    rows = diffusion(n_landmarks=50, landmarks="random").fit(X).landmarks_
    assert len(rows) == 50
    assert (cdist(rows, X).min(axis=1) == 0).all()
    assert_allclose(diffusion(landmarks=np.arange(40)).fit(X).landmarks_, X[:40])


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0.9},
        {"n_components": None},
        {"solver": "exact"},
        {"center": False},
        {"landmarks": "pivoted"},
    ],
)
def test_options_that_have_no_meaning_for_it_are_refused(options):
    with pytest.raises(ValueError, match='kernel="diffusion"'):
        diffusion(**options).fit(np.eye(20))


@pytest.mark.parametrize("method", ["reconstruction_error", "sensitivity"])
def test_methods_that_have_no_meaning_for_it_are_refused(method):
    X, _ = roll(100)
    with pytest.raises(ValueError, match='kernel="diffusion" has no'):
        getattr(diffusion().fit(X), method)(X)


def others_with_a_kernel():
    classes = [x for x in map(kernspace.__getattr__, kernspace.__all__) if hasattr(x, "get_params")]
    return [x for x in classes if "kernel" in x().get_params() and x is not KernelPCA]


@pytest.mark.parametrize("estimator", others_with_a_kernel())
def test_every_other_estimator_says_where_it_works(rng, estimator):
    with pytest.raises(ValueError, match="only with the batch KernelPCA"):
        estimator(kernel="diffusion").fit(rng.normal(size=(200, 3)), np.arange(200) % 2)


def test_a_stream_cannot_go_on_from_it():
    with pytest.raises(ValueError, match="only with the batch KernelPCA"):
        StreamingKernelPCA.from_batch(diffusion().fit(roll(100)[0]))


@parametrize_with_checks([diffusion()])
@pytest.mark.filterwarnings("ignore::kernspace.exceptions.RankWarning")
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)
