"""Choosing the noise level, kernel width and blend of a table's denoiser from examples."""

import numpy as np

from kernspace.core.notices import warn
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Scaler, Spread
from kernspace.core.splits import random_split
from kernspace.core.threads import serial_blas
from kernspace.denoising.noise_trials import CleanerSearch, Examples
from kernspace.denoising.outliers import Screened, screened
from kernspace.denoising.repair import Repairer
from kernspace.exceptions import NoiseEstimateWarning


@serial_blas
def fit_repairer(
    sample: np.ndarray,
    noise: np.ndarray | None,
    recipe: KernelRecipe,
    n_landmarks: int | None,
    seed: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Scaler, Repairer]:
    """The scaling that makes the noise equal in all columns, and the repairer of scaled rows."""
    scaler = _whitening(sample, noise, recipe.standardize)
    if recipe.kernel == "linear":  # the subspace is uncentred, so it would follow an offset
        scaler = Scaler(np.nanmedian(sample, axis=0), scaler.scale)
    versions = screened(scaler(sample))
    sample = versions.typical
    n_held_out = min(len(sample) // 5, max(2**16 // sample.shape[1], 64), 1000)
    training, held_out = (sample[x] for x in random_split(len(sample), n_held_out, rng))
    return scaler, _tuned(
        Examples.of(training, held_out, seed),
        CleanerSearch(training, recipe, n_landmarks, seed, n_jobs),
        None if noise is None else float(noise.mean()),
        versions,
    )


def _whitening(sample: np.ndarray, noise: np.ndarray | None, standardize: bool) -> Scaler:
    """A scaling under which the noise has the same size in every column."""
    if noise is not None:
        return Scaler(np.zeros(len(noise)), noise / noise.mean()) if np.ptp(noise) else Scaler()
    if not standardize:
        return Scaler()
    # Without the extremes, so that an impulse does not set its column's scale.
    inner = np.clip(sample, *np.nanquantile(sample, [0.02, 0.98], axis=0))
    columns = np.where(np.nanmax(inner, axis=0) > np.nanmin(inner, axis=0), inner, sample)
    filled = np.where(np.isnan(columns), np.nanmedian(columns, axis=0), columns)
    return Scaler.standardizing(Spread.of(filled))


def _tuned(
    examples: Examples, search: CleanerSearch, given: float | None, versions: Screened
) -> Repairer:
    spread = examples.linear.spread or given or 1.0
    own, is_known = examples.shown_noise(), given is not None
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
        noise = own = min(own, examples.harmless_noise())
    examples, probe = examples.with_noise(own), max(noise, spread / 2)
    lowest = max(noise, spread / 64)
    choice = search.best(examples, [lowest] if is_known else sorted({lowest, probe}))
    cleaner = examples.untried(search.subspace(choice.sharpness, choice.n_landmarks), choice.power)
    ladder = [x for x in spread * 2.0 ** np.arange(-5, 2) if x > 1.3 * own]
    levels = {lowest, *(x for x in ladder if abs(np.log(x / lowest)) > 0.25)}
    cleaner = examples.calibrated(cleaner, list(levels))
    return Repairer.of(cleaner, noise, is_known, probe, examples, versions)
