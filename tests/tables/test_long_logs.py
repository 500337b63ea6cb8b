"""Logs with one reading a line, against pandas' pivot."""

import os
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from kernspace.tables.columns.selection import ModelColumns
from kernspace.tables.gather import gather
from kernspace.tables.table import ReadOptions, Table

LONG = ("tag", "value")
TAGS = ["Level", "Flow", "Speed"]


@pytest.fixture
def wide(rng):
    times = pd.date_range("2024-03-01 23:00", periods=400, freq="min", name="at")
    return pd.DataFrame(rng.normal([20, 300, 2000], size=(400, 3)).round(2), times, TAGS)


def as_log(wide):
    return wide.rename_axis(columns="tag").stack().rename("value").dropna().reset_index()


ORDERS = {
    "by time": lambda log: log,
    "by tag": lambda log: log.sort_values("tag", kind="stable"),
    "newest first": lambda log: log[::-1],
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("order", ORDERS)
def test_a_log_in_any_order_gives_the_wide_table(read, tmp_path, monkeypatch, wide, order, suffix):
    monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", 8000)
    monkeypatch.setattr("kernspace.tables.formats.readings._SEGMENT_READINGS", 10)
    wide.iloc[[5, 77], 1] = np.nan
    log = ORDERS[order](as_log(wide)).assign(unit=lambda x: x.tag.str[0])
    getattr(log, f"to_{suffix}")(tmp_path / f"t.{suffix}", index=False)
    table, values = read(None, f"t.{suffix}", long=LONG, categories="named")
    assert table.clock.columns == ["at"]
    assert_array_equal(values, wide[table.features])
    assert sorted(table.features) == sorted(TAGS)


@pytest.mark.parametrize("order", ORDERS)
def test_without_the_flag_a_log_is_refused_with_its_name(read, wide, order):
    text = ORDERS[order](as_log(wide)).assign(quality=192).to_csv(index=False)
    with pytest.raises(ValueError, match="--long 'tag,value'"):
        read(text)
    assert len(read(text, columns=["value"])[1]) == 1200


def test_one_sensor_beside_a_state_is_no_long_log(read, wide):
    text = wide[["Level"]].assign(pump=np.where(wide.Flow > 300, "ON", "OFF")).to_csv()
    assert read(text)[0].features == ["Level"]


def test_a_slow_tag_keeps_its_value_until_the_next(read, wide):
    wide.loc[np.arange(400) % 10 > 0, "Speed"] = np.nan
    table, values = read(as_log(wide).to_csv(index=False), long=LONG)
    assert_array_equal(values, wide.ffill())
    assert "until their next reading: Speed." in " ".join(table.notes)


def test_two_readings_at_one_time_are_both_kept(read, wide):
    log = as_log(wide).assign(at=lambda x: x["at"].dt.floor("2min"))
    assert_array_equal(read(log.to_csv(index=False), long=LONG)[1], wide)


def test_rows_may_be_named_instead_of_timed(read, wide):
    log = as_log(wide.set_axis([f"s{400 - i}" for i in range(400)])).sort_values(
        "tag", kind="stable"
    )
    table, values = read(log.to_csv(index=False), long=LONG)
    assert_array_equal(values, wide[table.features])


def test_a_reading_with_no_usable_time_is_not_lost_in_silence(read, wide):
    with pytest.raises(ValueError, match=r"reading 7\.5 of Flow has no tag or no usable at"):
        read(as_log(wide).to_csv(index=False) + "soon,Flow,7.5\n", long=LONG)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_feed_is_answered_as_soon_as_a_row_is_whole(tmp_path, wide):
    os.mkfifo(path := Path(tmp_path, "feed"))
    header, *lines = as_log(wide[:3]).to_csv(index=False).splitlines(keepends=True)
    answered = threading.Semaphore(0)

    def send():
        with path.open("w") as pipe:
            for at in range(0, 9, 3):
                print(header * (not at), *lines[at : at + 3], sep="", end="", file=pipe, flush=True)
                waits.append(answered.acquire(timeout=20))

    waits = []
    threading.Thread(target=send, daemon=True).start()
    model = ModelColumns.of(SimpleNamespace(n_features_in_=3, feature_names_in_=TAGS))
    rows = []
    for chunk in Table(path, ReadOptions(long=LONG), expected=model).chunks():
        rows += chunk.values.tolist()
        answered.release()
    assert_array_equal(rows, wide[:3])
    assert waits == [True] * 3


@pytest.mark.parametrize("line", ["", "10:02:00,b,Bad\n", "10:02:00,b,-200\n"])
def test_a_missing_reading_is_named_by_its_time_and_tag(read, line):
    lines = [f"10:0{i}:00,{tag},{i * i % 7}.5\n" for i in range(9) for tag in "ab"]
    lines[5] = line
    with pytest.raises(ValueError, match="time 10:02:00: 'b' has no usable reading"):
        read("time,tag,value\n" + "".join(lines), long=("tag", "value"), na_values=["-200"])


@pytest.mark.parametrize("seed", range(4))
def test_a_shuffled_log_with_gaps_and_repeats_matches_a_pivot(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", 5000)
    monkeypatch.setattr("kernspace.tables.formats.readings._SEGMENT_READINGS", 8)
    monkeypatch.setattr("kernspace.tables.formats.long_log.CHUNK_VALUES", 60)
    monkeypatch.setattr("kernspace.tables.formats.long_log._DENSE_SHARE", 0)
    rng, times = np.random.default_rng(seed), pd.date_range("2025", periods=300, freq="s")
    log = pd.DataFrame({"time": rng.choice(times.astype(str), 1500)})
    log = log.assign(tag=rng.choice(list("abcde"), 1500), value=rng.normal(size=1500).round(4))
    log = log.sort_values(["time", "tag"][seed % 2]) if seed > 1 else log
    log.to_csv(path := tmp_path / "log.csv", index=False)
    log["repeat"] = log.groupby(["time", "tag"]).cumcount()
    expected = log.pivot(index=["time", "repeat"], columns="tag", values="value")

    table = Table(path, ReadOptions(long=("tag", "value")))
    rows, carried = gather(table, "fill", ["time"])
    assert carried["time"].to_list() == expected.index.get_level_values("time").tolist()
    np.testing.assert_array_equal(rows.with_gaps().whole(), expected[table.features])
