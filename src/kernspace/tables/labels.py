"""A carried column as what a model is to predict: labels in their own spelling, or numbers."""

import numpy as np
import polars as pl

from kernspace.core.groups import are_measurements
from kernspace.core.wording import name_key
from kernspace.tables.cells import any_number
from kernspace.tables.columns.levels import respelling_notes
from kernspace.tables.table import Table

_FEW_LETTERS = 10


def column_labels(
    column: pl.Series, table: Table, may_be_numbers: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each row's position among them; -1 for none.

    Numbers that look like measurements are refused, unless `may_be_numbers`.
    """
    source = table.name
    labels, codes = _coded(column, table)
    count = int((codes >= 0).sum())
    if len(labels) < 2:
        raise ValueError(f"{source} needs at least two different labels in {column.name!r}.")
    found = f"{source} has {len(labels):,} different values of {column.name!r} in {count:,} rows"
    to_regress = f"To predict a number, use `kernspace regress fit --target {column.name!r}`."
    numbers = table.numbers(labels)
    is_numeric = np.isfinite(numbers).mean() > 0.9
    if len(labels) == count or len(labels) > max(count / 2, 20):
        advice = to_regress if is_numeric else "Name another column with --label."
        raise ValueError(f"{found}, so they are not classes. {advice}")
    if is_numeric and not may_be_numbers and are_measurements(numbers, codes[codes >= 0]):
        raise ValueError(
            f"{found}, which look like measurements and not classes.\n"
            f"{to_regress} If they are classes, name a --method."
        )
    return labels.to_numpy(), codes


def labels_among(
    column: pl.Series, classes: np.ndarray, table: Table
) -> tuple[np.ndarray, np.ndarray]:
    """A model's classes and then the column's other labels, and each row's position among them.

    Text matches text by its spelling. Where either side holds numbers, 1 also matches 1.0.
    """
    found, codes = _coded(column, table)
    labels = classes.tolist()
    places = {name_key(str(x)): j for j, x in enumerate(labels)}
    places |= {str(x): j for j, x in enumerate(labels)}
    by_value = {}
    if column.dtype.is_numeric() or not isinstance(labels[0], str):
        by_value = {any_number(str(x)): j for j, x in enumerate(labels)}
    positions = []
    for label, number in zip(found.cast(pl.String), table.numbers(found), strict=True):
        position = places.get(label, places.get(name_key(label), by_value.get(number)))
        if position is None:
            position = len(labels)
            labels.append(label)
        positions.append(position)
    return np.array(labels, dtype=object), np.array([*positions, -1])[codes]


def _coded(column: pl.Series, table: Table) -> tuple[pl.Series, np.ndarray]:
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if not (column.dtype.is_integer() or column.dtype == pl.Boolean):
        column = column.cast(pl.String).str.strip_chars().replace("", None)
        column = _in_usual_spelling(column, table)
    codes = (column.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    return column.drop_nulls().unique().sort(), codes


def _in_usual_spelling(column: pl.Series, table: Table) -> pl.Series:
    """With "good" as "Good" if that is commoner. The letters of an alphabet keep their case."""
    counts = column.drop_nulls().rename("label").value_counts()
    labels = counts.sort("count", "label", descending=[True, False])["label"].to_list()
    if len(labels) > _FEW_LETTERS and all(len(label) == 1 for label in labels):
        return column
    usual = {name_key(label): label for label in reversed(labels)}
    respelled = {x: usual[name_key(x)] for x in labels if x != usual[name_key(x)]}
    table.notify(*respelling_notes(column.name, respelled))
    return column.replace(respelled) if respelled else column


def column_targets(column: pl.Series, table: Table) -> np.ndarray:
    """Each row's number; NaN for none."""
    values = table.numbers(column) if column.dtype != pl.Boolean else column.cast(float).to_numpy()
    words = column.filter(np.isnan(values)).drop_nulls()
    if len(np.unique(values[np.isfinite(values)])) < max(words.n_unique(), 1):
        such = f", but values such as {str(words[0])!r}" if len(words) else ""
        raise ValueError(
            f"{table.name} does not have numbers in {column.name!r}{such}. To predict a label, "
            f"use `kernspace classify fit --label {column.name!r}`."
        )
    return values
