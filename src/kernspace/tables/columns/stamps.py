"""Dates and times of day in text, as seconds."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache, partial

import numpy as np
import polars as pl

from kernspace.tables.cells import mapped

DAY_SECONDS = 86_400

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_DATE = (
    rf"{_WEEKDAY}(?:"
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-[01]\d$|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?[-/. ]+{_MONTH}[-/., ]+(?:\d{{4}}|\d\d)|{_MONTH}[-/. ]+\d\d?[-/, ]+\d{{4}})"
)
_TIME = (
    r"[T_, ]*(?P<hour>\d+)(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,:]\d+)?))?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:[A-Z]{1,4})?(?:(?P<sign>[-+])(?P<offset>\d\d(?::?\d\d)?))?"
)
_STAMP = re.compile(rf"(?:{_DATE})(?:{_TIME})?|\d+:\d\d(?::\d\d)?(?:[.,:]\d+)?(?: ?[AaPp][Mm])?")
_ISO_FRACTIONS = {19: "", 23: ".%3f", 26: ".%6f"}  # by length; these are 7 times as quick as %.f


def is_stamp(cell: str) -> bool:
    """Whether the cell is a date, a time of day, or both."""
    return _STAMP.fullmatch(cell.strip()) is not None


def is_bare_date(cell: str) -> bool:
    return re.fullmatch(_DATE, cell.strip()) is not None


def date_orders(stamp: str) -> Sequence[str]:
    """The orders of day, month and year that such a stamp may have, the likeliest first.

    The empty order reads it as a time of day alone, such as 18.00.00.
    """
    if not re.match(_DATE, stamp):
        return [""]
    stamp = re.sub(f"^{_WEEKDAY}", "", stamp)
    if re.match(r"\d{4}", stamp):
        return ["ymd"]
    is_american = re.search("^[A-Za-z]|[AP]M$", stamp)
    return ["mdy", "dmy", "ymd", ""] if is_american else ["dmy", "mdy", "ymd", ""]


def stamp_seconds(stamps: pl.Series, order: str) -> np.ndarray:
    """Seconds since 1970, or since midnight where there is no date; NaN for what is no stamp."""
    if not order:
        return mapped(stamps, _time_seconds)
    if order == "ymd" and (seconds := _iso_seconds(stamps)) is not None:
        return seconds
    # A column has far fewer different dates, and different times, than it has stamps.
    dates = stamps.str.extract(f"^({_DATE})")
    date_seconds: Callable[[str], float] = partial(_date_seconds, order)
    return mapped(dates, date_seconds) + mapped(stamps.str.strip_prefix(dates), _time_seconds)


def _iso_seconds(stamps: pl.Series) -> np.ndarray | None:
    """The quick way, if all stamps are in the commonest form."""
    first = stamps[0] or ""
    form = f"%Y-%m-%d{'T' if 'T' in first else ' '}%H:%M:%S{_ISO_FRACTIONS.get(len(first), '%.f')}"
    times = stamps.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return None if times.has_nulls() else times.to_physical().to_numpy() / 1e6


def _date_seconds(order: str, text: str) -> float:
    text = re.sub(f"^{_WEEKDAY}", "", text)
    fields = dict(zip(order, [*re.findall(r"\d+|[A-Za-z]+", text), "1"], strict=False))
    try:
        name = fields["m"][:3].lower()
        month = _MONTHS.index(name) + 1 if name in _MONTHS else int(fields["m"])
        year = int(fields["y"])
        year += 0 if year > 99 else 1900 if year > 68 else 2000  # as strptime does
        return (date(year, month, int(fields["d"])) - date(1970, 1, 1)).days * DAY_SECONDS
    except ValueError:
        return np.nan


@lru_cache(maxsize=DAY_SECONDS)
def _time_seconds(text: str) -> float:
    if not (time := re.fullmatch(_TIME, text)):
        return np.nan if text else 0.0
    hour, minute = float(time["hour"]), int(time["minute"] or 0)
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"].lower() == "pm")
    if offset := time["offset"]:
        minute -= int(time["sign"] + "1") * (60 * int(offset[:2]) + int(offset[2:][-2:] or 0))
    return 3600 * hour + 60 * minute + float(re.sub("[,:]", ".", time["second"] or "0"))
