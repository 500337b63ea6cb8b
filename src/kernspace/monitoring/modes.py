"""Examples of each mode of operation, from which a monitor is fitted again when it accepts one."""

import math
from collections.abc import Sequence

import numpy as np

from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.source import stretches

_KEPT_VALUES = 2**17  # of each mode
_FEWEST_KEPT = 2000
_MOST_OUTNUMBERED = 3
_N_ROUNDS = 20


def examples_of(windows: np.ndarray, plan: MonitorPlan) -> np.ndarray:
    """A bounded number of the windows. They come in stretches, or smoothing would flatter them."""
    count = max(_KEPT_VALUES // windows.shape[1], _FEWEST_KEPT)
    return windows[stretches(len(windows), count, plan).ravel()]


def mixed(modes: Sequence[np.ndarray]) -> np.ndarray:
    """One run that visits the modes in turns, so that no held-out block takes one away.

    A brief mode is repeated, or all of it could pass for false alarms.
    """
    fewest = max(map(len, modes)) / _MOST_OUTNUMBERED
    visits = [
        [np.tile(x, (math.ceil(fewest / len(mode)), 1)) for x in np.array_split(mode, _N_ROUNDS)]
        for mode in modes
        if len(mode)
    ]
    return np.concatenate([visit for turn in zip(*visits, strict=True) for visit in turn])
