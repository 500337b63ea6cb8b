"""Reading tables, beside pandas."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Table, best_times, duration, speed_up
from kernspace.tables import table as tables
from kernspace.tables.gather import gather

N_TAGS = 20
LONG = tables.ReadOptions(long=("tag", "value"))

OUR_SCRIPT = """
from kernspace.tables.table import ReadOptions, Table
for _ in Table(path, ReadOptions(long=("tag", "value"))).chunks():
    pass
"""
PANDAS_SCRIPT = """
import pandas as pd
pd.read_csv(path).pivot(index="time", columns="tag", values="value")
"""


def peak_bytes(script, path):
    opening = "import sys; from pathlib import Path; path = Path(sys.argv[1])"
    closing = 'print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])'
    code = opening + script + closing
    return 1024 * int(subprocess.check_output([sys.executable, "-c", code, path]))


def sensors(n_rows, n_columns):
    values = np.random.default_rng(0).normal(100, 20, (n_rows, n_columns)).round(3)
    times = pl.Series("time", np.datetime64("2025-01-01", "ms") + 1000 * np.arange(n_rows))
    return pl.DataFrame(values, [f"TI{100 + j}" for j in range(n_columns)]).insert_column(0, times)


def write_log(path, n_readings, is_by_time=True):
    log = sensors(n_readings // N_TAGS, N_TAGS).unpivot(index="time", variable_name="tag")
    log = log.sort("time", maintain_order=True) if is_by_time else log
    log.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


def ours(path, *options):
    return gather(tables.Table(path, *options)).rows


def numbers(frame):
    return frame.select_dtypes("number").to_numpy()


def reading(data):
    table = Table(
        "Reading",
        """From a file to its numbers as a matrix, in a running process. Each table has a column of
        times and 10 sensors; each log has 20 tags, which pandas spreads with `pivot`. pandas'
        fastest engines are calamine and pyarrow, which are installed separately. pandas holds a
        log in memory whole, and kernspace passes it through temporary files.""",
        ["file", "pandas", "pandas, fastest engine", "kernspace", "speed-up over each"],
    )

    def add(name, read, engine, our_job):
        times = best_times(read, partial(read, engine=engine), our_job)
        table.add(name, *map(duration, times), ", ".join(speed_up(x, times[2]) for x in times[:2]))

    with tempfile.TemporaryDirectory() as folder:
        book, text = Path(folder, "t.xlsx"), Path(folder, "t.csv")

        def pivoted(**engine):
            return pd.read_csv(text, **engine).pivot(index="time", columns="tag", values="value")

        sensors(100_000, 10).write_excel(book)
        read = lambda **engine: numbers(pd.read_excel(book, **engine))  # noqa: E731
        add("workbook, 100,000 rows", read, "calamine", partial(ours, book))
        for order in ("time", "tag"):
            write_log(text, 5_000_000, order == "time")
            add(
                f"log by {order}, 5,000,000 readings", pivoted, "pyarrow", partial(ours, text, LONG)
            )
        sensors(1_000_000, 10).write_csv(text)
        read = lambda **engine: numbers(pd.read_csv(text, **engine))  # noqa: E731
        add("CSV, 1,000,000 rows", read, "pyarrow", partial(ours, text))
    return table


def log_memory(data):
    if sys.platform != "linux":
        return None
    table = Table(
        "Memory for a log",
        "Peak resident memory of a process that spreads a log of 20 tags into columns.",
        ["readings", "file", "pandas", "kernspace"],
    )
    with tempfile.TemporaryDirectory() as folder:
        for n_readings in (2_500_000, 5_000_000, 20_000_000):
            write_log(path := Path(folder, "log.csv"), n_readings)
            peaks = (peak_bytes(script, path) for script in (PANDAS_SCRIPT, OUR_SCRIPT))
            sizes = (f"{x / 1e6:,.0f} MB" for x in (path.stat().st_size, *peaks))
            table.add(f"{n_readings:,}", *sizes)
    return table


TABLES = [reading, log_memory]
