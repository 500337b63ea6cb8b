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


def placeholder_rows(
    values: np.ndarray, positions: np.ndarray | range, earlier: np.ndarray | None = None
) -> np.ndarray:
    """Whether each row's target is a placeholder, such as -9999. It warns of those by `positions`.

    A placeholder is a wild value that repeats, or the only one that does not. Several different
    wild values may be a real tail, and stay. `earlier` are more of the targets.
    """
    sample = values[:: len(values) // _SAMPLE_ROWS | 1]
    sample = sample if earlier is None else np.concatenate([earlier, sample])
    is_wild = Fences.of(sample, by_column=True).is_wild(values)
    wild, counts = np.unique(values[is_wild], return_counts=True)
    placeholders = wild if np.sum(counts == 1) == 1 else wild[counts > 1]
    is_placeholder = (is_wild & np.isin(values, placeholders)).any(axis=1)
    if len(rows := np.flatnonzero(is_placeholder)):
        warn(
            f"Left out {counted(len(rows), 'row')} whose target is "
            f"{' or '.join(f'{x:g}' for x in placeholders[:3])}, which is far from all other "
            f"targets. The first is row {positions[rows[0]]}, counting from 0.",
            OutlierWarning,
        )
    return is_placeholder
