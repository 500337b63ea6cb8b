"""Choosing the kernel's width and rank without labels: by the simulated faults they catch."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kernspace.batch.subset import basis_moments
from kernspace.core.arrays import squared_norms
from kernspace.core.basis import Basis
from kernspace.core.kernels import Kernel
from kernspace.core.landmarks import choose_basis
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.core.threads import parallel_map
from kernspace.monitoring.detector import kernel_inputs
from kernspace.monitoring.hotelling import Ellipsoid, Split
from kernspace.monitoring.plan import MonitorPlan
from kernspace.rows.blocks import ArrayRows

_RANKS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200, 300)
_MOST_SPLITS = 3
_TRAINING_ROWS = 1500
_HELD_OUT_ROWS = 600
_BIASED_ROWS = 600
_BLENDED_ROWS = 150
_BIASES = (0.1, 3.0)  # in standard deviations of the sensor
_RATES = (0.03, 0.005)  # of false alarms: one that is placed well, and one that feels a long tail
_WORTHWHILE = 0.06  # of the faults: what SPE must add to earn a real part of the false alarms
_USABLE_SPE = (1e-6, 0.5)  # as a part of k(x, x)
_ACTIVE_SHARES = (0.5, 0.9)


class KernelChoice(NamedTuple):
    kernel: Kernel
    rank: int
    shares: np.ndarray
    """How the false alarms are divided between T2 and SPE."""


class _SimulatedFaults(NamedTuple):
    """Statistics of held-out windows, some of them made faulty. Windows are the last axis."""

    t2: np.ndarray
    spe: np.ndarray
    """Kernels x ranks x windows."""
    is_normal: np.ndarray

    def caught(self, share: float) -> np.ndarray:
        """Kernels x ranks: the part of the faults that pass a limit, given SPE's share."""
        t2, spe = self._passing(self.t2, 1 - share), self._passing(self.spe, share)
        return (t2 | spe).mean(axis=(-2, -1))

    def _passing(self, values: np.ndarray, share: float) -> np.ndarray:
        """Whether each fault passes the limit for each of the rates."""
        normal = np.sort(values[..., self.is_normal])
        n_passing = (share * normal.shape[-1] * np.array(_RATES)).astype(int)
        limits = normal[..., -1 - n_passing, None] + (0 if share else np.inf)
        return values[..., None, ~self.is_normal] > limits


def choose(
    windows: np.ndarray,
    folds: Sequence[tuple[Split, Ellipsoid]],
    scaler: Scaler,
    kernels: Sequence[Kernel],
    plan: MonitorPlan,
    n_jobs: int | None,
) -> KernelChoice:
    """The choice that catches the most simulated faults at equal false alarms.

    On a process that is linear, T2 catches them all alone. SPE then gets no share of the false
    alarms, and stands by for gross faults with the first kernel, which should be the widest.
    """
    rng, ranks = np.random.default_rng(plan.seed), _candidate_ranks(plan)
    inputs = partial(kernel_inputs, scaler=scaler, width=plan.kernel_width(windows))
    (_, first_held_out), _ = folds[0]
    n_splits = min(-(-_HELD_OUT_ROWS // len(first_held_out)), _MOST_SPLITS)
    trials = []
    for (training, held_out), ellipsoid in folds[:n_splits]:
        normal = windows[rng.permutation(held_out)[:_HELD_OUT_ROWS]]
        biased = _biased(normal, ellipsoid, _BIASED_ROWS // n_splits, rng)
        blended = normal[rng.integers(len(normal), size=(2, _BLENDED_ROWS // n_splits))].mean(0)
        tested = np.concatenate([normal, biased, blended])
        rows = ArrayRows(inputs(windows[rng.permutation(training)[:_TRAINING_ROWS]]), n_jobs=1)
        landmarks = choose_basis(rows, kernels[0], plan.n_landmarks, rng).landmarks
        is_normal = np.arange(len(tested)) < len(normal)
        spe = partial(_spe, landmarks, rows, inputs(tested), is_normal, ranks)
        trials.append((ellipsoid.t2(tested), parallel_map(spe, kernels, n_jobs), is_normal))
    trial = _SimulatedFaults(
        *(np.concatenate(parts, axis=-1) for parts in zip(*trials, strict=True))
    )

    caught = {share: trial.caught(share) for share in _ACTIVE_SHARES}
    share = max(caught, key=lambda share: caught[share].max())
    # Among choices that T2 makes look alike, what SPE catches alone decides.
    merit = caught[share] + trial.caught(1.0) / 4
    kernel, rank = np.unravel_index(merit.argmax(), merit.shape)
    if caught[share][kernel, rank] < trial.caught(0.0).max() + _WORTHWHILE:
        share, kernel, rank = 0.0, np.intp(0), merit[0].argmax()
    return KernelChoice(kernels[kernel], ranks[rank], np.array([1 - share, share]))


def _candidate_ranks(plan: MonitorPlan) -> list[int]:
    if plan.n_components:
        return [plan.n_components]
    # A model that forgets has only so many rows to estimate its components from.
    most = min(0.75 * plan.n_landmarks, (plan.half_life or np.inf) / 2)
    return [rank for rank in _RANKS if rank <= max(most, 1)]


def _biased(
    windows: np.ndarray, ellipsoid: Ellipsoid, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` of the windows, each with one sensor off by the same amount throughout."""
    sensors = np.arange(windows.shape[1]) % ellipsoid.n_columns
    is_faulty = sensors == rng.integers(ellipsoid.n_columns, size=(count, 1))
    biases = np.geomspace(*_BIASES, count) * rng.choice([-1, 1], count)
    return windows[np.arange(count) % len(windows)] + is_faulty * biases[:, None] * ellipsoid.scale


def _spe(
    landmarks: np.ndarray,
    training: ArrayRows,
    tested: np.ndarray,
    is_normal: np.ndarray,
    ranks: list[int],
    kernel: Kernel,
) -> np.ndarray:
    """Ranks x tested rows. An SPE that is near rounding, or near its ceiling, becomes 0."""
    basis = Basis.of(kernel, landmarks)
    subspace = Subspace.of(basis, basis_moments(training, basis), ranks[-1])
    scores, errors = subspace.scores_and_errors(tested)
    spe = np.array([errors + squared_norms(scores[:, rank:]) for rank in ranks])
    usual = np.median(spe[:, is_normal], axis=1, keepdims=True)
    usual /= kernel.diagonal(landmarks).mean() or 1.0
    return spe * ((usual > _USABLE_SPE[0]) & (usual < _USABLE_SPE[1]))
