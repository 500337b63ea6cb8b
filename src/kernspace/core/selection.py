"""Some of the rows of a table, without a copy."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from kernspace.core.arrays import Array, take_rows, to_host
from kernspace.core.rows import ArrayRows, Rows

T = TypeVar("T")


class SelectedRows(Rows):
    """The rows of `source` at the rising positions `chosen`."""

    def __init__(self, source: Rows, chosen: np.ndarray) -> None:
        self.source, self.chosen, self.names = source, chosen, source.names
        self.n_rows, self.n_columns = len(chosen), source.n_columns

    def in_memory(self) -> Rows:
        return ArrayRows(self.take(np.arange(self.n_rows)), self.names)

    def take(self, indices: np.ndarray) -> Array:
        return self._source.take(self.chosen[indices])

    def reduce(
        self,
        summarise: Callable[..., T],
        *along: Array,
        merge: Callable[[T, T], T] = operator.add,
        **options: Any,
    ) -> T:
        return self._source.reduce(
            partial(_on_chosen, summarise),
            *map(self._spread, (np.ones(self.n_rows, dtype=bool), *along)),
            merge=partial(_merged, merge),
            **options,
        )

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        return np.asarray(to_host(self._source.map(function, width=width)))[self.chosen]

    def blocks(self) -> Iterator[Array]:
        is_chosen = self._spread(np.ones(self.n_rows, dtype=bool))
        for block in self._source.blocks():
            here, is_chosen = (
                np.flatnonzero(is_chosen[: block.shape[0]]),
                is_chosen[block.shape[0] :],
            )
            if len(here):
                yield take_rows(block, here)

    @property
    def _source(self) -> Rows:
        weights = None if self.weights is None else self._spread(self.weights)
        return self.source.scaled(self.scaler).weighted(weights).threaded(self.n_jobs)

    def _spread(self, values: np.ndarray) -> np.ndarray:
        spread = np.zeros(self.source.n_rows, dtype=values.dtype)
        spread[self.chosen] = values
        return spread


def _on_chosen(
    summarise: Callable[..., Any], block: Array, weights: Any, is_chosen: np.ndarray, *along: Array
) -> Any:
    if not len(here := np.flatnonzero(is_chosen)):
        return None
    weights = None if weights is None else weights[here]
    return summarise(take_rows(block, here), weights, *(array[here] for array in along))


def _merged(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)
