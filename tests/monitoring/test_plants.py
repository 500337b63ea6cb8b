"""The two public plants."""

import numpy as np
import pytest

from benchmarks import processes
from benchmarks.processes import TEP_COUNTED_FAULTS, TEP_FAULT_START
from kernspace import KernelMonitor
from kernspace.monitoring.episodes import EpisodeLog

REACTOR_COOLING = {"XMV_10", "XMEAS_9", "XMEAS_21"}
LOOPS = {4: REACTOR_COOLING, 6: {"XMV_3", "XMEAS_1"}, 7: {"XMV_4", "XMEAS_4"}, 14: REACTOR_COOLING}


@pytest.fixture(scope="module")
def plant(data):
    training, runs = processes.tennessee_eastman(data)
    return KernelMonitor(lags=2, smoothing=0.7).fit(training), runs


def test_tennessee_eastman_detection(plant):
    monitor, runs = plant
    alarms = [monitor.statistics(runs[x]).alarm[TEP_FAULT_START:] for x in TEP_COUNTED_FAULTS]
    assert np.mean(alarms) >= 0.94
    assert monitor.statistics(runs[0]).alarm.mean() <= 0.01


@pytest.mark.parametrize("fault", LOOPS)
def test_tennessee_eastman_blames_the_disturbed_loop(plant, fault):
    monitor, runs = plant
    run, log = runs[fault], EpisodeLog()
    log.add(monitor.statistics(run).ratio, monitor.contributions(run).to_numpy())
    assert run.columns[log.episodes[-1].blame.argmax()] in LOOPS[fault]


@pytest.mark.filterwarnings("ignore:.*looks frozen")
def test_skab(data):
    runs, monitor = processes.skab(data), KernelMonitor(lags=2, smoothing=0.7, half_life=200)
    alarms = np.concatenate([monitor.fit(X).update(run).alarm for X, run, _ in runs])
    labels = np.concatenate([labels for *_, labels in runs])
    assert 2 * (alarms & labels).sum() / (alarms.sum() + labels.sum()) >= 0.78
    assert alarms[~labels].mean() <= 0.25
