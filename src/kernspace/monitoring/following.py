"""Following slow drift without learning a fault."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.stats import binom

from kernspace.core.moments import Moments
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.hotelling import Ellipsoid
from kernspace.monitoring.limits import HEIGHT_POWER, LEAST_LIMITS, heights
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.training import Trained
from kernspace.streaming.buffer import fading
from kernspace.streaming.solver import OnlinePlan, OnlineSolver

_SHORTEST_HALF_LIFE = 30.0  # fewer rows say too little about a mean, let alone a limit
_CHANCES = (1e-4, 0.05)  # of so many false alarms, at which a fault begins and is still there
_STEP = 0.1  # in tail widths: how far one false alarm lifts its limit
_PLAUSIBLE = 6.0  # in tail widths: an alarm farther past its limit is no false alarm
_NARROWEST_TAIL = 0.15  # an SPE at its ceiling has less, but only until the model sharpens
_RECENT_WINDOWS = 1000


def judged_block(windows: np.ndarray, statistics: np.ndarray, is_frozen: np.ndarray) -> np.ndarray:
    """What a `Follower` learns from."""
    return np.column_stack([windows, statistics, is_frozen])


@dataclass(frozen=True, eq=False)
class Follower:
    """A learner that holds each block back until the next has shown that no fault began in it.

    A limit is a multiple of its statistic's recent height. The multiple rises at each false
    alarm and sinks between them, which balances at the rate that was asked for.
    """

    plan: MonitorPlan
    detector: Detector
    origin: Ellipsoid
    """As trained; `scores` are in its terms."""
    scores: Moments
    solver: OnlineSolver
    shares: np.ndarray
    tail_widths: np.ndarray
    heights: np.ndarray
    recent: np.ndarray
    """The latest windows that it learned."""
    held_back: np.ndarray | None = None
    n_alarms: int = 0
    """In the latest block."""
    in_fault: bool = False

    @classmethod
    def start(cls, trained: Trained, plan: MonitorPlan) -> "Follower":
        detector, basis, moments, shares, tail_widths, heights = trained
        half_life = max(plan.half_life or 0.0, _SHORTEST_HALF_LIFE)
        # However long the training run, it counts as no more than a full memory.
        weight = min(moments.weight, half_life / np.log(2))
        rank = max(detector.subspace.n_components, 1)
        solver = OnlinePlan(rank, basis.n_landmarks, half_life, True, plan.seed).resume(
            basis, moments.decayed(weight / moments.weight)
        )
        origin = detector.ellipsoid
        scores, recent = origin.own_moments(weight), np.empty((0, len(origin.mean)))
        tail_widths = tail_widths.clip(_NARROWEST_TAIL)
        return cls(plan, detector, origin, scores, solver, shares, tail_widths, heights, recent)

    @cached_property
    def block_rows(self) -> int:
        return int(max(min(self._half_life / 8, 256), min(4 * self.plan.echo, 1024), 32))

    def learn(self, block: np.ndarray) -> "Follower":
        ratios = block[:, -3:-1] / self.detector.limits
        n_alarms = int((ratios > 1).any(axis=1).sum())
        most = _most_false_alarms(2 * len(block), self.plan, _CHANCES[self.in_fault])
        in_fault = self.n_alarms + n_alarms > most
        if in_fault or block[:, -1].any():
            return replace(self, held_back=None, n_alarms=n_alarms, in_fault=in_fault)
        is_normal = (ratios <= np.exp(_PLAUSIBLE * self.tail_widths)).all(axis=1)
        normal = np.column_stack([block[:, :-3], ratios, block[:, -3:-1]])[is_normal]
        follower = self if self.held_back is None else self._having_learned(self.held_back)
        held_back = normal if len(normal) else None
        return replace(follower, held_back=held_back, n_alarms=n_alarms, in_fault=False)

    def restarted(self) -> "Follower":
        return replace(self, held_back=None, n_alarms=0, in_fault=False)

    @property
    def _half_life(self) -> float:
        return self.solver.plan.half_life or np.inf

    def _having_learned(self, normal: np.ndarray) -> "Follower":
        windows, ratios, statistics = np.split(normal, [-4, -2], axis=1)
        decay, weights = fading(len(windows), self._half_life)
        assert weights is not None
        scores = self.scores.decayed(decay) + self.origin.moments(windows, weights)
        mean = self.detector.ellipsoid.mean
        mean = mean + weights @ (windows - mean) / scores.weight
        solver = self.solver.learn(self.detector.kernel_inputs(windows))
        followed = self._heights_after(statistics)
        growth = followed / self.heights
        detector = Detector(
            self.origin.moved(mean, scores),
            self.detector.scaler,
            solver.live_subspace,
            np.maximum(self.detector.limits * growth * self._correction(ratios), LEAST_LIMITS),
            self.detector.levels * growth,
        )
        recent = np.concatenate([self.recent, windows])[-_RECENT_WINDOWS:]
        return replace(
            self, detector=detector, scores=scores, solver=solver, heights=followed, recent=recent
        )

    def _heights_after(self, statistics: np.ndarray) -> np.ndarray:
        # They move faster than the model does, so that they keep up with its changes.
        kept, _ = fading(len(statistics), max(self._half_life / 2, 10 * self.plan.echo, 50))
        change = (heights(statistics, self.detector.limits) / self.heights) ** HEIGHT_POWER
        return self.heights * (kept + (1 - kept) * change) ** (1 / HEIGHT_POWER)

    def _correction(self, ratios: np.ndarray) -> np.ndarray:
        """A factor for each limit: above 1 if it gave more than its share of the false alarms."""
        counts = ((ratios > 1) & (ratios == ratios.max(axis=1, keepdims=True))).sum(axis=0)
        surplus = counts - len(ratios) * self.plan.false_alarm_rate * self.shares
        return np.exp(_STEP / self.plan.echo * self.tail_widths * surplus)


@lru_cache(maxsize=16)
def _most_false_alarms(n_rows: int, plan: MonitorPlan, chance: float) -> float:
    """The count that false alarms pass only by this chance. They come in runs of an echo."""
    n_runs = max(n_rows // plan.echo, 1)
    most = plan.echo * binom.isf(chance, n_runs, plan.false_alarm_rate)
    return float(min(most, n_rows * (1 + plan.false_alarm_rate) / 2))
