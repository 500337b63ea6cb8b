"""Compiling serial loops. numba is slow to import, so import this only where a loop is run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, and keep the result on disk for later processes."""
    jit = partial(numba.njit, fastmath={"reassoc", "contract"}, error_model="numpy", nogil=True)
    try:
        return jit(cache=True, **options)(function)
    except RuntimeError:  # there is nowhere to write the cache
        return jit(**options)(function)
