"""Rows with no number at all in a timed table, where their neighbours say more than the model."""

from typing import Any

import numpy as np

from kernspace.rows.dates import date_columns, in_seconds

LONGEST_BRIDGED = 5
"""A longer run of empty rows is an outage, and filling it would invent a record."""


def frame_times(frame: Any) -> np.ndarray | None:
    """Each row's time, if a data frame's index or one of its columns has ascending dates."""
    for times in map(in_seconds, date_columns(frame)):
        if (np.diff(times) >= 0).all() and times[-1] > times[0]:
            return times
    return None


def bridge(values: np.ndarray, is_empty: np.ndarray, times: np.ndarray) -> int:
    """Interpolate short runs of empty rows in place, set the other ones to NaN, and count those."""
    empty, whole = np.flatnonzero(is_empty), np.flatnonzero(~is_empty)
    values[empty] = np.nan
    if not len(whole):
        return len(empty)
    following = np.searchsorted(whole, empty)
    before, after = (whole[np.clip(x, 0, len(whole) - 1)] for x in (following - 1, following))
    with np.errstate(all="ignore"):
        shares = (times[empty] - times[before]) / (times[after] - times[before])
    short = (
        (after - before <= LONGEST_BRIDGED + 1) & (after > before) & (shares >= 0) & (shares <= 1)
    )
    first, last = values[before[short]], values[after[short]]
    values[empty[short]] = first + shares[short, None] * (last - first)
    return int(np.sum(~short))
