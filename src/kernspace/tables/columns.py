"""Which columns of a table are features, and which are carried to the output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from kernspace.core.wording import listed

_IDENTIFIER = re.compile(r"|#|(.* )?id|index|idx|row|n[or]\.?|unnamed: 0|row ?(no|num.*)")
_COUNTER = re.compile(r"(sample|seq(uence)?|record|scan|frame|step|obs)( ?(no\.?|number|#))?")
_DATE = re.compile(r"(.* )?(dat(e|um)|date ?time|time ?stamp|unix ?time|zeitstempel)([^a-z].*)?")
_CLOCK = re.compile(
    r"(time|epoch|elapsed|uptime|(uhr)?zeit|tiempo|ts|millis|micros)([^a-z].*)?"
    r"|t ?[ \[(/] ?(m?s|sec|min|h)\W*"
)
_ENOUGH_TO_JUDGE = 5  # values that are not in order by chance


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
        title = "?" if self.title is None else _words(self.title)
        if self._is_time(title, values):
            return "time"
        is_whole = len(values) > 0 and (values == np.round(values)).all()
        could_count = len(values) >= _ENOUGH_TO_JUDGE or _COUNTER.fullmatch(title)
        counts_up = could_count and (np.diff(values) == 1).all()
        is_named = _IDENTIFIER.fullmatch(title) and self.title != "NO"  # nitric oxide
        return "row number" if is_whole and (counts_up or is_named) else "feature"

    @property
    def may_be_counting(self) -> bool:
        """Whether it has set out as a row number would, on too few rows to tell."""
        values = self.first_values
        if values is None or self.role != "feature":
            return False
        return values[0] in (0, 1) and bool((np.diff(values) == 1).all())

    def _is_time(self, title: str, values: np.ndarray) -> bool:
        """A "time" may as well be a duration, and a "T" a temperature, so the values have a say."""
        if _DATE.fullmatch(title):
            return True
        steps, is_long = np.diff(values), len(values) >= _ENOUGH_TO_JUDGE
        if _CLOCK.fullmatch(title):
            return bool((steps >= 0).all() or (steps <= 0).all() or values.min() > 1e8)
        if not (len(values) and (steps > 0).all()):
            return False
        if self.title == "t" or (is_long and re.fullmatch("t|.* time( .*)?", title)):
            return True
        # Seconds since 1970, or thousandths of them, between the years 2001 and 2039.
        is_unix = any(1e9 < values[0] / unit <= values[-1] / unit < 2.2e9 for unit in (1, 1e3))
        return is_unix and (is_long or self.title is None)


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


class ModelColumns(NamedTuple):
    """The columns that a fitted model takes."""

    n_columns: int
    names: Sequence[str] | None

    @classmethod
    def of(cls, model: Any) -> "ModelColumns":
        return cls(model.n_features_in_, getattr(model, "feature_names_in_", None))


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


def _key(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


def _words(name: str) -> str:
    """TimestampMs and timestamp_ms alike as "timestamp ms"."""
    return _key(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", name))
