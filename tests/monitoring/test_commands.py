"""kernspace monitor, its report and its figures."""

import base64
import io
import re
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import kernspace
from kernspace import plot
from kernspace.monitoring.outline import Outline

AWKWARD = '=<script>alert("&")</script>$x^$'


@pytest.fixture
def feed(run, rng):
    """A model in `model`, and a feed whose second sensor is off from row 100 to row 149."""
    table = pd.DataFrame(rng.normal(size=(800, 3)), columns=["flow", AWKWARD, "level"])
    table.insert(0, "time", pd.date_range("2025-02-28 14:00", periods=800, freq="min").astype(str))
    table.loc[700:749, AWKWARD] += 10
    table[:600].to_csv("normal.csv", index=False)
    table[600:].to_csv("feed.csv", index=False)
    fitted = run("monitor", "fit", "normal.csv", "-o", "model", "--lags", 1, "--half-life", 200)
    assert fitted.status == 0, fitted.err
    return table[600:]


def read(text):
    return pd.read_csv(io.StringIO(text))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_run_writes_what_the_library_gives(run, feed):
    result = read(run("monitor", "run", "model", "feed.csv").out)
    expected = kernspace.load("model").update(feed.drop(columns="time"))
    assert list(result) == ["time", *expected._fields, "leading1", "leading2", "leading3"]
    assert result["time"].tolist() == feed["time"].tolist()
    np.testing.assert_allclose(result[list(expected._fields)].T, expected)
    assert set(result["leading1"][100:150]) == {f"'{AWKWARD}"}


def test_a_row_with_a_bad_cell_is_judged_and_one_with_no_reading_is_empty(run, feed):
    feed = feed.reset_index(drop=True).astype({"level": object})
    feed.loc[[0, 120], "level"] = "Bad"
    feed.iloc[5, 1:] = np.nan
    feed.to_csv("feed.csv", index=False)
    status, out, err = run("monitor", "run", "model", "feed.csv")
    result = read(out)
    assert (status, len(result)) == (0, 200)
    assert np.flatnonzero(result["alarm"].isna()).tolist() == [5]
    assert result["alarm"][[0, 120]].tolist() == [0, 1]
    assert "line 2, column 'level'" in err
    assert "1 row had no reading at all" in err


def test_a_dead_sensor_is_named_and_the_others_are_still_watched(run, feed):
    feed = feed.reset_index(drop=True)
    feed.loc[20:29, "level"] = feed.loc[90:, "flow"] = np.nan
    feed.to_csv("feed.csv", index=False)
    _, out, err = run("monitor", "run", "model", "feed.csv", "--report", "report.html")
    assert "no readings from 'flow'" in err
    assert "readings from 'level' again" in err
    assert read(out)["alarm"][100:150].all()
    texts = Page("report.html").texts
    assert "flow: no readings since 2025-03-01 01:30:00." in texts
    assert "Rows without a reading: flow in 110, level in 10." in texts


def test_events_are_written_as_they_open_and_close_and_go_on_after_a_restart(run, feed):
    for part in (feed[:120], feed[120:]):
        part.to_csv("part.csv", index=False)
        run("monitor", "run", "model", "part.csv", "--state", "state", "--events", "events.csv")
    lines = pd.read_csv("events.csv").query("start == 100")
    assert lines["change"].tolist() == ["opened", "closed"]
    assert lines["time"].tolist() == ["2025-03-01 01:40:00", "2025-03-01 02:51:00"]
    assert lines["end"].tolist() == [100, 150]
    assert lines["event"].nunique() == 1
    assert set(lines["sensors"]) == {f"'{AWKWARD}"}


def test_a_feed_that_runs_backwards_is_refused(run, feed):
    feed[::-1].to_csv("feed.csv", index=False)
    status, _, err = run("monitor", "run", "model", "feed.csv")
    assert status == 1
    assert "run backwards" in err


def test_fit_tells_what_it_found_and_how_its_backtest_went(run, rng):
    table = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["a", "b", "c"])
    table = table.assign(total=table["a"] + table["b"], setpoint=50.0, d=rng.normal(size=1500))
    table["meter"] = rng.uniform(size=1500).cumsum()
    table.loc[200:230, "c"] = -9999
    table.to_csv("normal.csv", index=False)
    _, _, err = run("monitor", "fit", "normal.csv", "-o", "model")
    assert "any move will be an event: 'setpoint'" in err
    assert "as copies and sums are: 'a', 'b', 'total'" in err
    assert "Took -9999 for a missing reading, in 'c'" in err
    assert "meter" in err
    assert float(re.search(r"last 300 rows, it raised ([\d.]+)%", err)[1]) < 3

    table.loc[1200:, "d"] += 6
    table.to_csv("normal.csv", index=False)
    assert "far more than 1%" in run("monitor", "fit", "normal.csv", "-o", "model").err
    table[:60].to_csv("normal.csv", index=False)
    assert "too short" in run("monitor", "fit", "normal.csv", "-o", "model").err


def test_text_columns_are_watched_and_charted(run, rng):
    is_on = np.arange(900) // 30 % 2 == 1
    table = pd.DataFrame(rng.normal(size=(900, 2)) + 10 * is_on[:, None], columns=["flow", "power"])
    table["pump"] = np.where(is_on, "ON", "OFF")
    table.loc[820:830, "pump"] = "OFF"
    table[:600].to_csv("normal.csv", index=False)
    table[600:].to_csv("feed.csv", index=False)
    run("monitor", "fit", "normal.csv", "-o", "model")
    result = read(run("monitor", "run", "model", "feed.csv", "--report", "report.html").out)
    assert result["alarm"][220:231].all()
    assert set(result["leading1"][220:231]) == {"pump"}
    assert any(text.startswith("pump") for text in Page("report.html").texts)


def test_the_report_lists_the_worst_of_many_events_first(run, rng):
    rows = pd.DataFrame(rng.normal(size=(13_000, 2)), columns=["a", "b"])
    rows.loc[600::30, "a"] += 9
    rows.loc[5000, "b"] = 700
    rows[:600].to_csv("normal.csv", index=False)
    rows[600:].to_csv("feed.csv", index=False)
    run("monitor", "fit", "normal.csv", "-o", "model", "--false-alarm-rate", 0.002)
    run("monitor", "run", "model", "feed.csv", "--report", "report.html")
    texts = Page("report.html").texts
    assert next(text for text in texts if text.startswith(("a (", "b ("))).startswith("b (")
    assert any("stop after the 100 worst" in text for text in texts)
    assert any("cut off at 1,000 times the limit" in text for text in texts)


def test_the_report_knows_a_time_by_its_values(run, feed):
    times = pd.date_range("2025-03-01", periods=200, freq="min").strftime("%d.%m.%Y %H:%M")
    feed.drop(columns="time").assign(Zeit=times).to_csv("feed.csv", index=False)
    run("monitor", "run", "model", "feed.csv", "--report", "report.html")
    assert "01.03.2025 01:40" in Page("report.html").texts


def test_a_state_file_continues_the_run(run, feed):
    whole, parts = read(run("monitor", "run", "model", "feed.csv").out), []
    for part in (feed[:77], feed[77:]):
        part.to_csv("part.csv", index=False)
        parts.append(read(run("monitor", "run", "model", "part.csv", "--state", "state").out))
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), whole)
    assert kernspace.load("state").n_samples_seen_ == 800

    run("monitor", "fit", "feed.csv", "-o", "model")
    status, _, err = run("monitor", "run", "model", "feed.csv", "--state", "state")
    assert status == 1
    assert "another model" in err


def test_a_pipe_is_answered_at_once_and_a_killed_run_leaves_its_state(feed):
    command = [sys.executable, "-m", "kernspace", "monitor", "run", "model", "--state", "state"]
    lines = Path("feed.csv").read_text().splitlines(keepends=True)
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as process:
        process.stdin.write("".join(lines[:3]))
        answers = [process.stdout.readline() for _ in range(3)]
        while process.poll() is None and not Path("state").exists():
            time.sleep(0.05)
        process.kill()
    assert answers[2].startswith("2025-03-01 00:01:00,")
    assert kernspace.load("state").n_samples_seen_ == 602


def test_the_report_is_self_contained_and_keeps_text_as_text(run, feed):
    assert run("monitor", "run", "model", "feed.csv", "--report", "report.html").status == 0
    page = Page("report.html")
    assert not page.tags & {"script", "i", "link"}
    assert all(link.startswith(("data:image/svg+xml", "#")) for link in page.links)
    start = page.texts.index("2025-03-01 01:40:00")
    assert page.texts[start + 4].startswith(AWKWARD)


def test_the_report_says_how_far_off_a_sensor_is(run, feed):
    run("monitor", "run", "model", "feed.csv", "--report", "report.html")
    charts = (x.partition(",")[2] for x in Page("report.html").links if x.startswith("data:"))
    text = b"".join(map(base64.b64decode, charts)).decode()
    assert float(re.search(r"typically (\S+) above expected", text)[1]) == pytest.approx(10, abs=1)


def test_accept_makes_a_new_mode_normal(run, feed):
    feed[100:150].to_csv("mode.csv", index=False)
    assert run("monitor", "accept", "model", "mode.csv", "-o", "model").status == 0
    assert read(run("monitor", "run", "model", "feed.csv").out)["alarm"].mean() < 0.06


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "normal.csv", "-o", "m", "--smoothing", 1), "smoothing must be"),
        (("fit", "normal.csv", "-o", "m", "--lags", 500), "needs at least 2510 rows"),
        (("run", "model", "feed.csv", "--report", "feed.csv"), "already in use"),
        (("run", "model", "feed.csv", "--report", "no/report.html"), "does not exist"),
        (("run", "model", "feed.csv", "--events", "-"), "cannot share standard output"),
        (("run", "feed.csv", "feed.csv"), "not a model file"),
    ],
)
def test_errors_name_their_cause(run, feed, arguments, message):
    status, out, err = run("monitor", *arguments)
    assert (status, out) == (1, "")
    assert message in err


def test_an_outline_keeps_the_extremes_of_a_long_run(rng):
    values, outline = rng.uniform(size=(10_000, 1)), Outline(1, most=100)
    for batch in np.array_split(values, 37):
        outline.add(batch)
    firsts, lows, highs = outline.bins()
    np.testing.assert_array_equal(highs, np.maximum.reduceat(values, firsts))
    np.testing.assert_array_equal(lows, np.minimum.reduceat(values, firsts))


def test_figures(feed):
    monitor, X = kernspace.load("model"), feed.drop(columns="time")
    statistics, (left, right) = monitor.statistics(X), Figure().subplots(2)
    values, limits, _ = plot.control_chart(statistics, "t2", left).lines
    np.testing.assert_allclose(values.get_ydata(), statistics.t2)
    np.testing.assert_allclose(limits.get_ydata(), monitor.t2_limit_)
    plot.blame(statistics, monitor.contributions(X), ax=right).figure.savefig("figure.png")
    assert "script" in right.get_yticklabels()[-1].get_text()
