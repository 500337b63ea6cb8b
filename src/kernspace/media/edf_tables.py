"""Recordings as tables, and tables as recordings.

The table has a column `time [s]`, a column `annotations`, and `name [unit]` for each channel.
"""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kernspace.core.notices import warn
from kernspace.core.splits import even_spans
from kernspace.core.wording import listed
from kernspace.exceptions import LossyOutputWarning
from kernspace.extras import require
from kernspace.media.edf import SUFFIXES, Channels, Recording
from kernspace.persistence.atomic import replacing
from kernspace.tables.columns import Column
from kernspace.tables.held import HeldTable
from kernspace.tables.output import Write, table_writer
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
    channels, marks = _as_one_table(recording).channels, _marks(recording)
    with (
        table_writer(path) as write,
        tempfile.TemporaryDirectory() as folder,
        recording.copied(Path(folder, "copy")) as copy,
    ):
        yield copy
        _write_table(Channels(copy, channels), marks, write)


@contextmanager
def held_writer(
    path: Path, table: Table, held: HeldTable, rate: float | None
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield `write(values)`, which puts new values of a table into a table or a recording."""
    if path.suffix.lower() in SUFFIXES:
        require("edfio", "media")
        if rate is None or not 0 < rate < np.inf:
            raise ValueError(
                f"{path} needs a sampling rate: give a positive --rate, or a column of evenly "
                "spaced times in seconds."
            )
        if lost := [x for x in table.carried if x not in (ANNOTATIONS, time_column(table.carried))]:
            warn(f"{path} has no place for these columns: {listed(lost)}.", LossyOutputWarning)
        yield partial(_write_recording, path, held, _labels(table.features), rate)
        return

    def write_all(values: np.ndarray) -> None:
        for span, carried in held.carried():
            write(carried, dict(zip(table.features, values[span].T, strict=True)))

    with table_writer(path) as write:
        yield write_all


def _as_one_table(recording: Recording) -> Channels:
    first, *others = recording.by_rate(recording.channels)
    if others or recording.has_pauses:
        cause = "channels of several rates" if others else "pauses"
        raise ValueError(
            f"{recording.path} has {cause}, which a table cannot hold: "
            f"write to a {recording.path.suffix} file."
        )
    return first


def _marks(recording: Recording) -> dict[int, list[str]]:
    """The annotations, by the sample nearest to their onset."""
    edfio, table = require("edfio", "media"), _as_one_table(recording)
    read = edfio.read_edf if recording.sample_bytes == 2 else edfio.read_bdf
    marks = defaultdict(list)
    for onset, seconds, text in read(recording.path, header_encoding="latin-1").annotations:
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


def time_column(names: Sequence[str]) -> str | None:
    """The first of these carried columns whose name says that it is time."""
    return next((x for x in names if Column(x, x, np.arange(5.0)).role == "time"), None)


def sampling_rate(held: HeldTable, column: str | None) -> float | None:
    """Samples per second, if the column holds evenly spaced numbers."""
    if column is None or (per_second := _PER_SECOND.get(_split(column)[1] or None)) is None:
        return None
    texts = next(held.carried())[1][column].cast(pl.String).str.replace(",", ".")
    times = texts.cast(pl.Float64, strict=False).to_numpy()
    step = (times[-1] - times[0]) / max(len(times) - 1, 1)
    is_even = step > 0 and np.all(np.abs(np.diff(times) - step) < step / 2)
    return float(f"{per_second / step:.5g}") if is_even else None


def _write_recording(
    path: Path, held: HeldTable, labels: list[tuple[str, str]], rate: float, values: np.ndarray
) -> None:
    """A new EDF or BDF file. Each channel's range is spread over all of its digital values."""
    edfio = require("edfio", "media")
    is_deep = path.suffix.lower() == ".bdf"
    file, signal = (edfio.Bdf, edfio.BdfSignal) if is_deep else (edfio.Edf, edfio.EdfSignal)
    per_record = _samples_per_record(len(values), rate)
    padding = -len(values) % per_record
    if padding:
        warn(
            f"EDF holds whole data records, so the last sample is repeated {padding} times.",
            LossyOutputWarning,
        )
    signals = [
        signal(np.pad(column, (0, padding), "edge"), rate, label=name, physical_dimension=unit)
        for (name, unit), column in zip(labels, values.T, strict=True)
    ]
    annotations = [edfio.EdfAnnotation(*x) for x in _annotations(held, rate)]
    seconds = round(per_record / rate, 6)
    with replacing(path) as temporary:
        file(signals, data_record_duration=seconds, annotations=annotations).write(temporary)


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


def _samples_per_record(n_samples: int, rate: float) -> int:
    """A record lasts a time that the header can state; if possible, none is left part full."""
    whole_seconds = Fraction(rate).limit_denominator(10_000).numerator
    for count in range(min(whole_seconds, n_samples), 0, -1):
        if not n_samples % count and abs(round(count / rate, 6) * rate - count) < 1e-9:
            return count
    return whole_seconds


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
