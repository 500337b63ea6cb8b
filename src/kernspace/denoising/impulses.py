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
_SHARED = 0.25  # the quantile, among the columns, of the share of far cells that all have
_UNEVEN_COLUMNS, _UNEVEN_ROWS = 1.5, 1.3  # the variance over the mean that chance may give
_MANY_COLUMNS = 50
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


@dataclass(frozen=True, eq=False)
class ImpulseRule:
    scales: np.ndarray
    """Of each column's errors that are not far."""
    tail_shares: np.ndarray
    """The share of each column's cells that are far, and yet ordinary."""
    tail_scales: np.ndarray
    widths: np.ndarray
    """The range over which an impulse in each column is taken to fall."""
    rate: float
    """The share of cells that are impulses, in a row like the examples."""
    burst_evidence: float
    """The log likelihood ratio from which a row is a burst: it has a higher rate of its own."""

    @classmethod
    def of(cls, examples: Cells, widths: np.ndarray) -> "ImpulseRule":
        largest = np.abs(examples.errors).max(axis=0)
        cells = Cells(*(x[:: max(x.size // _LEARNED_CELLS, 1)] for x in examples))
        medians = _medians(np.abs(cells.errors).T, (cells.present & (cells.sides == 0)).T)
        counts = at_least(cells.present.sum(axis=0), 1)
        overall = np.sqrt(np.sum(cells.errors**2, axis=0) / counts)
        scales = at_least(np.minimum(medians / _T_MEDIAN, overall), widths / 1e3)
        rule = cls(scales, np.zeros(len(scales)), widths, widths, _LEAST_RATE, np.inf)
        near, broad = rule._densities(cells, 0.0)
        shares = np.full(len(scales), 0.02)
        for _ in range(_STEPS):
            far = cells.present * _chances(near, broad, shares)
            shares = np.minimum(far.sum(axis=0) / counts, _MOST_RATE)

        rate = _shared_rate((far > 0.5) & (cells.sides == 0), counts, overall > 0)
        is_own = (shares > _chance_limit(rate, counts)) | (rate < _LEAST_RATE)
        rule = replace(
            rule,
            tail_shares=is_own * at_least(shares - rate, 1 / counts),
            tail_scales=at_least(largest / 2, scales),
            rate=max(rate, _LEAST_RATE),
        )
        evidence = float(rule._judged(cells, 0.0)[2].max())
        return replace(rule, burst_evidence=max(1.5 * evidence, _LEAST_EVIDENCE))

    @property
    def is_struck(self) -> bool:
        """Whether the examples have impulses."""
        return self.rate > _LEAST_RATE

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
        ordinary, broad = self._densities(cells, noise)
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
        return 2 * self.rate * broad > usual, rates * broad / burst, evidence

    def _densities(self, cells: Cells, noise: float) -> tuple[np.ndarray, np.ndarray]:
        """Of each cell, if it is ordinary and if it is an impulse, which has a Cauchy law."""
        errors = np.clip(cells.errors, -1e10 * self.widths, 1e10 * self.widths)
        squares, count = errors**2, cells.present.sum(axis=1)
        pinned = cells.sides != 0
        # A row whose errors are all large is noisy or unusual, and none of them stands out.
        typical = np.nan_to_num(_medians(squares * ~pinned, cells.present), posinf=0.0)
        excess = count * at_least(typical / _T_MEDIAN**2 - np.median(self.scales) ** 2, 0.0)
        extra = ((excess + _PRIOR_CELLS * noise**2) / (count + _PRIOR_CELLS))[:, None]
        narrow, wide = (np.sqrt(x**2 + extra) for x in (self.scales, self.tail_scales))
        near = _T_PEAK / narrow / (1 + (errors / narrow) ** 2 / 5) ** 3
        tail = np.exp(-np.minimum((errors / wide) ** 2 / 2, 300)) / (np.sqrt(2 * np.pi) * wide)
        broad = 2 / (np.pi * self.widths) / (1 + 4 * squares / self.widths**2)
        # A value at a bound says only that it would lie there or beyond.
        for density, scale in ((near, narrow), (tail, wide)):
            shortfalls = np.minimum((cells.sides * errors / scale)[pinned], 100)
            density[pinned] = expit(1.7 * (1 - shortfalls))
        broad[pinned] = 0.5
        return (1 - self.tail_shares) * near + self.tail_shares * tail, broad


def _shared_rate(is_far: np.ndarray, counts: np.ndarray, varies: np.ndarray) -> float:
    """The share of cells that are far in all columns alike, and each by itself."""
    if varies.sum() < 3:
        return 0.0
    shares = is_far.sum(axis=0) / counts
    typical = np.quantile(shares[varies], _SHARED)
    if varies.sum() >= _MANY_COLUMNS:  # they show a rate even if each has hardly one impulse
        typical = max(typical, 1 / counts.max())
    alike = varies & (shares <= _chance_limit(typical, counts))
    # The counts of chance events have a variance equal to their mean; those of tails, far more.
    tallies = is_far[:, alike].sum(axis=0), is_far[:, alike].sum(axis=1)
    dispersions = [x.var() / (x.mean() or 1.0) for x in tallies]
    excess = max(dispersions[0] / _UNEVEN_COLUMNS, dispersions[1] / _UNEVEN_ROWS, 1.0)
    return float(shares[alike].mean() / excess**2)


def _chance_limit(rate: float, counts: np.ndarray) -> np.ndarray:
    """The greatest share of a column's cells that impulses at this rate might take."""
    return 1.5 * rate + 4 * np.sqrt(rate / counts)


def _medians(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Each row's lower median of the counted values; infinite if it has none."""
    ordered = np.sort(np.where(counted, values, np.inf), axis=1)
    return ordered[np.arange(len(values)), at_least(counted.sum(axis=1) - 1, 0) // 2]


def _chances(ordinary: np.ndarray, broad: np.ndarray, rates: np.ndarray) -> np.ndarray:
    return rates * broad / (rates * broad + (1 - rates) * ordinary)
