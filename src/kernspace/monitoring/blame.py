"""What each sensor should read, and which sensors are to blame."""

import numpy as np

from kernspace.monitoring.detector import Detector
from kernspace.monitoring.mixture import ModeMatch

_MOST_SUSPECTS = 6
_USUAL_RANGE = 3.0  # standard deviations
_LEAST_TERM = 0.05  # a term has a mean of 1, unless its sensor is quieter than its noise floor
_EXPLAINED = 0.9  # of what a distance has above its usual level, for one sensor to be the cause


def expected_rows(detector: Detector, windows: np.ndarray) -> np.ndarray:
    """(windows, columns): each sensor's expected reading, given the other sound sensors.

    A faulty sensor would spoil the expected values of those that go with it. So the likeliest
    culprits of an alarm are blanked, one by one, until the rest is within the limit.
    """
    values = detector.standardized(windows)
    mixture, sources = detector.mixture, detector.entry_sources
    expected, rows = np.empty(values.shape), np.arange(len(values))
    for _ in range(1 + min(_MOST_SUSPECTS, (len(np.unique(sources)) + 1) // 3)):
        rest = values[rows]
        expected[rows], falls = mixture.leave_out(rest, detector.sensor_entries)
        is_over = mixture.match(rest).distances > detector.limits[0]
        if not is_over.any():
            break
        rows, rest = rows[is_over], rest[is_over]
        culprits = sources[_suspicion(detector, rest, falls[is_over]).argmax(axis=1)]
        values[rows] = np.where(sources == culprits[:, None], np.nan, rest)
    return detector.latest_rows(expected)


def blame_shares(detector: Detector, windows: np.ndarray, n_sensors: int) -> np.ndarray:
    """(windows, sensors): each sensor's share of the blame. A row's shares add up to 1.

    If one sensor can explain the distance, the shares go by how far it falls without each.
    Otherwise several moved together and agree with each other, so each gets its term of the
    distance, as a multiple of what that term usually is.
    """
    detector, values = detector.for_blame, detector.standardized(windows)
    mixture, sensors = detector.mixture, detector.sensor_entries
    modes, distances, _ = match = mixture.match(values)
    falls, is_usual = np.empty(values.shape), distances <= detector.limits[0]
    # A usual window is near its mode with or without any one sensor, so the others are skipped.
    for mode in np.unique(modes[is_usual]).tolist():
        rows = np.flatnonzero(is_usual & (modes == mode))
        falls[rows] = mixture.only(mode).leave_out(values[rows], sensors)[1]
    if not is_usual.all():
        falls[~is_usual] = mixture.leave_out(values[~is_usual], sensors)[1]

    excess = np.maximum(distances - detector.levels[0], (detector.limits - detector.levels)[0] / 2)
    blame = np.where(
        falls.max(axis=1, keepdims=True) >= _EXPLAINED * excess[:, None],
        _suspicion(detector, values, falls)[:, -detector.n_columns :],
        _terms(detector, match) / detector.usual_terms,
    )
    by_sensor = np.zeros((len(windows), n_sensors))
    by_sensor[:, detector.sources] = blame + 1e-300
    return shares_of(by_sensor)


def usual_terms(detector: Detector, values: np.ndarray) -> np.ndarray:
    """For `Detector.usual_terms`, from standardised windows of normal operation."""
    detector = detector.for_blame
    means = _terms(detector, detector.mixture.match(values)).mean(axis=0)
    return means.clip(_LEAST_TERM)


def shares_of(parts: np.ndarray) -> np.ndarray:
    """Each row divided by its sum."""
    return parts / parts.sum(axis=-1, keepdims=True).clip(1e-300)


def _terms(detector: Detector, match: ModeMatch) -> np.ndarray:
    """(windows, columns): deviation times slope, summed over the entries of each sensor."""
    mixture = detector.mixture
    terms = mixture.slopes(match) * (match.completed - mixture.means[match.modes])
    for entries in detector.sensor_entries:
        terms[:, entries] = terms[:, entries].sum(axis=2, keepdims=True).clip(0)
    return terms[:, -detector.n_columns :]


def _suspicion(detector: Detector, values: np.ndarray, falls: np.ndarray) -> np.ndarray:
    """Of two sensors that disagree, the one outside its usual range is the likelier culprit."""
    sizes = np.fmax(np.abs(values), _USUAL_RANGE)
    for entries in detector.sensor_entries:
        sizes[:, entries] = sizes[:, entries].max(axis=2, keepdims=True)
    return falls * sizes**2
