"""Which columns of a table are features, and which are carried to the output."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kernspace.core.encoder import Levels
from kernspace.core.wording import listed
from kernspace.tables.roles import Role, name_key, number_role, numbers_runs, text_role


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    """Unique within its table."""
    title: str | None
    """As the header has it; None if there is no header."""
    first_values: np.ndarray | None
    """Its first numbers; None for a column of text."""
    first_cells: Sequence[str] = ()
    """The first cells of a column of text."""
    decimal: str = "."
    unit: str | None = None
    """A symbol that its cells have beside the number."""
    is_temporal: bool = False
    """Whether the file types it as dates or durations. Its `first_values` are then seconds."""
    stated_role: Role | None = None
    """What it is known to be from other evidence than its own values."""

    @cached_property
    def role(self) -> Role:
        if self.stated_role or self.is_temporal:
            return self.stated_role or Role.TIME
        if self.first_values is None:
            return text_role(self.title, self.first_cells)
        return number_role(self.title, self.first_values)

    @property
    def is_text(self) -> bool:
        return self.first_values is None and self.role not in (Role.BOOLEAN, Role.EMPTY)

    def seen_further(self, longer: "Column") -> "Column":
        """This column as more of its rows show it. The first rows settle if it holds numbers."""
        if self.first_values is not None:
            return self if longer.first_values is None else longer
        is_late = longer.first_values is not None and longer.role is Role.MEASUREMENT
        return replace(longer, stated_role=Role.SPARSE) if is_late else longer


def with_run_numbers(columns: Sequence[Column]) -> list[Column]:
    """The columns, of which those that number the runs of a counter are marked as identifiers."""
    counters = [x.first_values for x in columns if x.role is Role.ROW_NUMBER]

    def is_run_number(column: Column) -> bool:
        values = column.first_values
        if values is None or column.role is not Role.MEASUREMENT:
            return False
        return any(x is not None and numbers_runs(values, x) for x in counters)

    return [replace(x, stated_role=Role.IDENTIFIER) if is_run_number(x) else x for x in columns]


def unique_names(titles: Sequence[str | None]) -> list[str]:
    """Names for all columns: x0, x1, ... where there is none, and a_2 for a second a."""
    names: dict[str, None] = {}
    for index, title in enumerate(titles):
        name = base = title or f"x{index}"
        count = 1
        while name in names:
            count = count + 1 if count < 100 else max(count + 1, index)
            name = f"{base}_{count}"
        names[name] = None
    return list(names)


def find(columns: Sequence[Column], wanted: Sequence[str]) -> list[int]:
    """The positions of these names, whatever their case or padding."""
    exact = {column.name: index for index, column in enumerate(columns)}
    loose: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        loose.setdefault(name_key(column.name), []).append(index)

    def position(name: str) -> int:
        matches = [exact[name]] if name in exact else loose.get(name_key(name), [])
        if len(matches) > 1:
            raise ValueError(f"has several columns that could be {name!r}.")
        if not matches:
            close = get_close_matches(name, exact, n=1)
            hint = f"Is it {close[0]!r}?" if close else f"It has {listed(list(exact))}."
            raise ValueError(f"has no column {name!r}. {hint}")
        return matches[0]

    return [position(name) for name in wanted]


def choose_features(
    columns: Sequence[Column],
    chosen: Sequence[str],
    ignored: Sequence[str],
    *,
    roles: Collection[Role] = (Role.MEASUREMENT,),
) -> list[int]:
    """The chosen columns, or else those with one of these roles; but none that is ignored."""
    left_out = set(find(columns, ignored))
    others = [j for j in range(len(columns)) if j not in left_out]
    if chosen:
        features = [j for j in dict.fromkeys(find(columns, chosen)) if j not in left_out]
    elif not (features := [j for j in others if columns[j].role in roles]) and len(others) == 1:
        # A lone column of evenly spaced numbers is a sweep, and no clock.
        features = [j for j in others if _is_numeric_clock(columns[j])]
    if not features:
        raise ValueError("has no column of measurements. Name the ones to use with --columns.")
    return features


class ModelColumns(NamedTuple):
    """The columns that a fitted model takes."""

    n_columns: int
    names: Sequence[str] | None
    levels: Levels | None = None

    @classmethod
    def of(cls, model: Any) -> "ModelColumns":
        encoder = getattr(model, "_encoder", None)
        names = getattr(model, "feature_names_in_", None)
        return cls(model.n_features_in_, names, encoder and encoder.levels)

    def find_by_name(self, columns: Sequence[Column]) -> list[int] | None:
        """Where its columns are, if both sides have names."""
        if self.names is None or columns[0].title is None:
            return None
        has_names = not all(re.fullmatch(r"x\d+", name) for name in self.names)
        return find(columns, list(self.names)) if has_names or self._are_all_in(columns) else None

    def find_in_order(self, columns: Sequence[Column], available: Sequence[int]) -> list[int]:
        if len(available) == self.n_columns:
            return list(available)
        if self.names is not None and self._are_all_in(columns):
            return find(columns, list(self.names))
        raise ValueError(
            f"has {len(available)} columns of measurements, but the model takes {self.n_columns} "
            "and there are no names to match them by. Choose them with --columns or --ignore."
        )

    def _are_all_in(self, columns: Sequence[Column]) -> bool:
        return self.names is not None and {x.name for x in columns} >= set(self.names)


def _is_numeric_clock(column: Column) -> bool:
    return column.role is Role.TIME and column.first_values is not None and not column.is_temporal
