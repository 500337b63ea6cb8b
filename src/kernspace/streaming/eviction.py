"""Which landmarks a streaming basis can best do without."""

import numpy as np

from kernspace.core.arrays import squared_norms
from kernspace.core.basis import Basis
from kernspace.core.moments import Moments

# k(y, y) |W_i|^2 is the inverse of the share of landmark i that the others do not span.
# Past this, rounding in the whitening matrix would build up from block to block.
_WORST_CONDITION = 1e8


def choose_evictions(
    basis: Basis, moments: Moments, excess: int, protected: np.ndarray
) -> np.ndarray:
    """Every nearly redundant landmark, then the cheapest ones until `excess` are gone.

    Landmark i alone spans the direction W_i, so losing it costs the second moment along that
    direction: energy_i / norm_i, with energy_i = W_i M W_i' and norm_i = |W_i|^2.
    """
    whitening = basis.whitening
    norms = squared_norms(whitening)
    limits = _WORST_CONDITION / basis.kernel.diagonal(basis.landmarks)
    redundant = norms > limits
    most = max(excess, 0) + int(redundant.sum())
    if not most:
        return np.empty(0, dtype=int)

    # Evicting a landmark mostly raises the cost of losing the others, so a shortlist is enough.
    candidates = np.flatnonzero(redundant | (~protected & (excess > 0)))
    directions = whitening[candidates]
    times_moments = moments.times_covariance(directions, center=False)
    losses = np.einsum("ij,ij->i", times_moments, directions) / norms[candidates]
    shortlist = np.argsort(np.where(redundant[candidates], -1.0, losses))[: 3 * most + 4]
    candidates, directions = candidates[shortlist], directions[shortlist]
    overlaps, energies = directions @ directions.T, times_moments[shortlist] @ directions.T
    return candidates[_greedy(overlaps, energies, limits[candidates], excess)]


def _greedy(
    overlaps: np.ndarray, energies: np.ndarray, limits: np.ndarray, excess: int
) -> list[int]:
    """Evict one at a time, projecting each evicted direction out of the others."""
    size = len(overlaps)
    norms, energy = overlaps.diagonal().copy(), energies.diagonal().copy()
    along, cross = np.zeros((size, size)), np.zeros((size, size))
    evicted: list[int] = []
    any_redundant = True
    for step in range(size):
        if any_redundant:
            index = int((norms / limits).argmax())
            any_redundant = norms[index] > limits[index]
        if not any_redundant:
            if step >= excess:
                break
            index = int((energy / norms).argmin())
        unit, earlier = norms[index] ** -0.5, along[:step, index]
        p = (overlaps[index] - earlier @ along[:step]) * unit
        q = (energies[index] - earlier @ cross[:step] - cross[:step, index] @ along[:step]) * unit
        q -= p * (energy[index] / norms[index] / 2)
        along[step], cross[step] = p, q
        energy -= 2 * p * q
        norms -= p * p
        np.maximum(norms, limits / _WORST_CONDITION, out=norms)  # its least possible value
        energy[index] = np.inf
        evicted.append(index)
    return evicted
