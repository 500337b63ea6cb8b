"""Noticing that a stream has changed so much that its scale must be settled again."""

from dataclasses import dataclass

import numpy as np

from kernspace.core.fences import FEWEST_VARYING_ROWS, Fences
from kernspace.core.scaling import Spread

SAMPLE_ROWS = 256
FIRST_TOLERANCE = 10.0
"""How many times wider or narrower a stream must be to give up scores that stay comparable."""
LATER_TOLERANCE = 4.0
"""The same once the scale has changed. It is lower, so that the scale can always change back."""


@dataclass(frozen=True, eq=False)
class Reservoir:
    """A fixed-size sample of a stream, drawn by its fading weights."""

    rows: np.ndarray
    keys: np.ndarray
    """log2 of weight / exponential draw; the rows with the largest keys are a fair sample."""

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> "Reservoir":
        drawn = rng.choice(len(rows), SAMPLE_ROWS, p=weights / weights.sum())
        arrivals = np.cumsum(rng.standard_exponential(SAMPLE_ROWS))
        return cls(rows[drawn], np.log2(weights.sum() / arrivals))

    def offered(
        self, block: np.ndarray, half_life: float | None, rng: np.random.Generator
    ) -> "Reservoir":
        rate = 1 / half_life if half_life else 0.0
        fresh = rate * np.arange(1 - len(block), 1) - np.log2(rng.standard_exponential(len(block)))
        aged = self.keys - rate * len(block)
        entering = np.flatnonzero(fresh > aged.min())
        keys = np.concatenate([aged, fresh[entering]])
        kept = np.argpartition(keys, len(entering))[len(entering) :]
        return Reservoir(np.concatenate([self.rows, block[entering]])[kept], keys[kept])


@dataclass(frozen=True, eq=False)
class SettledScale:
    """The deviations from which a scale was set, and a running sample to compare with them."""

    deviations: np.ndarray
    reservoir: Reservoir

    def after(
        self, block: np.ndarray, half_life: float | None, rng: np.random.Generator
    ) -> "SettledScale":
        return SettledScale(self.deviations, self.reservoir.offered(block, half_life, rng))

    def is_outdated(self, by_column: bool, tolerance: float) -> bool:
        """Whether the stream is now `tolerance` times wider or narrower, wild values apart.

        Wider is a plant that started at rest. Narrower is a burst or a step that has faded.
        """
        fences = Fences.of(self.reservoir.rows, by_column)
        rows, settled = fences.tamed(self.reservoir.rows), self.deviations
        # The middle 80% must have grown, or all of it shrunk, so that a long tail does neither.
        ordered, tenth = np.sort(rows, axis=0), len(rows) // 10
        least, most = (ordered[-1 - tenth] - ordered[tenth]) / 2.56, Spread.of(rows).deviation
        n_varying = np.count_nonzero(rows != fences.median, axis=0)
        if not by_column:
            least, most, settled = (
                np.linalg.norm(x[:, None], axis=0) for x in (least, most, settled)
            )
            n_varying = n_varying.max()
        is_narrower = (tolerance * most < settled) & (n_varying >= FEWEST_VARYING_ROWS)
        return bool(np.any((least > tolerance * settled) | is_narrower))
