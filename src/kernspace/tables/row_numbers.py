"""Where in its file each row of a gathered table stood, so that a message can name the line."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np


class _NumberedRows(NamedTuple):
    numbered_as: str
    starts: np.ndarray
    """The positions within the stretch at which the numbers jump, with 0 first."""
    numbers: np.ndarray
    """The number of the row at each of them."""


class RowNumbers:
    """Takes little memory, since only the rows after a skipped line are listed."""

    def __init__(self) -> None:
        self._stretches: list[_NumberedRows] = []
        self._starts = [0]

    def add(self, numbered_as: str, numbers: np.ndarray) -> None:
        """Take in the numbers of the next rows."""
        starts = np.flatnonzero(np.diff(numbers, prepend=-1) != 1)
        self._stretches.append(_NumberedRows(numbered_as, starts, numbers[starts]))
        self._starts.append(self._starts[-1] + len(numbers))

    def extend(self, later: "RowNumbers", prefix: str) -> None:
        """Take in those of a later piece. `prefix` names its file."""
        for stretch in later._stretches:
            self._stretches.append(stretch._replace(numbered_as=prefix + stretch.numbered_as))
        self._starts += [self._starts[-1] + start for start in later._starts[1:]]

    def label(self, position: int) -> str:
        """Such as "line 12", for the row at this position among all that were added."""
        at = bisect_right(self._starts, position) - 1
        (numbered_as, starts, numbers), within = self._stretches[at], position - self._starts[at]
        run = np.searchsorted(starts, within, side="right") - 1
        return f"{numbered_as} {numbers[run] + within - starts[run]}"
