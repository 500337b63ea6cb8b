"""A run of any length, summed up in bounded memory: its alarm episodes, gaps and outline."""

from dataclasses import dataclass

import numpy as np

from kernspace.monitoring.detector import shares_of
from kernspace.monitoring.frozen import streaks

_LONGEST_PAUSE = 10  # rows without an alarm that an episode may hold
SILENT_ROWS = 5  # on end without a reading, after which a sensor counts as dead


@dataclass
class Episode:
    """Alarms that follow each other closely. Rows count from 0."""

    first: int
    last: int
    n_alarms: int
    peak: float
    """The highest statistic, as a multiple of its limit."""
    evidence: np.ndarray

    @property
    def blame(self) -> np.ndarray:
        """Each sensor's share. The k-th alarm weighs 1 / k, since causes show before effects."""
        return shares_of(self.evidence[None])[0]


class EpisodeLog:
    """Episodes of a run that arrives in batches. Past `most`, the shortest are let go."""

    def __init__(self, most: int = 100) -> None:
        self.most = most
        self.episodes: list[Episode] = []
        self.n_episodes = self.n_rows = self.n_alarms = 0

    def add(self, ratios: np.ndarray, contributions: np.ndarray) -> None:
        """`ratios` has each row's larger statistic, as a multiple of its limit."""
        alarms = np.flatnonzero(ratios > 1)
        breaks = np.flatnonzero(np.diff(alarms) > _LONGEST_PAUSE + 1) + 1
        for rows in np.split(alarms, breaks) if len(alarms) else ():
            episode = self._episode_at(self.n_rows + int(rows[0]), contributions.shape[1])
            weights = 1 / (episode.n_alarms + 1 + np.arange(len(rows)))
            episode.evidence += weights @ shares_of(contributions[rows])
            episode.last = self.n_rows + int(rows[-1])
            episode.n_alarms += len(rows)
            episode.peak = max(episode.peak, float(ratios[rows].max()))
        self.n_rows += len(ratios)
        self.n_alarms += len(alarms)
        if len(self.episodes) > self.most:
            *closed, latest = self.episodes
            longest = sorted(closed, key=lambda x: (-x.n_alarms, -x.peak))[: self.most - 1]
            self.episodes = [*sorted(longest, key=lambda x: x.first), latest]

    def _episode_at(self, row: int, n_sensors: int) -> Episode:
        if not self.episodes or row - self.episodes[-1].last > _LONGEST_PAUSE + 1:
            self.episodes.append(Episode(row, row, 0, 0.0, np.zeros(n_sensors)))
            self.n_episodes += 1
        return self.episodes[-1]


class GapLog:
    """The readings that a run has lacked, and so the rows that it could not judge."""

    def __init__(self, n_sensors: int) -> None:
        self.n_rows = 0
        self.counts = np.zeros(n_sensors, dtype=int)
        self._silence = np.zeros(n_sensors, dtype=int)

    @property
    def is_dead(self) -> np.ndarray:
        return self._silence >= SILENT_ROWS

    def add(self, is_missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which sensors died within these rows, and which have come back."""
        was_dead, silence = self.is_dead, streaks(is_missing, self._silence)
        self.n_rows += int(is_missing.any(axis=1).sum())
        self.counts += is_missing.sum(axis=0)
        self._silence = silence[-1].copy()
        died = (silence == SILENT_ROWS).any(axis=0)
        return died, (was_dead | died) & ~self.is_dead


class Outline:
    """Series of any length, as the lowest and highest value in each of at most `most` bins."""

    def __init__(self, n_series: int, most: int = 1000) -> None:
        self.most, self.bin_rows, self.n_rows = most, 1, 0
        self._lows = np.full((most, n_series), np.nan)
        self._highs = self._lows.copy()

    def add(self, values: np.ndarray) -> None:
        if not len(values):
            return
        while self.n_rows + len(values) > self.most * self.bin_rows:
            self._halve()
        bins = (self.n_rows + np.arange(len(values))) // self.bin_rows
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        for extremes, extreme in ((self._lows, np.fmin), (self._highs, np.fmax)):
            touched = bins[starts]
            extremes[touched] = extreme(extremes[touched], extreme.reduceat(values, starts))
        self.n_rows += len(values)

    def bins(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each bin's first row, lowest values and highest values."""
        firsts = np.arange(0, self.n_rows, self.bin_rows)
        return firsts, self._lows[: len(firsts)], self._highs[: len(firsts)]

    def _halve(self) -> None:
        for extremes, extreme in ((self._lows, np.fmin), (self._highs, np.fmax)):
            merged = extreme.reduceat(extremes, np.arange(0, self.most, 2))
            extremes[:] = np.nan
            extremes[: len(merged)] = merged
        self.bin_rows *= 2
