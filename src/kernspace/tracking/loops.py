"""The per-pixel loops behind the tracker's features. They compile on first use."""

import numpy as np

from kernspace.core.jit import compiled

_ROUNDING = 1e-10  # a window with a smaller sum of squares is flat


@compiled
def resample(
    frame: np.ndarray, origin: complex, across: complex, down: complex, out: np.ndarray
) -> None:
    """out[i, j] is the frame at origin + j across + i down; its border pixels go on for ever.

    Each sample blends four pixels. They move apart as the steps grow, which keeps aliasing down
    at a cost that does not depend on the frame's size.
    """
    height, width = frame.shape[:2]
    gap_x, gap_y = max(1, round(abs(across) / 2)), max(1, round(abs(down) / 2))
    origin -= complex(gap_x, gap_y) / 2
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            x = min(max(origin.real + j * across.real + i * down.real, 0.0), width - 1.0)
            y = min(max(origin.imag + j * across.imag + i * down.imag, 0.0), height - 1.0)
            a = np.float32((x - int(x) + (gap_x - 1) / 2) * (1 / gap_x))
            b = np.float32((y - int(y) + (gap_y - 1) / 2) * (1 / gap_y))
            left, right = np.uint64(int(x)), np.uint64(min(int(x) + gap_x, width - 1))
            top, bottom = np.uint64(int(y)), np.uint64(min(int(y) + gap_y, height - 1))
            for c in range(3):
                upper, lower = np.float32(frame[top, left, c]), np.float32(frame[bottom, left, c])
                upper += a * (np.float32(frame[top, right, c]) - upper)
                lower += a * (np.float32(frame[bottom, right, c]) - lower)
                out[i, j, c] = upper + b * (lower - upper)


@compiled
def pool_cells(image: np.ndarray, side: int, n_bins: int) -> np.ndarray:
    """Per cell of `side` samples: the gradient's strength in each direction, then the colour.

    A sample is shared between the two nearest directions and the four nearest cells, so the
    sums change smoothly as the image moves. The image reaches half a cell and one sample past
    the cells on every side.
    """
    n_rows, n_columns = (image.shape[0] - 2) // side, (image.shape[1] - 2) // side
    cells = np.zeros((n_rows + 1, (n_columns + 1) * (n_bins + 3)), np.float32)
    line = np.empty((n_columns + 1, n_bins + 3), np.float32)
    shares = ((np.arange(side) + 0.5) / side).astype(np.float32)
    flat = line.ravel()
    for i in range(n_rows * side):
        line[:] = 0
        for column in range(n_columns):
            here, after = line[column], line[column + 1]
            for step in range(side):
                j, onward, staying = column * side + step, shares[step], shares[side - 1 - step]
                energy = dx = dy = np.float32(0)
                for c in range(3):
                    here[n_bins + c] += staying * image[i + 1, j + 1, c]
                    after[n_bins + c] += onward * image[i + 1, j + 1, c]
                    cx = image[i + 1, j + 2, c] - image[i + 1, j, c]
                    cy = image[i + 2, j + 1, c] - image[i, j + 1, c]
                    if cx * cx + cy * cy > energy:  # the channel with the strongest edge speaks
                        energy, dx, dy = cx * cx + cy * cy, cx, cy
                if energy > 0:
                    # The way round a diamond stands in for the angle, which is slow to compute.
                    slant = dx / (abs(dx) + abs(dy))
                    turn = (1 - slant if dy >= 0 else 3 + slant) * n_bins / 4
                    low, high = int(turn) % n_bins, (int(turn) + 1) % n_bins
                    of_high = np.float32(turn - int(turn)) * np.sqrt(energy)
                    of_low = np.sqrt(energy) - of_high
                    here[low] += staying * of_low
                    here[high] += staying * of_high
                    after[low] += onward * of_low
                    after[high] += onward * of_high
        above, below = cells[i // side], cells[i // side + 1]
        onward, staying = shares[i % side], shares[side - 1 - i % side]
        for k in range(len(flat)):
            above[k] += staying * flat[k]
            below[k] += onward * flat[k]
    return cells.reshape(n_rows + 1, n_columns + 1, n_bins + 3)[1:-1, 1:-1]


@compiled
def even_contrast(cells: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges and the colours of the inner cells, with weak edges raised towards strong ones."""
    n_rows, n_columns = cells.shape[0] - 2, cells.shape[1] - 2
    strength = np.zeros(cells.shape[:2], np.float32)
    for i in range(n_rows + 2):
        for j in range(n_columns + 2):
            for k in range(n_bins):
                strength[i, j] += cells[i, j, k]
    edges = np.empty((n_rows, n_columns, n_bins), np.float32)
    colours = np.empty((n_rows, n_columns, 3), np.float32)
    for i in range(n_rows):
        for j in range(n_columns):
            nearby = np.float32(1e-20)
            for k in range(9):
                nearby += strength[i + k // 3, j + k % 3]
            damping = np.float32(1) / np.sqrt(np.sqrt(nearby))
            for k in range(n_bins):
                edges[i, j, k] = np.sqrt(cells[i + 1, j + 1, k] * damping)
            for k in range(3):
                colours[i, j, k] = cells[i + 1, j + 1, n_bins + k]
    return edges, colours


@compiled
def cut_windows(
    cells: np.ndarray, taper: np.ndarray, length: float, out: np.ndarray, start: int
) -> None:
    """Write every window of `cells`, centred, tapered and of this length, to out[:, start:].

    A flat window becomes the taper itself, which is at right angles to every other window.
    """
    n_rows, n_columns, depth = taper.shape
    span, per_row = n_columns * depth, cells.shape[1] - n_columns + 1
    cells, taper = cells.reshape(len(cells), -1), taper.reshape(n_rows, span)
    total = np.float32((taper * taper).sum())
    for window in range(len(out)):
        top, left = window // per_row, window % per_row * depth
        # Sums about one of its own values do not cancel in a nearly flat window.
        level, mean, squares = cells[top, left], np.float32(0), np.float32(0)
        for i in range(n_rows):
            values, weights = cells[top + i, left : left + span], taper[i]
            for k in range(span):
                value = (values[k] - level) * weights[k]
                mean += value * weights[k]
                squares += value * value
        mean /= total
        squares -= mean * mean * total
        if squares < _ROUNDING:
            mean, squares = np.float32(-1), total
        gain = np.float32(length / np.sqrt(squares))
        for i in range(n_rows):
            values, weights = cells[top + i, left : left + span], taper[i]
            row = out[window, start + i * span : start + (i + 1) * span]
            for k in range(span):
                row[k] = (values[k] - level - mean) * weights[k] * gain
