"""The Matern kernels of every order. Tests over `truth.KERNELS` cover the default one further."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from truth import gram

import kernspace
from kernspace import KernelPCA, StreamingKernelPCA
from kernspace.core.kernels import Kernel, Matern

every_order = pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])


@every_order
@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_components_equal_scikit_learns(rng, nu, offset):
    X = np.repeat(rng.normal(size=(60, 4)), 2, axis=0)
    peer = decomposition.KernelPCA(3, kernel="precomputed")
    expected = peer.fit_transform(gram(X, X, "matern", 0.3, nu))
    model = KernelPCA(3, kernel="matern", gamma=0.3, nu=nu)
    assert_allclose(model.fit_transform(X + offset), expected, atol=2e-9)


@every_order
def test_the_gradient_equals_numerical_derivatives(rng, nu):
    landmarks, weights = rng.normal(size=(20, 3)), rng.normal(size=(30, 20))
    rows, kernel = rng.normal(size=(30, 3)), Matern(0.4, nu)
    numerical = Kernel.gradient(kernel, rows, landmarks, weights)
    assert_allclose(kernel.gradient(rows, landmarks, weights), numerical, atol=1e-6)
    assert np.isfinite(kernel.gradient(landmarks, landmarks, weights[:20])).all()


@every_order
@pytest.mark.filterwarnings("error")
def test_noisy_rows_are_pulled_onto_a_circle(rng, nu):
    angles = rng.uniform(0, 2 * np.pi, 400)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    model = KernelPCA(10, kernel="matern", gamma=2, nu=nu).fit(circle)
    cleaned = model.denoise(circle + rng.normal(0, 0.15, circle.shape))
    assert np.abs(np.linalg.norm(cleaned, axis=1) - 1).mean() < 0.02


def test_the_order_lasts_through_a_stream_and_its_file(rng, tmp_path):
    X = rng.normal(size=(80, 3))
    batch = KernelPCA(kernel="matern", nu=0.5).fit(X)
    StreamingKernelPCA.from_batch(batch).save(tmp_path / "model.ks")
    stream = kernspace.load(tmp_path / "model.ks")
    assert stream.nu == 0.5
    assert_allclose(stream.transform(X), batch.transform(X), atol=1e-8)


@pytest.mark.parametrize("nu", [1, np.inf, "1.5", None])
def test_another_order_is_refused(nu):
    with pytest.raises(ValueError, match=r"nu must be 0\.5, 1\.5 or 2\.5"):
        KernelPCA(kernel="matern", nu=nu).fit(np.eye(3))
