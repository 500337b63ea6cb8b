"""Dask collections, on a real cluster of worker processes."""

import os
import pickle
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from truth import KERNELS, assert_same_up_to_sign, dense_kernel_pca

import kernspace
from kernspace import KernelPCA, StreamingKernelPCA
from kernspace.rows import partitions

distributed = pytest.importorskip("distributed")

import dask  # noqa: E402
import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402

from benchmarks.clusters import loopback_client  # noqa: E402
from kernspace.rows.dask_rows import DaskFrameRows, DaskRows  # noqa: E402

NAMES = list("abcd")


@pytest.fixture(scope="module", autouse=True)
def client():
    with loopback_client(2) as client:
        yield client


def frame_of(X, n_partitions=4):
    frame = pd.DataFrame(X, columns=NAMES, index=1000 + np.arange(len(X)))
    return frame, dd.from_pandas(frame, npartitions=n_partitions)


def test_every_listener_is_on_loopback(client):
    psutil = pytest.importorskip("psutil")
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    listeners = [x for p in processes for x in p.net_connections() if x.status == "LISTEN"]
    assert len(processes) == 3
    assert {listener.laddr.ip for listener in listeners} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "chunks", [(3000, 4), (450, 4), (1000, 3), ((0, 1, 0, 1999, 0, 1000, 0), (4,))], ids=str
)
def test_any_partitioning_gives_the_in_memory_fit(X, chunks, assert_same_model):
    settings = {"n_components": 4, "landmarks": X[::40], "standardize": True}
    spread = KernelPCA(**settings).fit(da.from_array(X, chunks))
    assert_same_model(spread, KernelPCA(**settings).fit(X), X)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_same_seed_gives_the_same_model(X, kernel, assert_same_model):
    settings = {"kernel": kernel, "n_landmarks": 30, "standardize": True}
    spread = KernelPCA(**settings).fit(da.from_array(X, (1100, 4)))
    assert_same_model(spread, KernelPCA(**settings).fit(X), X)


def test_a_small_collection_is_solved_exactly(X):
    X = X[::10]
    model = KernelPCA(3, gamma=0.1).fit(da.from_array(X, (70, 4)))
    variances, scores, _ = dense_kernel_pca(X, X, 3, gamma=0.1)
    np.testing.assert_allclose(model.explained_variance_, variances)
    assert_same_up_to_sign(model.transform(X), scores)


def test_weights_follow_their_rows(X, rng, assert_same_model):
    weights = rng.random(len(X)) * (np.arange(len(X)) >= 700)
    spread = KernelPCA(n_landmarks=30).fit(
        da.from_array(X, (700, 4)), sample_weight=da.from_array(weights, 1234)
    )
    assert_same_model(spread, KernelPCA(n_landmarks=30).fit(X, sample_weight=weights), X)


def test_sparse_partitions(X, assert_same_model):
    spread = da.from_array(X, (1100, 4)).map_blocks(sparse.csr_matrix)
    model = KernelPCA(n_landmarks=30).fit(spread)
    assert_same_model(model, KernelPCA(n_landmarks=30).fit(X), X)
    np.testing.assert_allclose(model.transform(spread).compute(), model.transform(X), atol=1e-12)


def test_an_array_of_unknown_length(X, assert_same_model):
    spread = da.from_array(X, (500, 3))
    X, spread = X[abs(X[:, 0]) > 2], spread[abs(spread[:, 0]) > 2]
    model = KernelPCA(n_landmarks=30).fit(spread)
    assert_same_model(model, KernelPCA(n_landmarks=30).fit(X), X)
    errors = model.reconstruction_error(spread).compute()
    np.testing.assert_allclose(errors, model.reconstruction_error(X), atol=1e-12)


def test_a_filtered_frame_with_empty_partitions(X, assert_same_model):
    frame, spread = frame_of(X, 6)
    frame, spread = frame[frame.a.abs() > 2], spread[spread.a.abs() > 2]
    assert 0 in spread.map_partitions(len).compute().tolist()
    model = KernelPCA(n_landmarks=30).fit(spread)
    assert list(model.feature_names_in_) == NAMES
    assert_same_model(model, KernelPCA(n_landmarks=30).fit(frame), frame)
    marked = spread.assign(error=model.reconstruction_error(spread)).compute()
    np.testing.assert_allclose(marked.error, model.reconstruction_error(frame), atol=1e-12)
    pd.testing.assert_frame_equal(model.denoise(spread).compute(), model.denoise(frame), atol=1e-3)


def test_results_line_up_with_a_parquet_folder(X, tmp_path):
    frame, spread = frame_of(X, 6)
    spread.assign(note="text", more=1.0).to_parquet(tmp_path)
    spread = dd.read_parquet(tmp_path)
    model = KernelPCA(n_landmarks=30).fit(spread[NAMES])
    marked = spread.assign(error=model.reconstruction_error(spread[NAMES])).compute()
    np.testing.assert_allclose(marked.error, model.reconstruction_error(frame), atol=1e-12)
    scores = model.transform(spread[NAMES])
    assert isinstance(scores, dd.DataFrame)
    pd.testing.assert_frame_equal(
        scores.compute(), model.set_output(transform="pandas").transform(frame)
    )
    np.testing.assert_allclose(model.transform(spread[NAMES]), scores.compute())


@pytest.mark.parametrize("method", ["transform", "reconstruction_error", "denoise"])
def test_results_are_lazy_and_outlive_a_refit(X, method):
    model = KernelPCA(n_landmarks=30, standardize=True).fit(X)
    expected = getattr(model, method)(X)
    spread = da.from_array(X, ((1000, 0, 2000), (2, 2)))

    def refuse(*_, **__):
        raise AssertionError("computed too soon")

    with dask.config.set(scheduler=refuse):
        result = getattr(model, method)(spread)
    model.fit(X[:100] * 3)
    assert isinstance(result, da.Array)
    assert result.shape == expected.shape
    np.testing.assert_allclose(
        result.compute(), expected, atol=1e-3 if method == "denoise" else 1e-12
    )


def test_the_other_methods(X):
    X = X[::5].astype(np.float32)
    model, spread = KernelPCA(n_landmarks=30).fit(X), da.from_array(X, (250, 4))
    back = model.inverse_transform(model.transform(spread))
    assert back.dtype == back.compute().dtype == np.float32
    np.testing.assert_allclose(back, model.inverse_transform(model.transform(X)), atol=1e-3)
    assert model.score(spread) == pytest.approx(model.score(X), rel=1e-4)
    np.testing.assert_allclose(model.sensitivity(spread), model.sensitivity(X))


@pytest.mark.parametrize("kind", ["KernelSubspaceClassifier", "KernelFDA"])
def test_classifiers(X, kind):
    y = np.array(["low", "middle", "high"])[np.digitize(X[:, 0], [-1, 1])]
    expected = getattr(kernspace, kind)(n_landmarks=20).fit(X, y)
    spread = da.from_array(X, ((0, 500, 0, 1, 2499), (4,)))
    model = getattr(kernspace, kind)(n_landmarks=20).fit(spread, da.from_array(y, 700))
    for method in ("decision_function", "transform", "reconstruction_error", "predict_proba"):
        if hasattr(model, method):
            result, truth = getattr(model, method)(spread), getattr(expected, method)(X)
            assert isinstance(result, da.Array)
            np.testing.assert_allclose(result, truth, rtol=0, atol=1e-5 * np.abs(truth).max())
    assert isinstance(model.predict(spread), da.Array)
    np.testing.assert_array_equal(model.predict(spread).compute(), expected.predict(X))
    assert model.score(spread, y) == expected.score(X, y) > 0.9

    labelled = dd.from_pandas(frame_of(X)[0].assign(label=y), npartitions=4)
    model.fit(labelled[NAMES], labelled.label)
    marked = labelled.assign(guess=model.predict(labelled[NAMES]))
    assert marked.guess.compute().tolist() == expected.predict(X).tolist()


def test_a_frame_takes_a_function_that_pickles_differently_each_time(X):
    class Restless:
        def __reduce__(self):
            return str, (os.urandom(4),)

    rows, restless = DaskFrameRows(frame_of(X)[1]), Restless()
    firsts = rows.map(lambda block: restless and block[:, 0])
    np.testing.assert_array_equal(firsts.compute(), X[:, 0])


def test_a_stream_takes_the_partitions_in_order(X, assert_same_model):
    spread = StreamingKernelPCA(n_landmarks=20).fit(da.from_array(X, ((900, 0, 2100), (4,))))
    assert_same_model(spread, StreamingKernelPCA(n_landmarks=20).fit(X), X)


def test_a_bad_value_is_named_and_the_model_is_kept(X):
    model = KernelPCA(n_landmarks=30).fit(frame_of(X)[0])
    before = model.explained_variance_
    X[2345, 2] = np.nan
    spread = frame_of(X)[1].astype({"c": "Float64"})
    with pytest.raises(ValueError, match="NaN at row 2345, column 'c'"):
        model.fit(spread)
    with pytest.raises(ValueError, match="Partition 3: Input contains NaN at row 95, column 'c'"):
        model.transform(spread).compute()
    np.testing.assert_array_equal(model.explained_variance_, before)


def test_bad_collections_are_refused(X):
    frame, spread = frame_of(X)
    for bad, cause in [
        (spread[spread.a > 100], "no rows"),
        (spread.a, "2D"),
        (da.ones(5), "2D"),
        (da.ones((5, 2), dtype=complex), "real numbers"),
    ]:
        with pytest.raises(ValueError, match=cause):
            KernelPCA().fit(bad)
    with pytest.raises(ValueError, match="same order"):
        KernelPCA(n_landmarks=9).fit(frame).transform(spread[NAMES[::-1]])


def test_partitions_that_change_between_passes_are_refused(X):
    shorter = da.from_array(X, (1000, 4)).map_blocks(lambda block: block[1:], meta=X[:0])
    with pytest.raises(ValueError, match="had 1000 rows and now has 999"):
        KernelPCA().fit(shorter)


def test_a_long_collection_is_sampled_in_one_pass(X, monkeypatch, rng):
    monkeypatch.setattr(partitions, "_CACHE_SAMPLE_ABOVE_ROWS", 1000)
    monkeypatch.setattr(partitions, "_CACHED_ROWS", 600)
    passes = []

    def counting(graph, keys, **options):
        passes.append(keys)
        return dask.get(graph, keys, **options)

    rows = DaskRows(da.from_array(X, (500, 4)))
    with dask.config.set(scheduler=counting):
        samples = [rows.sample(count, rng) for count in (200, 400, 600)]
    assert len(passes) == 1
    for sample in samples:
        assert np.isin(sample[:, 0], X[:, 0]).all()
        assert np.histogram(sample[:, 0], 6, (-3, 3))[0].min() > len(sample) / 12


def test_what_a_partition_sends_back_does_not_grow_with_its_rows(rng):
    def largest_summary(n_rows):
        sizes = []

        def record(key, result, *_):
            if not isinstance(result, np.ndarray) and not callable(result):
                sizes.append(len(pickle.dumps(result)))

        X = rng.normal(size=(3 * n_rows, 4))
        with dask.config.set(scheduler="sync"), dask.callbacks.Callback(posttask=record):
            KernelPCA(landmarks=X[:40], gamma=0.1).fit(da.from_array(X, (n_rows, 4)))
        return max(sizes)

    assert 8 * 40**2 < largest_summary(300) == largest_summary(30_000) < 8 * 44**2


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_worker_killed_during_the_fit_changes_nothing(X, client, tmp_path):
    victim = tmp_path / "victim"

    def kernel(A, B):
        if len(A) == 301 and not victim.exists():  # half way through the last pass
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return np.exp(-0.1 * ((A[:, None] - B) ** 2).sum(axis=2))

    workers = set(client.run(os.getpid).values())
    spread = da.from_array(X, ((299, *[300] * 4, 301, *[300] * 4), (4,))).persist()
    interrupted = KernelPCA(3, kernel=kernel, landmarks=X[::100]).fit(spread)
    assert int(victim.read_text()) in workers
    unbroken = KernelPCA(3, kernel=kernel, landmarks=X[::100]).fit(spread)
    np.testing.assert_array_equal(interrupted.transform(X[:50]), unbroken.transform(X[:50]))
    client.wait_for_workers(2, timeout=120)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_has_the_workers_read_the_files(
    X, client, run, tmp_path, suffix, small_memory, assert_same_model, monkeypatch
):
    frame = frame_of(X)[0].assign(site="north")
    frame.iloc[1700, 1] = np.nan
    (tmp_path / "data").mkdir()
    for at, part in enumerate([frame[:1000], frame[:0], frame[1000:]]):
        getattr(part, f"to_{suffix}")(tmp_path / "data" / f"{at}.{suffix}", index=False)
    command = ("fit", "data", "--n-landmarks", 30, "-o")
    assert run(*command, "local.ks", "--missing", "drop").status == 0

    monkeypatch.delattr("kernspace.tables.pieces.Piece.chunks")  # in this process only
    there = ("spread.ks", "--scheduler", client.scheduler.address)
    stopped = run(*command, *there)
    place = "line 702" if suffix == "csv" else "row 701"
    assert stopped.status == 1
    assert f"2.{suffix}, {place}, column 'b'" in stopped.err
    outcome = run(*command, *there, "--missing", "drop", "--plot", "scores.png")
    assert "Dropped 1 row" in outcome.err
    assert "Learned 2,999 rows" in outcome.err
    models = [kernspace.load(name) for name in ("spread.ks", "local.ks")]
    assert_same_model(*models, frame[NAMES].dropna())


@pytest.mark.parametrize("method", ["subspace", "fisher"])
def test_classify_takes_a_scheduler(X, client, run, method, small_memory):
    frame = frame_of(X)[0]
    frame.assign(label=np.where(X[:, 0] > 1, "high", "low")).to_parquet("X.parquet", index=False)
    command = ("classify", "fit", "X.parquet", "--label", "label", "--method", method)
    command += ("--n-landmarks", 20, "-o")
    assert run(*command, "local.ks").status == 0
    with distributed.get_task_stream(client) as tasks:
        assert run(*command, "spread.ks", "--scheduler", client.scheduler.address).status == 0
    assert any(str(task["key"]).startswith("read") for task in tasks.data)
    spread, local = (kernspace.load(x).decision_function(frame) for x in ("spread.ks", "local.ks"))
    np.testing.assert_allclose(spread, local, rtol=0, atol=1e-5 * np.abs(local).max())


def test_a_scheduler_and_a_device_do_not_go_together(client, run):
    outcome = run(
        "fit", "x.csv", "-o", "m", "--scheduler", client.scheduler.address, "--device", "cpu"
    )
    assert outcome.status == 1
    assert "either --scheduler or --device" in outcome.err


def test_each_file_is_read_even_if_dask_merges_tasks_that_look_alike(
    X, client, run, tmp_path, assert_same_model
):
    frame = frame_of(X)[0]
    (tmp_path / "data").mkdir()
    for start in (0, 1000, 2000):
        frame[start : start + 1000].to_parquet(f"data/{start}.parquet", index=False)
    command = ("fit", "data", "--n-landmarks", 20, "-o")
    run(*command, "local.ks")
    with dask.config.set(delayed_pure=True):
        run(*command, "spread.ks", "--scheduler", client.scheduler.address)
    assert_same_model(kernspace.load("spread.ks"), kernspace.load("local.ks"), frame)


def test_a_worker_without_kernspace_is_named(X, client, run):
    def hide():
        sys.modules["hidden"], sys.modules["kernspace"] = __import__("kernspace"), None

    def bring_back():
        sys.modules["kernspace"] = sys.modules.pop("hidden")

    np.save("X.npy", X)
    worker = next(iter(client.nthreads()))
    client.run(hide, workers=[worker])
    try:
        outcome = run("fit", "X.npy", "-o", "m.ks", "--scheduler", client.scheduler.address)
        with pytest.raises(ImportError, match="cannot import kernspace"):
            KernelPCA().fit(X[:100]).transform(da.from_array(X))
    finally:
        client.run(bring_back, workers=[worker])
    assert outcome.status == 1
    assert outcome.err.startswith(f"Error: The Dask worker at {worker} cannot import kernspace.")
    assert outcome.err.count("\n") == 1


def test_a_scheduler_with_another_version_is_named(X, client, monkeypatch):
    monkeypatch.setattr(client, "run_on_scheduler", lambda _: "0.0.1")
    with dask.config.set(scheduler=client), pytest.raises(ImportError) as error:
        KernelPCA().fit(da.from_array(X))
    assert str(error.value).startswith("The Dask scheduler has kernspace 0.0.1.")


def test_a_signal_is_denoised_without_being_gathered(X, small_memory, monkeypatch):
    monkeypatch.setattr(DaskRows, "values", property(lambda _: pytest.fail("it was loaded whole")))
    frame, spread = frame_of(X[:300].astype(np.float32), 3)

    def denoised(samples):
        return kernspace.denoise_signal(samples, 4, n_landmarks=10)

    expected = denoised(frame)
    with dask.config.set(scheduler="sync"):
        result = denoised(da.from_array(frame.to_numpy(), 70))
        assert isinstance(result, np.memmap)
        np.testing.assert_allclose(result, expected, rtol=1e-5)
        assert denoised(da.from_array(X[:300, 0], 70)).shape == (300,)
        pd.testing.assert_frame_equal(denoised(spread).compute(), expected)
        pd.testing.assert_series_equal(denoised(spread.b).compute(), denoised(frame.b))
