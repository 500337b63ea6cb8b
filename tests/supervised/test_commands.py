import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score, confusion_matrix

import kernspace
from kernspace import plot
from kernspace.core.scaling import Spread
from kernspace.rows.in_memory import ArrayRows
from kernspace.rows.views import SelectedRows


def write_table(names=("007", "7", "1.50"), n_columns=3):
    X, y = make_blobs(120, n_columns, cluster_std=0.6, random_state=1)
    table = pd.DataFrame(X).add_prefix("v").assign(kind=np.array(names)[y])
    table.to_csv("table.csv", index=False)
    return table


def read(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("method", ["subspace", "fisher", "joint", "som"])
@pytest.mark.parametrize("names", [("007", "7", "1.50"), ("Bär", "NA", "a, b")])
def test_labels_keep_their_spelling(method, names, run):
    table = write_table(names)
    fitted = run("classify", "fit", "table.csv", "--label", "Kind", "-o", "m", "--method", method)
    assert "Held-out accuracy: 100.0% on 24 rows" in fitted.err
    assert "Not used" not in fitted.err
    assert kernspace.load("m").n_samples_seen_ == 120
    assert read(run("classify", "predict", "m", "table.csv").out).predicted.tolist() == [
        *table.kind
    ]


def test_held_out_accuracy_is_not_training_accuracy(run, rng):
    table = pd.DataFrame(rng.normal(size=(400, 8))).add_prefix("v").assign(kind=[*"ab"] * 200)
    table.to_csv("table.csv", index=False)
    said = run("classify", "fit", "table.csv", "--label", "kind", "-o", "m", "--plot", "c.png").err
    assert float(said.split("accuracy: ")[1].split("%")[0]) < 70
    assert Path("c.png").stat().st_size > 1000


def test_a_formula_label_stays_text(run):
    write_table(("=1+1", "b", "c"))
    run("classify", "fit", "table.csv", "--label", "kind", "-o", "m")
    assert set(read(run("classify", "predict", "m", "table.csv").out).predicted) == {"'=1+1", *"bc"}


def test_a_missing_label_stops_the_fit_or_is_dropped(run):
    table = write_table()
    table.loc[4, "kind"] = ""
    table.to_csv("table.csv", index=False)
    command = ("classify", "fit", "table.csv", "--label", "kind", "-o", "m")
    assert "no 'kind' in data row 5" in run(*command, "--missing", "stop").err
    assert "Dropped 1 row with no 'kind'" in run(*command).err
    assert "Learned 2 classes" in run(*command, "--na-values", "1.50").err


def test_text_columns_and_gaps_are_used_and_the_baselines_are_stated(run, data):
    titanic = data / "tables" / "titanic.csv.gz"
    said = run("classify", "fit", titanic, "--label", "target", "-o", "m").err
    assert float(said.split("accuracy: ")[1].split("%")[0]) > 78
    assert "Always guessing '0' gets 61.5%" in said and "Guessing gets 50.0%" in said
    assert "Leading columns: sex" in said
    written = pd.read_csv(io.StringIO(run("classify", "predict", "m", titanic).out))
    expected = kernspace.load("m").predict_proba(pd.read_csv(titanic).drop(columns="target"))
    np.testing.assert_allclose(written.probability, expected.max(axis=1))


def test_pixels_are_not_scaled_one_by_one(run, rng):
    X, y = load_digits(return_X_y=True)
    border = rng.normal(0, 0.05, (len(X), 200))
    table = pd.DataFrame(np.hstack([X, border]).round(2)).add_prefix("p").assign(digit=y)
    table[:900].to_csv("table.csv", index=False)
    said = run("classify", "fit", "table.csv", "--label", "digit", "-o", "m").err
    assert float(said.split("accuracy: ")[1].split("%")[0]) > 97


def write_prices(rng):
    town, size = rng.choice(["Aston", "Bray"], 600), rng.uniform(30, 200, 600).round()
    price = (size * np.where(town == "Bray", 30, 10) + rng.normal(0, 50, 600)).round(-1)
    table = pd.DataFrame({"town": town, "size": size, "price": price + 0.5})
    table.loc[3, "size"], table.loc[4, "price"] = np.nan, -1
    table.to_csv("prices.csv", index=False, sep=";", decimal=",")
    return table


def test_regress_reports_its_error_and_writes_intervals(run, rng):
    write_prices(rng)
    flags = "--na-values", "-1", "--plot", "p.png"
    said = run("regress", "fit", "prices.csv", "--target", "price", "-o", "m", *flags).err
    assert "Dropped 1 row with no 'price'" in said and Path("p.png").exists()
    assert "from 599 rows of 2 columns" in said and "Always guessing the mean gets 1," in said
    table = write_prices(rng)
    written = run("regress", "predict", "m", "prices.csv", "--coverage", 0.8).out
    written = pd.read_csv(io.StringIO(written))
    assert list(written) == ["price", "predicted", "lower", "upper"]
    assert 0.75 < table.price.between(written.lower, written.upper).mean() < 0.88
    assert (table.price - written.predicted).abs().median() < 45


def test_regress_predict_scores_a_later_file(run, rng):
    write_prices(rng)
    run("regress", "fit", "prices.csv", "--target", "price", "-o", "m", "--na-values", "-1")
    table = write_prices(rng)
    table.loc[9, "price"] = -999_999
    table.to_csv("prices.csv", index=False, sep=";", decimal=",")
    outcome = run("regress", "predict", "m", "prices.csv", "--target", "Price", "--coverage", 0.8)
    written, truth = pd.read_csv(io.StringIO(outcome.out)).drop([4, 9]), table.price.drop([4, 9])
    assert f"RMSE: {((truth - written.predicted) ** 2).mean() ** 0.5:.3g} on 598" in outcome.err
    held = truth.between(written.lower, written.upper).mean()
    assert f"The 80% intervals held {held:.1%}" in outcome.err
    assert "Not scored: 1 row with no 'price'" in outcome.err
    assert "reads 'size'" in run("regress", "predict", "m", "prices.csv", "--target", "size").err


@pytest.mark.parametrize(
    ("learned", "later", "suffix"),
    [
        (["007", "7", "8"], ["007", "7", "07"], "csv"),
        (["Good", "bad", "worn"], ["good ", "BAD", "new"], "csv"),
        ([1, 2, 3], ["1.0", "2", "4"], "csv"),
        (["1", "2", "3"], [1.0, 2.0, 4.0], "parquet"),
        ([True, False, False], ["TRUE", "false", "maybe"], "csv"),
    ],
)
def test_classify_predict_scores_a_later_file(learned, later, suffix, run):
    table = write_table([0, 1, 2])
    kernspace.KernelFDA().fit(table.drop(columns="kind"), np.array(learned)[table.kind]).save("m")
    truth = [later[j] for j in table.kind]
    truth[int(table.kind.argmax())] = None
    frame = pl.DataFrame(table.drop(columns="kind").to_dict("list") | {"kind": truth})
    getattr(frame, f"write_{suffix}")(f"later.{suffix}")
    said = run("classify", "predict", "m", f"later.{suffix}", "--label", "kind").err
    assert f"Accuracy: {80 / 119:.1%} on 119 rows" in said and "counting alike: 66.7%" in said
    assert "Not scored: 1 row" in said and "Counted as wrong: 39 rows" in said


def test_a_later_file_with_no_true_values_is_still_predicted(run):
    table = write_table()
    run("classify", "fit", "table.csv", "--label", "kind", "-o", "m")
    table.assign(kind="").to_csv("later.csv", index=False)
    outcome = run("classify", "predict", "m", "later.csv", "--label", "kind")
    assert "Not scored: 120 rows" in outcome.err and len(read(outcome.out)) == 120


def test_with_a_half_life_the_last_rows_are_held_out(run, rng):
    x = rng.normal(size=500)
    pd.DataFrame({"x": x, "y": x + 10 * (np.arange(500) >= 400)}).to_csv("t.csv", index=False)
    said = run("regress", "fit", "t.csv", "--target", "y", "-o", "m", "--half-life", 100).err
    assert "RMSE: 10 on the last 100 rows" in said


def test_each_command_points_to_the_other(run, rng):
    write_prices(rng)
    refused = run("classify", "fit", "prices.csv", "--label", "price", "-o", "m")
    assert "`kernspace regress fit --target 'price'`" in refused.err
    refused = run("regress", "fit", "prices.csv", "--target", "town", "-o", "m")
    assert "`kernspace classify fit --label 'town'`" in refused.err and not Path("m").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label", "kin"], "Is it 'kind'?"),
        (["--label", "v0", "--ignore", "kind"], "not classes"),
        (["--label", "kind", "--units", "3"], "--units does not apply"),
        (["--label", "kind", "--held-out", "1"], "--held-out must"),
        (["--label", "kind", "--method", "som", "--units", "3x"], "such as 3x4"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(flags, message, run):
    write_table()
    outcome = run("classify", "fit", "table.csv", "-o", "m", *flags)
    assert outcome.status == 1 and message in outcome.err and not Path("m").exists()


@pytest.mark.parametrize(("n_columns", "flags"), [(2, []), (3, ["--groups", "kind"])])
def test_cluster_writes_each_rows_unit(n_columns, flags, run):
    table = write_table([*"abc"], n_columns)
    outcome = run("cluster", "table.csv", "--units", 3, "--plot", "u.png", "--save", "m", *flags)
    assert list(read(outcome.out)) == ["kind", "unit"]
    assert adjusted_rand_score(table.kind, read(outcome.out).unit) == 1
    assert Path("u.png").exists() and kernspace.load("m").shape_ == (1, 3)


def test_selected_rows_equal_a_copy(rng):
    X, chosen = rng.normal(size=(3000, 400)), np.arange(1700, 3000, 3)
    rows = SelectedRows(ArrayRows(X), chosen)
    np.testing.assert_allclose(rows.reduce(Spread.of).variance, X[chosen].var(axis=0))
    np.testing.assert_array_equal(np.vstack([*rows.blocks()]), X[chosen])
    np.testing.assert_array_equal(rows.map(lambda block: block[:, 0]), X[chosen, 0])


def test_the_confusion_plot_shows_the_counts(rng):
    truth, predicted = rng.integers(3, size=(2, 200))
    ax = plot.confusion(truth, predicted, ax=Figure().subplots())
    assert [int(x.get_text()) for x in ax.texts] == [*confusion_matrix(truth, predicted).flat]


def test_regions_have_the_colour_of_their_rows():
    X, y = make_blobs(60, centers=[[0, 0], [9, 9]], random_state=0)
    ax = plot.decision_regions(kernspace.KernelFDA().fit(X, y), X, y, ax=Figure().subplots())
    image, dots = ax.images[0].get_array(), ax.collections[0].get_facecolors()[:, :3]
    np.testing.assert_allclose([image[60, 60], image[-60, -60]], dots[[y.argmin(), y.argmax()]])


def test_numbers_in_text_labels_are_drawn_in_order():
    ax = plot.confusion(["10", "2", "2", "1"], ["10", "2", "2", "1"], ax=Figure().subplots())
    assert [x.get_text() for x in ax.get_xticklabels()] == ["1", "2", "10"]
    assert [x.get_text() for x in ax.texts] == ["1", "2", "1"]


def test_the_picture_of_grouped_rows_shows_the_units_that_were_written(run, rng, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    table = pd.DataFrame(rng.normal(size=(100, 3))).add_prefix("v")
    table.assign(run=["a"] * 85 + ["b"] * 15).to_csv("table.csv", index=False)
    run("cluster", "table.csv", "--units", 2, "--groups", "run", "--plot", "u.png")
    left, right = figures[0].axes
    assert {x.get_text().split()[1] for x in right.texts} == {"(85)", "(15)"}
    colours = left.collections[0].get_facecolors()
    assert sorted(np.unique(colours, axis=0, return_counts=True)[1]) == [15, 85]
