"""Rows that sum up the rows above them, such as totals and means, known by their numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal

import numpy as np

from kernspace.tables.delimited.records import TextRecord

LAST_ROWS = 10
"""Any of a table's last rows may sum it up. Before them, only one labelled as a summary can."""

_TOTAL = r"(grand |sub)?totals?|sum|summe|gesamt"
_LABELS = {
    "sum": _TOTAL,
    "mean": "average|mean|mittelwert",
    "median": "median",
    "min": "min(imum)?",
    "max": "max(imum)?",
    "sd": r"sd|std|st\.? ?dev",
}
SUMMARY_LABEL = rf"(?i)\b({_TOTAL})\b|^\s*({'|'.join(_LABELS.values())}) ?(\(.*\))?:?\s*$"

_NUMBERED = re.compile(r"[-+.]?\d")
_SAMPLE_VALUES = 2**16
_UNLIKELY = 1e-5  # the chance of a match below which a row needs no label such as Total


class Summaries:
    """Keeps the sums of the rows so far, and an even sample of them."""

    def __init__(self, first_labels: Iterable[str], n_columns: int) -> None:
        labels = Counter(first_labels)
        self._usual = {label for label, count in labels.items() if count > 1} | {*list(labels)[:1]}
        self._usual -= {"Subtotal"}  # which recurs, and is never data
        self._of_data = {label for label in self._usual if _named(label) != "sum"}
        self._data_patterns = {_pattern(label) for label in labels if re.search(r"\d", label)}
        self._sums, self._counts = np.zeros((2, 2, n_columns))  # of all rows, and of this section
        self._sample: list[np.ndarray] = []
        self._n_rows, self._stride = 0, 1

    def add(self, rows: np.ndarray) -> None:
        """Take in the next rows of data."""
        sums, counts = np.einsum("ij->j", rows), len(rows)
        if np.isnan(sums).any():
            sums, counts = np.nansum(rows, axis=0), counts - np.isnan(rows).sum(axis=0)
        self._sums += sums
        self._counts += counts
        while (self._n_rows + len(rows)) // self._stride > max(_SAMPLE_VALUES // len(sums), 64):
            self._sample = [np.concatenate([rows[:0], *self._sample])[::2]]
            self._stride *= 2
        if len(sampled := rows[-self._n_rows % self._stride :: self._stride]):
            self._sample.append(sampled.copy())
        self._n_rows += len(rows)

    def may_sum_up(self, label: str, is_near_end: bool, is_last: bool) -> bool:
        """A quick test, which spares `sums_up` the rows that are labelled as data are."""
        if label in self._of_data:
            return False
        if is_last or (is_near_end and not self._is_like_data(label)):
            return True
        return re.search(SUMMARY_LABEL, label) is not None

    def sums_up(self, label: str, row: np.ndarray) -> bool:
        """Whether the row's numbers are a statistic of those added. If so, a new section starts.

        A match that chance could give counts only if the label names that statistic.
        """
        for statistic, chance in self._matches(row):
            is_sum = statistic == "sum"
            is_labelled = re.search(SUMMARY_LABEL, label) if is_sum else _named(label) == statistic
            if is_labelled or (chance < _UNLIKELY and (is_sum or not self._is_like_data(label))):
                self._sums[1] = self._counts[1] = 0
                return True
        return False

    def claims_to_sum_up(self, label: str, is_near_end: bool) -> bool:
        """Whether a row that does not sum up has a label that no row of data would have.

        People are called Max and Min. A class may be called Average, but shows before the end.
        """
        named = _named(label)
        if named == "sum" or (named in ("mean", "median", "sd") and is_near_end):
            return label not in self._usual
        if named and not is_near_end:
            self._of_data.add(label)
        return False

    def _is_like_data(self, label: str) -> bool:
        """Whether it is a number, or is built as the first rows' S12 or "Jan 5 2024" are."""
        return bool(_NUMBERED.match(label)) or _pattern(label) in self._data_patterns

    def _matches(self, row: np.ndarray) -> Iterator[tuple[str, float]]:
        """The statistics that the row holds, each with the chance that a row of data would."""
        if self._n_rows < 2:
            return
        sample = np.concatenate(self._sample)
        used = ~np.isnan(row) & (np.count_nonzero(~np.isnan(sample), axis=0) > 1)
        if not used.any():
            return
        row, sample = row[used], sample[:, used]
        sums, counts = self._sums[:, used], self._counts[:, used]
        means, spread = sums / np.maximum(counts, 1), np.nanstd(sample, axis=0)
        lowest, highest = np.nanmin(sample, axis=0), np.nanmax(sample, axis=0)
        # A sheet shows fewer digits than it calculates with.
        rounding = _last_digits(row) / 2 + 0.01 * spread
        summing = rounding + 0.01 * spread * np.sqrt(counts[0])
        is_thinned = self._stride > 1
        sampling = rounding + is_thinned * 4 * spread / np.sqrt(len(sample))
        candidates = {
            "mean": (means, rounding),
            "sum": (np.concatenate([sums, means]), summing),  # a row of totals averages some
            "median": ([np.nanmedian(sample, axis=0)], sampling),
            "min": ([np.minimum(lowest, row) if is_thinned else lowest], rounding),
            "max": ([np.maximum(highest, row) if is_thinned else highest], rounding),
            "sd": ([spread, np.nanstd(sample, axis=0, ddof=1)], sampling),
        }
        extent = np.maximum(highest, row) - np.minimum(lowest, row)
        for statistic, (expected, tolerance) in candidates.items():
            is_match = (np.abs(row - np.asarray(expected)) <= tolerance).any(axis=0)
            if is_match.mean() < 0.75:
                continue
            n_alike = np.count_nonzero(np.abs(sample - row) <= tolerance, axis=0)
            chances = np.maximum((n_alike - 1) / len(sample), 2 * tolerance / (extent + tolerance))
            if statistic in ("min", "max"):  # the last rows of a trend come close to these too
                extreme = lowest if statistic == "min" else highest
                digits = np.maximum(_last_digits(row), _last_digits(extreme))
                is_match = (np.abs(row - extreme) < digits * 0.51) & (not is_thinned)
            yield statistic, float(np.minimum(chances, 1).prod()) if is_match.all() else 1.0


def without_likely_summaries(rows: list[TextRecord]) -> list[TextRecord]:
    """For judging the columns, before any numbers are read: a total would break a clock's pace."""
    is_numbered = _NUMBERED.match(rows[0].label)

    def is_likely(label: str) -> bool:
        return bool(re.search(SUMMARY_LABEL, label) or (is_numbered and not _NUMBERED.match(label)))

    end = len(rows)
    while end > max(len(rows) - LAST_ROWS, 2) and is_likely(rows[end - 1].label):
        end -= 1
    return rows[:end]


def _named(label: str) -> str | None:
    """The statistic whose name is all of the label."""
    if not re.search(SUMMARY_LABEL, label):
        return None
    for statistic, pattern in _LABELS.items():
        if re.fullmatch(rf"(?i)({pattern}) ?(\(.*\))?:?", label):
            return statistic
    return None


def _pattern(label: str) -> str:
    """Such as a0-0 for Run12-3."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", label))


def _last_digits(values: np.ndarray) -> np.ndarray:
    """0.01 for 3.25, and 1 for 300."""
    exponents = [int(Decimal(repr(x)).normalize().as_tuple().exponent) for x in values.tolist()]
    return 10.0 ** np.minimum(exponents, 0)
