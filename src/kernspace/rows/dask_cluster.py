"""Checking that a Dask cluster can run our tasks. One that cannot would hang, or fail obscurely."""

from contextlib import suppress

from dask.base import get_scheduler

import kernspace


def require_kernspace_on_cluster(*, wait: bool) -> None:
    """Raise unless the active client's scheduler and workers have this version of kernspace.

    With `wait`, a cluster that has no worker yet is checked once the first has joined.
    """
    client = getattr(get_scheduler(), "__self__", None)
    if client is None or not hasattr(client, "run_on_scheduler") or client.asynchronous:
        return

    def installed_version() -> str | None:  # a local function travels with its code
        try:
            import kernspace
        except ImportError:
            return None
        return kernspace.__version__

    with suppress(ValueError):  # a cluster may be configured to refuse such calls
        _require_own_version("The Dask scheduler", client.run_on_scheduler(installed_version))
    if wait and not client.nthreads():
        client.submit(int, pure=False).result()  # an adaptive cluster grows only for a task
    for address, version in client.run(installed_version, on_error="ignore").items():
        _require_own_version(f"The Dask worker at {address}", version)


def _require_own_version(who: str, version: str | None) -> None:
    if version != kernspace.__version__:
        found = "cannot import kernspace" if version is None else f"has kernspace {version}"
        raise ImportError(
            f"{who} {found}. Install kernspace {kernspace.__version__} there, and restart it."
        )
