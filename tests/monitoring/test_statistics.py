"""The statistics against dense formulas, their limits, and what they blame."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import KERNELS, dense_kernel_pca

from benchmarks.monitor_peers import PEERS, Peer
from benchmarks.processes import process, with_bias, with_detachment
from kernspace import KernelMonitor
from kernspace.core.splits import contiguous_folds
from kernspace.monitoring.limits import cautious_rate, limit_for


def alarm_rate(monitor, X):
    return np.mean(monitor.predict(X) < 0)


@pytest.mark.filterwarnings("ignore:.*limits are extrapolated")
@parametrize_with_checks([KernelMonitor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_t2_is_the_mahalanobis_distance_of_the_row_and_its_lags_with_a_noise_floor(rng):
    X, new = np.split(rng.normal(size=(1040, 3)) @ rng.normal(size=(3, 3)) + 50, [1000])
    windows, new_windows = (np.hstack([rows[:-1], rows[1:]]) for rows in (X, new))
    gaps = new_windows - windows.mean(axis=0)
    covariance = np.cov(windows.T, ddof=0) + 3e-4 * np.diag(np.tile(X.var(axis=0), 2))
    expected = (gaps @ np.linalg.inv(covariance) * gaps).sum(axis=1)
    t2 = KernelMonitor(lags=1).fit(X).statistics(new).t2
    np.testing.assert_allclose(t2[1:], expected, rtol=1e-4)


def test_spe_is_the_reconstruction_error_of_kernel_pca(rng):
    X, new = np.split(rng.uniform(size=(650, 2)) * [1, 100], [600])
    scaled, scaled_new = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, new))
    *_, expected = dense_kernel_pca(scaled, scaled_new, 5, gamma=0.3)
    spe = KernelMonitor(n_components=5, gamma=0.3).fit(X).statistics(new).spe
    np.testing.assert_allclose(spe, expected, atol=1e-6)


def test_smoothing_follows_its_formula(rng):
    X, new = np.split(rng.normal(size=(540, 3)), [500])
    monitor = KernelMonitor(smoothing=0.6).fit(X)
    run = monitor.statistics(new).spe
    # A row on its own gives 0.6 x the usual level + 0.4 x its value.
    alone = np.array([monitor.statistics([row]).spe[0] for row in new])
    np.testing.assert_allclose(np.diff(run[1:] - 0.6 * run[:-1]), np.diff(alone[1:]), atol=1e-12)


@pytest.mark.parametrize("kind", ["Gaussian", "skewed", "curved", "multi-mode"])
@pytest.mark.parametrize("n_columns", [2, 50])
def test_the_false_alarm_rate_holds_on_fresh_rows(kind, n_columns, rng):
    draws = [process(kind, n_columns, rng) for _ in range(6)]
    rates = [alarm_rate(KernelMonitor(0.05).fit(draw(300)), draw(2000)) for draw in draws]
    assert 0.05 / 1.5 < np.mean(rates) < 0.05 * 1.5


@pytest.mark.parametrize("gamma", [0.001, 0.1, 3.0])
def test_the_rate_holds_at_any_width(gamma, rng):
    draw = process("curved", 4, rng)
    rate = alarm_rate(KernelMonitor(0.05, gamma=gamma).fit(draw(2000)), draw(5000))
    assert 0.05 / 1.5 < rate < 0.05 * 1.5


def test_the_rate_holds_with_lags_and_smoothing_on_a_sluggish_process(rng):
    X = pd.DataFrame(rng.normal(size=(60_000, 4))).ewm(alpha=0.2).mean().to_numpy()[100:]
    monitor = KernelMonitor(0.02, lags=2, smoothing=0.7)
    rates = [alarm_rate(monitor.fit(part), X[30_000:]) for part in np.split(X[:30_000], 3)]
    assert 0.02 / 1.5 < np.mean(rates) < 0.02 * 1.5


@pytest.mark.parametrize("n_columns", [2, 4])
def test_the_rate_holds_on_a_plant_that_cycles_through_its_modes(n_columns, rng):
    rates = []
    for _ in range(6):
        schedule = 6 * rng.normal(size=(3, n_columns))[np.arange(2100) // 100 % 3]
        X, fresh = schedule + rng.normal(size=(2, *schedule.shape))
        rates.append(alarm_rate(KernelMonitor().fit(X), fresh))
    assert 0.01 / 1.5 < np.mean(rates) < 0.01 * 1.5


def test_a_long_input_is_learned_from_all_its_parts(rng):
    X = rng.normal(size=(90_000, 2))
    X[-9000:] += 20
    monitor = KernelMonitor(n_landmarks=20).fit(X)
    assert monitor.predict([[0, 0], [20, 20], [10, 10]]).tolist() == [1, 1, -1]
    assert 0.005 < alarm_rate(monitor, X) < 0.015


@pytest.mark.parametrize("rate", [0.05, 0.002])
def test_a_limit_is_passed_at_its_rate_whatever_the_law(rate, rng):
    limits = [limit_for(rng.pareto(3, 1000) + 1, rate) for _ in range(200)]
    assert stats.pareto(3).sf(limits).mean() == pytest.approx(rate, rel=0.25)


def test_the_rate_is_lowered_only_if_stretches_disagree(rng):
    values = rng.chisquare(5, 10_000)
    assert cautious_rate(values, 0.01, 1) == 0.01
    values[2000:3000] *= 2
    assert 0.002 < cautious_rate(values, 0.01, 1) < 0.006


def test_folds_hold_every_row_out_once_and_keep_the_gap():
    folds = list(contiguous_folds(103, 4, gap=2, blocks_per_fold=3))
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(103))
    assert all(np.abs(rest[:, None] - held_out).min() == 3 for rest, held_out in folds)


@pytest.mark.parametrize("kind", ["curved", "multi-mode"])
def test_it_misses_fewer_faults_than_its_peers(kind, rng):
    draw = process(kind, 8, rng)
    X, run = draw(2000), np.vstack([with_detachment(draw(1000), rng), draw(2000)])
    peers = [Peer(learn).fit(X).ratios(run) for learn in PEERS.values()]
    ours, *theirs = (
        np.mean(ratios[:1000] <= np.quantile(ratios[1000:], 0.99))
        for ratios in (KernelMonitor().fit(X).statistics(run).ratio, *peers)
    )
    assert ours < min(theirs)


def test_unrelated_columns_hide_few_faults(rng):
    draw = process("curved", 8, rng)
    X, faulty = (
        np.hstack([rows, rng.normal(size=(len(rows), 60))])
        for rows in (draw(2000), with_bias(draw(500), rng))
    )
    assert alarm_rate(KernelMonitor().fit(X), faulty) > 0.9


def test_a_fault_in_one_of_many_unrelated_columns_is_found_too(rng):
    X = np.hstack([process("curved", 8, rng)(2500), rng.normal(size=(2500, 60))])
    X[2000:, 30] += 10
    assert alarm_rate(KernelMonitor().fit(X[:2000]), X[2000:]) > 0.95


def test_relations_are_trusted_less_in_a_plant_with_slow_unmeasured_causes(rng):
    load = rng.normal(size=(4000, 1))
    white = 0.03 * rng.normal(size=(4000, 4))
    slow = pd.DataFrame(rng.normal(size=(4000, 4))).ewm(alpha=0.02).mean().to_numpy()[100:]
    offset = np.array([0.2, 0, 0, 0])
    for errors, is_detected in [(white, True), (0.7 * white[100:] + 0.2 * slow, False)]:
        X = load[-len(errors) :] + errors
        monitor = KernelMonitor().fit(X[:3000])
        assert (alarm_rate(monitor, X[3000:] + offset) > 0.5) == is_detected
        assert alarm_rate(monitor, X[3000:] + 5 * offset) > 0.95


@pytest.mark.parametrize("settings", [{}, {"lags": 2, "smoothing": 0.95}, {"gamma": 50.0}])
@pytest.mark.filterwarnings("ignore:.*limits are extrapolated")
@pytest.mark.parametrize("value", [100, 1e6, -1e149])
def test_a_far_row_always_alarms(settings, value, rng):
    monitor = KernelMonitor(**settings).fit(rng.normal(size=(300, 3)))
    assert monitor.predict([[value] * 3]) == -1
    assert monitor.contributions([[0, value, 0]]).argmax() == 1


@pytest.mark.parametrize("kernel", [*KERNELS, lambda a, b: (1 + a @ b.T) ** 2])
def test_a_shift_is_detected_and_blamed_on_its_column(kernel, rng):
    monitor = KernelMonitor(kernel=kernel).fit(rng.normal(size=(300, 3)))
    normal = rng.normal(size=(300, 3))
    shifted = normal + np.array([5, 0, 0])
    assert alarm_rate(monitor, normal) < 0.04
    assert alarm_rate(monitor, shifted) > 0.9
    assert np.mean(monitor.contributions(shifted).argmax(axis=1) == 0) > 0.95


def test_a_sensor_that_stays_in_range_but_breaks_a_relation_is_blamed(rng):
    X = rng.normal(size=(1200, 2)) @ rng.normal(size=(2, 8)) + 0.02 * rng.normal(size=(1200, 8))
    X[1000:, 5] += 0.3 * X[:, 5].std()
    parts = KernelMonitor(lags=1).fit(X[:1000]).contributions(X[1000:])
    assert np.mean(parts.argmax(axis=1) == 5) > 0.9


def test_a_sensor_that_is_known_for_spikes_is_less_of_a_suspect(rng):
    X = rng.normal(size=(6000, 1)) + 0.1 * rng.normal(size=(6000, 6))
    X[500::1000, 0] += 5
    fault = X[:200] + np.array([1.5, 1, 0, 0, 0, 0])
    assert np.mean(KernelMonitor().fit(X).contributions(fault).argmax(axis=1) == 1) > 0.9


def test_a_sensor_that_leaves_a_curve_is_blamed(rng):
    draw = process("curved", 10, rng)
    X, faulty = draw(2000), draw(500)
    faulty[:, 3] += 0.7 * X[:, 3].std()
    assert np.mean(KernelMonitor().fit(X).contributions(faulty).argmax(axis=1) == 3) > 0.8


@pytest.mark.parametrize("smoothing", [0.0, 0.7])
def test_contributions_add_up_to_the_statistics_and_keep_names(smoothing, rng):
    X = pd.DataFrame(rng.normal(size=(400, 3)), range(1000, 1400), ["flow", "level", "heat"])
    monitor = KernelMonitor(lags=2, smoothing=smoothing).fit(X)
    parts, (t2, spe, t2_limit, spe_limit, _) = monitor.contributions(X), monitor.statistics(X)
    assert parts.index.equals(X.index)
    assert parts.columns.equals(X.columns)
    np.testing.assert_allclose(parts.sum(axis=1), t2 / t2_limit + spe / spe_limit)


def test_padding_raises_no_false_alarms_at_the_start_of_a_run(rng):
    draw = process("multi-mode", 4, rng)
    monitor = KernelMonitor(lags=2).fit(draw(2000))
    assert np.mean([monitor.predict(draw(2)) < 0 for _ in range(200)]) < 0.02


@pytest.mark.parametrize("n_rows", [50, 300])
@pytest.mark.parametrize("half_life", [None, 100])
def test_identical_rows_make_any_other_row_an_alarm(n_rows, half_life):
    monitor = KernelMonitor(0.05, half_life=half_life).fit(np.ones((n_rows, 2)))
    assert not monitor.update(np.ones((200, 2))).alarm.any()
    assert monitor.predict([[1, 1], [1, 1.01]]).tolist() == [1, -1]


def test_duplicated_columns_alarm_when_they_part(rng):
    X = rng.normal(size=(3000, 3))[:, [0, 1, 2, 2]]
    monitor = KernelMonitor(0.05).fit(X[:1000])
    assert 0.05 / 1.5 < alarm_rate(monitor, X[1000:]) < 0.05 * 1.5
    X[:, 3] += 0.2
    assert alarm_rate(monitor, X) == 1
    assert set(monitor.contributions(X).argmax(axis=1)) <= {2, 3}


@pytest.mark.parametrize("n_columns", [80, 300])
def test_more_columns_than_rows(n_columns, rng):
    mixing = rng.normal(size=(3, n_columns))
    X = rng.normal(size=(1400, 3)) @ mixing + 0.1 * rng.normal(size=(1400, n_columns))
    monitors = [KernelMonitor(0.05).fit(part) for part in np.split(X[:400], 8)]
    assert np.mean([alarm_rate(monitor, X[400:]) for monitor in monitors]) < 0.075
    X[:, 7] += 3 * X[:, 7].std()
    assert alarm_rate(monitors[0], X[400:]) > 0.95
    assert np.mean(monitors[0].contributions(X[400:]).argmax(axis=1) == 7) > 0.95


def test_the_model_file_holds_no_more_rows_than_landmarks(rng, tmp_path):
    X = rng.normal(size=(6000, 4))
    KernelMonitor().fit(X).accept(X + 20).save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < X.nbytes


def test_units_offsets_storage_and_threads_change_nothing(rng):
    draw = process("curved", 4, rng)
    X, new = draw(600), draw(50)
    expected = KernelMonitor(lags=1).fit(X).score_samples(new)
    for change, n_jobs in [(lambda x: x * [1, 1e-6, 1e6, 1] + 3, 1), (sparse.csr_array, 2)]:
        actual = KernelMonitor(lags=1, n_jobs=n_jobs).fit(change(X)).score_samples(change(new))
        np.testing.assert_allclose(actual, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("false_alarm_rate", 0),
        ("false_alarm_rate", 5),
        ("lags", -1),
        ("lags", 1000),
        ("smoothing", 1),
        ("half_life", 0),
        ("n_components", 0.9),
        ("kernel", "precomputed"),
    ],
)
def test_a_bad_parameter_is_named_and_the_model_survives(name, value, rng):
    X = rng.normal(size=(200, 2))
    monitor = KernelMonitor().fit(X)
    before = monitor.score_samples(X)
    with pytest.raises(ValueError, match=name):
        monitor.set_params(**{name: value}).fit(X)
    np.testing.assert_array_equal(monitor.score_samples(X), before)


def test_a_rate_that_the_rows_cannot_show_is_extrapolated_with_a_warning(rng):
    with pytest.warns(UserWarning, match="extrapolated"):
        monitor = KernelMonitor(1e-4).fit(rng.normal(size=(300, 3)))
    assert alarm_rate(monitor, rng.normal(size=(20_000, 3))) < 1e-3
