"""Washizawa's tracking experiment (IEEE TNNLS 23(12), 2012), from the public interface.

A ball, a die and a cube go round on a table while the light changes. One SubKHA learns the raw
patches of the ball's area and another those of the background, and each whole frame is searched
for the area where the first model's scores most exceed the second's. Models that keep learning
hold the ball; models frozen after the first frame lose it.

The paper's film is not public, so the scene is drawn here. It is a third of the paper's size
unless --full-size is given, which is about a hundred times the work.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter, uniform_filter

from kernspace import SubKHA, Tracker

N_FRAMES = 150
PAPER_PATCH = 31
RATE = 2e-3  # at the paper's 5e-5 the models fall behind this film's light, and can lose the ball
STRIDE = 2  # the paper scores the patch at every pixel; every other one is four times as quick


class Film(NamedTuple):
    frames: list[np.ndarray]
    centres: np.ndarray
    """The ball's true (x, y) in each frame."""
    patch: int
    """The side of a patch. The object's area is 2 patch - 1 pixels wide."""


def turntable(patch=11, n_frames=N_FRAMES):
    """One turn of the table, as white light gives way to a dim blue from one side."""
    rng, height, width = np.random.default_rng(0), 90 * patch // 11, 160 * patch // 11
    down, across = np.indices((height, width))
    grain = gaussian_filter(rng.normal(size=(height, width)), (0.1 * patch, 0.8 * patch))
    table = (1 + 0.06 * grain / grain.std())[..., None] * [0.55, 0.45, 0.33]
    frames, centres = [], []
    for time in np.linspace(0, 1, n_frames):
        frame = table.copy()
        for thing, phase in (("cube", 4.2), ("die", 2.1), ("ball", 0.0)):
            angle = phase + 2 * np.pi * time
            centre = width * (0.5 + 0.3 * np.cos(angle)), height * (0.5 + 0.28 * np.sin(angle))
            x, y = (across - centre[0]) / patch, (down - centre[1]) / patch
            inside, colour = _painted(thing, x, y)
            frame[inside] = colour[inside]
        dusk = np.clip(1.6 * time - 0.4, 0, 1)
        light = 1 - dusk * (1 - (0.8 + 0.4 * across / width)[..., None] * [0.3, 0.5, 0.9])
        frames.append((frame * light + rng.normal(0, 0.01, frame.shape)).clip(0, 1))
        centres.append(centre)
    return Film(frames, np.array(centres), patch)


def _painted(thing, x, y):
    """Which pixels a thing covers, and their colours. x and y count patches from its centre."""
    if thing == "ball":
        shade = 1 - 0.35 * np.hypot(x + 0.3, y + 0.3)
        return np.hypot(x, y) < 0.9, shade[..., None] * [1.0, 0.55, 0.15]
    inside = np.maximum(abs(x), abs(y)) < 0.8
    if thing == "die":
        is_pip = np.hypot(abs(x) - 0.4, abs(y) - 0.4) < 0.17
        return inside, np.where(is_pip, 0.1, 1.0)[..., None] * [0.95, 0.95, 0.9]
    return inside, np.where(y < -0.3, 1.0, 0.8)[..., None] * [0.85, 0.8, 0.3]


def follow(film, adaptive):
    """The paper's procedure. Returns the centre that it finds in each frame."""
    side, rng = film.patch, np.random.default_rng(0)
    fewer = (PAPER_PATCH / side) ** 2  # pixels in a patch, and patches in an area
    settings = {"n_landmarks": 500, "forgetting": 0.97, "alpha": 0.5, "gamma": 0.1 * fewer}
    ball, background = (SubKHA(20, center=False, **settings) for _ in range(2))

    def lessons(patches, centre):
        """Each model with its rows: all patches of the object's area, and some from outside."""
        corner = np.round(centre[::-1] - (side - 1) / 2)
        gaps = np.abs(np.moveaxis(np.indices(patches.shape[:2]), 0, -1) - corner).max(axis=-1)
        inside = rng.permutation(np.argwhere(gaps <= side // 2))
        outside = rng.choice(np.argwhere(gaps > 3 * side // 2), round(500 / fewer), replace=False)
        for model, places in ((ball, inside), (background, outside)):
            yield model, patches[tuple(places.T)].reshape(len(places), -1)

    def contrast(patches):
        rows = patches.reshape(-1, 3 * side**2)
        norms = [np.linalg.norm(model.transform(rows), axis=1) for model in (ball, background)]
        return np.subtract(*norms).reshape(patches.shape[:2])

    first, *later = (sliding_window_view(x, (side, side), axis=(0, 1)) for x in film.frames)
    centres = [film.centres[0]]
    for model, rows in lessons(first, centres[0]):
        model.fit(rows)  # the automatic rate starts from the rows' own components
        model.set_params(learning_rate=RATE * fewer)
    for patches in later:
        bands = np.array_split(patches[::STRIDE, ::STRIDE], side // 3)  # to bound the memory
        summed = uniform_filter(np.vstack([contrast(band) for band in bands]), side // STRIDE | 1)
        row, column = np.unravel_index(summed.argmax(), summed.shape)
        centres.append(STRIDE * np.array([column, row]) + (side - 1) / 2)
        if adaptive:
            for model, rows in lessons(patches, centres[-1]):
                model.partial_fit(rows)
    return np.array(centres)


def follow_with_tracker(film):
    side = 2 * film.patch - 1
    tracker = Tracker(film.frames[0], (*film.centres[0] - (side - 1) / 2, side, side))
    boxes = np.array([tracker.box, *(tracker.update(frame).box for frame in film.frames[1:])])
    return boxes[:, :2] + (boxes[:, 2:] - 1) / 2


def draw(film, paths):
    figure = Figure(figsize=(8.4, 4.3), dpi=100, layout="constrained")
    axes = figure.subplot_mosaic("abcd;eeee", height_ratios=[1, 2])
    for ax in axes.values():
        ax.set_prop_cycle(color=["#e8262d", "#19b6e8", "#2fb344"])
    shown = np.linspace(0, len(film.frames) - 1, 5).astype(int)[1:]
    for name, number in zip("abcd", shown, strict=True):
        axes[name].imshow(film.frames[number])
        axes[name].set_title(f"frame {number + 1}", fontsize=10)
        axes[name].set_axis_off()
        for (marker, size), path in zip(
            (("x", 12), ("o", 20), ("+", 7)), paths.values(), strict=True
        ):
            axes[name].plot(*path[number], marker, ms=size, mew=2, fillstyle="none")
    for label, path in paths.items():
        errors = np.linalg.norm(path - film.centres, axis=1)
        axes["e"].plot(np.arange(1, len(errors) + 1), errors, label=label)
        print(f"{label}: mean centre error {errors.mean():.1f} pixels, worst {errors.max():.1f}")
    axes["e"].set(xlabel="frame", ylabel="centre error (pixels)")
    axes["e"].spines[["top", "right"]].set_visible(False)
    axes["e"].legend(frameon=False, loc="upper left")
    return figure


def main():
    parser = argparse.ArgumentParser(prog="python -m examples.tracking", description=__doc__)
    parser.add_argument("--data", type=Path, help="not needed: this example draws its own film")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the picture")
    parser.add_argument("--full-size", action="store_true", help="use the paper's 31 x 31 patches")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    film = turntable(PAPER_PATCH) if options.full_size else turntable()
    paths = {
        "the paper's procedure, frozen": follow(film, adaptive=False),
        "the paper's procedure, adaptive": follow(film, adaptive=True),
        "kernspace.Tracker": follow_with_tracker(film),
    }
    draw(film, paths).savefig(options.out / "tracking.png")


if __name__ == "__main__":
    main()
