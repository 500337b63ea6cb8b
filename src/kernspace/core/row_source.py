"""What the core needs of a table. The classes of `kernspace.rows` provide it."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from kernspace.core.arrays import Array

T = TypeVar("T")


class RowSource(Protocol):
    n_rows: int
    n_columns: int
    categories: tuple[tuple[int, int], ...]
    names: Sequence[str] | None
    weights: np.ndarray | None
    n_jobs: int | None

    @property
    def is_bulk(self) -> bool: ...

    def row_label(self, position: int) -> str: ...

    def take(self, indices: np.ndarray) -> Array: ...

    def sample(self, count: int, rng: np.random.Generator) -> Array: ...

    def reduce(self, summarise: Callable[..., T], *along: Array, label: str) -> T: ...
