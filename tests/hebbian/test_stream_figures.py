import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from kernspace import GHA, SubKHA, plot


@pytest.fixture
def ax():
    return Figure().subplots()


def test_contours_follow_the_scores_and_mark_the_landmarks(rng, ax):
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "$c"])
    model = SubKHA(n_landmarks=12).fit(frame)
    assert plot.contours(model, frame, component=1, columns=("$c", 0), ax=ax) is ax
    _, lines, _, crosses = ax.collections
    assert_allclose(crosses.get_offsets(), model.landmarks_[:, [2, 0]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$c", "a")
    c, a = lines.allsegs[7][0].T
    on_line = pd.DataFrame({"a": a, "b": frame["b"].median(), "$c": c})
    assert_allclose(model.transform(on_line)[:, 1], lines.levels[7], atol=1e-3)


@pytest.mark.parametrize(
    "options", [{"component": 2}, {"columns": (0, 0)}, {"columns": (0, "z")}, {"columns": (0, 3)}]
)
def test_contours_name_a_bad_choice(rng, ax, options):
    X = rng.normal(size=(50, 3))
    with pytest.raises(ValueError, match=next(iter(options))):
        plot.contours(GHA().fit(X), X, ax=ax, **options)


def test_error_over_time_is_a_moving_average_that_skips_gaps(rng, ax):
    error = rng.random(200)
    error[:15] = error[90] = np.nan
    rows, means = plot.error_over_time(error, 10, "ours", ax).lines[0].get_data()
    assert_allclose(means, pd.Series(error).rolling(10, min_periods=5).mean()[rows - 1])
    assert ax.get_legend().texts[0].get_text() == "ours"


def test_one_huge_error_does_not_blot_out_the_later_ones(ax):
    error = np.r_[1e30, np.ones(99)]
    assert plot.error_over_time(error, 10, ax=ax).lines[0].get_ydata()[-1] == 1
