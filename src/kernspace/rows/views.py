"""Views of a table: its rows selected or extended block by block, without a copy."""

import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from kernspace.core.arrays import Array, dense, take_rows, to_host
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows

T = TypeVar("T")

View = Callable[[Array, np.ndarray], tuple[Array, np.ndarray]]


class RowView(Rows):
    """Rows that are derived from those of `source`, each of which has an entry in `keys`."""

    def __init__(self, source: Rows, keys: np.ndarray) -> None:
        self.source, self.keys = source, keys
        self.n_rows, self.n_columns = source.n_rows, source.n_columns
        self.scaler, self.n_jobs = source.scaler, source.n_jobs

    @staticmethod
    @abstractmethod
    def _view(block: Array, keys: np.ndarray) -> tuple[Array, np.ndarray]:
        """The view of a block of the source, and the positions in the block that it keeps."""

    def row_label(self, position: int) -> str:
        return self.source.row_label(position)

    def _per_source_row(self, values: np.ndarray) -> np.ndarray:
        """An array with an entry per row of the view, laid out by the rows of the source."""
        return values

    def reduce(
        self,
        summarise: Callable[..., T],
        *along: Array,
        merge: Callable[[T, T], T] = operator.add,
        **options: Any,
    ) -> T:
        return self._configured_source.reduce(
            partial(_summary_of_view, self._view, summarise),
            self.keys,
            *(self._per_source_row(np.asarray(to_host(array))) for array in along),
            merge=partial(_merged_unless_empty, merge),
            **options,
        )

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        return np.concatenate([to_host(function(block)) for block in self.blocks()])

    def blocks(self) -> Iterator[Array]:
        for block, keys in self._configured_source.blocks_with(self.keys):
            if (viewed := self._view(block, keys)[0]).shape[0]:
                yield viewed

    @property
    def _configured_source(self) -> Rows:
        """The source with this view's scaling, weights and threads."""
        weights = None if self.weights is None else self._per_source_row(self.weights)
        source = self.source.scaled(self.scaler).weighted(weights).threaded(self.n_jobs)
        return source.with_gaps() if self.allows_gaps else source


class SelectedRows(RowView):
    """The rows of `source` at the rising positions `chosen`."""

    def __init__(self, source: Rows, chosen: np.ndarray) -> None:
        is_chosen = np.zeros(source.n_rows, dtype=bool)
        is_chosen[chosen] = True
        super().__init__(source, is_chosen)
        self.chosen, self.n_rows, self.names = chosen, len(chosen), source.names
        self.levels, self.categories = source.levels, source.categories

    def in_memory(self) -> Rows:
        values = self.with_gaps().take(np.arange(self.n_rows))
        return ArrayRows(values, self.names).with_levels(self.levels).labelled(self.row_label)

    def row_label(self, position: int) -> str:
        return self.source.row_label(int(self.chosen[position]))

    def take(self, indices: np.ndarray) -> Array:
        return self._configured_source.take(self.chosen[indices])

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        # The source shares its blocks among threads or workers, which `blocks` cannot.
        return np.asarray(to_host(self._configured_source.map(function, width=width)))[self.chosen]

    @staticmethod
    def _view(block: Array, keys: np.ndarray) -> tuple[Array, np.ndarray]:
        kept = np.flatnonzero(keys)
        return take_rows(block, kept), kept

    def _per_source_row(self, values: np.ndarray) -> np.ndarray:
        laid_out = np.zeros((self.source.n_rows, *values.shape[1:]), dtype=values.dtype)
        laid_out[self.chosen] = values
        return laid_out


class KeyedRows(RowView):
    """The rows of `source` in host memory, each with its key as an unscaled last column."""

    def __init__(self, source: Rows, keys: np.ndarray) -> None:
        super().__init__(source, keys)
        self.n_columns += 1

    def take(self, indices: np.ndarray) -> Array:
        return self._view(self._configured_source.take(indices), self.keys[indices])[0]

    @staticmethod
    def _view(block: Array, keys: np.ndarray) -> tuple[Array, np.ndarray]:
        return np.column_stack([dense(to_host(block)), keys]), np.arange(len(keys))


def _summary_of_view(
    view: View,
    summarise: Callable[..., Any],
    block: Array,
    weights: np.ndarray | None,
    keys: np.ndarray,
    *along: Array,
) -> Any:
    viewed, kept = view(block, keys)
    if not len(kept):
        return None
    weights = None if weights is None else weights[kept]
    return summarise(viewed, weights, *(array[kept] for array in along))


def _merged_unless_empty(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)
