"""Tables of the boxes that a tracker should have found."""

from pathlib import Path

import numpy as np

from kernspace.tables.delimited.source import TextSource
from kernspace.tables.table import ReadOptions, Table

_LAYOUTS = ("x", "y", "w", "h"), ("x", "y", "width", "height"), ("x0", "x1", "x2", "x3")
_BLANK = " \t\n,;"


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
    if "frame" not in names and not table.is_binary:
        _refuse_empty_rows(path, len(values))
    frames = values[:, 4] if len(columns) > 4 else np.arange(len(values))
    frames = frames + (0 in frames)
    is_usable = np.isfinite(values).all(axis=1) & (values[:, 2:4] > 0).all(axis=1)
    if not is_usable.any():
        raise ValueError(f"{path} holds no box.")
    return dict(zip(frames[is_usable].astype(int).tolist(), values[is_usable, :4], strict=True))


def _refuse_empty_rows(path: Path, n_rows: int) -> None:
    """Tables skip their empty rows, which here would give each later box to the wrong frame."""
    lines = b"".join(TextSource(path).runs()).decode().rstrip(_BLANK).split("\n")
    for number, line in list(enumerate(lines, 1))[-n_rows - 1 :]:
        if not line.strip(_BLANK):
            raise ValueError(
                f"{path}, line {number} is empty, so the frames of later boxes are unclear. "
                "Write zeros for a frame with no box, or add a column called frame."
            )
