"""Dividing standardised windows into modes: operating points, and pieces of a curve."""

from dataclasses import dataclass

import numpy as np

from kernspace.core.kmeans import kmeans
from kernspace.monitoring.mixture import ModeMixture, sorted_by

_MODE_COUNTS = (3, 10, 32)
_MOST_VALUES = 2**23  # in the covariances of all modes
_SEARCH_ROWS = 3000
_FEWEST_ROWS = 5  # of a mode
_POOLING = 0.1  # rows per entry, for which a mode counts the covariance that all modes share
_SEARCH_NOISE = 0.003  # keeps a mode from winning by one sensor that rests within it
_WORTHWHILE = 0.2  # the fall in held-out cost, per window, for which more modes are taken
_WIDEST_DRAWS = 3.0
_LINK = 5.0  # standard errors of a correlation
_BIMODAL = 0.65  # Sarle's coefficient is 1/3 for a Gaussian, 5/9 for a uniform law, and at most 1


@dataclass(frozen=True, eq=False)
class Partition:
    """Windows without gaps, and the mode of each."""

    windows: np.ndarray
    modes: np.ndarray
    is_linked: np.ndarray
    """The entries whose law depends on the mode. All modes share one Gaussian for the others."""

    def sums(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each mode, the sum of w w' over these rows, where w is a 1 and then the window."""
        order, spans = sorted_by(self.modes[rows])
        extended = np.ones((len(order), self.windows.shape[1] + 1))
        extended[:, 1:] = self.windows[rows][order]
        sums = np.zeros((self.modes.max() + 1, extended.shape[1], extended.shape[1]))
        for mode, span in spans:
            np.dot(extended[span].T, extended[span], out=sums[mode])
        return sums

    def mixture(self, sums: np.ndarray, noise: np.ndarray) -> ModeMixture:
        """From the `sums` of some rows, with the covariance `noise` added to every mode."""
        whole, counts = sums.sum(axis=0), sums[:, 0, 0]
        sums = sums[counts >= min(_FEWEST_ROWS, counts.max())]
        counts, means, scatters = _moments(sums)
        prior = _POOLING * means.shape[1]
        covariances = scatters + prior / counts.sum() * scatters.sum(axis=0)
        covariances /= (counts + prior)[:, None, None]
        apart = ~self.is_linked
        # Unlinked entries add chance to the distance. Many of them would hide the others' faults,
        # so they are widened until together they add no more to its variance than the others do.
        widening = np.sqrt(max(apart.sum() / (self.is_linked.sum() or np.inf), 1.0))
        if apart.any() and (len(sums) > 1 or widening > 1):
            count, mean, scatter = _moments(whole[None])
            means[:, apart] = mean[:, apart]
            covariances *= np.outer(self.is_linked, self.is_linked)
            covariances += np.outer(apart, apart) * scatter * (widening / count)
        return ModeMixture.of(counts / counts.sum(), means, covariances + noise)


def _moments(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts, totals = sums[:, 0, 0], sums[:, 0, 1:]
    means = totals / counts[:, None]
    return counts, means, sums[:, 1:, 1:] - totals[:, :, None] * means[:, None, :]


def find_modes(
    windows: np.ndarray, sources: np.ndarray, noise: np.ndarray, rng: np.random.Generator
) -> Partition:
    """As many modes as help to predict stretches that were held out, with every gap filled.

    `sources` gives the sensor behind each entry, and `noise` the least covariance of a mode.
    """
    has_gaps = bool(np.isnan(windows).any())
    filled = _drawn(_pairwise_gaussian(windows), windows, rng)[0] if has_gaps else windows
    sample = filled[np.sort(rng.permutation(len(filled))[:_SEARCH_ROWS])]
    is_linked = _linked_entries(sample, sources)
    mixture = _best_mixture(sample, is_linked, noise + _SEARCH_NOISE * np.eye(len(noise)), rng)
    if not has_gaps:
        return Partition(windows, mixture.match(windows).modes, is_linked)
    for _ in range(2):
        partition = Partition(*_drawn(mixture, windows, rng), is_linked)
        mixture = partition.mixture(partition.sums(), noise)
    return Partition(*_drawn(mixture, windows, rng), is_linked)


def _best_mixture(
    windows: np.ndarray, is_linked: np.ndarray, noise: np.ndarray, rng: np.random.Generator
) -> ModeMixture:
    n_rows, n_entries = windows.shape
    is_held_out = np.arange(n_rows) * 20 // n_rows % 4 == 2
    lowest = np.inf
    most = min(n_rows // 12, _MOST_VALUES // n_entries**2) if is_linked.any() else 1
    for count in (1, *(x for x in _MODE_COUNTS if x <= most)):
        partition = _clustered(windows, is_linked, count, noise, rng)
        mixture = partition.mixture(partition.sums(np.flatnonzero(~is_held_out)), noise)
        modes, distances, _ = mixture.match(windows[is_held_out])
        # The logarithm gives heavy tails, so that a few strange rows do not decide.
        spread = 4 * n_entries + 20
        cost = np.mean(mixture.costs[modes] + spread * np.log1p(distances / spread))
        if cost > lowest - _WORTHWHILE:
            break
        best, lowest = partition, cost
    return best.mixture(best.sums(), noise)


def _clustered(
    windows: np.ndarray,
    is_linked: np.ndarray,
    count: int,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> Partition:
    """k-means, and then one step in which each window goes to its likeliest Gaussian."""
    if count == 1:
        return Partition(windows, np.zeros(len(windows), dtype=int), is_linked)
    points = windows[:, is_linked].clip(-3, 3)
    centres = kmeans(points, count, rng, steps=4)
    modes = (np.vecdot(centres, centres) - 2 * points @ centres.T).argmin(axis=1)
    rough = Partition(windows, modes, is_linked)
    return Partition(windows, rough.mixture(rough.sums(), noise).match(windows).modes, is_linked)


def _linked_entries(windows: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The entries that have several peaks, or whose value or size goes with another sensor's."""
    n_rows, n_entries = windows.shape
    values = _normalized(windows.clip(-4, 4))
    features = np.concatenate([values, _normalized(np.abs(values))], axis=1, dtype=np.float32)
    strengths = np.abs(features.T @ features).reshape(2, n_entries, 2, n_entries).max(axis=(0, 2))
    strengths[sources[:, None] == sources] = 0
    squares = values * values
    skewness, kurtosis = (squares * values).mean(axis=0), (squares * squares).mean(axis=0)
    is_bimodal = (skewness**2 + 1 > _BIMODAL * kurtosis) & (kurtosis > 0)
    return is_bimodal | (strengths.max(axis=0) > _LINK * np.sqrt(n_rows))


def _normalized(values: np.ndarray) -> np.ndarray:
    deviations = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(deviations > 1e-9, deviations, np.inf)


def _pairwise_gaussian(windows: np.ndarray) -> ModeMixture:
    """Each covariance is from the rows that have both entries. The means are 0 already."""
    is_read = (~np.isnan(windows)).astype(float)
    values = np.nan_to_num(windows)
    variances, axes = np.linalg.eigh(values.T @ values / (is_read.T @ is_read).clip(1))
    # Estimates from different rows disagree. The most negative variance shows by how much.
    covariance = axes * variances.clip(max(-variances[0], _SEARCH_NOISE)) @ axes.T
    return ModeMixture.of(np.ones(1), np.zeros((1, len(axes))), covariance[None])


def _drawn(
    mixture: ModeMixture, windows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The windows with each gap drawn from its law given the rest, and their modes.

    Expected values would obey the relations too well, and make them look tighter than they are.
    So would the variances of a fit to n rows of d entries, by a factor of (1 - d / n)^2.
    """
    n_rows = np.count_nonzero(~np.isnan(windows)) / windows.shape[1]
    spread = 1 / max(1 - windows.shape[1] / n_rows, 1 / _WIDEST_DRAWS)
    modes, filled = mixture.match(windows).modes, windows.copy()
    has_gaps = np.isnan(windows).any(axis=1)
    for mode in np.unique(modes[has_gaps]).tolist():
        rows = np.flatnonzero(has_gaps & (modes == mode))
        factor = np.linalg.inv(np.linalg.cholesky(mixture.precisions[mode]))
        draws = spread * rng.standard_normal((len(rows), len(factor))) @ factor
        filled[rows] = mixture.only(mode).match(windows[rows] - draws).completed + draws
    return filled, modes
