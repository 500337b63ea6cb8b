import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from truth import assert_same_up_to_sign, gram

from examples.joint_kernel import coil, orl
from kernspace import KernelFDA


def test_features_solve_fishers_problem_on_the_gram_matrix(rng):
    X, y = rng.normal(size=(60, 4)), np.repeat([0, 1, 2], [10, 20, 30])
    K = gram(X, X, gamma=0.5)
    means = np.array([K[y == code].mean(axis=0) for code in range(3)])[y]
    between = np.cov(means.T, bias=True)
    within = np.cov((K - means).T, bias=True) + 0.01 * (1 - K.mean()) * K
    directions = eigh(between, within)[1][:, :-3:-1]
    expected = (K - K.mean(axis=0)) @ directions
    actual = KernelFDA(gamma=0.5, ridge=0.01).fit_transform(X, y)
    assert_same_up_to_sign(actual / actual.std(axis=0), expected / expected.std(axis=0))


def test_the_linear_kernel_classifies_two_uneven_classes_as_lda_does(rng):
    y = (rng.random(4000) < 0.2).astype(int)
    X = rng.normal(size=(4000, 3)) * [1, 2, 3] + y[:, None] + 100
    ours = KernelFDA(kernel="linear", ridge=1e-10).fit(X, y).predict(X)
    assert np.mean(ours == LinearDiscriminantAnalysis().fit(X, y).predict(X)) > 0.999


def test_the_linear_kernel_tells_classes_in_a_row_apart():
    X, y = load_iris(return_X_y=True)
    assert KernelFDA(kernel="linear").fit(X, y).score(X, y) >= 0.97


def test_fewer_components_are_the_leading_ones_and_too_many_are_refused():
    X, y = load_wine(return_X_y=True)
    one, both = (KernelFDA(count, standardize=True).fit(X, y) for count in (1, None))
    np.testing.assert_allclose(one.transform(X), both.transform(X)[:, :1])
    with pytest.raises(ValueError, match="at most 2"):
        KernelFDA(3).fit(X, y)


def test_frames_keep_their_index():
    X, y = load_iris(return_X_y=True, as_frame=True)
    features = KernelFDA().set_output(transform="pandas").fit(X, y).transform(X[100:])
    assert (features.index[0], list(features)) == (100, ["kernelfda0", "kernelfda1"])


@pytest.mark.parametrize(("load", "floor"), [(orl, 0.88), (coil, 0.95)])
def test_accuracy_on_public_data(load, floor, data):
    X, y, X_test, y_test = load(data)
    assert KernelFDA().fit(X, y).score(X_test, y_test) >= floor
