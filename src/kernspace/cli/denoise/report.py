"""What `kernspace denoise` shows for any kind of input."""

from pathlib import Path
from typing import Any

import numpy as np

from kernspace.cli.files import picture

PLOTTED_SAMPLES = 600


def noise_sizes(noise: Any) -> str:
    return " to ".join(dict.fromkeys(f"{x:.3g}" for x in (np.min(noise), np.max(noise))))


def draw(path: Path | None, figure: str, *arguments: Any) -> None:
    if path:
        from kernspace.denoising import figures as denoising

        size = (6, 5) if figure == "denoised_rows" else (11, 5.5)
        with picture(path, size=size) as (ax,):
            getattr(denoising, figure)(*arguments, ax=ax)
