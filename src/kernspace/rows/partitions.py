"""Tables that are never whole in memory: each partition is loaded, used and freed."""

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
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows

T = TypeVar("T")

PartitionArguments = Mapping[int, tuple[Any, ...]]
"""The numbers of the partitions to work on, in order, each with its own arguments."""

_CACHE_SAMPLE_ABOVE_ROWS = 2**20
_CACHED_ROWS, _CACHED_VALUES = 2**16, 2**22


class PartitionedRows(Rows):
    """Subclasses say how long the partitions are, and where the work on one is done."""

    has_random_access = False
    """Whether a few rows can be had without loading the partitions they are in."""

    @property
    @abstractmethod
    def bounds(self) -> np.ndarray:
        """The first row of each partition, and then the number of rows."""

    @abstractmethod
    def _each_partition(
        self, work: Callable[..., T], arguments_at: PartitionArguments, label: str
    ) -> Iterator[T]:
        """`work(partition, *arguments)` for each of these partitions, in order."""

    def _merged(
        self,
        work: Callable[..., T],
        arguments_at: PartitionArguments,
        merge: Callable[[T, T], T],
        label: str,
    ) -> T:
        return functools.reduce(merge, self._each_partition(work, arguments_at, label))

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return int(self.bounds[-1])

    def take(self, indices: np.ndarray) -> Array:
        wanted, order = np.unique(np.asarray(indices, dtype=np.int64), return_inverse=True)
        if not len(wanted):
            return np.empty((0, self.n_columns))
        cuts = np.searchsorted(wanted, self.bounds)
        arguments_at = {
            index: (wanted[cuts[index] : cuts[index + 1]] - span.start,)
            for index, span in self._spans().items()
            if cuts[index] < cuts[index + 1]
        }
        return self.prepare(
            stack(*self._each_partition(_taken, arguments_at, "Sampling"))[order], indices
        )

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """`take` reads the whole table, so a long one is sampled once and then subsampled."""
        size = min(_CACHED_ROWS, _CACHED_VALUES // self.n_columns)
        is_costly = self.n_rows > _CACHE_SAMPLE_ABOVE_ROWS and not self.has_random_access
        if not is_costly or count > size or self.weights is not None:
            return super().sample(count, rng)
        if "_cached_sample" not in vars(self):
            self._cached_sample = ArrayRows(super().sample(size, rng)).with_gaps()  # no recheck
        return self._cached_sample.sample(count, rng)

    def reduce(
        self,
        summarise: Callable[..., T],
        *along: Array,
        width: int = 0,
        merge: Callable[[T, T], T] = operator.add,
        label: str = "Learning",
    ) -> T:
        per_row = (self.weights, *map(to_host, along))
        arguments_at = {
            index: (span.start, *(None if array is None else array[span] for array in per_row))
            for index, span in self._spans().items()
        }
        work = partial(_summary, self._reader, summarise, width, merge)
        return self._merged(work, arguments_at, merge, label)

    def blocks(self) -> Iterator[Array]:
        for rows in self._each_partition(self._reader, self._starts(), "Learning"):
            with progress.listening(None):
                blocks = list(rows.blocks())
            yield from blocks

    @cached_property
    def values(self) -> Array:
        return stack(*self._each_partition(to_host, dict.fromkeys(self._spans(), ()), "Reading"))

    @property
    def _reader(self) -> "PartitionReader":
        checking = ("names", "allows_gaps", "is_checked")
        working = ("scaler", "n_jobs", "destination", "block_scale", "keeps_float32")
        return PartitionReader({name: getattr(self, name) for name in (*checking, *working)})

    def _spans(self) -> dict[int, slice]:
        """The rows of each partition that has any."""
        spans = map(slice, self.bounds[:-1].tolist(), self.bounds[1:].tolist())
        return {index: span for index, span in enumerate(spans) if span.stop > span.start}

    def _starts(self) -> PartitionArguments:
        return {index: (span.start,) for index, span in self._spans().items()}

    def _with(self, **changes: Any) -> Self:
        rows = super()._with(**changes)
        vars(rows).pop("_cached_sample", None)  # its rows have the old scaling
        return rows


@dataclass(frozen=True)
class PartitionReader:
    """Wraps a partition as rows with its table's settings. It holds no data."""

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
    reader: PartitionReader,
    summarise: Callable[..., T],
    width: int,
    merge: Callable[[T, T], T],
    partition: Array,
    first_row: int,
    weights: np.ndarray | None,
    *along: np.ndarray,
) -> T:
    rows = reader(partition, first_row).weighted(weights)
    with progress.listening(None):
        return rows.reduce(summarise, *along, width=width, merge=merge)
