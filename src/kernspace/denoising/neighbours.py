"""A second pass over an image or a signal, in which each patch is filtered with those like it.

A first estimate, the pilot, tells which nearby patches are alike and in which directions they
vary. The group of noisy patches then gets the Wiener filter of that local subspace (Lebrun, Buades
and Morel, 2013). All values are in units of the noise, which is white. A signal is an image of
height 1.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from kernspace.core.jit import compiled

_NOISE_SHARE = 0.85  # the pilot has lost some of the signal, so the noise is weighed down to match


class Grouping(NamedTuple):
    """Pairs are (down, across), in pixels. A patch's width is a multiple of 4."""

    patch: tuple[int, int]
    step: tuple[int, int]
    """Between the patches that each start a group."""
    search: tuple[int, int]
    """The number of places at which like patches are sought."""
    size: int
    """The number of patches in a group."""
    noise_in_guide: float = 0.3
    """Matching on the pilot alone would pick the patches that share its errors."""


def group_filtered(noisy: np.ndarray, pilot: np.ndarray, grouping: Grouping) -> np.ndarray:
    """A better estimate than `pilot`, (height, width, channels). The first channel is matched."""
    places = np.array(noisy.shape[:2]) - grouping.patch + 1
    search = np.minimum(grouping.search, places)
    tops, lefts = (
        np.r_[0 : n - 1 : step, n - 1] for n, step in zip(places, grouping.step, strict=True)
    )
    guide = pilot[..., 0] + grouping.noise_in_guide * (noisy[..., 0] - pilot[..., 0])
    size = min(grouping.size, int(search.prod()))
    groups = np.zeros((len(tops) * len(lefts), size, 2), np.int64)
    distances, least = np.empty(search[1], guide.dtype), np.empty(size, guide.dtype)
    _find_similar(guide, tops, lefts, grouping.patch, search[0], distances, least, groups)

    # Arrays are made here, since each one that is made in compiled code takes a second to compile.
    cosines = _cosine_basis(grouping.patch, noisy.dtype)
    planes = (np.ascontiguousarray(np.moveaxis(x, 2, 0)) for x in (noisy, pilot))
    shapes = (3, size, len(cosines)), (3, size, size), (3, len(cosines))
    scratch = tuple(np.empty(shape, noisy.dtype) for shape in shapes)
    sums = np.zeros((noisy.shape[2], 2, *noisy.shape[:2]), noisy.dtype)
    for *pair, own in zip(*planes, sums, strict=True):
        _add_filtered(*pair, groups, grouping.patch, cosines, *scratch, own)
    return np.moveaxis(sums[:, 0] / sums[:, 1], 0, 2)


@cache
def _cosine_basis(patch: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    return np.kron(*(dct(np.eye(side), axis=0, norm="ortho") for side in patch)).astype(dtype)


@compiled
def _find_similar(
    guide: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    patch: tuple[int, int],
    n_lines: int,
    distances: np.ndarray,
    least: np.ndarray,
    groups: np.ndarray,
) -> None:
    """Fill groups x size x 2 with the top and left of the patches nearest to each on the grid."""
    search = n_lines, len(distances)
    for number in range(len(groups)):
        group = groups[number]
        top, left = tops[number // len(lefts)], lefts[number % len(lefts)]
        first_y = min(max(top - search[0] // 2, 0), tops[-1] + 1 - search[0])
        first_x = min(max(left - search[1] // 2, 0), lefts[-1] + 1 - search[1])
        least[:] = np.inf
        for y in range(first_y, first_y + search[0]):
            distances[:] = 0
            for i in range(patch[0]):
                _add_distances(guide[top + i, left:], guide[y + i, first_x:], patch[1], distances)
            if y == top:  # the patch itself must win any tie, so that every pixel is covered
                distances[left - first_x] = -1
            for x in range(search[1]):
                if distances[x] < least[-1]:
                    _insert(least, group, distances[x], y, first_x + x)


@compiled
def _add_distances(own: np.ndarray, line: np.ndarray, length: int, distances: np.ndarray) -> None:
    """Add the squared distance of `own[:length]` from the line at each shift."""
    for j in range(0, length, 4):  # four pixels a sweep keep the sums in registers for longer
        a, b, c, d, rest = own[j], own[j + 1], own[j + 2], own[j + 3], line[j:]
        for x in range(len(distances)):
            p, q, r, s = rest[x] - a, rest[x + 1] - b, rest[x + 2] - c, rest[x + 3] - d
            distances[x] += p * p + q * q + r * r + s * s


@compiled
def _insert(least: np.ndarray, group: np.ndarray, distance: float, y: int, x: int) -> None:
    """Put a place into a group that is sorted by distance, and drop its last."""
    at = len(least) - 1
    while at and least[at - 1] > distance:
        least[at], group[at, 0], group[at, 1] = least[at - 1], group[at - 1, 0], group[at - 1, 1]
        at -= 1
    least[at], group[at, 0], group[at, 1] = distance, y, x


@compiled
def _add_filtered(
    noisy: np.ndarray,
    pilot: np.ndarray,
    groups: np.ndarray,
    patch: tuple[int, int],
    cosines: np.ndarray,
    patches: np.ndarray,
    squares: np.ndarray,
    means: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add one channel's weighted, filtered patches to sums[0], and their weights to sums[1].

    With Y and X the centred noisy and pilot patches as rows, and n their number, the result is
    Y X' (X X' + n I)^-1 X. The group's mean is shrunk in a cosine basis, against noise of 1 / n.
    A group that lets less noise through has more weight.
    """
    size, (height, width) = groups.shape[1], patch
    y, x, filtered = patches[0], patches[1], patches[2]
    mean, spectrum, power = means[0], means[1], means[2]
    for number in range(len(groups)):
        group = groups[number]
        _gather_centred(noisy, group, width, y, mean)
        np.dot(cosines, mean, spectrum)
        _gather_centred(pilot, group, width, x, mean)
        np.dot(cosines, mean, power)
        for j in range(len(mean)):
            spectrum[j] *= power[j] * power[j] / (power[j] * power[j] + 1 / size)
        np.dot(spectrum, cosines, mean)
        np.dot(x, x.T, squares[0])
        weight = noisy.dtype.type(1 / (1 + _invert_with_ridge(squares[0], squares[1, 0])))
        np.dot(y, x.T, squares[1])
        np.dot(squares[1], squares[0], squares[2])
        np.dot(squares[2], x, filtered)
        for k in range(size):
            for i in range(height):
                row, left = group[k, 0] + i, group[k, 1]
                totals, weights = sums[0, row, left:], sums[1, row, left:]
                details, base = filtered[k, i * width :], mean[i * width :]
                for j in range(width):
                    totals[j] += weight * (details[j] + base[j])
                    weights[j] += weight


@compiled
def _gather_centred(
    image: np.ndarray, group: np.ndarray, width: int, out: np.ndarray, mean: np.ndarray
) -> None:
    """Fill `mean` with that of the group's patches, and `out` with the patches less their mean."""
    size, n_values = out.shape
    mean[:] = 0
    for k in range(size):
        for i in range(n_values // width):
            source, target = image[group[k, 0] + i, group[k, 1] :], out[k, i * width :]
            for j in range(width):
                target[j] = source[j]
        for j in range(n_values):
            mean[j] += out[k, j]
    for j in range(n_values):
        mean[j] /= size
    for k in range(size):
        for j in range(n_values):
            out[k, j] -= mean[j]


@compiled
def _invert_with_ridge(gram: np.ndarray, pivot: np.ndarray) -> float:
    """(gram + ridge I)^-1 in place, by Gauss-Jordan: at this size, several times LAPACK's speed.

    Returns the filter's degrees of freedom: the trace of gram times that inverse.
    """
    size = len(gram)
    ridge = _NOISE_SHARE * size
    for k in range(size):
        gram[k, k] += ridge
    for k in range(size):
        scale, gram[k, k] = gram.dtype.type(1) / gram[k, k], 1
        for j in range(size):
            pivot[j] = gram[k, j] * scale
        for i in range(size):
            factor, gram[i, k] = gram[i, k], 0
            for j in range(size):
                gram[i, j] -= factor * pivot[j]
        for j in range(size):
            gram[k, j] = pivot[j]
    freedom = 0.0
    for k in range(size):
        freedom += 1 - ridge * gram[k, k]
    return max(freedom, 0.0)
