"""Reading the numbers that a regressor is to predict."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from kernspace.core.arrays import to_host
from kernspace.core.fences import Fences
from kernspace.core.notices import warn
from kernspace.core.wording import counted
from kernspace.exceptions import OutlierWarning
from kernspace.rows.values import bad_values

_SAMPLE_ROWS = 100_000


def read_targets(y: Any, n_rows: int) -> tuple[np.ndarray, bool]:
    """y as rows x targets, and whether it had one dimension."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    try:
        values = check_array(to_host(y), dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    except ValueError as error:
        raise ValueError(f"y must hold numbers; for labels use KernelFDA. {error}") from None
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(values):,}.")
    for row in np.nonzero(bad_values(values))[0][:1]:
        raise ValueError(f"Input y contains NaN or infinity at row {row}: it needs a target.")
    return values.reshape(n_rows, -1), values.ndim == 1


def without_placeholders(
    values: np.ndarray,
    weights: np.ndarray | None,
    positions: np.ndarray | range,
    earlier: np.ndarray | None = None,
) -> np.ndarray | None:
    """The weights, with 0 where a target holds one and the same wild value, such as -9999.

    Wild values that differ may be a real tail, and stay. `earlier` are more of the targets.
    """
    sample = values[:: len(values) // _SAMPLE_ROWS | 1]
    sample = sample if earlier is None else np.concatenate([earlier, sample])
    is_wild = Fences.of(sample, by_column=True).is_wild(values)
    if len(wild := np.unique(values[is_wild])) != 1:
        return weights
    rows = np.flatnonzero(is_wild.any(axis=1))
    warn(
        f"Left out {counted(len(rows), 'row')} whose target is {wild[0]:g}, which is far from all "
        f"other targets. The first is row {positions[rows[0]]}.",
        OutlierWarning,
    )
    return ~is_wild.any(axis=1) * (1.0 if weights is None else weights)
