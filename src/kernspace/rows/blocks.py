"""Walking an input in blocks. Every pass over data goes through `Rows`."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from types import MappingProxyType
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from kernspace.core.arrays import (
    Array,
    dense,
    namespace,
    to_device_of,
)
from kernspace.core.encoder import Levels
from kernspace.core.scaling import Scaler
from kernspace.rows.values import all_usable, describe_bad_value

T = TypeVar("T")

WIDEST_DENSE_BLOCK = 256  # sparse rows up to this width are faster as dense blocks
_BULK_ROWS, _BULK_CELLS = 2**15, 2**22


class Rows(ABC):
    """A table that is read a block at a time. Blocks arrive checked, scaled and as float64."""

    n_rows: int
    n_columns: int
    values: Array
    """All rows as they were given. Only for methods that cannot work in blocks."""
    names: Sequence[str] | None = None
    levels: Levels = MappingProxyType({})
    """Of the columns that hold codes of categories, before the rows are encoded."""
    categories: tuple[tuple[int, int], ...] = ()
    """The start and the stop of each category's indicator columns, once they are encoded."""
    weights: np.ndarray | None = None
    scaler = Scaler()
    n_jobs: int | None = None
    destination: Array | None = None
    """Any array on the device to which blocks are sent from host memory."""
    block_scale = 1
    """Multiplies the size of a block in host memory."""
    allows_gaps = False
    is_checked = True
    keeps_float32 = False
    is_lazy = False
    """Whether `map` leaves its work to be done later."""
    _label: Callable[[int], str] | None = None

    @abstractmethod
    def take(self, indices: np.ndarray) -> Array:
        """The rows at `indices`, in host memory."""

    @abstractmethod
    def reduce(
        self,
        summarise: Callable[..., T],
        *along: Array,
        width: int = 0,
        merge: Callable[[T, T], T] = operator.add,
        label: str = "Learning",
    ) -> T:
        """Merge `summarise(block, weights, *along)` over all blocks.

        `along` are arrays with an entry per row, such as labels. `width` is the number of
        values that `summarise` works out per row, and sets the size of a block.
        """

    @abstractmethod
    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        """Join `function(block)` over all blocks, as float32 if the input is.

        It must give one result per row. A Dask input gives a lazy collection of its kind.
        """

    @abstractmethod
    def blocks(self) -> Iterator[Array]:
        """The blocks one after another, for work that depends on their order."""

    def blocks_with(self, values: np.ndarray) -> Iterator[tuple[Array, np.ndarray]]:
        """Each block, with its rows' entries in `values`."""
        for block in self.blocks():
            yield block, values[: block.shape[0]]
            values = values[block.shape[0] :]

    @property
    def is_bulk(self) -> bool:
        """Whether to load compiled loops. The table alone decides, so that results repeat."""
        return self.n_rows >= _BULK_ROWS or self.n_rows * self.n_columns >= _BULK_CELLS

    @property
    def is_host_float32(self) -> bool:
        """Whether the rows are float32, and are worked on in host memory."""
        return False

    def whole(self) -> Array:
        """All rows as one block."""
        return self._sent(self.take(np.arange(self.n_rows)))

    def scaled(self, scaler: Scaler) -> Self:
        return self._with(scaler=scaler)

    def weighted(self, weights: np.ndarray | None) -> Self:
        return self._with(weights=weights)

    def threaded(self, n_jobs: int | None) -> Self:
        return self._with(n_jobs=n_jobs)

    def with_levels(self, levels: Levels) -> Self:
        return self._with(levels=levels)

    def labelled(self, label: Callable[[int], str]) -> Self:
        """These rows under the names that `label` gives their positions, such as a file's lines."""
        return self._with(_label=label)

    def row_label(self, position: int) -> str:
        """What a message calls the row at this position."""
        return self._label(position) if self._label else f"row {position}"

    def with_gaps(self) -> Self:
        """These rows with NaN let through, as the mark of a missing value."""
        return self._with(allows_gaps=True)

    def unchecked(self) -> Self:
        """These rows with every bad value let through, for a live feed that must go on."""
        return self._with(is_checked=False)

    def keeping_float32(self) -> Self:
        """These rows with float32 blocks in host memory left so, unless they have to be scaled."""
        return self._with(keeps_float32=True)

    def in_larger_blocks(self, factor: int) -> Self:
        return self._with(block_scale=self.block_scale * factor)

    def computed_on(self, destination: Array | None) -> Self:
        """Send each block to the device of `destination`. Results of `map` return to the host."""
        return self._with(destination=destination)

    def _sent(self, block: Array) -> Array:
        return block if self.destination is None else to_device_of(block, self.destination)

    def _with(self, **changes: Any) -> Self:
        rows = object.__new__(type(self))  # several times faster than copy.copy
        rows.__dict__.update(self.__dict__, **changes)
        return rows

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Up to `count` rows from all over the input, drawn by weight."""
        if self.weights is not None and np.ptp(self.weights):
            shares = self.weights / self.weights.sum()
            return self.take(np.sort(rng.choice(self.n_rows, count, p=shares)))
        if count >= self.n_rows:
            return self.take(np.arange(self.n_rows))
        return self.take(np.sort(rng.choice(self.n_rows, count, replace=False, shuffle=False)))

    def prepare(self, block: Array, positions: Sequence[int] | np.ndarray) -> Array:
        """A raw block made ready for a kernel. `positions` name its rows in an error."""
        if isinstance(block, np.ndarray):
            is_kept = self.keeps_float32 and block.dtype == np.float32
            block = np.asarray(block, dtype=None if is_kept else np.float64)
        elif sparse.issparse(block):
            block = block.astype(np.float64, copy=False)
            block = dense(block) if self.n_columns <= WIDEST_DENSE_BLOCK else block
        else:
            xp = namespace(block)
            block = xp.astype(block, xp.float64, copy=False)
        if self.is_checked and not all_usable(block):
            problem = describe_bad_value(block, positions, self.names, self.allows_gaps)
            if problem:
                raise ValueError(problem)
        return self.scaler(block)
