"""Buffering a stream, so that a learner's blocks never depend on the caller's batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from kernspace.core.caching import cached
from kernspace.core.threads import serial_blas

_MOST_PIECES = 32  # then they are joined, since every addition copies the tuple of pieces


class Buffer(NamedTuple):
    """Rows that wait to be learned. Adding to a buffer leaves it unchanged and gives a new one."""

    arrays: tuple[np.ndarray, ...] = ()
    single_rows: tuple[Sequence[float], ...] = ()
    """The latest rows, if they came one by one: converting several at once is much cheaper."""
    n_rows: int = 0

    def with_rows(self, rows: np.ndarray) -> "Buffer":
        """The buffer keeps `rows` itself, so the caller must not change them afterwards."""
        arrays = self._as_arrays()
        arrays = (np.concatenate(arrays),) if len(arrays) >= _MOST_PIECES else arrays
        return Buffer((*arrays, rows), (), self.n_rows + len(rows))

    def with_row(self, row: Sequence[float]) -> "Buffer":
        arrays, single_rows, n_rows = self
        if len(single_rows) >= _MOST_PIECES:
            arrays, single_rows = self._as_arrays(), ()
        return Buffer(arrays, (*single_rows, row), n_rows + 1)

    def joined(self) -> np.ndarray:
        """All rows as one new array. There must be at least one."""
        return np.ascontiguousarray(np.concatenate(self._as_arrays()))

    def _as_arrays(self) -> tuple[np.ndarray, ...]:
        if not self.single_rows:
            return self.arrays
        return (*self.arrays, np.array(self.single_rows, np.float64))


EMPTY = Buffer()


class Learner(Protocol):
    @property
    def block_rows(self) -> int:
        """How many rows it wants in its next block."""

    def learn(self, block: np.ndarray) -> Self:
        """A new learner that has seen `block` as well; this one is unchanged."""


L = TypeVar("L", bound=Learner)


@dataclass(frozen=True, eq=False)
class Stream(Generic[L]):
    """A learner, and the rows that wait for its next block to fill."""

    learner: L
    waiting: Buffer = EMPTY

    @property
    def room(self) -> int:
        """How many more rows fill the next block."""
        return max(self.learner.block_rows - self.waiting.n_rows, 1)

    def fed(
        self, rows: np.ndarray, preview: Callable[[L, np.ndarray], object] | None = None
    ) -> "Stream[L]":
        """The stream after `rows`. `preview` is shown each run of rows before it is learned."""
        stream = self
        while len(rows):
            room = stream.room
            piece, rows = rows[:room], rows[room:]
            if preview:
                preview(stream.learner, piece)
            if len(piece) < room:
                stream = Stream(stream.learner, stream.waiting.with_rows(piece.copy()))
            else:
                stream = Stream(_learn(stream.learner, stream.waiting.with_rows(piece)))
        return stream

    @cached
    def current(self) -> L:
        """A learner for reading, which has seen the waiting rows too."""
        return _learn(self.learner, self.waiting) if self.waiting.n_rows else self.learner


def _learn(learner: L, rows: Buffer) -> L:
    with serial_blas:
        return learner.learn(rows.joined())


def fading(n_rows: int, half_life: float | None) -> tuple[float, np.ndarray | None]:
    """The factor by which a block fades all that came before it, and its own rows' weights."""
    if half_life is None:
        return 1.0, None
    return 0.5 ** (n_rows / half_life), np.exp2(np.arange(1 - n_rows, 1) / half_life)
