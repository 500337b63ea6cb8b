"""Text columns as features, and missing cells."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernspace import KernelPCA
from kernspace.tables.gather import gather
from kernspace.tables.labels import column_labels
from kernspace.tables.table import ReadOptions, Table


@pytest.fixture
def frame(rng):
    count = 600
    return pd.DataFrame(
        {
            "when": pd.date_range("2024", periods=count, freq="min").astype(str),
            "name": [f"person {i}" for i in range(count)],
            "batch": [f"B{i // 100:03}" for i in range(count)],
            "pump": [*rng.choice(["ON", "OFF"], count - 2), None, "TRIP"],
            "flow": rng.normal(size=count).round(3),
            "children": rng.choice(["0", "1", "2", "3+"], count),
            "is_new": rng.random(count) < 0.5,
        }
    )


def cells(table, values, name):
    j = table.features.index(name)
    return [None if np.isnan(x) else table.levels[j][int(x)] for x in values[:, j]]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("is_large", [False, True])
def test_recurring_levels_are_features(tmp_path, monkeypatch, frame, suffix, is_large):
    if is_large:
        monkeypatch.setattr("kernspace.rows.disk.MOST_BYTES_IN_MEMORY", 1000)
        monkeypatch.setattr("kernspace.tables.table.PARTITION_VALUES", 300)
    for at, part in enumerate([frame[:400], frame[400:]]):
        getattr(part, f"to_{suffix}")(tmp_path / f"{at}.{suffix}", index=False)
    table = Table(tmp_path, categories="recurring")
    rows = gather(table, "fill").rows
    values = rows.with_gaps().whole()
    assert table.features == ["pump", "flow", "children", "is_new"]
    assert "Used as categories: pump, children." in table.notes
    assert rows.levels == table.levels
    assert cells(table, values, "pump") == [*frame.pump[:-2], None, "TRIP"]
    assert cells(table, values, "children") == list(frame.children)
    assert_array_equal(values[:, [1, 3]], frame[["flow", "is_new"]].astype(float))


def test_other_commands_take_text_only_by_name(read, frame):
    text = frame[:-2].to_csv(index=False)
    assert read(text, categories="named")[0].features == ["flow"]
    assert list(read(text, categories="named", columns=["flow,pump"])[0].levels) == [1]


def test_a_feed_is_coded_as_its_model_was(read, trickle, frame):
    model = KernelPCA(2, missing="fill").fit(frame[["flow", "pump"]][:-2])
    table, values = read(
        "pump,flow\nON,1.5\n off,2.5\nTRIP,0.5\nNA,1.5\n", model=model, categories="named"
    )
    same = pd.DataFrame({"flow": [1.5, 2.5, 0.5, 1.5], "pump": ["ON", "OFF", "TRIP", None]})
    assert_allclose(model.transform(table.rows(values)), model.transform(same))


@pytest.mark.parametrize("n_rows", [4, 400])
def test_a_table_may_hold_nothing_but_text(read, n_rows):
    text = "cap,stem\n" + "red,long\n\nbrown,\nred,short\n" * n_rows
    table, values = read(text, categories="recurring")
    assert cells(table, values, "stem") == ["long", None, "short"] * n_rows


def test_a_column_that_is_empty_at_first_is_used_where_gaps_are(read):
    text = "a,b\n" + "".join(f"{i % 7}.5,{i % 3 if i > 300 else ''}\n" for i in range(400))
    assert read(text)[0].features == ["a"]
    assert np.isnan(read(text, categories="recurring")[1][:, 1]).sum() == 301


@pytest.mark.parametrize("n_rows", [3, 300])
def test_a_files_own_marks_are_missing_values(read, n_rows):
    text = "a;b;pump\n" + "Shutdown;-200,0;Shutdown\n1,5;2,5;ON\nShutdown;-200;ON\n" * n_rows
    _, values = read(text, categories="recurring", na_values=["-200", "shutdown"])
    assert_array_equal(values, [[np.nan] * 3, [1.5, 2.5, 0], [np.nan, np.nan, 0]] * n_rows)
    with pytest.raises(ValueError, match="line 2, column 'b': the value is missing"):
        read(text, columns=["b"], na_values=["-200"])


def test_a_target_is_read_as_the_features_are(tmp_path):
    (path := tmp_path / "t.csv").write_text("a;y\n1,5;2,5\n0,5;-200\n2,5;1.200,5\n")
    table = Table(path, ReadOptions(na_values=["-200"]), keep=["y"])
    assert_array_equal(
        table.numbers(gather(table, carry=["y"]).carried["y"]), [2.5, np.nan, 1200.5]
    )


def test_a_line_that_does_not_fit_is_not_filled_in(read):
    with pytest.raises(ValueError, match="line 3: 3 fields, not 2"):
        read("a,b\n1.5,2\n1,5,2\n2.5,1\n", categories="recurring")


@pytest.mark.parametrize("name", ["when", "name"])
def test_stamps_and_free_text_are_no_categories_even_by_name(read, frame, name):
    with pytest.raises(ValueError, match=f"in '{name}', which are neither numbers nor"):
        read(frame.to_csv(index=False), columns=["flow", name], categories="named")


def test_letter_case_makes_no_new_level_and_is_noted(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,state\n" + "1.5,Good\n0.5,Poor\n2.5,good\n" * 9)
    notes = []
    table = Table(path, categories="recurring", notify=lambda *lines: notes.extend(lines))
    assert cells(table, gather(table).rows.whole(), "state") == ["Good", "Poor", "Good"] * 9
    assert notes == ["In 'state', read 'good' as 'Good'."]


@pytest.mark.parametrize(
    ("written", "expected"),
    [(["good", "Good", "Good", "Poor"], ["Good", "Poor"]), ("aAbBcCdDeEfF", "ABCDEFabcdef")],
)
def test_labels_are_one_in_any_case_unless_they_are_an_alphabet(tmp_path, written, expected):
    (path := tmp_path / "t.csv").write_text("a,y\n" + "".join(f"1.5,{x}\n" for x in written) * 9)
    table = Table(path, keep=["y"])
    labels, _ = column_labels(gather(table, carry=["y"]).carried["y"], table)
    assert labels.tolist() == list(expected)


def test_carried_stamps_can_be_had_as_dates_and_hours(tmp_path):
    lines = "13/03/2004;18.30.00;1,5\n01/04/2004;06.00.00;2,5\n"
    (path := tmp_path / "t.csv").write_text("Date;Time;a\n" + lines)
    days, hours = gather(table := Table(path), carry=["Date", "Time"]).carried
    assert table.typed(days).dt.to_string("%F").to_list() == ["2004-03-13", "2004-04-01"]
    assert table.typed(hours).to_list() == [18.5, 6]
