"""Which columns of a table a command uses as features, and which it carries to the output."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from kernspace.tables.columns import Column, ModelColumns, choose_features, find
from kernspace.tables.levels import KnownLevels
from kernspace.tables.options import ReadOptions
from kernspace.tables.roles import Role

Categories = Literal["recurring", "named"] | None
"""The columns of text that are features: those with a few recurring levels, or those that the
user names. A command that takes the former takes missing cells too."""

_MIXED_ROLES = (Role.MEASUREMENT, Role.CATEGORY, Role.BOOLEAN, Role.SPARSE)
_MOST_FLAG_VALUES = 5  # a quality code beside a reading has no more than these


class Selection(NamedTuple):
    features: list[Column]
    levels: KnownLevels
    carried: list[Column]
    kept: list[str]


def select(
    own: Sequence[Column],
    of_folders: Sequence[Column],
    options: ReadOptions,
    expected: ModelColumns | None,
    keep: Sequence[str],
    categories: Categories,
) -> Selection:
    columns = [*own, *of_folders]
    kept = [columns[j].name for j in find(columns, keep)]
    chosen, ignored = _split(columns, options.columns), [*_split(columns, options.ignore), *keep]
    if not (chosen or options.long):
        left_out = find(columns, ignored)
        _refuse_long_log([x for j, x in enumerate(columns) if j not in left_out], expected)
    is_mixed = categories == "recurring" if expected is None else bool(expected.levels)
    roles = _MIXED_ROLES if is_mixed else _MIXED_ROLES[:1]
    levels: KnownLevels
    if expected is None:
        features = choose_features(columns, chosen, ignored, roles=roles)
        levels = {at: None for at, j in enumerate(features) if categories and columns[j].is_text}
    else:
        find(columns, [*chosen, *ignored])
        features, levels = expected.find_by_name(columns) or [], expected.levels or {}
        if not features:
            is_exact = len(own) == expected.n_columns and not (chosen or ignored)
            available = (
                range(len(own))
                if is_exact
                else choose_features(columns, chosen, ignored, roles=roles)
            )
            features = expected.find_in_order(columns, available)
    used = {j for at, j in enumerate(features) if levels.get(at) != ()}
    for at, j in enumerate(features):
        if columns[j].role is Role.FOLDER and at not in levels:
            raise ValueError(
                f"has {columns[j].name!r} only as the name of a folder, not as numbers."
            )
    carried = [
        x for j, x in enumerate(columns) if j not in used and (x.title or x.role is not Role.EMPTY)
    ]
    return Selection([columns[j] for j in features], levels, carried, kept)


def _split(columns: Sequence[Column], given: Sequence[str]) -> list[str]:
    """Names may be joined by commas, unless the whole is a name itself."""
    known = {column.name for column in columns}
    return [name for x in given for name in ([x] if x in known else x.split(",")) if name]


def _refuse_long_log(columns: Sequence[Column], expected: ModelColumns | None) -> None:
    """Read as it stands, a log with one reading a line would pool all sensors in one column."""
    clocks = [x for x in columns if x.role is Role.TIME]
    numeric = (x for x in columns if x.role in (Role.MEASUREMENT, Role.SPARSE))
    if not clocks or len(readings := [x for x in numeric if _varies(x)]) != 1:
        return
    samples = (x.first_cells if x.first_values is None else x.first_values for x in clocks)
    times = list(zip(*samples, strict=False))
    for tags in (x for x in columns if x.is_text and x.role is not Role.TIME):
        is_model_wide = expected is None or (
            expected.names is not None and not set(expected.names).isdisjoint(tags.first_cells)
        )
        if is_model_wide and _are_tags(tags.first_cells, times):
            raise ValueError(
                "looks like a log with one reading a line (a long table). Give each "
                f"{tags.name!r} a column of its own with --long '{tags.name},{readings[0].name}', "
                f"or read it as it stands with --columns '{readings[0].name}'."
            )


def _varies(column: Column) -> bool:
    values = column.first_values
    return values is not None and len(np.unique(values[~np.isnan(values)])) > _MOST_FLAG_VALUES


def _are_tags(cells: Sequence[str], times: Sequence[object]) -> bool:
    """Tags recur, and no tag has two readings at one time. They share times, or take turns."""
    counts, readings = Counter(cells), list(zip(cells, times, strict=False))
    if not 1 < len(counts) <= len(cells) / 2 or len(set(readings)) < 0.9 * len(readings):
        return False
    n_turns = sum(a != b for a, b in pairwise(cells))
    return len(set(times)) <= 0.6 * len(times) or n_turns > 0.9 * len(cells)
