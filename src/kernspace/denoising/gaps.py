"""Filling a table's gaps from the rest of each row, with a blend of coarse and fine mixtures."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from kernspace.core.arrays import squared_norms
from kernspace.core.groups import GroupMoments, members
from kernspace.core.kmeans import kmeans
from kernspace.denoising.cleaner import ValueBounds
from kernspace.denoising.mixture import Mixture

# A table that is wide, or has few rows for its width, is filled in runs of columns.
_NARROWEST, _WIDEST, _ROWS_PER_COLUMN = 16, 192, 2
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
    """With `low`, the limits that no filled value passes."""
    blends: tuple[MixtureBlend, ...]
    """One for each of the `column_sets`."""

    @classmethod
    def of(cls, sample: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> "GapFiller":
        """From examples with NaN for gaps. Columns with one of `sources` go missing together."""
        sample = np.asfortranarray(sample)  # NumPy is slow down the columns of a narrow table
        centre, scale = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
        low, high = _limits(np.where(np.isnan(sample), centre, sample))
        scale = np.where(np.nanmax(sample, axis=0) > np.nanmin(sample, axis=0), scale, 1.0)
        rows = np.ascontiguousarray((sample - centre) / scale)[rng.permutation(len(sample))]
        width = int(np.clip(len(rows) // _ROWS_PER_COLUMN, _NARROWEST, _WIDEST))
        sets = column_sets(len(centre), max(round(len(centre) / width), 1))
        blends = (_learned(rows[:, columns], sources[columns], rng) for _, columns in sets)
        return cls(centre, scale, low, high, tuple(blends))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The rows with each NaN filled in."""
        gappy, result = np.flatnonzero(np.isnan(rows @ np.zeros(rows.shape[1]))), rows.copy()
        if not len(gappy):
            return result
        rows = rows[gappy]
        # A wild value, such as a placeholder of -9999, says nothing about the rest of its row.
        is_wild = np.abs(rows - self.centre) > 1.5 * (self.high - self.low)
        scaled = np.where(is_wild, np.nan, (rows - self.centre) / self.scale)
        fills, sets = np.empty_like(scaled), column_sets(len(self.centre), len(self.blends))
        for blend, (own, columns) in zip(self.blends, sets, strict=True):
            fills[:, own] = blend(scaled[:, columns])[:, np.searchsorted(columns, own)]
        fills = np.clip(fills * self.scale + self.centre, self.low, self.high)
        result[gappy] = np.where(np.isnan(rows), fills, rows)
        return result


def _limits(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A little beyond the range of the rows, but not past a bound, nor below 0 if none is."""
    least, most, bounds = rows.min(axis=0), rows.max(axis=0), ValueBounds.of(rows)
    low, high = bounds(np.stack([least - (most - least) / 2, most + (most - least) / 2]))
    low[(least >= 0) & (low < 0)] = 0
    return low, high


def column_sets(n_columns: int, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Runs of neighbouring columns, and each run with a few columns from all over the table."""
    runs = np.array_split(np.arange(n_columns), count)
    spread = np.linspace(0, n_columns - 1, len(runs[0]) // 4 + 1).astype(int)
    return [(run, np.union1d(run, spread)) for run in runs]


class _HiddenCells:
    """Cells that are hidden in held-out rows, on which fillers are judged."""

    def __init__(self, rows: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> None:
        rows = np.tile(rows, (min(-(-2 * _MOST_HELD_OUT // len(rows)), 256 // len(sources) + 1), 1))
        ranks = rng.random(rows.shape)[:, np.searchsorted(sources, sources)]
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
        # On a large table, the finest mixture takes most of the time, and its last step will do.
        n_steps = _STEPS * (len(some) < _ROWS_TO_LEARN * _MOST_COMPONENTS)
        mixtures.append(_improved(start, some, fine, n_steps))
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
    moments = GroupMoments.of(np.nan_to_num(rows), np.zeros(len(rows), int), 1)
    best, least = (Mixture.of(moments, 1.0), 1.0), np.inf
    for ridge in _RIDGES[::-1]:
        moments = Mixture.of(moments, ridge).moments(rows)
        mixture = Mixture.of(moments, ridge)
        if (error := np.sum(hidden.errors(mixture) ** 2)) > least * (1 - _WORTHWHILE / 5):
            break
        best, least = (mixture, float(ridge)), error
    return best


def _improved(mixture: Mixture, rows: np.ndarray, ridge: float, n_steps: int) -> Mixture:
    for _ in range(n_steps):
        mixture = Mixture.of(mixture.moments(rows), ridge)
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
