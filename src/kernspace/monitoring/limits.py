"""The limit that a statistic passes at a given rate."""

import numpy as np

_TAIL_ROWS = 20  # the fewest from which the tail's shape is read
_N_STRETCHES = 10
_CHANCE_SCATTER = 2.0  # ten Poisson counts seldom have a variance of more than twice their mean
_EXCURSION_SHARE = 0.1  # of the training rows: the longest stretch that can count as an excursion
_EXCURSION_LIFT = 2.0  # the factor by which it must raise the limit
_SPIKE_LIFT = 5.0  # the same for one or two rows, which may be a long tail


def limit_for(values: np.ndarray, rate: float) -> float:
    """The level that a fresh value passes with chance `rate`. `values` are in time order.

    It passes the k-th largest of n with chance k / (n + 1), whatever their law. Where large
    values come in runs, the largest of all stands for the middle of its run. Beyond it, the
    tail is taken to follow a power law.
    """
    descending = np.sort(values)[::-1]
    count = min(max(_TAIL_ROWS, len(values) // 50), len(values) // 5)
    is_large = values > descending[count]
    n_runs = np.count_nonzero(np.diff(is_large, prepend=False) & is_large)
    first = (1 + max(int(is_large.sum()), 1) / max(int(n_runs), 1)) / 2
    place = rate * (len(values) + 1)
    if place >= first:
        return float(np.interp(place - first, np.arange(len(values)), descending))
    top = np.log(descending[: max(count, 1) + 1].clip(1e-300))
    return float(descending[0] * (first / place) ** min(np.mean(top[:-1] - top[-1]), 1.0))


def cautious_rate(values: np.ndarray, rate: float, run_length: int) -> float:
    """The rate to aim for, which is lower if some stretches have far more of the alarms.

    Their rate is then known only roughly, and a later run may well be like the worst of them.
    So it is lowered by two standard errors, leaving out as much scatter as chance can give to
    alarms that come in runs of `run_length`.
    """
    stretches = np.array_split(values > limit_for(values, rate), _N_STRETCHES)
    counts = np.array([np.count_nonzero(stretch) for stretch in stretches])
    variance = counts.var(ddof=1) - _CHANCE_SCATTER * run_length * counts.mean()
    error = np.sqrt(max(variance, 0.0) / _N_STRETCHES)
    return float(rate / (1 + 2 * error / max(counts.mean(), 1.0)))


def excursion(values: np.ndarray, rate: float) -> np.ndarray:
    """Which values belong to one brief stretch that would set the limit all by itself.

    Such a stretch is a start-up, a fault, or a sensor that moved once. Usually there is none.
    """
    length, nothing = max(int(_EXCURSION_SHARE * len(values)), 1), np.zeros(len(values), dtype=bool)
    heights = np.log((values / max(np.quantile(values, 0.85), 1e-300)).clip(1))
    totals = np.cumsum(np.append(0.0, heights))
    start = int((totals[length:] - totals[:-length]).argmax())
    is_inside = nothing.copy()
    is_inside[start : start + length] = True
    limit = limit_for(values[~is_inside], rate)
    is_inside &= values > limit
    lift = _EXCURSION_LIFT if is_inside.sum() >= 3 else _SPIKE_LIFT
    return is_inside if limit_for(values, rate) > lift * limit else nothing
