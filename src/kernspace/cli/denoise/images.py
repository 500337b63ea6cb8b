"""`kernspace denoise` of an image file."""

from pathlib import Path
from typing import Any

from kernspace.cli.console import note
from kernspace.cli.denoise.flags import DenoiseFlags
from kernspace.cli.denoise.report import draw, noise_sizes
from kernspace.denoising.image import denoise_channels
from kernspace.media.images import rewrite_image


def denoise_image_file(source: Path, output: Path, plot: Path | None, flags: DenoiseFlags) -> None:
    parameters = flags.parameters("an image", "stride")
    found, sizes = [], []
    first_page: list[Any] = []

    def clean(pixels: Any) -> None:
        if plot and not first_page:
            first_page.extend([pixels.copy(), pixels])
        found.append(denoise_channels(pixels, **parameters))
        sizes.append(f"{pixels.shape[1]} x {pixels.shape[0]}")

    rewrite_image(source, output, clean)
    if flags.noise is None:
        kind = ", shared by neighbouring pixels" * any(x.is_correlated for x in found)
        kind += ", changing with brightness" * any(x.depends_on_brightness for x in found)
        note(f"Estimated noise: {noise_sizes([y for x in found for y in x.deviations])}{kind}.")
    pages = f"{len(found)} pages of " * (len(found) > 1)
    note(f"Denoised {pages}{sizes[0]} pixels. Saved {output}.")
    draw(plot, "denoised_image", *first_page)
