"""The rule that tells impulses from ordinary values.

A cell is an impulse if it lies so far from what its row predicts that an arbitrary value explains
it better than the errors that are ordinary in its column. Far cells among the examples count as
ordinary, except for the share of them that strikes all columns alike and each cell by itself.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kernspace.core.arrays import at_least
from kernspace.denoising.cleaner import ValueBounds

# Errors that are not far follow a t law with 5 degrees of freedom.
_T_PEAK, _T_MEDIAN = 0.3796, 0.7267  # its density at 0, and its median size
_LEAST_RATE, _MOST_RATE = 1e-4, 0.49
_LEAST_EVIDENCE = 10.0
_STEPS = 4
_PRIOR_CELLS = 4  # the weight of the expected noise in a row's own
_LEARNED_CELLS = 2**16


class Cells(NamedTuple):
    """Rows x columns."""

    errors: np.ndarray
    """Each value less its prediction."""
    present: np.ndarray
    sides: np.ndarray
    """+1 or -1 for a value at its column's upper or lower bound; else 0."""

    @classmethod
    def of(
        cls, rows: np.ndarray, guess: np.ndarray, present: np.ndarray, bounds: ValueBounds
    ) -> "Cells":
        sides = (rows == bounds.high).astype(np.int8) - (rows == bounds.low)
        return cls(np.where(present, rows - guess, 0.0), present, sides * present)

    def scales(self) -> np.ndarray:
        """Of each column's errors that are not far."""
        medians = _medians(np.abs(self.errors).T, (self.present & (self.sides == 0)).T)
        squares = np.sum(self.errors**2, axis=0) / at_least(self.present.sum(axis=0), 1)
        return np.minimum(medians / _T_MEDIAN, np.sqrt(squares))


@dataclass(frozen=True, eq=False)
class ImpulseLimits:
    """What the examples show of their own impulses."""

    rate: float
    """The share of cells that are impulses."""
    sizes: np.ndarray
    """2 x columns: the errors, below and above, past which most cells are impulses."""
    reaches: np.ndarray
    """2 x columns: the errors past which they are a long tail's again; infinite if it has none."""

    @classmethod
    def none(cls, n_columns: int) -> "ImpulseLimits":
        return cls(0.0, *np.full((2, 2, n_columns), np.inf))

    def passed_by(self, errors: np.ndarray, variances: np.ndarray | float = 0.0) -> np.ndarray:
        """`variances` are those of any noise that the examples did not have."""
        least, most = (np.where(errors < 0, *x) for x in (self.sizes, self.reaches))
        return (np.abs(errors) > np.hypot(least, 2 * np.sqrt(variances))) & (np.abs(errors) < most)

    def scaled(self, factors: np.ndarray) -> "ImpulseLimits":
        return ImpulseLimits(self.rate, self.sizes * factors, self.reaches * factors)


@dataclass(frozen=True, eq=False)
class ImpulseRule:
    scales: np.ndarray
    """Of each column's errors that are not far."""
    tail_shares: np.ndarray
    """The share of each column's cells that are far, and yet ordinary."""
    tail_scales: np.ndarray
    """2 x columns: of those, below and above the prediction."""
    limits: np.ndarray
    """2 x columns: the errors past which most of the examples' cells were impulses."""
    reaches: np.ndarray
    """2 x columns: the errors past which they were a long tail's again."""
    widths: np.ndarray
    """The range over which an impulse in each column is taken to fall."""
    rate: float
    """The share of cells that are impulses, in a row like the examples."""
    burst_evidence: float
    """The log likelihood ratio from which a row is a burst: it has a higher rate of its own."""

    @classmethod
    def of(cls, examples: Cells, limits: ImpulseLimits, widths: np.ndarray) -> "ImpulseRule":
        """From examples in which no impulse is present."""
        largest = np.stack([-examples.errors.min(axis=0), examples.errors.max(axis=0)])
        cells = Cells(*(x[:: max(x.size // _LEARNED_CELLS, 1)] for x in examples))
        scales = at_least(cells.scales(), widths / 1e3)
        counts = at_least(cells.present.sum(axis=0), 1)
        rate = float(np.clip(limits.rate, _LEAST_RATE, _MOST_RATE))
        tails = np.zeros(len(scales)), at_least(largest / 2, scales)
        rule = cls(scales, *tails, limits.sizes, limits.reaches, widths, rate, np.inf)
        near, broad = rule._densities(cells, rule._extra_variances(cells, 0.0))
        shares = np.full(len(scales), 0.02)
        for _ in range(_STEPS):
            far = cells.present * _chances(near, broad, shares)
            shares = np.minimum(far.sum(axis=0) / counts, _MOST_RATE)
        rule = replace(rule, tail_shares=at_least(shares, 1 / counts))
        evidence = float(rule._judged(cells, 0.0)[2].max())
        return replace(rule, burst_evidence=max(1.5 * evidence, _LEAST_EVIDENCE))

    def chances(
        self, cells: Cells, noise: float, is_burst: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's chance of being an impulse, and which rows are bursts, unless that is given.

        `noise` is what the rows are expected to have beyond the examples' own. Outside a burst,
        the chances are 0 or 1.
        """
        is_impulse, in_burst, evidence = self._judged(cells, noise)
        is_burst = evidence > self.burst_evidence if is_burst is None else is_burst
        return cells.present * np.where(is_burst[:, None], in_burst, is_impulse), is_burst

    def _judged(self, cells: Cells, noise: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The impulses at the usual rate, the chances at each row's own, and the evidence for that.

        A row has two rates: of impulses that land on a bound (salt and pepper), and of the others.
        """
        extra = self._extra_variances(cells, noise)
        ordinary, broad = self._densities(cells, extra)
        count, pinned = at_least(cells.present.sum(axis=1, keepdims=True), 1), cells.sides != 0
        rates = np.array(0.1)
        for _ in range(_STEPS):
            chances = _chances(ordinary, broad, rates)
            salt, other = (
                np.clip(
                    np.sum(chances * kind, axis=1, keepdims=True) / count, self.rate, _MOST_RATE
                )
                for kind in (pinned, cells.present & ~pinned)
            )
            rates = np.where(pinned, salt, other)
        burst = (1 - salt - other) * ordinary + rates * broad
        usual = (1 - self.rate) * ordinary + self.rate * broad
        evidence = np.sum(cells.present * np.log(burst / usual), axis=1)
        limits = ImpulseLimits(self.rate, self.limits, self.reaches)
        is_beyond = limits.passed_by(cells.errors * ~pinned, extra)
        is_likely = (2 * self.rate * broad > usual) & ~self._is_in_long_tail(cells.errors)
        return is_likely | is_beyond, rates * broad / burst, evidence

    def _is_in_long_tail(self, errors: np.ndarray) -> np.ndarray:
        """Beyond the examples' impulses, but not far beyond their largest true values."""
        reaches, scales = (np.where(errors < 0, *x) for x in (self.reaches, self.tail_scales))
        return (np.abs(errors) >= reaches) & (np.abs(errors) < 4 * scales)

    def _extra_variances(self, cells: Cells, noise: float) -> np.ndarray:
        """A column. If all errors of a row are large, it is noisy or odd, and none stands out."""
        sizes = _medians(np.abs(cells.errors) * (cells.sides == 0), cells.present)
        typical = np.minimum(np.nan_to_num(sizes, posinf=0.0), 1e10 * self.widths.max()) / _T_MEDIAN
        count = cells.present.sum(axis=1)
        excess = count * at_least(typical**2 - np.median(self.scales) ** 2, 0.0)
        return ((excess + _PRIOR_CELLS * noise**2) / (count + _PRIOR_CELLS))[:, None]

    def _densities(self, cells: Cells, extra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each cell, if it is ordinary and if it is an impulse, which has a Cauchy law."""
        errors = np.clip(cells.errors, -1e10 * self.widths, 1e10 * self.widths)
        squares, pinned = errors**2, cells.sides != 0
        tail_scales = np.where(errors < 0, *self.tail_scales)
        narrow, wide = (np.sqrt(x**2 + extra) for x in (self.scales, tail_scales))
        base = 1 + (errors / narrow) ** 2 / 5
        near = _T_PEAK / narrow / (base * base * base)
        tail = np.exp(-np.minimum((errors / wide) ** 2 / 2, 300)) / (np.sqrt(2 * np.pi) * wide)
        broad = 2 / (np.pi * self.widths) / (1 + 4 * squares / self.widths**2)
        for density, scale in ((near, narrow), (tail, wide)):
            density[pinned] = chance_at_bound((cells.sides * errors / scale)[pinned])
        broad[pinned] = 0.5
        return (1 - self.tail_shares) * near + self.tail_shares * tail, broad


def chance_at_bound(shortfalls: np.ndarray) -> np.ndarray:
    """That an ordinary value lies at a bound or beyond, if predicted so many errors short of it."""
    return expit(1.7 * (1 - np.minimum(shortfalls, 100)))


def _medians(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Each row's lower median of the counted values; infinite if it has none."""
    ordered = np.sort(np.where(counted, values, np.inf), axis=1)
    return ordered[np.arange(len(values)), at_least(counted.sum(axis=1) - 1, 0) // 2]


def _chances(ordinary: np.ndarray, broad: np.ndarray, rates: np.ndarray) -> np.ndarray:
    return rates * broad / (rates * broad + (1 - rates) * ordinary)
