"""EDF and BDF recordings, read and changed a few data records at a time.

A changed recording is a copy with some samples written over, so its header, its annotations and
its other channels stay as they were, byte for byte.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kernspace.persistence.atomic import replacing
from kernspace.tables.columns import Column, choose_features, unique_names
from kernspace.tables.pieces import named_errors

SUFFIXES = (".edf", ".bdf")

_SAMPLE_BYTES = {b"0       ": 2, b"\xffBIOSEMI": 3}
_FIELD_WIDTHS = (16, 80, 8, 8, 8, 8, 8, 80, 8)
_ANNOTATION_LABELS = ("EDF Annotations", "BDF Annotations")


class Channel(NamedTuple):
    name: str
    unit: str
    physical: tuple[float, float]
    digital: tuple[int, int]
    per_record: int
    start: int
    """How many samples come before its own in each data record."""

    @property
    def step(self) -> float:
        """One digital unit, in physical ones."""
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
    has_pauses: bool

    @classmethod
    def open(cls, path: Path) -> "Recording":
        with path.open("rb") as file:
            head = file.read(256)
            if head[:8] not in _SAMPLE_BYTES:
                raise ValueError(f"{path} is not an EDF or BDF file.")
            try:
                count = max(int(head[252:]), 0)
                recording = cls._parsed(path, head, file.read(256 * count), count)
            except (ValueError, ArithmeticError):
                raise ValueError(f"{path} has a damaged or incomplete header.") from None
        return recording._checked()

    @classmethod
    def _parsed(cls, path: Path, head: bytes, rest: bytes, count: int) -> "Recording":
        text, fields = rest.decode("latin-1"), []
        for width in _FIELD_WIDTHS:
            fields.append([text[at * width : (at + 1) * width].strip() for at in range(count)])
            text = text[count * width :]
        channels, start = [], 0
        for name, label, _, unit, *limits, _, length in zip(
            unique_names(fields[0]), *fields, strict=True
        ):
            if label not in _ANNOTATION_LABELS:
                low, high, least, most = (float(x.replace(",", ".")) for x in limits)
                channel = Channel(
                    name, unit, (low, high), (int(least), int(most)), int(length), start
                )
                if not (0 < abs(channel.step) < np.inf and least < most):
                    raise ValueError
                channels.append(channel)
            if int(length) < 1:
                raise ValueError
            start += int(length)
        seconds = float(head[244:252])
        if not start or (channels and not 0 < seconds < np.inf):
            raise ValueError
        layout = start, _SAMPLE_BYTES[head[:8]], 256 * (count + 1)
        return cls(
            path, tuple(channels), int(head[236:244]), seconds, *layout, head[195:197] == b"+D"
        )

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

    def chosen(self, wanted: Sequence[str], ignored: Sequence[str]) -> list[Channel]:
        """Channels by name, as a table's columns are chosen; all of them if none is named."""
        columns = [Column(channel.name, None, np.empty(0)) for channel in self.channels]
        names = (
            [name for x in given for name in x.split(",") if name] for given in (wanted, ignored)
        )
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


class Channels:
    """Channels of one rate, as a table of shape (time, channels) in physical units."""

    def __init__(self, recording: Recording, channels: Sequence[Channel]) -> None:
        self.recording, self.channels = recording, channels
        self._length = channels[0].per_record
        self.rate = self._length / recording.record_seconds
        self.n_rows, self.n_columns = recording.n_records * self._length, len(channels)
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
        return (records * self.recording.record_samples + offsets)[:, None] + self._starts

    def _samples(self, mode: str) -> np.memmap:
        """Mapped afresh each time, so that the pages of a long record do not pile up."""
        file = self.recording
        shape = file.n_records * file.record_samples
        return np.memmap(file.path, f"V{file.sample_bytes}", mode, file.header_bytes, shape)  # type: ignore[call-overload]
