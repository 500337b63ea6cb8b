"""Lines among a table's rows that are no data: comments, repeated headings and footers."""

import re

from kernspace.tables.cells import is_word
from kernspace.tables.delimited.layout import Layout
from kernspace.tables.delimited.records import TextRecord, records

_LONGEST_FOOTER = 2**12


class NonDataLines:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._is_in_footer = layout, False
        # A heading of numbers alone could not be told from data if it came again.
        self._above = {_stripped(row) for row in layout.above if any(map(is_word, row.cells))}
        self._header = layout.header if layout.header and any(map(is_word, layout.header)) else []
        self._settings = {row.label for row in layout.above if layout.shape.has_stray_label(row)}
        self.first_cells = [cells[0] for cells in self._above] + self._header[:1]
        """What the lines of a heading start with."""

    def split_footer(self, run: bytes) -> tuple[bytes, str]:
        """The next run of lines, and any remarks that end it below an empty line."""
        delimiter, before = self._layout.delimiter, "\n\n" if self._is_in_footer else "\n"
        # The cut may fall within a character, but a footer starts after a newline.
        ending = (before + run[-_LONGEST_FOOTER:].decode(errors="ignore"))[-_LONGEST_FOOTER:]
        for gap in re.finditer(rf"\n(?=[ {re.escape(delimiter)}]*\n)", ending):
            footer = ending[gap.end() :]
            remarks = records(footer.split("\n"), delimiter)
            if all(map(self._is_remark, remarks)) and not footer.count('"') % 2:
                self._is_in_footer = True
                end = len(run) - min(len(footer.encode()), len(run))
                return run[:end], run[end:].decode()
        self._is_in_footer = False
        return run, ""

    def kind(self, record: TextRecord) -> str | None:
        """What the line is, if it is no data. A heading comes again where files were joined."""
        cells = _stripped(record)
        if record.is_blank:
            return "empty line"
        if cells in self._above or list(cells) == self._header or cells[0] in self._settings:
            return "repeated heading"
        if self._layout.shape.is_comment(record):
            return "comment"
        if cells[0] in self._header and sorted(cells) == sorted(self._header):
            raise ValueError(
                f"has its columns in another order from line {record.line} on. "
                "Give the parts as separate files."
            )
        return None

    def _is_remark(self, record: TextRecord) -> bool:
        is_prose = all(is_word(cell) for cell in record.cells if cell.strip())
        could_be_data = record.n_filled > 1 and not self._layout.shape.numeric
        is_stamped = record.label[:1].isdigit()
        return is_prose and self._layout.width > 1 and not (could_be_data or is_stamped)


def _stripped(record: TextRecord) -> tuple[str, ...]:
    return tuple(map(str.strip, record.cells))
