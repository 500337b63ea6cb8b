"""Lines among a table's rows that are no data: repeated headers, comments, totals and footers."""

import re
from collections import Counter

from kernspace.tables.cells import TextRecord, is_word, records
from kernspace.tables.layout import Layout

_TOTAL = r"(grand |sub)?totals?|sum|summe|gesamt"
_STATISTIC = r"average|mean|median|mittelwert|min(imum)?|max(imum)?|sd|std|st\.? ?dev"
SUMMARY = rf"(?i)^\s*({_TOTAL}|{_STATISTIC}) ?(\(.*\))?:?\s*$"
_LAST_LINES = 10
_LONGEST_FOOTER = 2**12


class Asides:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        # A heading of numbers alone could not be told from data if it came again.
        self._above = {_stripped(row) for row in layout.above if any(map(is_word, row.cells))}
        self._header = layout.header if layout.header and any(map(is_word, layout.header)) else []
        self._last_lines, self._is_in_footer = range(0), False
        # A label that recurs, or heads the table, is a category of the data and no summary.
        labels = Counter(row.label for row in layout.body)
        recurring = (label for label, count in labels.items() if count > 1)
        self._categories = {layout.body[0].label, *recurring} - {"Subtotal"}

    def without_footer(self, run: str, first_line: int, n_lines: int) -> str:
        """The next run of lines, with empty ones for any remarks that end it below a gap."""
        if n_lines > 1:  # a line on its own is from a live feed, or the file's unfinished last
            end = first_line + n_lines
            self._last_lines = range(end - _LAST_LINES, end + 1)
        delimiter, before = self._layout.delimiter, "\n\n" if self._is_in_footer else "\n"
        ending = (before + run[-_LONGEST_FOOTER:])[-_LONGEST_FOOTER:]
        for gap in re.finditer(rf"\n(?=[ {re.escape(delimiter)}]*\n)", ending):
            footer = ending[gap.end() :]
            remarks = records(footer.split("\n"), delimiter)
            if all(map(self._is_remark, remarks)) and not footer.count('"') % 2:
                self._is_in_footer = True
                return run[: -len(footer)] + "\n" * footer[-len(run) :].count("\n")
        self._is_in_footer = False
        return run

    def is_skipped(self, record: TextRecord) -> bool:
        """Whether it is a comment, or the heading of a file that was joined to the first."""
        cells = _stripped(record)
        if cells in self._above or record.is_comment or list(cells) == self._header:
            return True
        if cells[0] in self._header and sorted(cells) == sorted(self._header):
            raise ValueError(
                f"has its columns in another order from line {record.line} on. "
                "Give the parts as separate files."
            )
        return False

    def is_summary(self, record: TextRecord) -> bool:
        """Totals may stand anywhere, but Average or Max only sum up at the end."""
        label = record.label
        if label in self._categories or not re.match(SUMMARY, label):
            return False
        if re.match(_TOTAL, label.lower()) or record.line in self._last_lines:
            return True
        self._categories.add(label)
        return False

    def _is_remark(self, record: TextRecord) -> bool:
        is_prose = all(is_word(cell) for cell in record.cells if cell.strip())
        return is_prose and self._layout.width > 1 and not record.label[:1].isdigit()


def _stripped(record: TextRecord) -> tuple[str, ...]:
    return tuple(map(str.strip, record.cells))
