"""The machine's limits are respected, and its settings are left as they were found."""

import copy
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kernspace import KernelPCA, StreamingKernelPCA
from kernspace.core import memory, threads
from kernspace.core.threads import parallel_map, serial_blas, thread_count


def blas_threads():
    return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """As OPENBLAS_NUM_THREADS=2 gives them: no thread has a limit of its own in force."""

    def set_from_a_passing_thread(count):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, count, "blas").result()

    before = min(blas_threads())
    set_from_a_passing_thread(2)
    if blas_threads() != {2}:
        pytest.skip("this BLAS has no thread count for the whole process")
    yield
    set_from_a_passing_thread(before)


def test_blas_is_restored_by_another_thread_than_the_one_that_limited_it(two_blas_threads):
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        first.submit(serial_blas.__enter__).result()
        second.submit(serial_blas.__enter__).result()
        first.submit(serial_blas.__exit__).result()
        assert (blas_threads(), thread_count(None)) == ({1}, 2)
        second.submit(serial_blas.__exit__).result()
        assert blas_threads() == {2}


def test_other_threads_can_still_limit_blas_after_a_fit(two_blas_threads, rng):
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    KernelPCA().fit(rng.normal(size=(50, 2)))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}


def test_a_blas_with_a_count_per_thread_is_limited_in_each_worker(monkeypatch):
    class Mkl(threading.local):
        num_threads = 8

        def set_num_threads(self, count):
            self.num_threads = count

    mkl = Mkl()
    monkeypatch.setattr(threads, "_blas_libraries", lambda per_thread: [mkl] * per_thread)
    assert (
        parallel_map(lambda _: (mkl.num_threads, thread_count(None)), range(3), 3) == [(1, 8)] * 3
    )
    assert mkl.num_threads == 8


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_all_cores_means_those_that_the_process_may_use():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert thread_count(-1) == thread_count(-3) == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(
    ("own_groups", "limits"),
    [
        ("0::/", {"memory.max": 10**9}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 10**9}),
        ("4:memory:/docker/a1\n1:cpu:/\n0::/", {"memory/memory.limit_in_bytes": 10**9}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": 10**9}),
    ],
    ids=["container", "nested", "container, version 1", "job, version 1"],
)
def test_the_memory_guard_knows_control_groups(own_groups, limits, tmp_path, monkeypatch):
    for name, text in (limits | {"own": own_groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUP_ROOT", tmp_path)
    with pytest.raises(MemoryError, match=r"and 0\.8 GB is available"):
        KernelPCA(solver="exact").fit(np.zeros((12_000, 1)))


def test_more_components_than_could_exist_are_refused_at_once(run, rng):
    X = rng.normal(size=(20, 2))
    for kind in (KernelPCA, StreamingKernelPCA):
        with pytest.raises(MemoryError, match="1,000,000,000 components"):
            kind(10**9).fit(X)
    outcome = run("stream", "-n", 10**9)  # before it waits for any input
    assert outcome.status == 1
    assert "more components than 200 landmarks" in outcome.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_a_loop_is_compiled_even_if_it_cannot_be_cached(tmp_path):
    (tmp_path / "loop.py").write_text("""
import resource
from kernspace.core.jit import compiled

@compiled
def double(x):
    return 2 * x

resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
print(double(21))
""")
    assert subprocess.check_output([sys.executable, tmp_path / "loop.py"]) == b"42\n"


def test_threads_that_teach_one_model_lose_no_rows(rng):
    batches = rng.normal(size=(60, 100, 3))
    model = StreamingKernelPCA(n_landmarks=30)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(model.partial_fit, batches))
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.partial_fit(batches[0]).n_samples_seen_ == 6100
