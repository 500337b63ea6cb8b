"""Clean originals for the denoising benchmarks, and the linear methods that stand beside ours."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import signal

from benchmarks import datasets
from kernspace import denoise_signal
from kernspace.denoising.overlaps import overlap_averaged
from kernspace.denoising.segments import full_windows
from kernspace.media.edf import Channels, Recording

LAGS = 20
EEG_RATE = 100
SUBJECTS = ("S003", "S070")
EYES = {"closed": "R02", "open": "R01"}


def usps_task(data):
    """The first 300 training and 50 test images of each digit."""

    def first(part, count):
        X, y = datasets.usps(data, part)
        return np.concatenate([X[y == digit][:count] for digit in range(10)])

    return first("train", 300), first("test", 50)


def nonlinear_series(n_samples):
    """The series of Washizawa's second experiment, without noise."""
    series = [0.1, 0.1]
    while len(series) < n_samples:
        older, last = series[-2:]
        q = np.exp(-(last**2))
        series.append((0.8 - 0.5 * q) * last - (0.3 + 0.9 * q) * older + 0.1 * np.sin(np.pi * last))
    return np.array(series)


def best_linear_pca(training, noisy, error):
    """The least error of a projection on principal axes, and its rank: an oracle's choice."""
    mean = training.mean(axis=0)
    axes = np.linalg.eigh(np.cov(training.T))[1][:, ::-1]
    ranks = np.unique(np.geomspace(1, min(len(axes), 128), 24).round().astype(int))
    scores = (noisy - mean) @ axes[:, : ranks[-1]]
    return min((error(mean + scores[:, :r] @ axes[:, :r].T), int(r)) for r in ranks)


def best_window_pca(noisy, clean):
    """`best_linear_pca` of a signal's own windows, with the overlaps averaged."""
    windows = np.ascontiguousarray(full_windows(noisy, LAGS))
    return best_linear_pca(windows, windows, lambda x: mse(overlap_averaged(x, LAGS), clean))


def mse(estimate, clean):
    return float(np.mean((estimate - clean) ** 2))


def ecg_lead(data, record, lead):
    """The clean lead, and the places of its R waves."""
    with np.load(data / "ecg" / "ecg.npz") as file:
        clean = file[record][:, lead]
    rate, heights = int(record.split("_")[-1].removesuffix("hz")), clean - np.median(clean)
    heights *= np.sign(heights.max() + heights.min())
    return clean, signal.find_peaks(heights, 0.6 * heights.max(), distance=rate // 3)[0]


def peak_height(estimate, clean, peaks):
    """The peaks' mean height above the baseline, as a share of the true one."""
    baseline = np.median(clean)
    return np.mean(estimate[peaks] - baseline) / np.mean(clean[peaks] - baseline)


def numeric_table(data, name):
    """The complete rows of a table's numeric columns, standardised, without its target."""
    table = pd.read_csv(data / "tables" / f"{name}.csv.gz").drop(columns="target")
    X = table.select_dtypes("number").dropna().to_numpy(float)
    return datasets.standardized(X[:, X.std(axis=0) > 0])


@cache
def eeg(data, subject, eyes):
    """Channel names, and a record at 100 Hz, high-passed at 1 Hz: clean, and at -6 dB."""
    recording = Recording.open(data / "eeg" / f"{subject}{EYES[eyes]}.edf")
    channels = Channels(recording, recording.channels)
    raw = channels.take(np.arange(channels.n_rows - 128))  # the files end in zeros
    high_pass = signal.butter(4, 1, "highpass", fs=EEG_RATE, output="sos")
    clean = signal.sosfiltfilt(high_pass, signal.resample_poly(raw, 5, 8, axis=0), axis=0)
    rng = np.random.default_rng([SUBJECTS.index(subject), eyes == "open"])
    noisy = rng.normal(clean, clean.std() * 10 ** (6 / 20))
    return [x.name.strip(".").upper() for x in recording.channels], clean, noisy


@cache
def alpha_powers(data, subject, is_noisy):
    """Method -> eyes -> each channel's power at 8 to 12 Hz.

    As in the paper, one model follows the change of state: the two records are joined.
    """
    joined = np.vstack([eeg(data, subject, eyes)[1 + is_noisy] for eyes in EYES])
    band = signal.butter(3, (8, 12), "bandpass", fs=EEG_RATE, output="sos")

    def powers(samples):
        halves = np.split(signal.sosfiltfilt(band, samples, axis=0), 2)
        return {eyes: np.mean(x**2, axis=0) for eyes, x in zip(EYES, halves, strict=True)}

    return {
        "before": powers(joined),
        "SubKHA": powers(denoise_signal(joined, solver="subkha")),
        "default": powers(denoise_signal(joined)),
    }


def alpha_contrast(names, powers):
    """Eyes-closed over eyes-open power, at the back of the head."""
    back = [name.startswith(("O", "PO")) for name in names]
    return powers["closed"][back].mean() / powers["open"][back].mean()
