"""A Dask cluster of worker processes that nothing outside this machine can reach."""

import logging
import os
from contextlib import contextmanager
from unittest import mock

from distributed import Client, LocalCluster


@contextmanager
def loopback_client(n_workers):
    """Single-thread workers. Every listener is on 127.0.0.1, at a random port."""
    with (
        # Dask limits only BLAS to one thread, and leaves that in this process's environment.
        mock.patch.dict(os.environ, POLARS_MAX_THREADS="1"),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
