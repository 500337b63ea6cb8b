"""Compiling serial loops. numba is slow to import, so import this only where a loop is run."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """numba's own cache ends the call with an error if the disk or the quota is full."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, and if possible keep the result on disk for later processes."""
    jit = numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy", nogil=True, **options)
    dispatcher = jit(function)
    with suppress(RuntimeError):  # there is no folder to write the cache in
        dispatcher._cache = _OptionalCache(function)
    return dispatcher
