"""Public records of real and simulated plants, for the monitor's benchmarks and tests."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

TEP_FAULT_START = 160
TEP_COUNTED_FAULTS = [fault for fault in range(1, 22) if fault not in (3, 9, 15)]
SKAB_TRAINING_ROWS = 400
TUNING_SERVERS = ("asd-1", "asd-3", "asd-5", "smd-2-1", "smd-2-8")
HISTORIAN_FAULT = pd.Timestamp("2018-01-02 06:00")
GRACE_ROWS = 10


class Record(NamedTuple):
    """Normal rows, the rows after them, and which of those are faulty."""

    training: pd.DataFrame
    run: pd.DataFrame
    is_faulty: np.ndarray

    @property
    def faults(self):
        """The first row of each fault, and the row after its last."""
        return np.flatnonzero(np.diff(self.is_faulty, prepend=False, append=False)).reshape(-1, 2)

    @property
    def is_counted(self):
        """All rows but the few after each fault, in which the plant is still recovering."""
        recovering = np.convolve(self.is_faulty, np.ones(GRACE_ROWS + 1))[: len(self.run)] > 0
        return self.is_faulty | ~recovering

    def false_alarms(self, ratios):
        return np.mean(ratios[self.is_counted & ~self.is_faulty] > 1)

    def matches(self, openings):
        """(events, faults): whether an event opened during a fault, or within a few rows of it."""
        starts, stops = self.faults.T
        rows = np.asarray(openings)[:, None]
        return (starts - GRACE_ROWS <= rows) & (rows < stops + GRACE_ROWS)


@cache
def servers(data: Path):
    """By name, each server's record and the metrics behind each of its faults."""
    causes, records = pd.read_csv(data / "servers" / "causes.csv"), {}
    for path in sorted((data / "servers").glob("*.parquet")):
        table = pd.read_parquet(path)
        is_test, rows = table["part"] == "test", table.drop(columns=["part", "fault"])
        record = Record(rows[~is_test], rows[is_test], table["fault"][is_test].to_numpy(bool))
        records[path.stem] = record, causes[causes["server"] == path.stem]
    return records


@cache
def batadal(data: Path):
    """A record for each of the two test files."""
    training, *runs = (
        pd.read_csv(data / "batadal" / f"{name}.csv.gz") for name in ("train", "test1", "test2")
    )
    sensors = training.columns.drop(["DATETIME", "ATT_FLAG"])
    return [Record(training[sensors], x[sensors], x["ATT_FLAG"].to_numpy() == 1) for x in runs]


def with_gaps(rows, share, rng):
    return rows.mask(rng.random(rows.shape) < share)


@cache
def historian(data: Path):
    """The split of its tutorial. Status text such as "Bad" is a missing reading."""
    table = pd.read_csv(data / "historian" / "plant.csv.gz", index_col=0, parse_dates=True)
    table = table.apply(pd.to_numeric, errors="coerce")
    run = table["2018-01-01 00:00":"2018-01-04 00:00"]
    return Record(table["2017-12-24 12:00":"2018-01-01 00:00"], run, run.index >= HISTORIAN_FAULT)


@cache
def air(data: Path, has_analysers=False):
    """The first 1,350 rows and the rest. Those in which the sensor array is dead are faulty."""
    table = pd.read_csv(data / "air" / "air.csv.gz", sep=";", decimal=",", usecols=range(2, 15))
    table = table.dropna()
    array = table.filter(regex=r"^(?!.*\(GT\))")
    rows = table if has_analysers else array
    return Record(rows[:1350], rows[1350:], (array[1350:] == -200).all(axis=1).to_numpy())


@cache
def turbofan(data: Path):
    """The first 50 cycles of 50 engines, and the whole lives of 50 others."""
    table = pd.read_csv(data / "turbofan" / "fd001.csv.gz")
    rows, unit = table.drop(columns=["unit", "cycle"]), table["unit"]
    return rows[(unit <= 50) & (table["cycle"] <= 50)], [rows[unit == x] for x in range(51, 101)]


@cache
def tennessee_eastman(data: Path):
    """The training run, and the test runs by fault number; run 0 is normal."""
    runs = {fault: pd.read_csv(data / "tep" / f"d{fault:02}_te.csv") for fault in range(22)}
    return pd.read_csv(data / "tep" / "d00.csv"), runs


@cache
def skab(data: Path):
    """A record for each labelled file."""
    records = []
    for path in sorted((data / "skab").glob("*/[0-9]*.csv")):
        table, count = pd.read_csv(path, sep=";"), SKAB_TRAINING_ROWS
        rows = table.drop(columns=["datetime", "anomaly", "changepoint"])
        records.append(Record(rows[:count], rows[count:], table["anomaly"].to_numpy(bool)[count:]))
    return records


def lasting_alarms(alarms, count):
    """The rows that complete `count` alarms on end."""
    return np.flatnonzero(np.convolve(alarms, np.ones(count))[: len(alarms)] == count)
