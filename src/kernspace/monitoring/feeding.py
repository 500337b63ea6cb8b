"""Taking a table through a run, block by block."""

from contextlib import nullcontext

import numpy as np

from kernspace.core.arrays import dense, to_host
from kernspace.core.notices import warn
from kernspace.core.threads import serial_blas
from kernspace.exceptions import BadValueWarning
from kernspace.monitoring.clock import require_forward
from kernspace.monitoring.run import Run, Verdicts, Wanted
from kernspace.rows.blocks import Rows
from kernspace.rows.values import LARGEST_VALUE, describe_bad_value


def judged_rows(
    run: Run, rows: Rows, times: np.ndarray | None, wanted: Wanted
) -> tuple[Run, Verdicts]:
    """The run after `rows`, and the verdicts on them. An infinite value counts as missing."""
    # Reading is included: a BLAS thread that it woke would spin on the core that ours need.
    with serial_blas if rows.n_rows > 1 else nullcontext():
        return _judged_blocks(run, rows, times, wanted)


def _judged_blocks(
    run: Run, rows: Rows, times: np.ndarray | None, wanted: Wanted
) -> tuple[Run, Verdicts]:
    if times is not None:
        require_forward(times)
    parts, problem, start = [], None, 0
    for block in rows.blocks():
        block = to_host(dense(block))
        if (is_bad := np.abs(block) > LARGEST_VALUE).any():
            positions = range(start, rows.n_rows)
            problem = problem or describe_bad_value(block, positions, rows.names, skip_nan=True)
            block = np.where(is_bad, np.nan, block)
        stamps = None if times is None else times[start : start + len(block)]
        run, verdicts = run.after(block, stamps, wanted, rows.n_jobs)
        parts.append(verdicts)
        start += len(block)
    if problem:
        warn(f"{problem} Such values were taken as missing.", BadValueWarning)
    return run, Verdicts.joined(parts)
