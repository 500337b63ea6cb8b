import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from benchmarks.noisy import mse
from kernspace import denoise_image
from kernspace.denoising.image import estimate_noise
from kernspace.denoising.patches import assembled, patch_grid
from kernspace.media.images import Picture, read_image, write_picture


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
    np.testing.assert_allclose(estimate_noise(rng.normal(photo, sizes)), sizes, rtol=0.12)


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


@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 3), (9, 7, 4)])
@pytest.mark.parametrize("kind", ["u1.png", "u2.png", "u1.tif", "u2.tif", "f4.tif"])
def test_files_keep_every_bit_and_refuse_truncation(tmp_path, rng, shape, kind):
    pixels, path = rng.integers(60_000, size=shape).astype(kind[:2]), tmp_path / kind
    write_picture(path, Picture(pixels))
    np.testing.assert_array_equal(read_image(path), pixels, strict=True)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=kind):
        read_image(path)


def test_a_turned_photograph_is_read_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (30, 20)).save(tmp_path / "turned.jpg", exif=exif)
    assert read_image(tmp_path / "turned.jpg").shape == (30, 20, 3)
