"""Text columns as codes, for the column encoder."""

from collections.abc import Mapping, Sequence
from unicodedata import normalize

import numpy as np
import polars as pl

from kernspace.core.encoder import UNSEEN, Level
from kernspace.core.wording import listed, name_key
from kernspace.tables.cells import any_number, is_missing, mapped
from kernspace.tables.options import ReadOptions

KnownLevels = Mapping[int, tuple[Level, ...] | None]
"""By position among the features: a model's levels, none if it ignores the column, or None if
there is no model yet."""

MOST_LEVELS = 250


class LevelCodes:
    """Numbers the levels of a column as they first occur, after those that a model knows."""

    def __init__(self, known: Sequence[Level], options: ReadOptions) -> None:
        self.levels = list(known)
        self.is_full = False
        """Whether a level has come that there was no room for."""
        self.respelled: dict[str, str] = {}
        """The level that each other spelling was taken for."""
        self._options, self._is_fitted = options, bool(known)
        self._codes = {_spelled(str(level)): code for code, level in enumerate(known)}
        self._alike = {self._key(str(level)): code for code, level in enumerate(known)}

    def __call__(self, cells: pl.Series) -> np.ndarray:
        """The code of each cell; NaN for one that is missing."""
        return mapped(cells.cast(pl.String), self.code)

    def code(self, cell: str) -> float:
        level = _spelled(cell)
        if not level or self._options.marks_missing(level):
            return np.nan
        if (code := self._codes.get(level)) is not None:
            return code
        if (code := self._alike.get(key := self._key(level))) is not None:
            if not self._is_fitted:
                self.respelled[level] = str(self.levels[code])
            return code
        if self._is_fitted and is_missing(level):
            return np.nan  # saving a file again may turn an empty cell into NA
        if len(self.levels) >= MOST_LEVELS:
            self.is_full = True
            return UNSEEN
        self.levels.append(level)
        self._codes[level] = self._alike[key] = code = len(self.levels) - 1
        return code

    def extend(self, other: "LevelCodes") -> list[float]:
        """Take in the levels that another has numbered, and give their codes here."""
        self.is_full |= other.is_full
        self.respelled |= other.respelled
        return [self.code(str(level)) for level in other.levels]

    def recoded(self, codes: np.ndarray, other: "LevelCodes") -> np.ndarray:
        own = np.array([*self.extend(other), UNSEEN], dtype=float)
        return np.where(np.isnan(codes), np.nan, own[np.nan_to_num(codes).astype(int)])

    def _key(self, level: str) -> str | float:
        """Saving a file again may turn a model's level 7 into 7.0."""
        value = any_number(level) if self._is_fitted else None
        return name_key(level) if value is None else value


def respelling_notes(column: str, respelled: Mapping[str, str]) -> list[str]:
    pairs = [f"{other!r} as {level!r}" for other, level in respelled.items()]
    return [f"In {column!r}, read {listed(pairs, most=3)}."] if pairs else []


def _spelled(cell: str) -> str:
    return normalize("NFC", " ".join(cell.split()))
