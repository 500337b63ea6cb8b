"""When events open and close, standing events, and time stamps."""

import numpy as np
import pandas as pd
import pytest

import kernspace
from kernspace import KernelMonitor


@pytest.fixture
def draw(rng):
    angles = np.arange(6) * np.pi / 6
    mixing = np.array([np.cos(angles), np.sin(angles)])

    def rows(n_rows):
        values = rng.normal(size=(n_rows, 2)) @ mixing + 0.1 * rng.normal(size=(n_rows, 6))
        times = pd.date_range("2025-03-01", periods=n_rows, freq="min")
        return pd.DataFrame(values, times, list("abcdef"))

    return rows


def outline(events):
    return [(x.start, x.end, x.sensors[0], x.standing) for x in events.itertuples()]


@pytest.fixture
def monitor(draw):
    return KernelMonitor(1e-4).fit(draw(5000))


def test_a_fault_with_short_lulls_is_one_event_and_a_later_one_is_another(monitor, draw):
    run = draw(400)
    run.iloc[[*range(50, 60), *range(70, 90)], 1] += 2
    run.iloc[200, 4] += 30
    events = monitor.events(run)
    assert list(events)[:5] == ["start", "end", "peak", "sensors", "standing"]
    assert outline(events) == [(50, 89, "b", False), (200, 200, "e", False)]
    assert events["peak"][1] == pytest.approx(monitor.statistics(run).ratio[200])


def test_false_alarms_seldom_open_an_event(draw):
    monitor, run = KernelMonitor().fit(draw(3000)), draw(20_000)
    assert len(monitor.events(run)) < monitor.statistics(run).alarm.sum() / 5


def test_a_run_without_events_gives_an_empty_table(monitor, draw):
    assert monitor.events(draw(10)).shape == (0, 7)


@pytest.mark.parametrize("settings", [{}, {"half_life": 100}, {"lags": 1, "smoothing": 0.5}])
def test_a_lasting_shift_stands_and_new_faults_open_their_own_events(settings, draw):
    monitor, run = KernelMonitor(1e-4, **settings).fit(draw(5000)), draw(2000)
    run.iloc[100:, 1] += 3
    run.iloc[800:820, 4] += 2
    run.iloc[1400:1410, 1] += 5
    events = monitor.events(run)
    assert outline(events)[0] == (100, 1999, "b", True)
    assert [(start, sensor) for start, _, sensor, _ in outline(events)[1:]] == [
        (800, "e"),
        (1400, "b"),
    ]
    assert monitor.update(run).alarm[-500:].all()
    assert monitor.open_events_.start.tolist() == [100]


def test_a_standing_event_closes_when_the_shift_is_mended(monitor, draw):
    run = draw(900)
    run.iloc[100:600, 1] += 3
    assert outline(monitor.events(run)) == [(100, 599, "b", True)]


def test_batches_and_saving_do_not_change_the_events(monitor, draw, tmp_path):
    run = draw(700)
    run.iloc[30:, 1] += 3
    run.iloc[300:, 2] = np.nan
    run.iloc[690:, 4] += 2
    expected = monitor.events(run)
    for rows in np.split(np.arange(700), [1, 30, 31, 135, 160, 302, 500, 695]):
        monitor.update(run.iloc[rows])
        monitor.save(tmp_path / "state")
        monitor = kernspace.load(tmp_path / "state")
    assert len(expected) == 3
    pd.testing.assert_frame_equal(pd.DataFrame(monitor.open_events_), expected, check_dtype=False)


@pytest.mark.parametrize("in_index", [True, False])
def test_a_pause_ends_events_lags_and_smoothing(in_index, draw):
    X, run = draw(3000), draw(100)
    run.index = run.index.where(np.arange(100) < 50, run.index + pd.Timedelta(days=3))
    run.iloc[40:60, 0] += 3
    X, run = (x if in_index else x.reset_index(names="time") for x in (X, run))
    monitor = KernelMonitor(0.001, lags=2, smoothing=0.5).fit(X)
    first, second = monitor.events(run).itertuples()
    assert (first.start, first.end, second.start) == (40, 49, 50)
    np.testing.assert_allclose(monitor.statistics(run).t2[50:], monitor.statistics(run[50:]).t2)


def test_rows_that_arrive_unevenly_are_one_run(draw, rng):
    X = draw(3000).set_index(pd.to_datetime(rng.exponential(60, 3000).cumsum(), unit="s"))
    X.iloc[2100:2900, 0] += 3
    assert outline(KernelMonitor(0.002).fit(X[:2000]).events(X[2100:2900])) == [(0, 799, "a", True)]


def test_reversed_rows_are_sorted_for_training_and_refused_in_a_run(draw):
    X, run = draw(1000).cumsum().diff(3)[3:], draw(50)
    monitor = KernelMonitor(lags=1).fit(X[::-1])
    np.testing.assert_allclose(
        monitor.statistics(run), KernelMonitor(lags=1).fit(X).statistics(run), rtol=1e-6
    )
    with pytest.raises(ValueError, match="run backwards"):
        monitor.update(run[::-1])
