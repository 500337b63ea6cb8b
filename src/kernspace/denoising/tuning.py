"""Choosing the noise level, kernel width and blend of a table's denoiser from examples."""

from typing import NamedTuple

import numpy as np

from kernspace.core.notices import warn
from kernspace.core.recipe import KernelRecipe
from kernspace.core.splits import random_split
from kernspace.denoising.damage import Restorer
from kernspace.denoising.impulses import ImpulseLimits
from kernspace.denoising.noise_level import credible_noise, harmless_noise, noise_bound
from kernspace.denoising.noise_trials import CleanerSearch, Examples
from kernspace.exceptions import NoiseEstimateWarning


class DenoiserSettings(NamedTuple):
    noise: np.ndarray | None
    """For each numeric column, if it is given."""
    recipe: KernelRecipe
    n_landmarks: int | None
    seed: int
    n_jobs: int | None

    @property
    def only_fills(self) -> bool:
        return self.noise is not None and not self.noise.any()


def fit_restorer(
    sample: np.ndarray,
    completed: np.ndarray,
    limits: ImpulseLimits,
    settings: DenoiserSettings,
    rng: np.random.Generator,
) -> Restorer:
    """From scaled examples: with NaN for their gaps and impulses, and with those filled in."""
    count, size = completed.shape
    n_held_out = min(count // 5, max(2**16 // size, 64), 1000)
    training, held_out = (completed[x] for x in random_split(count, n_held_out, rng))
    examples = Examples.of(training, held_out, settings.seed, n_jobs=settings.n_jobs)
    search = CleanerSearch(training, *settings[1:])
    given = None if settings.noise is None else float(settings.noise.mean())

    spread = examples.linear.spread or given or 1.0
    own, is_known = noise_bound(examples), given is not None
    if given is not None:
        # Examples either have that noise or, if they show clearly less, are clean.
        doubt = 0.07 + 3 / np.sqrt(examples.held_out.size)
        noise, own = given, given if own > (1 - doubt) * given else 0.0
    elif own > 0.7 * spread and not examples.linear.stands_out(spread):
        warn(
            "The columns show no relation to one another, so noise cannot be told from data. "
            "Rows are left as they are, but for gaps and impulses; give `noise` if you know it.",
            NoiseEstimateWarning,
        )
        noise, own, is_known = 0.0, 0.0, True
    else:
        noise = own = credible_noise(completed, min(own, harmless_noise(training)))
    examples, probe = examples.with_noise(own), max(noise, spread / 2)
    lowest = max(noise, spread / 64)
    choice = search.best(examples, [lowest] if is_known else sorted({lowest, probe}))
    cleaner = examples.untried(search.subspace(choice.sharpness, choice.n_landmarks), choice.power)
    ladder = [x for x in spread * 2.0 ** np.arange(-5, 2) if x > 1.3 * own]
    levels = {lowest, *(x for x in ladder if abs(np.log(x / lowest)) > 0.25)}
    cleaner = examples.calibrated(cleaner, list(levels))
    return Restorer.of(cleaner, noise, is_known, probe, own, sample, completed, limits)
