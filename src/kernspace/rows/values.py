"""Finding values that no kernel can take, and saying where they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from kernspace.core.arrays import Array, namespace, to_host
from kernspace.core.wording import column_label

LARGEST_VALUE = 1e150  # its square still fits a float64


def all_usable(block: Array) -> bool:
    """A quick test that passes only if every value is finite and not too large."""
    if isinstance(block, np.ndarray):
        flat = block.ravel(order="K")
        return float(np.vdot(flat, flat)) <= LARGEST_VALUE**2
    if sparse.issparse(block):
        return all_usable(block.data)
    xp = namespace(block)
    return bool(xp.all(xp.abs(block) <= LARGEST_VALUE))


def bad_values(block: np.ndarray) -> np.ndarray:
    return ~(np.abs(block) <= np.float64(LARGEST_VALUE))


def describe_bad_value(
    block: Array, positions: Any, names: Sequence[str] | None, skip_nan: bool = False
) -> str | None:
    """Name the first bad value of a block with its row and column, if there is one."""
    if (
        skip_nan
        and isinstance(block, np.ndarray)
        and not (np.abs(block) > np.float64(LARGEST_VALUE)).any()
    ):
        return None  # only gaps: listing the entries would be slow
    entries = sparse.coo_array(to_host(block))
    is_bad = bad_values(entries.data) & ~(skip_nan & np.isnan(entries.data))
    for at in np.flatnonzero(is_bad)[:1]:
        value, row, column = entries.data[at], entries.row[at], entries.col[at]
        what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
        where = f"row {positions[row]}, column {column_label(column, names)}"
        problem = f"Input contains {what} at {where}; values must be finite and below 1e150."
        return problem + ' To fill in missing cells, use missing="fill".' * (what == "NaN")
    return None
