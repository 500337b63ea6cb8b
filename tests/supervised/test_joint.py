import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.decomposition import KernelPCA as ReferenceKernelPCA
from sklearn.model_selection import GridSearchCV
from truth import assert_same_up_to_sign, gram

import kernspace
from kernspace import JointKernelPCA, KernelPCA

X, y = make_blobs(80, 3, centers=4, cluster_std=4, random_state=0)
NEW = X + np.random.default_rng(1).normal(size=X.shape) * 2


@pytest.mark.parametrize("rule", ["nearest", "error"])
@pytest.mark.parametrize("given", [None, {0: [1, 0], 1: [0, 1], 2: [1, 1], 3: [2, 1]}])
def test_labels_and_features_follow_the_dense_formulas(rule, given):
    outputs = X[[list(y).index(c) for c in range(4)]] if given is None else [*given.values()]
    likeness = gram(outputs, outputs, gamma=0.3 if given else 0.01)
    K = gram(X, X, gamma=0.02) * likeness[y][:, y]
    reference = ReferenceKernelPCA(5, kernel="precomputed").fit(K)
    crosses = [gram(NEW, X, gamma=0.02) * likeness[code, y] for code in range(4)]
    scores, known = np.array([*map(reference.transform, crosses)]), reference.transform(K)
    if rule == "nearest":
        costs = [cdist(scores[code], known[y == code]).min(axis=1) for code in range(4)]
    else:
        costs = -2 * np.mean(crosses, axis=2) - (scores**2).sum(axis=2)
    expected = np.argmin(costs, axis=0)

    model = JointKernelPCA(5, gamma=0.02, output_gamma=0.3 if given else 0.01, rule=rule)
    model.fit(X, y, class_outputs=given)
    np.testing.assert_array_equal(model.predict(NEW), expected)
    assert_same_up_to_sign(model.transform(NEW), scores[expected, np.arange(80)])


def ones(rows, others):
    return np.ones((len(rows), len(others)))


@pytest.mark.parametrize(("constant", "n_rows"), [("constant", 80), (ones, 80), ("constant", 3000)])
def test_a_constant_output_kernel_gives_kernel_pca(constant, n_rows):
    rows, labels = make_blobs(n_rows, 3, random_state=0)
    ours = JointKernelPCA(3, output_kernel=constant).fit(rows, labels).transform(NEW)
    np.testing.assert_allclose(ours, KernelPCA(3).fit(rows).transform(NEW), atol=1e-9)


def test_fit_transform_does_not_use_the_true_outputs():
    twice, clashing = np.vstack([X, X]), np.concatenate([y, (y + 1) % 4])
    features = JointKernelPCA(4).fit_transform(twice, clashing)
    np.testing.assert_allclose(features[:80], features[80:], atol=1e-12)


def curve(t):
    return np.column_stack([np.cos(t), np.sin(2 * t)])


@pytest.mark.parametrize("n_rows", [300, 6000])
def test_output_vectors_are_chosen_from_training_or_from_candidates(n_rows, rng):
    t, new = rng.uniform(0, 3, (n_rows, 1)), np.linspace(0.2, 2.8, 15)[:, None]
    model = JointKernelPCA(8).fit(t, curve(t))
    assert cdist(model.predict(new), curve(t)).min(axis=1).max() == 0
    assert model.score(new, curve(new)) > 0.99
    candidates = np.vstack([curve(new)[::-1], [[9, 9]]])
    np.testing.assert_array_equal(model.predict(new, candidates), curve(new))


def test_output_vectors_work_in_a_grid_search(rng):
    t = rng.uniform(0, 3, (120, 1))
    search = GridSearchCV(JointKernelPCA(), {"output_kernel": ["rbf", "poly"]}, cv=3)
    assert search.fit(t, curve(t)).best_score_ > 0.95


def test_a_callable_output_kernel_is_handed_back(tmp_path):
    model = JointKernelPCA(3, output_kernel=ones).fit(X, y)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="output_kernel=ones"):
        kernspace.load(tmp_path / "model")
    loaded = kernspace.load(tmp_path / "model", output_kernel=ones)
    np.testing.assert_array_equal(loaded.transform(NEW), model.transform(NEW))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: JointKernelPCA().fit(X, y, {0: [1.0]}), "no output for the class 1"),
        (lambda: JointKernelPCA().fit(X, X).predict(X, np.ones((2, 2))), "2 columns"),
        (lambda: JointKernelPCA().fit(X, X * np.nan), "y: .*row 0"),
        (lambda: JointKernelPCA(output_gamma=-1).fit(X, y), "output_gamma"),
    ],
)
def test_bad_outputs_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
