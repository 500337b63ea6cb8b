"""Rows with no value at all, of which only their neighbours in time can say anything."""

import numpy as np

LONGEST_BRIDGED = 5
"""A longer run of empty rows is an outage, and filling it would invent a record."""


def bridge(values: np.ndarray, is_empty: np.ndarray, times: np.ndarray | None) -> int:
    """Interpolate short runs of empty rows in place, set the other ones to NaN, and count those.

    `times` has each row's time, or is None for a table that has no order.
    """
    empty, whole = np.flatnonzero(is_empty), np.flatnonzero(~is_empty)
    values[empty] = np.nan
    if times is None:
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
