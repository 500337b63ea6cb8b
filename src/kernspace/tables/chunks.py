"""What all readers have in common: each knows its columns, and gives its rows in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from kernspace.rows.values import LARGEST_VALUE, bad_values
from kernspace.tables.columns.column import Column

CHUNK_VALUES = 2**20


def are_usable(values: np.ndarray) -> bool:
    """Without BLAS, whose threads would then spin on the cores that the parser needs."""
    return bool(values.min(initial=0) >= -LARGEST_VALUE and values.max(initial=0) <= LARGEST_VALUE)


class Refusal(NamedTuple):
    """Why a line is no row of its table."""

    cause: str
    is_foreign: bool = False
    """Whether it is text of another kind, such as a heading, and not a damaged row."""

    @property
    def advice(self) -> str:
        if self.is_foreign:  # dropping it would let the rows below be learned under wrong names
            return "Remove it. If another table starts there, give the parts as separate files."
        return "Mend it, or leave out such lines with --missing drop."


@dataclass(frozen=True)
class Chunk:
    values: np.ndarray
    """Rows x features, as float64, with NaN for each missing or bad value."""
    carried: pl.DataFrame
    numbers: np.ndarray
    """Each row's number in its file, counted from 1."""
    numbered_as: str = "row"
    """What a message says before such a number."""
    problem: str | None = None
    """The place and cause of the first NaN."""
    refusal: Refusal | None = None
    """Of the first line that is no row of the table at all. Its values are all NaN."""
    skipped: Sequence[tuple[int, str]] = ()
    """The lines that were passed over, each with its kind."""

    @property
    def is_complete(self) -> np.ndarray:
        """For each row, whether it has all of its values."""
        if self.problem is None:
            return np.ones(len(self.values), dtype=bool)
        return ~np.isnan(self.values).any(axis=1)

    def where(self, is_kept: np.ndarray) -> "Chunk":
        carried = self.carried.filter(is_kept) if self.carried.width else self.carried
        values, numbers = self.values[is_kept], self.numbers[is_kept]
        return replace(self, values=values, carried=carried, numbers=numbers)

    def checked(self, features: Sequence[str]) -> "Chunk":
        """With NaN for each value that no kernel can take, and a `problem` if there is one."""
        if are_usable(self.values):
            return self
        is_bad = bad_values(self.values)
        row, column = divmod(int(is_bad.argmax()), len(features))
        place = f"{self.numbered_as} {self.numbers[row]}, column {features[column]!r}"
        problem = self.problem or f"{place}: the value is missing"
        return replace(self, values=np.where(is_bad, np.nan, self.values), problem=problem)

    def in_file(self, name: str) -> "Chunk":
        """With the file's name in all that it says, for a table of several files."""
        refusal = self.refusal and self.refusal._replace(cause=f"in {name}, {self.refusal.cause}")
        problem = self.problem and f"in {name}, {self.problem}"
        numbered_as = f"{name}, {self.numbered_as}"
        return replace(self, numbered_as=numbered_as, problem=problem, refusal=refusal)


class Reader(Protocol):
    notes: list[str]
    """What was assumed about the file."""
    is_live: bool
    """Whether the rows come from a pipe, which may pause."""

    @property
    def columns(self) -> list[Column]: ...

    @property
    def share_read(self) -> float: ...

    def chunks(self, features: Sequence[int], carried: Sequence[int]) -> Iterator[Chunk]:
        """The columns at these positions. The values have yet to be `checked`."""
