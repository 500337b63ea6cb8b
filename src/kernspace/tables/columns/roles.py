"""What a column is, judged from its first values.

A name is only a hint. It decides where the values cannot, as on the first row of a live feed.
"""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from itertools import groupby

import numpy as np

from kernspace.core.wording import name_key
from kernspace.rows.values import bad_values
from kernspace.tables.cells import TRUTH_VALUES, is_blank, is_failed_reading, is_missing
from kernspace.tables.columns.stamps import is_stamp


class Role(StrEnum):
    MEASUREMENT = "measurement"
    CATEGORY = "category"
    BOOLEAN = "true or false"
    SPARSE = "empty at first"
    TIME = "time"
    ROW_NUMBER = "row number"
    IDENTIFIER = "identifier"
    INDEX = "index"
    FOLDER = "folder"
    TEXT = "text"
    EMPTY = "empty"


FIRST_ROWS = 200
"""The rows that settle a table's layout."""
SAMPLE_ROWS = 5000
"""The rows that settle a column's role, where the first ones leave a doubt."""

_IDENTIFIER_NAME = re.compile(r"|#|(.* )?id|index|idx|row|n[or]\.?|unnamed: 0|row ?(no|num.*)")
_COUNTER_NAME = re.compile(r"(sample|seq(uence)?|record|scan|frame|step|obs)( ?(no\.?|number|#))?")
_DATE_NAME = re.compile(r"(.* )?(dat(e|um)|date ?time|time ?stamps?|unix ?time)([^a-z].*)?")
_CLOCK_NAME = re.compile(
    r"(time|epoch|elapsed|uptime|(uhr)?zeit(stempel)?|tiempo|ts|millis|micros)([^a-z].*)?"
    r"|t ?[ \[(/] ?(m?s|sec|min|h)\W*"
)

_FEWEST_VALUES = 5  # fewer may be evenly spaced by chance
_FEWEST_UNEVEN_VALUES = 20  # likewise, for a clock that jitters
_SHORTEST_RUN = 40  # of a counter that starts again; hours and days of the month are features
_MOST_LEVELS = 100


def sample_rows(n_columns: int) -> int:
    """How many rows of a binary table settle the roles of its columns."""
    return min(max(2**17 // n_columns, FIRST_ROWS), SAMPLE_ROWS)


def number_role(title: str | None, values: np.ndarray) -> Role:
    values, name = values[~bad_values(values)], _words(title)
    steps = np.diff(values)
    if _is_named_time(name, values, steps) or _is_unix_time(title, values, steps):
        return Role.TIME
    if len(values) and not (values % 1).any():
        is_named = _IDENTIFIER_NAME.fullmatch(name) and title != "NO"  # nitric oxide
        could_count = len(values) >= _FEWEST_VALUES or _COUNTER_NAME.fullmatch(name)
        if is_named or (could_count and _counts_up(steps)):
            return Role.ROW_NUMBER
        if not _is_evenly_spaced(values, steps) and _never_repeats(values):
            return Role.IDENTIFIER
    return Role.TIME if _is_evenly_spaced(values, steps) else Role.MEASUREMENT


def text_role(title: str | None, cells: Sequence[str]) -> Role:
    counts = Counter(map(str.strip, cells))
    first = list(counts)[:FIRST_ROWS]
    words = [x for x in first if not (is_blank(x) or is_missing(x) or is_failed_reading(x))]
    if not words:
        return Role.EMPTY
    if sum(map(is_stamp, words)) >= 0.9 * len(words):
        return Role.TIME
    if all(word.lower() in TRUTH_VALUES for word in words):
        return Role.BOOLEAN
    counts = Counter(map(name_key, counts.elements()))
    del counts[""]
    n_single = sum(count == 1 for count in counts.values())
    if len(counts) > _MOST_LEVELS or 4 * n_single > counts.total():
        return Role.TEXT
    # Batches such as B017 follow one another, and none comes back.
    is_serial = all(re.search(r"\d\d", x) for x in words) and _n_runs(cells) == len(counts)
    is_named = title and _IDENTIFIER_NAME.fullmatch(_words(title))
    return Role.IDENTIFIER if is_serial or is_named else Role.CATEGORY


def may_become_clock(values: np.ndarray) -> bool:
    """Whether values too few to judge have set out as a counter or a clock would."""
    if bad_values(values).any():
        return False
    is_start = values[0] in (0, 1) or _in_unix_range(values)
    steps = np.diff(values)
    is_even = bool((steps > 0).all()) and _is_constant(steps)
    return len(values) < _FEWEST_VALUES and is_start and is_even


def may_be_identifier(values: np.ndarray) -> bool:
    """Whether more values could show that these are shuffled row numbers."""
    if bad_values(values).any():
        return False
    is_dense = np.ptp(values) < SAMPLE_ROWS**2 / 20
    return bool(is_dense and not (values % 1).any() and len(np.unique(values)) == len(values))


def numbers_runs(values: np.ndarray, counter: np.ndarray) -> bool:
    """Whether `values` take a new value just where `counter` starts again, as an engine's number
    does beside its cycles."""
    count = min(len(values), len(counter))
    changes, restarts = np.diff(values[:count]) != 0, np.diff(counter[:count]) < 0
    if not restarts.any() or (changes != restarts).any() or bad_values(values).any():
        return False
    return len(np.unique(values[:count])) == restarts.sum() + 1


def _words(title: str | None) -> str:
    """TimestampMs and timestamp_ms alike as "timestamp ms"."""
    return "?" if title is None else name_key(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", title))


def _is_named_time(name: str, values: np.ndarray, steps: np.ndarray) -> bool:
    """A "time" may as well be a duration, and a "T" a temperature, so the values have a say."""
    steps = steps[: FIRST_ROWS - 1]
    if _CLOCK_NAME.fullmatch(name):
        return bool((steps >= 0).all() or (steps <= 0).all() or values.min() > 1e8)
    if re.fullmatch("t|.* time( .*)?", name) and (steps > 0).all():
        return (name == "t" and len(values) > 0) or len(values) >= _FEWEST_VALUES
    return _DATE_NAME.fullmatch(name) is not None


def _is_unix_time(title: str | None, values: np.ndarray, steps: np.ndarray) -> bool:
    if not len(values) or not _in_unix_range(values):
        return False
    if len(values) < _FEWEST_VALUES:
        return title is None and bool((steps > 0).all())
    return bool((steps >= 0).all() != (steps <= 0).all())


def _in_unix_range(values: np.ndarray) -> bool:
    """Seconds since 1970, or fractions of them, between the years 2001 and 2039."""
    low, high = values.min(), values.max()
    return any(low > 1e9 * unit and high < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def _counts_up(steps: np.ndarray) -> bool:
    """Rows may have been filtered out, and the count may start again for each long run."""
    if (steps[: FIRST_ROWS - 1] == 1).all():
        return True
    is_rising = np.mean(steps <= 0) < 1 / _SHORTEST_RUN and np.mean(steps == 1) >= 0.75
    return len(steps) >= _FEWEST_UNEVEN_VALUES and bool(is_rising)


def _is_evenly_spaced(values: np.ndarray, steps: np.ndarray) -> bool:
    """A clock may jitter and pause, but unlike a slow signal it keeps its pace."""
    if len(values) < _FEWEST_VALUES or values.min() < 0:
        return False
    steps = steps * np.sign(values[-1] - values[0])
    if (steps <= 0).any() or len(values) < _FEWEST_UNEVEN_VALUES:
        return bool(steps.min() > 0) and _is_constant(steps)
    step = np.median(steps)
    usual = steps[np.abs(steps - step) <= step / 2]
    if len(usual) < 0.75 * len(steps):
        return False
    # Jitter changes from one step to the next by as much as it strays overall. A drift does not.
    straying, changing = np.abs(usual - usual.mean()).mean(), np.abs(np.diff(usual)).mean()
    return bool(straying <= 2 * changing + 1e-9 * step)


def _is_constant(steps: np.ndarray) -> bool:
    return len(steps) == 0 or bool(np.ptp(steps) <= 0.01 * steps.max())


def _never_repeats(values: np.ndarray) -> bool:
    """Whether no whole number comes twice, although chance would have given many such pairs."""
    expected_pairs = len(values) * (len(values) - 1) / 2 / (np.ptp(values) + 1)
    return expected_pairs > 10 and len(np.unique(values)) == len(values)


def _n_runs(cells: Sequence[str]) -> int:
    return sum(1 for _ in groupby(filter(None, map(str.strip, cells))))
