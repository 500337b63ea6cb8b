"""Lines that are no data are skipped and counted, and lines that only look so are kept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from kernspace.tables.gather import gather
from kernspace.tables.table import Table

STATISTICS = {
    "Total": np.sum,
    "Mean": np.mean,
    "Median": np.median,
    "Max": np.max,
    "Min": np.min,
    "SD": lambda x, axis: np.std(x, axis, ddof=1),
}


def numbers(n_rows):
    return np.random.default_rng(1).normal([50, 5, 900], [10, 1, 200], (n_rows, 3)).round(2)


def lines(values, label="p{}"):
    return "".join(
        f"{label.format(i)},{a:.2f},{b:.2f},{c:.2f}\n" for i, (a, b, c) in enumerate(values)
    )


def skipped(table):
    return " ".join(table.findings.notes(with_file_names=False))


@pytest.mark.parametrize("n_rows", [12, 500])
@pytest.mark.parametrize("label", ["{name}", "Yhteensä", ""])
@pytest.mark.parametrize("name", STATISTICS)
def test_a_summary_row_is_known_by_its_numbers(read, name, label, n_rows):
    values = numbers(n_rows)
    summary = lines([STATISTICS[name](values, axis=0)], label.format(name=name))
    table, found = read("who,a,b,c\n" + lines(values) + summary)
    assert_array_equal(found, values)
    assert skipped(table) == f"Skipped 1 summary row, on line {n_rows + 2}."


def test_the_summaries_of_a_large_table_are_known_too(read, monkeypatch):
    monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", 2**16)
    values = numbers(30_000)
    ending = "".join(lines([of(values, axis=0)], name) for name, of in STATISTICS.items())
    assert_array_equal(read("who,a,b,c\n" + lines(values) + ending)[1], values)


def test_subtotals_and_a_bare_row_of_sums_are_skipped(read):
    parts = np.split(numbers(90), 3)
    text = "".join(lines(x) + lines([x.sum(0)], f"Hall {i} Total") for i, x in enumerate(parts))
    assert_array_equal(read("who,a,b,c\n" + text)[1], numbers(90))
    bare = lines([*numbers(90), numbers(90).sum(0)], "").replace("\n,", "\n")[1:]
    assert_array_equal(read("a,b,c\n" + bare)[1], numbers(90))


@pytest.mark.parametrize("n_rows", [6, 500])
@pytest.mark.parametrize("name", ["Max", "Min", "Total Energies"])
def test_a_person_called_max_is_data(read, name, n_rows):
    values = numbers(n_rows)
    assert_array_equal(
        read("who,a,b,c\n" + lines(values[:-1]) + lines(values[-1:], name))[1], values
    )


def test_ordinary_last_rows_are_never_taken_for_summaries(read, rng):
    for _ in range(60):
        values = rng.integers(1, rng.choice([3, 6, 50]), (rng.integers(5, 60), 3))
        assert len(read("who,a,b,c\n" + lines(values))[1]) == len(values)


def test_a_total_that_does_not_add_up_is_a_bad_row(read):
    text = "who,a,b,c\n" + lines(numbers(20)) + "Total,1,2,3\n"
    with pytest.raises(ValueError, match="line 22: a 'Total' row"):
        read(text)
    assert len(read(text, drop=True)[1]) == 20


def test_a_class_called_average_is_no_summary(read):
    assert len(read("grade,a\n" + "Good,1.5\n" * 300 + "Average,2.5\n" * 300)[1]) == 600


@pytest.mark.parametrize("n_rows", [4, 400])
@pytest.mark.parametrize("label", ['"# 2 pump"', "# 2 pump", "#a"])
def test_a_whole_row_is_data_whatever_it_starts_with(read, label, n_rows):
    values = numbers(2 * n_rows)
    text = lines(values[:n_rows], label) + "# restart\n# a,b,c,d\n" + lines(values[n_rows:])
    table, found = read("who,a,b,c\n" + text)
    assert_array_equal(found, values)
    assert skipped(table) == f"Skipped 2 comments, the first on line {n_rows + 2}."


@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize("has_times", [False, True])
def test_the_settings_of_an_instrument_are_no_data(read, has_times, n_channels):
    values, names = numbers(400)[:, :n_channels], ["force", "acc_a", "acc_b"][:n_channels]

    def segment(rows, start):
        settings = {"Samples": "200", "Time": f"08:00:0{start}", "Y_Unit_Label": "g", "X0": start}
        text = "".join(key + f"\t{x}" * n_channels + "\t\n" for key, x in settings.items())
        text += "***End_of_Header***\t\n" + "\t".join(["X_Value", *names, "Comment"]) + "\n"
        times = [f"{start + i / 200:.3f}" * has_times for i in range(len(rows))]
        return text + "".join(
            "\t".join([t, *map(str, x)]) + "\n" for t, x in zip(times, rows, strict=True)
        )

    opening = "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\n\t\n"
    table, found = read(opening + segment(values[:200], 0) + segment(values[200:], 1), "rig.lvm")
    assert table.features == names
    assert_array_equal(found, values)


def test_settings_may_fill_the_first_lines(read):
    settings = "".join(f"Parameter {i},{i % 7}\n" for i in range(500))
    assert_array_equal(read(settings + "who,a,b,c\n" + lines(numbers(400)))[1], numbers(400))


def test_a_second_axis_under_the_header_is_no_spectrum(read, rng):
    nm, spectra = np.linspace(2500, 14000, 40), rng.normal(size=(30, 40)).round(3)
    rows = [("nm", nm), ("1/cm", 1e7 / nm), *((f"syrup {i}", x) for i, x in enumerate(spectra))]
    table, found = read("".join(";".join([key, *map(str, x)]) + "\n" for key, x in rows))
    assert_array_equal(found, spectra)
    assert "Skipped 1 line above the data, on line 2." in table.notes


def test_a_first_row_with_text_and_gaps_is_no_row_of_units(read):
    assert (
        len(read("sex,age,port\nmale,,S\nfemale,30,C\nmale,2,S\n", categories="recurring")[1]) == 3
    )


@pytest.mark.parametrize("line", ["who,x,y,z", "Second run"])
@pytest.mark.parametrize("n_rows", [4, 400])
def test_dropping_is_not_advised_where_another_table_starts(read, line, n_rows):
    with pytest.raises(ValueError, match=f"line {n_rows + 2}: .*\n.*separate files") as caught:
        read("who,a,b,c\n" + lines(numbers(n_rows)) + line + "\n" + lines(numbers(3)))
    assert "--missing" not in str(caught.value)


def test_a_remark_is_not_kept_as_a_row_to_fill_in(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1.5,2\n2.5\n3.1,4\n0.5,7\n")
    assert len(gather(Table(path), "keep").rows.values) == 4
    path.write_text("a,b\n1.5,2\nsensor replaced\n3.1,4\n0.5,7\n")
    with pytest.raises(ValueError, match="line 3: 1 field, not 2"):
        gather(Table(path), "keep")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_a_line_end_may_be_cut_in_two(read, monkeypatch, newline, size):
    monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", size)
    text = "a,b\n1.5,2\n0.5,7\n2.5,?\n\nGeprüft\n".replace("\n", newline)
    with pytest.raises(ValueError, match="line 4, column 'b'"):
        read(text)
    assert_array_equal(read(text, drop=True)[1], [[1.5, 2], [0.5, 7]])


def test_a_late_decimal_mark_holds_for_all_lines_after_it(read, monkeypatch):
    monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", 2000)
    text = "a\tb\n" + "7\t3\n5\t4\n" * 900 + "2,5\t3\n" + "1.250\t3\n5\t4\n" * 900
    assert set(read(text)[1][:, 0]) == {7, 5, 2.5, 1250}


@pytest.mark.parametrize("kind", ["numbered", "dated", "named"])
def test_the_last_rows_of_a_trend_are_no_extremes(read, rng, kind):
    meters = (80 - 60 * np.exp(-np.arange(300)[:, None] / [90, 100, 110, 120])).round(3)
    labels = {
        "numbered": [f"S{at}" for at in range(300)],
        "dated": pd.date_range("2024", periods=300).strftime("%b %d %Y"),
        "named": ["".join(rng.choice(list("abcdefgh"), 6)) for _ in range(300)],
    }[kind]
    text = pd.DataFrame(meters, labels, list("abcd")).to_csv()
    assert_array_equal(read(text)[1], meters)
    highest = ",".join(["Spitze", *map(str, meters[-1])])
    assert_array_equal(read(text + highest)[1], meters)
