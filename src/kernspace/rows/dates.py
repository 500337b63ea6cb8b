"""The dates in a pandas or polars data frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernspace.core.arrays import is_lazy


def date_columns(table: Any) -> Iterator[Any]:
    """The index if it holds dates, then each column that does. Only a frame in memory has any."""
    if not (hasattr(table, "columns") and hasattr(table, "dtypes")) or is_lazy(table):
        return
    is_pandas = hasattr(table, "iloc")
    if is_pandas and _holds_dates(table.index.dtype):
        yield table.index
    for at, dtype in enumerate(table.dtypes):
        if _holds_dates(dtype):
            yield table.iloc[:, at] if is_pandas else table.to_series(at)


def in_seconds(dates: Any) -> np.ndarray:
    """Since 1970 in UTC, with NaN for a missing date."""
    if str(dates.dtype).startswith(("date32", "date64")):  # pandas cannot convert their gaps
        dates = dates.astype("timestamp[ms][pyarrow]")
    if hasattr(dates, "array"):  # pandas
        stamps = dates.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us"))
    else:
        stamps = dates.to_numpy()
    return (stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _holds_dates(dtype: Any) -> bool:
    return str(dtype).lower().startswith(("date", "timestamp"))
