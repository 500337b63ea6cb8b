"""A mixture of Gaussians, a mode each, for windows of which any entries may be missing.

With d = window - mean and P a mode's precision, the squared distance is d'Pd and its slope is
g = Pd. Leaving out the entries M takes g_M' inv(P_MM) g_M from the distance and adds
log det P_MM to the cost, and their expected values are those of the window less inv(P_MM) g_M.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernspace.core.caching import cached
from kernspace.core.splits import even_spans

_BLOCK_VALUES = 2**16
_FEW_WINDOWS = 32
_COMMON_PATTERN = 8  # windows that lack the same entries share one inverse from this many on


class ModeMatch(NamedTuple):
    """Each window's likeliest mode."""

    modes: np.ndarray
    distances: np.ndarray
    """Squared, and as large as is equally likely for a window without gaps."""
    completed: np.ndarray
    """The windows, with the mode's expected value for each missing entry."""


class _Marginals(NamedTuple):
    """Some windows under every mode. The first axis is the modes, and the second the windows."""

    distances: np.ndarray
    costs: np.ndarray
    """-2 log(weight x density), but for a constant."""
    fills: np.ndarray
    """The expected value of each missing entry."""
    inverses: np.ndarray
    """inv(P_MM), once for all windows if they lack the same entries."""


@dataclass(frozen=True, eq=False)
class ModeMixture:
    means: np.ndarray
    """(modes, entries)"""
    precisions: np.ndarray
    """(modes, entries, entries)"""
    costs: np.ndarray
    """log det(covariance) - 2 log(weight), for each mode."""

    @classmethod
    def of(cls, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> "ModeMixture":
        costs = np.linalg.slogdet(covariances)[1] - 2 * np.log(weights)
        return cls(means, np.linalg.inv(covariances), costs)

    def only(self, mode: int) -> "ModeMixture":
        kept = slice(mode, mode + 1)
        return ModeMixture(self.means[kept], self.precisions[kept], self.costs[kept])

    def widened(self, noise: np.ndarray) -> "ModeMixture":
        """With the variance `noise` added to each entry."""
        growth = np.eye(len(noise)) + self.precisions * noise
        costs = self.costs + np.linalg.slogdet(growth)[1]
        return ModeMixture(self.means, np.linalg.solve(growth, self.precisions), costs)

    @cached
    def residual_variances(self) -> np.ndarray:
        """(modes, entries): the variance of each entry, given all others."""
        return 1 / np.diagonal(self.precisions, axis1=1, axis2=2)

    def match(self, windows: np.ndarray) -> ModeMatch:
        if len(windows) <= _FEW_WINDOWS:
            return self._match_by_all_modes(windows)
        modes, distances = np.zeros(len(windows), dtype=int), np.empty(len(windows))
        match, has_gaps = ModeMatch(modes, distances, windows.copy()), np.isnan(windows).any(axis=1)
        size = max(_BLOCK_VALUES // self.means.size, 64)
        if len(rows := np.flatnonzero(has_gaps)):
            for part in np.array_split(rows, -(-len(rows) // size)):
                for whole, values in zip(
                    match, self._match_by_all_modes(windows[part]), strict=True
                ):
                    whole[part] = values
        rows = np.flatnonzero(~has_gaps)
        if len(self.means) > 1:
            modes[rows] = self._likeliest_modes(windows[rows], 2 * size)
        for mode, members in groups_of(modes[rows]):
            deviations = windows[rows[members]] - self.means[mode]
            distances[rows[members]] = np.vecdot(deviations, deviations @ self.precisions[mode])
        return match

    def _match_by_all_modes(self, windows: np.ndarray) -> ModeMatch:
        deviations, is_missing = windows - self.means[:, None], np.isnan(windows)
        if has_gaps := np.count_nonzero(is_missing):
            np.copyto(deviations, 0.0, where=is_missing)
        slopes = deviations @ self.precisions
        distances, completed = np.vecdot(deviations, slopes), windows.copy()
        if not has_gaps:
            modes = (distances.T + self.costs).argmin(axis=1)
            return ModeMatch(modes, distances[modes, np.arange(len(modes))], completed)
        from kernspace.monitoring.gaps import match_with_gaps  # numba is slow to import

        parts = self.means, self.precisions, self.costs
        modes, distances = match_with_gaps(completed, slopes, distances, *parts)
        return ModeMatch(modes, distances, completed)

    def _likeliest_modes(self, windows: np.ndarray, block_rows: int) -> np.ndarray:
        """Of windows without gaps. Single precision is enough to choose, and much faster."""
        extended, modes = np.ones((windows.shape[1] + 1, len(windows)), np.float32), []
        extended[1:] = windows.T
        for span in even_spans(len(windows), block_rows):
            whitened = (self._whitening @ extended[:, span]).reshape(*self.means.shape, -1)
            distances = np.einsum("kjn,kjn->kn", whitened, whitened)
            modes += (distances.T + self.costs).argmin(axis=1).tolist()
        return np.array(modes, dtype=int)

    @cached
    def _whitening(self) -> np.ndarray:
        """Takes a 1 and a window to L'd for every mode, stacked, where LL' = P."""
        factors = np.linalg.cholesky(self.precisions).mT
        parts = -factors @ self.means[..., None], factors
        return np.concatenate(parts, axis=2, dtype=np.float32).reshape(self.means.size, -1)

    def slopes(self, match: ModeMatch) -> np.ndarray:
        """g for each window in its mode. It is 0 for a missing entry."""
        slopes = match.completed - self.means[match.modes]
        for mode, rows in groups_of(match.modes):
            slopes[rows] @= self.precisions[mode]
        return slopes

    def leave_out(
        self, windows: np.ndarray, sensors: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Leave out each sensor in turn, and choose the mode again without it.

        Each array in `sensors` lists the entries of some sensors, a row for each. Returns two
        arrays like `windows`: each entry's expected value given the other sensors, and how far
        the distance falls without the sensor to which it belongs.
        """
        expected, falls = np.empty(windows.shape), np.empty(windows.shape)
        depth = max(entries.shape[1] for entries in sensors)
        for rows, missing in _by_gaps(windows, depth * self.means.size, self.means.size):
            marginals, each = self._marginals(windows[rows], missing), np.arange(len(rows))
            completed = np.repeat(windows[None, rows], len(self.means), axis=0)
            completed[:, each[:, None], missing] = marginals.fills
            slopes = (completed - self.means[:, None]) @ self.precisions
            distances = marginals.distances[marginals.costs.argmin(axis=0), each]
            for entries in sensors:
                blocks = self._marginal_precisions(entries, missing, marginals.inverses)
                shifts, log_dets = _solved(blocks, slopes[..., entries])
                gains = np.vecdot(shifts, slopes[..., entries])
                costs = marginals.costs[..., None] - gains + log_dets
                shares = np.exp((costs.min(axis=0) - costs).clip(-100) / 2)
                shares /= shares.sum(axis=0)
                place = rows[:, None, None], entries
                expected[place] = np.einsum(
                    "kns,knsb->nsb", shares, completed[..., entries] - shifts
                )
                left = np.einsum("kns,kns->ns", shares, marginals.distances[..., None] - gains)
                is_read = ~np.isnan(windows[place]).all(axis=2)
                falls[place] = (is_read * (distances[:, None] - left).clip(0))[..., None]
        return expected, falls

    def _marginals(self, windows: np.ndarray, missing: np.ndarray) -> _Marginals:
        each = np.arange(len(windows))[:, None]
        if missing.size:
            windows = np.where(np.isnan(windows), 0.0, windows)
        deviations = windows - self.means[:, None]
        slopes = deviations @ self.precisions
        distances, costs = np.vecdot(deviations, slopes), self.costs[:, None]
        inverses = self.precisions[:, missing[:, :, None], missing[:, None, :]]
        fills = slopes = slopes[:, each, missing]
        if missing.size:
            costs = costs + np.linalg.slogdet(inverses)[1]
            inverses = np.linalg.inv(inverses)
            fills = -np.matvec(inverses, slopes)
            distances = np.maximum(distances + np.vecdot(fills, slopes), 0.0)
        return _Marginals(distances, distances + costs, fills, inverses)

    def _marginal_precisions(
        self, entries: np.ndarray, missing: np.ndarray, inverses: np.ndarray
    ) -> np.ndarray:
        """Each sensor's block of P - P_.M inv(P_MM) P_M., with 1 for its own missing entries."""
        blocks = self.precisions[:, None, entries[:, :, None], entries[:, None, :]]
        if not missing.size:
            return blocks
        pairs = entries[None, :, :, None], missing[:, None, None, :]
        links, is_read = self.precisions[:, *pairs], np.not_equal(*pairs).all(axis=-1)
        blocks = blocks - links @ inverses[:, :, None] @ links.mT
        both_read = is_read[..., :, None] & is_read[..., None, :]
        return np.where(both_read, blocks, np.eye(entries.shape[1]))


def _solved(blocks: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """inv(block) @ slope, and log det(block)."""
    if blocks.shape[-1] == 1:  # many times faster
        return slopes / blocks[..., 0], np.log(blocks[..., 0, 0])
    return np.matvec(np.linalg.inv(blocks), slopes), np.linalg.slogdet(blocks)[1]


def groups_of(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each label that occurs, with its positions."""
    order, start = labels.astype(np.int16).argsort(kind="stable"), 0
    for label, stop in enumerate(np.bincount(labels).cumsum().tolist()):
        if stop > start:
            yield label, order[start:stop]
        start = stop


def _by_gaps(
    windows: np.ndarray, row_values: int, gap_values: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of row numbers, each with the entries that its windows lack: equally many in each.

    If all lack the same entries, those are one row. A window takes up `row_values` values, and
    one with gaps of its own `gap_values` more for each gap.
    """
    is_missing = np.isnan(windows)
    if len(windows) == 1:
        yield np.zeros(1, dtype=int), is_missing.nonzero()[1][None]
        return
    groups, rare = [np.arange(len(windows))], np.empty(0, dtype=int)
    if is_missing.any():
        packed = np.packbits(is_missing, axis=1)
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
        _, patterns, counts = np.unique(keys, return_inverse=True, return_counts=True)
        groups = [np.flatnonzero(patterns == x) for x in np.flatnonzero(counts >= _COMMON_PATTERN)]
        rare = np.flatnonzero(counts[patterns] < _COMMON_PATTERN)
    for rows in filter(len, groups):
        missing = np.flatnonzero(is_missing[rows[0]])[None]
        for span in even_spans(len(rows), max(_BLOCK_VALUES // row_values, 64)):
            yield rows[span], missing
    n_gaps = is_missing[rare].sum(axis=1)
    for count in np.unique(n_gaps).tolist():
        rows = rare[n_gaps == count]
        size = row_values + count * max(gap_values, count)
        for span in even_spans(len(rows), max(4 * _BLOCK_VALUES // size, 1)):
            yield rows[span], is_missing[rows[span]].nonzero()[1].reshape(len(rows[span]), count)
