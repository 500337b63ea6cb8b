import tracemalloc

import numpy as np
import pandas as pd
import pytest

from benchmarks import noisy as tasks
from benchmarks.noisy import mse
from kernspace import StreamingKernelPCA, denoise_signal
from kernspace.denoising.overlaps import overlap_averaged
from kernspace.denoising.segments import full_windows
from kernspace.denoising.signal import denoised_segments
from kernspace.rows.in_memory import ArrayRows

SERIES = tasks.nonlinear_series(4000)[:, None]


def test_windows_average_back_to_the_signal(rng):
    samples = rng.normal(size=(30, 3))
    np.testing.assert_array_equal(full_windows(samples, 4)[2], samples[2:6].ravel())
    np.testing.assert_allclose(overlap_averaged(full_windows(samples, 4), 4), samples)


def test_the_nonlinear_series_has_half_the_error_of_linear_pca(rng):
    noisy = rng.normal(SERIES, 0.1)
    assert mse(denoise_signal(noisy), SERIES) < tasks.best_window_pca(noisy, SERIES)[0] / 2


def test_eeg_gains_12_decibels(data):
    _, clean, noisy = tasks.eeg(data, "S003", "closed")
    assert mse(denoise_signal(noisy), clean) < mse(noisy, clean) / 10**1.2


@pytest.mark.parametrize("solver", ["subkha", StreamingKernelPCA(10, n_landmarks=50)])
def test_other_solvers_remove_noise(rng, solver):
    assert mse(denoise_signal(rng.normal(SERIES, 0.1), solver=solver), SERIES) < 0.002
    assert not hasattr(solver, "n_features_in_")


def test_it_follows_a_flat_start_and_a_change_of_shape_level_and_noise(rng):
    square = 50 + 10 * np.sign(np.sin(np.arange(2000) / 9.1))
    clean = np.concatenate([np.zeros(1700), SERIES[:1700, 0], square[:1700]])
    sizes = np.repeat([0, 0.1, 2], 1700)
    errors = (denoise_signal(rng.normal(clean, sizes)) - clean).reshape(3, -1) ** 2
    assert not errors[0, :1400].any()
    assert errors[1].mean() < 0.1**2 / 5 and errors[2].mean() < 2**2 / 5


@pytest.mark.parametrize("noise", [None, [100, 1e-4, 1, 1]])
def test_each_channel_has_its_own_units_and_a_trigger_is_left_alone(rng, noise):
    steps = np.arange(1500)
    clean = np.c_[1e3 * np.sin(steps / 7), 1e-3 * SERIES[:1500], steps // 200 % 2, np.ones(1500)]
    sizes = np.array([100, 1e-4, 0, 0])
    errors = np.mean((denoise_signal(rng.normal(clean, sizes), noise=noise) - clean) ** 2, axis=0)
    assert (errors <= sizes**2 / 3).all()


def test_chaos_is_not_mistaken_for_noise(rng):
    values = [0.3]
    while len(values) < 2000:
        values.append(3.99 * values[-1] * (1 - values[-1]))
    noisy = rng.normal(values, 0.03)
    assert mse(denoise_signal(noisy), values) < 1.1 * 0.03**2
    assert mse(denoise_signal(noisy, lags=3), values) < 0.5 * 0.03**2


def test_a_white_signal_is_left_alone(rng):
    white = rng.normal(size=(1500, 2))
    with pytest.warns(UserWarning, match="nothing stands out"):
        np.testing.assert_array_equal(denoise_signal(white), white)


def test_the_result_is_of_the_kind_given(rng):
    noisy = rng.normal(SERIES[:300], 0.1)
    frame = pd.DataFrame(noisy, index=range(1000, 1300), columns=["x"])
    cleaned = denoise_signal(frame)
    pd.testing.assert_series_equal(denoise_signal(frame["x"]), cleaned["x"])
    assert cleaned.index.equals(frame.index)
    single = denoise_signal(noisy[:, 0].astype(np.float32))
    assert (single.shape, single.dtype) == ((300,), np.float32)


def test_memory_does_not_grow_with_the_record(rng):
    def peak(count):
        rows = ArrayRows(rng.normal(np.sin(np.arange(count) / 5), 0.2)[:, None])
        tracemalloc.start()
        for _ in denoised_segments(rows, half_life=500, n_landmarks=20):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(12_000) < 1.2 * peak(2000)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.zeros((8, 500)), {}, "at least 100 samples.*down the rows"),
        (np.r_[np.zeros(150), np.nan], {}, "NaN at row 150"),
        (SERIES, {"lags": 0}, "lags must be"),
        (SERIES, {"lags": 5000}, "at most 1000"),
        (SERIES, {"solver": "fast"}, "'streaming', 'subkha'"),
        (SERIES, {"solver": "subkha", "noise": 1}, "applies only"),
    ],
)
def test_bad_input_is_named(samples, options, message):
    with pytest.raises(ValueError, match=message):
        denoise_signal(samples, **options)


def test_busy_flags_and_codes_are_left_alone(rng):
    waves = np.sin(np.arange(1000)[:, None] / [9, 13])
    codes = np.c_[rng.random(1000) < 0.3, rng.integers(4, size=1000)]
    cleaned = denoise_signal(np.c_[rng.normal(waves, 0.2), codes])
    np.testing.assert_array_equal(cleaned[:, 2:], codes)
    assert mse(cleaned[:, :2], waves) < 0.2**2 / 4


def test_sharp_recurring_peaks_keep_their_height(rng):
    peaks, steps = np.cumsum(rng.integers(250, 330, 20)), np.arange(6700)
    clean = np.exp(-(((steps[:, None] - peaks) / 4) ** 2)).sum(axis=1)
    cleaned = denoise_signal(rng.normal(clean, clean.std()))
    assert cleaned[peaks].mean() == pytest.approx(1, abs=0.07)
    assert mse(cleaned, clean) < clean.var() / 10


@pytest.mark.parametrize(("decibels", "gain"), [(0, 11), (10, 9)])
def test_an_ecg_keeps_its_r_waves(data, rng, decibels, gain):
    clean, peaks = tasks.ecg_lead(data, "mitdb100_360hz", 0)
    noisy = rng.normal(clean, clean.std() * 10 ** (-decibels / 20))
    cleaned = denoise_signal(noisy)
    assert mse(cleaned, clean) < mse(noisy, clean) / 10 ** (gain / 10)
    assert tasks.peak_height(cleaned, clean, peaks) == pytest.approx(1, abs=0.05)


def test_a_nearly_clean_channel_does_not_hide_the_noise_of_another(rng):
    wave = 50 * np.sin(np.arange(1000) / 4)
    smooth, noisy = denoise_signal(rng.normal(wave, 10)), rng.normal(wave, 10)
    assert mse(denoise_signal(np.c_[smooth, noisy])[:, 1], wave) < 10**2 / 5
