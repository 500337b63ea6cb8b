"""Rows of a Dask collection. The work runs on the user's client, or on Dask's default."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from kernspace.core import progress
from kernspace.core.arrays import Array, dense, to_device_of, to_host
from kernspace.rows.blocks import Rows
from kernspace.rows.dask_cluster import require_kernspace_on_cluster
from kernspace.rows.disk import array_rows, spooled
from kernspace.rows.partitions import PartitionArguments, PartitionedRows

T = TypeVar("T")

# Dask can be configured to merge tasks that look alike, but ours hold data that it cannot see.
delayed = partial(dask.delayed, pure=False)


class DaskRows(PartitionedRows):
    """Rows of a Dask array. Nothing is computed until it is needed, so `map` stays lazy."""

    is_lazy = True
    # Dask workers return freed memory to the system, so each block causes new page faults.
    # They take a third of the time, unless blocks are large enough for NumPy's huge pages.
    block_scale = 4

    def __init__(self, array: da.Array, names: Sequence[str] | None = None) -> None:
        if not array.shape[1] > 0 or array.shape[0] == 0:
            raise ValueError(f"Expected rows and a known number of columns, got {array.shape}.")
        if array.dtype.kind not in "fiub":
            raise ValueError(f"Expected a Dask array of real numbers, got {array.dtype}.")
        self._input = _PartitionedArray(array.rechunk({1: -1}) if array.numblocks[1] > 1 else array)
        self.names, self.n_columns = names, int(array.shape[1])

    @property
    def bounds(self) -> np.ndarray:
        return self._input.bounds

    def threaded(self, n_jobs: int | None) -> "DaskRows":
        """Dask runs as many partitions at once as it has threads, so each gets one thread."""
        return super().threaded(1)

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        array, apply = self._input.array, partial(self._reader.map, function, width)
        require_kernspace_on_cluster(wait=False)
        empty = _empty_result(apply, array)
        starts = None if np.isnan(array.shape[0]) else np.cumsum([0, *array.chunks[0]]).tolist()
        return array.map_blocks(
            partial(_map_partition, apply, starts, empty),
            chunks=(array.chunks[0], *empty.shape[1:]),
            drop_axis=[1] if empty.ndim == 1 else [],
            new_axis=list(range(2, empty.ndim)) or None,
            meta=empty,
            name=f"kernspace-{uuid4().hex}",
        )

    def blocks(self) -> Iterator[Array]:
        for index, span in self._spans().items():
            yield from self._reader(self._input.partitions[index].compute(), span.start).blocks()

    def stored(self) -> Rows:
        """The rows computed once: in memory if they are few, else in a mapped temporary file."""
        partitions = (self._input.partitions[index].compute() for index in self._spans())
        return array_rows(spooled(dense(to_host(x)) for x in partitions), self.names)

    def _each_partition(
        self, work: Callable[..., T], arguments_at: PartitionArguments, label: str
    ) -> Iterator[T]:
        return iter(computed(delayed(list)(self._tasks(work, arguments_at)), label))

    def _merged(
        self,
        work: Callable[..., T],
        arguments_at: PartitionArguments,
        merge: Callable[[T, T], T],
        label: str,
    ) -> T:
        # The tree is fixed beforehand, so the result does not depend on who finishes first.
        level, merged = self._tasks(work, arguments_at), delayed(merge)
        while len(level) > 1:
            odd = level[-1:] * (len(level) % 2)
            level = [*map(merged, level[::2], level[1::2]), *odd]
        return computed(level[0], label)

    def _tasks(self, work: Callable[..., T], arguments_at: PartitionArguments) -> list[Any]:
        # As a task of its own, `work` (which holds the landmarks) is sent to each worker once.
        shared, lengths = delayed(work, traverse=False), np.diff(self.bounds).tolist()
        return [
            delayed(_run_on_partition)(shared, self._input.partitions[at], lengths[at], *arguments)
            for at, arguments in arguments_at.items()
        ]


class DaskFrameRows(DaskRows):
    """Results are frames and series with the input's index, so that they can join it."""

    def __init__(self, frame: Any, names: Sequence[str] | None = None) -> None:
        dtype = np.float32 if all(x == np.float32 for x in frame.dtypes) else np.float64
        self._frame, self._to_array = frame, partial(_frame_values, dtype=dtype)
        meta = np.empty((0, len(frame.columns)), dtype)
        super().__init__(frame.map_partitions(self._to_array, meta=meta), names)

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        apply, to_array = partial(self._reader.map, function, width), self._to_array
        require_kernspace_on_cluster(wait=False)
        empty = _empty_result(apply, self._input.array)

        def mapped(frame: Any, partition_info: Any = None) -> Any:
            import pandas as pd

            number = partition_info["number"] if partition_info else 0
            values = _map_partition(apply, None, empty, to_array(frame), (number,))
            return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, frame.index)

        # Dask would name the step by a hash of the pickled model, which need not repeat.
        mapped.__dask_tokenize__ = partial(str, uuid4())  # type: ignore[attr-defined]
        return self._frame.map_partitions(mapped, meta=mapped(self._frame._meta))

    def framed(self, values: np.ndarray) -> Any:
        """`values` as a Dask frame with the input's columns, index and partitions."""
        import dask.dataframe as dd

        frame = self._frame
        pieces = np.split(np.asarray(values), self.bounds[1:-1])
        partitions = map(delayed(_framed), frame.to_delayed(), pieces)
        meta = frame._meta.astype(values.dtype)
        return dd.from_delayed(list(partitions), meta, frame.divisions)


class _PartitionedArray:
    """A Dask array with its partitions and their lengths, cached for all views of its rows."""

    def __init__(self, array: da.Array) -> None:
        self.array = array

    @cached_property
    def partitions(self) -> list[Any]:
        return list(self.array.to_delayed().ravel())

    @cached_property
    def bounds(self) -> np.ndarray:
        lengths = self.array.chunks[0]
        if np.isnan(lengths).any():
            counts = [delayed(np.shape)(partition) for partition in self.partitions]
            lengths = [shape[0] for shape in computed(delayed(list)(counts), "Counting")]
        if not sum(lengths):
            raise ValueError("The Dask collection has no rows.")
        return np.cumsum([0, *lengths])


def _empty_result(apply: Callable[..., Array], array: da.Array) -> Array:
    """An empty array with the shape and type of the results, found by applying to one dummy row."""
    row = to_device_of(np.ones((1, array.shape[1]), array.dtype), da.utils.meta_from_array(array))
    with warnings.catch_warnings(action="ignore"):
        return apply(row, 0)[:0]


def _map_partition(
    apply: Callable[..., Array],
    starts: list[int] | None,
    empty: Array,
    partition: Array,
    block_id: tuple[int, ...] = (),
) -> Array:
    if not partition.shape[0]:
        return empty
    if starts is not None:
        return apply(partition, starts[block_id[0]])
    try:
        return apply(partition, 0)
    except ValueError as error:  # its row is counted from the start of the partition
        raise ValueError(f"Partition {block_id[0]}: {error}") from None


def _run_on_partition(work: Callable[..., T], partition: Array, length: int, *arguments: Any) -> T:
    if partition.shape[0] != length:
        raise ValueError(
            f"A partition had {length} rows and now has {partition.shape[0]}. "
            "Fitting makes several passes: call persist() on the collection first."
        )
    return work(partition, *arguments)


def _framed(partition: Any, values: np.ndarray) -> Any:
    return type(partition)(values, partition.index, partition.columns)


def _frame_values(frame: Any, dtype: type) -> np.ndarray:
    return frame.to_numpy(dtype, na_value=np.nan)


def computed(task: Any, label: str) -> Any:
    with progress.task(label, None) as advance:
        advance(0)
        require_kernspace_on_cluster(wait=True)
        return task.compute()
