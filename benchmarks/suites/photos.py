"""Denoising of photographs, each against a known clean original."""

import subprocess
import sys
from functools import partial

import cv2
import numpy as np
from PIL import Image
from skimage import data as photographs
from skimage.restoration import denoise_nl_means
from sklearn.datasets import load_sample_image

from benchmarks.harness import Table, best_times, duration, remembered, speed_up, timed
from benchmarks.noisy import mse
from benchmarks.suites.scale import REPORT_PEAK
from kernspace import denoise_image
from kernspace.denoising.image import denoise_channels

LARGE_PHOTO = """
import time, numpy, skimage.data
from kernspace import denoise_image
image = numpy.tile(skimage.data.coffee(), (8, 7, 1))[:3000, :4000].copy()
for row in image:
    row[:] = numpy.random.default_rng(int(row.sum())).normal(row, 25).clip(0, 255)
start = time.perf_counter()
denoise_image(image)
print(time.perf_counter() - start)
"""


def originals(data):
    """The middle 256 x 256 pixels of each photograph, from 0 to 255."""
    greys = sorted((data / "photos" / "grey").glob("*.png"))
    whole = {f"{path.stem}, grey": np.asarray(Image.open(path)) for path in greys} | {
        "camera, grey": photographs.camera(),
        "china, grey": load_sample_image("china.jpg").mean(axis=2),
        "flower, grey": load_sample_image("flower.jpg").mean(axis=2),
        "astronaut, colour": photographs.astronaut(),
        "chelsea, colour": photographs.chelsea(),
        "coffee, colour": photographs.coffee(),
    }
    return {
        name: image[tuple(slice(x // 2 - 128, x // 2 + 128) for x in image.shape[:2])].astype(float)
        for name, image in whole.items()
    }


def psnr(estimate, clean):
    return 10 * np.log10(255**2 / mse(np.clip(estimate, 0, 255).astype(float), clean))


def bm3d(noisy, noise):
    import bm3d as peer

    return (peer.bm3d if noisy.ndim == 2 else peer.bm3d_rgb)(noisy / 255, noise / 255) * 255


def non_local_means(noisy, noise):
    axis = -1 if noisy.ndim == 3 else None
    return denoise_nl_means(noisy, 5, 5, 0.6 * noise, sigma=noise, channel_axis=axis)


def white_noise(data):
    table = Table(
        "Photographs with white noise",
        """PSNR in dB on the middle 256 x 256 pixels. BM3D (the `bm3d` package) is given the noise
        and we are not. The first three are `photos/grey`. The constants were chosen on other
        photographs, but the noise's estimate and the sample size were revised with these in
        view.""",
        ["photograph", *(f"sd {x}: {who}" for x in (15, 25, 50) for who in ("BM3D", "kernspace"))],
    )
    scores = []
    for name, clean in originals(data).items():
        scores.append([])
        for noise in (15, 25, 50):
            noisy = np.random.default_rng(0).normal(clean, noise)
            results = remembered(bm3d)(noisy, noise), denoise_image(noisy)
            scores[-1] += [psnr(x, clean) for x in results]
        table.add(name, *(f"{x:.2f}" for x in scores[-1]))
    table.add("mean", *(f"{x:.2f}" for x in np.mean(scores, axis=0)))
    return table


def photo_speed(data):
    table = Table(
        "Time to denoise a photograph",
        """256 x 256 pixels with noise of sd 25, and the PSNR in brackets. Non-local means is
        scikit-image's, with 5 x 5 patches and distance 5. Both peers are given the noise.""",
        ["photograph", "BM3D", "non-local means", "kernspace", "with stride 2", "speed-up on BM3D"],
    )
    for name in ("house, grey", "astronaut, colour"):
        clean = originals(data)[name]
        noisy = np.random.default_rng(0).normal(clean, 25)
        jobs = [partial(peer, noisy, 25) for peer in (bm3d, non_local_means)]
        jobs += [partial(denoise_image, noisy, stride=x) for x in (None, 2)]
        scores, times = [psnr(job(), clean) for job in jobs], best_times(*jobs)
        cells = (f"{duration(x)} ({score:.2f})" for x, score in zip(times, scores, strict=True))
        table.add(name, *cells, speed_up(times[0], times[2]))
    return table


def camera_noise(data):
    table = Table(
        "High-ISO photographs",
        """PSNR in dB on `photos/camera`, against the mean of many shots, and the noise's standard
        deviation. OpenCV's non-local means has the strength that is best for each photograph. These
        photographs are not a held-out test.""",
        ["photograph", "noisy", "non-local means", "kernspace", "true noise", "our estimate"],
    )
    rows = []
    for path in sorted((data / "photos" / "camera").glob("*_noisy.png")):
        name = path.stem.removesuffix("_noisy")
        noisy, clean = (np.array(Image.open(x)) for x in (path, path.with_stem(f"{name}_clean")))
        peer = partial(remembered(opencv_non_local_means), noisy)
        ours = noisy.copy()
        estimate = np.sqrt(np.mean(denoise_channels(ours).deviations ** 2))
        best = max(psnr(peer(strength), clean) for strength in (3, 5, 7, 10))
        truth = np.sqrt(mse(noisy.astype(float), clean))
        rows.append([psnr(noisy, clean), best, psnr(ours, clean), truth, estimate])
        table.add(name, *(f"{x:.2f}" for x in rows[-1]))
    table.add("mean", *(f"{x:.2f}" for x in np.mean(rows, axis=0)))
    return table


def clean_pictures(data):
    table = Table(
        "Clean pictures",
        """The root mean square change, in levels of 255, of a picture with no noise added. Each is
        the top left 256 x 256 pixels, or the middle of one of the photographs above.""",
        ["picture", "half", "change"],
    )
    textures = ("immunohistochemistry", "grass", "gravel", "brick")
    tuning = {name: getattr(photographs, name)()[:256, :256].astype(float) for name in textures}
    others = {
        name: x for name, x in originals(data).items() if not name.startswith(("china", "chel"))
    }
    for half, pictures in (("tuning", tuning), ("held out", others)):
        for name, clean in pictures.items():
            table.add(name, half, f"{np.sqrt(mse(denoise_image(clean), clean)):.2f}")
    return table


def opencv_non_local_means(noisy, strength):
    blue_first = np.ascontiguousarray(noisy[..., ::-1])
    return cv2.fastNlMeansDenoisingColored(blue_first, None, strength, strength)[..., ::-1]


def with_anscombe(denoise, counts):
    """With the closed form of the unbiased inverse (Makitalo and Foi, 2011)."""
    roots = np.maximum(denoise(2 * np.sqrt(counts + 3 / 8), 1.0), 1.5**0.5)
    return roots**2 / 4 - 1 / 8 + 1.5**0.5 * (1 / 4 / roots + 5 / 8 / roots**3) - 11 / 8 / roots**2


def photon_noise(data):
    table = Table(
        "Photon noise",
        """PSNR in dB, for Poisson counts whose mean is the peak at white. "By hand" is an Anscombe
        transform, `denoise_image` with its noise given, and the unbiased inverse. The default is
        given the counts and nothing else.""",
        ["photograph", *(f"peak {x}: {who}" for x in (5, 30) for who in ("by hand", "default"))],
    )
    scores = []
    for name, clean in originals(data).items():
        scores.append([])
        for peak in (5, 30):
            counts = np.random.default_rng(0).poisson(clean * peak / 255).astype(float)
            results = with_anscombe(denoise_image, counts), denoise_image(counts)
            scores[-1] += [psnr(x * 255 / peak, clean) for x in results]
        table.add(name, *(f"{x:.2f}" for x in scores[-1]))
    table.add("mean", *(f"{x:.2f}" for x in np.mean(scores, axis=0)))
    return table


def large_photo(data):
    table = Table(
        "A 12-megapixel photograph",
        """4000 x 3000 pixels of 8-bit colour, where the stride is 2, with the peak memory of the
        whole process. No time includes imports. Non-local means is timed on a sixteenth and
        scaled up: scikit-image's as above, and OpenCV's with its default windows.""",
        ["peak memory", "kernspace", "scikit-image", "OpenCV", "speed-up on the faster"],
    )
    script = [sys.executable, "-c", LARGE_PHOTO + REPORT_PEAK]
    seconds, kilobytes = map(float, subprocess.check_output(script).split())
    part = np.tile(photographs.coffee(), (2, 2, 1))[:750, :1000]
    part = np.random.default_rng(0).normal(part, 25).clip(0, 255).astype(np.float32)
    jobs = (
        partial(non_local_means, part, 25),
        partial(opencv_non_local_means, part.astype(np.uint8), 10),
    )
    peers = [16 * timed(job)[0] for job in jobs]
    times = map(duration, [seconds, *peers])
    table.add(f"{kilobytes / 1e3:.0f} MB", *times, speed_up(min(peers), seconds))
    return table


TABLES = [white_noise, photo_speed, camera_noise, clean_pictures, photon_noise, large_photo]
