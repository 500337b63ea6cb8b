"""The public plants."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import plants
from benchmarks.plants import TEP_COUNTED_FAULTS, TEP_FAULT_START
from kernspace import KernelMonitor

REACTOR_COOLING = {"XMV_10", "XMEAS_9", "XMEAS_21"}
LOOPS = {4: REACTOR_COOLING, 6: {"XMV_3", "XMEAS_1"}, 7: {"XMV_4", "XMEAS_4"}, 14: REACTOR_COOLING}

pytestmark = pytest.mark.filterwarnings("ignore::kernspace.exceptions.KernspaceWarning")


@pytest.fixture(scope="module")
def plant(data):
    training, runs = plants.tennessee_eastman(data)
    return KernelMonitor(lags=2, smoothing=0.7).fit(training), runs


def test_tennessee_eastman_detection(plant):
    monitor, runs = plant
    alarms = [monitor.statistics(runs[x]).alarm[TEP_FAULT_START:] for x in TEP_COUNTED_FAULTS]
    assert np.mean(alarms) >= 0.96
    assert monitor.statistics(runs[0]).alarm.mean() <= 0.015


@pytest.mark.parametrize("fault", LOOPS)
def test_tennessee_eastman_blames_the_disturbed_loop(plant, fault):
    monitor, runs = plant
    events = monitor.events(runs[fault])
    assert events["sensors"][(events["end"] - events["start"]).idxmax()][0] in LOOPS[fault]


def test_skab(data):
    records, monitor = plants.skab(data), KernelMonitor(lags=2, smoothing=0.7, half_life=200)
    alarms = np.concatenate([monitor.fit(x.training).update(x.run).alarm for x in records])
    labels = np.concatenate([x.is_faulty for x in records])
    assert 2 * (alarms & labels).sum() / (alarms.sum() + labels.sum()) >= 0.8
    assert alarms[~labels].mean() <= 0.3


@pytest.mark.parametrize("missing", [0, 0.1])
def test_batadal_as_it_was_published(missing, data, rng):
    records = plants.batadal(data)
    monitor = KernelMonitor().fit(records[0].training)
    for record in records:
        ratios = monitor.statistics(plants.with_gaps(record.run, missing, rng)).ratio
        assert record.false_alarms(ratios) < 0.02
        assert all((ratios[start:stop] > 1).any() for start, stop in record.faults)
        assert np.mean(ratios[record.is_faulty] > 1) > 0.6


def test_a_historian_with_status_text_and_a_flat_tag_that_moves(data):
    record = plants.historian(data)
    monitor = KernelMonitor().fit(record.training)
    assert np.isfinite(monitor.statistics(record.run).ratio).all()
    events = monitor.events(record.run)
    assert sum("tag94" in x for x in events["sensors"]) == 1
    delays = record.run.index[events.query("kind == 'process'")["opened"]] - plants.HISTORIAN_FAULT
    assert pd.Timedelta(0) <= delays[0] <= pd.Timedelta(minutes=15)


@pytest.mark.parametrize("has_analysers", [False, True])
def test_the_dead_rows_of_a_gas_sensor_array_alarm(has_analysers, data):
    record = plants.air(data, has_analysers)
    assert KernelMonitor().fit(record.training).statistics(record.run).alarm[record.is_faulty].all()


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_engines_are_warned_of_in_time(is_shuffled, data):
    training, engines = plants.turbofan(data)
    monitor = KernelMonitor().fit(
        training.sample(frac=1, random_state=0) if is_shuffled else training
    )
    alarms = [monitor.statistics(engine).alarm for engine in engines]
    leads = [len(x) - rows[0] for x in alarms if len(rows := plants.lasting_alarms(x, 3))]
    assert len(leads) >= 48
    assert np.median(leads) >= 40
    assert np.mean([x[20:50] for x in alarms]) < 0.025


def test_following_drift_adds_no_false_alarms_on_a_server(data):
    record, _ = plants.servers(data)["asd-1"]
    for half_life in (None, 500):
        monitor = KernelMonitor(half_life=half_life).fit(record.training)
        assert record.false_alarms(monitor.update(record.run).ratio) < 0.015
