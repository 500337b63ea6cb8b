"""kernspace monitor, its report and its figures."""

import io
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
from kernspace.monitoring.episodes import EpisodeLog, GapLog, Outline

AWKWARD = '=<script>alert("&")</script>$x^$'


@pytest.fixture
def feed(run, rng):
    """A model in `model`, and a feed whose second sensor is off from row 100 to row 149."""
    table = pd.DataFrame(rng.normal(size=(800, 3)), columns=["flow", AWKWARD, "level"])
    table.insert(0, "time", [f"<i>$ {row}</i>" for row in range(-600, 200)])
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


def test_a_bad_row_comes_out_empty_and_is_counted(run, feed):
    feed.astype({"level": object}).assign(level=["off", *feed["level"][1:]]).to_csv("feed.csv")
    status, out, err = run("monitor", "run", "model", "feed.csv", "--report", "report.html")
    result = read(out).loc[:, "t2":]
    assert (status, len(result)) == (0, 200)
    assert result.iloc[0].isna().all()
    assert result[1:].notna().all(axis=None)
    assert "line 2, column 'level'" in err
    assert err.count("Warning") == 1
    assert any("missing or bad value: 1." in text for text in Page("report.html").texts)


def test_a_dead_sensor_is_named_even_after_another_gap(run, feed):
    feed = feed.reset_index(drop=True)
    feed.loc[0, "flow"] = feed.loc[20:29, "level"] = feed.loc[100:, AWKWARD] = np.nan
    feed.to_csv("feed.csv", index=False)
    _, _, err = run("monitor", "run", "model", "feed.csv", "--report", "report.html")
    assert f"no reading from {AWKWARD!r}, 'level' for 5 rows" in err
    assert "readings from 'level' again" in err
    assert "in 89 rows that could be judged, of 200." in err
    page = Page("report.html")
    assert f"No readings from {AWKWARD}: no row is being judged." in page.texts
    assert any(f"{AWKWARD} in 100, level in 10, flow in 1." in text for text in page.texts)


def test_a_sensor_dies_and_returns_once_in_a_feed_of_single_rows():
    log, is_missing = GapLog(1), np.isin(np.arange(30), [2, 3, *range(10, 22)])
    events = np.array([log.add(row) for row in is_missing.reshape(-1, 1, 1)])
    assert [np.flatnonzero(x).tolist() for x in events.T[0]] == [[14], [22]]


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
    assert answers[2].startswith("<i>$ 1</i>,")
    assert kernspace.load("state").n_samples_seen_ == 602


def test_the_report_is_self_contained_and_keeps_text_as_text(run, feed):
    assert run("monitor", "run", "model", "feed.csv", "--report", "report.html").status == 0
    page = Page("report.html")
    assert not page.tags & {"script", "i", "link"}
    assert all(link.startswith(("data:image/svg+xml", "#")) for link in page.links)
    start = page.texts.index("<i>$ 100</i>")
    assert page.texts[start + 4].startswith(AWKWARD)
    assert AWKWARD in page.texts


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
        (("run", "feed.csv", "feed.csv"), "not a model file"),
    ],
)
def test_errors_name_their_cause(run, feed, arguments, message):
    status, out, err = run("monitor", *arguments)
    assert (status, out) == (1, "")
    assert message in err


def test_episodes_do_not_depend_on_the_batches():
    ratios, parts = np.zeros(100), np.tile([3.0, 1.0], (100, 1))
    ratios[[5, 6, 15, 60]] = 2, 7, 2, 3
    for size in (1, 7, 100):
        log = EpisodeLog()
        for start in range(0, 100, size):
            log.add(ratios[start : start + size], parts[start : start + size])
        found = [(x.first, x.last, x.n_alarms, x.peak) for x in log.episodes]
        assert found == [(5, 15, 3, 7), (60, 60, 1, 3)]
        np.testing.assert_allclose(log.episodes[0].blame, [0.75, 0.25])


def test_a_long_run_keeps_its_longest_episodes_and_its_extremes(rng):
    values = rng.uniform(size=(10_000, 1))
    values[::50], values[3000:3020] = 2, 9
    log, outline = EpisodeLog(most=5), Outline(1, most=100)
    for batch in np.array_split(values, 37):
        log.add(batch[:, 0], batch)
        outline.add(batch)
    assert (log.n_episodes, len(log.episodes)) == (200, 5)
    assert 3000 in [episode.first for episode in log.episodes]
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
