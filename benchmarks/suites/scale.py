"""Past one machine's memory and cores: files on disk, and a Dask cluster."""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl

from benchmarks import datasets
from benchmarks.clusters import loopback_client
from benchmarks.harness import Table, best_times, duration, timed
from kernspace import KernelPCA, cli

RANK = 10
MILLION = 10**6

# A child inherits its parent's ru_maxrss, so the kernel's own mark is read instead.
REPORT_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
MAPPED = """
import numpy, kernspace
X = numpy.load({path!r}, mmap_mode="r")[:{n_rows}]
model = kernspace.KernelPCA({rank}, n_landmarks=100, standardize=True).fit(X)
"""
COMMAND = """
from kernspace import cli
assert not cli.run(["fit", {path!r}, "-n", "{rank}", "--n-landmarks=100", "-o", {path!r} + ".ks"])
"""


def letters(data, n_rows):
    return datasets.tiled(datasets.letter(data)[0], n_rows, np.random.default_rng(0))


def parquet_folder(folder, X, n_files):
    """A folder in which each file holds X."""
    folder.mkdir()
    pl.DataFrame(X).write_parquet(folder / "0.parquet")
    for number in range(1, n_files):
        (folder / f"{number}.parquet").hardlink_to(folder / "0.parquet")
    return folder


def on_cluster(client, X):
    return da.from_delayed(client.scatter(X, broadcast=True), X.shape, X.dtype)


def from_disk(data):
    table = Table(
        "Fit from disk",
        """Ten components on 100 landmarks, of a million rows of letter (16 columns) repeated.
        Each line is a new process. Memory is its peak resident size, with the interpreter, the
        libraries and mapped pages; time includes its start. The files may be in the page cache.""",
        ["input", "rows", "memory", "time", "per million rows"],
    )
    if sys.platform != "linux":
        print("No table: peak memory is read from Linux's /proc.")
        return None
    X = letters(data, MILLION)
    with tempfile.TemporaryDirectory() as folder:
        array, parts = Path(folder, "X.npy"), parquet_folder(Path(folder, "parts"), X, 50)
        with array.open("wb") as file:
            header = np.lib.format.header_data_from_array_1_0(X) | {"shape": (50 * MILLION, 16)}
            np.lib.format.write_array_header_1_0(file, header)
            for _ in range(50):
                X.tofile(file)
        for name, script, path, millions in [
            ("`KernelPCA.fit`, mapped .npy", MAPPED, array, 5),
            ("`KernelPCA.fit`, mapped .npy", MAPPED, array, 15),
            ("`KernelPCA.fit`, mapped .npy", MAPPED, array, 50),
            ("`kernspace fit`, .npy", COMMAND, array, 50),
            ("`kernspace fit`, Parquet folder", COMMAND, parts, 50),
        ]:
            code = script.format(path=str(path), n_rows=millions * MILLION, rank=RANK) + REPORT_PEAK
            run = partial(subprocess.run, capture_output=True, check=True)
            seconds, done = timed(partial(run, [sys.executable, "-c", code]))
            peak = f"{int(done.stdout) * 1024 / 1e6:.0f} MB"
            rows = f"{millions * MILLION:,}"
            table.add(name, rows, peak, duration(seconds), duration(seconds / millions))
    return table


def workers(data):
    n_rows, n_landmarks, partition_rows = 8 * MILLION, 200, 250_000
    table = Table(
        "Dask workers",
        f"""Ten components of {n_rows:,} x 16 rows on {n_landmarks} landmarks, the choice of
        landmarks included, in partitions of {partition_rows:,} rows, after a warm-up. Workers are
        processes with one thread, on the same machine as the scheduler and the client. **The last
        column is an estimate, not a measurement**: the two workers' cost per row, shared among
        64, plus the scheduling of 4,000 partitions, which is serial and is timed on 200 tiny
        ones. It assumes that storage and network keep up.""",
        ["input", "1 worker", "2 workers", "speed-up", "10^9 rows, 64 workers (estimate)"],
    )
    X = letters(data, partition_rows)
    n_partitions = n_rows // partition_rows
    model = KernelPCA(RANK, n_landmarks=n_landmarks, standardize=True)
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        parts = parquet_folder(Path(folder, "parts"), X, n_partitions)
        for count in (1, 2):
            with loopback_client(count) as client:
                spread = da.concatenate([on_cluster(client, X)] * n_partitions)
                command = ["-o", f"{folder}/model.ks", "-n", str(RANK)]
                command += [f"--n-landmarks={n_landmarks}", "--scheduler", client.scheduler.address]
                quietly(["fit", f"{parts}/0.parquet", f"{parts}/1.parquet", *command])
                jobs = partial(model.fit, spread), partial(quietly, ["fit", str(parts), *command])
                times[count] = best_times(*jobs)
                if count == 2:
                    scheduling = scheduling_seconds(client, X[:50], 10**9 // partition_rows)
    names = "array in the workers' memory", "`kernspace fit --scheduler`, Parquet"
    for name, one, two in zip(names, times[1], times[2], strict=True):
        estimate = 2 * two / n_rows * 1e9 / 64 + scheduling
        table.add(
            name, duration(one), duration(two), f"{one / two:.2f}x", f"about {estimate:.0f} s"
        )
    return table


def scheduling_seconds(client, tiny, n_partitions, n_timed=200):
    """The scheduler and the client both run in this process, so its CPU time is theirs."""
    spread = da.concatenate([on_cluster(client, tiny)] * n_timed)
    start = time.process_time()
    KernelPCA(n_landmarks=10).fit(spread)
    return (time.process_time() - start) * n_partitions / n_timed


def quietly(command):
    with contextlib.redirect_stderr(io.StringIO()) as notes:
        assert cli.run(command) == 0, notes.getvalue()


TABLES = [from_disk, workers]
