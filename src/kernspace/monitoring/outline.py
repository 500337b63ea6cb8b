"""A chart's worth of a long run, in bounded memory."""

from collections.abc import Sequence

import numpy as np


class Outline:
    """Series of any length, as the lowest and highest value in each of at most `most` bins."""

    def __init__(self, n_series: int, most: int = 1000) -> None:
        self.most, self.bin_rows, self.n_rows = most, 1, 0
        self._lows = np.full((most, n_series), np.nan)
        self._highs = self._lows.copy()
        self.labels: list[str] = []
        """Of each bin's first row, if rows come with labels."""

    def add(self, values: np.ndarray, labels: Sequence[str] | None = None) -> None:
        if not len(values):
            return
        while self.n_rows + len(values) > self.most * self.bin_rows:
            self._halve()
        bins = (self.n_rows + np.arange(len(values))) // self.bin_rows
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        for extremes, extreme in ((self._lows, np.fmin), (self._highs, np.fmax)):
            touched = bins[starts]
            extremes[touched] = extreme(extremes[touched], extreme.reduceat(values, starts))
        if labels is not None:
            firsts = range(-self.n_rows % self.bin_rows, len(values), self.bin_rows)
            self.labels += [labels[row] for row in firsts]
        self.n_rows += len(values)

    def bins(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each bin's first row, lowest values and highest values."""
        firsts = np.arange(0, self.n_rows, self.bin_rows)
        return firsts, self._lows[: len(firsts)], self._highs[: len(firsts)]

    def keep(self, series: Sequence[int]) -> None:
        """Drop all other series."""
        self._lows, self._highs = self._lows[:, series], self._highs[:, series]

    def _halve(self) -> None:
        for extremes, extreme in ((self._lows, np.fmin), (self._highs, np.fmax)):
            merged = extreme.reduceat(extremes, np.arange(0, self.most, 2))
            extremes[:] = np.nan
            extremes[: len(merged)] = merged
        self.bin_rows, self.labels = 2 * self.bin_rows, self.labels[::2]
