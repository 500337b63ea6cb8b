"""matplotlib figures. Each function takes an Axes, or makes one, and returns it."""

from kernspace.plot.components import scores, spectrum
from kernspace.plot.denoising import denoised_image, denoised_rows, denoised_signal
from kernspace.plot.monitoring import blame, control_chart
from kernspace.plot.recognition import clusters, confusion, decision_regions, unit_map
from kernspace.plot.streams import contours, error_over_time

__all__ = [
    "blame",
    "clusters",
    "confusion",
    "contours",
    "control_chart",
    "decision_regions",
    "denoised_image",
    "denoised_rows",
    "denoised_signal",
    "error_over_time",
    "scores",
    "spectrum",
    "unit_map",
]
