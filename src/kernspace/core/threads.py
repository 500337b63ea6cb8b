"""Sharing work among our own threads, with BLAS held at one thread inside each."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from itertools import takewhile
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


@cache
def _blas_libraries(*, per_thread: bool) -> list[Any]:
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in libraries if _counts_per_thread(library) == per_thread]


def _counts_per_thread(library: Any) -> bool:
    """MKL and OpenMP builds keep a thread count per calling thread; the rest, one per process."""
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # threadpoolctl would now ignore all other threads, and another may have to restore the count.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


class _BlasLimit:
    """Holds some libraries at one thread, from the first `take` to the last `release`."""

    def __init__(self, *, per_thread: bool) -> None:
        self._per_thread = per_thread
        self._n_holders = 0
        self._earlier_counts: dict[Any, int] = {}

    def take(self) -> None:
        if not self._n_holders:
            for library in _blas_libraries(per_thread=self._per_thread):
                if (count := library.num_threads) != 1:
                    _set_threads(library, 1)
                    if library.num_threads == 1:  # not while another thread's own limit is on
                        self._earlier_counts[library] = count
        self._n_holders += 1

    def release(self) -> None:
        self._n_holders -= 1
        while self._earlier_counts and not self._n_holders:
            _set_threads(*self._earlier_counts.popitem())

    def counts(self) -> list[int]:
        """Each library's thread count when it is not held."""
        libraries = _blas_libraries(per_thread=self._per_thread)
        return [self._earlier_counts.get(x) or x.num_threads for x in libraries]


class _ThreadBlasLimit(_BlasLimit, threading.local):
    """Each thread has its own."""


class _SerialBlas(ContextDecorator):
    """Holds BLAS at one thread.

    NumPy and SciPy each bring a thread pool, and the two stall each other when calls alternate.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._of_process = _BlasLimit(per_thread=False)
        self._of_thread = _ThreadBlasLimit(per_thread=True)

    def __enter__(self) -> None:
        with self._lock:
            self._of_process.take()
            self._of_thread.take()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._of_thread.release()
            self._of_process.release()

    def threads_allowed(self) -> int:
        """The thread count that the user or an enclosing pool has given BLAS."""
        with self._lock:
            counts = self._of_process.counts() + self._of_thread.counts()
        return min(counts) if counts else _usable_cores()


serial_blas = _SerialBlas()


def thread_count(n_jobs: int | None) -> int:
    """`None` follows the BLAS setting; -1 is every usable core, -2 all but one."""
    if n_jobs is None:
        return serial_blas.threads_allowed()
    return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


def _usable_cores() -> int:
    """Within the process's CPU affinity and its container's quota."""
    import joblib  # slow to import, and seldom needed

    return joblib.cpu_count()


def share_out(work: Callable[[Iterator[T]], R], items: Sequence[T], n_jobs: int | None) -> list[R]:
    """Call `work` once per thread, each on a contiguous share of `items`; results in order."""
    count = min(thread_count(n_jobs), len(items))
    with serial_blas:
        if count <= 1:
            return [work(iter(items))]
        abandoned = threading.Event()

        def run(index: int) -> R:
            share = items[index * len(items) // count : (index + 1) * len(items) // count]
            with serial_blas:  # some libraries are limited thread by thread
                return work(takewhile(lambda _: not abandoned.is_set(), share))

        with ThreadPoolExecutor(count - 1) as pool:
            others = [pool.submit(run, index) for index in range(1, count)]
            try:
                return [run(0), *(other.result() for other in others)]
            finally:
                abandoned.set()


def parallel_map(function: Callable[[T], R], items: Sequence[T], n_jobs: int | None) -> list[R]:
    shares = share_out(lambda share: [function(item) for item in share], items, n_jobs)
    return [result for share in shares for result in share]


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item on another thread while the one before is in use. No item may be None."""
    with ThreadPoolExecutor(1) as background:
        coming = background.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = background.submit(next, items, None)
            yield item
