"""Arrays of other libraries: array-api-strict on a device that NumPy cannot read, and PyTorch."""

import io
import pickle
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from truth import KERNELS

import kernspace
from benchmarks.suites import gpu
from kernspace import KernelPCA
from kernspace.batch import exact
from kernspace.core import arrays
from kernspace.core.arrays import to_device_of, to_host
from kernspace.rows import in_memory


@pytest.fixture(params=["strict", "torch"])
def put(request):
    """array -> the same array on the device"""
    if request.param == "torch":
        return pytest.importorskip("torch").asarray
    strict = pytest.importorskip("array_api_strict")
    return lambda array: strict.asarray(array, device=strict.Device("device1"))


@pytest.fixture
def X(X, monkeypatch):
    """Short, yet several blocks long."""
    monkeypatch.setattr(in_memory, "_HOST_BLOCK_VALUES", 4000)
    return X[::10].copy()


def fetched(result, given):
    assert type(result) is type(given)
    assert (result.device, result.dtype) == (given.device, given.dtype)
    return to_host(result)


@pytest.mark.parametrize("kernel", [*KERNELS, lambda A, B: (A @ B.T + 1) ** 2])
@pytest.mark.parametrize("solver", [{"solver": "exact"}, {"n_landmarks": 20}], ids=str)
def test_fits_and_results_match_numpy(X, put, kernel, solver, rng, assert_same_model):
    settings, weights = {"kernel": kernel, "standardize": True, **solver}, rng.random(len(X))
    model = KernelPCA(3, **settings).fit(put(X), sample_weight=put(weights))
    assert_same_model(model, KernelPCA(3, **settings).fit(X, sample_weight=weights), X)
    for method in (model.transform, model.reconstruction_error):
        np.testing.assert_allclose(fetched(method(put(X)), put(X)), method(X), atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "cosine"])
def test_pre_images_match_numpy(X, put, kernel):
    model, few = KernelPCA(4, kernel=kernel, n_landmarks=20, standardize=True).fit(X), X[::30]
    for method, given in [(model.denoise, few), (model.inverse_transform, model.transform(few))]:
        np.testing.assert_allclose(fetched(method(put(given)), put(X)), method(given), atol=1e-3)
    assert model.score(put(few)) == pytest.approx(model.score(few), rel=1e-3, abs=1e-12)
    np.testing.assert_allclose(model.sensitivity(put(few)), model.sensitivity(few), atol=1e-9)


def test_given_landmarks_and_far_clusters(X, put, assert_same_model):
    X[200:] += 1e6
    expected = KernelPCA(landmarks=X[::10], gamma=0.2).fit(X)
    for landmarks in (X[::10], np.arange(0, len(X), 10)):
        assert_same_model(KernelPCA(landmarks=put(landmarks), gamma=0.2).fit(put(X)), expected, X)


def test_an_ill_conditioned_basis(put, rng, assert_same_model):
    X = rng.normal(size=(2500, 3))
    expected = KernelPCA(n_landmarks=200).fit(X)
    assert_same_model(KernelPCA(n_landmarks=200).fit(put(X)), expected, X)


@pytest.mark.parametrize("kind", ["KernelSubspaceClassifier", "KernelFDA"])
def test_classifiers(X, put, kind):
    y = np.digitize(X[:, 0], [-1, 1]) * 10
    model = getattr(kernspace, kind)(n_landmarks=15).fit(put(X), put(y))
    expected = getattr(kernspace, kind)(n_landmarks=15).fit(X, y)
    scores = fetched(model.decision_function(put(X)), put(X))
    np.testing.assert_allclose(scores, expected.decision_function(X), rtol=1e-6, atol=1e-8)
    np.testing.assert_array_equal(fetched(model.predict(put(X)), put(y)), expected.predict(X))
    assert model.score(put(X), put(y)) == model.score(put(X), y) == expected.score(X, y)


def test_unsigned_labels(X, put):
    y = (X[:, 0] > 0).astype(np.uint32)
    model = kernspace.KernelFDA(n_landmarks=15).fit(X, y)
    np.testing.assert_array_equal(fetched(model.predict(put(X)), put(y)), model.predict(X))


@pytest.mark.parametrize("wanted", [3, 0.9])
def test_the_exact_solver_works_by_tiles_and_finds_only_the_leading_axes(
    X, put, wanted, rng, assert_same_model, monkeypatch
):
    X, weights = np.concatenate([X, X + 0.1]), rng.random(2 * len(X))
    expected = KernelPCA(wanted, solver="exact").fit(X, sample_weight=weights)
    monkeypatch.setattr(exact, "_TILE_ROWS", 250)
    monkeypatch.setattr(arrays.namespace(put(X)).linalg, "eigh", None)
    model = KernelPCA(wanted, solver="exact").fit(put(X), sample_weight=weights)
    assert_same_model(model, expected, X)


def test_a_kernel_for_numpy_alone_works_on_any_device(X, put, assert_same_model):
    model = KernelPCA(kernel=rbf_kernel, n_landmarks=20).fit(put(X))
    assert_same_model(model, KernelPCA(kernel=rbf_kernel, n_landmarks=20).fit(X), X)
    np.testing.assert_allclose(fetched(model.transform(put(X)), put(X)), model.transform(X))


def test_a_stream_takes_one_row(X, put):
    expected = kernspace.StreamingKernelPCA().fit(X).update(X[7]).scores
    scores = kernspace.StreamingKernelPCA().fit(X).update(put(X[7])).scores
    np.testing.assert_array_equal(scores, expected)


def test_what_cannot_be_computed_on_is_refused_by_name(X):
    torch, strict = pytest.importorskip("torch"), pytest.importorskip("array_api_strict")
    with pytest.raises(TypeError, match="must take NumPy arrays too"):
        KernelPCA(kernel=lambda A, B: torch.exp(-torch.cdist(A, B))).fit(torch.asarray(X))
    with pytest.raises(ValueError, match="Sparse tensors"):
        KernelPCA().fit(torch.asarray(X).to_sparse())
    with pytest.raises(ValueError, match="lacks float64"):
        KernelPCA().fit(strict.asarray(X.astype(np.float32), device=strict.Device("no_float64")))


@pytest.mark.parametrize("solver", ["exact", "subset"])
def test_kernel_values_are_computed_with_the_rows_device_selected(X, solver, monkeypatch):
    """CuPy needs that on a machine with several GPUs. A tensor stands in for its array."""
    torch = pytest.importorskip("torch")
    selections, was_selected = [], []

    @contextmanager
    def selecting(_):
        selections.append(None)
        yield
        selections.pop()

    def exp(values):
        was_selected.append(bool(selections))
        return torch.exp(values)

    for module in ("rows.devices", "batch.exact"):
        monkeypatch.setattr(f"kernspace.{module}.selecting_device", selecting)
    monkeypatch.setattr("array_api_compat.torch.exp", exp)
    model = KernelPCA(solver=solver).fit(torch.asarray(X))
    for method in (model.transform, model.denoise, model.sensitivity):
        method(torch.asarray(X[:9]))
    assert set(was_selected) == {True}


def test_jax_arrays_are_worked_on_in_host_memory(X):
    jnp = pytest.importorskip("jax.numpy")
    for dtype in (jnp.float32, jnp.bfloat16):
        array = jnp.asarray(X, dtype)
        expected = KernelPCA().fit_transform(np.asarray(array, np.float32))
        np.testing.assert_array_equal(KernelPCA().fit_transform(array), expected)


def test_a_full_device_is_reported_in_one_line(X, run, monkeypatch):
    torch = pytest.importorskip("torch")
    np.save("X.npy", X)
    monkeypatch.setattr("array_api_compat.torch.exp", Mock(side_effect=torch.OutOfMemoryError))
    outcome = run("fit", "X.npy", "-o", "model.ks", "--device", "cpu")
    assert outcome.status == 1
    assert outcome.err.splitlines()[-1].startswith("Error: the device is out of memory")


def test_single_precision_is_kept_and_bad_values_are_named(X, put):
    single = X.astype(np.float32)
    scores = KernelPCA().fit_transform(put(single))
    np.testing.assert_allclose(
        fetched(scores, put(single)), KernelPCA().fit_transform(X), atol=1e-4
    )
    X[250, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 250, column 1"):
        KernelPCA(n_landmarks=20).fit(put(X))
    with pytest.raises(ValueError, match="Complex"):
        KernelPCA().fit(put(X + 0j))


def test_the_model_is_sent_to_the_device_once(X, put):
    subspace = KernelPCA(n_landmarks=20).fit(X)._subspace
    assert to_device_of(subspace, put(X)) is not subspace
    assert to_device_of(subspace, put(X)) is to_device_of(subspace, put(X[:1]))


def test_an_accelerator_gets_larger_blocks(X, put, monkeypatch):
    def count_blocks():
        return in_memory.ArrayRows(put(X)).reduce(lambda *_: 1, width=20)

    assert count_blocks() > 1
    monkeypatch.setattr(in_memory, "is_accelerated", lambda _: True)
    assert count_blocks() == 1


def test_products_by_panels(put, rng, monkeypatch):
    monkeypatch.setattr(arrays, "_PANEL_COLUMNS", 4)
    block = rng.normal(size=(30, 11))
    np.testing.assert_allclose(to_host(arrays.column_products(put(block))), block.T @ block)


def test_the_model_loads_without_the_device_library(X, put, tmp_path):
    model = KernelPCA(landmarks=put(X[::10])).fit(put(X))
    expected = to_host(model.transform(put(X)))
    model.save(tmp_path / "model.ks")
    np.save(tmp_path / "X.npy", X)
    script = """
import sys, numpy, kernspace
scores = kernspace.load("model.ks").transform(numpy.load("X.npy"))
assert not {"torch", "array_api_strict"} & set(sys.modules)
numpy.save("scores.npy", scores)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), expected, atol=1e-12)
    pickled = pickle.dumps(model.set_params(landmarks="kmeans"))
    assert b"torch" not in pickled
    assert b"array_api_strict" not in pickled


def test_half_precision_tensors_that_track_gradients(X):
    torch = pytest.importorskip("torch")
    tensor = torch.asarray(X).bfloat16().requires_grad_()
    scores = KernelPCA(n_landmarks=20).fit_transform(tensor)
    expected = KernelPCA(n_landmarks=20).fit_transform(tensor.detach().double().numpy())
    np.testing.assert_allclose(scores, expected, atol=1e-9)
    assert kernspace.StreamingKernelPCA().update(tensor).scores.shape == (len(X), 2)


@pytest.mark.parametrize("solver", ["exact", "subset"])
def test_the_commands_take_a_device(X, run, solver, small_memory, monkeypatch):
    torch = pytest.importorskip("torch")
    np.save("X.npy", X)
    n_landmarks = 20 if solver == "subset" else "auto"
    expected = KernelPCA(solver=solver, n_landmarks=n_landmarks, standardize=True).fit_transform(X)
    on_device, exp = [], torch.exp
    monkeypatch.setattr("array_api_compat.torch.exp", lambda x: on_device.append(1) or exp(x))
    flags = ("--solver", solver, "--device", "cpu", *["--n-landmarks", 20] * (solver == "subset"))
    assert run("fit", "X.npy", "-o", "model.ks", *flags).status == 0
    assert on_device
    on_device.clear()
    out = run("transform", "model.ks", "X.npy", "--device", "cpu").out
    assert on_device
    scores = np.loadtxt(io.StringIO(out), delimiter=",", skiprows=1)
    np.testing.assert_allclose(scores, expected, atol=1e-9)
    assert kernspace.load("model.ks").solver_ == solver


def test_a_device_that_cannot_be_used_is_refused(X, run, monkeypatch):
    pytest.importorskip("torch")
    np.save("X.npy", X)
    for name in ("cuda:99", "abacus"):
        outcome = run("fit", "X.npy", "-o", "model.ks", "--device", name)
        assert outcome.status == 1
        assert f"Cannot use --device {name}" in outcome.err
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "kernspace[gpu]" in run("fit", "X.npy", "-o", "model.ks", "--device", "cuda").err


def test_the_gpu_benchmark_runs_on_the_cpu(monkeypatch, capsys):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(gpu, "best_times", lambda *jobs, budget: [1.0] * len(jobs))
    shares = [float(row[-1].rstrip("%")) for row in gpu.compare("cpu", "a CPU", 2000, 200).rows]
    assert shares == pytest.approx([100] * 5, abs=2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert gpu.large_fit(None) is None
    assert "needs a CUDA GPU" in capsys.readouterr().out
