"""Washizawa's denoising experiment (IEEE TNNLS 23(12), 2012), on EEG in place of his MEG.

Alpha waves (8 to 12 Hz) appear at the back of the head when the eyes close. The maps show their
strength in each channel before and after denoising, on the records as they are and with white
noise added at -6 dB. The default method restores the contrast that added noise hides, and
leaves that of the records as it is. The paper's raises it for one subject and lowers it for
the other.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon

from benchmarks.noisy import EYES, SUBJECTS, alpha_contrast, alpha_powers, eeg

ROWS = {"FP": 4, "AF": 3, "F": 2, "FC": 1, "FT": 1, "C": 0, "T": 0}
ROWS |= {"CP": -1, "TP": -1, "P": -2, "PO": -3, "O": -4, "I": -5}


def place(name):
    """Roughly where a 10-10 electrode lies, seen from above with the nose up."""
    letters, number = re.fullmatch(r"([A-Z]+?)(Z|\d+)", name).groups()
    row = ROWS[letters]
    if number == "Z":
        return 0.0, row / 5
    steps = 4 if abs(row) == 4 else (int(number) + 1) // 2  # four from the midline to the rim
    rim = 0.8 * np.exp(1j * row * np.pi / 10)
    point = 1j * row / 5 + (rim - 1j * row / 5) * steps / 4
    return point.real * (-1 if int(number) % 2 else 1), point.imag


def scalp_map(ax, names, values, top):
    x, y = np.transpose([place(name) for name in names])
    filled = ax.tricontourf(x, y, values, np.linspace(0, top, 21), cmap="magma_r")
    ax.scatter(x, y, s=1.5, color="0.4", lw=0)
    ax.add_patch(Circle((0, 0), 1.03, fill=False, lw=0.8))
    ax.add_patch(
        Polygon([(-0.12, 1.02), (0, 1.16), (0.12, 1.02)], closed=False, fill=False, lw=0.8)
    )
    ax.set(aspect=1, xlim=(-1.1, 1.1), ylim=(-1.1, 1.2), xticks=[], yticks=[], frame_on=False)
    return filled


def draw(data, subject):
    figure = Figure(figsize=(12, 5.4), dpi=100, layout="constrained")
    names = eeg(data, subject, "open")[0]
    for is_noisy, strip in enumerate(figure.subfigures(2, 1)):
        methods = alpha_powers(data, subject, bool(is_noisy))
        top = np.sqrt(max(x.max() for powers in methods.values() for x in powers.values()))
        axes = strip.subplots(1, 6)
        for pair, (method, powers) in zip(axes.reshape(3, 2), methods.items(), strict=True):
            for ax, eyes in zip(pair, EYES, strict=True):
                filled = scalp_map(ax, names, np.sqrt(powers[eyes]), top)
                ax.set_title(f"{method}, eyes {eyes}", fontsize=10)
            pair[0].set_xlabel(
                f"contrast at the back: {alpha_contrast(names, powers):.1f}", fontsize=9
            )
        strip.colorbar(filled, ax=axes, label="alpha, µV rms", format="%.0f", shrink=0.8, pad=0.01)
        strip.suptitle(f"{subject}, {'with noise at -6 dB' if is_noisy else 'as recorded'}")
    return figure


def main():
    parser = argparse.ArgumentParser(prog="python -m examples.alpha_maps", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the pictures")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for subject in SUBJECTS:
        draw(options.data, subject).savefig(options.out / f"alpha-{subject}.png")


if __name__ == "__main__":
    main()
