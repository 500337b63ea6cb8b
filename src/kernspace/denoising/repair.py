"""Rows with missing entries, impulses, or noise of unknown size."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr

from kernspace.core.arrays import at_least, squared_norms
from kernspace.denoising.cleaner import Cleaner, within_noise
from kernspace.denoising.noise_trials import Examples, codes_of
from kernspace.denoising.outliers import Screened

_STEPS = 16
_MIXTURE_STEPS = 4
_PRIOR_ENTRIES = 4  # how many entries' worth of say the expected noise has in a row's own
_CONVINCING = 4.0  # the log likelihood ratio at which a row has impulses
_JUDGED_VALUES, _MOST_OUTLIERS = 2**17, 1024
_LIKENESS = 0.5  # the most squared distance from an odd example, over that from the guess


class Diagnosis(NamedTuple):
    guess: np.ndarray
    """The rows as cleaned at the probe."""
    has_impulses: np.ndarray
    noise: np.ndarray


@dataclass(frozen=True, eq=False)
class Repairer:
    cleaner: Cleaner
    noise: float
    """The standard deviation to expect."""
    is_known: bool
    """Otherwise a row that shows more than `noise` is taken at its word."""
    probe: float
    """A level of noise so high that a cleaned row follows no single entry."""
    misfit: np.ndarray
    """Each column's mean squared residual at the probe, on held-out rows."""
    widths: np.ndarray
    """The range over which an impulse in each column is taken to fall."""
    heavy_tailed: np.ndarray
    """The columns whose outliers are their own, and so no sign of noise."""
    codes: np.ndarray
    """The values of the columns that have only a few. Noise would not land on one exactly."""
    outliers: np.ndarray
    """The genuine examples that look damaged. A row like one of them is not."""
    usual_noise: float = 0.0
    """The most noise that an ordinary example shows."""

    @classmethod
    def of(
        cls,
        cleaner: Cleaner,
        noise: float,
        is_known: bool,
        probe: float,
        examples: Examples,
        screened: Screened,
    ) -> "Repairer":
        rows, heavy_tailed = examples.held_out, screened.heavy_tailed
        guess = cleaner(np.where(heavy_tailed, cleaner.linear.mean, rows), probe)
        misfit = at_least(np.mean((rows - guess) ** 2, axis=0), 1e-6 * probe**2)
        widths = at_least(np.ptp(screened.typical, axis=0), 4 * probe)
        codes = codes_of(np.vstack([screened.typical, screened.genuine]))
        raw = cls(cleaner, noise, is_known, probe, misfit, widths, heavy_tailed, codes, rows[:0])
        shown = raw._shown_noise(rows, guess, np.broadcast_to(~heavy_tailed, rows.shape))
        raw = replace(raw, usual_noise=min(float(np.quantile(shown, 0.99)), 3 * noise))
        return replace(raw, outliers=raw._odd_ones(screened.genuine))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The clean rows. NaN marks a missing entry."""
        present = ~np.isnan(rows)
        rows = np.where(present, rows, self.cleaner.linear.mean)
        guess, has_impulses, noise = self._diagnosis(rows, present)
        is_familiar = self._is_like_an_outlier(rows, guess, present)
        has_impulses &= ~is_familiar
        damaged = has_impulses | ~present.all(axis=1)
        if damaged.any():
            rows[damaged], noise[damaged] = self._mended(
                rows[damaged], guess[damaged], present[damaged], has_impulses[damaged]
            )
        noise[is_familiar] = self.noise
        redo = damaged | (noise != self.probe) | (self._calmed(rows) != rows).any(axis=1)
        if redo.any():
            guess[redo] = self.cleaner(rows[redo], noise[redo])
        is_exact = (rows[:, None] == self.codes).any(axis=1) & present & ~has_impulses[:, None]
        return rows + within_noise(np.where(is_exact, 0.0, guess - rows), noise)

    def _diagnosis(self, rows: np.ndarray, present: np.ndarray) -> Diagnosis:
        guess = self.cleaner(self._calmed(rows), self.probe)
        telling = present & ((self._tamed(rows) != rows) | ~self.heavy_tailed)
        has_impulses = self._trust(rows, guess, telling)[1] > _CONVINCING
        return Diagnosis(guess, has_impulses, self._noise(rows, guess, telling))

    def _odd_ones(self, examples: np.ndarray) -> np.ndarray:
        """The examples that would be taken for damaged, among those that fit a plane worst."""
        if not len(examples):
            return examples
        misfits = squared_norms(examples - self.cleaner.linear.estimate(examples, self.probe))
        worst = examples[np.argsort(-misfits)[: max(_JUDGED_VALUES // examples.shape[1], 64)]]
        _, has_impulses, noise = self._diagnosis(worst, np.ones(worst.shape, bool))
        if has_impulses.mean() > 0.9:  # then impulses are the rule in these examples
            return worst[:0]
        return worst[has_impulses | (noise > 1.2 * self.noise)][:_MOST_OUTLIERS]

    def _is_like_an_outlier(
        self, rows: np.ndarray, guess: np.ndarray, present: np.ndarray
    ) -> np.ndarray:
        """Whether an odd example matches a row's present entries far better than its guess does."""
        centred, odd = (x - self.cleaner.linear.mean for x in (rows, self.outliers))
        gaps = squared_norms(centred)[:, None] - 2 * centred @ odd.T + present @ (odd**2).T
        nearest = gaps.min(axis=1, initial=np.inf)
        return nearest < _LIKENESS * squared_norms(present * (rows - guess))

    def _calmed(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self.heavy_tailed, self.cleaner.linear.mean, self._tamed(rows))

    def _tamed(self, rows: np.ndarray) -> np.ndarray:
        """Without huge values, one of which would drag its whole row along."""
        mean = self.cleaner.linear.mean
        return np.where(np.abs(rows - mean) > self.widths + 2 * self.probe, mean, rows)

    def _mended(
        self, rows: np.ndarray, guess: np.ndarray, present: np.ndarray, has_impulses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Swap each entry for the guess as far as it is not trusted, and guess again.

        The first guesses are linear, and so cannot settle on the wrong part of a curve. The next
        assume heavy noise, so they move fast; the last add detail.
        Returns the mended rows and the noise that is left in them.
        """
        trust = present.astype(np.float64)
        for level in np.geomspace(self.probe, max(self.noise, self.probe / 8), _STEPS):
            trust = np.where(has_impulses[:, None], self._trust(rows, guess, present)[0], trust)
            mended = guess + trust * (rows - guess)
            guess = self.cleaner.bounds(self.cleaner.linear.estimate(self._tamed(mended), level))
        for step in range(_STEPS + 1):
            if step <= _STEPS // 2:
                judged = self._trust(rows, guess, present)[0]
                trust = np.where(has_impulses[:, None], judged, trust)
                noise = self._noise(rows, guess, trust * ~self.heavy_tailed)
                if self.is_known:  # what was given may have counted the impulses in
                    shown = self._shown_noise(rows, guess, trust)
                    noise = np.where(has_impulses, np.minimum(noise, shown), noise)
            mended = guess + trust * (rows - guess)
            if step < _STEPS:
                level = self.probe * 0.75 ** max(step - _STEPS // 2, 0)
                guess = self.cleaner(self._tamed(mended), at_least(noise, level))
        return mended, noise

    def _noise(self, rows: np.ndarray, guess: np.ndarray, trust: np.ndarray) -> np.ndarray:
        if self.is_known:
            return np.full(len(rows), self.noise)
        shown = self._shown_noise(rows, guess, trust)
        believed = np.sqrt(self.noise**2 + 3 * at_least(shown**2 - self.usual_noise**2, 0.0))
        return at_least(np.minimum(shown, believed), self.noise)

    def _shown_noise(self, rows: np.ndarray, guess: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """The lesser of two bounds: what the guess leaves, and what lies in quiet directions."""
        residuals = trust * (rows - guess)
        count, size = at_least(trust.sum(axis=1), 1.0), rows.shape[1]
        left = 2 * np.vecdot(residuals, rows - guess) / count
        if size < 16:  # too few quiet directions to tell by
            return np.sqrt(left)
        quiet = self.cleaner.linear.quiet_variances(guess + residuals) * size / count
        return np.sqrt(np.minimum(left, quiet))

    def _trust(
        self, rows: np.ndarray, guess: np.ndarray, present: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's chance of being no impulse, and each row's evidence for impulses.

        A row is a mixture of entries with normal residuals, impulses that pin an entry to an
        extreme (salt and pepper), and impulses with a broad Cauchy law.
        """
        residuals, sides = rows - guess, self._pinned_sides(rows)
        squares, pinned = residuals**2, (sides != 0) & present
        count = at_least(present.sum(axis=1, keepdims=True), 1)
        expected = min(self.noise, self.probe / 2) ** 2

        def log_normal(weights: np.ndarray) -> np.ndarray:
            excess = np.sum(weights * (squares - self.misfit), axis=1, keepdims=True)
            total = weights.sum(axis=1, keepdims=True) + _PRIOR_ENTRIES
            variance = (at_least(excess, 0.0) + _PRIOR_ENTRIES * expected) / total + self.misfit
            logs = -(squares / variance + np.log(2 * np.pi * variance)) / 2
            # A pinned entry says only that the value lies at the extreme or beyond it.
            logs[pinned] = log_ndtr((-sides * residuals / np.sqrt(variance))[pinned])
            return logs

        broad = -np.log(np.pi * self.widths / 2) - np.log1p(4 * squares / self.widths**2)
        law = np.where(pinned, np.log(0.5), broad)
        typical = at_least(np.median(squares, axis=1, keepdims=True), self.misfit.mean())
        trust = present * (squares <= 9 * typical) * 1.0
        for _ in range(_MIXTURE_STEPS):
            salt, other = (
                np.clip(np.sum(kind * (1 - trust), axis=1, keepdims=True) / count, 1e-3, 0.49)
                for kind in (pinned, present & ~pinned)
            )
            normal = np.log1p(-salt - other) + log_normal(trust)
            impulse = np.where(pinned, np.log(salt), np.log(other)) + law
            trust = present * expit(normal - impulse)
        ratios = np.logaddexp(normal, impulse) - log_normal(present)
        return trust, np.sum(ratios * present, axis=1)

    def _pinned_sides(self, rows: np.ndarray) -> np.ndarray:
        """+1 or -1 for an entry at a bound, or tied with others for its row's extreme; else 0."""

        def pinned(extreme: np.ndarray, bound: np.ndarray) -> np.ndarray:
            tied = rows == extreme[:, None]
            return (rows == bound) | (tied & (tied.sum(axis=1, keepdims=True) > 2))

        bounds = self.cleaner.bounds
        return 1.0 * pinned(rows.max(axis=1), bounds.high) - pinned(rows.min(axis=1), bounds.low)
