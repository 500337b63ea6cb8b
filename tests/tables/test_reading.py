"""Tables as people really save them."""

import gzip
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from kernspace.tables.gather import gather
from kernspace.tables.output import table_writer
from kernspace.tables.table import Table

NAMES = ["temp °C", "flow", "load"]


def table_values(n_rows):
    return np.round(np.random.default_rng(0).normal(size=(n_rows, 3)) * [10, 1, 3000], 2)


def as_text(values, delimiter=",", cell=str, names=NAMES):
    rows = [names] * bool(names) + [[cell(x) for x in row] for row in values.tolist()]
    return "".join(delimiter.join(row) + "\n" for row in rows)


def german(x):
    return f"{x:,}".translate(str.maketrans(".,", ",."))


def decimal_comma(x):
    return str(x).replace(".", ",")


def euros(x):
    return f"{german(x)} €"


def dollars(x):
    return f'" $({-x:,}) "' if x < 0 else f'" ${x:,} "'


def halves(values, heading):
    return "".join(heading + as_text(part, names=[]) for part in np.split(values, [5]))


def pasted(values):
    """Columns from two programs, each with its own decimal mark."""
    rows = (f"{decimal_comma(a)};{b:.3f};{german(c)}\n" for a, b, c in values.tolist())
    return ";".join(NAMES) + "\n" + "".join(rows)


HEADER = ",".join(NAMES) + "\n"
SAVED = {
    "plain": lambda v: as_text(v),
    "tabs": lambda v: as_text(v, "\t"),
    "bars": lambda v: as_text(v, "|"),
    "semicolons": lambda v: as_text(v, ";"),
    "decimal commas": lambda v: as_text(v, ";", decimal_comma),
    "quoted decimal commas": lambda v: as_text(v, ",", lambda x: f'"{decimal_comma(x)}"'),
    "thousands": lambda v: as_text(v, ",", lambda x: f'"{x:,}"'),
    "german thousands": lambda v: as_text(v, ";", german),
    "padded": lambda v: as_text(v, " , "),
    "true minus": lambda v: as_text(v).replace("-", "\u2212"),
    "brackets": lambda v: as_text(v, ",", lambda x: f"({-x})" if x < 0 else str(x)),
    "trailing minus": lambda v: as_text(v, ",", lambda x: f"{-x}-" if x < 0 else str(x)),
    "dashes for units": lambda v: as_text(v).replace("\n", "\n-,-,-\n", 1),
    "title": lambda v: "Plant 7, March 2024\n\n" + as_text(v),
    "padded title": lambda v: "Export,,\nRate,100,\n,,\n" + as_text(v),
    "separator hint": lambda v: "sep=;\n" + as_text(v, ";"),
    "units": lambda v: as_text(v).replace("\n", "\nC,l/s,kW\n", 1),
    "empty rows": lambda v: as_text(v).replace("\n", "\n\n,,\n", 5) + ",,\n\n",
    "trailing delimiter": lambda v: as_text(v).replace("\n", ",\n"),
    "no last newline": lambda v: as_text(v).rstrip(),
    "crlf": lambda v: as_text(v).replace("\n", "\r\n"),
    "cr": lambda v: as_text(v).replace("\n", "\r"),
    "joined files": lambda v: as_text(v[:5]) + as_text(v[5:]),
    "joined with titles": lambda v: halves(v, f"\ufeffLog\n{HEADER}C,l/s,kW\n"),
    "euros": lambda v: as_text(v, ";", euros),
    "dollars": lambda v: as_text(v, ",", dollars),
    "fortran": lambda v: as_text(v, ",", lambda x: f"{x:.8E}".replace("E", "D")),
    "pasted columns": pasted,
    "aligned": lambda v: as_text(v, "   ", "{:12}".format),
    "spaces and decimal commas": lambda v: as_text(v, "  ", decimal_comma),
    "commented header": lambda v: "# " + as_text(v),
    "comments": lambda v: "# logger 2, site 7, hall B\n# rate: 10\n" * 150 + as_text(v),
    "comment among rows": lambda v: as_text(v[:5]) + "# restart\n" + as_text(v[5:], names=[]),
    "settings": lambda v: "".join(f"Gain {x},3\n" for x in "ABCDEFGHIJKL") + as_text(v),
    "title as wide as the table": lambda v: "Plant,hall B,March\n\n" + as_text(v),
    "dated title": lambda v: "Exported,02.01.2024,10:00\n" + as_text(v),
    "group names": lambda v: "in,in,out\n" + as_text(v),
    "two rows of units": lambda v: as_text(v).replace("\n", "\nC,1,kW\navg,avg,max\n", 1),
    "footer": lambda v: as_text(v) + ",,\nSource: the plant,,\n(12 rows affected)",
    "end-of-file character": lambda v: as_text(v) + "\x1a",
    "bom": lambda v: as_text(v).encode("utf-8-sig"),
    "utf-16": lambda v: as_text(v, "\t").encode("utf-16"),
    "windows-1252": lambda v: as_text(v).encode("cp1252"),
}


@pytest.mark.parametrize("n_rows", [8, 400])  # read cell by cell, and in bulk
@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_as_the_clean_file(read, form, n_rows):
    table, values = read(SAVED[form](table_values(n_rows)))
    assert (table.features, table.carried) == (NAMES, [])
    assert_array_equal(values, table_values(n_rows))


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_the_same_a_line_at_a_time(read, trickle, form):
    table, values = read(SAVED[form](table_values(12)))
    assert (table.features, table.carried) == (NAMES, [])
    assert_array_equal(values, table_values(12))


@pytest.mark.parametrize("n_rows", [8, 400])
@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("# a b c", "{a} {b} {c}"),
        ('"a" "b" "c"', '"Mazda RX {i}" {a} {b} {c}'),
        ("a\tb\tc\tlist", "{a}\t{b}\t{c}\t[1,2222222,3333333,4444444,5555555,6]"),
        ("a,b,c,pipe", '{a},{b},{c},2" steel'),
        ("a,b,c,unused", "{a},{b},{c},NA"),
        ("a,b,c,remark", "{a},{b},{c}"),
        ("a,b,c,,\n1,2,3,,7.5", "{a},{b},{c},,"),
        ("quality,a,b,c", "Average,{a},{b},{c}"),
        (
            '"TOA5","St","CR1000","1234","Std.32","Table1"\n"TIMESTAMP","RECORD","a","b","c"\n'
            '"TS","RN","degC","m/s","W"\n"","","Avg","Avg","Smp"',
            '"2024-01-02 10:00:00",{i},{a},{b},{c}',
        ),
    ],
)
def test_what_stands_beside_the_numbers(read, heading, row, n_rows):
    expected = table_values(n_rows)
    rows = [row.format(i=i, a=a, b=b, c=c) for i, (a, b, c) in enumerate(expected)]
    table, values = read("\n".join([heading, *rows, "", "Source: the plant", "(8 rows)"]))
    assert table.features == ["a", "b", "c"]
    assert_array_equal(values[-n_rows:], expected)


def test_a_percentage_is_a_share(read):
    assert_array_equal(read("a,b\n12.5%,1.5\n-50 %,2\n")[1], [[0.125, 1.5], [-0.5, 2]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["Müller", "µ°²³ß€", "±", "Ã"])
def test_the_first_accent_may_come_late(tmp_path, trickle, encoding, text):
    path = tmp_path / "table.csv"
    path.write_bytes(("a,who\n" + "2.5,x\n" * 20 + f"3.5,{text}\n").encode(encoding))
    assert list(Table(path).chunks())[-1].carried["who"][-1] == text


@pytest.mark.parametrize("name", ["sample", "k", "t", "t [s]", "Zeit", "TimestampMs", "CarId"])
def test_a_feed_does_not_learn_its_clock_or_its_count(read, trickle, name):
    text = f"{name},NO\n" + "".join(f"{i},{i * i % 7}\n" for i in range(9))
    assert read(text.replace("\n", ",2.5\n").replace("2.5", "b", 1))[0].features == ["NO", "b"]


@pytest.mark.parametrize("first", ["", "NA", "ERR"])
def test_a_feed_may_open_with_a_failed_reading(read, trickle, first):
    table, values = read(f"a,b,alarm\n1.5,{first},None\n2.5,3.5,High\n", drop=True)
    assert (table.features, values.tolist()) == (["a", "b"], [[2.5, 3.5]])


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_a_feed_of_whole_numbers_takes_its_mark_from_the_first_clear_one(read, trickle, delimiter):
    text = "a;b\n5;5\n6;1,234\n7;0,512\n8;1,234\n".replace(";", delimiter)
    with pytest.raises(ValueError, match=r"line 3.*--decimal"):
        read(text)
    assert_array_equal(read(text, drop=True)[1][:, 1], [5, 0.512, 1.234])


@pytest.mark.parametrize("n_rows", [5, 500])
def test_carried_text_does_not_depend_on_the_size_of_the_file(tmp_path, n_rows):
    for cell, expected in ((" x", "x"), (' "x"', "x"), ('""', None), ('2"', '2"')):
        (tmp_path / "t.csv").write_text("a,kind\n1.5,y\n" + f"2.5,{cell}\n" * n_rows)
        carried = gather(Table(tmp_path / "t.csv"), carry=["kind"]).carried
        assert carried["kind"].to_list() == ["y", *[expected] * n_rows]


def test_columns_that_do_not_line_up_are_refused(read):
    with pytest.raises(ValueError, match="another order from line 3"):
        read("a,b\n1.5,2\nb,a\n2,1.5\n", drop=True)
    with pytest.raises(ValueError, match="2 names on line 1 for 4 columns"):
        read("a,b\n1,5,2,25\n3,5,4,75\n")


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n1,0.5\n2,0.2\n3,0.1\n",
        "1,2,3\n4,5,6\n7,8,9\n",
        "hall,1.5,0.2\nRoom 1,2.5,3\nRoom 2,0.5,9\n",
        "1.5,2,start\n2.5,3,r1\n0.5,9,r2\n",
    ],
)
def test_a_first_row_that_is_only_a_little_like_names_is_data(read, text):
    assert len(read(text)[1]) == text.count("\n")


def test_a_row_that_equals_a_header_of_numbers_is_kept(read):
    assert len(read("0,1\n1,1\n0,1\n1,0\n", header=True)[1]) == 3


@pytest.mark.parametrize("delimiter", [",", ";", " ", "   "])
def test_a_file_with_no_header_loses_no_row(read, delimiter):
    table, values = read(as_text(table_values(50), delimiter, names=[]))
    assert_array_equal(values, table_values(50))
    assert "--header" in table.notes[0]


@pytest.mark.parametrize("n_columns", [1, 2, 3])
@pytest.mark.parametrize("delimiter", [";", "\t", " "])
def test_decimal_commas_with_no_header(read, delimiter, n_columns):
    expected = table_values(50)[:, ::-1][:, :n_columns]
    assert_array_equal(read(as_text(expected, delimiter, decimal_comma, names=[]))[1], expected)


@pytest.mark.parametrize("text", ["flow\n1.5\n2.25\n", "flow\n1,5\n2,25\n", "1.5\n2.25\n"])
def test_one_column(read, text):
    assert_array_equal(read(text)[1], [[1.5], [2.25]])


def test_binary_and_gzipped_tables(read, tmp_path):
    values = table_values(30)
    assert_array_equal(read(gzip.compress(as_text(values).encode()), "t.CSV.GZ")[1], values)
    np.save(tmp_path / "t.npy", values)
    pl.DataFrame(values, NAMES).with_columns(site=pl.lit("a")).write_parquet(tmp_path / "t.parquet")
    for name in ("t.npy", "t.parquet"):
        assert_array_equal(gather(Table(tmp_path / name)).rows.whole(), values)


def test_a_table_larger_than_a_chunk_and_than_memory(read, monkeypatch):
    monkeypatch.setattr("kernspace.tables.delimited.source._READ_BYTES", 4096)
    monkeypatch.setattr("kernspace.rows.disk.MOST_BYTES_IN_MEMORY", 10_000)
    values = table_values(3000)
    text = as_text(values).replace("\n", ',"two\nlines, ""quoted"""\n')
    assert_array_equal(read(text)[1], values)


def test_times_text_and_row_numbers_are_not_features(read):
    rows = [f"{i},{1e9 + 5 * i},02.01.2024 10:0{i},s{i % 2},{i * i % 7}.5\n" for i in range(9)]
    table, _ = read(",timestamp,when,site,flow\n" + "".join(rows))
    assert table.features == ["flow"]
    assert "x0 (row number), timestamp (time), when (time), site (category)" in table.notes[0]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("0,1,2", ["0", "1", "2"]),
        ("2019,2020,2021", ["2019", "2020", "2021"]),
        ("sample,400,410,420", ["400", "410", "420"]),
    ],
)
def test_numbers_as_names(read, header, names):
    labels = "s{}," * header.startswith("sample")
    text = "".join(f"{labels.format(i)}{i}.5,0.{i},-{i}.1\n" for i in (3, 1, 2))
    table, values = read(f"{header}\n{text}")
    assert (table.features, len(values)) == (names, 3)


@pytest.mark.parametrize("n_rows", [5, 500])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,oops,3", "line 4, column 'flow': 'oops' is not"),
        ("1,,3", "line 4, column 'flow': the value is missing"),
        ("1,NaN,3", "line 4, column 'flow'"),
        ("1,inf,3", "line 4, column 'flow'"),
        ("1,1e999,3", "line 4, column 'flow'"),
        ("1,1_000,3", "line 4, column 'flow'"),
        ('1,"2,3', "line 4"),
        ("1,2", "line 4: 2 fields, not 3"),
        ("1,2,3,4", "line 4: 4 fields, not 3"),
    ],
)
def test_a_bad_row_is_located_or_dropped(read, line, message, n_rows):
    lines = as_text(table_values(n_rows)).splitlines()
    text = "\n".join([*lines[:3], line, *lines[3:]])
    with pytest.raises(ValueError, match=message):
        read(text)
    table, values = read(text, drop=True)
    assert table.findings.n_incomplete == 1
    assert_array_equal(values, table_values(n_rows))


def test_a_fraction_after_many_whole_numbers_is_kept(read):
    for delimiter, last in ((",", "1.6"), (";", "1.6"), (";", "1,6"), ("\t", "1,6")):
        text = f"a{delimiter}b\n" + f"3{delimiter}4\n" * 5000 + f"2{delimiter}{last}\n"
        assert read(text)[1][-1, 1] == 1.6


def test_an_ambiguous_mark_names_the_line_and_the_flag(read):
    text = "a;b\n1.234;5\n2.500;7\n"
    with pytest.raises(ValueError, match=r"1\.234 on line 2.*--decimal"):
        read(text)
    assert read(text, decimal=",")[1][0, 0] == 1234
    assert read(text, decimal=".")[1][0, 0] == 1.234


def test_a_model_finds_its_columns_in_any_order_case_or_padding(read):
    model = SimpleNamespace(n_features_in_=2, feature_names_in_=["Flow rate", "temp"])
    assert_array_equal(read("TEMP ,extra, flow  RATE\n1,2,3\n", model=model)[1], [[3, 1]])
    with pytest.raises(ValueError, match=r"no column 'temp'\. Is it 'tmp'"):
        read("tmp,Flow rate\n1,2\n", model=model)


def test_columns_can_be_chosen_or_ignored(read):
    text = as_text(table_values(5))
    assert read(text, columns=["load,FLOW"])[0].features == ["load", "flow"]
    assert read(text, ignore=["flow"])[0].carried == ["flow"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "t.csv", "is empty"),
        (b"a,b\n", "t.csv", "no row of numbers"),
        (bytes(range(256)) * 9, "t.csv", "is not text"),
        (b"1," * 3_000_000, "t.csv", "line of over"),
        (b"1," * 60_000 + b"\n", "t.csv", "50,000 columns"),
        (gzip.compress(b"1,2\n" * 99)[:-9], "t.gz", "not a whole gzip"),
        (b"a,b\n1,2\n", "t.parquet", "not a readable Parquet"),
        (b"a,b\n1,2\n", "t.npy", "not a whole .npy"),
        (b"PK", "t.xlsx", "not a readable workbook"),
        (b"MATLAB 5.0" * 20, "t.mat", "not a readable MATLAB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_by_name(read, content, name, message):
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        read(content, name)


def test_formulas_stay_text_in_the_output(tmp_path):
    carried = pl.DataFrame({"=name": ["=1+1", "-5", "@x", " +cmd", None], "pc1": list("abcde")})
    with table_writer(tmp_path / "out.csv") as write:
        write(carried, {"pc1": np.array([-1.5, np.nan, 0, 1, 2])})
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=name,pc1_input,pc1",
        "'=1+1,a,-1.5",
        "-5,b,",
        "'@x,c,0.0",
        "' +cmd,d,1.0",
        ",e,2.0",
    ]


def test_skab_as_published(data):
    for path in sorted((data / "skab").glob("*/*.csv")):
        table = Table(path)
        assert table.carried == ["datetime"]
        expected = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 9))
        assert_array_equal(gather(table).rows.whole()[:, :8], expected)
