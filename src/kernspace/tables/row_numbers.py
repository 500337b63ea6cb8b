"""Where in its file each row of a gathered table stood, so that a message can name the line."""

from bisect import bisect_right

import numpy as np


class RowNumbers:
    """Takes little memory, since only the rows after a skipped line are listed."""

    def __init__(self) -> None:
        self._starts = [0]
        self._chunks: list[tuple[str, np.ndarray, np.ndarray]] = []
        """What the numbers are called, the positions at which they jump, and their values there."""

    def add(self, numbered_as: str, numbers: np.ndarray) -> None:
        """Take in the numbers of the next rows."""
        jumps = np.flatnonzero(np.diff(numbers, prepend=-1) != 1)
        self._chunks.append((numbered_as, jumps, numbers[jumps]))
        self._starts.append(self._starts[-1] + len(numbers))

    def extend(self, later: "RowNumbers", prefix: str) -> None:
        """Take in those of a later piece. `prefix` names its file."""
        self._chunks += [(prefix + name, jumps, numbers) for name, jumps, numbers in later._chunks]
        self._starts += [self._starts[-1] + start for start in later._starts[1:]]

    def label(self, position: int) -> str:
        """Such as "line 12", for the row at this position among all that were added."""
        at = bisect_right(self._starts, position) - 1
        (numbered_as, jumps, numbers), within = self._chunks[at], position - self._starts[at]
        last = bisect_right(jumps, within) - 1
        return f"{numbered_as} {numbers[last] + within - jumps[last]}"
