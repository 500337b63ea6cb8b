"""A mixture of Gaussians, a mode each, for windows of which any entries may be missing.

With d = window - mean and P a mode's precision, the squared distance is d'Pd and its slope is
g = Pd. Leaving out the entries M takes g_M' inv(P_MM) g_M from the distance and adds
log det P_MM to the cost, and their expected values are those of the window less inv(P_MM) g_M.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernspace.core.caching import cached
from kernspace.core.splits import even_spans
from kernspace.monitoring.screening import ModeScreen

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
        # Inverting the triangular factors takes a third of the time of inverting the matrices.
        factors = np.linalg.cholesky(covariances)
        inverses = np.array([lapack.dtrtri(factor.T)[0] for factor in factors])
        log_dets = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        return cls(means, inverses @ inverses.mT, log_dets - 2 * np.log(weights))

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
        has_gaps = np.isnan(windows @ np.ones(windows.shape[1]))
        modes, distances = np.zeros(len(windows), dtype=int), np.empty(len(windows))
        is_sure = ~has_gaps
        if len(rows := np.flatnonzero(is_sure)):
            whole = windows[rows] if has_gaps.any() else windows
            if len(self.means) > 1:
                modes[rows], is_sure[rows] = self._screen(whole)
            order, deviations, slopes = self._by_mode(whole, modes[rows])
            distances[rows[order]] = np.vecdot(deviations, slopes)
        completed, rest = windows.copy(), np.flatnonzero(~is_sure)
        size = max(_BLOCK_VALUES // self.means.size, 64)
        for rows in (rest[start : start + size] for start in range(0, len(rest), size)):
            modes[rows], distances[rows], completed[rows] = self._match_by_all_modes(windows[rows])
        return ModeMatch(modes, distances, completed)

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

    @cached
    def _screen(self) -> ModeScreen:
        return ModeScreen(self.means, self.precisions, self.costs)

    def slopes(self, match: ModeMatch) -> np.ndarray:
        """g for each window in its mode. It is 0 for a missing entry."""
        order, _, slopes = self._by_mode(match.completed, match.modes)
        unsorted = np.empty(slopes.shape)
        unsorted[order] = slopes
        return unsorted

    def _by_mode(
        self, windows: np.ndarray, modes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The order that sorts the windows by mode, and their d and g in that order."""
        order, spans = sorted_by(modes)
        deviations, slopes = windows.take(order, axis=0), self.means.take(modes[order], axis=0)
        deviations -= slopes
        for mode, span in spans:
            np.dot(deviations[span], self.precisions[mode], out=slopes[span])
        return order, deviations, slopes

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


def sorted_by(labels: np.ndarray) -> tuple[np.ndarray, list[tuple[int, slice]]]:
    """The order that sorts the labels, and each label that occurs with its span in that order."""
    bounds = pairwise([0, *np.bincount(labels).cumsum().tolist()])
    spans = [(label, slice(a, b)) for label, (a, b) in enumerate(bounds) if a < b]
    return labels.astype(np.int16).argsort(kind="stable"), spans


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
