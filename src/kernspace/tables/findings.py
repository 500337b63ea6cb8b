"""What was found while reading a table: levels, missing values, and lines that are no data."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kernspace.core.encoder import Levels
from kernspace.core.wording import counted, listed
from kernspace.tables.chunks import Chunk
from kernspace.tables.columns.levels import MOST_LEVELS, KnownLevels, LevelCodes, respelling_notes
from kernspace.tables.options import ReadOptions


class Findings:
    """Of the chunks read so far. Those of pieces that were read apart can be merged."""

    def __init__(self, features: Sequence[str], known: KnownLevels, options: ReadOptions) -> None:
        self._features, self._known = features, known
        self.codes = {
            j: LevelCodes(levels or (), options) for j, levels in known.items() if levels != ()
        }
        self.n_rows = self.n_incomplete = 0
        self.n_missing = np.zeros(len(features), dtype=int)
        """For each feature."""
        self.first_problem: str | None = None
        self._n_skipped = Counter[str]()
        self._first_skipped: dict[str, tuple[str, int]] = {}

    @property
    def levels(self) -> Levels:
        return {j: tuple(self.codes[j].levels) if j in self.codes else () for j in self._known}

    def add(self, chunk: Chunk, file_name: str) -> None:
        self.n_rows += len(chunk.values)
        if chunk.problem:
            self.n_incomplete += int((~chunk.is_complete).sum())
            self.n_missing += np.isnan(chunk.values).sum(axis=0)
            self.first_problem = self.first_problem or f"{file_name}, {chunk.problem}"
        for line, kind in chunk.skipped:
            self._n_skipped[kind] += 1
            self._first_skipped.setdefault(kind, (file_name, line))

    def merge(self, later: "Findings") -> None:
        self.n_rows += later.n_rows
        self.n_incomplete += later.n_incomplete
        self.n_missing += later.n_missing
        self.first_problem = self.first_problem or later.first_problem
        self._n_skipped += later._n_skipped
        self._first_skipped = later._first_skipped | self._first_skipped
        for j, codes in self.codes.items():
            codes.extend(later.codes[j])

    def notes(self, with_file_names: bool) -> list[str]:
        notes = []
        for kind, count in self._n_skipped.items():
            name, line = self._first_skipped[kind]
            place = f"line {line}" + f" of {name}" * with_file_names
            notes.append(f"Skipped {counted(count, kind)}, {'the first ' * (count > 1)}on {place}.")
        for j, codes in self.codes.items():
            notes += respelling_notes(self._features[j], codes.respelled)
        if full := [self._features[j] for j, codes in self.codes.items() if codes.is_full]:
            notes.append(f"Only the first {MOST_LEVELS} levels are told apart in {listed(full)}.")
        return notes
