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
    _draw_digits(plot)


def _draw_digits(path: Path) -> None:
    import numpy as np
    from sklearn import datasets

    from kernspace import plot

    digits, labels = datasets.load_digits(return_X_y=True)
    model = kernspace.KernelPCA(60, gamma=1e-3).fit(digits[20:])
    noisy = digits[:20] + np.random.default_rng(0).normal(scale=4, size=(20, 64))
    shown = np.stack([digits[:20], noisy, model.denoise(noisy)])[:, :10].reshape(3, 2, 5, 8, 8)
    tiles = np.pad(shown, [(0, 0)] * 3 + [(1, 1)] * 2).transpose(0, 1, 3, 2, 4).reshape(60, 50)

    with picture(path, 3, size=(4.2, 3.6)) as (left, middle, right):
        plot.scores(model, digits, labels, ax=left).set_title("Handwritten digits")
        plot.spectrum(model, ax=middle)
        right.imshow(tiles, cmap="gray_r", vmin=0, vmax=16)
        right.set_yticks([10, 30, 50], ["unseen", "with noise", "denoised"])
        right.set(title="Pre-images", xticks=[], frame_on=False)
        right.tick_params(length=0)
