"""Data frames with text and categorical columns, as coded tables and back.

pandas, polars and Dask are reached only through the frames themselves, so none is imported.
"""

import operator
from collections import Counter
from collections.abc import Collection
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np

from kernspace.core.arrays import is_lazy
from kernspace.core.encoder import Level, Levels, level_codes
from kernspace.core.notices import warn
from kernspace.core.wording import listed, name_key
from kernspace.exceptions import IgnoredColumnWarning

_FEW_LEVELS = 16  # up to this many, a level counts even if it occurs once
_MOST_LEVELS = 100  # the rarer ones are treated as unseen
_COUNTED_LEVELS = 10_000  # per partition, so that identifiers cannot fill the memory
_NUMERIC_SHARE = 0.9  # of the distinct values of a text column that holds numbers and "n/a"
_NUMBER_TYPES = ("int", "uint", "float", "double", "bool", "decimal", "complex", "sparse")
_TIME_TYPES = ("date", "time", "duration", "period")


def has_text(table: Any) -> bool:
    """Whether it is a data frame with a column whose type is not a number or a boolean."""
    is_frame = hasattr(table, "columns") and hasattr(table, "dtypes")
    is_frame &= getattr(table, "ndim", 2) == 2  # a Dask series has both too
    return is_frame and not all(map(_is_number_type, set(table.dtypes)))


def frame_levels(frame: Any) -> Levels:
    """The levels of each categorical column. Dates, identifiers and free text get none."""
    if is_lazy(frame):
        import dask

        parts = dask.compute(*map(dask.delayed(_level_counts), frame.to_delayed()))
    else:
        parts = [_level_counts(frame)]
    counts = {j: reduce(operator.add, (part[j] for part in parts)) for j in parts[0]}
    dtypes = list(frame.dtypes)
    levels = {
        j: _kept_levels(found if _is_category_type(dtypes[j]) else _by_usual_spelling(found))
        for j, found in counts.items()
        if _is_category_type(dtypes[j]) or _is_time_type(dtypes[j]) or not _holds_numbers(found)
    }
    if ignored := [repr(frame.columns[j]) for j in levels if not levels[j]]:
        warn(
            f"Ignored {listed(ignored)}: dates, identifiers and free text are not features.",
            IgnoredColumnWarning,
        )
    return levels


def levels_in_order(table: Any, categorical: Collection[int]) -> Levels:
    """The levels in these columns of a frame as they first occur, or those that rows declare."""
    if not hasattr(table, "columns"):
        return getattr(table, "levels", {})
    columns = {j: _column(table, j) for j in categorical if j < len(table.columns)}
    return {
        j: tuple(_factorized(column.drop_duplicates().compute() if is_lazy(column) else column)[0])
        for j, column in columns.items()
    }


def coded(frame: Any, levels: Levels) -> Any:
    """The frame as a coded table: an array, or a Dask frame of floats if it is lazy."""
    if is_lazy(frame):
        convert = partial(_coded_partition, levels=levels)
        return frame.map_partitions(convert, meta=convert(frame._meta))
    table = np.empty(frame.shape)
    for j, dtype in enumerate(frame.dtypes):
        column = _column(frame, j)
        if j in levels and not levels[j]:
            table[:, j] = 0
        elif j not in levels and _is_number_type(dtype):
            table[:, j] = _numbers(column)
        else:
            values, positions = _factorized(column)
            codes = level_codes(values, levels[j]) if j in levels else _parsed(values, column.name)
            table[:, j] = np.append(codes, np.nan)[positions]
    return table


def with_level_names(table: Any, levels: Levels) -> Any:
    """A coded array or frame with the levels in place of their codes; an array holds objects."""
    if not levels:
        return table
    if is_lazy(table):
        convert = partial(with_level_names, levels=levels)
        apply = table.map_partitions if hasattr(table, "columns") else table.map_blocks
        return apply(convert, meta=convert(table._meta))
    if isinstance(table, np.ndarray):
        result = table.astype(object)
        for j, names in levels.items():
            result[:, j] = _looked_up(names, table[:, j])
        return result
    result = table.copy() if hasattr(table, "iloc") else table.clone()
    for j, names in levels.items():
        column = _column(table, j)
        values = _looked_up(names, column.to_numpy())
        if hasattr(table, "iloc"):
            result.isetitem(j, type(column)(values, table.index, dtype=object))
        else:
            result.replace_column(j, type(column)(column.name, values.tolist()))
    return result


def with_numbers(frame: Any, table: np.ndarray, levels: Levels) -> Any:
    """A copy of the frame with a coded table's numbers, and its levels where it is not NaN."""
    is_pandas = hasattr(frame, "iloc")
    result = frame.copy() if is_pandas else frame.clone()
    for j, values in enumerate(table.T):
        column, changed = _column(frame, j), ~np.isnan(values)
        if j in levels and not changed.any():
            continue
        if j in levels:
            values = np.where(changed, _looked_up(levels[j], values), np.array(column, object))
        if is_pandas:
            new = type(column)(values, frame.index)
            result.isetitem(j, _typed_like(new, column) if j in levels else new)
        elif j in levels:
            texts = type(column)(column.name, [str(x) for x in values])
            result.replace_column(j, texts.cast(column.dtype))
        else:
            result.replace_column(j, type(column)(column.name, values))
    return result


def _typed_like(new: Any, old: Any) -> Any:
    """A pandas column of levels in the type of another, which may lack some of them."""
    if _is_category_type(old.dtype) and hasattr(old, "cat"):
        added = [x for x in new.unique() if x not in old.cat.categories]
        return new.astype(old.cat.add_categories(added).dtype)
    return new if _is_number_type(old.dtype) and old.isna().all() else new.astype(old.dtype)


def _looked_up(levels: tuple[Level, ...], codes: np.ndarray) -> np.ndarray:
    return np.array([*levels, None], dtype=object)[np.nan_to_num(codes, nan=-1).astype(int)]


def _coded_partition(frame: Any, levels: Levels) -> Any:
    return type(frame)(coded(frame, levels), frame.index, frame.columns)


def _level_counts(frame: Any) -> dict[int, Counter[Any]]:
    counts: dict[int, Counter[Any]] = {}
    for j in _text_positions(frame):
        column = _column(frame, j)
        values, positions = _factorized(column.head(0) if _is_time_type(column.dtype) else column)
        sizes = np.bincount(positions[positions >= 0], minlength=len(values))
        commonest = np.argsort(-sizes, kind="stable")[:_COUNTED_LEVELS]
        counts[j] = Counter({values[at]: int(sizes[at]) for at in commonest})
    return counts


def _by_usual_spelling(counts: Counter[Any]) -> Counter[Any]:
    """With all spellings of a level, such as "Good" and "good", counted as the commonest one."""
    usual: dict[str, Any] = {}
    merged = Counter[Any]()
    for value, count in counts.most_common():
        merged[usual.setdefault(name_key(str(value)), value)] += count
    return merged


def _kept_levels(counts: Counter[Any]) -> tuple[Level, ...]:
    values = sorted(counts, key=lambda value: (-counts[value], str(value)))
    if len(values) > _FEW_LEVELS:
        if 2 * len(values) > counts.total():
            return ()
        values = [value for value in values[:_MOST_LEVELS] if counts[value] > 1]
    if all(isinstance(value, Real) for value in values):
        return tuple(sorted(values))
    return tuple(sorted(sorted({str(value) for value in values}), key=name_key))


def _holds_numbers(counts: Counter[Any]) -> bool:
    """Whether a column holds numbers as objects, or many numbers as text among a few words."""
    is_number = [not np.isnan(_number(value)) for value in counts]
    if all(is_number) and not any(isinstance(value, str) for value in counts):
        return True
    return len(counts) > _FEW_LEVELS and sum(is_number) >= _NUMERIC_SHARE * len(counts)


def _parsed(values: list[Any], name: Any) -> np.ndarray:
    """Numbers that came as text or objects. A word among them marks a missing cell."""
    numbers = np.array([_number(value) for value in values])
    if len(values) > 1 and np.isnan(numbers).all():
        raise ValueError(f"Column {name!r} should hold numbers, but holds {values[0]!r}.")
    return numbers


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def _factorized(column: Any) -> tuple[list[Any], np.ndarray]:
    """The distinct values as they first occur, and each row's position among them; -1 if empty."""
    if hasattr(column, "iloc"):
        positions, distinct = column.factorize()
        values = distinct.tolist()
    else:
        column = column.cast(str)
        values = column.drop_nulls().unique(maintain_order=True).to_list()
        numbered = column.replace_strict(values, range(len(values)), default=-1, return_dtype=int)
        positions = numbered.to_numpy()
    if "" in values:
        blank = values.index("")
        del values[blank]
        positions = np.where(positions == blank, -1, positions - (positions > blank))
    return values, positions


def _numbers(column: Any) -> np.ndarray:
    if hasattr(column, "iloc"):
        return column.to_numpy(np.float64, na_value=np.nan)
    return column.cast(float).to_numpy()


def _column(frame: Any, position: int) -> Any:
    return frame.iloc[:, position] if hasattr(frame, "iloc") else frame.to_series(position)


def _text_positions(frame: Any) -> list[int]:
    return [j for j, dtype in enumerate(frame.dtypes) if not _is_number_type(dtype)]


def _is_number_type(dtype: Any) -> bool:
    name = str(dtype).lower()
    return name.startswith(_NUMBER_TYPES) and not name.startswith("interval")


def _is_time_type(dtype: Any) -> bool:
    return str(dtype).lower().startswith(_TIME_TYPES)


def _is_category_type(dtype: Any) -> bool:
    return str(dtype).lower().startswith(("categor", "enum", "dictionary"))
