"""Columns are known by their values, and by what the file says of them."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernspace.tables.gather import gather
from kernspace.tables.table import Table

N = 3000
STEPS = np.arange(N)
RNG = np.random.default_rng(0)
CARRIED = {
    "even seconds": 12.5 + 0.01 * STEPS,
    "rounded thirds": np.round(STEPS / 300, 3),
    "jitter": 5321 + np.cumsum(RNG.integers(98, 104, N)),
    "pauses": np.cumsum(np.where(STEPS % 70, 0.5, 600)),
    "newest first": 45_000 - STEPS / 24,
    "unix with ties": 1.7e12 + np.cumsum(RNG.poisson(2, N)),
    "filtered row numbers": np.sort(RNG.choice(N + 400, N, replace=False)),
    "shuffled row numbers": RNG.permutation(10 * N)[:N],
    "cycles": STEPS % 150,
}
FEATURES = {
    "slow wave": 5 + np.sin(STEPS / 2000),
    "warming up": 80 - 60 * np.exp(-STEPS / 4000),
    "sorted": np.sort(RNG.uniform(0, 9, N)),
    "sorted classes": STEPS // 500,
    "hour of the day": STEPS % 24,
    "sweep through zero": np.linspace(-1, 1, N),
    "grid": STEPS % 150 / 150,
    "large counts": RNG.integers(0, 10**9, N),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("kind", CARRIED | FEATURES)
def test_a_clock_or_a_count_is_known_under_any_name(tmp_path, kind, suffix):
    frame = pl.DataFrame({"flow": np.sin(STEPS**2), "v": (CARRIED | FEATURES)[kind]})
    getattr(frame, f"write_{suffix}")(path := tmp_path / f"t.{suffix}")
    assert Table(path).carried == ["v"] * (kind in CARRIED)


def test_the_number_of_a_run_is_carried_with_its_cycles(read):
    rows = [f"{unit},{t},{np.sin(unit * t):.3f}\n" for unit in range(1, 20) for t in range(1, 51)]
    assert read("engine,age,s1\n" + "".join(rows))[0].features == ["s1"]


def test_a_lone_sweep_is_a_feature(read):
    assert read("x\n" + "".join(f"{i / 8}\n" for i in range(50)))[0].features == ["x"]


@pytest.mark.parametrize("index_name", [None, "patient"])
def test_the_index_of_a_pandas_frame_is_carried(tmp_path, rng, index_name):
    frame = pd.DataFrame(rng.normal(size=(12, 2)), rng.normal(size=12), ["a", "b"])
    frame.rename_axis(index_name).to_parquet(tmp_path / "t.parquet")
    table = Table(tmp_path / "t.parquet")
    assert table.features == ["a", "b"]
    assert "(index)" in table.notes[0]


@pytest.mark.parametrize(
    ("column", "second_row", "step"),
    [
        (pd.to_timedelta(np.arange(9), "s"), "PT1S", 1),
        (pd.period_range("2020", periods=9, freq="D"), "2020-01-02", 86_400),
        (pd.date_range("2020", periods=9, freq="h", tz="+05:30"), "2019-12-31T19:30", 3600),
    ],
)
def test_any_type_of_time_in_parquet_is_carried(run, rng, column, second_row, step):
    pd.DataFrame({"z": column, "a": rng.random(9), "b": rng.random(9)}).to_parquet("t.parquet")
    assert run("fit", "t.parquet", "-o", "m").status == 0
    assert run("transform", "m", "t.parquet").out.splitlines()[2].startswith(second_row)
    table = Table(Path("t.parquet"))
    assert_allclose(np.diff(table.clock.times(gather(table, carry=["z"]).carried)), step)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_partition_folders_are_carried_and_the_null_folder_is_missing(tmp_path, suffix):
    for site in ("north", "__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / f"site={site}").mkdir()
        getattr(pl.DataFrame({"a": [1.5, 0.5]}), f"write_{suffix}")(folder / f"0.{suffix}")
    carried = gather(Table(tmp_path, keep=["site"]), carry=["site"]).carried
    assert carried["site"].to_list() == [None, None, "north", "north"]


def test_two_spellings_of_a_label_are_one(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,y\n1.5,caf\u00e9\n2.5,cafe\u0301\n", "utf-8")
    assert gather(Table(path, keep=["y"]), carry=["y"]).carried["y"].n_unique() == 1


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M+01:00",
        "%d.%m.%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H",
        "%d-%b-%y %H:%M:%S",
        "%d/%m/%Y;%H.%M.%S",
        "%a %d %b %Y %H:%M",
        "%A, %B %d, %Y %I:%M %p",
        "%H:%M",
    ],
)
def test_a_clock_gives_the_seconds_between_rows(tmp_path, monkeypatch, form, is_live):
    if is_live:
        monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", 40)
    hours = np.array([*range(30), *range(35, 60)])
    stamps = [(datetime(2024, 3, 4, 5) + timedelta(hours=int(x))).strftime(form) for x in hours]
    header = "day;when;a\n" if ";" in form else "when;a\n"
    (path := tmp_path / "t.csv").write_text(header + "".join(f"{x};0.5\n" for x in stamps))
    table = Table(path)
    times = np.concatenate([table.clock.times(chunk.carried) for chunk in table.chunks()])
    assert_array_equal(np.diff(times), 3600 * np.diff(hours))
    assert table.clock.is_in_seconds
    assert table.clock.is_ordered


def test_the_clock_is_the_column_of_times_that_runs_in_order(read, rng):
    rows = [f"19{rng.integers(50, 99)}-01-02;{i},25;{rng.random()}\n" for i in range(40)]
    table, _ = read("born;secs;a\n" + "".join(rows))
    assert (table.clock.columns, table.clock.is_in_seconds) == (["secs"], False)
    assert table.clock.times(pl.DataFrame({"secs": ["1,25"]})) == [1.25]


@pytest.mark.parametrize("n_rows", [5, 500])
def test_two_units_in_one_column_are_refused(read, n_rows):
    with pytest.raises(ValueError, match="'T': 20 °C and 68 °F"):
        read("a,T\n" + "1.5,20 °C\n" * n_rows + "2.5,68 °F\n", drop=True)


@pytest.mark.parametrize("label", ["Mean", "Gemiddelde"])
@pytest.mark.parametrize("n_rows", [8, 500])
def test_a_summary_row_does_not_hide_a_clock(read, rng, label, n_rows):
    values = np.column_stack([np.arange(n_rows) / 4, rng.normal(size=(n_rows, 4))])
    lines = [",".join(["03.03.2025", *map(str, row)]) for row in values]
    summary = ",".join([label, *map(str, values.mean(axis=0))])
    table, found = read("\n".join(["day,v,a,b,c,d", *lines, summary]))
    assert "day (time), v (time)" in table.notes[0]
    assert_allclose(found, values[:, 1:])
