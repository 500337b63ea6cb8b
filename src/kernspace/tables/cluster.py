"""Tables that the workers of a Dask cluster read for themselves."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from distributed import Client, KilledWorker
from distributed.utils import silence_logging_cmgr

from kernspace.rows.dask_cluster import require_kernspace_on_cluster
from kernspace.rows.dask_rows import DaskRows, computed, delayed
from kernspace.tables.gather import PieceReader, PieceSummary, ReadPiece, Workers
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


class ClusterWorkers(Workers):
    """Binary files are read again for each pass. Text is parsed once, and kept on the cluster."""

    def __init__(self, readers: Sequence[PieceReader], table: Table) -> None:
        for file in table.files:
            if not file.path.is_file():
                raise ValueError(f"Workers cannot read {file.name}: --scheduler needs files.")
        require_kernspace_on_cluster(wait=True)
        reads = [delayed(read)(dask_key_name=f"read-{uuid4().hex}") for read in readers]
        self._reads = reads if table.is_binary else list(dask.persist(*reads))

    def summaries(self) -> list[PieceSummary]:
        return computed(delayed(list)([read[1] for read in self._reads]), "Reading")

    def rows(
        self,
        values_of: Callable[[ReadPiece], np.ndarray],
        lengths: Sequence[int],
        names: Sequence[str],
    ) -> DaskRows:
        partitions = [
            da.from_delayed(delayed(values_of)(read), (length, len(names)), np.float64)
            for read, length in zip(self._reads, lengths, strict=True)
        ]
        return DaskRows(da.concatenate(partitions), names)
