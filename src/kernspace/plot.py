"""matplotlib figures. Each function takes its Axes, or makes them, and returns them."""

from kernspace.base.class_figures import decision_regions
from kernspace.batch.figures import scores, sensitivity, spectrum, widths
from kernspace.denoising.figures import denoised_image, denoised_rows, denoised_signal
from kernspace.monitoring.figures import blame, control_chart
from kernspace.som.figures import clusters, unit_map
from kernspace.streaming.figures import contours, error_over_time
from kernspace.supervised.figures import confusion, importances, predictions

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
    "importances",
    "predictions",
    "scores",
    "sensitivity",
    "spectrum",
    "unit_map",
    "widths",
]
