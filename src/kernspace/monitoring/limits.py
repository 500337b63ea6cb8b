"""The limits that the two statistics pass at a given rate."""

import numpy as np

_TAIL_ROWS = 20  # the fewest from which the tail's shape is read
_STANDBY = 6.0  # times the largest value: the limit of a statistic that is to give no false alarm
HEIGHT_POWER = 6
LEAST_LIMITS = np.array([1.0, 1e-9])
"""Of T2 and SPE, for data that does not vary at all."""


def joint_limits(statistics: np.ndarray, rate: float, shares: np.ndarray) -> np.ndarray:
    """A limit for each column, such that a fresh row passes one or more with chance `rate`.

    `shares` divide that chance between the columns.
    """
    columns = np.sort(statistics.T)[:, ::-1]
    # Rows that pass both limits count once. That overlap is read where there are enough rows.
    counts = np.ceil(max(rate * len(statistics), _TAIL_ROWS) * shares).astype(int)
    counts = counts.clip(0, len(statistics) - 1)
    passing = statistics > columns[np.arange(len(counts)), counts]
    overlap = passing.sum() / max(passing.any(axis=1).sum(), 1)
    rates = rate * shares * max(overlap, 1.0)
    return np.array([_passed_at(*pair) for pair in zip(statistics.T, rates, strict=True)])


def heights(statistics: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Each column's power mean, up to its limit. It follows the high values, as a limit must."""
    powers = np.minimum(statistics / limits, 1.0) ** HEIGHT_POWER
    return np.maximum(limits * powers.mean(axis=0) ** (1 / HEIGHT_POWER), LEAST_LIMITS / 2)


def tail_width(values: np.ndarray) -> float:
    """The step in log(limit) that makes the limit e times less likely to be passed."""
    count = min(max(_TAIL_ROWS, len(values) // 50), len(values) // 2)
    top = np.log(np.sort(values)[-count - 1 :].clip(1e-300))
    return float(min(np.mean(top[1:] - top[0]), 1.0))


def _passed_at(values: np.ndarray, rate: float) -> float:
    """The level that a fresh value passes with chance `rate`.

    It passes the k-th largest of n with chance k / (n + 1), whatever their law. Where large
    values come in runs, the largest of all stands for the middle of its run.
    """
    descending = np.sort(values)[::-1]
    if not rate:
        return float(_STANDBY * descending[0])
    is_large = values > descending[min(max(_TAIL_ROWS, len(values) // 50), len(values) // 5)]
    n_runs = np.count_nonzero(np.diff(is_large, prepend=False) & is_large)
    first = (1 + max(int(is_large.sum()), 1) / max(int(n_runs), 1)) / 2
    place = rate * (len(values) + 1)
    if place < first:
        return float(descending[0] * (first / place) ** tail_width(values))
    return float(np.interp(place - first, np.arange(len(values)), descending))
