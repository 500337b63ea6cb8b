"""Excel workbooks and MATLAB files."""

from datetime import date, time

import numpy as np
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from kernspace.tables.gather import gather
from kernspace.tables.table import Table

VALUES = np.random.default_rng(0).normal(size=(60, 3)) * [1, 1e-12, 1e9]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"strings_to_formulas": False}) as book:
            dated, timed = (book.add_format({"num_format": x}) for x in ("d/m/yy", "hh:mm"))
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for i, row in enumerate(rows):
                    for j, cell in enumerate(row, 1):
                        sheet.write(i, j, cell, {date: dated, time: timed}.get(type(cell)))
        return tmp_path / "t.xlsx"

    return save


def test_a_sheet_as_people_keep_it_reads_to_the_last_digit(workbook, read):
    top = [[], ["Plant 7, March"], [], ["a", "b", "c"], ["m", "A", "Pa"]]
    workbook(log=[*top, *VALUES[:30], [], *VALUES[30:], VALUES.sum(0), [], ["Source: the plant"]])
    table, values = read(None, "t.xlsx")
    assert (table.features, table.carried) == (["a", "b", "c"], [])
    assert_allclose(values, VALUES, rtol=1e-15)


def test_a_bad_cell_is_found_by_its_row_in_the_sheet(workbook, read):
    workbook(log=[[], ["a", "b", "c"], *VALUES, [1, "Bad", 3]])
    with pytest.raises(ValueError, match="line 63, column 'b': 'Bad'"):
        read(None, "t.xlsx")


def test_dates_times_and_text_are_carried_as_they_show(workbook, run):
    texts = ["007", "=1+1", "1e5", 'say "a\tb"', "two\nlines", *"abcdefg"]
    rows = [[date(2024, 3, 1), time(i), x, *VALUES[i]] for i, x in enumerate(texts)]
    path = workbook(log=[["day", "at", "code", "a", "b", "c"], *rows])
    table = Table(path)
    carried = gather(table, carry=table.carried).carried
    assert carried.row(1) == ("2024-03-01", "01:00:00", "=1+1")
    assert carried["code"].to_list() == texts
    assert_array_equal(np.diff(table.clock.times(carried)), 3600)
    run("fit", path, "-o", "m")
    assert ",'=1+1," in run("transform", "m", path).out


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named(workbook, read):
    workbook(cover=[["Trial 4"], ["Version", 2]], empty=[], train=VALUES[:40], test=VALUES[40:])
    table, values = read(None, "t.xlsx")
    assert len(values) == 40
    assert "Reading sheet 'train'" in table.notes[0]
    assert len(read(None, "t.xlsx", sheet="TEST")[1]) == 20
    with pytest.raises(ValueError, match=r"no sheet 'x'\. It has cover, empty"):
        read(None, "t.xlsx", sheet="x")


def test_a_matlab_matrix_is_a_table(tmp_path, read):
    savemat(tmp_path / "t.mat", {"X": VALUES, "rate": 100, "title": "trial"})
    assert_array_equal(read(None, "t.mat")[1], VALUES)


def test_matlab_variables_of_one_length_stand_side_by_side(tmp_path, read):
    kinds = np.array(["ok", "worn"] * 30, dtype=object)
    savemat(tmp_path / "t.mat", {"t": np.arange(60) / 8, "rig": {"X": VALUES, "kind": kinds}})
    table, values = read(None, "t.mat")
    assert (table.features, table.carried) == (["rig.X1", "rig.X2", "rig.X3"], ["t", "rig.kind"])
    assert_array_equal(values, VALUES)


def test_one_of_several_matlab_matrices_must_be_named(tmp_path, read):
    savemat(tmp_path / "t.mat", {"train": VALUES[:30], "test": VALUES[30:]})
    with pytest.raises(ValueError, match=r"train \(30 x 3\), test \(30 x 3\).*--sheet"):
        read(None, "t.mat")
    assert_array_equal(read(None, "t.mat", sheet="test")[1], VALUES[30:])
