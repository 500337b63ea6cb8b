"""Cleaning rows that may have gaps, impulses, or more noise than the examples."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernspace.core.arrays import at_least
from kernspace.denoising.cleaner import Cleaner, within_noise
from kernspace.denoising.impulses import Cells, ImpulseLimits, ImpulseRule
from kernspace.denoising.noise_level import codes_of

_STEPS = 16
_TRIED_ROWS = 128
_WIDE, _JUDGED_VALUES = 128, 2**17  # a wide table shows its errors in fewer of its rows
_HARMLESS_MOVE = 0.25  # of a typical column's standard deviation
_CENTRAL = 3.0  # standard deviations
_MANY_COLUMNS = 16  # from which the quietest directions bound a row's noise
_NOISIER = 1.2  # times the examples' noise: beyond it, what they taught about gaps does not hold


class Restored(NamedTuple):
    rows: np.ndarray
    is_impulse: np.ndarray


@dataclass(frozen=True, eq=False)
class Restorer:
    cleaner: Cleaner
    rule: ImpulseRule
    noise: float
    """The standard deviation to expect."""
    is_known: bool
    """Otherwise a row that shows more than `usual_noise` is cleaned for more."""
    probe: float
    """A level of noise so high that a cleaned row follows no single cell."""
    codes: np.ndarray
    """The values of the columns that have only a few. Noise would not land on one exactly."""
    example_noise: float
    usual_noise: float = 0.0
    """The most noise that an ordinary example shows."""

    @classmethod
    def of(
        cls,
        cleaner: Cleaner,
        noise: float,
        is_known: bool,
        probe: float,
        example_noise: float,
        examples: np.ndarray,
        completed: np.ndarray,
        limits: ImpulseLimits,
    ) -> "Restorer":
        """`examples` have NaN for their gaps and impulses, and `completed` has both filled in."""
        if examples.shape[1] > _WIDE:
            examples, completed = (
                x[:: max(x.size // _JUDGED_VALUES, 1)] for x in (examples, completed)
            )
        present = ~np.isnan(examples)
        guess, _ = _predicted(cleaner, completed, probe)
        widths = at_least(np.ptp(completed, axis=0), 4 * probe)
        cells = Cells.of(examples, guess, present, cleaner.bounds)
        rule = ImpulseRule.of(cells, limits, widths)
        raw = cls(cleaner, rule, noise, is_known, probe, codes_of(completed), example_noise)
        shown = raw._shown_noise(completed, guess, present)
        # An unusual row looks noisy. No example that would suffer by it may be taken for noisy.
        noisiest = np.argsort(-shown)[:_TRIED_ROWS]
        moves = cleaner(completed[noisiest], shown[noisiest]) - completed[noisiest]
        harmless = max(_HARMLESS_MOVE * np.median(completed.std(axis=0)), 2 * noise)
        is_harmed = np.mean(moves**2, axis=1) > harmless**2
        usual = shown[noisiest][is_harmed].max(initial=min(np.quantile(shown, 0.99), 3 * noise))
        return replace(raw, usual_noise=float(usual))

    def __call__(self, rows: np.ndarray, filled: np.ndarray | None = None) -> Restored:
        """NaN marks a gap. `filled` has the gaps as they would be in a row like the examples."""
        present = ~np.isnan(rows)
        rows = np.where(present, rows, self.cleaner.linear.mean if filled is None else filled)
        guess, is_extreme = _predicted(self.cleaner, rows, self.probe)
        chances, is_burst = self._chances(rows, guess, present)
        is_code = (rows[:, None] == self.codes).any(axis=1) & present & ~is_burst[:, None]
        # A row that is mostly out of range is of another kind, and nothing predicts its cells.
        is_foreign = 2 * np.sum(self._without_huge(rows) != rows, axis=1) >= rows.shape[1]
        is_burst &= ~is_foreign
        trust = present * np.where(is_foreign[:, None] | is_code, 1.0, 1 - chances)
        noise = np.where(is_foreign, self.noise, self._noise(rows, guess, trust))

        is_unfilled = (filled is None) | (noise > _NOISIER * self.example_noise)
        damaged = (trust < present).any(axis=1) | (is_unfilled & ~present.all(axis=1))
        if damaged.any():
            parts = (x[damaged] for x in (rows, guess, present, trust, is_burst))
            rows[damaged], trust[damaged], noise[damaged] = self._mended(*parts)
        if (redo := damaged | (noise != self.probe) | is_extreme).any():
            guess[redo] = self.cleaner(rows[redo], noise[redo])
        moves = within_noise(np.where(is_code, 0.0, guess - rows), noise)
        return Restored(rows + moves, present & (trust < 0.5))

    def _chances(
        self,
        rows: np.ndarray,
        guess: np.ndarray,
        present: np.ndarray,
        is_burst: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        extra = np.sqrt(max(min(self.noise, self.probe / 2) ** 2 - self.example_noise**2, 0.0))
        return self.rule.chances(
            Cells.of(rows, guess, present, self.cleaner.bounds), extra, is_burst
        )

    def _without_huge(self, rows: np.ndarray) -> np.ndarray:
        """With the mean in place of each huge value, which would spoil its row's prediction."""
        mean = self.cleaner.linear.mean
        return np.where(np.abs(rows - mean) > self.rule.widths + 2 * self.probe, mean, rows)

    def _mended(
        self,
        rows: np.ndarray,
        guess: np.ndarray,
        present: np.ndarray,
        trust: np.ndarray,
        is_burst: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Swap each cell for the guess as far as it is not trusted, and guess again.

        The first guesses are linear, and so cannot settle on the wrong part of a curve. The next
        assume heavy noise, so they move fast; the last add detail.
        Returns the mended rows, the trust in each cell, and the noise that is left in each row.
        """

        def judged(guess: np.ndarray) -> np.ndarray:
            """A burst spoils the first guess, so its cells are judged again as that improves."""
            if not is_burst.any():
                return trust
            chances = self._chances(rows, guess, present, is_burst)[0]
            return np.where(is_burst[:, None], present * (1 - chances), trust)

        def mixed(guess: np.ndarray, trust: np.ndarray) -> np.ndarray:
            return trust * rows + (1 - trust) * guess

        for level in np.geomspace(self.probe, max(self.noise, self.probe / 8), _STEPS):
            linear = self.cleaner.linear.estimate(self._without_huge(mixed(guess, trust)), level)
            guess = self.cleaner.bounds(linear)
            trust = judged(guess)
        for step in range(_STEPS):
            if step <= _STEPS // 2:
                trust = judged(guess)
                noise = self._noise(rows, guess, trust)
                if self.is_known:  # what was given may have counted the impulses in
                    shown = self._shown_noise(rows, guess, trust)
                    noise = np.where(is_burst, np.minimum(noise, shown), noise)
            level = self.probe * 0.75 ** max(step - _STEPS // 2, 0)
            guess = self.cleaner(self._without_huge(mixed(guess, trust)), at_least(noise, level))
        return mixed(guess, trust), trust, noise

    def _noise(self, rows: np.ndarray, guess: np.ndarray, trust: np.ndarray) -> np.ndarray:
        if self.is_known:
            return np.full(len(rows), self.noise)
        shown = self._shown_noise(rows, guess, trust)
        believed = np.sqrt(self.noise**2 + 3 * at_least(shown**2 - self.usual_noise**2, 0.0))
        return at_least(np.minimum(shown, believed).clip(max=self.cleaner.levels[-1]), self.noise)

    def _shown_noise(self, rows: np.ndarray, guess: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """The lesser of two bounds: what the guess leaves, and what lies in quiet directions."""
        residuals = trust * (rows - guess)
        count, size = at_least(trust.sum(axis=1), 1.0), rows.shape[1]
        left = 2 * np.vecdot(residuals, rows - guess) / count
        if size < _MANY_COLUMNS:
            return np.sqrt(left)
        quiet = self.cleaner.linear.quiet_variances(guess + residuals) * size / count
        return np.sqrt(np.minimum(left, quiet))


def _predicted(cleaner: Cleaner, rows: np.ndarray, probe: float) -> tuple[np.ndarray, np.ndarray]:
    """What each row predicts of its cells, and which rows have extreme ones.

    The prediction must not follow an impulse, so extremes are clipped and the worst is left out.
    """
    linear = cleaner.linear
    reach = _CENTRAL * np.sqrt(at_least(linear.axes**2 @ linear.variances, linear.spread**2 / 4))
    central = np.clip(rows, linear.mean - reach, linear.mean + reach)
    guess, is_extreme = cleaner(central, probe), (central != rows).any(axis=1)
    if len(some := np.flatnonzero(is_extreme)):
        worst = some, (np.abs(rows - guess) * (central != rows))[some].argmax(axis=1)
        for _ in range(2):
            central[worst] = guess[worst]
            guess[some] = cleaner(central[some], probe)
    return guess, is_extreme
