"""Tables of the boxes that a tracker should have found."""

from pathlib import Path

import numpy as np

from kernspace.io.tables import ReadOptions, Table

_LAYOUTS = ("x", "y", "w", "h"), ("x", "y", "width", "height"), ("x0", "x1", "x2", "x3")


def read_true_boxes(path: Path) -> dict[int, np.ndarray]:
    """(x, y, w, h) by frame number, counted from 1. Frames with no usable box are left out.

    The table has the columns x, y, w and h, or else just four. With a column called frame it may
    skip frames, and count them from 0.
    """
    table = Table(path)
    names = [name.strip().lower() for name in (*table.features, *table.carried)]
    sides = next((layout for layout in _LAYOUTS if set(layout) <= set(names)), None)
    if sides is None or "x4" in names:
        raise ValueError(f"{path} needs the columns x, y, w and h, or just four with no header.")
    columns = [*sides, "frame"] if "frame" in names else sides
    chunks = list(Table(path, ReadOptions(columns)).chunks())
    values = np.concatenate([chunk.values for chunk in chunks])
    frames = values[:, 4] if len(columns) > 4 else np.arange(len(values))
    frames = frames + (0 in frames)
    is_usable = np.isfinite(values).all(axis=1) & (values[:, 2:4] > 0).all(axis=1)
    if not is_usable.any():
        raise ValueError(f"{path} holds no box.")
    return dict(zip(frames[is_usable].astype(int).tolist(), values[is_usable, :4], strict=True))
