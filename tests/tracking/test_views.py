"""The compiled loops and the scores, against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from sklearn.metrics.pairwise import rbf_kernel

from kernspace.tracking import loops
from kernspace.tracking.boxes import Box
from kernspace.tracking.checks import checked_frame
from kernspace.tracking.colours import ColourModel
from kernspace.tracking.grid import Grid, Pose
from kernspace.tracking.subspaces import PendingViews, SubspacePair
from kernspace.tracking.views import SearchWindow, VideoFrame

SQUARE, MIDDLE = Grid.of(Box(0, 0, 30, 30)), Pose(80, 60)


def window(frame, grid=SQUARE, pose=MIDDLE, reach=0):
    return SearchWindow(VideoFrame(checked_frame(frame)), grid, pose, reach)


def test_resampling_is_bilinear_with_the_border_repeated(scene):
    frame, out = scene.frame(), np.empty((3, 40, 50), np.float32)
    origin, across, down = 130.3 - 9.1j, 1.1 + 0.4j, -0.3 + 0.9j
    loops.resample(checked_frame(frame), origin, across, down, out)
    i, j = np.indices(out.shape[1:])
    at = origin + j * across + i * down - (0.5 + 0.5j)
    expected = map_coordinates(
        frame[..., 1], [at.imag, at.real], np.float64, order=1, mode="nearest"
    )
    assert out[1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("step", [3, 4.5, 8])
def test_wide_steps_sample_the_same_places(step):
    ramp = np.add.outer(2 * np.arange(200.0), np.arange(200.0))
    out = np.empty((3, 9, 9), np.float32)
    loops.resample(checked_frame(ramp), 50.8 + 50.8j, complex(step), step * 1j, out)
    places = 50.3 + step * np.arange(9)
    assert out[0] == pytest.approx(np.add.outer(2 * places, places), abs=1e-3)


@pytest.mark.parametrize("direction", range(8))
def test_a_slope_falls_in_the_bin_of_its_direction(direction):
    down, across = np.indices((14, 17))
    angle = direction * np.pi / 4
    image = np.zeros((3, 14, 17), np.float32)
    image[2] = across * np.cos(angle) + down * np.sin(angle)
    expected = np.broadcast_to(2 * 9 * np.eye(8)[direction], (3, 4, 8))  # 9 differences of 2 each
    assert loops.pool_cells(image, 3, 8)[..., :8] == pytest.approx(expected, abs=1e-3)


def test_a_shifted_view_is_the_view_at_the_shifted_place(scene):
    frame, grid = scene.frame(), Grid.of(Box(0, 0, 30, 50))
    pose = Pose(80, 60, scale=1.1, angle=0.3, stretch=1.2)
    wide = window(frame, grid, pose, 2)
    shifted = window(frame, grid, pose.at(wide.centres[9])).views[0]
    assert wide.views[9] == pytest.approx(shifted, abs=1e-3)
    assert np.linalg.norm(wide.views, axis=1) == pytest.approx(1, abs=1e-4)


def test_a_blank_view_is_unlike_every_other(scene):
    blank = window(np.full((120, 160), 7, np.uint8)).views[0]
    assert blank @ blank == pytest.approx(1, abs=1e-4)
    assert window(scene.frame(), reach=3).views @ blank == pytest.approx(0, abs=1e-4)


def test_lengths_are_those_of_the_dense_projections(scene):
    views = window(scene.frame(), reach=4).views
    own, others = views[:3].astype(float), views[40:50].astype(float)
    pending = PendingViews(np.array([[own[1], *others[6:8]], [own[2], *others[8:]]]), np.ones(2))
    subspaces = SubspacePair.of(own[0], others[:6]).learn(pending)

    def length_in_span(rows):
        products = rbf_kernel(rows, views[10:30].astype(float), gamma=0.5)
        return np.sqrt((products * np.linalg.solve(rbf_kernel(rows, gamma=0.5), products)).sum(0))

    expected = np.array([length_in_span(own), length_in_span(others)])
    assert np.array(subspaces.lengths(views[10:30])) == pytest.approx(expected, abs=1e-3)


def test_colour_contrast_peaks_where_the_objects_colours_have_moved(rng):
    def speckled(left, top):
        frame = rng.choice([(40, 160, 60), (200, 200, 200)], (120, 160))
        frame[top : top + 30, left : left + 30] = rng.choice([(220, 30, 30), (0, 0, 99)], (30, 30))
        return window(frame, reach=5)

    colours, moved = ColourModel.of(speckled(65, 45)), speckled(72, 40)
    assert colours.target.sum() == colours.background.sum() == pytest.approx(1, abs=1e-5)
    assert abs(moved.centres[colours.contrast(moved).argmax()] - (87 + 55j)) < 2


def test_the_box_of_a_turned_object_bounds_its_ellipse():
    grid, angles = Grid.of(Box(0, 0, 40, 20)), np.linspace(0, 2 * np.pi, 2000)
    rim = (50 * np.cos(angles) + 16j * np.sin(angles)) * np.exp(0.7j)
    box = grid.box(Pose(0, 0, scale=2, angle=0.7, stretch=1.25))
    assert box[2:] == pytest.approx((np.ptp(rim.real), np.ptp(rim.imag)), abs=0.01)
