"""EDF and BDF recordings, read and changed a few data records at a time.

A changed recording is a copy with some samples written over, so its header, its annotations and
its other channels stay as they were, byte for byte.
"""

import re
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import edfio
import numpy as np

from kernspace.persistence.atomic import replacing
from kernspace.tables.columns.column import Column, split_names, unique_names
from kernspace.tables.columns.selection import choose_features
from kernspace.tables.paths import named_errors

SUFFIXES = (".edf", ".bdf")

_SAMPLE_BYTES = {b"0       ": 2, b"\xffBIOSEMI": 3}
_LONGEST_HEADER = 256 * 10_000
_N_RECORDS_FIELD = slice(236, 244)
_DECIMAL_COMMA = re.compile(rb"(?<=\d),(?=\d)")
_ANNOTATION_LABEL, _STAND_IN = re.compile(rb"[EB]DF Annotations"), "(annotations)"
_ANNOTATION_LIST = re.compile(rb"([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?\x14([^\0]*)\x14")


class Channel(NamedTuple):
    name: str
    unit: str
    physical: tuple[float, float]
    digital: tuple[int, int]
    per_record: int
    start: int
    """How many samples come before its own in each data record."""

    @classmethod
    def of(cls, signal: Any, name: str, start: int) -> "Channel":
        ranges = signal.physical_range, signal.digital_range
        return cls(name, signal.physical_dimension, *ranges, signal.samples_per_data_record, start)

    @property
    def is_unused(self) -> bool:
        """Whether its range is empty, as recorders mark a channel that has no signal."""
        return self.physical[0] == self.physical[1] or self.digital[0] >= self.digital[1]

    @property
    def step(self) -> float:
        """One digital unit, in physical ones."""
        if self.is_unused:
            return 1.0
        return (self.physical[1] - self.physical[0]) / (self.digital[1] - self.digital[0])


@dataclass(frozen=True)
class Recording:
    path: Path
    channels: tuple[Channel, ...]
    n_records: int
    record_seconds: float
    record_samples: int
    sample_bytes: int
    header_bytes: int
    texts: tuple[slice, ...]
    """The bytes of a data record that hold annotations. The first begin with the record's time."""
    may_pause: bool

    @classmethod
    def open(cls, path: Path) -> "Recording":
        with path.open("rb") as file:
            head = file.read(_LONGEST_HEADER)
        if head[:8] not in _SAMPLE_BYTES:
            raise ValueError(f"{path} is not an EDF or BDF file.")
        try:
            recording = cls._from_header(path, head)
        except (ValueError, ArithmeticError, LookupError, NameError):
            raise ValueError(f"{path} has a damaged or incomplete header.") from None
        return recording._checked()

    @classmethod
    def _from_header(cls, path: Path, head: bytes) -> "Recording":
        """edfio gets only the start of the file, since it would load a BDF file whole."""
        size = _SAMPLE_BYTES[head[:8]]
        read = edfio.read_edf if size == 2 else edfio.read_bdf
        # edfio hides the channels with this label, whose place in a data record is needed too.
        plain = _ANNOTATION_LABEL.sub(_STAND_IN.ljust(15).encode(), _DECIMAL_COMMA.sub(b".", head))
        with warnings.catch_warnings(action="ignore"):  # that data records are missing
            header = read(plain, header_encoding="latin-1")
        signals = header.signals
        starts = [0, *accumulate(x.samples_per_data_record for x in signals)]
        names = unique_names([x.label.strip() for x in signals])
        is_text = [x.label == _STAND_IN for x in signals]
        channels = tuple(
            Channel.of(signal, names[at], starts[at])
            for at, signal in enumerate(signals)
            if not is_text[at]
        )
        seconds = header.data_record_duration
        if np.diff(starts).min() < 1 or (channels and not 0 < seconds < np.inf):
            raise ValueError
        texts = tuple(
            slice(size * starts[at], size * starts[at + 1]) for at in np.flatnonzero(is_text)
        )
        layout = starts[-1], size, 256 * (len(signals) + 1), texts, header.reserved[3:5] == "+D"
        return cls(path, channels, int(head[_N_RECORDS_FIELD]), seconds, *layout)

    def _checked(self) -> "Recording":
        size = max(self.path.stat().st_size - self.header_bytes, 0)
        held, spare = divmod(size, self.record_samples * self.sample_bytes)
        if self.n_records == -1 and not spare:  # the count was never filled in
            return replace(self, n_records=held)._checked()
        if held < self.n_records or self.n_records == -1:
            raise ValueError(
                f"{self.path} is truncated: it breaks off in data record {held + 1:,}."
            )
        if held > self.n_records:
            raise ValueError(
                f"{self.path} is damaged: it holds {held:,} data records, "
                f"but its header says {self.n_records:,}."
            )
        if not (self.channels and held):
            raise ValueError(f"{self.path} holds no samples.")
        return self

    @cached_property
    def stretches(self) -> list[range]:
        """The data records of each stretch that has no pause in it."""
        if not (self.may_pause and self.texts):
            return [range(self.n_records)]
        onsets = [self._onset(text) for text in self._texts(self.texts[0])]
        half_sample = self.record_seconds / max(x.per_record for x in self.channels) / 2
        pauses = np.flatnonzero(np.abs(np.diff(onsets) - self.record_seconds) > half_sample) + 1
        return [range(*ends) for ends in pairwise([0, *pauses.tolist(), self.n_records])]

    def annotations(self) -> list[tuple[float, float | None, str]]:
        """Each one's onset in seconds from the first sample, its duration and its text."""
        start = self._onset(next(self._texts(self.texts[0]))) if self.texts else 0.0
        found = [
            (float(onset) - start, float(seconds) if seconds else None, _decoded(text))
            for place in self.texts
            for record in self._texts(place)
            for onset, seconds, texts in _ANNOTATION_LIST.findall(record)
            for text in filter(None, texts.split(b"\x14"))
        ]
        return sorted(found, key=lambda annotation: annotation[0])

    def _texts(self, place: slice) -> Iterator[bytes]:
        """These bytes of each data record."""
        shape = self.n_records, self.record_samples * self.sample_bytes
        return map(bytes, np.memmap(self.path, np.uint8, "r", self.header_bytes, shape)[:, place])

    def _onset(self, text: bytes) -> float:
        try:
            return float(text.partition(b"\x14")[0])
        except ValueError:
            raise ValueError(f"{self.path} is damaged: a data record has no time.") from None

    def chosen(self, wanted: Sequence[str], ignored: Sequence[str]) -> list[Channel]:
        """Channels by name, as a table's columns are chosen; all of them if none is named."""
        columns = [Column(channel.name, None, np.empty(0)) for channel in self.channels]
        names = split_names(wanted, columns), split_names(ignored, columns)
        with named_errors(str(self.path)):
            return [self.channels[at] for at in choose_features(columns, *names)]

    def by_rate(self, channels: Sequence[Channel]) -> list["Channels"]:
        lengths = dict.fromkeys(channel.per_record for channel in channels)
        return [Channels(self, [x for x in channels if x.per_record == n]) for n in lengths]

    @contextmanager
    def copied(self, path: Path) -> Iterator["Recording"]:
        """A copy to write samples into, which appears at `path` once that is done."""
        with replacing(path) as temporary:
            shutil.copyfile(self.path, temporary)
            yield replace(self, path=temporary)


def _decoded(text: bytes) -> str:
    """The format asks for UTF-8, but older recorders write Latin-1."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


class Channels:
    """Channels of one rate, as a table of shape (time, channels) in physical units."""

    def __init__(
        self, recording: Recording, channels: Sequence[Channel], records: range | None = None
    ) -> None:
        self.recording, self.channels = recording, channels
        self.records = range(recording.n_records) if records is None else records
        self._length = channels[0].per_record
        self.rate = self._length / recording.record_seconds
        self.n_rows, self.n_columns = len(self.records) * self._length, len(channels)
        self._starts = np.array([x.start for x in channels])
        self._steps = np.array([x.step for x in channels])
        self._least, self._most = np.array([x.digital for x in channels]).T
        self._zeros = np.array([x.physical[0] for x in channels]) - self._least * self._steps

    def take(self, indices: np.ndarray) -> np.ndarray:
        stored = self._samples("r")[self._places(indices)]
        padded = np.zeros((*stored.shape, 4), np.uint8)
        padded[..., -stored.itemsize :] = stored[..., None].view(np.uint8)
        digital = padded.view("<i4")[..., 0] >> (32 - 8 * stored.itemsize)  # keeps the sign
        return digital * self._steps + self._zeros

    def put(self, start: int, values: np.ndarray) -> None:
        digital = np.clip(np.rint((values - self._zeros) / self._steps), self._least, self._most)
        samples = self._samples("r+")
        stored = digital.astype("<i4")[..., None].view(np.uint8)[..., : samples.itemsize]
        places = self._places(np.arange(start, start + len(values)))
        samples[places] = stored.copy().view(samples.dtype)[..., 0]
        samples.flush()

    def _places(self, indices: np.ndarray) -> np.ndarray:
        records, offsets = np.divmod(indices, self._length)
        records += self.records.start
        return (records * self.recording.record_samples + offsets)[:, None] + self._starts

    def _samples(self, mode: str) -> np.memmap:
        """Mapped afresh each time, so that the pages of a long record do not pile up."""
        file = self.recording
        shape = file.n_records * file.record_samples
        return np.memmap(file.path, f"V{file.sample_bytes}", mode, file.header_bytes, shape)  # type: ignore[call-overload]
