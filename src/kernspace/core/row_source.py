"""What the core needs of a table. The classes of `kernspace.rows` provide it."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from kernspace.core.arrays import Array

T = TypeVar("T")


class RowSource(Protocol):
    n_rows: int
    n_columns: int
    categories: tuple[tuple[int, int], ...]

    def take(self, indices: np.ndarray) -> Array: ...

    def sample(self, count: int, rng: np.random.Generator) -> Array: ...

    def reduce(self, summarise: Callable[..., T], *, label: str) -> T: ...
