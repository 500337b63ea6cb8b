"""Sharing work among our own threads, with BLAS held at one thread inside each."""

import os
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
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas(ContextDecorator):
    """Holds BLAS at one thread.

    NumPy and SciPy each bring a thread pool, and the two stall each other when calls alternate.
    The limit is process-wide, so it is lifted only when the last holder leaves.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._before = [library.num_threads for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for library, count in zip(_blas_libraries(), self._before, strict=True):
                    library.set_num_threads(count)

    def threads_allowed(self) -> int:
        """The thread count that the user or an enclosing pool has given BLAS."""
        with self._lock:
            counts = self._before if self._holders else [x.num_threads for x in _blas_libraries()]
        return min(counts, default=os.cpu_count() or 1)


serial_blas = _SerialBlas()


def thread_count(n_jobs: int | None) -> int:
    """`None` follows the BLAS setting; -1 is every core, -2 all but one."""
    if n_jobs is None:
        return serial_blas.threads_allowed()
    return n_jobs if n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + n_jobs)


def share_out(work: Callable[[Iterator[T]], R], items: Sequence[T], n_jobs: int | None) -> list[R]:
    """Call `work` once per thread, each on a contiguous share of `items`; results in order."""
    count = min(thread_count(n_jobs), len(items))
    with serial_blas:
        if count <= 1:
            return [work(iter(items))]
        abandoned = threading.Event()

        def run(index: int) -> R:
            share = items[index * len(items) // count : (index + 1) * len(items) // count]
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
