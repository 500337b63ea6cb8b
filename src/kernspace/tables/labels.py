"""A carried column as class labels, in their own spelling."""

import numpy as np
import polars as pl


def column_labels(column: pl.Series, source: str, drop: bool) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each row's position among them; -1 for none, if that may be."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if not (column.dtype.is_integer() or column.dtype == pl.Boolean):
        column = column.cast(pl.String).str.strip_chars().replace("", None)
    if column.has_nulls() and not drop:
        raise ValueError(
            f"{source} has no {column.name!r} in data row {column.is_null().arg_true()[0] + 1}.\n"
            "Mend it, or leave out such rows with --missing drop."
        )
    labels, count = column.drop_nulls().unique().sort(), len(column) - column.null_count()
    if len(labels) < 2:
        raise ValueError(f"{source} needs at least two different labels in {column.name!r}.")
    if len(labels) == count or len(labels) > max(count / 2, 20):
        raise ValueError(
            f"{source} has {len(labels):,} different values of {column.name!r} in {count:,} rows, "
            "so they are not classes. Name another column with --label."
        )
    codes = (column.rank("dense").cast(pl.Int32) - 1).fill_null(-1)
    return labels.to_numpy(), codes.to_numpy()
