"""Recordings as tables, and tables as recordings.

The table has a column `time [s]`, a column `annotations`, and `name [unit]` for each channel.
"""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from math import ceil, floor
from pathlib import Path
from typing import Any

import edfio
import numpy as np
import polars as pl

from kernspace.core.notices import warn
from kernspace.core.splits import even_spans
from kernspace.core.wording import listed
from kernspace.exceptions import LossyOutputWarning
from kernspace.media.edf import SUFFIXES, Channels, Recording
from kernspace.persistence.atomic import replacing
from kernspace.tables.held import HeldTable
from kernspace.tables.output import Write, joined, table_writer
from kernspace.tables.table import Table

ANNOTATIONS = "annotations"

_TITLE = re.compile(r"(?P<name>.+?)(\s*[\[(](?P<unit>[^\[\]()]*)[\])])?", re.DOTALL)
_ANNOTATION = re.compile(r"(?P<text>.*?)( \((?P<seconds>\d+(\.\d+)?) s\))?", re.DOTALL)
_BETWEEN = " | "
_ASCII = str.maketrans({"µ": "u", "μ": "u", "°": "deg", "Ω": "Ohm"})
_PER_SECOND = {None: 1, "s": 1, "sec": 1, "ms": 1e3, "us": 1e6, "min": 1 / 60, "h": 1 / 3600}


@contextmanager
def recording_writer(recording: Recording, path: Path) -> Iterator[Recording]:
    """Yield a copy to write samples into. It ends at `path`, as a recording or as a table."""
    if path.suffix.lower() in SUFFIXES:
        if path.suffix.lower() != recording.path.suffix.lower():
            raise ValueError(f"Cannot write {path}: keep the {recording.path.suffix} format.")
        with recording.copied(path) as copy:
            yield copy
        return
    table = _as_one_table(recording)
    marks = _marks(table)
    with (
        table_writer(path) as write,
        tempfile.TemporaryDirectory() as folder,
        recording.copied(Path(folder, "copy")) as copy,
    ):
        yield copy
        _write_table(Channels(copy, table.channels), marks, write)


@contextmanager
def held_writer(
    path: Path, table: Table, held: HeldTable, rate: float | None
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield `write(values)`, which puts new values of a table into a table or a recording."""
    if path.suffix.lower() in SUFFIXES:
        if rate is None or not 0 < rate < np.inf:
            raise ValueError(
                f"{path} needs a sampling rate: give a positive --rate, or a column of evenly "
                "spaced times in seconds."
            )
        placed = [ANNOTATIONS, *(table.clock.columns if table.clock else ())]
        if lost := [x for x in table.carried if x not in placed]:
            warn(f"{path} has no place for these columns: {listed(lost)}.", LossyOutputWarning)
        yield _recording_writer(path, held, table.features, rate)
        return

    places = {name: at for at, name in enumerate(table.own_columns)}

    def write_all(values: np.ndarray) -> None:
        for span, carried in held.carried():
            frame = joined(carried, dict(zip(table.features, values[span].T, strict=True)))
            write(frame[:, sorted(frame.columns, key=lambda x: places.get(x, len(places)))], {})

    with table_writer(path) as write:
        yield write_all


def _as_one_table(recording: Recording) -> Channels:
    first, *others = recording.by_rate(recording.channels)
    if others or len(recording.stretches) > 1:
        cause = "channels of several rates" if others else "pauses"
        raise ValueError(
            f"{recording.path} has {cause}, which a table cannot hold: "
            f"write to a {recording.path.suffix} file."
        )
    return first


def _marks(table: Channels) -> dict[int, list[str]]:
    """The annotations, by the sample nearest to their onset."""
    marks = defaultdict(list)
    for onset, seconds, text in table.recording.annotations():
        row = int(np.clip(round(onset * table.rate), 0, table.n_rows - 1))
        marks[row].append(text if seconds is None else f"{text} ({seconds} s)")
    return marks


def _write_table(source: Channels, marks: dict[int, list[str]], write: Write) -> None:
    titles = [f"{x.name} [{x.unit}]" if x.unit else x.name for x in source.channels]
    for span in even_spans(source.n_rows, 2**20 // source.n_columns + 1):
        rows = np.arange(span.start, span.stop)
        texts = [_BETWEEN.join(marks[row]) if row in marks else None for row in rows.tolist()]
        carried = {"time [s]": rows / source.rate, ANNOTATIONS: pl.Series(texts, dtype=pl.String)}
        write(pl.DataFrame(carried), dict(zip(titles, source.take(rows).T, strict=True)))


def row_times(table: Table, held: HeldTable) -> np.ndarray | None:
    """Each row's time, if the table has a clock that runs in order."""
    if not (table.clock and table.clock.is_ordered):
        return None
    return np.concatenate([table.clock.times(carried) for _, carried in held.carried()])


def sampling_rate(table: Table, times: np.ndarray | None) -> float | None:
    """Samples per second, if the times are evenly spaced and in a known unit."""
    if times is None or table.clock is None:
        return None
    unit = None if table.clock.is_in_seconds else _split(table.clock.columns[0])[1] or None
    if (per_second := _PER_SECOND.get(unit)) is None:
        return None
    step = (times[-1] - times[0]) / max(len(times) - 1, 1)
    is_even = step > 0 and np.all(np.abs(np.diff(times) - step) < step / 2)
    return float(f"{per_second / step:.5g}") if is_even else None


def _recording_writer(
    path: Path, held: HeldTable, titles: Sequence[str], rate: float
) -> Callable[[np.ndarray], None]:
    """A function that writes new values of the table as EDF or BDF. What cannot be, fails now."""
    is_deep = path.suffix.lower() == ".bdf"
    file: Any = edfio.Bdf if is_deep else edfio.Edf
    signal = edfio.BdfSignal if is_deep else edfio.EdfSignal
    labels = _labels(titles)
    ranges = [_physical_range(x, column) for x, column in zip(titles, held.values.T, strict=True)]
    per_record, seconds = _data_record(len(held.values), rate)
    if padding := -len(held.values) % per_record:
        warn(
            f"EDF holds whole data records, so the last sample is repeated {padding} times.",
            LossyOutputWarning,
        )

    def write(values: np.ndarray) -> None:
        signals = [
            signal(
                np.pad(np.clip(column, *limits), (0, padding), "edge"),
                per_record / seconds,
                label=name,
                physical_dimension=unit,
                physical_range=limits,
            )
            for (name, unit), limits, column in zip(labels, ranges, values.T, strict=True)
        ]
        annotations = [edfio.EdfAnnotation(*x) for x in _annotations(held, rate)]
        with replacing(path) as temporary:
            file(signals, data_record_duration=seconds, annotations=annotations).write(temporary)

    return write


def _physical_range(title: str, values: np.ndarray) -> tuple[float, float]:
    """Limits around the values that fit the header's 8 characters, and waste few digital steps."""
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    decimals = int(np.clip(6 - len(str(int(max(-least, most)))), 0, 4))
    low, high = ((f(x * 10**decimals)) / 10**decimals for f, x in ((floor, least), (ceil, most)))
    if max(-low, high) >= 1e7 or 0 < most - least < (high - low) / 64:
        raise ValueError(
            f"EDF cannot hold the column {title!r}, which runs from {least:.8g} to {most:.8g}: "
            "its header has 8 characters for each limit. Use another unit, or write a table."
        )
    return low, high if high > low else low + 1


def _labels(titles: Sequence[str]) -> list[tuple[str, str]]:
    """Each column's name and unit, which must fit the header."""
    labels = [_split(title) for title in titles]
    for title, (name, unit) in zip(titles, labels, strict=True):
        if len(name) > 16 or len(unit) > 8 or not (name + unit).isascii():
            raise ValueError(
                f"EDF cannot hold the column {title!r}: a name has up to 16 ASCII characters, "
                "and a unit up to 8. Rename it."
            )
    return labels


def _split(title: str) -> tuple[str, str]:
    parts: Any = _TITLE.fullmatch(title.translate(_ASCII))
    return parts["name"], parts["unit"] or ""


def _data_record(n_samples: int, rate: float) -> tuple[int, float]:
    """The samples and seconds of a record that the header can state; if possible, all are full."""
    exact = (
        Fraction(rate).limit_denominator(10_000) if rate >= 1 else 1 / Fraction(f"{1 / rate:.4g}")
    )
    for count in range(min(exact.numerator, n_samples), 0, -1):
        if not n_samples % count and (count / exact * 10**4).denominator == 1:
            return count, float(count / exact)
    return exact.numerator, float(exact.denominator)


def _annotations(held: HeldTable, rate: float) -> list[tuple[float, float | None, str]]:
    found = []
    for span, carried in held.carried():
        cells: Any = carried[ANNOTATIONS].cast(pl.String) if ANNOTATIONS in carried else []
        for row, cell in enumerate(cells, span.start):
            for mark in cell.split(_BETWEEN) if cell else ():
                parts: Any = _ANNOTATION.fullmatch(mark)
                seconds = parts["seconds"] and float(parts["seconds"])
                found.append((row / rate, seconds, parts["text"]))
    return found
