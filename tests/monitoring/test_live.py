"""A live run: batches, gaps, drift, faults and new modes."""

import copy
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import kernspace
from benchmarks.processes import process
from kernspace import KernelMonitor
from kernspace.exceptions import BadValueWarning

SETTINGS = [{"lags": 2}, {"smoothing": 0.7}, {"lags": 2, "smoothing": 0.7, "half_life": 100}]


@pytest.fixture
def draw(rng):
    return process("curved", 4, rng)


def joined(results):
    return np.concatenate([np.array(result) for result in results], axis=1)


@pytest.mark.filterwarnings("ignore:Input contains")
@pytest.mark.parametrize("settings", SETTINGS)
def test_any_batches_and_a_save_between_them_give_the_same_run(settings, draw, tmp_path):
    monitor, run = KernelMonitor(**settings).fit(draw(500)), draw(300)
    run[[4, 50, 51, 119], 1], run[200, 2] = np.nan, 1e9
    whole, whole_parts = copy.deepcopy(monitor).update_and_explain(run)
    results = []
    for batch in np.split(run, [1, 2, 5, 10, 51, 120, 201]):
        results.append(monitor.update_and_explain(batch))
        monitor.predict(draw(7))
        monitor.save(tmp_path / "state")
        monitor = kernspace.load(tmp_path / "state")
    statistics, parts = zip(*results, strict=True)
    np.testing.assert_allclose(joined(statistics), whole, rtol=1e-6)
    np.testing.assert_allclose(np.concatenate(parts), whole_parts, rtol=1e-5, atol=1e-8)
    assert monitor.n_samples_seen_ == 800


def test_ten_rows_with_two_lags_in_two_batches(draw):
    monitor, run = KernelMonitor(lags=2).fit(draw(300)), draw(10)
    results = joined([monitor.update(run[:5]), monitor.update(run[5:])])
    assert results.shape == (5, 10)
    np.testing.assert_allclose(results, monitor.statistics(run))


def test_reset_starts_a_new_run(draw):
    monitor, run = KernelMonitor(lags=1, smoothing=0.9).fit(draw(700)), draw(20)
    monitor.update(run + 10)
    assert monitor.update(run[0]).alarm.all()
    np.testing.assert_allclose(monitor.reset().update(run), monitor.statistics(run))


def test_single_rows_give_the_same_run_as_one_batch(draw):
    monitor, run = KernelMonitor().fit(draw(1000)), draw(100)
    run[::3, 1] = run[::5, 2] = np.nan
    results = joined([monitor.update(row) for row in run])
    np.testing.assert_allclose(results, monitor.statistics(run), rtol=1e-6)


def test_an_infinite_value_is_named_and_counts_as_missing(draw):
    X = pd.DataFrame(draw(700), columns=list("abcd"))
    monitor, run = KernelMonitor(lags=2).fit(X[:500]), X[500:].copy()
    run.iloc[9, 0] = np.inf
    with pytest.warns(BadValueWarning, match="infinity at row 9, column 'a'"):
        result = monitor.update(run)
    np.testing.assert_allclose(result, monitor.statistics(run.replace(np.inf, np.nan)))
    with pytest.raises(ValueError, match="row 9, column 'a'"):
        monitor.predict(run)


def test_threads_that_update_lose_no_row(draw):
    monitor = KernelMonitor(half_life=100).fit(draw(300))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(monitor.update, np.split(draw(2000), 40)))
    assert monitor.n_samples_seen_ == 2300


@pytest.mark.parametrize("settings", SETTINGS)
def test_one_wild_reading_clears_soon_and_is_not_learned(settings, draw):
    monitor, run = KernelMonitor(**settings).fit(draw(1000)), draw(500)
    run[100, 0] = 1e30
    result = monitor.update(run)
    assert result.alarm[100]
    assert result.alarm[130:].mean() < 0.08
    assert monitor.predict(draw(20) + np.array([5, 0, 0, 0]))[-1] == -1


@pytest.mark.parametrize("settings", [{}, {"lags": 2, "smoothing": 0.7}])
def test_limits_do_not_tighten_over_time(settings, rng):
    monitor = KernelMonitor(half_life=300, n_landmarks=20, **settings)
    alarms = monitor.fit(rng.normal(size=(1000, 3))).update(rng.normal(size=(50_000, 3))).alarm
    assert 0.01 / 1.5 < alarms[-25_000:].mean() < 0.01 * 1.5


@pytest.mark.parametrize("half_life", [100, 300])
def test_limits_do_not_tighten_while_the_plant_stays_in_one_of_its_modes(half_life, rng):
    for _ in range(3):
        X = rng.normal(size=(2000, 2)) + 12 * rng.integers(2, size=(2000, 1))
        alarms = KernelMonitor(half_life=half_life).fit(X).update(rng.normal(size=(5000, 2))).alarm
        assert alarms[2000:].mean() < 0.02


@pytest.mark.parametrize("kind", ["Gaussian", "curved"])
def test_slow_drift_is_followed(kind, rng):
    draw = process(kind, 3, rng)
    X = draw(1000)
    run = draw(12_000) * np.linspace(1, 1.3, 12_000)[:, None]
    run += np.linspace(0, X.std(axis=0), 12_000)
    monitor = KernelMonitor(half_life=150, n_landmarks=60).fit(X)
    assert np.mean(monitor.predict(run[-3000:]) < 0) > 0.15
    assert monitor.update(run).alarm[-6000:].mean() < 0.02
    assert monitor.update(run[-100:] + np.array([6 * X[:, 0].std(), 0, 0])).alarm.mean() > 0.9


def test_the_alarm_clears_after_a_fault_during_which_the_drift_went_on():
    draw = process("Gaussian", 6, np.random.default_rng(5))
    X = draw(2000)
    run = draw(15_000) + np.linspace(0, X.std(axis=0) / 2, 15_000)
    run[9000:11_000, 0] += 3 * X[:, 0].std()
    alarms = KernelMonitor(half_life=300).fit(X).update(run).alarm
    assert alarms[9000:11_000].all()
    assert alarms[11_500:].mean() < 0.02


@pytest.mark.parametrize("shift", [2.5, 8])
def test_a_lasting_fault_is_not_learned(shift, rng):
    monitor = KernelMonitor(half_life=100, n_landmarks=20).fit(rng.normal(size=(1000, 3)))
    run = rng.normal(size=(7000, 3))
    run[1000:6000, 0] += shift
    result = monitor.update(run)
    assert result.alarm[5000:6000].mean() > max(0.8 * result.alarm[1000:1200].mean(), 0.15)
    assert result.t2_limit[5999] == result.t2_limit[1200]
    assert result.alarm[6000:].mean() < 0.03


def test_frequent_spikes_do_not_lift_the_limits(rng):
    monitor = KernelMonitor(half_life=100, n_landmarks=20).fit(rng.normal(size=(1000, 3)))
    run = rng.normal(size=(10_000, 3))
    run[::40, 1] += 15
    result = monitor.update(run)
    assert result.alarm[::40].all()
    assert result.t2_limit[-1] < 1.5 * result.t2_limit[0]


def test_a_frozen_sensor_is_named_and_not_learned(rng):
    X = pd.DataFrame(rng.normal(size=(5000, 3)), columns=list("abc"))
    monitor = KernelMonitor(half_life=100, n_landmarks=20).fit(X[:1000])
    X.iloc[1000:4000, 2] = 0.25
    with pytest.warns(UserWarning, match="'c' looks frozen") as caught:
        for start in range(1000, 4000, 500):
            monitor.update(X[start : start + 500])
    assert len(caught) == 1
    assert monitor.update(X[4000:]).alarm.mean() < 0.03


@pytest.mark.filterwarnings("error")
def test_a_sensor_that_is_sampled_slowly_is_not_frozen(rng):
    X = np.column_stack([rng.normal(size=3000), rng.normal(size=60).repeat(50)])
    assert len(KernelMonitor().fit(X[:2000]).update(X[2000:]).t2) == 1000


@pytest.mark.parametrize("half_life", [None, 2000])
def test_an_accepted_mode_is_normal_beside_the_old_one(half_life, rng):
    def mode(centre, n_rows):
        return rng.normal(size=(n_rows, 3)) + np.array([centre, centre, 0])

    monitor = KernelMonitor(half_life=half_life).fit(mode(0, 1500))
    assert monitor.update(mode(12, 500)).alarm.all()
    monitor.accept(mode(12, 500))
    assert monitor.update(mode(12, 500)).alarm.mean() < 0.05
    assert monitor.update(mode(0, 500)).alarm.mean() < 0.05
    assert monitor.update(mode(6, 500)).alarm.mean() > 0.9
    assert monitor.update(mode(24, 500)).alarm.mean() > 0.99


def sluggish(rng, n_rows, centre=0):
    return 3 * pd.DataFrame(rng.normal(size=(n_rows, 3))).ewm(alpha=0.2).mean().to_numpy() + centre


@pytest.mark.parametrize("settings", SETTINGS[:2])
@pytest.mark.parametrize("n_rows", [500, 20_000])
def test_every_mode_stays_normal_however_many_are_accepted(settings, n_rows, rng):
    first, *others = centres = np.array([[0, 0, 0], [12, 12, 0], [0, 12, 12], [12, 0, 12]])
    monitor = KernelMonitor(**settings).fit(sluggish(rng, 20_000, first))
    for centre in others:
        monitor.accept(sluggish(rng, n_rows, centre))
    rates = [monitor.statistics(sluggish(rng, 5000, x)).alarm.mean() for x in centres]
    assert max(rates) < 0.05
    assert monitor.statistics(sluggish(rng, 500, others[0] / 2)).alarm.mean() > 0.95


def test_accept_keeps_both_the_trained_modes_and_the_drift(rng):
    X = rng.normal(size=(2000, 2)) + 12 * rng.integers(2, size=(2000, 1))
    monitor = KernelMonitor(half_life=100).fit(X)
    monitor.update(rng.normal(size=(8000, 2)) + np.linspace([0, 0], [-5, 0], 8000))
    monitor.accept(rng.normal([0, 20], size=(500, 2)))
    for centre in ([0, 0], [12, 12], [-5, 0], [0, 20]):
        assert monitor.statistics(rng.normal(centre, size=(500, 2))).alarm.mean() < 0.05


@pytest.mark.parametrize("method", ["update", "accept"])
def test_a_setting_that_changed_after_fit_is_refused(method, draw):
    monitor = KernelMonitor().fit(draw(300)).set_params(half_life=100)
    with pytest.raises(ValueError, match=r"half_life cannot change.*back to None"):
        getattr(monitor, method)(draw(300))


def test_limits_need_a_fit():
    with pytest.raises(NotFittedError):
        _ = KernelMonitor().t2_limit_


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_a_dask_collection_with_gaps_is_judged_as_one_run(kind, draw):
    X, run = (pd.DataFrame(draw(n_rows), columns=list("abcd")) for n_rows in (400, 100))
    run.iloc[30, 1], run.iloc[70, 0] = np.nan, np.inf
    lazy = dask.dataframe.from_pandas(run, npartitions=3)
    if kind == "array":
        X, run, lazy = X.to_numpy(), run.to_numpy(), lazy.to_dask_array()
    monitor = KernelMonitor(lags=2).fit(X)
    with pytest.warns(UserWarning, match="infinity at row 70"):
        np.testing.assert_allclose(monitor.statistics(lazy), monitor.statistics(run))
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_allclose(monitor.contributions(lazy), monitor.contributions(run))
