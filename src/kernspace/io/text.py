"""Bytes from a file or a pipe, as runs of whole lines."""

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

LONGEST_LINE = 2**22
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_READ_BYTES = 2**23
_LONGEST_QUOTED_FIELD = 2**16


class TextSource:
    """A text file, gzipped or not, or standard input if the path is "-"."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        is_stdin = str(path) == "-"
        # Unbuffered, so that a read returns whatever a pipe holds so far.
        self._file = io.FileIO(sys.stdin.fileno() if is_stdin else path, closefd=not is_stdin)
        self._status = os.fstat(self._file.fileno())
        self.is_live = not stat.S_ISREG(self._status.st_mode)
        self._reader = gzip.open(self._file) if path.suffix.lower() == ".gz" else self._file  # noqa: SIM115
        self._encoding = encoding

    @property
    def share_read(self) -> float:
        if self.is_live:
            return 0.0
        return 1.0 if self._file.closed else self._file.tell() / (self._status.st_size or 1)

    def runs(self) -> Iterator[str]:
        """Text as it arrives. Each run ends with a newline, and outside quotes."""
        held = ""
        for text in self._decoded():
            text = held + text
            end = text.rfind("\n") + 1
            if len(text) - end > LONGEST_LINE:
                raise ValueError(f"has a line of over {LONGEST_LINE:,} characters.")
            # A live feed is never kept waiting for a closing quote that may not come.
            if not self.is_live:
                end = _before_open_quote(text, end)
            held = text[end:]
            if end:
                yield text[:end]
        if held:
            yield held.removesuffix("\n") + "\n"

    def _decoded(self) -> Iterator[str]:
        with self._file:
            try:
                data = self._reader.read(_READ_BYTES)
                encoding = self._encoding or self._detect(data)
                decoder = io.IncrementalNewlineDecoder(
                    codecs.getincrementaldecoder(encoding)(), translate=True
                )
                yield decoder.decode(data).removeprefix("\ufeff")
                while data:
                    data = self._reader.read(_READ_BYTES)
                    yield decoder.decode(data, final=not data)
            except UnicodeError:
                raise ValueError(
                    f"is not all {encoding} text: name its encoding with --encoding."
                ) from None
            except LookupError:
                raise ValueError(f"cannot be read as {encoding}, an unknown encoding.") from None
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"is not a whole gzip file: {error}") from None

    def _detect(self, head: bytes) -> str:
        if len(head) == _READ_BYTES:  # a character cut in two would mislead
            head = head.rstrip(bytes(range(128, 256)))
        match = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS).best()
        if match is None or "\0" in str(match):
            raise ValueError(
                "is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV, or "
                "name its encoding with --encoding."
            )
        return match.encoding


def _before_open_quote(text: str, end: int) -> int:
    """`end`, or the start of the record that still has a quote open there."""
    if '"' not in text:
        return end
    cut, quotes = end, text.count('"', 0, end)
    while quotes % 2 and end - cut < _LONGEST_QUOTED_FIELD:
        start = text.rfind("\n", 0, cut - 1) + 1
        cut, quotes = start, quotes - text.count('"', start, cut)
    return end if quotes % 2 else cut
