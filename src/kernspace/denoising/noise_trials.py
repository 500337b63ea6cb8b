"""Settling a cleaner by trying it on held-out rows with noise added."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from kernspace.batch.subset import basis_moments
from kernspace.core import progress
from kernspace.core.landmarks import choose_basis
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Spread
from kernspace.core.subspace import Subspace
from kernspace.denoising.cleaner import Cleaner, ValueBounds
from kernspace.denoising.linear_model import LinearModel
from kernspace.rows.in_memory import ArrayRows

_FEWEST_LANDMARKS, _GROWTH, _MOST_LANDMARKS = 64, 4, 1024
_ROWS_PER_LANDMARK = 4  # a mean of several rows sheds their noise
_WORTHWHILE = 0.02  # the share of the error that a larger basis must remove
_TIE = 0.002  # errors this close, in units of the noise's variance, count as equal
_SHARPNESSES = range(-3, 9)  # powers of two, times the gamma of "scale"
_THRESHOLDS = range(-5, 3)  # powers of four, times the noise's share of the variance
_FEWEST_TRIAL_VALUES = 4096


class NoiseTrial(NamedTuple):
    """Noisy rows, and targets whose own noise is independent of theirs."""

    rows: np.ndarray
    targets: np.ndarray
    noise: np.ndarray
    excess: float
    """What the targets' own noise adds to the mean squared error."""
    is_small: bool
    """Whether it can settle only one share, between the pre-image and the linear estimate."""
    n_jobs: int | None

    @classmethod
    def of(cls, examples: "Examples", level: float) -> "NoiseTrial":
        """Raise the held-out rows' own noise to about `level`.

        What is added to a row is taken from its target, in the ratio that leaves the two
        uncorrelated (Pang et al. 2021), so no clean rows are needed.
        """
        rows, own, bounds = examples.held_out, examples.noise, examples.bounds
        added = np.sqrt(max(level**2 - own**2, own**2 / 4))
        rows = np.tile(rows, (-(-_FEWEST_TRIAL_VALUES // rows.size), 1))
        draws = np.random.default_rng(examples.seed).standard_normal(rows.shape)
        carried = own**2 * ((rows > bounds.low) & (rows < bounds.high))  # none, at a bound
        taken = draws * (carried / added)
        noise = np.full(len(rows), np.hypot(own, added))
        excess = float(np.mean(carried + taken**2))
        return cls(
            rows + added * draws, rows - taken, noise, excess, examples.overlap, examples.n_jobs
        )

    def blend(self, cleaner: Cleaner) -> tuple[np.ndarray, float]:
        """The least-squares blend of the cleaner's estimates, and its error in units of noise."""
        pre_images, offsets = cleaner.blend_parts(self.rows, self.noise, self.n_jobs)
        offsets, missing = offsets.reshape(3, -1), (self.targets - pre_images).ravel()
        gram = offsets @ offsets.T
        # With few columns the offsets can be all but parallel; a ridge keeps the shares small.
        ridge = 1e-3 * missing.size * self.noise[0] ** 2 * np.eye(3)
        shares = np.linalg.lstsq(gram + ridge, offsets @ missing)[0]
        if self.is_small:
            shares = np.array([np.clip(offsets[0] @ missing / (gram + ridge)[0, 0], 0, 1), 0, 0])
        blended = cleaner.bounds(pre_images + (shares @ offsets).reshape(pre_images.shape))
        error = np.mean((blended - self.targets) ** 2) - self.excess
        return shares, float(error / self.noise[0] ** 2)


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to learn from and rows to judge by, with their linear model."""

    training: np.ndarray
    held_out: np.ndarray
    linear: LinearModel
    bounds: ValueBounds
    total_variance: float
    seed: int
    overlap: bool
    """Whether the rows are overlapping windows, and so say less than their number suggests."""
    n_jobs: int | None
    noise: float = 0.0
    """That of the examples themselves."""

    @classmethod
    def of(
        cls,
        training: np.ndarray,
        held_out: np.ndarray,
        seed: int,
        overlap: bool = False,
        n_jobs: int | None = None,
    ) -> "Examples":
        linear, bounds = LinearModel.of(training), ValueBounds.of(training)
        return cls(
            training, held_out, linear, bounds, float(linear.variances.sum()), seed, overlap, n_jobs
        )

    def with_noise(self, noise: float) -> "Examples":
        return replace(self, linear=self.linear.without(noise), noise=noise)

    def untried(self, subspace: Subspace, power: int) -> Cleaner:
        """A cleaner with one of the thresholds, and no blends yet."""
        total = self.total_variance or 1.0
        threshold = 4.0**power * subspace.total_variance / total
        return Cleaner(self.linear, self.bounds, subspace, threshold, np.empty(0), np.empty((0, 3)))

    def calibrated(self, cleaner: Cleaner, levels: Sequence[float]) -> Cleaner:
        levels = sorted(levels)
        blends = [NoiseTrial.of(self, level).blend(cleaner)[0] for level in levels]
        return replace(cleaner, levels=np.array(levels), blends=np.array(blends))

    @property
    def first_power(self) -> int:
        """Where the search for a threshold starts: noisy examples give noisy components."""
        return 0 if self.noise else -3

    def error(self, subspace: Subspace, trials: Sequence[NoiseTrial], power: int) -> float:
        return float(np.mean([trial.blend(self.untried(subspace, power))[1] for trial in trials]))

    def best_threshold(
        self, subspace: Subspace, trials: Sequence[NoiseTrial], start: int
    ) -> tuple[int, float]:
        """The power for `untried`, and the error with it."""
        return _downhill(partial(self.error, subspace, trials), start, _THRESHOLDS)


class CleanerSettings(NamedTuple):
    sharpness: int
    n_landmarks: int
    power: int
    error: float


class CleanerSearch:
    """Subspaces of the training rows at any width and size, each worked out once."""

    def __init__(
        self,
        training: np.ndarray,
        recipe: KernelRecipe,
        n_landmarks: int | None,
        seed: int,
        n_jobs: int | None = None,
    ) -> None:
        self.rows, self.spread = ArrayRows(training, n_jobs=n_jobs), Spread.of(training)
        self.recipe, self.seed = replace(recipe, standardize=False, center=False), seed
        affordable = max(len(training) // _ROWS_PER_LANDMARK, min(len(training), 32))
        self.counts = [n_landmarks or min(affordable, _MOST_LANDMARKS)]
        while not n_landmarks and self.counts[0] >= _GROWTH * _FEWEST_LANDMARKS:
            self.counts.insert(0, self.counts[0] // _GROWTH)
        self.sharpnesses = _SHARPNESSES if self.recipe.follows_scale else range(1)
        self.subspace = cache(self._subspace)

    def _subspace(self, sharpness: int, count: int) -> Subspace:
        _, kernel = replace(self.recipe, gamma_factor=2.0**sharpness).settle(self.spread)
        basis = choose_basis(self.rows, kernel, count, np.random.default_rng(self.seed))
        return Subspace.of(basis, basis_moments(self.rows, basis), None, center=False)

    def best(self, examples: Examples, levels: Sequence[float]) -> CleanerSettings:
        """Find the width on a small basis; then grow the basis for as long as that pays."""
        trials = [NoiseTrial.of(examples, level) for level in levels]

        def best_at(count: int, start: CleanerSettings, sharpnesses: range) -> CleanerSettings:
            def error(sharpness: int) -> float:
                advance(1)
                return examples.error(self.subspace(sharpness, count), trials, start.power)

            sharpness, _ = _downhill(error, start.sharpness, sharpnesses)
            subspace = self.subspace(sharpness, count)
            return CleanerSettings(
                sharpness, count, *examples.best_threshold(subspace, trials, start.power)
            )

        with progress.task("Tuning", None) as advance:
            best = best_at(
                self.counts[0], CleanerSettings(0, 0, examples.first_power, 0), self.sharpnesses
            )
            for count in self.counts[1:]:
                # A larger basis can afford a narrower kernel, and has no use for a wider one.
                larger = best_at(count, best, range(best.sharpness, self.sharpnesses.stop))
                if best.error - larger.error <= _WORTHWHILE * abs(larger.error):
                    break
                best = larger
        return best


def _downhill(cost: Callable[[int], float], start: int, steps: range) -> tuple[int, float]:
    """Walk from `start` while the cost falls. Returns where it stops, and the cost there."""
    best, least = start, cost(start)
    for direction in (1, -1):
        while best + direction in steps and (tried := cost(best + direction)) < least - _TIE:
            best, least = best + direction, tried
        if best != start:
            break
    return best, least
