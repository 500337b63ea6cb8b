"""Rows that stay on disk: memory-mapped arrays, and tables that are read again for each pass."""

import mmap
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kernspace.core import progress
from kernspace.core.arrays import Array, on_device
from kernspace.core.splits import even_spans
from kernspace.core.threads import read_ahead, thread_count
from kernspace.rows.blocks import Rows
from kernspace.rows.devices import DeviceRows
from kernspace.rows.in_memory import ArrayRows
from kernspace.rows.partitions import PartitionArguments, PartitionedRows

T = TypeVar("T")

PARTITION_VALUES = 2**21
MOST_BYTES_IN_MEMORY = 2**27
_PAGE_GROUP = 2**21  # the system maps up to this much around a page that is touched


class _DiskRows(PartitionedRows):
    """One partition at a time, with its blocks shared among the threads."""

    @abstractmethod
    def _load(self, indices: Sequence[int]) -> Iterator[np.ndarray]: ...

    def _each_partition(
        self, work: Callable[..., T], arguments_at: PartitionArguments, label: str
    ) -> Iterator[T]:
        with progress.task(label, len(arguments_at)) as advance:
            for partition, arguments in zip(
                self._load(list(arguments_at)), arguments_at.values(), strict=True
            ):
                yield work(partition, *arguments)
                advance(1)

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        work = partial(self._reader.map, function, width)
        return spooled(self._each_partition(work, self._starts(), "Applying"))


class MappedRows(_DiskRows):
    """Rows of a memory-mapped array. Pages are released after use, to keep memory low."""

    has_random_access = True

    def __init__(self, values: np.ndarray, mapping: mmap.mmap, names: Sequence[str] | None) -> None:
        self.values, self._mapping, self.names = np.asarray(values), mapping, names
        self.n_columns = values.shape[1]

    @cached_property
    def bounds(self) -> np.ndarray:
        # A view of a few columns touches the pages of all of them.
        row_values = max(self.n_columns, abs(self.values.strides[0]) // self.values.itemsize)
        size = PARTITION_VALUES * max(thread_count(self.n_jobs) // 2, 1)  # a block per thread
        spans = even_spans(len(self.values), max(size // row_values, 1))
        return np.array([0, *(span.stop for span in spans)])

    def _load(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        for index in indices:
            partition = self.values[self.bounds[index] : self.bounds[index + 1]]
            try:
                yield partition
            finally:
                self._release(partition)

    def _release(self, partition: np.ndarray) -> None:
        origin = byte_bounds(np.frombuffer(self._mapping, np.uint8))[0]
        is_by_column = abs(partition.strides[1]) > abs(partition.strides[0])
        for region in partition.T if is_by_column else [partition]:
            low, high = (address - origin for address in byte_bounds(region))
            start = max(low - low % mmap.PAGESIZE - _PAGE_GROUP, 0)
            self._mapping.madvise(mmap.MADV_DONTNEED, start, high + _PAGE_GROUP - start)


class RereadRows(_DiskRows):
    """Rows that are read again for each pass, as `read(number)` gives each partition."""

    def __init__(
        self, read: Callable[[int], np.ndarray], lengths: Sequence[int], names: Sequence[str]
    ) -> None:
        self._read_partition, self._lengths = read, lengths
        self.names, self.n_columns = names, len(names)

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.cumsum([0, *self._lengths])

    def _load(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return read_ahead(map(self._read, indices))

    def _read(self, index: int) -> np.ndarray:
        partition = self._read_partition(index)
        if len(partition) != self._lengths[index]:
            raise ValueError("The input changed while it was being read.")
        return partition


def array_rows(
    values: Array, names: Sequence[str] | None = None, n_jobs: int | None = None
) -> Rows:
    """The rows of an array, whether it is in memory, mapped or on a device."""
    is_large = isinstance(values, np.ndarray) and values.size > PARTITION_VALUES
    if is_large and (mapping := _shared_mapping(values)):
        return MappedRows(values, mapping, names).threaded(n_jobs)
    is_foreign = not isinstance(values, np.ndarray) and on_device(values)
    return (DeviceRows if is_foreign else ArrayRows)(values, names, n_jobs)


def _shared_mapping(array: np.ndarray) -> mmap.mmap | None:
    """The mapping under an array, if its pages can be dropped and read again."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    # Under mode "c" the pages hold the only copy of any change. Windows trims pages by itself.
    if getattr(array, "mode", "c") == "c" or not hasattr(mmap, "MADV_DONTNEED"):
        return None
    return array.base if isinstance(array.base, mmap.mmap) else None


def spooled(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """One or more blocks joined: in memory if they are few, else in a mapped temporary file."""
    blocks = iter(blocks)
    first = next(blocks)
    shape, count = first.shape[1:], 0
    if first.dtype.hasobject:
        return np.concatenate([first, *blocks])
    # Pages of an empty array cost nothing until they are written.
    row_bytes = first.itemsize * max(int(np.prod(shape)), 1)
    held = np.empty((MOST_BYTES_IN_MEMORY // row_bytes, *shape), first.dtype)
    for block in chain([first], blocks):
        if count + len(block) > len(held):
            break
        held[count : count + len(block)] = block
        count += len(block)
    else:
        held.resize((count, *shape), refcheck=False)
        return held
    with tempfile.TemporaryFile() as file:
        file.write(held[:count].data)
        del held
        for rest in chain([block], blocks):
            file.write(np.ascontiguousarray(rest, first.dtype).data)
        file.flush()
        return np.memmap(file, first.dtype, mode="r+").reshape(-1, *shape)
