"""Denoising a multichannel signal that changes, one segment after another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from kernspace.core.arrays import Array
from kernspace.core.eigen import leading_eigenpairs
from kernspace.core.lags import lag_windows
from kernspace.core.recipe import KernelRecipe
from kernspace.core.scaling import Spread
from kernspace.core.splits import contiguous_folds, even_spans
from kernspace.denoising.cleaner import ValueBounds, within_noise
from kernspace.denoising.linear_model import LinearModel, noise_floor
from kernspace.denoising.noise_level import codes_of, local_thinness
from kernspace.denoising.noise_trials import CleanerSearch, Examples, NoiseTrial
from kernspace.denoising.overlaps import overlap_averaged, with_margin
from kernspace.denoising.recurrences import refined_sources
from kernspace.streaming.buffer import Stream
from kernspace.streaming.solver import OnlinePlan, OnlineSolver

_WINDOW_VALUES = 320  # sources are taken in groups whose windows are no wider than this
_FLOOR_LAGS, _SHORT_LAGS = 20, 3
_CLEARLY_LESS = 0.8
_FAINTEST_NOISE = 1e-5  # of a channel's spread
_SEARCH_LANDMARKS = 100
# By these factors the noise and the spread may change before it starts afresh.
_NOISE_DRIFT, _SPREAD_DRIFT = 1.3, 2.0
_WORSENING = 0.15  # the rise in held-out error, in units of noise, that calls for a new kernel
_ABRUPT = (1.6, 5.0)  # the changes of roughness and of spread at which a segment is cut


def full_windows(samples: np.ndarray, length: int) -> np.ndarray:
    """Every run of `length` consecutive samples of all channels, as a row."""
    return lag_windows(samples[length - 1 :], length - 1, samples[: length - 1])[0]


def channel_noise(samples: np.ndarray) -> np.ndarray:
    """The standard deviation of each channel's white noise."""

    def floor(channel: np.ndarray, length: int) -> float:
        windows = full_windows(channel[:, None], length)
        # Interleaved, so that both halves hold a part of every stretch of the record.
        return noise_floor(np.concatenate([windows[::2], windows[1::2]]))

    lengths = (min(_FLOOR_LAGS, len(samples) // 5), _SHORT_LAGS)
    steady, rough = (np.array([floor(x, length) for x in samples.T]) for length in lengths)
    # Where most long windows hold a jump, short ones tell better; otherwise they tell worse.
    return np.where(rough < _CLEARLY_LESS * steady, rough, steady)


def shortest_segment(lags: int) -> int:
    return max(10 * lags, 200)


def _are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two stretches have about the same roughness and spread, over most channels."""
    if min(len(one), len(other)) < 2:
        return True

    def sizes(samples: np.ndarray) -> np.ndarray:
        roughness = np.median(np.abs(np.diff(samples, axis=0)), axis=0)
        return np.log(np.stack([roughness, samples.std(axis=0)]) + 1e-300)

    changes = np.minimum(np.abs(sizes(one) - sizes(other)), 3).mean(axis=1)
    return bool((changes < np.log(_ABRUPT)).all())


class CleanedStretch(NamedTuple):
    samples: np.ndarray
    cleaned: np.ndarray
    regime: "_Regime | None"
    """None if the stretch was left as it is."""


def refined(stretches: Iterable[CleanedStretch], lags: int, length: int) -> Iterator[np.ndarray]:
    """The final estimates. Stretches of one regime are refined together, about `length` at once."""

    def joined(run: list[CleanedStretch]) -> np.ndarray:
        samples, cleaned = np.vstack([x.samples for x in run]), np.vstack([x.cleaned for x in run])
        if regime := run[0].regime:
            noisy, pilot = (regime.sources(x) / regime.level for x in (samples, cleaned))
            sources = refined_sources(noisy, pilot, lags) * regime.level
            cleaned[:, regime.noise > 0] = regime.channels(sources)
        return cleaned

    run: list[CleanedStretch] = []
    for stretch in stretches:
        if run and (
            stretch.regime is not run[0].regime or sum(len(x.samples) for x in run) >= length
        ):
            yield joined(run)
            run = []
        run.append(stretch)
    yield joined(run)


class SignalFollower:
    """Cleans consecutive segments, each of which comes with some of its neighbours around it.

    The channels are scaled to equal noise and turned into sources, strongest first. That holds
    until the signal's noise or spread changes.
    """

    def __init__(self, lags: int, noise: np.ndarray | None, plan: OnlinePlan) -> None:
        self.lags, self.given, self.plan = lags, noise, plan
        self.regime: _Regime | None = None
        self.n_without_signal = 0
        """How many samples were left alone because nothing in them stood out as signal."""

    def __call__(self, samples: np.ndarray, own: slice) -> list[CleanedStretch]:
        """`samples[own]`, cleaned. It is cut where it changes abruptly, and so is its context."""
        segment = samples[own]
        start = 0 if _are_alike(samples[: own.start], segment) else own.start
        stop = None if _are_alike(samples[own.stop :], segment) else own.stop
        samples, own = samples[start:stop], slice(own.start - start, own.stop - start)
        half = len(segment) // 2
        if half < shortest_segment(self.lags) or _are_alike(segment[:half], segment[half:]):
            return [self._cleaned(samples, own)]
        halves = slice(own.start, own.start + half), slice(own.start + half, own.stop)
        return [stretch for part in halves for stretch in self(samples, part)]

    def _cleaned(self, samples: np.ndarray, own: slice) -> CleanedStretch:
        result = samples[own].copy()
        deviation = Spread.of(result).deviation
        floors = channel_noise(result) * np.isnan(codes_of(result)[0])  # codes carry no noise
        noise = floors if self.given is None else self.given
        noise = np.where(np.minimum(floors, noise) > _FAINTEST_NOISE * deviation, noise, 0.0)
        if not (noisy := noise > 0).any():
            return CleanedStretch(result, result, None)
        if self.regime is None or not self.regime.holds(noise, deviation):
            self.regime = self._settled(result, noise, deviation)
        regime = self.regime
        sources = regime.sources(samples)
        cleaned = [group(sources[:, columns], own) for columns, group in regime.groups]
        if self.given is None and not any(group.has_signal for _, group in regime.groups):
            self.n_without_signal += len(result)
            return CleanedStretch(result, result, None)
        result[:, noisy] = regime.channels(np.hstack(cleaned))
        return CleanedStretch(samples[own], result, regime)

    def _settled(self, samples: np.ndarray, noise: np.ndarray, deviation: np.ndarray) -> "_Regime":
        samples = samples[:, noise > 0]
        origin, count = samples.mean(axis=0), samples.shape[1]
        scaled = (samples - origin) / noise[noise > 0]
        _, axes = leading_eigenpairs(scaled.T @ scaled, count)
        level = 1.0 if self.given is not None else self._true_level(scaled @ axes)
        groups = [
            (span, _SourceGroup(self.lags, self.plan, level, span.start == 0))
            for span in even_spans(count, max(_WINDOW_VALUES // self.lags, 1))
        ]
        return _Regime(noise, deviation, origin, axes, level, groups)

    def _true_level(self, sources: np.ndarray) -> float:
        """What looks white in a channel may be shared with others, or be chaos: test both."""
        shared = LinearModel.of(sources[::2]).quiet_variances(sources[1::2]).mean()
        rng = np.random.default_rng(self.plan.seed)
        # The level holds for all sources, so one thin source does not settle it.
        strongest = (full_windows(x[:, None], _SHORT_LAGS) for x in sources.T[:3])
        chaotic = max(local_thinness(windows, rng) for windows in strongest)
        # Each is believed only if it is lower than chance would make it.
        variance = min(shared if shared < 0.8 else 1.0, chaotic if chaotic < 0.4 else 1.0)
        return max(float(np.sqrt(variance)), _FAINTEST_NOISE)


@dataclass(frozen=True, eq=False)
class _Regime:
    noise: np.ndarray
    deviation: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    level: float
    """The standard deviation of each source's noise."""
    groups: list[tuple[slice, "_SourceGroup"]]

    def sources(self, samples: np.ndarray) -> np.ndarray:
        noisy = self.noise > 0
        return (samples[:, noisy] - self.origin) / self.noise[noisy] @ self.axes

    def channels(self, sources: np.ndarray) -> np.ndarray:
        """Those that have noise."""
        return sources @ self.axes.T * self.noise[self.noise > 0] + self.origin

    def holds(self, noise: np.ndarray, deviation: np.ndarray) -> bool:
        noisy = noise > 0
        now, then = (np.linalg.norm(x[noisy] / noise[noisy]) for x in (deviation, self.deviation))
        return _within(noise, self.noise, _NOISE_DRIFT) and _within(now, then, _SPREAD_DRIFT)


def _within(now: Array, then: Array, factor: float) -> bool:
    return bool(np.all((now <= factor * then) & (then <= factor * now)))


class _SourceGroup:
    """Follows one group of sources, all with the same noise, with the streaming solver."""

    def __init__(self, lags: int, plan: OnlinePlan, noise: float, is_strongest: bool) -> None:
        self.lags, self.plan, self.noise, self.is_strongest = lags, plan, noise, is_strongest
        self.stream: Stream[OnlineSolver] | None = None
        self.power, self.first_error, self.has_signal = 0, 0.0, False

    def __call__(self, sources: np.ndarray, own: slice) -> np.ndarray:
        windows = full_windows(sources, self.lags)
        linear = LinearModel.of(windows)
        self.has_signal = linear.stands_out(self.noise)
        if not (self.has_signal or self.is_strongest):
            return np.broadcast_to(sources[own].mean(axis=0), sources[own].shape)
        fresh = windows[own]
        training, held_out = (fresh[x] for x in _held_out_stretches(len(fresh), self.lags))
        examples = Examples.of(training, held_out, self.plan.seed, overlap=True)
        examples = examples.with_noise(self.noise)
        stream = self._continued(examples) or self._started(examples)
        cleaner = examples.untried(stream.current.subspace, self.power)
        cleaner = examples.calibrated(cleaner, [self.noise])

        self.stream = stream.fed(held_out)
        cleaner = replace(
            cleaner,
            linear=linear.without(self.noise),
            bounds=ValueBounds.of(windows),
            subspace=self.stream.current.subspace,
        )
        outer, inner = with_margin(own, self.lags - 1)
        covering = np.ascontiguousarray(full_windows(sources[outer], self.lags))
        moves = within_noise(cleaner(covering, self.noise, n_jobs=None) - covering, self.noise)
        return sources[own] + overlap_averaged(moves, self.lags)[inner]

    def _continued(self, examples: Examples) -> Stream[OnlineSolver] | None:
        """The stream after these examples, unless its kernel no longer suits the signal."""
        if self.stream is None:
            return None
        stream, trial = self.stream.fed(examples.training), NoiseTrial.of(examples, self.noise)
        self.power, error = examples.best_threshold(stream.current.subspace, [trial], self.power)
        return stream if error < self.first_error + _WORSENING else None

    def _started(self, examples: Examples) -> Stream[OnlineSolver]:
        """Settle the kernel's width on these examples, and learn them."""
        count = min(self.plan.n_landmarks, _SEARCH_LANDMARKS, len(examples.training) // 4 + 1)
        search = CleanerSearch(examples.training, KernelRecipe(), count, self.plan.seed)
        choice = search.best(examples, [self.noise])
        kernel, self.power = search.subspace(choice.sharpness, count).kernel, choice.power
        self.first_error = choice.error
        budget = min(self.plan.n_landmarks, len(examples.training) // 4 + 1)
        plan = replace(self.plan, n_landmarks=budget)
        return Stream(plan.start(kernel, examples.training, np.ones(len(examples.training))))


def _held_out_stretches(count: int, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """A quarter of the windows, in a few stretches that share no sample with the rest."""
    n_stretches = int(np.clip(count // (20 * gap), 1, 4))
    training, held_out = zip(
        *list(contiguous_folds(count, 4 * n_stretches, gap))[3::4], strict=True
    )
    return reduce(np.intersect1d, training), np.concatenate(held_out)
