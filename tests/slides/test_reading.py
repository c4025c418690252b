"""Slides give the pixels and the pixel size that OpenSlide gives."""

import numpy as np
import openslide
import pytest
import tifffile
from numpy.testing import assert_array_equal

import lmep
from lmep.errors import NotAnImage, Unreadable
from lmep.reading import Box
from lmep.reading.slides import open_slide
from tests.slides import made


@pytest.fixture(scope="module")
def pixels(shared):
    return made.mosaic(shared, ["TS..", ".LT.", "SSTT"])[:-16, :-32]


def check_against_openslide(path, tolerance=0):
    slide, theirs = open_slide(path), openslide.OpenSlide(path)
    assert slide.shape[::-1] == theirs.dimensions
    assert slide.downsamples() == pytest.approx(theirs.level_downsamples, rel=0.01)
    if mpp := theirs.properties.get("openslide.mpp-x"):
        assert slide.spacing == pytest.approx((float(mpp) / 1000,) * 2)
    for level, factor in enumerate(slide.downsamples()):
        for corner in (0, 16, 240):
            box = (
                slide.clipped((corner, corner // 2 // 16 * 16, 256, 256))
                if corner < min(slide.shape)
                else None
            )
            if box:
                found = slide.region(box, factor)
                expected = np.asarray(theirs.read_region(box[:2], level, found.shape[1::-1]))
                expected = np.where(expected[..., 3:], expected[..., :3], 255)
                assert np.abs(found.astype(int) - expected).max() <= tolerance
    return slide


@pytest.mark.parametrize("name", ["cmu-1-small-region.svs", "sm_image.dcm"])
def test_real_slides(shared, name):
    assert check_against_openslide(shared / "data/slides" / name).spacing == pytest.approx((0.000499,) * 2)


@pytest.mark.parametrize(
    ("compression", "tile"),
    [("jpeg", 256), ("jpeg", 240), ("aperio_jp2000_rgb", 256), ("aperio_jp2000_ycbc", 256)],
)
def test_aperio(tmp_path, pixels, compression, tile):
    slide = check_against_openslide(made.svs(tmp_path / "a.svs", pixels, 0.25, compression, tile), 1)
    assert (len(slide), slide.downsamples()) == (1, [1, 4, 16])


@pytest.mark.parametrize("kind", ["pages", "unmarked", "subifds"])
def test_pyramids(tmp_path, pixels, kind):
    path = made.pyramid(tmp_path / "a.tif", pixels, kind)
    slide = check_against_openslide(path) if kind == "pages" else open_slide(path)
    assert (len(slide), slide.downsamples(), slide.spacing) == (1, [1, 2, 8], (0.0005, 0.0005))
    assert_array_equal(slide.region((100, 200, 700, 300)), pixels[200:500, 100:800])
    assert_array_equal(slide.overview(124), made.shrunk(pixels, 8))


@pytest.mark.parametrize("sparse", [False, True])
def test_dicom_levels_in_separate_files(tmp_path, pixels, sparse):
    full, lower, label = made.dicom_slide(tmp_path / "a", pixels, sparse=sparse)
    check_against_openslide(full)
    assert open_slide(lower).path == open_slide(tmp_path / "a").path == str(full)
    with pytest.raises(NotAnImage, match="may show a name"):
        open_slide(label)


def test_channels_are_frames_or_colours(tmp_path, pixels):
    planes = np.moveaxis(pixels, 2, 0)
    for name, stack in [("rgb", planes), ("deep", planes * np.uint16(200))]:
        with tifffile.TiffWriter(tmp_path / f"{name}.ome.tif") as tiff:
            options = {"tile": (256, 256), "photometric": "minisblack"}
            tiff.write(stack, subifds=1, metadata={"axes": "CYX"}, **options)
            tiff.write(stack[:, ::4, ::4], subfiletype=1, **options)
    assert_array_equal(open_slide(tmp_path / "rgb.ome.tif").region((9, 9, 300, 40)), pixels[9:49, 9:309])
    deep = open_slide(tmp_path / "deep.ome.tif")
    assert_array_equal(deep.cut((0, 0, 400, 400), 4, 2).pixels, stack[2, :400:4, :400:4])
    assert deep.region((0, 0, 300, 300), 1.5, 1).mean() == pytest.approx(stack[1, :300, :300].mean(), 1e-3)


def test_a_spacing_takes_the_best_level_and_resamples(tmp_path, pixels):
    slide = open_slide(made.pyramid(tmp_path / "a.tif", pixels, mpp=0.2527))
    assert slide.downsample_for(0.0005) == 2
    frame = slide.cut((0, 0, 768, 512), slide.downsample_for(0.0007))
    assert (frame.shape, frame.spacing) == ((185, 277), pytest.approx((0.0007, 0.0007)))
    assert (
        np.abs(slide.region((0, 0, 768, 512), 4) - made.shrunk(pixels[:512, :768], 4).astype(int)).mean() < 5
    )


def test_other_tiffs_are_no_slides(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "tiled.tif", pixels, tile=(256, 256))
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([pixels] * 2), tile=(256, 256))
    assert [open_slide(path) for path in tmp_path.iterdir()] == [None, None]
    assert open_slide(tmp_path / "tiled.tif", any_tiles=True).shape == pixels.shape[:2]


def test_a_slide_past_the_limit_is_refused(tmp_path, pixels):
    with tifffile.TiffFile(path := made.svs(tmp_path / "a.svs", pixels), mode="r+b") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(2_000_000, dtype="I")
    with pytest.raises(Unreadable, match="limit for a slide"):
        open_slide(path)


def test_a_format_that_is_not_read_is_named(tmp_path):
    (tmp_path / "a.mrxs").write_bytes(b"\xff\xd8\xff\xe0")
    with pytest.raises(Unreadable, match="slide in the format of 3DHISTECH"):
        lmep.read(tmp_path / "a.mrxs")


def test_tiles_with_other_channels_than_the_header_are_damaged(tmp_path):
    path = made.dicom_slide(tmp_path, np.full((300, 300, 3), 90, np.uint8))[0]
    samples = b"\x28\0\2\0US\2\0"
    path.write_bytes(path.read_bytes().replace(samples + b"\3", samples + b"\1"))
    with pytest.raises(lmep.LmepError, match="damaged"):
        open_slide(path).cut(Box(0, 0, 300, 300), 1)


@pytest.mark.parametrize("name", ["a.svs", "a.tif"])
@pytest.mark.parametrize("header", [b"II+\0\x08\0\0\0" + bytes(8), b"II*\0" + bytes(4)])
def test_a_file_of_only_a_header_is_truncated(tmp_path, name, header):
    (tmp_path / name).write_bytes(header)
    with pytest.raises(lmep.LmepError, match="truncated: the file ends"):
        lmep.features(tmp_path / name, jobs=1)
