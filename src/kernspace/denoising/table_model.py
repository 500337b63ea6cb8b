"""All that a table's denoiser learns from its examples."""

from dataclasses import dataclass

import numpy as np

from kernspace.core.fences import Fences
from kernspace.core.scaling import Scaler, Spread
from kernspace.denoising.damage import Restored, Restorer
from kernspace.denoising.gaps import GapFiller
from kernspace.denoising.screening import screened
from kernspace.denoising.tuning import DenoiserSettings, fit_restorer

_NARROW = 64  # a wider table gets a gap filler only if it needs one; the cleaner fills gaps too


@dataclass(frozen=True, eq=False)
class TableModel:
    is_number: np.ndarray
    """Which encoded columns are numbers. The others, indicators, have no noise."""
    filler: GapFiller | None
    scaler: Scaler
    """Makes the noise equal in all numeric columns."""
    restorer: Restorer | None
    """Of the scaled numbers. None if only gaps are to change."""

    @classmethod
    def of(
        cls,
        sample: np.ndarray,
        sources: np.ndarray,
        is_number: np.ndarray,
        settings: DenoiserSettings,
        rng: np.random.Generator,
    ) -> "TableModel":
        """`sources` is the user's column behind each encoded one."""
        needs_filler = len(sources) <= _NARROW or np.isnan(sample).any() or not is_number.all()
        sample = sample.copy()
        if not is_number.any():
            return cls(is_number, GapFiller.of(sample, sources, rng), Scaler(), None)
        numbers = sample[:, is_number]
        by_column = settings.recipe.standardize or settings.only_fills
        numbers[Fences.of(numbers, by_column).is_wild(numbers)] = np.nan
        sample[:, is_number] = numbers
        if settings.only_fills:
            return cls(is_number, GapFiller.of(sample, sources, rng), Scaler(), None)

        inner = _without_extremes(numbers)
        scaler = _whitening(inner, settings)
        completed, is_kept, limits = screened(scaler(numbers), scaler(inner))
        completed = np.where(is_kept, numbers, scaler.undo(completed))
        sample[:, is_number] = numbers = np.where(is_kept, numbers, np.nan)
        filler = GapFiller.of(sample, sources, rng) if needs_filler else None
        completed = filler(sample)[:, is_number] if filler else completed
        first, scaler = scaler, _whitening(completed, settings)
        if first.scale is not None:
            limits = limits.scaled(first.scale / scaler.scale)
        restorer = fit_restorer(scaler(numbers), scaler(completed), limits, settings, rng)
        return cls(is_number, filler, scaler, restorer)

    @property
    def row_width(self) -> int:
        """About how many values are held for each row that is being cleaned."""
        n_landmarks = self.restorer.cleaner.subspace.n_landmarks if self.restorer else 0
        return 2 * (n_landmarks + len(self.is_number))

    def __call__(self, rows: np.ndarray) -> Restored:
        """Encoded rows, in which NaN marks a gap."""
        result = np.array(self.filler(rows) if self.filler else rows, dtype=np.float64)
        is_impulse = np.zeros(rows.shape, bool)
        if self.restorer:
            given = rows[:, self.is_number]
            scaled = self.scaler(given)
            filled = self.scaler(result[:, self.is_number]) if self.filler else None
            cleaned, is_impulse[:, self.is_number] = self.restorer(scaled, filled)
            # What was left alone must not come back rounded by the scaling.
            result[:, self.is_number] = np.where(
                cleaned == scaled, given, self.scaler.undo(cleaned)
            )
        return Restored(result, is_impulse)


def _whitening(sample: np.ndarray, settings: DenoiserSettings) -> Scaler:
    """A scaling under which the noise has the same size in every column."""
    noise, scaler = settings.noise, Scaler()
    if noise is not None and np.ptp(noise):
        scaler = Scaler(np.zeros(len(noise)), noise / noise.mean())
    elif noise is None and settings.recipe.standardize:
        scaler = Scaler.standardizing(Spread.of(sample))
    if (
        settings.recipe.kernel == "linear"
    ):  # the subspace is uncentred, so it would follow an offset
        scaler = Scaler(np.median(sample, axis=0), scaler.scale)
    return scaler


def _without_extremes(rows: np.ndarray) -> np.ndarray:
    """With each column's outer 3% clipped, and its median in the gaps."""
    is_gap = np.isnan(rows)
    quantile = np.nanquantile if is_gap.any() else np.quantile
    some = rows if is_gap.any() else rows[:: len(rows) // 1000 + 1]
    low, middle, high = quantile(some, [0.03, 0.5, 0.97], axis=0)
    return np.where(is_gap, middle, np.where(high > low, np.clip(rows, low, high), rows))
