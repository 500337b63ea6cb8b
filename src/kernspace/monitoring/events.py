"""Events, which operators count, and the table of them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernspace.monitoring.blame import shares_of
from kernspace.monitoring.sensors import FAULTS

PROCESS = "process"
KINDS = (PROCESS, *FAULTS)
STANDING_ROWS = 100
"""An event that has lasted for so many rows is standing."""

_NAMED_SHARE = 0.2  # of the leading sensor's blame
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Event:
    """Rows count from the start of the run."""

    kind: str
    start: int
    """The first row of the evidence for it."""
    end: int
    """The latest row on which it showed."""
    blame: np.ndarray
    """A weight for each sensor. High alarms count more, and so do early ones, which show causes."""
    peak: float | None = None
    """The highest statistic, as a multiple of its limit. A fault of a sensor has none."""
    n_alarms: int = 0
    opened: int | None = None
    """The row at which the evidence sufficed. None until then."""
    number: int = 0
    """From 1, in the order of opening."""

    @property
    def is_standing(self) -> bool:
        return self.end - self.start >= STANDING_ROWS

    @property
    def shares(self) -> np.ndarray:
        return shares_of(self.blame)

    @property
    def sensors(self) -> list[int]:
        """Those with much of the blame, the likeliest cause first."""
        ranked = np.argsort(-self.blame, kind="stable")
        named = ranked[self.blame[ranked] >= _NAMED_SHARE * self.blame.max()].tolist()
        return named[:_MOST_NAMED] if self.kind == PROCESS else named


class Change(NamedTuple):
    """What happened to an event at a row, and the event as it then was."""

    row: int
    what: str
    """It has "opened" or "closed", or is "diagnosed" as the fault of a sensor."""
    event: Event


def event_table(events: Sequence[Event], names: Sequence[str] | None, like: Any) -> Any:
    """A data frame if `like` is one of pandas or polars, and otherwise a NumPy record array."""
    events = sorted(events, key=lambda event: event.number)
    sensors = np.empty(len(events), dtype=object)
    for row, event in enumerate(events):
        sensors[row] = event.sensors if names is None else [names[j] for j in event.sensors]
    columns = {
        "start": np.array([x.start for x in events], dtype=int),
        "end": np.array([x.end for x in events], dtype=int),
        "peak": np.array([x.peak for x in events], dtype=float),
        "sensors": sensors,
        "standing": np.array([x.is_standing for x in events], dtype=bool),
        "kind": np.array([x.kind for x in events], dtype=str),
        "opened": np.array([x.opened for x in events], dtype=int),
    }
    library = type(like).__module__.partition(".")[0]
    if library == "polars":
        return sys.modules[library].DataFrame(columns | {"sensors": sensors.tolist()})
    if library == "pandas":
        return sys.modules[library].DataFrame(columns)
    return np.rec.fromarrays(list(columns.values()), formats=None, names=list(columns))
