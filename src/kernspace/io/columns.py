"""Which columns of a table are features, and which are carried to the output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from unicodedata import normalize

import numpy as np

_ROW_NUMBER = re.compile(r"|#|id|index|idx|row|no\.?|nr\.?|unnamed: 0|.*[ _]id|row[ _]?(no|num.*)")
_DATE = re.compile(r"(.*[ _])?(date|date[ _]?time|time[ _]?stamp|unix[ _]?time)([^a-z].*)?")
_CLOCK = re.compile(r"(time|epoch)([^a-z].*)?")


@dataclass(frozen=True)
class Column:
    name: str
    """Unique within its table."""
    title: str | None
    """As the header has it; None if there is no header."""
    first_values: np.ndarray | None
    """Its first numbers; None for a column of text."""
    is_empty: bool = False

    @property
    def role(self) -> str:
        """Either "feature", or the reason why it is none."""
        if self.first_values is None:
            return "empty" if self.is_empty else "text"
        values = self.first_values[np.isfinite(self.first_values)]
        steps, title = np.diff(values), "?" if self.title is None else _key(self.title)
        # "time" may as well be a duration, and "t" a temperature, so their values have a say.
        is_ordered, is_long = (steps >= 0).all() or (steps <= 0).all(), len(steps) > 3
        if (
            _DATE.fullmatch(title)
            or (_CLOCK.fullmatch(title) and (is_ordered or values.min() > 1e8))
            or (title == "t" and is_long and (steps > 0).all())
        ):
            return "time"
        is_whole = len(values) > 0 and (values == np.round(values)).all()
        counts_up = is_long and (steps == 1).all()
        return (
            "row number" if is_whole and (counts_up or _ROW_NUMBER.fullmatch(title)) else "feature"
        )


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
        loose.setdefault(_key(column.name), []).append(index)

    def position(name: str) -> int:
        matches = [exact[name]] if name in exact else loose.get(_key(name), [])
        if len(matches) > 1:
            raise ValueError(f"has several columns that could be {name!r}.")
        if not matches:
            close = get_close_matches(name, exact, n=1)
            hint = f"Is it {close[0]!r}?" if close else f"It has {listed(list(exact))}."
            raise ValueError(f"has no column {name!r}. {hint}")
        return matches[0]

    return [position(name) for name in wanted]


def choose_features(
    columns: Sequence[Column], chosen: Sequence[str], ignored: Sequence[str]
) -> list[int]:
    left_out = set(find(columns, ignored))
    automatic = (index for index, column in enumerate(columns) if column.role == "feature")
    candidates = dict.fromkeys(find(columns, chosen) if chosen else automatic)
    if not (features := [index for index in candidates if index not in left_out]):
        raise ValueError("has no column of measurements. Name the ones to use with --columns.")
    return features


def match_model(
    columns: Sequence[Column], available: Sequence[int], names: Sequence[str] | None, count: int
) -> list[int]:
    """Where a model's columns are: by name if both sides have names, otherwise in order."""
    has_header = columns[0].title is not None
    has_names = names is not None and not all(re.fullmatch(r"x\d+", name) for name in names)
    if names is not None:
        is_all_there = {column.name for column in columns} >= set(names)
        if has_header and (has_names or is_all_there):
            return find(columns, names)
        if is_all_there and len(available) != count:
            return find(columns, names)
    if len(available) != count:
        raise ValueError(
            f"has {len(available)} columns of measurements, but the model takes {count} and there "
            "are no names to match them by. Choose them with --columns or --ignore."
        )
    return list(available)


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _key(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())
