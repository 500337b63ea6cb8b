import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from truth import dense_kernel_pca, gram

from examples.subspace_map import crossing_lines, experiment, rings
from kernspace import SubspaceSOM, SubspaceSOMClassifier
from kernspace.core.groups import GroupMoments
from kernspace.som.online_rule import _epoch


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_unit_is_kernel_pca(kernel, rng):
    X, new = rng.normal(size=(2, 60, 4))
    errors = SubspaceSOM(1, 2, kernel=kernel, gamma=0.2).fit(X).transform(new)
    np.testing.assert_allclose(errors[:, 0], dense_kernel_pca(X, new, 2, kernel, 0.2)[2], atol=1e-8)


def test_group_moments_add_and_mix_like_weighted_covariances(rng):
    points, groups = rng.normal(size=(50, 3)) + 100, rng.integers(3, size=50)
    moments = GroupMoments.of(points[:2], groups[:2], 3) + GroupMoments.of(
        points[2:], groups[2:], 3
    )
    strengths = rng.random((3, 3))
    for own, covariance in zip(strengths, moments.mixed(strengths).covariances(), strict=True):
        np.testing.assert_allclose(covariance, np.cov(points.T, aweights=own[groups], bias=True))


def test_an_online_episode_is_the_papers_rule(rng):
    points, missed, means = rng.normal(size=(4, 5)), rng.random(4), rng.normal(size=(3, 5))
    axes = np.ascontiguousarray(np.linalg.qr(rng.normal(size=(3, 5, 2)))[0].mT)
    strengths = 0.1 * np.exp(-abs(np.arange(3) - np.arange(3)[:, None]))
    ours = means.copy(), axes.copy()
    _epoch(*ours, points, missed, np.array([4]), strengths)

    offsets = points - means[:, None]
    winner = ((offsets - offsets @ axes.mT @ axes) ** 2).sum(axis=(1, 2)).argmin()
    for unit, rate in enumerate(strengths[winner]):
        for x, d in zip(points, missed, strict=True):
            means[unit] += rate * (x - means[unit])
            f = x - means[unit]
            scores = axes[unit] @ f
            moved = axes[unit] + rate * np.outer(scores, f) / np.sqrt(scores @ scores * (f @ f + d))
            q, r = np.linalg.qr(moved.T)
            axes[unit] = (q * np.sign(r.diagonal())).T
    np.testing.assert_allclose(ours[0], means)
    np.testing.assert_allclose(ours[1], axes)


@pytest.mark.parametrize("solver", ["batch", "online"])
def test_plain_clusters_are_found(solver):
    X, y = make_blobs(300, centers=3, random_state=1)
    assert adjusted_rand_score(y, SubspaceSOM(3, solver=solver).fit_predict(X)) > 0.95


@pytest.mark.parametrize("n_rows", [600, 12_000])
@pytest.mark.parametrize("solver", ["batch", "online"])
def test_groups_stay_together_and_reveal_the_rings(n_rows, solver, rng):
    X, y = rings(n_rows, rng)
    groups = np.char.add(y.astype(str), (np.arange(n_rows) // 90).astype(str))
    model = SubspaceSOM(3, 4, solver=solver, n_epochs=10, n_landmarks=50).fit(X, groups=groups)
    assert adjusted_rand_score(y, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(X, groups), model.labels_)


def test_a_chain_follows_a_horseshoe_in_order():
    t = np.linspace(0, 5, 800)
    model = SubspaceSOM(8, 0).fit(np.column_stack([np.cos(t), np.sin(t)]))
    steps = np.diff(model.labels_)
    assert abs(steps.sum()) == abs(steps).sum() == 7


def test_a_grid_covers_a_sheet_in_order(rng):
    X = rng.random((1500, 2)) * [4, 3]
    model = SubspaceSOM((3, 4), 0, kernel="linear").fit(X)
    for place, column in zip(np.divmod(model.labels_, 4), X.T[::-1], strict=True):
        assert abs(np.corrcoef(place, column)[0, 1]) > 0.85


@pytest.mark.parametrize(("draw", "target"), [(rings, 0.99), (crossing_lines, 0.95)])
def test_the_kernel_map_is_on_target_for_nine_seeds_of_ten(draw, target, rng):
    models = [SubspaceSOMClassifier(3, random_state=x).fit(*draw(300, rng)) for x in range(10)]
    assert sum(model.score(*draw(3000, rng)) >= target for model in models) >= 9


def test_the_papers_kernel_separates_rings_where_the_linear_map_cannot():
    results = experiment("three rings", seed=0)[0]
    assert results["paper's kernel, online"][1] > 0.99
    assert results["linear, online"][1] < 0.5


def test_spare_units_split_a_class():
    X, blob = make_blobs(400, centers=[[0, 0], [9, 9], [0, 9], [9, 0]], random_state=0)
    model = SubspaceSOMClassifier((2, 2), 0, kernel="linear").fit(X, blob // 2)
    assert sorted(model.unit_labels_) == [0, 0, 1, 1]
    assert model.score(X, blob // 2) == 1


def test_too_few_units_or_too_many_directions_are_reported(rng):
    X, y = rings(90, rng)
    with pytest.warns(UserWarning, match="never predicted"):
        SubspaceSOMClassifier(2).fit(X, y)
    with pytest.warns(UserWarning, match="gets 1 of the 2"):
        SubspaceSOM(2, 2, kernel="linear").fit(X)


def test_a_callable_kernel_equals_the_built_in_one(rng):
    X, y = rings(90, rng)
    built_in, own = (SubspaceSOMClassifier(kernel=x, gamma=0.5).fit(X, y) for x in ("rbf", gram))
    np.testing.assert_allclose(built_in.decision_function(X), own.decision_function(X), atol=1e-6)
