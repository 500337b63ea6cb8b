"""Choosing the likeliest mode of many windows at once, in single precision.

With x a 1 and then the window, a mode's cost is a quadratic form x'Qx. That is linear in the
products x_i x_j, so one matrix product gives the costs of all modes for a block of windows.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_BLOCK_PRODUCTS = 2**18
_ROUNDING = 4 * np.finfo(np.float32).eps


class ModeScreen:
    def __init__(self, means: np.ndarray, precisions: np.ndarray, costs: np.ndarray) -> None:
        slopes = -np.matvec(precisions, means)
        forms = np.empty((len(means), means.shape[1] + 1, means.shape[1] + 1))
        forms[:, 0, 0], forms[:, 1:, 1:] = costs - np.vecdot(slopes, means), precisions
        forms[:, 0, 1:] = forms[:, 1:, 0] = slopes
        forms -= forms.mean(axis=0)  # what all modes share decides nothing
        sizes = np.abs(forms).sum(axis=2).max(axis=0)
        self.entries = np.flatnonzero(sizes[1:] > 1e-9)
        kept = np.append(0, 1 + self.entries)
        # Each entry is paired with those up to half way round a circle, which meets every pair.
        shifts = np.arange(len(kept) // 2 + 1)[:, None]
        weights = forms[:, kept, kept[(np.arange(len(kept)) + shifts) % len(kept)]]
        weights *= np.where(2 * shifts % len(kept), 2, 1)
        with np.errstate(over="ignore"):
            self.weights = weights.reshape(len(means), -1).astype(np.float32)
            self.error_weights = (_ROUNDING * sizes[kept]).astype(np.float32)

    @np.errstate(over="ignore", invalid="ignore")
    def __call__(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each window's mode, and whether that is sure: rounding cannot have changed it."""
        (n_modes, n_products), size = self.weights.shape, len(self.error_weights)
        length = min(max(_BLOCK_PRODUCTS // n_products, 32), len(windows))
        n_blocks = -(-len(windows) // length)
        values = np.ones((size, n_blocks * length), np.float32)
        values[1:, : len(windows)] = windows.T[self.entries]
        blocks = np.tile(values.reshape(size, n_blocks, length).swapaxes(0, 1), (1, 2, 1))
        shifted = sliding_window_view(blocks, size, axis=1)[:, : n_products // size].mT
        products = np.empty(shifted.shape[1:], np.float32)
        costs, each = np.empty((values.shape[1], n_modes), np.float32), np.arange(values.shape[1])
        for block, block_costs in zip(shifted, costs.reshape(n_blocks, length, -1), strict=True):
            np.multiply(block, block[0], out=products)
            np.matmul(products.reshape(-1, length).T, self.weights.T, out=block_costs)
        modes = costs.argmin(axis=1)
        lowest = costs[each, modes]
        costs[each, modes] = np.inf
        margins = costs[each, costs.argmin(axis=1)] - lowest
        is_sure = margins > self.error_weights @ np.square(values)
        return modes[: len(windows)], is_sure[: len(windows)]
