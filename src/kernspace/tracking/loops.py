"""The per-pixel loops behind the tracker's features. They compile on first use.

Images have shape (3, height, width), so that the inner loops run along rows and vectorise.
"""

import numpy as np

from kernspace.core.jit import compiled

_ROUNDING = 1e-10  # a window with a smaller sum of squares is flat


@compiled
def resample(
    frame: np.ndarray, origin: complex, across: complex, down: complex, out: np.ndarray
) -> None:
    """out[:, i, j] is the frame at origin + j across + i down. Border pixels repeat outside it.

    Each sample blends four pixels. They move apart as the steps grow, which keeps aliasing down
    at a cost that does not depend on the frame's size.
    """
    height, width = frame.shape[:2]
    gap_x, gap_y = max(1, round(abs(across) / 2)), max(1, round(abs(down) / 2))
    origin -= complex(gap_x, gap_y) / 2
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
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
                out[c, i, j] = upper + b * (lower - upper)


@compiled
def pool_cells(image: np.ndarray, side: int, n_bins: int) -> np.ndarray:
    """Per cell of `side` samples: the gradient's strength in each direction, then the colour.

    A sample is shared between the two nearest directions and the four nearest cells, so the
    sums change smoothly as the image moves. The image reaches half a cell and one sample past
    the cells on every side.
    """
    n_rows, n_columns = (image.shape[1] - 2) // side, (image.shape[2] - 2) // side
    width, depth = n_columns * side, n_bins + 3
    shares = ((np.arange(side) + 0.5) / side).astype(np.float32)
    line, scratch = np.empty((depth, width), np.float32), np.empty((3, width), np.float32)
    flat, strips = line.ravel(), np.zeros((n_rows + 1, depth * width), np.float32)
    for i in range(n_rows * side):
        _describe_row(image, i + 1, scratch, line)
        above, below = strips[i // side], strips[i // side + 1]
        onward, staying = shares[i % side], shares[side - 1 - i % side]
        for k in range(len(flat)):
            above[k] += staying * flat[k]
            below[k] += onward * flat[k]

    cells = np.empty((n_rows - 1, n_columns - 1, depth), np.float32)
    for i in range(n_rows - 1):
        strip = strips[i + 1]
        for k in range(depth):
            for j in range(n_columns - 1):
                first, total = k * width + j * side, np.float32(0)
                for step in range(side):
                    left, right = np.uint64(first + step), np.uint64(first + 2 * side - 1 - step)
                    total += shares[step] * (strip[left] + strip[right])
                cells[i, j, k] = total
    return cells


@compiled
def _describe_row(image: np.ndarray, row: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the gradient in each direction, then the colour, of a row's inner samples."""
    n_bins, width = len(out) - 3, out.shape[1]
    energy, dx, dy = scratch[0], scratch[1], scratch[2]
    scratch[:] = 0
    for c in range(3):
        above, here, below = image[c, row - 1], image[c, row], image[c, row + 1]
        for j in range(width):
            across, down = here[j + 2] - here[j], below[j + 1] - above[j + 1]
            square = across * across + down * down
            is_strongest = square > energy[j]  # of the channels so far
            energy[j] = max(square, energy[j])
            dx[j] = across if is_strongest else dx[j]
            dy[j] = down if is_strongest else dy[j]
        colour = out[n_bins + c]
        for j in range(width):
            colour[j] = here[j + 1]

    strength, direction = energy, dx
    one, quarter, half = np.float32(1), np.float32(n_bins / 4), np.float32(n_bins / 2)
    for j in range(width):
        # The way round a diamond stands in for the angle, which is slow to compute.
        slant = dx[j] / (abs(dx[j]) + abs(dy[j]) + np.float32(1e-30))
        direction[j] = (one - slant if dy[j] >= 0 else np.float32(3) + slant) * quarter
        strength[j] = np.sqrt(energy[j])
    for k in range(n_bins):
        shared = out[k]
        for j in range(width):
            distance = half - abs(abs(direction[j] - np.float32(k)) - half)  # round the circle
            shared[j] = strength[j] * max(one - distance, np.float32(0))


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


@compiled
def bin_colours(image: np.ndarray, gain: np.float32, offset: np.float32, levels: int) -> np.ndarray:
    """Each sample's bin, of `levels` cubed, by its brightness and two differences of channels.

    gain * image + offset is in standard deviations from the frame's mean. The differences are
    taken relative to the brightness, so that a shadow moves a colour along one axis only.
    """
    f = np.float32
    red, green, blue = image[0].ravel(), image[1].ravel(), image[2].ravel()
    bins = np.empty(len(red), np.int32)
    for j in range(len(bins)):
        brightness = (red[j] + green[j] + blue[j]) * f(1 / 3) * gain + offset
        relative = gain / max(brightness + f(2.5), f(0.7))  # black is near -2.5
        warmth = (red[j] - blue[j]) * f(1.6) * relative
        tint = (green[j] - (red[j] + blue[j]) * f(0.5)) * f(2.4) * relative
        bins[j] = (
            _level(brightness * f(0.6), levels) * levels + _level(warmth, levels)
        ) * levels + _level(tint, levels)
    return bins.reshape(image.shape[1:])


@compiled
def _level(value: np.float32, levels: int) -> np.int32:
    """Any number as one of `levels` steps, which are narrowest around 0."""
    value = min(max(value, np.float32(-100)), np.float32(100))
    squashed = value / np.sqrt(np.float32(1) + value * value)
    return np.int32((np.float32(1) + squashed) * np.float32(levels / 2))


@compiled
def count_colours(
    bins: np.ndarray, down: np.ndarray, across: np.ndarray, n_bins: int
) -> np.ndarray:
    """Histograms of the samples in a box and of those outside it, as two rows that sum to 1.

    `down` and `across` place the samples: the box reaches from -0.5 to 0.5. Samples near its
    middle count most, since its corners are often background.
    """
    counts = np.zeros((2, n_bins), np.float32)
    for i in range(len(down)):
        for j in range(len(across)):
            distance = max(abs(down[i]), abs(across[j]))
            if distance < 0.5:
                counts[0, bins[i, j]] += max(1 - 3 * (down[i] ** 2 + across[j] ** 2), 0)
            elif distance > 0.55:
                counts[1, bins[i, j]] += 1
    for row in counts:
        row *= np.float32(1) / row.sum()
    return counts
