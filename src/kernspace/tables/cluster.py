"""Tables that the workers of a Dask cluster read for themselves."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, KilledWorker
from distributed.utils import silence_logging_cmgr

from kernspace.rows.dask_rows import DaskRows, computed
from kernspace.tables.gather import Gathered, read_piece, summed_up, tallies_unread
from kernspace.tables.table import Table

_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """Make the cluster at `address` the one on which Dask computes."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address!r}: {error}") from None
    with silence_logging_cmgr(logging.CRITICAL), client:  # it logs tracebacks of its own
        try:
            yield client
        except KilledWorker:
            raise MemoryError(
                "Several workers died on the same task, most likely for lack of memory. "
                "Split large text files, or convert them to Parquet."
            ) from None
        except CancelledError:
            raise ConnectionError(f"The scheduler at {address} has gone away.") from None


def gather(table: Table, *, drop: bool = False, carry: Sequence[str] = ()) -> Gathered:
    """Binary files are read again for each pass. Text is parsed once, and kept on the cluster."""
    for file in table.files:
        if not file.path.is_file():
            raise ValueError(f"Workers cannot read {file.name}: --scheduler needs files.")
    pieces = table.pieces()
    reads = [dask.delayed(partial(read_piece, x, drop, carry), name="read")() for x in pieces]
    if not table.is_binary:
        reads = list(dask.persist(*reads))
    if table.is_binary and not (drop or carry):
        tallies = tallies_unread(pieces)
    else:
        tallies = computed(dask.delayed(list)([read[1] for read in reads]), "Reading")
    lengths, carried = summed_up(table, tallies)
    partitions = [
        da.from_delayed(read[0], (length, len(table.features)), np.float64)
        for read, length in zip(reads, lengths, strict=True)
    ]
    return Gathered(DaskRows(da.concatenate(partitions), table.features), carried)
