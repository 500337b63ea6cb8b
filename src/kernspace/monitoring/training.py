"""From normal windows to a detector whose floors and limits come from held-out stretches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernspace.core.scaling import Scaler
from kernspace.monitoring.blame import usual_terms
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.folds import TimeFolds
from kernspace.monitoring.kernel_error import fit_kernel_error
from kernspace.monitoring.limits import cautious_rate, excursion, limit_for
from kernspace.monitoring.modes import Partition, find_modes
from kernspace.monitoring.noise import LEAST_NOISE, NoiseFloor, spike_noise
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.survey import Survey

_SPE_SHARES = (0.2, 0.5)  # of the false alarm rate, with few and with many held-out errors
_MANY_ALARMS = 10
_LEAST_LIMITS = np.array([1.0, 1e-9])  # for data that does not vary at all
_UNLINKED_WEIGHT = 1e-3
_TERM_ROWS = 500


class Trained(NamedTuple):
    detector: Detector
    excursion: np.ndarray
    """The numbers of the training rows that were not allowed to set the limits."""


def train(survey: Survey, sources: np.ndarray, plan: MonitorPlan, n_jobs: int | None) -> Trained:
    """`sources` gives the user's column behind each column of a row."""
    folds, floor = _folds_and_least_floor(survey, sources, plan, n_jobs)
    partition, held_out = folds.partition, folds.judged(floor)
    if folds.is_wide:
        floor = floor.with_gaps(held_out)
        held_out = folds.judged(floor)
    if higher := floor.with_biases(held_out, plan.correlation_length):
        floor, held_out = higher, folds.judged(higher)
    is_usual = ~excursion(held_out.distances, plan.false_alarm_rate)
    held_out = held_out.taken(usual := np.flatnonzero(is_usual))
    distances = held_out.distances
    if higher := floor.with_tails(held_out):
        floor, distances = higher, folds.distances(higher)[usual]
    distances = distances * folds.gain(plan.false_alarm_rate)

    centre, scale = (np.tile(x, plan.span) for x in (survey.centre, survey.scale))
    lagged, scaler = slice(-len(sources) * (plan.lags + 1), None), Scaler()
    if plan.recipe.standardize:
        scaler = Scaler(centre[lagged], (scale / _kernel_weights(partition, floor, plan))[lagged])
    inputs = partition.windows[:, lagged] * scale[lagged] + centre[lagged]
    is_tested = is_usual & ((7 * folds.places).astype(int) % 3 == 0)  # 3 of 7 stretches
    kernel_error, errors = fit_kernel_error(inputs, scaler, is_tested, plan, n_jobs)

    limits, levels = _limits_and_levels(distances, errors, is_tested[usual], plan)
    mixture = partition.mixture(folds.sums, floor.covariance(plan.span))
    detector = Detector(
        sources,
        centre,
        scale,
        mixture,
        kernel_errors=(kernel_error,),
        kernel_of_mode=np.zeros(len(mixture.means), dtype=int),
        limits=limits,
        levels=levels,
        usual_terms=np.ones(len(sources)),
        spike_noise=spike_noise(held_out) * survey.scale**2,
    )
    terms = usual_terms(detector, partition.windows[usual[:: len(usual) // _TERM_ROWS + 1]])
    return Trained(replace(detector, usual_terms=terms), survey.row_numbers[~is_usual])


def _folds_and_least_floor(
    survey: Survey, sources: np.ndarray, plan: MonitorPlan, n_jobs: int | None
) -> tuple[TimeFolds, NoiseFloor]:
    """The windows in their modes and stretches, and the floor that each sensor has by itself."""
    rows = (survey.readings - survey.centre) / survey.scale
    windows = survey.windows(rows, plan)
    least = LEAST_NOISE + (survey.resolution / survey.scale) ** 2 / 12
    floor = NoiseFloor(np.where(survey.sensors.is_modelled, least, 1.0), np.zeros(len(sources)))
    floor = floor.with_rare_moves(windows[:, -len(sources) :], plan.false_alarm_rate)
    rng, noise = np.random.default_rng(plan.seed), floor.covariance(plan.span)
    if plan.span > 1 and np.isnan(rows).any():
        # Fills from a model of whole windows would carry the held-out rows into every fold.
        rows[survey.kept] = find_modes(rows[survey.kept], sources, floor.covariance(1), rng).windows
        windows = survey.windows(rows, plan)
    partition = find_modes(windows, np.tile(sources, plan.span), noise, rng)
    return TimeFolds(windows, partition, noise, plan, n_jobs), floor


def _kernel_weights(partition: Partition, floor: NoiseFloor, plan: MonitorPlan) -> np.ndarray:
    """Columns that are related to nothing, or noisy, would only hide the shape of the others."""
    weights = np.tile(1 + floor.white + floor.bias - LEAST_NOISE, plan.span) ** -2
    if not partition.is_linked[-len(floor.white) * (plan.lags + 1) :].any():
        return weights
    return np.where(partition.is_linked, weights, _UNLINKED_WEIGHT)


def _limits_and_levels(
    distances: np.ndarray, errors: np.ndarray, is_tested: np.ndarray, plan: MonitorPlan
) -> tuple[np.ndarray, np.ndarray]:
    """From held-out values in time order. `is_tested` marks the distances that have an error."""
    t2, spe = (plan.smoothed(x, np.median(x)) for x in (distances, errors))
    rate, spe_share = plan.false_alarm_rate, _SPE_SHARES[0]
    if rate * len(spe) / plan.correlation_length >= _MANY_ALARMS:
        rate, spe_share = cautious_rate(t2, rate, plan.correlation_length), _SPE_SHARES[1]
    spe_rate = rate * spe_share
    spe_limit = limit_for(spe, spe_rate)
    # T2 gets the false alarms that SPE does not raise by itself.
    spe_alone = np.mean((spe > spe_limit) & (t2[is_tested] <= limit_for(t2, rate)))
    t2_limit = limit_for(t2, rate - min(float(spe_alone), spe_rate))
    limits = np.maximum([t2_limit, spe_limit], _LEAST_LIMITS)
    levels = [np.minimum(x, limit).mean() for x, limit in zip((t2, spe), limits, strict=True)]
    return limits, np.maximum(levels, _LEAST_LIMITS / 2)
