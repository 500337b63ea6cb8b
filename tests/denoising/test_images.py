import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image

from benchmarks.noisy import mse
from kernspace import denoise_image
from kernspace.denoising.image import denoise_channels
from kernspace.denoising.image_noise import estimate_noise
from kernspace.denoising.neighbours import Grouping, group_filtered
from kernspace.denoising.overlaps import overlap_averaged
from kernspace.denoising.patches import assembled, patch_grid
from kernspace.media.images import read_image


@pytest.fixture(scope="module")
def photo():
    return load_sample_image("flower.jpg")[150:240, 200:375] / 255


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1), ("f8", 1e-9)])
@pytest.mark.parametrize("colour", [False, True])
def test_any_depth_keeps_its_shape_and_type(photo, rng, dtype, white, colour):
    clean = photo if colour else photo.mean(axis=2)
    noisy = (rng.normal(clean, 0.1).clip(0, 1) * white).astype(dtype)
    cleaned = denoise_image(noisy)
    assert (cleaned.shape, cleaned.dtype) == (noisy.shape, noisy.dtype)
    assert mse(cleaned / white, clean) < mse(noisy / white, clean) / 3.5


def test_it_matches_non_local_means(photo, rng):
    means = pytest.importorskip("skimage.restoration").denoise_nl_means
    noisy = rng.normal(photo, 0.1)
    peers = (means(noisy, 5, 6, h, sigma=0.1, channel_axis=-1) for h in (0.04, 0.06, 0.08))
    assert mse(denoise_image(noisy), photo) < min(mse(x, photo) for x in peers)


@pytest.mark.parametrize("stride", [2, 3, 50])
def test_strides_and_threads_cover_every_pixel(photo, rng, stride):
    noisy = rng.normal(photo, 0.1)
    one, two = (denoise_image(noisy, 0.1, stride=stride, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    squares = (one - photo) ** 2
    assert max(squares.mean(axis=(0, 2)).max(), squares.mean(axis=(1, 2)).max()) < 0.008


def test_patches_are_put_back_where_they_came_from(rng):
    image = rng.random((11, 9, 2))
    grid = patch_grid(image, 3)[::2, ::2]
    np.testing.assert_allclose(assembled(grid, 2) / assembled(np.ones(grid.shape), 2), image)


def test_each_channels_noise_is_estimated(photo, rng):
    sizes = [0.05, 0.1, 0.2]
    np.testing.assert_allclose(denoise_channels(rng.normal(photo, sizes))[0], sizes, rtol=0.12)


def test_alpha_is_kept_and_grey_stays_grey(photo, rng):
    clean = photo.mean(axis=2)
    image = np.dstack([*[rng.normal(clean, 0.1)] * 3, rng.random(clean.shape)])
    cleaned = denoise_image(image)
    np.testing.assert_array_equal(cleaned[..., 3], image[..., 3])
    np.testing.assert_array_equal(cleaned[..., 0], cleaned[..., 2])
    assert mse(cleaned[..., 1], clean) < 0.003


def test_clean_pictures_are_spared(photo):
    drawing = np.zeros((60, 60), np.uint8)
    drawing[20:40, 10:30] = 200
    np.testing.assert_array_equal(denoise_image(drawing), drawing)
    assert mse(denoise_image(photo), photo) < 1e-4


@pytest.mark.parametrize(
    ("name", "top", "left"), [("immunohistochemistry", 0, 0), ("chelsea", 0, 180), ("grass", 0, 0)]
)
def test_a_clean_picture_that_is_texture_all_over_is_spared(name, top, left):
    clean = getattr(pytest.importorskip("skimage.data"), name)()[top:, left:][:160, :160]
    assert mse(denoise_image(clean), clean * 1.0) < 1.5


def test_fine_foliage_is_not_taken_for_photon_noise():
    clean = load_sample_image("china.jpg")[300:, 380:]
    assert mse(denoise_image(clean), clean * 1.0) < 3


def test_a_lone_star_survives(rng):
    sky = rng.normal(size=(100, 100))
    sky[50, 50] = 100
    assert denoise_image(sky)[50, 50] > 85


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros(100), "has shape"),
        (np.zeros((3, 50, 50)), "channels last"),
        (np.zeros((4, 50)), "at least 8 pixels"),
        (np.zeros((50, 50), bool), "integers or floats"),
        (np.diag([1] * 9 + [np.nan]), "nan at row 9, column 9"),
    ],
)
def test_bad_images_are_named(image, message):
    with pytest.raises(ValueError, match=message):
        denoise_image(image)


def psnr(estimate, clean):
    return -10 * np.log10(mse(estimate, clean))


@pytest.mark.parametrize("colour", [False, True])
def test_correlated_noise_is_measured_and_removed(rng, colour):
    clean = load_sample_image("china.jpg")[:160, 160:360] / 255
    clean = clean if colour else clean.mean(axis=2, keepdims=True)
    grain = gaussian_filter(rng.normal(size=clean.shape), (0.8, 0.8, 0.6))
    noisy = clean + 0.04 * grain / grain.std()
    found = denoise_channels(cleaned := noisy.copy())
    assert found.is_correlated
    np.testing.assert_allclose(found.deviations, 0.04, rtol=0.2)
    assert psnr(cleaned, clean) > psnr(noisy, clean) + 3


def test_camera_noise_is_removed(data):
    noisy, clean = (
        read_image(data / "photos" / "camera" / f"d800_iso3200_{x}.png") for x in ("noisy", "clean")
    )
    assert mse(denoise_image(noisy), clean * 1.0) < mse(noisy, clean * 1.0) / 2.5


@pytest.mark.parametrize("peak", [5, 30])
def test_photon_noise_is_removed_as_by_anscombes_transform(photo, rng, peak):
    clean = peak * photo.mean(axis=2)
    counts = rng.poisson(clean) * 1.0
    by_hand = (denoise_image(2 * np.sqrt(counts + 3 / 8), 1) / 2) ** 2 - 1 / 8
    cleaned = denoise_image(counts)
    assert psnr(cleaned, clean) > psnr(by_hand, clean) - 0.25
    assert cleaned.mean() == pytest.approx(counts.mean(), rel=0.02)


def test_whitening_makes_the_noise_white_and_is_undone(rng):
    noise = rng.normal(size=(150, 150, 3)) @ [[1, 1, 1], [0, 0.5, 0], [0, 0, 2]]
    model = estimate_noise(noise)
    white = model.whitened(noise)
    np.testing.assert_allclose(np.cov(white.reshape(-1, 3).T), np.eye(3), atol=0.1)
    shrunk = model.moved(noise, (model.whitened(0 * noise) - white) / 2)
    np.testing.assert_allclose(shrunk, noise / 2, atol=1e-4)


def test_a_group_gets_the_wiener_filter_of_its_pilot(rng):
    """With room for one group only, the result follows from the textbook formula."""
    noisy, pilot = rng.normal(size=(2, 1, 13, 1)) * 3
    y, x = (sliding_window_view(z[0, :, 0], 8) for z in (noisy, pilot))
    covariance, cosines = np.cov(x.T, bias=True), dct(np.eye(8), axis=0, norm="ortho")
    power = (cosines @ x.mean(axis=0)) ** 2
    mean = cosines.T @ (power / (power + 1 / 6) * (cosines @ y.mean(axis=0)))
    shrunk = covariance + 0.85 * np.eye(8)
    filtered = mean + (y - y.mean(axis=0)) @ np.linalg.solve(shrunk, covariance)
    result = group_filtered(noisy, pilot, Grouping((1, 8), (1, 4), (1, 50), 6))
    np.testing.assert_allclose(result[0], overlap_averaged(filtered, 8))


@pytest.mark.parametrize("shape", [(8, 8), (8, 300), (17, 67, 2), (65, 65, 7)])
def test_small_and_thin_images_are_cleaned(rng, shape):
    assert denoise_image(rng.normal(size=shape), 1).std() < 0.8
    assert np.isfinite(denoise_image(rng.normal(size=shape))).all()
