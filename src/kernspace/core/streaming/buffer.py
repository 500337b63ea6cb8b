"""Buffering a stream, so that a learner's blocks never depend on the caller's batches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from kernspace.core.caching import cached
from kernspace.core.parts import Part
from kernspace.core.threads import serial_blas

_MOST_PIECES = 32


class Learner(Protocol):
    @property
    def block_rows(self) -> int:
        """How many rows it wants next."""

    def learn(self, block: np.ndarray) -> Self:
        """A new learner that has seen `block` as well; this one is unchanged."""


L = TypeVar("L", bound=Learner)


@dataclass(frozen=True, eq=False)
class Stream(Part, Generic[L]):
    """A learner, and the rows that wait for its next block to fill."""

    learner: L
    waiting: tuple[np.ndarray, ...] = ()
    n_waiting: int = 0

    def fed(
        self, rows: np.ndarray, preview: Callable[[L, np.ndarray], object] | None = None
    ) -> "Stream[L]":
        """The stream after `rows`. `preview` is shown each run of rows before it is learned."""
        learner, waiting, n_waiting = self.learner, self.waiting, self.n_waiting
        while len(rows):
            room = learner.block_rows - n_waiting
            piece, rows = rows[:room], rows[room:]
            if preview:
                preview(learner, piece)
            if len(piece) < room:
                waiting, n_waiting = (*waiting, piece.copy()), n_waiting + len(piece)
            else:
                learner, waiting, n_waiting = _learn(learner, (*waiting, piece)), (), 0
        if len(waiting) > _MOST_PIECES:
            waiting = (np.concatenate(waiting),)
        return Stream(learner, waiting, n_waiting)

    @cached
    def current(self) -> L:
        """A learner for reading, which has seen the waiting rows too."""
        return _learn(self.learner, self.waiting) if self.waiting else self.learner


def _learn(learner: L, pieces: tuple[np.ndarray, ...]) -> L:
    with serial_blas:
        return learner.learn(np.ascontiguousarray(np.concatenate(pieces)))


def fading(n_rows: int, half_life: float | None) -> tuple[float, np.ndarray | None]:
    """The factor by which a block fades all that came before it, and its own rows' weights."""
    if half_life is None:
        return 1.0, None
    return 0.5 ** (n_rows / half_life), np.exp2(np.arange(1 - n_rows, 1) / half_life)
