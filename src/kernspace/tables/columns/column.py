"""A column as its first values show it, and finding columns by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from kernspace.core.wording import listed, name_key
from kernspace.tables.columns.roles import Role, number_role, numbers_runs, text_role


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

    def updated_from(self, longer: "Column") -> "Column":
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


def split_names(given: Sequence[str], columns: Sequence[Column] = ()) -> list[str]:
    """Names may be joined by commas, unless the whole is the name of one of the columns."""
    known = {column.name for column in columns}
    return [name for x in given for name in ([x] if x in known else x.split(",")) if name]
