"""Only the noise may change. What was written is read back by the format's own library."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from kernspace.media.images import read_image, read_picture, write_picture
from kernspace.media.picture import Picture

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SHADES = np.add.outer(np.linspace(0.2, 0.5, 24), np.linspace(0, 0.3, 32))


def pair(dtype, channels=0, white=None):
    """A clean ramp and a noisy one."""
    white = white or (1 if dtype == "f4" else np.iinfo(dtype).max)
    clean = white * (SHADES[..., None] * np.linspace(1, 0.6, channels) if channels else SHADES)
    return clean, np.random.default_rng(0).normal(clean, 0.02 * white).astype(dtype)


def assert_cleaner(result, clean, noisy):
    assert (result.shape, result.dtype) == (noisy.shape, noisy.dtype)
    assert np.mean((result - clean) ** 2) < np.mean((noisy - clean) ** 2) / 3


def tags(page):
    return {x.name: x.value for x in page.tags if x.code not in (273, 278, 279, 324, 325)}


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize(
    ("dtype", "channels", "form"),
    [
        ("u2", 0, {"byteorder": ">", "imagej": True, "metadata": {"unit": "um"}}),
        ("u2", 0, {"photometric": "miniswhite"}),
        ("f4", 0, {"tile": (16, 16)}),
        ("u2", 3, {"iccprofile": PROFILE, "extratags": [(274, "H", 1, 6), (315, "s", 0, "Ada")]}),
        ("u2", 4, {"photometric": "separated"}),
    ],
)
def test_a_tiff_keeps_every_tag(run, dtype, channels, form, compression):
    clean, noisy = pair(dtype, channels)
    tifffile.imwrite("in.tif", noisy, compression=compression, resolution=(300, 150), **form)
    assert not run("denoise", "in.tif", "-o", "out.tif").status
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        assert after.byteorder == before.byteorder
        assert tags(after.pages[0]) == tags(before.pages[0])
        assert_cleaner(after.asarray(), clean, noisy)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_is_cleaned_page_by_page_and_a_thumbnail_is_copied(run, compression):
    clean, noisy = (np.moveaxis(x, 2, 0) for x in pair("u2", 5))
    with tifffile.TiffWriter("in.tif") as file:
        file.write(noisy, photometric="minisblack", compression=compression)
        file.write(noisy[0, ::4, ::4], subfiletype=1, metadata=None)
    assert "5 pages" in run("denoise", "in.tif", "-o", "out.tif", "--plot", "plot.png").err
    assert_cleaner(tifffile.imread("out.tif", key=range(5)), clean, noisy)
    np.testing.assert_array_equal(tifffile.imread("out.tif", key=5), noisy[0, ::4, ::4])
    assert "5 pages" in run("denoise", "in.tif", "-o", "out.png").err
    assert not Path("out.png").exists()


def test_planes_of_colour_are_cleaned_and_alpha_is_not(run):
    clean, noisy = (np.moveaxis(x, 2, 0) for x in pair("u1", 4))
    tifffile.imwrite("in.tif", noisy, photometric="rgb", planarconfig="separate", compression="lzw")
    run("denoise", "in.tif", "-o", "out.tif")
    result = tifffile.imread("out.tif")
    assert_cleaner(result[:3], clean[:3], noisy[:3])
    np.testing.assert_array_equal(result[3], noisy[3])


def test_microscope_files_change_only_in_their_pixels(run, data):
    for source in (data / "photos" / "microscope").iterdir():
        assert not run("denoise", str(source), "-o", "out.tif").status
        with tifffile.TiffFile(source) as before, tifffile.TiffFile("out.tif") as after:
            assert after.imagej_metadata.keys() == before.imagej_metadata.keys()
            noisy, result = before.asarray() * 1.0, after.asarray() * 1.0
        assert np.diff(result).std() < np.diff(noisy).std()
        assert np.abs(result - noisy).mean() < noisy.std() / 2


def test_an_inverted_tiff_looks_the_same_as_png_and_what_is_lost_is_said(run):
    clean, noisy = pair("u2")
    tifffile.imwrite("in.tif", noisy, photometric="miniswhite", description="cells", metadata=None)
    assert "TIFF description" in run("denoise", "in.tif", "-o", "out.png").err
    assert_cleaner(65535 - np.asarray(Image.open("out.png")), clean, noisy)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_read_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pair("u1", 3)[1]).save(path := tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_image(path), ImageOps.exif_transpose(Image.open(path)))


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg", "webp"])
def test_a_turned_photograph_keeps_its_looks_profile_and_camera(run, suffix):
    exif, (clean, noisy) = Image.Exif(), pair("u1", 3)
    exif.update({274: 6, 256: 32, 257: 24, 271: "Acme"})
    exif.get_ifd(0x8769)[0x9003] = "2020:01:01 00:00:00"
    Image.fromarray(noisy).save("in.jpg", exif=exif, icc_profile=PROFILE, quality=100)
    assert not run("denoise", "in.jpg", "-o", f"out.{suffix}").status
    with Image.open(f"out.{suffix}") as image:
        assert (image.info["icc_profile"], image.getexif()[271]) == (PROFILE, "Acme")
        assert image.getexif().get_ifd(0x8769)[0x9003] == "2020:01:01 00:00:00"
        assert np.abs(ImageOps.exif_transpose(image) - np.rot90(clean, -1)).mean() < 4


def test_cmyk_stays_cmyk(run):
    clean, noisy = pair("u1", 4)
    Image.frombytes("CMYK", (32, 24), noisy.tobytes()).save("in.jpg", quality=100)
    run("denoise", "in.jpg", "-o", "out.tif")
    assert Image.open("out.tif").mode == "CMYK"
    assert_cleaner(np.asarray(Image.open("out.tif")), clean, noisy)
    assert "cannot hold CMYK" in run("denoise", "in.jpg", "-o", "out.png").err


def test_a_deep_png_keeps_its_depth_profile_and_resolution(run):
    clean, noisy = pair("u2", 3)
    tifffile.imwrite("in.tif", noisy, iccprofile=PROFILE, resolution=(300, 300))
    run("denoise", "in.tif", "-o", "out.png")
    assert_cleaner(imagecodecs.png_decode(Path("out.png").read_bytes()), clean, noisy)
    info = Image.open("out.png").info
    assert (info["icc_profile"], round(info["dpi"][0])) == (PROFILE, 300)


def test_a_png_keeps_its_text_gamma_and_transparent_colour(run):
    chunks, noisy = PngImagePlugin.PngInfo(), pair("u1", 3)[1]
    chunks.add_text("Author", "Ada")
    chunks.add(b"gAMA", (50_000).to_bytes(4))
    Image.fromarray(noisy).save("in.png", pnginfo=chunks, transparency=tuple(noisy[0, 0].tolist()))
    run("denoise", "in.png", "-o", "out.png")
    with Image.open("out.png") as image:
        assert (image.info["Author"], image.info["gamma"]) == ("Ada", 0.5)
        assert image.getpixel((0, 0))[3] == 0 and image.getpixel((9, 9))[3] == 255


@pytest.mark.parametrize(("name", "channels", "white"), [("a.pgm", 0, 4095), ("a.ppm", 3, 65535)])
def test_netpbm_keeps_its_white_level(run, name, channels, white):
    clean, noisy = pair("u2", channels, white)
    header = f"P{5 + bool(channels)}\n32 24\n{white}\n".encode()
    Path(name).write_bytes(header + noisy.astype(">u2").tobytes())
    run("denoise", name, "-o", f"out-{name}")
    content = Path(f"out-{name}").read_bytes()
    assert content.startswith(header)
    result = np.frombuffer(content, ">u2", offset=len(header)).reshape(noisy.shape)
    assert_cleaner(result.astype("u2"), clean, noisy)


def test_an_unsupported_format_names_those_to_use(run):
    Path("phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    assert "PNG, TIFF or JPEG" in run("denoise", "phone.HEIC", "-o", "out.png").err


@pytest.mark.parametrize(("channels", "space"), [(1, "grey"), (2, "grey"), (3, "RGB"), (4, "RGB")])
@pytest.mark.parametrize("kind", ["u1.png", "u2.png", "u1.tif", "u2.tif", "f4.tif"])
def test_files_keep_every_bit_and_refuse_truncation(tmp_path, rng, channels, space, kind):
    pixels, path = rng.integers(60_000, size=(9, 7, channels)).astype(kind[:2]), tmp_path / kind
    write_picture(path, Picture(pixels, space))
    np.testing.assert_array_equal(read_picture(path).pixels, pixels, strict=True)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=kind):
        read_image(path)
