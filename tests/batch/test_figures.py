"""The figures of scores, widths and sensitivity, and `fit --color`."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles

from kernspace import KernelPCA, plot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def X(rng):
    return rng.normal(size=(300, 4)) * (1, 5, 3, 0.1)


@pytest.fixture
def model(X):
    return KernelPCA(3).fit(X)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_any_two_components_are_drawn(model, X):
    ax = plot.scores(model, X, components=(2, 0))
    assert_allclose(ax.collections[0].get_offsets(), model.transform(X)[:, [2, 0]])
    assert ax.get_xlabel().startswith("component 3")


@pytest.mark.parametrize("components", [(0, 3), (-1, 0), (0,), 1, (0.5, 1)])
def test_components_that_the_model_lacks_are_refused(model, X, components):
    with pytest.raises(ValueError, match="two numbers from 0 to 2"):
        plot.scores(model, X, components=components)


def test_each_of_many_classes_has_its_rows_its_name_and_a_colour_of_its_own(model, X):
    labels = np.arange(len(X)) % 26
    ax = plot.scores(model, X, labels)
    assert legend(ax) == [str(number) for number in range(26)]
    assert_allclose(ax.collections[7].get_offsets(), model.transform(X)[labels == 7, :2])
    assert len({tuple(dots.get_facecolor()[0]) for dots in ax.collections}) == 26


def test_classes_beyond_the_palette_and_rows_with_no_label_are_still_drawn(model, X):
    many = plot.scores(model, X, [f"site {at % 100}" for at in range(len(X))])
    gaps = plot.scores(model, X, pd.Series(["_a", None, "$b$"] * 100))
    assert legend(many)[40:] == ["other"]
    assert legend(gaps) == [r"\$b\$", "_a", "none"]
    for ax in (many, gaps):
        assert sum(len(dots.get_offsets()) for dots in ax.collections) == len(X)
        ax.figure.canvas.draw()


def test_numbers_get_a_colour_bar_that_a_wild_value_does_not_stretch(model, X):
    heat = pd.Series(X[:, 0] + 20, name="heat")
    heat[:2] = -9999, np.nan
    ax = plot.scores(model, X, heat)
    bar = ax.collections[0].colorbar
    assert ax.get_legend() is None
    assert bar.ax.get_ylabel() == "heat"
    assert 17 < bar.vmin < bar.vmax < 23


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_times_get_a_colour_bar_of_dates(model, X, zone):
    ax = plot.scores(model, X, pd.date_range("2020-01-01", periods=len(X), freq="7D", tz=zone))
    ax.figure.canvas.draw()
    assert "2023" in [x.get_text() for x in ax.collections[0].colorbar.ax.get_yticklabels()]


def test_labels_of_another_length_are_refused(model, X):
    with pytest.raises(ValueError, match="each of the 300 rows"):
        plot.scores(model, X, [0, 1])


def test_each_width_shows_the_model_that_its_title_names():
    X, ring = make_circles(200, noise=0.05, factor=0.3, random_state=0)
    model = KernelPCA(5)
    axes = plot.widths(model, X, ring)
    assert len(axes) == 5
    assert not hasattr(model, "n_features_in_")
    for ax in axes:
        gamma = float(ax.get_title().removeprefix("gamma = "))
        expected = KernelPCA(gamma=gamma).fit_transform(X)[ring == 0]
        assert_allclose(ax.collections[0].get_offsets(), expected, atol=1e-8)


def test_widths_take_categories_and_missing_cells_as_the_model_does(X):
    frame = pd.DataFrame({"flow": X[:, 0], "mode": np.where(X[:, 1] > 0, "run", "idle")})
    frame.loc[3, "flow"] = np.nan
    model = KernelPCA(gamma=0.5, missing="fill", standardize=True)
    (ax,) = plot.widths(model, frame, gammas=[0.5])
    assert_allclose(ax.collections[0].get_offsets(), model.fit_transform(frame), atol=1e-8)


@pytest.mark.filterwarnings("error")
def test_a_width_that_is_too_narrow_is_marked(X):
    axes = plot.widths(KernelPCA(), X, gammas=[0.1, 1e4])
    assert ["too narrow" in ax.get_title() for ax in axes] == [False, True]


@pytest.mark.parametrize("kernel", ["linear", "diffusion"])
def test_a_kernel_with_no_width_is_refused(X, kernel):
    with pytest.raises(ValueError, match="no width"):
        plot.widths(KernelPCA(kernel=kernel), X)


def test_sensitivity_names_the_strongest_columns_first(X):
    frame = pd.DataFrame(X, columns=["small", "large", "middle", "tiny"])
    ax = plot.sensitivity(KernelPCA(3, kernel="linear").fit(frame), frame, n_columns=3)
    assert [x.get_text() for x in ax.get_yticklabels()] == ["large", "middle", "small"]
    assert_allclose(ax.images[0].get_array(), np.eye(3), atol=0.02)


class TestColorFlag:
    @pytest.fixture
    def frame(self, X, tmp_path):
        frame = pd.DataFrame(X.round(3), columns=list("abcd"))
        frame["Site"] = np.where(X[:, 1] > 0, "north", "south")
        frame["when"] = pd.date_range("2020-01-01", periods=len(X))
        frame.loc[5, "a"] = np.nan
        frame.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
        return frame.dropna()

    @pytest.fixture
    def labels_drawn(self, run, frame, monkeypatch):
        def fit(*flags):
            drawn, scores = [], plot.scores
            monkeypatch.setattr(plot, "scores", lambda *x, ax: (drawn.append(x[2]), scores(*x, ax)))
            outcome = run("fit", "t.csv", "-o", "m", "--plot", "m.png", "--missing", "drop", *flags)
            assert outcome.status == 0
            return np.asarray(drawn[0])

        return fit

    def test_text_keeps_step_with_the_rows(self, labels_drawn, frame):
        assert list(labels_drawn("--color", "site")) == list(frame["Site"])

    def test_dates_are_times(self, labels_drawn, frame):
        assert (labels_drawn("--color", "when") == frame["when"].to_numpy()).all()

    @pytest.mark.parametrize("flags", [(), ("--ignore", "b")])
    def test_numbers_are_numbers_whether_features_or_not(self, labels_drawn, frame, flags):
        assert_allclose(labels_drawn("--color", "b", *flags), frame["b"])

    def test_a_mistake_is_named_before_the_fit(self, run, frame, tmp_path):
        assert "--plot" in run("fit", "t.csv", "-o", "m", "--color", "Site").err
        outcome = run("fit", "t.csv", "-o", "m", "--plot", "m.png", "--color", "Sites")
        assert "Is it 'Site'?" in outcome.err
        assert not (tmp_path / "m").exists()
