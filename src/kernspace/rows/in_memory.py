"""Rows of an array that is in memory, on the host or on a device."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse

from kernspace.core import progress
from kernspace.core.arrays import (
    Array,
    is_accelerated,
    namespace,
    on_host,
    slice_rows,
    take_rows,
    to_host,
)
from kernspace.core.splits import even_spans
from kernspace.core.threads import share_out, thread_count
from kernspace.rows.blocks import WIDEST_DENSE_BLOCK, Rows

T = TypeVar("T")

_HOST_BLOCK_VALUES = 2**19  # 4 MB: still in cache, yet long enough that threads rarely meet
_DEVICE_BLOCK_VALUES = 2**26  # 512 MB: the arithmetic outlasts the launches and the waits


class ArrayRows(Rows):
    """Rows of a NumPy, sparse or device array."""

    first_row = 0
    """Its place within a longer table, by which a bad value is reported."""

    def __init__(
        self, values: Array, names: Sequence[str] | None = None, n_jobs: int | None = None
    ) -> None:
        is_dense = isinstance(values, np.ndarray) or not sparse.issparse(values)
        self.values = values if is_dense else _canonical(values)
        self.n_rows, self.n_columns = values.shape
        self.names = names
        self.n_jobs = n_jobs

    def take(self, indices: np.ndarray) -> Array:
        return to_host(
            self.prepare(take_rows(self.values, indices), np.add(indices, self.first_row))
        )

    @property
    def is_bulk(self) -> bool:
        return super().is_bulk and not self._has_sparse_blocks

    @property
    def _has_sparse_blocks(self) -> bool:
        return self.n_columns > WIDEST_DENSE_BLOCK and sparse.issparse(self.values)

    @property
    def is_host_float32(self) -> bool:
        return on_host(self._place) and self.values.dtype == np.float32

    def whole(self) -> Array:
        return self._prepared(self.values, 0)

    def reduce(
        self,
        summarise: Callable[..., T],
        *along: Array,
        width: int = 0,
        merge: Callable[[T, T], T] = operator.add,
        label: str = "Learning",
    ) -> T:
        def summaries(spans: Iterator[slice]) -> Iterator[T]:
            for span in spans:
                weights = None if self.weights is None else self.weights[span]
                yield summarise(self._block(span), weights, *(array[span] for array in along))
                advance(span.stop - span.start)

        with progress.task(label, self.n_rows) as advance:
            # Merging costs about width^2, so a block needs enough rows to outweigh that.
            spans = self._spans(width, fewest_rows=min(2 * width, 2048))
            shares = self._share_out(lambda x: functools.reduce(merge, summaries(x)), spans)
        return functools.reduce(merge, shares)

    def map(self, function: Callable[[Array], Array], *, width: int = 0) -> Array:
        if self.n_rows == 1 or len(spans := self._spans(width, min(width // 4, 256))) == 1:
            return self._as_given(function(self.whole()))
        probe = self._as_given(function(self._block(slice(0, 1))))
        shape = (self.n_rows, *probe.shape[1:])
        result = namespace(probe).empty(shape, dtype=probe.dtype, device=probe.device)

        def fill(spans: Iterator[slice]) -> None:
            for span in spans:
                result[span, ...] = self._as_given(function(self._block(span)))
                advance(span.stop - span.start)

        with progress.task("Applying", self.n_rows) as advance:
            self._share_out(fill, spans)
        return result

    def blocks(self) -> Iterator[Array]:
        spans = self._spans(0, fewest_rows=1)
        if len(spans) == 1:
            yield self.whole()
            return
        with progress.task("Learning", self.n_rows) as advance:
            for span in spans:
                yield self._block(span)
                advance(span.stop - span.start)

    def _as_given(self, result: Array) -> Array:
        """A result in the place and the precision of the input."""
        if self.destination is not None:
            result = to_host(result)
        xp = namespace(result)
        if self.values.dtype == xp.float32 and result.dtype == xp.float64:
            return xp.astype(result, xp.float32)
        return result

    def _block(self, span: slice) -> Array:
        return self._prepared(slice_rows(self.values, span), span.start)

    def _prepared(self, block: Array, start: int) -> Array:
        start += self.first_row
        return self.prepare(self._sent(block), range(start, start + block.shape[0]))

    @property
    def _place(self) -> Array:
        return self.values if self.destination is None else self.destination

    def _spans(self, width: int, fewest_rows: int) -> list[slice]:
        budget = _HOST_BLOCK_VALUES * self.block_scale
        if is_accelerated(self._place):
            budget = _DEVICE_BLOCK_VALUES
        per_row = self.n_columns
        if self._has_sparse_blocks:
            per_row = min(per_row, max(WIDEST_DENSE_BLOCK, per_row // 64))
        size = max(budget // (per_row + width), min(fewest_rows, 16 * budget // per_row), 1)
        if 1 < (count := -(-self.n_rows // size)) < 32:  # an equal number for each thread
            n_threads = min(thread_count(self.n_jobs), count)
            size = -(-self.n_rows // (count + -count % n_threads))
        return even_spans(self.n_rows, size)

    def _share_out(self, work: Callable[[Iterator[slice]], T], spans: list[slice]) -> list[T]:
        worthwhile = on_host(self._place) and len(spans) > 1
        return share_out(work, spans, self.n_jobs if worthwhile else 1)


def _canonical(matrix: Array) -> Array:
    """As CSR, with entries that are stored twice summed. The user's matrix is left as it is."""
    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
