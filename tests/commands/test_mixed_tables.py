"""Missing cells, named text columns and wild values in the commands that learn components."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

from kernspace import KernelPCA, StreamingKernelPCA, SubspaceSOM

NAMED = ["--columns", "a,b,pump"]


@pytest.fixture
def frame(rng, run):
    frame = pd.DataFrame(rng.normal(size=(300, 2)).round(3), columns=["a", "b"])
    frame["pump"] = np.where(frame.a + rng.normal(size=300) > 0, "ON", "OFF")
    frame.loc[[7, 200], "b"] = np.nan
    frame.to_csv("plant.csv", index=False)
    frame.to_parquet("plant.parquet")
    return frame


def results(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


@pytest.mark.parametrize("name", ["plant.csv", "plant.parquet"])
@pytest.mark.parametrize("is_large", [False, True])
def test_fit_fills_a_missing_cell_with_the_median(run, frame, monkeypatch, name, is_large):
    if is_large:
        monkeypatch.setattr("kernspace.rows.disk.MOST_BYTES_IN_MEMORY", 100)
    assert "--missing fill" in run("fit", name, "-o", "m.ks").err
    assert "Kept 2 rows with a missing" in run("fit", name, "-o", "m.ks", "--missing", "fill").err
    filled = frame[["a", "b"]].fillna(frame.b.median())
    expected = KernelPCA(standardize=True).fit_transform(filled)
    assert_allclose(results(run("transform", "m.ks", name))[["pc1", "pc2"]], expected, atol=1e-9)


def test_a_model_that_cannot_fill_says_so(run, frame):
    run("fit", "plant.csv", "-o", "m.ks", "--missing", "drop")
    assert "line 9, column 'b'" in run("transform", "m.ks", "plant.csv").err
    assert "Fit it again" in run("transform", "m.ks", "plant.csv", "--missing", "fill").err


def test_text_is_a_feature_if_it_is_named(run, frame):
    drawn = ["--plot", "fit.png", "--color", "pump"]
    assert run("fit", "plant.csv", "-o", "m.ks", *NAMED, "--missing", "fill", *drawn).status == 0
    assert imread("fit.png").std() > 0
    model = KernelPCA(standardize=True, missing="fill").fit(frame)
    model.save("python.ks")
    frame[::-1].to_csv("reversed.csv", index=False)
    for name in ("m.ks", "python.ks"):
        scores = results(run("transform", name, "reversed.csv"))
        assert_allclose(scores, model.transform(frame[::-1]), atol=1e-9)


def test_cluster_takes_both(run, frame):
    flags = ["--units", 2, *NAMED, "--missing", "fill", "--plot", "units.png"]
    units = results(run("cluster", "plant.csv", *flags)).unit
    assert_array_equal(units, SubspaceSOM(2, standardize=True, missing="fill").fit(frame).labels_)


def test_stream_takes_both_and_goes_on_with_them(run, frame):
    frame[:150].to_csv("first.csv", index=False)
    frame[150:].to_csv("second.csv", index=False)
    run("stream", "first.csv", "--state", "s.ks", *NAMED, "--missing", "fill")
    scores = results(run("stream", "second.csv", "--state", "s.ks", "--plot", "s.png"))
    model = StreamingKernelPCA(standardize=True, missing="fill").partial_fit(frame[:150])
    assert_allclose(scores[["pc1", "pc2"]], model.update(frame[150:]).scores, atol=1e-9)
    assert scores.notna().all(axis=None)


@pytest.mark.filterwarnings("always::kernspace.exceptions.OutlierWarning")
@pytest.mark.parametrize("is_large", [False, True])
def test_a_wild_value_is_named_by_its_place_in_the_file(run, frame, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("kernspace.rows.disk.MOST_BYTES_IN_MEMORY", 100)
        monkeypatch.setattr("kernspace.tables.table.PARTITION_VALUES", 300)
    frame.loc[250, "a"] = -9999
    lines = frame.to_csv(index=False).splitlines()
    Path("wild.csv").write_text("\n".join(["Plant 7", *lines[:100], "# restarted", *lines[100:]]))
    frame.to_parquet("wild.parquet")
    frame.fillna(0).to_parquet("whole.parquet")
    for arguments, place in [
        (["wild.csv", "--missing", "drop"], "line 254"),
        (["plant.csv", "wild.csv", "--missing", "fill"], "wild.csv, line 254"),
        (["plant.parquet", "wild.parquet", "--missing", "drop"], "wild.parquet, row 251"),
        (["whole.parquet"], "row 251"),
    ]:
        assert f"-9999 at {place}, column 'a'" in run("fit", *arguments, "-o", "m.ks").err


@pytest.mark.parametrize(
    ("learn", "apply"),
    [
        ("fit --missing fill -o m.ks", "transform m.ks"),
        ("fit --missing drop -o m.ks", "stream --state m.ks"),
        ("stream --state m.ks", "transform --missing drop m.ks"),
        ("monitor fit -o m.ks", "monitor run m.ks"),
        ("classify fit --label pump -o m.ks", "classify predict m.ks"),
        ("regress fit --target a -o m.ks", "regress predict m.ks"),
    ],
)
def test_a_model_keeps_the_marks_for_a_missing_value(run, frame, learn, apply):
    frame.to_csv("marked.csv", index=False, na_rep="-2.5")
    frame[5:9].to_csv("empty.csv", index=False)
    frame[5:9].to_csv("new.csv", index=False, na_rep="-2.5")
    assert run(*learn.split(), "marked.csv", "--na-values", "-2.5").status == 0
    saved, found = Path("m.ks").read_bytes(), results(run(*apply.split(), "new.csv"))
    assert "-2.5" in run("info", "m.ks").out
    Path("m.ks").write_bytes(saved)
    assert found.equals(results(run(*apply.split(), "empty.csv")))


def test_a_model_with_a_fraction_of_the_variance_can_start_a_stream(run, frame):
    run("fit", "plant.csv", "-o", "m.ks", "-n", "0.9", "--missing", "drop")
    expected = results(run("transform", "m.ks", "plant.csv", "--missing", "drop"))
    found = results(run("stream", "plant.csv", "--state", "m.ks"))
    assert list(found) == [*expected, "error"]
    assert_allclose(found.pc1[:5], expected.pc1[:5], atol=0.01)


@pytest.mark.parametrize("name", ["scores.ods", "scores.json", "scores.csv.zip"])
def test_an_output_is_not_written_under_another_formats_name(run, frame, name):
    assert "CSV, TSV or Parquet" in run("stream", "plant.csv", "-o", name).err
    assert not Path(name).exists()
