"""demo, fit, transform and info."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose

from kernspace import KernelPCA, load


@pytest.fixture
def frame(rng, run):
    frame = pd.DataFrame(rng.normal(size=(300, 3)) * [1, 10, 100], columns=["a", "b", "c"])
    frame.insert(0, "when", [f"02.01.2024 {i:04}" for i in range(300)])
    frame.to_csv("plant.csv", index=False)
    return frame


def test_fit_and_transform_equal_the_estimator(run, frame):
    fitted = run("fit", "plant.csv", "-o", "model.ks", "-n", 3, "--gamma", 0.1, "--plot", "fit.png")
    assert (fitted.status, fitted.out) == (0, "")
    assert "when (time)" in fitted.err
    assert imread("fit.png").std() > 0
    frame[["c", "when", "a", "b"]].rename(columns=str.upper).to_csv("other.csv", index=False)
    result = pd.read_csv(io.StringIO(run("transform", "model.ks", "other.csv").out))
    assert list(result.columns) == ["WHEN", "pc1", "pc2", "pc3"]
    assert list(result["WHEN"]) == list(frame["when"])
    expected = KernelPCA(3, gamma=0.1, standardize=True).fit_transform(frame[["a", "b", "c"]])
    assert_allclose(result.iloc[:, 1:], expected, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", pd.read_table),
        ("out.parquet", pd.read_parquet),
    ],
)
def test_the_output_follows_its_suffix(run, frame, name, read):
    run("fit", "plant.csv", "-o", "model.ks")
    assert run("transform", "model.ks", "plant.csv", "-o", name).status == 0
    assert read(name).shape == (300, 3)


def test_info(run, frame):
    run("fit", "plant.csv", "-o", "model.ks", "--no-standardize", "-n", 0.5)
    facts = json.loads(run("info", "model.ks", "--json").out)
    assert facts["n_samples_seen"] == 300
    assert facts["feature_names_in"] == ["a", "b", "c"]
    assert facts["gamma"] == pytest.approx(1 / (2 * frame[["a", "b", "c"]].var(ddof=0).sum()))
    assert "a, b, c" in run("info", "model.ks").out


def test_a_bad_value_stops_fit_and_keeps_the_old_files(run, frame):
    run("fit", "plant.csv", "-o", "model.ks")
    Path("out.csv").write_text("old")
    before = Path("model.ks").read_bytes()
    frame.loc[200, "b"] = np.nan
    frame.to_csv("plant.csv", index=False)
    for command in (
        ["fit", "plant.csv", "-o", "model.ks"],
        ["transform", "model.ks", "plant.csv", "-o", "out.csv"],
    ):
        outcome = run(*command)
        assert outcome.status == 1
        assert "line 202, column 'b'" in outcome.err
    assert (Path("model.ks").read_bytes(), Path("out.csv").read_text()) == (before, "old")
    assert "Dropped 1 row" in run("fit", "plant.csv", "-o", "model.ks", "--missing", "drop").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -o m", "absent.csv: No such file"),
        ("fit plant.csv", "--output"),
        ("fit plant.csv -o plant.csv", "already in use"),
        ("fit plant.csv -o nowhere/m", "does not exist"),
        ("fit plant.csv -o m --kernel gauss", "kernel must be one of"),
        ("fit plant.csv -o m -n many", "n_components"),
        ("fit plant.csv -o m --columns z", "no column 'z'"),
        ("transform plant.csv plant.csv", "not a model file"),
        ("fitt", "No such command"),
    ],
)
def test_an_error_is_one_line_with_its_cause(run, frame, command, message):
    outcome = run(*command.split())
    assert outcome.status != 0
    assert outcome.err.splitlines()[-1].startswith("Error: ")
    assert message in outcome.err.splitlines()[-1]


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from kernspace import cli; cli.run(['--help']); cli.run(['fit', '--help']);"
        "print({'numpy', 'scipy', 'sklearn', 'polars', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "transform" in output
    assert output.endswith("set()\n")


def test_fit_and_transform_do_without_scikit_learn(frame):
    script = (
        "import sys; from kernspace import cli; cli.run('fit plant.csv -o m'.split());"
        "cli.run('transform m plant.csv -o out.csv'.split()); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    twin = KernelPCA(standardize=True).fit(frame[["a", "b", "c"]])
    assert vars(load("m")).keys() == vars(twin).keys()
    assert load("m").get_params() == twin.get_params()
    assert len(pd.read_csv("out.csv")) == 300


def test_demo(run):
    outcome = run("demo")
    variances = [float(x.split()[-1]) for x in outcome.out.splitlines() if "KernelPCA" in x]
    assert len(variances) == 3
    assert min(variances) > 0.99 * max(variances)
    assert imread("kernspace-demo.png").std() > 0
