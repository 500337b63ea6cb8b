"""Sensors as they really are: gaps, placeholders, rounding, set-points and text."""

from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchmarks.processes import process
from kernspace import KernelMonitor
from kernspace.exceptions import DriftWarning, IgnoredColumnWarning, OutlierWarning
from kernspace.monitoring.activity import SensorActivity
from kernspace.monitoring.clock import with_times

FAULT = np.array([1.0, 0, 0, 0, 0, 0])


@pytest.fixture
def draw(rng):
    """Six sensors that follow two causes, with noise of 0.1."""
    angles = np.arange(6) * np.pi / 6
    mixing = np.array([np.cos(angles), np.sin(angles)])
    return lambda n: rng.normal(size=(n, 2)) @ mixing + 0.1 * rng.normal(size=(n, 6))


def alarm_rate(monitor, X):
    return monitor.statistics(X).alarm.mean()


def with_gaps(rows, share, rng):
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


@pytest.mark.parametrize("kind", ["Gaussian", "curved", "multi-mode"])
@pytest.mark.parametrize("share_in_training", [0, 0.1])
def test_rows_with_gaps_are_judged_at_the_same_rate(kind, share_in_training, rng):
    draw = process(kind, 10, rng)
    monitor = KernelMonitor(0.05).fit(with_gaps(draw(2000), share_in_training, rng))
    usual = alarm_rate(monitor, run := draw(4000))
    assert 0.05 / 2 < usual < 0.05 * 2
    for share in (0.03, 0.2):
        result = monitor.statistics(with_gaps(run, share, rng))
        assert np.isfinite(result.ratio).all()
        assert result.alarm.mean() == pytest.approx(usual, rel=0.4)


def test_gaps_add_no_false_alarms_with_lags_and_smoothing(draw, rng):
    X, run = (draw(n)[:, [0, 1, 2, 3, 3]] for n in (3000, 5000))
    monitor = KernelMonitor(lags=1, smoothing=0.7).fit(X)
    assert alarm_rate(monitor, with_gaps(run, 0.05, rng)) < 0.025


@pytest.mark.parametrize("settings", [{}, {"lags": 2, "smoothing": 0.7}])
def test_gaps_in_a_short_and_wide_training_file_add_no_false_alarms(settings, rng):
    draw = process("Gaussian", 40, rng)
    monitor = KernelMonitor(**settings).fit(with_gaps(draw(400), 0.1, rng))
    assert alarm_rate(monitor, with_gaps(draw(2000), 0.1, rng)) < 0.04


def test_a_flat_sensor_may_be_accepted_far_from_its_old_value(draw):
    old, new = (np.column_stack([draw(2000), np.full(2000, x)]) for x in (0.0, 50_000.0))
    monitor = KernelMonitor().fit(old[:1000]).accept(new[:1000])
    assert max(alarm_rate(monitor, x[1000:]) for x in (old, new)) < 0.03
    assert alarm_rate(monitor, (old + new) / 2) == 1


def test_a_fault_is_found_and_blamed_beside_a_gap(draw):
    run = draw(200) + FAULT
    run[:, 4] = np.nan
    monitor = KernelMonitor().fit(draw(1000))
    assert alarm_rate(monitor, run) > 0.95
    assert np.mean(monitor.contributions(run).argmax(axis=1) == 0) > 0.95


def test_a_slow_laboratory_column_is_watched_when_it_reports(draw):
    X, run = np.split(draw(8000), [4000])
    is_sampled = np.arange(4000) % 24 == 0
    X[~is_sampled, 0] = run[~is_sampled, 0] = np.nan
    monitor = KernelMonitor().fit(X)
    alarms = monitor.statistics(run).alarm
    assert alarms.mean() < 0.02
    assert alarms[is_sampled].mean() < 0.06
    assert "dead" not in monitor.events(run).kind
    assert monitor.statistics(run + 2 * FAULT).alarm[is_sampled].mean() > 0.9


def test_expected_is_the_true_value_of_a_faulty_or_missing_sensor(draw):
    X, truth = (pd.DataFrame(100 + 10 * draw(n), columns=list("abcdef")) for n in (1000, 200))
    truth.index += 1000
    run = truth.assign(a=truth["a"] + 50, d=np.nan)
    expected = KernelMonitor().fit(X).expected(run)
    assert expected.index.equals(run.index)
    assert np.sqrt(np.square(expected - truth).mean()).max() < 1.8  # the noise is 1


def test_expected_follows_a_curve(rng):
    speed = rng.uniform(-2, 2, 2200)
    X = np.column_stack([speed, 2 * speed, speed**2]) + 0.03 * rng.normal(size=(2200, 3))
    run = X[2000:] * [1, 1, np.nan]
    assert np.std(KernelMonitor().fit(X[:2000]).expected(run)[:, 2] - speed[2000:] ** 2) < 0.1


def test_a_feed_with_fewer_decimals_keeps_its_rate_and_freezes_nothing(draw):
    scale = np.array([0.006, 0.006, 0.006, 1, 1, 1])
    monitor, run = KernelMonitor().fit(3 + scale * draw(2000)), (3 + scale * draw(3000)).round(2)
    assert alarm_rate(monitor, run) < 0.02
    assert "frozen" not in monitor.events(run).kind
    assert alarm_rate(monitor, run + np.array([0, 0, 0, 0, 2, 0])) > 0.95


@pytest.mark.parametrize(("level", "moved"), [(0.0, 1e-5), (50.0, 50.01), (1e9, 1.00001e9)])
def test_a_set_point_that_moves_is_one_event_and_hides_nothing(level, moved, draw):
    X, run = (np.column_stack([draw(n), np.full(n, level)]) for n in (1000, 600))
    monitor = KernelMonitor(0.002).fit(X)
    assert alarm_rate(monitor, run.astype(np.float32)) < 0.02
    run[100:, 6] = moved
    run[400:420, 0] += 2
    events, alarms = monitor.events(run), monitor.statistics(run).alarm
    assert [(x.start, x.end, x.sensors) for x in events if x.kind == "moved"] == [(100, 599, [6])]
    assert [x.sensors[0] for x in events if x.start == 400] == [0]
    assert alarms[100]
    assert monitor.contributions(run)[100].argmax() == 6
    assert alarms[150:400].mean() < 0.03


@pytest.mark.parametrize(
    ("n_rows", "moved"),
    [
        (100, slice(50, 51)),
        (200, slice(100, 101)),
        (200, slice(150, None)),
        (200, slice(190, None)),
        (1000, slice(500, 520)),
        (1000, slice(420, 460)),
    ],
)
def test_a_column_that_moves_once_in_training_does_not_set_the_limit(n_rows, moved, draw):
    X, run = (np.column_stack([draw(n), np.full(n, 50.0)]) for n in (n_rows, 500))
    X[moved, 6] = 51
    monitor = KernelMonitor().fit(X)
    assert alarm_rate(monitor, run) < 0.06
    assert alarm_rate(monitor, run + np.append(FAULT, 0)) > 0.9


def test_many_columns_that_each_move_once_do_not_set_it_either(draw):
    X, run = (np.hstack([draw(n), np.zeros((n, 8))]) for n in (400, 500))
    X[np.arange(8) * 50 + 5, np.arange(6, 14)] = 1
    assert alarm_rate(KernelMonitor().fit(X), run + np.append(FAULT, np.zeros(8))) > 0.9


@pytest.mark.parametrize("n_rows", [200, 30_000])
def test_a_glitch_in_training_is_left_out(n_rows, rng):
    X = rng.normal(size=(n_rows, 2))
    X[77, 1] = -9999
    with pytest.warns(OutlierWarning, match="Left out 1 reading.*row 77, column 1"):
        monitor = KernelMonitor(lags=1, n_landmarks=20).fit(X)
    assert monitor.predict([[0, 0], [0, 7]]).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("spread", "rows", "value"),
    [(1, slice(100, 101), 0), (1, slice(100, 160), -9999), (0, slice(7, 9), 32767)],
)
def test_a_dropout_or_an_outage_in_training_blinds_no_sensor(spread, rows, value, rng):
    X = rng.normal(size=(900, 3)) * [1, spread, 1] + [0, 50, 0]
    X[rows, 1] = value
    with pytest.warns(OutlierWarning):
        monitor = KernelMonitor(smoothing=0.5).fit(X[:400])
    assert alarm_rate(monitor, X[400:]) < 0.05
    assert alarm_rate(monitor, X[400:420] + np.array([0, 5, 0])) > 0.9


@pytest.mark.filterwarnings("error")
def test_a_reading_that_only_looks_like_a_placeholder_is_kept(rng):
    X = np.column_stack([rng.normal(1000, 3, 500).round(), np.full(500, 9999.0)])
    assert alarm_rate(KernelMonitor().fit(X), X) < 0.03


@pytest.mark.parametrize("n_failed", [4, 6])
def test_rows_of_placeholders_are_not_learned_and_alarm_later(n_failed, draw):
    X, run = 20 + draw(1000), 20 + draw(300)
    X[300:320, :n_failed] = run[100:140, :n_failed] = -200
    with pytest.warns(OutlierWarning, match="Took -200 for a missing reading"):
        monitor = KernelMonitor().fit(X)
    assert monitor.statistics(run).alarm[100:140].all()
    assert [(x.start, x.end) for x in monitor.events(run) if x.kind == "dead"] == [(100, 139)]


@pytest.mark.parametrize(("value", "kind"), [(np.nan, "dead"), (-9999, "dead"), (1.2345, "frozen")])
def test_a_failed_sensor_is_one_event_and_the_rest_stay_watched(value, kind, draw):
    monitor, run = KernelMonitor(0.002).fit(draw(2000)), draw(700)
    run[100:, 3] = value
    run[500:520, 0] += 2
    events = monitor.events(run)
    (failure,) = (x for x in events if x.sensors[0] == 3)
    assert (failure.kind, failure.start, failure.end, failure.standing) == (kind, 100, 699, True)
    assert [x.sensors[0] for x in events if x.start == 500] == [0]
    assert len(events) < 5


def test_every_row_of_a_single_sensor_is_judged(rng):
    result = KernelMonitor().fit(rng.normal(size=(500, 1))).statistics(rng.normal(size=(500, 1)))
    assert np.isfinite(result.ratio).all()


def test_a_column_with_one_reading_is_not_taken_for_flat(draw):
    X = draw(500)
    X[1:, 2] = np.nan
    with pytest.warns(IgnoredColumnWarning, match="lack of readings: 2"):
        assert "moved" not in KernelMonitor().fit(X).events(draw(100)).kind


def test_a_counter_is_not_watched(draw, rng):
    X = np.column_stack([draw(2000), rng.uniform(size=2000).cumsum()])
    with pytest.warns(IgnoredColumnWarning, match="only count up or down: 6"):
        monitor = KernelMonitor().fit(X[:1000])
    assert alarm_rate(monitor, X[1000:]) < 0.03


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("n_columns", [1, 5])
def test_training_on_a_random_walk_warns_that_the_rate_will_not_hold(n_columns, seed):
    walk = np.random.default_rng(seed).normal(size=(1000, n_columns)).cumsum(axis=0)
    with pytest.warns(DriftWarning, match="will not hold once they leave the range"):
        KernelMonitor(n_landmarks=20).fit(walk)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [np.sin, lambda x: np.sin(x / 4), lambda x: x // 21 % 2])
def test_a_cycle_or_a_change_of_mode_is_no_drift(shape, draw):
    KernelMonitor().fit(draw(1440) + 5 * shape(np.arange(1440) / 23)[:, None])


@pytest.mark.parametrize(
    ("index", "label"),
    [
        (range(1000, 1400), "row 1077"),
        (pd.date_range("2025-03-01", periods=400, freq="min"), "2025-03-01 01:17:00"),
    ],
)
def test_findings_name_rows_as_their_table_does(index, label, draw):
    X = pd.DataFrame(draw(400), index)
    X.iloc[77, 1] = -9999
    with pytest.warns(OutlierWarning, match=f"such as {label}, column 1"):
        KernelMonitor().fit(X)


@pytest.mark.parametrize("block_rows", [1, 7, 500])
def test_silences_and_rests_are_measured_across_blocks(block_rows, rng):
    X = with_gaps(rng.integers(2, size=(500, 3)), 0.4, rng)
    blocks = np.split(X, range(block_rows, 500, block_rows))
    activity = SensorActivity.of(
        SimpleNamespace(n_columns=3, blocks=lambda: blocks), np.empty((0, 3))
    )
    is_resting = pd.DataFrame(X).ffill().diff().to_numpy() == 0
    for tally, flags in [(activity.silences, np.isnan(X)), (activity.rests, is_resting)]:
        streaks = [[len(list(x)) for flag, x in groupby(column) if flag] for column in flags.T]
        assert tally.count.tolist() == list(map(len, streaks))
        assert tally.longest.tolist() == list(map(max, streaks))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_status_column_is_watched(library, draw):
    def plant(n_rows, wrong=()):
        is_on = np.arange(n_rows) // 30 % 2 == 1
        status = np.where(is_on, "ON", "OFF").astype(object)
        status[list(wrong)] = list(dict(wrong).values())
        readings = dict(zip("abcdef", (draw(n_rows) + 8 * is_on[:, None]).T, strict=True))
        return library.DataFrame(readings | {"pump": status.tolist()})

    monitor, run = KernelMonitor().fit(plant(900)), plant(200, {10: "ON", 100: "TRIPPED"})
    assert monitor.statistics(run).alarm[[10, 100]].all()
    assert np.asarray(monitor.contributions(run))[[10, 100]].argmax(axis=1).tolist() == [6, 6]
    assert list(monitor.expected(run)["pump"]) == list(plant(200)["pump"])
    assert ["pump"] in [list(x)[:1] for x in monitor.events(run)["sensors"]]


@pytest.mark.parametrize("dtype", ["timestamp[ms][pyarrow]", "date32[pyarrow]", "datetime64[s]"])
def test_dates_of_any_type_are_the_clock(dtype):
    days = pd.Series(pd.to_datetime(["1970-01-02", None, "1970-01-04"])).astype(dtype)
    times = with_times(pd.DataFrame({"flow": 1.0, "day": days})).times
    np.testing.assert_array_equal(times, [86_400, np.nan, 3 * 86_400])
