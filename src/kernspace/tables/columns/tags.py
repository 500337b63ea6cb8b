"""Noticing a log with one reading a line, which must not be read as it stands."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kernspace.tables.columns.column import Column
from kernspace.tables.columns.roles import Role

_MOST_FLAG_VALUES = 5  # a quality code beside a reading has no more than these


def refuse_long_log(columns: Sequence[Column], of_model: Sequence[str] | None) -> None:
    """Raise if there are times, tags and one column of readings, which pools all sensors.

    Given the names of a model's features, only tags that are among those count.
    """
    clocks = [x for x in columns if x.role is Role.TIME]
    numeric = (x for x in columns if x.role in (Role.MEASUREMENT, Role.SPARSE))
    if not clocks or len(readings := [x for x in numeric if _varies(x)]) != 1:
        return
    samples = (x.first_cells if x.first_values is None else x.first_values for x in clocks)
    times = list(zip(*samples, strict=False))
    for tags in (x for x in columns if x.is_text and x.role is not Role.TIME):
        is_wanted = of_model is None or not set(of_model).isdisjoint(tags.first_cells)
        if is_wanted and _are_tags(tags.first_cells, times):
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
