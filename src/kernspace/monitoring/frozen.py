"""Noticing a sensor that has stopped changing, though its reading looks normal."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Stillness:
    """For how many rows each sensor has repeated its reading."""

    patience: np.ndarray
    """The count past which it is frozen; infinite for a sensor that was constant in training."""
    latest: np.ndarray
    repeats: np.ndarray

    @classmethod
    def of(cls, training: np.ndarray) -> "Stillness":
        repeats = streaks(training[1:] == training[:-1], np.zeros(training.shape[1], dtype=int))
        n_changes = (repeats == 0).sum(axis=0)
        patience = np.maximum(3 * repeats.max(axis=0), 30 * len(repeats) / n_changes.clip(1))
        return cls.fresh(np.where(n_changes, patience, np.inf))

    @classmethod
    def fresh(cls, patience: np.ndarray) -> "Stillness":
        return cls(patience, np.full(len(patience), np.nan), np.zeros(len(patience), dtype=int))

    @property
    def is_frozen(self) -> np.ndarray:
        return self.repeats > self.patience

    def after(self, rows: np.ndarray) -> tuple["Stillness", np.ndarray]:
        """The state after `rows`, and for each row and sensor whether it was frozen."""
        repeats = streaks(rows == np.concatenate([self.latest[None], rows[:-1]]), self.repeats)
        stillness = Stillness(self.patience, rows[-1].copy(), repeats[-1].copy())
        return stillness, repeats > self.patience


def streaks(flags: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """For how many rows on end each column has been true, going on from its `earlier` count."""
    numbers = np.arange(len(flags))[:, None]
    return numbers - np.maximum.accumulate(np.where(flags, -1 - earlier, numbers))
