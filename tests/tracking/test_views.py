"""The compiled loops and the scores, against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from sklearn.metrics.pairwise import rbf_kernel

from kernspace.tracking import loops
from kernspace.tracking.appearance import Appearance
from kernspace.tracking.boxes import Box
from kernspace.tracking.checks import checked_frame
from kernspace.tracking.views import Grid, Pose


def test_resampling_is_bilinear_with_the_border_repeated(scene):
    frame, out = scene.frame(), np.empty((40, 50, 3), np.float32)
    origin, across, down = 130.3 - 9.1j, 1.1 + 0.4j, -0.3 + 0.9j
    loops.resample(checked_frame(frame), origin, across, down, out)
    i, j = np.indices(out.shape[:2])
    at = origin + j * across + i * down - (0.5 + 0.5j)
    expected = map_coordinates(
        frame[..., 1], [at.imag, at.real], np.float64, order=1, mode="nearest"
    )
    assert out[..., 1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("step", [3, 4.5, 8])
def test_wide_steps_sample_the_same_places(step):
    ramp = np.add.outer(2 * np.arange(200.0), np.arange(200.0))
    out = np.empty((9, 9, 3), np.float32)
    loops.resample(checked_frame(ramp), 50.8 + 50.8j, complex(step), step * 1j, out)
    places = 50.3 + step * np.arange(9)
    assert out[..., 0] == pytest.approx(np.add.outer(2 * places, places), abs=1e-3)


@pytest.mark.parametrize("direction", range(8))
def test_a_slope_falls_in_the_bin_of_its_direction(direction):
    down, across = np.indices((14, 17))
    angle = direction * np.pi / 4
    image = np.zeros((14, 17, 3), np.float32)
    image[..., 2] = across * np.cos(angle) + down * np.sin(angle)
    expected = np.broadcast_to(2 * 9 * np.eye(8)[direction], (3, 4, 8))  # 9 differences of 2 each
    assert loops.pool_cells(image, 3, 8)[..., :8] == pytest.approx(expected, abs=1e-3)


def test_a_shifted_view_is_the_view_at_the_shifted_place(scene):
    frame, grid = checked_frame(scene.frame()), Grid.of(Box(0, 0, 30, 50))
    pose = Pose(80, 60, scale=1.1, angle=0.3)
    views = grid.views(frame, pose, 2).reshape(5, 5, -1)
    shifted = grid.view(frame, pose.at(pose.centre + grid.step(pose, 2, -1)))
    assert views[1, 4] == pytest.approx(shifted, abs=1e-3)
    assert np.linalg.norm(views, axis=2) == pytest.approx(1, abs=1e-4)


def test_a_blank_view_is_unlike_every_other(scene):
    grid, pose = Grid.of(Box(0, 0, 30, 30)), Pose(80, 60)
    blank = grid.view(checked_frame(np.full((120, 160), 7, np.uint8)), pose)
    assert blank @ blank == pytest.approx(1, abs=1e-4)
    assert grid.views(checked_frame(scene.frame()), pose, 3) @ blank == pytest.approx(0, abs=1e-4)


def test_confidence_follows_the_dense_projections(scene):
    views = Grid.of(Box(0, 0, 30, 30)).views(checked_frame(scene.frame()), Pose(80, 60), 4)
    own, others = views[:4].astype(float), views[40:50].astype(float)
    appearance = Appearance.of(views[0], others[:6]).learn(own[1:], others[6:])

    def length_in_span(rows):
        products = rbf_kernel(rows, views[10:30].astype(float), gamma=0.5)
        return np.sqrt((products * np.linalg.solve(rbf_kernel(rows, gamma=0.5), products)).sum(0))

    target, background = length_in_span(own), length_in_span(others)
    _, confidence = appearance.judge(views[10:30], None)
    assert confidence == pytest.approx((target - background) / (1 - background), abs=1e-3)
