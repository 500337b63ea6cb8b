"""From normal windows to a detector whose limits come from windows that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_opening

from kernspace.batch.subset import basis_moments
from kernspace.core import progress
from kernspace.core.basis import Basis
from kernspace.core.kernels import Kernel
from kernspace.core.landmarks import choose_basis
from kernspace.core.moments import Moments
from kernspace.core.scaling import Scaler, Spread
from kernspace.core.splits import contiguous_folds
from kernspace.core.subspace import Subspace
from kernspace.core.threads import parallel_map, serial_blas
from kernspace.monitoring.detector import Detector, kernel_inputs
from kernspace.monitoring.hotelling import Ellipsoid, Split, fit_ellipsoids
from kernspace.monitoring.limits import LEAST_LIMITS, heights, joint_limits, tail_width
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.source import TrainingWindows
from kernspace.monitoring.tuning import choose
from kernspace.rows.blocks import ArrayRows

_SHARPNESSES = (1 / 64, 1 / 16, 1 / 4, 1, 4, 16, 64)


class Trained(NamedTuple):
    """A detector, and what is needed to keep it up to date."""

    detector: Detector
    basis: Basis
    moments: Moments
    shares: np.ndarray
    tail_widths: np.ndarray
    heights: np.ndarray


@serial_blas
def train(
    windows: np.ndarray,
    spread: Spread,
    plan: MonitorPlan,
    source: TrainingWindows | None,
    n_jobs: int | None,
) -> Trained:
    """`spread` is the sensors'. If the windows are only a sample, `source` is the whole input."""
    affordable = max(len(windows) // 4, plan.n_components or 2)
    plan = replace(plan, n_landmarks=min(plan.n_landmarks, affordable))
    splits = _splits(len(windows), plan)
    ellipsoid, fold_ellipsoids = fit_ellipsoids(windows, spread, splits)
    folds = list(zip(splits, fold_ellipsoids, strict=True))
    scaler, kernels = _candidate_kernels(plan, spread)
    kernel, rank, shares = choose(windows, folds, scaler, kernels, plan, n_jobs)
    inputs = kernel_inputs(windows, scaler, plan.kernel_width(windows))

    def learned(rows: ArrayRows) -> tuple[Basis, Moments]:
        basis = choose_basis(rows, kernel, plan.n_landmarks, np.random.default_rng(plan.seed))
        return basis, basis_moments(rows, basis)

    def held_out_statistics(fold: tuple[Split, Ellipsoid]) -> np.ndarray:
        (training, held_out), ellipsoid = fold
        subspace = Subspace.of(*learned(ArrayRows(inputs[training], n_jobs=1)), rank)
        advance(1)
        return Detector(ellipsoid, scaler, subspace).statistics(windows[held_out], n_jobs=1)

    with progress.task("Setting limits", len(folds)) as advance, progress.listening(None):
        order = np.concatenate([held_out for _, held_out in splits]).argsort()
        unseen = np.concatenate(parallel_map(held_out_statistics, folds, n_jobs))[order]
        basis, moments = learned(ArrayRows(inputs, n_jobs=n_jobs))
    if source is not None:
        scores, moments = _moments_of_all(source, ellipsoid, scaler, basis)
        ellipsoid = ellipsoid.moved(np.tile(spread.mean, plan.span), scores)
    detector = Detector(ellipsoid, scaler, Subspace.of(basis, moments, rank))

    gains = _gains(ellipsoid, len(splits), len(windows), moments.weight)
    seen = detector.statistics(windows, n_jobs)
    fresh, limits = _with_limits(_as_if_fresh(unseen, seen, gains, plan.lags), plan, shares)
    # A fold can allow for wander that the whole run does not show, and so set a limit too low.
    shortfall = (_with_limits(seen, plan, shares)[1] / limits).clip(1)
    fresh, limits = fresh * shortfall, limits * shortfall
    levels = np.maximum(np.minimum(fresh, limits).mean(axis=0), LEAST_LIMITS / 2)
    detector = replace(detector, limits=limits, levels=levels)
    tail_widths = np.array([tail_width(x) for x in fresh.T])
    return Trained(detector, basis, moments, shares, tail_widths, heights(fresh, limits))


def _with_limits(
    statistics: np.ndarray, plan: MonitorPlan, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The statistics once smoothed, and the limits that they pass at the rate asked for."""
    smoothed = plan.smoothed(statistics, np.median(statistics, axis=0))
    return smoothed, np.maximum(joint_limits(smoothed, plan.false_alarm_rate, shares), LEAST_LIMITS)


def _splits(n_windows: int, plan: MonitorPlan) -> list[Split]:
    n_folds, blocks_per_fold = (10, 1) if n_windows < 1500 else (4, 5)
    gap = min(plan.echo - 1, max(plan.lags, n_windows // (20 * blocks_per_fold)))
    return list(contiguous_folds(n_windows, n_folds, gap, blocks_per_fold))


def _candidate_kernels(plan: MonitorPlan, spread: Spread) -> tuple[Scaler, list[Kernel]]:
    count = plan.lags + 1
    lagged = Spread(spread.weight, np.tile(spread.mean, count), np.tile(spread.variance, count))
    settled = [replace(plan.recipe, gamma_factor=x).settle(lagged) for x in _SHARPNESSES]
    return settled[0][0], list(dict.fromkeys(kernel for _, kernel in settled))


def _moments_of_all(
    source: TrainingWindows, ellipsoid: Ellipsoid, scaler: Scaler, basis: Basis
) -> tuple[Moments, Moments]:
    """One pass over every window, for T2's scores and for the kernel's coordinates."""
    scores = coordinates = ellipsoid.own_moments(0.0)
    n_jobs = source.rows.n_jobs
    for windows in source.all_windows():
        inputs = kernel_inputs(windows, scaler, basis.landmarks.shape[1])
        with progress.listening(None):
            scores += ArrayRows(windows, n_jobs=n_jobs).reduce(ellipsoid.moments)
            coordinates += basis_moments(ArrayRows(inputs, n_jobs=n_jobs), basis)
    return scores, coordinates


def _gains(ellipsoid: Ellipsoid, n_folds: int, n_sampled: int, n_all: float) -> np.ndarray:
    """How much of the gap from held-out to training values the final detector closes.

    It learns from more rows than a fold does, and the gap falls as 1 / rows. T2's training
    values stay where they are; SPE's, whose landmarks come from the sample, move half the way.
    """
    n_fold = n_sampled * (1 - 1 / n_folds)  # windows in a gap mostly repeat their neighbours
    rank = ellipsoid.axes.shape[1]
    is_whole = rank == ellipsoid.axes.any(axis=1).sum()
    return np.array([is_whole * (n_all - n_fold) / (n_all - rank), (1 - n_fold / n_sampled) / 2])


def _as_if_fresh(unseen: np.ndarray, seen: np.ndarray, gains: np.ndarray, lags: int) -> np.ndarray:
    """What the final detector would give on fresh windows, from held-out and training values.

    It knows any mode that lies within one block. There the held-out values are far above the
    training ones for many rows on end, and would lift the limits out of all use.
    """
    ratios = unseen / np.maximum(seen, LEAST_LIMITS * 1e-6)
    usual = np.median(ratios, axis=0)
    is_own_mode = binary_opening(ratios > 5 * usual, np.ones((lags + 5, 1)))
    unseen = np.where(is_own_mode, usual * seen, unseen)
    return unseen + gains * (seen - unseen)
