"""Lag windows: each row joined with the rows before it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def lag_windows(
    rows: np.ndarray, lags: int, history: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One window per row, oldest row first, and the history to pass with the next batch.

    With no history, the first row stands in for those before it. The windows are a
    read-only view of one copy of the rows, so they cost no memory of their own.
    """
    history = np.repeat(rows[:1], lags, axis=0) if history is None else history
    run = np.ascontiguousarray(np.concatenate([history, rows]))
    width = rows.shape[1]
    windows = sliding_window_view(run.ravel(), (lags + 1) * width)[::width]
    return windows, run[len(run) - lags :].copy()
