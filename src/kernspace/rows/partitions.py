"""Tables that are never whole in memory: each partition is loaded, worked on and let go."""

import functools
import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from kernspace.core import progress
from kernspace.core.arrays import Array, stack, take_rows, to_host
from kernspace.rows.blocks import ArrayRows, Rows

T = TypeVar("T")

Visits = Mapping[int, tuple[Any, ...]]
"""The partitions to visit, in order, each with its own arguments."""

_POOL_ABOVE_ROWS = 2**20
_POOL_ROWS, _POOL_VALUES = 2**16, 2**22


class PartitionedRows(Rows):
    """Subclasses say how long the partitions are, and where the work on one is done."""

    rereads_cheaply = False
    """Whether a few rows can be had without loading the partitions they are in."""

    @property
    @abstractmethod
    def bounds(self) -> np.ndarray:
        """The first row of each partition, and then the number of rows."""

    @abstractmethod
    def _visit(self, work: Callable[..., T], visits: Visits, label: str) -> Iterator[T]:
        """`work(partition, *arguments)` for each visit, in order."""

    def _merged(
        self, work: Callable[..., T], visits: Visits, merge: Callable[[T, T], T], label: str
    ) -> T:
        return functools.reduce(merge, self._visit(work, visits, label))

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return int(self.bounds[-1])

    def take(self, indices: np.ndarray) -> Array:
        wanted, order = np.unique(np.asarray(indices, dtype=np.int64), return_inverse=True)
        if not len(wanted):
            return np.empty((0, self.n_columns))
        cuts = np.searchsorted(wanted, self.bounds)
        visits = {
            index: (wanted[cuts[index] : cuts[index + 1]] - span.start,)
            for index, span in self._spans().items()
            if cuts[index] < cuts[index + 1]
        }
        return self.prepare(stack(*self._visit(_taken, visits, "Sampling"))[order], indices)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Each `take` is a pass, so the samples of a long table come from one larger sample."""
        size = min(_POOL_ROWS, _POOL_VALUES // self.n_columns)
        is_costly = self.n_rows > _POOL_ABOVE_ROWS and not self.rereads_cheaply
        if not is_costly or count > size or self.weights is not None:
            return super().sample(count, rng)
        if "_pool" not in vars(self):
            self._pool = ArrayRows(super().sample(size, rng)).with_gaps()  # checked already
        return self._pool.sample(count, rng)

    def reduce(
        self,
        summarise: Callable[..., T],
        *along: Array,
        width: int = 0,
        merge: Callable[[T, T], T] = operator.add,
        label: str = "Learning",
    ) -> T:
        per_row = (self.weights, *map(to_host, along))
        visits = {
            index: (span.start, *(None if array is None else array[span] for array in per_row))
            for index, span in self._spans().items()
        }
        work = partial(_summary, self._opener, summarise, width, merge)
        return self._merged(work, visits, merge, label)

    def blocks(self) -> Iterator[Array]:
        for rows in self._visit(self._opener, self._starts(), "Learning"):
            with progress.listening(None):
                blocks = list(rows.blocks())
            yield from blocks

    @cached_property
    def values(self) -> Array:
        return stack(*self._visit(to_host, dict.fromkeys(self._spans(), ()), "Reading"))

    @property
    def _opener(self) -> "Opener":
        checking = ("names", "allows_gaps", "is_checked")
        working = ("scaler", "n_jobs", "destination", "block_scale")
        return Opener({name: getattr(self, name) for name in (*checking, *working)})

    def _spans(self) -> dict[int, slice]:
        """The rows of each partition that has any."""
        spans = map(slice, self.bounds[:-1].tolist(), self.bounds[1:].tolist())
        return {index: span for index, span in enumerate(spans) if span.stop > span.start}

    def _starts(self) -> Visits:
        return {index: (span.start,) for index, span in self._spans().items()}

    def _with(self, **changes: Any) -> Self:
        rows = super()._with(**changes)
        vars(rows).pop("_pool", None)  # it holds rows as they were scaled
        return rows


@dataclass(frozen=True)
class Opener:
    """Turns a partition into rows with the settings of its table. Small enough to send."""

    settings: dict[str, Any]

    def __call__(self, partition: Array, first_row: int) -> ArrayRows:
        return ArrayRows(partition)._with(**self.settings, first_row=first_row)

    def map(
        self, function: Callable[[Array], Array], width: int, partition: Array, first_row: int
    ) -> Array:
        with progress.listening(None):
            return self(partition, first_row).map(function, width=width)


def _taken(partition: Array, indices: np.ndarray) -> Array:
    return to_host(take_rows(ArrayRows(partition).values, indices))


def _summary(
    opener: Opener,
    summarise: Callable[..., T],
    width: int,
    merge: Callable[[T, T], T],
    partition: Array,
    first_row: int,
    weights: np.ndarray | None,
    *along: np.ndarray,
) -> T:
    rows = opener(partition, first_row).weighted(weights)
    with progress.listening(None):
        return rows.reduce(summarise, *along, width=width, merge=merge)
