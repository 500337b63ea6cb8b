"""Following slow drift without learning a fault."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import bdtrc

from kernspace.monitoring.detector import Detector
from kernspace.monitoring.plan import MonitorPlan

_SHORTEST_HALF_LIFE = 30.0  # fewer rows say too little about a mean, let alone a limit
_CHANCES = (1e-4, 0.05)  # of so many false alarms, at which a fault begins and is still there
_LIMIT_STEP = 0.02  # how far one false alarm lifts the logarithm of the limits
_PLAUSIBLE = 2.5  # times the limit: an alarm beyond it is no false alarm
_MODES_VISITED = 4  # a mode with this fraction of the rows, or more, moves at the full rate
_TREND_HALF_LIVES = 4.0  # over which the speed of the drift is averaged
_FARTHEST_TREND = 20.0  # half-lives for which that speed is trusted during a fault


def judged_block(windows: np.ndarray, statistics: np.ndarray, is_frozen: np.ndarray) -> np.ndarray:
    """What a `Follower` learns from."""
    return np.column_stack([windows, statistics, is_frozen])


@dataclass(frozen=True, eq=False)
class Follower:
    """Moves the modes with the process. Their shapes stay, so no part of a cycle is forgotten.

    A block is held back until the next has shown that no fault began in it. The limits rise
    with the statistics' levels and with surplus false alarms, but never sink below the first.
    """

    plan: MonitorPlan
    detector: Detector
    first_limits: np.ndarray
    first_levels: np.ndarray
    speed: np.ndarray
    """The drift of each column per row."""
    margin: float = 1.0
    """The factor by which false alarms have raised the limits."""
    held_back: np.ndarray | None = None
    n_alarms: int = 0
    """In the latest block."""
    n_fault_rows: int = 0
    """Since the present fault began; 0 if there is none."""

    @classmethod
    def start(cls, detector: Detector, plan: MonitorPlan) -> "Follower":
        return cls(plan, detector, detector.limits, detector.levels, np.zeros(detector.n_columns))

    @property
    def block_rows(self) -> int:
        shortest = min(4 * self.plan.correlation_length, 1024)
        return int(max(min(self._half_life / 8, 256), shortest, 32))

    def learn(self, block: np.ndarray) -> "Follower":
        ratios = (block[:, -3:-1] / self.detector.limits).max(axis=1)
        n_alarms = int((ratios > 1).sum())
        most = _most_false_alarms(2 * len(block), self.plan, _CHANCES[self.n_fault_rows > 0])
        if self.n_alarms + n_alarms > most:
            n_rows = self.n_fault_rows + len(block)
            paused = replace(self, held_back=None, n_alarms=n_alarms, n_fault_rows=n_rows)
            return paused._caught_up(block[:, :-3]) if n_alarms > most else paused
        follower, normal = self, block[(ratios <= _PLAUSIBLE) & ~block[:, -1].any(), :-1]
        if self.held_back is not None and len(normal):
            follower = self._having_learned(self.held_back)
        held_back = normal if len(normal) else None
        return replace(follower, held_back=held_back, n_alarms=n_alarms, n_fault_rows=0)

    def restarted(self) -> "Follower":
        return replace(self, held_back=None, n_alarms=0, n_fault_rows=0)

    @property
    def _half_life(self) -> float:
        return max(self.plan.half_life or 0.0, _SHORTEST_HALF_LIFE)

    def _caught_up(self, windows: np.ndarray) -> "Follower":
        """Moved to where the drift would have led during the fault, if that ends the alarms."""
        n_rows = min(self.n_fault_rows, _FARTHEST_TREND * self._half_life)
        ahead = self.detector.moved(np.tile(n_rows * self.speed, self.plan.span))
        statistics, _ = ahead.smoothed(ahead.statistics(windows), None, self.plan)
        n_alarms = (statistics > ahead.limits).any(axis=1).sum()
        if n_alarms > _most_false_alarms(len(windows), self.plan, _CHANCES[1]):
            return self
        return replace(self, detector=ahead, n_alarms=0, n_fault_rows=0)

    def _having_learned(self, normal: np.ndarray) -> "Follower":
        windows, statistics = normal[:, :-2], normal[:, -2:]
        rate, detector, plan = 1 - 0.5 ** (len(normal) / self._half_life), self.detector, self.plan
        shift, means = _drift(detector, windows, rate)
        offset = shift * detector.scale
        speed = offset[-len(self.speed) :] / len(normal)

        n_alarms = (statistics > detector.limits).any(axis=1).sum()
        surplus = (n_alarms - len(normal) * plan.false_alarm_rate) / plan.correlation_length
        margin = max(self.margin * float(np.exp(_LIMIT_STEP * surplus)), 1.0)
        level = np.minimum(statistics, detector.limits).mean(axis=0)
        levels = detector.levels + rate * (level - detector.levels)
        limits = self.first_limits * margin * (levels / self.first_levels).clip(1)

        mixture = replace(detector.mixture, means=means)
        detector = replace(detector.moved(offset), mixture=mixture, limits=limits, levels=levels)
        speed = self.speed + rate / _TREND_HALF_LIVES * (speed - self.speed)
        return replace(self, detector=detector, speed=speed, margin=margin)


def _drift(detector: Detector, windows: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """A step of this size towards the windows: a shift of all modes, and then each one's mean."""
    mixture, n_columns = detector.mixture, detector.n_columns
    modes, _, completed = detector.match(windows)
    members = modes == np.arange(len(mixture.means))[:, None]
    counts = members.sum(axis=1)
    gaps = members @ completed / counts.clip(1)[:, None] - (counts > 0)[:, None] * mixture.means
    # Least squares, weighted by precision, for one shift of each column over all of its lags.
    weighted = counts[:, None, None] * mixture.precisions
    span = windows.shape[1] // n_columns
    normal_matrix = weighted.reshape(-1, span, n_columns, span, n_columns).sum(axis=(0, 1, 3))
    slope = np.matvec(weighted, gaps).reshape(-1, n_columns).sum(axis=0)
    shift = np.tile(np.linalg.solve(normal_matrix, slope), span)
    own_rates = rate * np.minimum(_MODES_VISITED * counts / len(windows), 1.0)
    return rate * shift, mixture.means + own_rates[:, None] * (gaps - shift)


@lru_cache(maxsize=16)
def _most_false_alarms(n_rows: int, plan: MonitorPlan, chance: float) -> float:
    """The count that false alarms pass only by this chance, given that they come in runs."""
    length, rate = plan.correlation_length, plan.false_alarm_rate
    n_runs = max(n_rows // length, 1)
    most = (bdtrc(np.arange(n_runs + 1), n_runs, rate) <= chance).argmax()
    return float(min(length * most, n_rows * (1 + rate) / 2))
