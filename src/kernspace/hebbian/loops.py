"""The serial loops of the Hebbian learners. They compile on first use and work in place.

numba's cache misses edits to a function in another file, so all of them live here.

Axes are stored one to a row. `neurons` is (axes, mean, variances, totals), with `totals` indexed
by WEIGHT, MEAN_SQUARE and STEPS; `rule` is (rate, tau, forgetting, center), and a rate of 0 is
the automatic one.
"""

from functools import partial

import numpy as np

from kernspace.core.jit import compiled

NeuronArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
RuleValues = tuple[float, float, float, bool]

WEIGHT, MEAN_SQUARE, STEPS = range(3)

_GAIN = 4.0  # the automatic rate is this over a component's variance and the rows remembered
_LONGEST_STEP = 0.5  # rate x |row|^2; the rule is unstable from about 1


_inlined = partial(compiled, inline="always")


@_inlined
def _span(start: int, stop: int) -> range:
    """Unsigned, so that no test for a negative index keeps a loop from being vectorised."""
    return range(np.uint64(start), np.uint64(stop))


@_inlined
def _sanger_step(
    axes: np.ndarray, probe: np.ndarray, target: np.ndarray, rates: np.ndarray, scores: np.ndarray
) -> None:
    """Sanger's rule: U += rate (target y' - U upper(y y')), y = U' probe. Overwrites `target`."""
    count, size = axes.shape
    for j in range(count):
        score = 0.0
        for i in range(size):
            score += axes[j, i] * probe[i]
        scores[j] = score
    for j in range(count):
        score, gain = scores[j], rates[j] * scores[j]
        for i in range(size):
            target[i] -= score * axes[j, i]
            axes[j, i] += gain * target[i]


@_inlined
def _set_rates(
    rates: np.ndarray, variances: np.ndarray, square: float, totals: np.ndarray, rule: RuleValues
) -> None:
    """`square` is the squared length of the row that is about to be learned."""
    rate, tau, _, _ = rule
    for j in range(len(rates)):
        if rate:
            rates[j] = rate / (1 + totals[STEPS] / tau)
        else:
            decayed = variances[j] * totals[WEIGHT] / _GAIN
            rates[j] = 1 / max(decayed, square / _LONGEST_STEP, 1e-300)


@_inlined
def _learn(
    row: np.ndarray,
    diagonal: float,
    neurons: NeuronArrays,
    rule: RuleValues,
    rates: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Learn and overwrite one row of orthonormal coordinates, whose k(x, x) is `diagonal`."""
    axes, mean, variances, totals = neurons
    _, _, forgetting, center = rule
    totals[WEIGHT] = forgetting * totals[WEIGHT] + 1
    share, square = 1 / totals[WEIGHT], 0.0
    totals[MEAN_SQUARE] += share * (diagonal - totals[MEAN_SQUARE])
    for i in range(len(row)):
        mean[i] += share * (row[i] - mean[i])
        row[i] -= center * mean[i]
        square += row[i] * row[i]
    _set_rates(rates, variances, square, totals, rule)
    _sanger_step(axes, row, row, rates, scores)
    totals[STEPS] += 1
    share = 2 / (totals[WEIGHT] + 1)  # later rows count more, since better axes scored them
    for j in range(len(axes)):
        length = 1e-300
        for i in range(len(row)):
            length += axes[j, i] * axes[j, i]
        variances[j] += share * (scores[j] ** 2 / length - variances[j])


@compiled
def gha_pass(
    rows: np.ndarray, diagonal: np.ndarray, neurons: NeuronArrays, rule: RuleValues
) -> None:
    """Learn the rows, whose squared lengths are `diagonal`. Overwrites `rows`."""
    rates, scores = np.empty(len(neurons[0])), np.empty(len(neurons[0]))
    for t in range(len(rows)):
        _learn(rows[t], diagonal[t], neurons, rule, rates, scores)


@compiled
def kha_pass(gram: np.ndarray, order: np.ndarray, neurons: NeuronArrays, rule: RuleValues) -> None:
    """Learn the rows of a centred Gram matrix. Each axis is a sum of all of them."""
    axes, _, variances, totals = neurons
    rates, scores, target = np.empty(len(axes)), np.empty(len(axes)), np.empty(len(gram))
    for t in order:
        for i in range(len(target)):
            target[i] = 0.0
        target[t] = 1.0
        totals[WEIGHT] += 1
        _set_rates(rates, variances, gram[t, t], totals, rule)
        _sanger_step(axes, gram[t], target, rates, scores)
        totals[STEPS] += 1
        for j in range(len(axes)):
            variances[j] += 2 * (scores[j] ** 2 - variances[j]) / (totals[WEIGHT] + 1)


@compiled
def subkha_pass(
    start: int,
    similarities: np.ndarray,
    coordinates: np.ndarray,
    factor: np.ndarray,
    members: np.ndarray,
    diagonal: np.ndarray,
    initial_rows: np.ndarray,
    residual_moments: np.ndarray,
    neurons: NeuronArrays,
    rule: RuleValues,
    exchange: tuple[int, float, float, float],
) -> int:
    """Washizawa's Algorithm 1 on a run of rows.

    Returns the number of landmarks after it, or -1 if the kernel proves indefinite. Every array
    with an entry per landmark has room for one more.

    start : the number of the run's first row, where landmarks and rows are numbered together
    similarities : k(landmarks and then rows, rows)
    coordinates : R'^-1 k(landmarks, rows)
    factor : R, with R'R = K + ridge
    members : the numbers of the landmarks
    diagonal : k(x, x), by number
    initial_rows : the rows of B that the first landmarks start with
    residual_moments : the running mean and variance of d(x), the squared distance from the span
    exchange : (n_landmarks, ridge, alpha, threshold), where a negative threshold is none
    """
    axes, mean, _, totals = neurons
    budget, ridge, alpha, threshold = exchange
    size, n_rows = coordinates.shape
    count = first = len(similarities) - n_rows
    rates, scores = np.empty(len(axes)), np.empty(len(axes))
    row, weights = np.empty(size), np.empty_like(axes)
    for t in range(n_rows):
        square = residual = diagonal[start + t]
        for i in range(count):
            residual -= coordinates[i, t] ** 2
        pivot = residual + ridge * (square or 1.0)
        if not pivot > 0:
            return -1
        average, variance = residual_moments[0], residual_moments[1]
        limit = threshold if threshold >= 0 else average + alpha * np.sqrt(variance)
        is_full = count == budget
        if residual > limit or not is_full:
            leaving = _least_used(factor, axes, diagonal, members, weights) if is_full else 0
            _admit(factor, coordinates, similarities[first + t], np.sqrt(pivot), count, t)
            members[count] = start + t
            if is_full:
                _evict(leaving, factor, coordinates, axes, mean, members, t)
            else:
                if count < len(initial_rows):
                    _initialize_landmark(initial_rows[count], square, factor, axes, count)
                count, residual = count + 1, 0.0
        for i in range(size):
            row[i] = coordinates[i, t] if i < count else 0.0
        _learn(row, square, neurons, rule, rates, scores)
        share, gap = 1 / totals[WEIGHT], residual - average
        residual_moments[0] += share * gap
        residual_moments[1] = (1 - share) * (variance + share * gap * gap)
    return count


@compiled
def _least_used(
    factor: np.ndarray,
    axes: np.ndarray,
    diagonal: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
) -> int:
    """The landmark with the least k(y, y) |B_i|^2, where R B = U. `weights` receives B."""
    count = len(factor) - 1
    least, index = np.inf, 0
    for i in range(count - 1, -1, -1):
        use = 0.0
        for j in range(len(axes)):
            known = 0.0
            for k in _span(i + 1, count):
                known += factor[i, k] * weights[j, k]
            weights[j, i] = (axes[j, i] - known) / factor[i, i]
            use += diagonal[members[i]] * weights[j, i] ** 2
        if use <= least:
            least, index = use, i
    return index


@compiled
def _admit(
    factor: np.ndarray,
    coordinates: np.ndarray,
    similarities: np.ndarray,
    pivot: float,
    count: int,
    t: int,
) -> None:
    """Make row t a landmark: R gains a column, and the rows to come gain a coordinate."""
    rest = _span(t, len(similarities))
    for s in rest:
        coordinates[count, s] = similarities[s] / pivot
    for i in range(count):
        factor[i, count] = coordinates[i, t]
        along = coordinates[i, t] / pivot
        for s in rest:
            coordinates[count, s] -= along * coordinates[i, s]
    factor[count, count] = pivot


@compiled
def _initialize_landmark(
    initial: np.ndarray, square: float, factor: np.ndarray, axes: np.ndarray, index: int
) -> None:
    """Give a new landmark y its row of B: initial / sqrt(k(y, y))."""
    for j in range(len(axes)):
        for i in range(index + 1):
            axes[j, i] += factor[i, index] * initial[j] / np.sqrt(square or 1.0)


@compiled
def _evict(
    leaving: int,
    factor: np.ndarray,
    coordinates: np.ndarray,
    axes: np.ndarray,
    mean: np.ndarray,
    members: np.ndarray,
    t: int,
) -> None:
    """Drop a landmark, and project everything on the span of the others.

    Givens rotations make R triangular again. They turn the direction that is lost onto the last
    axis, so the least-squares carry-over is to set that coordinate to zero.
    """
    last, one = len(factor) - 1, np.uint64(1)
    for i in range(last + 1):
        for k in _span(max(leaving, i - 1), last):
            factor[i, k] = factor[i, k + one]
    for i in range(leaving, last):
        members[i] = members[i + 1]
        length = np.sqrt(factor[i, i] ** 2 + factor[i + 1, i] ** 2)
        cos, sin = factor[i, i] / length, factor[i + 1, i] / length
        for k in _span(i, last):
            factor[i, k], factor[i + 1, k] = _rotated(factor[i, k], factor[i + 1, k], cos, sin)
        factor[i + 1, i] = 0.0
        for s in _span(t, coordinates.shape[1]):
            pair = _rotated(coordinates[i, s], coordinates[i + 1, s], cos, sin)
            coordinates[i, s], coordinates[i + 1, s] = pair
        for j in range(len(axes)):
            axes[j, i], axes[j, i + 1] = _rotated(axes[j, i], axes[j, i + 1], cos, sin)
        mean[i], mean[i + 1] = _rotated(mean[i], mean[i + 1], cos, sin)
    mean[last] = 0.0
    for j in range(len(axes)):
        axes[j, last] = 0.0


@_inlined
def _rotated(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    return cos * x + sin * y, cos * y - sin * x
