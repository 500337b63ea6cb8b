"""Filling a table's gaps from the rest of each row, with a blend of coarse and fine mixtures."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from kernspace.core.arrays import squared_norms
from kernspace.core.groups import GroupMoments, members
from kernspace.core.kmeans import kmeans
from kernspace.denoising.mixture import Mixture, gap_blocks

_WIDEST = 256  # a wider table is filled in interleaved sets of columns
_RIDGES = 10.0 ** np.arange(-6, 0.1, 0.5)  # of a standardised column's variance
_GROWTH, _MOST_COMPONENTS, _ROWS_PER_COMPONENT = 8, 64, 8
_MOST_PARAMETERS = 2**18  # of one mixture
_ROWS_TO_LEARN, _FEWEST_TO_LEARN = 80, 2000  # for each component, and in all
_MOST_HELD_OUT = 1500
_STEPS = 2
_FINER_RIDGE = 0.1  # of the linear model's; local components are thinner
_PRIOR_CELLS = 300  # the weight of all columns' blend in that of each
_WORTHWHILE = 0.01  # the share of the held-out error that a finer mixture must remove


@dataclass(frozen=True, eq=False)
class MixtureBlend:
    mixtures: tuple[Mixture, ...]
    shares: np.ndarray
    """Mixtures x columns."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The rows with each NaN filled in."""
        parts = zip(self.mixtures, self.shares, strict=True)
        return np.sum([shares * mixture.filled(rows) for mixture, shares in parts], axis=0)


@dataclass(frozen=True, eq=False)
class GapFiller:
    centre: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """With `low`, the examples' range, which no filled value leaves."""
    blends: tuple[MixtureBlend, ...]
    """With n of them, blend i has every nth column from column i on."""

    @classmethod
    def of(cls, sample: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> "GapFiller":
        """From examples with NaN for gaps. Columns with one of `sources` go missing together."""
        centre, scale = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
        low, high = np.nanmin(sample, axis=0), np.nanmax(sample, axis=0)
        scale = np.where(high > low, scale, 1.0)
        rows, count = rng.permutation((sample - centre) / scale), -(-len(centre) // _WIDEST)
        blends = (_learned(rows[:, at::count], sources[at::count], rng) for at in range(count))
        return cls(centre, scale, low, high, tuple(blends))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The rows with each NaN filled in."""
        if not (is_gap := np.isnan(rows)).any():
            return rows
        # A wild value, such as a placeholder of -9999, says nothing about the rest of its row.
        is_wild = np.abs(rows - self.centre) > 2 * (self.high - self.low)
        scaled = np.where(is_wild, np.nan, (rows - self.centre) / self.scale)
        count = len(self.blends)
        for at, blend in enumerate(self.blends):
            scaled[:, at::count] = blend(scaled[:, at::count])
        fills = np.clip(scaled * self.scale + self.centre, self.low, self.high)
        return np.where(is_gap, fills, rows)


class _HiddenCells:
    """Cells that are hidden in held-out rows, on which fillers are judged."""

    def __init__(self, rows: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> None:
        rows = np.tile(rows, (min(-(-2 * _MOST_HELD_OUT // len(rows)), 256 // len(sources) + 1), 1))
        ranks = rng.random((len(rows), sources.max() + 1))[:, sources]
        hidden = ranks <= np.maximum(ranks.min(axis=1, keepdims=True), 0.05)
        self.rows, self.is_judged = np.where(hidden, np.nan, rows), hidden & ~np.isnan(rows)
        self.truth, self.columns = rows[self.is_judged], np.nonzero(self.is_judged)[1]

    def errors(self, mixture: Mixture) -> np.ndarray:
        return mixture.filled(self.rows)[self.is_judged] - self.truth

    def shares(self, errors: np.ndarray) -> np.ndarray:
        """Mixtures x columns, from errors of shape mixtures x cells."""
        overall = errors @ errors.T
        shares = np.tile(_convex_weights(overall)[:, None], self.rows.shape[1])
        for column, cells in members(self.columns):
            own = errors[:, cells] @ errors[:, cells].T
            prior = overall * np.trace(own) / (np.trace(overall) or 1.0)
            shares[:, column] = _convex_weights(len(cells) * own + _PRIOR_CELLS * prior)
        return shares


def _learned(rows: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> MixtureBlend:
    """From shuffled, standardised rows. Mixtures grow finer for as long as that pays."""
    n_held_out = min(max(len(rows) // 5, 1), _MOST_HELD_OUT)
    hidden, training = _HiddenCells(rows[:n_held_out], sources, rng), rows[n_held_out:]
    linear, ridge = _linear(_enough(training, 1), hidden)
    fine = max(ridge * _FINER_RIDGE, _RIDGES[0])
    mixtures, errors = [linear], hidden.errors(linear)[None]
    most = min(
        _MOST_COMPONENTS, len(rows) // _ROWS_PER_COMPONENT, _MOST_PARAMETERS // rows.shape[1] ** 2
    )
    count, least = 1, np.sum(errors**2)
    while count < most:
        count = min(count * _GROWTH, most)
        some = _enough(training, count)
        filled = linear.filled(some)
        start = Mixture.of(GroupMoments.of(filled, _clusters(filled, count, rng), count), fine)
        mixtures.append(_improved(start, some, fine, _STEPS))
        errors = np.vstack([errors, hidden.errors(mixtures[-1])])
        error = np.sum((_convex_weights(errors @ errors.T) @ errors) ** 2)
        if error > (1 - _WORTHWHILE) * least:
            break
        least = error

    # A last step takes in rows that were held out or not needed so far.
    final = (
        _improved(x, _enough(rows[::-1], 2 * len(x.weights)), ridge if x is linear else fine, 1)
        for x in mixtures
    )
    return MixtureBlend(tuple(final), hidden.shares(errors))


def _enough(rows: np.ndarray, n_components: int) -> np.ndarray:
    return rows[: max(_ROWS_TO_LEARN * n_components, _FEWEST_TO_LEARN, 20 * rows.shape[1])]


def _linear(rows: np.ndarray, hidden: _HiddenCells) -> tuple[Mixture, float]:
    """One Gaussian, and the ridge that suits it. The ridge falls for as long as the error does."""
    blocks = list(gap_blocks(rows, 1))
    moments = GroupMoments.of(np.nan_to_num(rows), np.zeros(len(rows), int), 1)
    best, least = (Mixture.of(moments, 1.0), 1.0), np.inf
    for ridge in _RIDGES[::-1]:
        moments = Mixture.of(moments, ridge).moments(blocks)
        mixture = Mixture.of(moments, ridge)
        if (error := np.sum(hidden.errors(mixture) ** 2)) > least * (1 - _WORTHWHILE / 5):
            break
        best, least = (mixture, float(ridge)), error
    return best


def _improved(mixture: Mixture, rows: np.ndarray, ridge: float, n_steps: int) -> Mixture:
    blocks = list(gap_blocks(rows, len(mixture.weights)))
    for _ in range(n_steps):
        mixture = Mixture.of(mixture.moments(blocks), ridge)
    return mixture


def _clusters(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    centres = kmeans(rows, count, rng, steps=3)
    return (squared_norms(centres) / 2 - rows @ centres.T).argmin(axis=1)


def _convex_weights(gram: np.ndarray) -> np.ndarray:
    """The w >= 0 with sum 1 that minimises w' gram w."""
    gram = gram / (np.trace(gram) or 1.0) + 1e-6 * np.eye(len(gram))
    design = np.vstack([np.linalg.cholesky(gram).T, np.ones(len(gram))])
    weights = nnls(design, np.eye(len(design))[-1])[0]
    return weights / weights.sum()
