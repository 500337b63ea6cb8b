"""Rows, an image and a signal with made-up noise, before and after denoising at the defaults."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kernspace import KernelDenoiser, denoise_image, denoise_signal, plot


def draw(rng):
    figure = Figure(figsize=(12, 3.3), dpi=80, layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=(2, 3.4, 3.4))

    angles = rng.uniform(0, 2 * np.pi, 1500)
    petals = (1 + 0.3 * np.cos(3 * angles)) * np.exp(1j * angles)
    rows = rng.normal(np.column_stack([petals.real, petals.imag]), 0.08)
    plot.denoised_rows(rows, KernelDenoiser().fit_transform(rows), ax=left)

    x, y = np.mgrid[-1:1:160j, -1:1:160j]
    image = rng.normal(np.where(np.hypot(x, y) < 0.7, np.sin(25 * x * y + 20 * x), y), 0.4)
    plot.denoised_image(image, denoise_image(image), ax=middle)

    seconds = np.arange(3000) / 100
    waves = np.column_stack([np.sin(8 * seconds + seconds**2), np.sign(np.sin(9 * seconds))])
    signal = rng.normal(waves, 0.3)
    plot.denoised_signal(signal[:300], denoise_signal(signal)[:300], ["a", "b"], 100, ax=right)
    return figure


def main():
    parser = argparse.ArgumentParser(prog="python -m examples.denoising", description=__doc__)
    parser.add_argument("--data", type=Path, help="not needed: this example makes its own data")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the picture")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    draw(np.random.default_rng(0)).savefig(options.out / "denoising.png")


if __name__ == "__main__":
    main()
