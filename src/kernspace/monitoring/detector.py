"""What judges a window: T2 from the nearest mode, and SPE from a kernel PCA."""

from dataclasses import dataclass, replace

import numpy as np

from kernspace.core.caching import cached
from kernspace.core.groups import members
from kernspace.monitoring.kernel_error import KernelError
from kernspace.monitoring.mixture import ModeMatch, ModeMixture
from kernspace.monitoring.plan import MonitorPlan

_FARTHEST = 1e6  # standardised values are clipped here, so that sums of squares keep some digits
_FARTHEST_MODE = 1e3
_REMEMBERED_REACH = 20.0  # standard deviations
REMEMBERED_LIMITS = 100.0
"""Smoothing remembers a row as at most this many limits, so that a wild one soon clears."""


@dataclass(frozen=True, eq=False)
class Detector:
    """Statistics, limits and levels are pairs: T2, then SPE."""

    sources: np.ndarray
    """The user's column behind each column of a row. A category has a column for each level."""
    centre: np.ndarray
    scale: np.ndarray
    """`mixture` describes (window - centre) / scale."""
    mixture: ModeMixture
    kernel_errors: tuple[KernelError, ...]
    """One from `fit`, and one from each `accept`."""
    kernel_of_mode: np.ndarray
    limits: np.ndarray
    levels: np.ndarray
    """The means in normal operation, with values past the limits counted as at them."""
    usual_terms: np.ndarray
    """Each column's mean term of the distance, in normal operation."""
    spike_noise: np.ndarray
    """For each column, in its own units: the variance that would make its usual spikes ordinary."""
    rounding: np.ndarray | None = None
    """The variance that `with_rounding` has added to each entry."""

    @property
    def n_columns(self) -> int:
        return len(self.sources)

    @cached
    def entry_sources(self) -> np.ndarray:
        """The user's column behind each entry of a window."""
        return np.resize(self.sources, len(self.centre))

    @cached
    def sensor_entries(self) -> list[np.ndarray]:
        """The entries of each sensor as a row, in one array for each number of entries."""
        entries = [np.flatnonzero(self.entry_sources == x) for x in np.unique(self.sources)]
        sizes = sorted({len(x) for x in entries})
        return [np.array([x for x in entries if len(x) == size]) for size in sizes]

    @cached
    def remembered_range(self) -> np.ndarray:
        """(2, columns): the readings that the smoothed past takes as they are."""
        lowest, highest = self.mixture.means.min(axis=0), self.mixture.means.max(axis=0)
        return self.latest_rows(np.array([lowest - _REMEMBERED_REACH, highest + _REMEMBERED_REACH]))

    @cached
    def coarseness(self) -> np.ndarray | None:
        """The steps of `with_rounding`, in standard deviations."""
        return None if self.rounding is None else np.sqrt(12 * self.rounding[: self.n_columns])

    @cached
    def for_blame(self) -> "Detector":
        """A spike still alarms, but a sensor that is known for spikes is less of a suspect."""
        if not self.spike_noise.any():
            return self
        noise = np.resize(self.spike_noise, len(self.scale)) / self.scale**2
        return replace(self, mixture=self.mixture.widened(noise))

    def standardized(self, windows: np.ndarray) -> np.ndarray:
        values = (windows - self.centre) / self.scale
        return np.minimum(np.maximum(values, -_FARTHEST, out=values), _FARTHEST, out=values)

    def latest_rows(self, values: np.ndarray) -> np.ndarray:
        """The last row of each standardised window, in the sensors' units."""
        return (values * self.scale + self.centre)[:, -self.n_columns :]

    def match(self, windows: np.ndarray) -> ModeMatch:
        return self.mixture.match(self.standardized(windows))

    def statistics(self, windows: np.ndarray) -> np.ndarray:
        """(windows, 2), before any smoothing."""
        modes, distances, completed = match = self.match(windows)
        if self.rounding is not None:  # the kernel PCA gets the likeliest values before rounding
            completed = completed - self.rounding * self.mixture.slopes(match)
        completed = completed * self.scale + self.centre
        statistics, limit = np.empty((len(windows), 2)), self.limits[1]
        statistics[:, 0] = distances
        if len(self.kernel_errors) == 1:
            statistics[:, 1] = self.kernel_errors[0].with_gaps(windows, completed, limit)
            return statistics
        for kernel, rows in members(self.kernel_of_mode[modes]):
            error = self.kernel_errors[kernel]
            statistics[rows, 1] = error.with_gaps(windows[rows], completed[rows], limit)
        return statistics

    def smoothed(
        self, statistics: np.ndarray, memory: np.ndarray | None, plan: MonitorPlan
    ) -> tuple[np.ndarray, np.ndarray]:
        """The smoothed statistics, and the memory after each row. None starts a run."""
        if not plan.smoothing:
            return statistics, self.levels[None].repeat(len(statistics), axis=0)
        most = REMEMBERED_LIMITS / (1 - plan.smoothing) * self.limits
        remembered = np.where(np.isnan(statistics), self.levels, np.minimum(statistics, most))
        memories = plan.smoothed(remembered, self.levels if memory is None else memory)
        return memories + (1 - plan.smoothing) * (statistics - remembered), memories

    def with_rounding(self, steps: np.ndarray) -> "Detector":
        """For readings that were rounded to these steps, which adds a variance of step^2 / 12."""
        if not np.count_nonzero(steps):
            return self
        if (key := steps.tobytes()) not in self._latest_rounded:
            noise = (np.resize(steps, len(self.scale)) / self.scale) ** 2 / 12
            self._latest_rounded.clear()
            rounded = replace(self, mixture=self.mixture.widened(noise), rounding=noise)
            self._latest_rounded[key] = rounded
            return rounded
        return self._latest_rounded.get(key) or self.with_rounding(steps)

    @cached
    def _latest_rounded(self) -> dict[bytes, "Detector"]:
        return {}

    def moved(self, offset: np.ndarray) -> "Detector":
        """For a process that has drifted by `offset`, in the units of the windows."""
        kernel_errors = tuple(x.moved(offset) for x in self.kernel_errors)
        return replace(self, centre=self.centre + offset, kernel_errors=kernel_errors)

    def joined(self, other: "Detector") -> "Detector":
        """With the modes of `other` too, scaled so that their limits become these limits."""
        t2_factor, spe_factor = self.limits / other.limits
        scale = np.maximum(self.scale, np.abs(other.centre - self.centre) / _FARTHEST_MODE)
        own = self._modes_in(self.centre, scale, 1.0)
        added = other._modes_in(self.centre, scale, t2_factor)
        mixture = ModeMixture(*(np.concatenate(pair) for pair in zip(own, added, strict=True)))
        scaled = (replace(x, factor=x.factor * spe_factor) for x in other.kernel_errors)
        return replace(
            self,
            scale=scale,
            mixture=mixture,
            usual_terms=np.maximum(self.usual_terms, other.usual_terms),
            spike_noise=np.maximum(self.spike_noise, other.spike_noise),
            kernel_errors=(*self.kernel_errors, *scaled),
            kernel_of_mode=np.append(
                self.kernel_of_mode, other.kernel_of_mode + len(self.kernel_errors)
            ),
        )

    def _modes_in(
        self, centre: np.ndarray, scale: np.ndarray, factor: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means, precisions and costs for other units, with distances times `factor`."""
        stretch, mixture = self.scale / scale, self.mixture
        means = mixture.means * stretch + (self.centre - centre) / scale
        precisions = factor * mixture.precisions / np.outer(stretch, stretch)
        return means, precisions, mixture.costs + np.log(stretch**2 / factor).sum()
