"""kernspace demo"""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kernspace
from kernspace.cli.console import progress_bars
from kernspace.cli.files import check_outputs, picture

_PATCH = 8
_PEER_ROWS = 8000


def demo(
    plot: Annotated[Path, Option(metavar="PNG", help="Where to draw the picture.")] = Path(
        "kernspace-demo.png"
    ),
) -> None:
    """Run the main job on real data that scikit-learn ships."""
    import numpy as np
    from numpy.lib.stride_tricks import sliding_window_view
    from sklearn import datasets, decomposition

    check_outputs(plot)
    greys = [photo.mean(axis=2) / 255 for photo in datasets.load_sample_images().images]
    patches = np.vstack([sliding_window_view(x, (_PATCH, _PATCH)).reshape(-1, 64) for x in greys])
    np.random.default_rng(0).shuffle(patches)
    held_out, patches = patches[:10_000], patches[10_000:]

    print(f"Ten kernel principal components of {_PATCH} x {_PATCH} patches from two photographs\n")
    print(f"{'':<32}{'rows':>8}{'seconds':>9}{'held-out variance':>19}")

    def report(name: str, model: Any, rows: np.ndarray) -> Any:
        with progress_bars():
            start = time.perf_counter()
            model.fit(rows)
            seconds = time.perf_counter() - start
        variance = model.transform(held_out).var(axis=0).sum()
        print(f"{name:<32}{len(rows):>8,}{seconds:>9.2f}{variance:>19.4f}", flush=True)
        return model

    model = report("kernspace KernelPCA", kernspace.KernelPCA(10), patches)
    report(
        "kernspace StreamingKernelPCA",
        kernspace.StreamingKernelPCA(10, gamma=model.gamma_),
        patches,
    )
    peer = decomposition.KernelPCA(10, kernel="rbf", gamma=model.gamma_, eigen_solver="arpack")
    report("scikit-learn KernelPCA", peer, patches[:_PEER_ROWS])
    print(f"\nFor all rows, scikit-learn would need {8 * len(patches) ** 2 / 1e12:.1f} TB.")
    with picture(plot, 4, size=(3.4, 3.3)) as axes:
        _draw_roll(*axes[:3])
        _draw_digits(axes[3])


def _draw_roll(whole: Any, linear: Any, diffusion: Any) -> None:
    """A rolled-up sheet, coloured along its length, and its first two components."""
    from sklearn import datasets

    roll, position = datasets.make_swiss_roll(20_000, noise=0.2, random_state=0)
    roll[:, 1] *= 3  # wide enough that the second component runs across the sheet
    style = {"c": position, "s": 2, "lw": 0}

    whole.set_title("A rolled-up sheet")
    whole.set_axis_off()
    space = whole.inset_axes((0, 0, 1, 1), projection="3d", elev=12, azim=-72)
    space.scatter(*roll.T, depthshade=False, **style)
    space.set_axis_off()
    space.set_box_aspect(None, zoom=1.4)
    for ax, kernel, title in (
        (linear, "linear", "Linear PCA mixes its layers"),
        (diffusion, "diffusion", "The diffusion kernel unrolls it"),
    ):
        ax.scatter(*kernspace.KernelPCA(kernel=kernel).fit_transform(roll).T, **style)
        ax.set(title=title, xlabel="component 1", ylabel="component 2", xticks=[], yticks=[])
        ax.spines[["top", "right"]].set_visible(False)


def _draw_digits(ax: Any) -> None:
    """Ten digits that the model has not seen: clean, with noise, and denoised."""
    import numpy as np
    from sklearn import datasets

    digits = datasets.load_digits().data
    model = kernspace.KernelPCA(60, gamma=1e-3).fit(digits[20:])
    noisy = digits[:10] + np.random.default_rng(0).normal(scale=4, size=(10, 64))
    shown = np.stack([digits[:10], noisy, model.denoise(noisy)]).reshape(3, 2, 5, 8, 8)
    tiles = np.pad(shown, [(0, 0)] * 3 + [(1, 1)] * 2).transpose(0, 1, 3, 2, 4).reshape(60, 50)

    ax.imshow(tiles, cmap="gray_r", vmin=0, vmax=16)
    ax.set_yticks([10, 30, 50], ["unseen", "with noise", "denoised"])
    ax.set(title="The RBF kernel cleans digits", xticks=[], frame_on=False)
    ax.tick_params(length=0)
