"""All that a table's denoiser learns from its examples."""

from dataclasses import dataclass

import numpy as np

from kernspace.core.arrays import at_least
from kernspace.core.fences import Fences
from kernspace.core.scaling import Scaler, Spread
from kernspace.denoising.cleaner import ValueBounds
from kernspace.denoising.damage import Restored, Restorer
from kernspace.denoising.gaps import GapFiller
from kernspace.denoising.impulses import Cells, ImpulseRule
from kernspace.denoising.linear_model import LinearModel
from kernspace.denoising.tuning import DenoiserSettings, fit_restorer

_NARROW = 64  # a wider table gets a gap filler only if it needs one; the cleaner fills gaps too
_FILLING_STEPS = 4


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

        is_left_out, completed = _screened(numbers, settings)
        sample[:, is_number] = np.where(is_left_out, np.nan, numbers)
        filler = GapFiller.of(sample, sources, rng) if needs_filler else None
        completed = filler(sample)[:, is_number] if filler else completed
        scaler = _whitening(completed, settings)
        restorer = fit_restorer(scaler(numbers), scaler(completed), settings, rng)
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


def _screened(rows: np.ndarray, settings: DenoiserSettings) -> tuple[np.ndarray, np.ndarray]:
    """The cells not to learn from, and the rows with a linear model's predictions in those.

    They are the gaps, and what the rule takes for impulses by that model. It sees no extremes, so
    that impulses cannot teach it to follow them.
    """
    present = ~np.isnan(rows)
    some = rows[:: len(rows) // 1000 + 1] if present.all() else rows
    low, middle, high = np.nanquantile(some, [0.03, 0.5, 0.97], axis=0)
    inner = np.where(present, np.where(high > low, np.clip(rows, low, high), rows), middle)
    scaler = _whitening(inner, settings)
    scaled, inner = scaler(rows), scaler(inner)
    model = LinearModel.of(inner[:: len(rows) // 1000 + 1])
    level = model.spread / 2 or 1.0

    def predicted(trusted: np.ndarray) -> np.ndarray:
        guess = model.estimate(inner, level)
        for _ in range(0 if trusted.all() else _FILLING_STEPS):
            guess = model.estimate(np.where(trusted, inner, guess), level)
        return guess

    guess, trusted = predicted(present), present
    known = np.asarray(np.where(present, scaled, inner))
    cells = Cells.of(known, guess, present, ValueBounds.of(known))
    rule = ImpulseRule.of(cells, at_least(np.ptp(inner, axis=0), 4 * level))
    if rule.is_struck:
        trusted = present & (rule.chances(cells, 0.0)[0] < 0.5)
        guess = predicted(trusted)
    return ~trusted, np.where(trusted, rows, scaler.undo(guess))
