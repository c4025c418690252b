import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import lmep
from lmep.errors import Unreadable
from lmep.reading import to_grey
from tests.reading.made import luma, noise, stack

pytestmark = pytest.mark.filterwarnings("error")


def test_grey_is_exact():
    levels = np.arange(256, dtype=np.uint8)
    rgb = np.stack(np.meshgrid(levels, levels, levels[::5]), axis=-1).reshape(256, -1, 3)
    assert_array_equal(to_grey(rgb), luma(rgb))
    deep = noise((99, 99, 4), np.uint16, high=65536)
    assert_array_equal(to_grey(deep), luma(deep))
    assert to_grey(np.float32([[[1, 0, 0]]]))[0, 0] == pytest.approx(0.299)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *[("png", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[("tif", mode) for mode in ("L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr")],
        *[("jpg", mode) for mode in ("L", "RGB", "CMYK")],
        *[("bmp", mode) for mode in ("1", "L", "P", "RGB")],
        *[("ppm", mode) for mode in ("1", "L", "RGB")],
        ("gif", "P"), ("webp", "RGB"), ("jp2", "RGB"),
    ],
)  # fmt: skip
def test_every_mode_gives_the_grey_of_plain_rgb(tmp_path, suffix, mode):
    image = Image.fromarray(noise((9, 12, 3))).convert(mode)
    image.save(path := tmp_path / f"a.{suffix}")
    with Image.open(path) as saved:
        expected = luma(np.array((saved if suffix in ("jpg", "webp") else image).convert("RGB")))
    pixels = lmep.read(path.rename(tmp_path / "no extension"))[0].pixels
    assert pixels.dtype == np.uint8
    assert_allclose(pixels, expected, atol=mode in ("YCbCr", "CMYK") or suffix == "jpg")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, suffix, orientation):
    image = Image.fromarray(noise((2, 3)).repeat(8, 0).repeat(8, 1))
    image.getexif()[0x0112] = orientation
    image.save(path := tmp_path / f"a.{suffix}", exif=image.getexif(), lossless=suffix == "webp")
    frame = lmep.read(path)[0]
    assert frame.shape == frame.pixels.shape
    assert_allclose(frame.pixels.astype(int), np.array(ImageOps.exif_transpose(image)), atol=2)


def test_a_jpeg_may_have_a_trailer_and_a_bmp_a_long_header(tmp_path):
    rgb = np.full((6, 5, 3), [200, 40, 90], np.uint8)
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(rgb) + b"video \xff\xda")
    assert_allclose(lmep.read(tmp_path / "a.jpg")[0].colour.astype(int), rgb, atol=2)
    Image.fromarray(rgb).save(path := tmp_path / "a.bmp")
    short = path.read_bytes()
    path.write_bytes(short[:10] + np.uint32([138, 124]).tobytes() + short[18:54] + bytes(84) + short[54:])
    assert_array_equal(lmep.read(path)[0].colour, rgb)


def test_deep_pictures_keep_their_own_scale(tmp_path):
    deep = noise((5, 7), np.uint16, high=4096)
    contents = [
        b"P5\n# twelve bits\n7 5\n4095\n" + deep.astype(">u2").tobytes(),
        b"P2 7 5 4095\n" + " ".join(map(str, deep.ravel())).encode() + b"\n",
        imagecodecs.png_encode(deep),
        imagecodecs.png_encode(np.dstack([deep] * 3)),
        imagecodecs.jpeg8_encode(deep, lossless=True, bitspersample=12),
    ]
    for content in contents:
        (path := tmp_path / "a").write_bytes(content)
        assert_array_equal(lmep.read(path)[0].pixels, deep, strict=True)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i2", "i4", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [{}, {"byteorder": ">", "compression": "zlib"}, {"bigtiff": True, "tile": (16, 16)}, {"truncate": True}],
)
def test_every_tiff_page_at_full_depth(tmp_path, dtype, options):
    ends = np.iinfo(dtype if dtype[0] != "f" else "i1")
    pages = noise((5, 20, 18), dtype, ends.min, ends.max)
    tifffile.imwrite(path := tmp_path / "a.tif", pages, **options)
    assert_array_equal(stack(lmep.read(path)), pages)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits"])
@pytest.mark.parametrize("byteorder", "<>")
def test_one_plain_tiff_image(tmp_path, compression, byteorder):
    options = {"compression": compression, "byteorder": byteorder, "predictor": compression == "zlib"}
    for values in (noise((9, 7)), noise((9, 7, 3)), noise((9, 7, 3), "u2", high=65536), noise((1, 7), "u2")):
        tifffile.imwrite(path := tmp_path / "a.tif", values, rowsperstrip=4, **options)
        frame = lmep.read(path)[0]
        assert_array_equal(frame.pixels if values.ndim == 2 else frame.colour, values, strict=True)


def test_planes_depths_and_channels_of_one_page(tmp_path):
    planes, path = noise((3, 16, 32)), tmp_path / "a.tif"
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate")
    assert_array_equal(lmep.read(path)[0].colour, planes.transpose(1, 2, 0))
    for options in ({"planarconfig": "separate"}, {"volumetric": True, "tile": (16, 16, 16)}):
        tifffile.imwrite(path, planes, photometric="minisblack", **options)
        assert_array_equal(stack(lmep.read(path)), planes)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (2, 4), "metadata": {"axes": "TZYX", "unit": "mm"}},
        {"imagej": True, "truncate": True, "resolution": (2, 4), "metadata": {"axes": "TZYX", "unit": "mm"}},
        {"ome": True, "metadata": {"axes": "TZYX", "PhysicalSizeX": 500, "PhysicalSizeY": 250}},
    ],
)
def test_hyperstacks_give_time_and_spacing(tmp_path, options):
    volumes = noise((2, 5, 8, 6), np.uint16)
    tifffile.imwrite(path := tmp_path / "a.tif", volumes, **options)
    frames = lmep.read(path)
    assert_array_equal(stack(frames), volumes.reshape(10, 8, 6))
    assert [bool(frame.aside) for frame in frames] == [False] * 5 + [True] * 5
    assert frames[9].spacing == (0.25, 0.5)


@pytest.mark.parametrize("subifds", [0, 1])
def test_a_pyramid_gives_its_full_size_only(tmp_path, subifds):
    rgb = noise((64, 64, 3))
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        writer.write(rgb, subifds=subifds, tile=(16, 16))
        writer.write(rgb[::2, ::2], subfiletype=1, tile=(16, 16))
    assert_array_equal(stack(lmep.read(path)), [luma(rgb)])


def test_nan_and_infinity_are_not_data(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.float32([[1, np.nan], [np.inf, 2]]))
    assert lmep.read(path)[0].valid.tolist() == [[True, False], [False, True]]


def test_a_stack_cut_between_its_pages_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", noise((9, 40, 40)))
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(Unreadable, match=r"truncated|damaged"):
        lmep.read(path)
