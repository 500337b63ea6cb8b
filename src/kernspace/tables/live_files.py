"""Output files that can be read while they grow, and be cut back to an earlier length."""

import io
import os
import shutil
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from kernspace.core.wording import listed
from kernspace.persistence.atomic import errors_naming, replacing
from kernspace.persistence.run_record import OutputMark
from kernspace.tables import output

_CHECKED_BYTES = 4096
_CHECKED_ROWS = 8


class LiveFile(ABC):
    """A table on disk that one process adds to. Making the object changes nothing in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._columns: list[str] = []
        self._locked: BinaryIO | None = None
        if path.exists():
            self._lock()

    @property
    def is_empty(self) -> bool:
        return not (self.path.exists() and self.path.stat().st_size)

    def holds(self, mark: OutputMark) -> bool:
        """Whether the file starts with what it held when `commit` returned this mark."""
        if not mark.length:  # there is no content to recognise it by
            return mark.name == self.path.name
        return mark.length <= self._length() and mark.checksum == self._checksum(mark.length)

    def goes_past(self, mark: OutputMark | None) -> bool:
        """Whether `start_at(mark)` would remove anything."""
        return self._length() > mark.length if mark and mark.length else not self.is_empty

    def copy_rest(self, mark: OutputMark | None, copy: Path) -> None:
        """Write what `start_at(mark)` would remove into a new table."""
        copy.touch(self.path.stat().st_mode & 0o666 | 0o600, exist_ok=False)
        with replacing(copy) as temporary:
            if mark and mark.length:
                self._copy_from(mark, temporary)
            else:
                shutil.copyfile(self.path, temporary)

    def start_at(self, mark: OutputMark | None) -> None:
        """Remove what follows the mark, or everything, and get ready to write."""
        length = mark.length if mark else 0
        self._columns = mark.columns if mark and length else []
        with errors_naming(self.path):
            self._cut(length)

    def write(self, carried: pl.DataFrame, results: Mapping[str, Any]) -> None:
        frame = output.joined(carried, results)
        with errors_naming(self.path):
            if self.is_empty:  # also if a log rotation has emptied it meanwhile
                self._columns = frame.columns
                self._write_header(frame.clear())
            if frame.columns != self._columns:
                raise ValueError(
                    f"{self.path} has the columns {listed(self._columns)}, but this input gives "
                    f"{listed(frame.columns)}. Choose another output file."
                )
            self._append(frame)

    def commit(self) -> OutputMark:
        """Put all rows that were written safely on disk, and return a mark at their end."""
        with errors_naming(self.path):
            self._flush()
        length = self._length()
        checksum = self._checksum(length) if length else 0
        return OutputMark(self.path.name, self._columns, length, checksum)

    def close(self) -> None:
        if self._locked:
            self._locked.close()

    def _lock(self) -> None:
        """Keep other runs away from the file, on systems that have such locks."""
        if os.name != "posix":
            return
        import fcntl

        if self._locked:
            self._locked.close()
        self._locked = self.path.open("ab")
        try:
            fcntl.flock(self._locked, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._locked.close()
            raise OSError(f"Another run is writing {self.path}. Stop that one first.") from None
        except OSError:
            pass  # some network file systems have no locks

    @abstractmethod
    def _length(self) -> int: ...

    @abstractmethod
    def _checksum(self, length: int) -> int: ...

    @abstractmethod
    def _copy_from(self, mark: OutputMark, copy: Path) -> None: ...

    @abstractmethod
    def _cut(self, length: int) -> None: ...

    @abstractmethod
    def _write_header(self, no_rows: pl.DataFrame) -> None: ...

    @abstractmethod
    def _append(self, frame: pl.DataFrame) -> None: ...

    @abstractmethod
    def _flush(self) -> None: ...


class LiveText(LiveFile):
    """CSV or TSV. Rows are in the file as soon as they are written."""

    def _length(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def _checksum(self, length: int) -> int:
        count = min(length, _CHECKED_BYTES)
        with self.path.open("rb") as file:
            start = file.read(count)
            file.seek(length - count)
            return zlib.crc32(start + file.read(count))

    def _copy_from(self, mark: OutputMark, copy: Path) -> None:
        with self.path.open("rb") as source, copy.open("wb") as target:
            target.write(self._header(mark.columns))
            source.seek(mark.length)
            shutil.copyfileobj(source, target)

    def _cut(self, length: int) -> None:
        self.path.touch()
        self._lock()
        os.truncate(self.path, length)

    def _write_header(self, no_rows: pl.DataFrame) -> None:
        self._lock()
        self._append_bytes(self._header(no_rows.columns))

    def _append(self, frame: pl.DataFrame) -> None:
        self._append_bytes(output.text_lines(frame, output.separator_of(self.path)))

    def _flush(self) -> None:
        with self.path.open("ab") as file:
            os.fsync(file.fileno())

    def _header(self, columns: list[str]) -> bytes:
        return output.header_line(columns, output.separator_of(self.path))

    def _append_bytes(self, data: bytes) -> None:
        """All of them or none, so that a full disk leaves no broken line."""
        with self.path.open("ab", buffering=0) as file:
            start = file.tell()
            try:
                output.write_all(file, data)
            except OSError:
                file.truncate(start)
                raise


class LiveGzip(LiveText):
    """Each commit appends one complete gzip member. Readers join the members."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._start_member()

    def _start_member(self) -> None:
        self._compressed = io.BytesIO()
        self._member = output.gzip_writer(self._compressed, "")

    def _header(self, columns: list[str]) -> bytes:
        compressed = io.BytesIO()
        with output.gzip_writer(compressed, self.path.name) as member:
            member.write(super()._header(columns))
        return compressed.getvalue()

    def _append(self, frame: pl.DataFrame) -> None:
        self._member.write(output.text_lines(frame, output.separator_of(self.path)))

    def _flush(self) -> None:
        if self._member.tell():
            self._member.close()
            data = self._compressed.getvalue()
            self._start_member()
            if self.is_empty:
                self._write_header(pl.DataFrame(schema=self._columns))
            self._append_bytes(data)
        super()._flush()


class LiveParquet(LiveFile):
    """Parquet cannot be appended to, so each commit replaces the file with a longer one."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._waiting = output.ParquetParts(path)

    def close(self) -> None:
        self._waiting.close()
        super().close()

    def _length(self) -> int:
        with suppress(FileNotFoundError, pl.exceptions.PolarsError):
            return int(output.scan_parquet(self.path).select(pl.len()).collect().item())
        return 0

    def _checksum(self, length: int) -> int:
        count, scan = min(length, _CHECKED_ROWS), output.scan_parquet(self.path)
        ends = pl.concat([scan.head(count), scan.slice(length - count, count)]).collect()
        return zlib.crc32(repr([column.to_physical().to_list() for column in ends]).encode())

    def _copy_from(self, mark: OutputMark, copy: Path) -> None:
        output.write_parquet([output.scan_parquet(self.path).slice(mark.length)], copy, self.path)

    def _cut(self, length: int) -> None:
        if not length and self.path.exists():
            os.truncate(self.path, 0)
        elif length < self._length():
            self._replace([output.scan_parquet(self.path).head(length)])

    def _write_header(self, no_rows: pl.DataFrame) -> None:
        self._replace([no_rows.lazy()])

    def _append(self, frame: pl.DataFrame) -> None:
        if len(frame):
            self._waiting.append(frame)

    def _flush(self) -> None:
        if scans := self._waiting.scans():
            self._replace(scans if self.is_empty else [output.scan_parquet(self.path), *scans])
            self._waiting.close()

    def _replace(self, scans: list[pl.LazyFrame]) -> None:
        with replacing(self.path) as temporary:
            output.write_parquet(scans, temporary, self.path)
        self._lock()


def live_file(path: Path) -> LiveFile:
    if output.is_parquet(path):
        return LiveParquet(path)
    return LiveGzip(path) if output.is_gzip(path) else LiveText(path)
