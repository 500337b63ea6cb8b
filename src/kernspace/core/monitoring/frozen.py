"""Noticing a sensor that has stopped changing, though its reading looks normal."""

from dataclasses import dataclass

import numpy as np

from kernspace.core.parts import Part


@dataclass(frozen=True, eq=False)
class Stillness(Part):
    """For how many rows each sensor has repeated its reading."""

    patience: np.ndarray
    """The count past which it is frozen; infinite for a sensor that was constant in training."""
    latest: np.ndarray
    repeats: np.ndarray

    @classmethod
    def of(cls, training: np.ndarray) -> "Stillness":
        repeats = _repeats(training[1:], training[0], np.zeros(training.shape[1], dtype=int))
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
        repeats = _repeats(rows, self.latest, self.repeats)
        return Stillness(
            self.patience, rows[-1].copy(), repeats[-1].copy()
        ), repeats > self.patience


def _repeats(rows: np.ndarray, before: np.ndarray, earlier_repeats: np.ndarray) -> np.ndarray:
    numbers = np.arange(len(rows))[:, None]
    has_changed = rows != np.concatenate([before[None], rows[:-1]])
    return numbers - np.maximum.accumulate(np.where(has_changed, numbers, -1 - earlier_repeats))
