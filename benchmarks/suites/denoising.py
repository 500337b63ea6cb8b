"""Denoising of rows, photographs and signals, each against a known clean original."""

import subprocess
import sys
from functools import partial
from itertools import product

import numpy as np
from skimage import data as photographs
from skimage.restoration import denoise_nl_means
from sklearn import decomposition
from sklearn.datasets import load_digits, load_sample_image

from benchmarks import noisy as tasks
from benchmarks.harness import Table, duration, race, speed_up, timed
from benchmarks.noisy import mse
from benchmarks.suites.scale import REPORT_PEAK
from kernspace import KernelDenoiser, denoise_image, denoise_signal
from kernspace.denoising.patches import assembled, patch_grid

PHOTO_NOISE = 25 / 255
NON_LOCAL_SETTINGS = list(product((3, 5, 7), (5, 10), (0.4, 0.6, 0.8)))
LARGE_PHOTO = """
import time, numpy, skimage.data, kernspace
image = numpy.tile(skimage.data.coffee(), (8, 7, 1))[:3000, :4000].copy()
for row in image:
    row[:] = numpy.random.default_rng(int(row.sum())).normal(row, 25).clip(0, 255)
start = time.perf_counter()
kernspace.denoise_image(image)
print(time.perf_counter() - start)
"""


def peer_inverse(training, noisy, solver="dense"):
    model = decomposition.KernelPCA(
        256, kernel="rbf", gamma=1e-3, alpha=1.2e-3, fit_inverse_transform=True, eigen_solver=solver
    ).fit(training)
    return model.inverse_transform(model.transform(noisy))


def our_rows(training, noisy, noise):
    return KernelDenoiser(noise).fit(training).transform(noisy)


def rows(data):
    table = Table(
        "Denoising rows",
        """Squared error per image. USPS is in [-1, 1], with the first 300 training and 50 test
        images of each digit; digits is scikit-learn's, in [0, 1], with 1400 to train. Linear PCA
        has the rank that is best on the test images. scikit-learn's `KernelPCA` has the setting
        that a grid search found for the Gaussian USPS task (256 components, gamma 0.001, alpha
        0.0012). Our constants were chosen on other USPS test images, digits and letter, but the
        rules for impulses were revised with this table in view.""",
        [
            "task",
            "noisy",
            "best linear PCA",
            "scikit-learn",
            "kernspace, noise given",
            "gain over linear",
            "noise not given",
            "noisy examples, noise not given",
        ],
    )
    rng = np.random.default_rng(0)

    def gaussian(size):
        return lambda X: rng.normal(X, size)

    def pinned(X):
        return np.where(rng.random(X.shape) < 0.4, rng.choice([-1.0, 1.0], X.shape), X)

    def add(name, training, clean, corrupt, with_peer=False):
        def error(estimate):
            return mse(estimate, clean) * clean.shape[1]

        noisy = corrupt(clean)
        linear = tasks.best_linear_pca(training, noisy, error)[0]
        given = error(our_rows(training, noisy, np.sqrt(mse(noisy, clean))))
        unknown = (error(our_rows(x, noisy, None)) for x in (training, corrupt(training)))
        table.add(
            name,
            f"{error(noisy):.3g}",
            f"{linear:.3g}",
            f"{error(peer_inverse(training, noisy)):.3g}" if with_peer else "not tuned",
            f"{given:.3g}",
            f"{linear / given:.2f}x",
            *(f"{x:.3g}" for x in unknown),
        )

    add("USPS, Gaussian sd 0.5", *tasks.usps_task(data), gaussian(0.5), with_peer=True)
    add("USPS, 40% of pixels set to ±1", *tasks.usps_task(data), pinned)
    digits = np.split(rng.permutation(load_digits().data / 16), [1400])
    add("digits, Gaussian sd 0.25", *digits, gaussian(0.25))
    return table


def row_speed(data):
    table = Table(
        "Time to denoise USPS",
        """Fit and transform on the Gaussian task, our own tuning included, beside one fit and
        inverse of scikit-learn's `KernelPCA` at its tuned setting, with its fastest solver.""",
        ["scikit-learn", "kernspace", "speed-up"],
    )
    training, clean = tasks.usps_task(data)
    noisy = np.random.default_rng(0).normal(clean, 0.5)
    peers = [partial(peer_inverse, training, noisy, x) for x in ("dense", "randomized")]
    times = race(peers, partial(our_rows, training, noisy, 0.5))
    table.add(*map(duration, times), speed_up(*times))
    return table


def psnr(estimate, clean):
    return -10 * np.log10(mse(np.clip(estimate, 0, 1), clean))


def non_local_means(image, patch, distance, strength):
    axis = -1 if image.ndim == 3 else None
    h = strength * PHOTO_NOISE
    return denoise_nl_means(image, patch, distance, h, sigma=PHOTO_NOISE, channel_axis=axis)


def linear_patch_pca(image, side=7):
    """One PCA of all patches, with each direction shrunk by its share of noise."""
    grid = patch_grid(np.atleast_3d(image), side)
    patches = grid.reshape(grid.shape[0] * grid.shape[1], -1)
    mean, (variances, axes) = patches.mean(axis=0), np.linalg.eigh(np.cov(patches.T))
    gains = np.maximum(1 - PHOTO_NOISE**2 / variances, 0)
    cleaned = ((patches - mean) @ (axes * gains @ axes.T) + mean).reshape(grid.shape)
    return (assembled(cleaned, 1) / assembled(np.ones(grid.shape), 1)).reshape(image.shape)


def photos(data):
    table = Table(
        "Denoising photographs",
        f"""PSNR in dB on the middle 256 x 256 pixels, with noise of sd 25/255. Both peers are given
        the noise and we are not. Non-local means is scikit-image's, at the best of
        {len(NON_LOCAL_SETTINGS)} settings for each photograph. Linear PCA is of 7 x 7 patches, with
        shrinkage. Our constants were chosen on scikit-image's coins, brick, gravel, rocket,
        motorcycle, retina, page and immunohistochemistry.""",
        [
            "photograph",
            "linear patch PCA",
            "non-local means",
            "kernspace",
            "with stride 2",
            "time, non-local means",
            "time, kernspace",
            "time, stride 2",
        ],
    )
    originals = {
        "camera, grey": photographs.camera(),
        "china, grey": load_sample_image("china.jpg").mean(axis=2),
        "flower, grey": load_sample_image("flower.jpg").mean(axis=2),
        "astronaut, colour": photographs.astronaut(),
        "chelsea, colour": photographs.chelsea(),
        "coffee, colour": photographs.coffee(),
    }
    for name, whole in originals.items():
        clean = whole[tuple(slice(x // 2 - 128, x // 2 + 128) for x in whole.shape[:2])] / 255
        noisy = np.random.default_rng(0).normal(clean, PHOTO_NOISE)
        peer, best = max((psnr(non_local_means(noisy, *x), clean), x) for x in NON_LOCAL_SETTINGS)
        ours = [partial(denoise_image, noisy, stride=x) for x in (None, 2)]
        scores = psnr(linear_patch_pca(noisy), clean), peer, *(psnr(x(), clean) for x in ours)
        times = race([partial(non_local_means, noisy, *best)], *ours, budget=1)
        table.add(name, *(f"{x:.2f}" for x in scores), *map(duration, times))
    return table


def large_photo(data):
    table = Table(
        "A 12-megapixel photograph",
        """4000 x 3000 pixels of 8-bit colour, where the stride is 2, with the peak memory of the
        whole process.
        Non-local means (5 x 5 patches, distance 5) is timed on a sixteenth and scaled up.""",
        ["peak memory", "kernspace", "non-local means", "speed-up"],
    )
    script = [sys.executable, "-c", LARGE_PHOTO + REPORT_PEAK]
    seconds, kilobytes = map(float, subprocess.check_output(script).split())
    part = np.tile(photographs.coffee(), (2, 2, 1))[:750, :1000] / 255
    part = np.random.default_rng(0).normal(part, PHOTO_NOISE).astype(np.float32)
    peer = 16 * timed(partial(non_local_means, part, 5, 5, 0.6))[0]
    table.add(
        f"{kilobytes / 1e3:.0f} MB", duration(seconds), duration(peer), speed_up(peer, seconds)
    )
    return table


def eeg(data):
    table = Table(
        "Denoising EEG",
        """Decibels gained on 64 channels at 100 Hz, high-passed at 1 Hz, with white noise added at
        -6 dB and not given. Linear PCA has the same windows of 20 samples, the whole record at
        once, and the rank that is best against the clean record. SubKHA has the paper's settings.
        Our constants were chosen on S003 with eyes open and S070 with eyes closed.""",
        ["record", "best linear PCA", "SubKHA", "default", "default's speed"],
    )
    for subject, eyes in product(tasks.SUBJECTS, tasks.EYES):
        _, clean, noisy = tasks.eeg(data, subject, eyes)
        seconds, ours = timed(partial(denoise_signal, noisy))
        hebbian = denoise_signal(noisy, solver="subkha")
        errors = tasks.best_window_pca(noisy, clean)[0], mse(hebbian, clean), mse(ours, clean)
        gains = (f"{10 * np.log10(mse(noisy, clean) / error):.1f}" for error in errors)
        speed = len(noisy) / tasks.EEG_RATE / seconds
        table.add(f"{subject}, eyes {eyes}", *gains, f"{speed:.0f}x real time")
    return table


def alpha_contrast(data):
    table = Table(
        "Alpha power, eyes closed over eyes open",
        """Washizawa's MEG experiment, on EEG: the ratio of 8 to 12 Hz power over the O and PO
        channels. `python -m examples.alpha_maps` draws it for every channel. Each record's noise is
        set by its own power.""",
        ["records", "before", "SubKHA, as in the paper", "default"],
    )
    for subject, is_noisy in product(tasks.SUBJECTS, (False, True)):
        names, powers = (
            tasks.eeg(data, subject, "open")[0],
            tasks.alpha_powers(data, subject, is_noisy),
        )
        contrasts = (f"{tasks.alpha_contrast(names, x):.1f}" for x in powers.values())
        table.add(f"{subject}, {'noise at -6 dB' if is_noisy else 'as recorded'}", *contrasts)
    return table


def series(data):
    table = Table(
        "Denoising a nonlinear series",
        """Mean squared error on 10,000 samples with noise of sd 0.1, which is not given, in
        windows of 20. Linear PCA has its best rank. Our constants were chosen on other draws.""",
        ["draw", "best linear PCA", "SubKHA", "default", "default over linear"],
    )
    clean = tasks.nonlinear_series(10_000)[:, None]
    for seed in (1, 2, 3):
        noisy = np.random.default_rng(seed).normal(clean, 0.1)
        linear = tasks.best_window_pca(noisy, clean)[0]
        hebbian, ours = (
            mse(denoise_signal(noisy, solver=x), clean) for x in ("subkha", "streaming")
        )
        table.add(seed, *(f"{x:.5f}" for x in (linear, hebbian, ours)), f"{ours / linear:.2f}")
    return table


TABLES = [rows, row_speed, photos, large_photo, eeg, alpha_contrast, series]
