"""Published files, as they are, against pandas with every option spelled out."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kernspace.tables.gather import gather
from kernspace.tables.table import ReadOptions, Table

FILES = {
    "air/air.csv.gz": (["Date", "Time"], {"sep": ";", "decimal": ",", "usecols": range(15)}),
    "historian/plant.csv.gz": (["x0"], {"low_memory": False}),
    "batadal/test1.csv.gz": (["DATETIME"], {}),
    "turbofan/fd001.csv.gz": (["unit", "cycle"], {}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_value_is_read(data, name):
    carried, options = FILES[name]
    frame = pd.read_csv(data / name, **options).dropna(how="all").iloc[:, len(carried) :]
    expected = frame.apply(pd.to_numeric, errors="coerce").mask(lambda x: x == -200)
    table = Table(data / name, ReadOptions(na_values=["-200"]))
    assert table.carried == carried
    assert_allclose(gather(table, "fill").rows.with_gaps().whole(), expected, rtol=1e-12)
