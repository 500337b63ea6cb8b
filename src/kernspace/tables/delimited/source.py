"""A file or a pipe, as runs of whole lines in UTF-8."""

import codecs
import gzip
import io
import math
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import charset_normalizer
import numpy as np

LONGEST_LINE = 2**22
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_READ_BYTES = 2**23
_FULL_PIPE = 2**12  # a writer that sends this much at once has more to come
_MAGIC_CHARACTERS = 16  # binary formats have a zero byte this early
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
        self.share_read = 0.0  # a plain number, since another thread may be reading the file

    def runs(self) -> Iterator[bytes]:
        """Lines as they arrive. Each run ends with a newline, and outside quotes."""
        held = b""
        for piece in _with_plain_newlines(self._as_utf8()):
            # Files that were joined keep their end-of-file characters.
            piece = piece.replace(b"\x1a", b"") if b"\x1a" in piece else piece
            end = piece.rfind(b"\n") + 1
            run = b"".join([held, memoryview(piece)[:end]]) if end else b""
            held = piece[end:] if end else held + piece
            if len(held) > LONGEST_LINE:
                raise ValueError(f"has a line of over {LONGEST_LINE:,} bytes.")
            # A feed that has paused is not kept waiting for a closing quote that may not come.
            if not self.is_live or held or len(piece) >= _FULL_PIPE:
                end = _before_open_quote(run)
                run, held = run[:end], run[end:] + held
            if run:
                yield run
        if held:
            yield held.removesuffix(b"\n") + b"\n"

    def _read(self) -> bytes:
        block = self._reader.read(_READ_BYTES)
        if not self.is_live:
            self.share_read = self._file.tell() / (self._status.st_size or 1)
        return block

    def _as_utf8(self) -> Iterator[bytes]:
        with self._file:
            try:
                blocks = iter(self._read, b"")
                head = b""
                for block in blocks:
                    head += block
                    # ASCII reads the same in each encoding, so it gives no clue yet.
                    if head.isascii() and b"\0" not in head and not self._encoding:
                        yield head
                        head = b""
                    elif head[-1] < 128 or len(head) > 8 * _READ_BYTES:
                        break  # not within a character, which would mislead
                encoding = self._encoding or _detect(head)
                for text in codecs.iterdecode(chain([head], blocks), encoding):
                    yield text.replace("\ufeff", "").encode()
            except UnicodeError:
                raise ValueError(
                    f"is not all {encoding} text: name its encoding with --encoding."
                ) from None
            except LookupError:
                raise ValueError(f"cannot be read as {encoding}, an unknown encoding.") from None
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"is not a whole gzip file: {error}") from None


def _detect(head: bytes) -> str:
    # A table is no prose, so no amount of symbols counts against an encoding.
    matches = charset_normalizer.from_bytes(
        head, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda x: _ENCODINGS.index(x.encoding), default=None)
    if match is None or "\0" in str(match)[:_MAGIC_CHARACTERS]:
        raise ValueError(
            "is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV, or "
            "name its encoding with --encoding."
        )
    return match.encoding


def _with_plain_newlines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """CR LF, and CR alone, as LF. A piece may end between the two."""
    ends_in_return = False
    for piece in filter(None, pieces):
        if ends_in_return:
            piece = piece.removeprefix(b"\n")
        ends_in_return = piece.endswith(b"\r")
        if b"\r" in piece:
            data = np.frombuffer(piece + b"\0", np.uint8)
            if (data[np.flatnonzero(data == ord("\r")) + 1] == ord("\n")).all():
                piece = piece.replace(b"\r", b"")  # several times as fast as the line below
            else:
                piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield piece


def _before_open_quote(run: bytes) -> int:
    """The length of the run, less a last record that still has a quote open."""
    cut, quotes = len(run), count_bytes(run, '"') if b'"' in run else 0
    while quotes % 2 and len(run) - cut < _LONGEST_QUOTED_FIELD:
        start = run.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = start, quotes - run.count(b'"', start, cut)
    return len(run) if quotes % 2 else cut


def count_bytes(data: bytes, character: str) -> int:
    """Several times as fast as `data.count`, in parts that stay in cache."""
    parts = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**18 + 1)
    return sum(int(np.count_nonzero(part == ord(character))) for part in parts)
