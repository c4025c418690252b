"""A mask's inside does not depend on how it was saved."""

import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

import lmep
from lmep.errors import LmepError
from lmep.reading import Frame, FrameInfo, read_mask
from tests.reading.made import dicom, nifti

ROWS, COLUMNS = np.ogrid[:64, :80]
DISC = np.hypot(ROWS - 25, COLUMNS - 30) < 14
CORE = np.hypot(ROWS - 25, COLUMNS - 30) < 7
SHAPES = {
    "disc": DISC,
    "bar": (abs(ROWS - 30) < 9) & (abs(COLUMNS - 37) < 20),
    "dot": np.hypot(ROWS - 20, COLUMNS - 61) < 3,
    "thread": abs(ROWS - 30 - 12 * np.sin(COLUMNS / 9)) < 1.2,
    "most": np.hypot(ROWS - 32, COLUMNS - 40) < 38,
}


def inside(path, segment=None):
    return read_mask(path).of(FrameInfo(shape=DISC.shape), 1, segment)


def values(path):
    return [segment.value for segment in read_mask(path).segments]


def png(folder, pixels):
    Image.fromarray(pixels).save(path := folder / f"{len(list(folder.iterdir()))}.png")
    return path


def through_jpeg(pixels, quality):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


@pytest.mark.parametrize("quality", [50, 75, 95, 100])
@pytest.mark.parametrize("shape", SHAPES)
def test_ringing_is_no_label(tmp_path, shape, quality):
    pixels = SHAPES[shape] * np.uint8(255)
    Image.fromarray(pixels).save(tmp_path / "a.jpg", quality=quality)
    for path in (png(tmp_path, through_jpeg(pixels, quality)), tmp_path / "a.jpg"):
        assert_array_equal(inside(path), SHAPES[shape])
        assert len(values(path)) == 1


def test_two_labels_and_colours_outlast_jpeg(tmp_path):
    two = png(tmp_path, through_jpeg(np.uint8(DISC * 128 + CORE * 127), 90))
    assert values(two) == [128, 255]
    assert_array_equal([inside(two), inside(two, 255)], [DISC, CORE])
    for back, front in [((0, 0, 0), (255, 0, 0)), ((68, 1, 84), (253, 231, 36))]:
        path = png(tmp_path, through_jpeg(np.uint8(np.where(DISC[..., None], front, back)), 90))
        assert (inside(path) != DISC).sum() <= 4
        assert len(values(path)) == 1


@pytest.mark.parametrize("labels", [[1, 2, 255], [1, 2, 3, 4, 5, 6, 254, 255], list(range(1, 121))])
@pytest.mark.parametrize(("side", "step"), [(1, 6), (2, 6), (5, 5)])
def test_real_labels_stay_apart(tmp_path, labels, side, step):
    pixels = np.zeros(DISC.shape, np.uint8)
    for number, label in enumerate(labels):
        row, column = divmod(number, 12)
        pixels[2 + row * step :, 2 + column * step :][:side, :side] = label
    path = png(tmp_path, pixels)
    assert values(path) == labels
    assert_array_equal(inside(path, labels[1]), pixels == labels[1])


def test_a_thin_border_label_stays_and_a_full_map_has_no_background(tmp_path):
    ring = ndimage.binary_dilation(DISC) & ~DISC
    assert values(png(tmp_path, np.uint8(DISC * 1 + CORE + ring * 255))) == [1, 2, 255]
    assert values(png(tmp_path, np.uint8(1 + DISC * 1 + CORE))) == [1, 2, 3]
    assert inside(png(tmp_path, np.full(DISC.shape, 255, np.uint8))).all()


@pytest.mark.parametrize(
    ("back", "front"),
    [((68, 1, 84), (253, 231, 36)), ((0, 0, 128), (128, 0, 0)), ((255, 255, 255), (200, 0, 0)), (30, 215)],
)
def test_a_colour_map_has_its_background_round_the_border(tmp_path, back, front):
    pixels = np.uint8(np.where(DISC[..., None], front, back)).squeeze()
    assert_array_equal(inside(png(tmp_path, pixels)), DISC)


def test_colours_are_named(tmp_path):
    path = png(tmp_path, np.uint8(np.dstack([DISC & ~CORE, CORE, 0 * CORE]) * 255))
    assert_array_equal(inside(path, "#00FF00"), CORE)


@pytest.mark.parametrize("colour", [0, 255])
def test_what_is_transparent_is_outside(tmp_path, colour):
    pixels = np.dstack([np.full((*DISC.shape, 3), colour), DISC * 255])
    assert_array_equal(inside(png(tmp_path, np.uint8(pixels))), DISC)


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
@pytest.mark.parametrize("pixels", [DISC, DISC * np.uint8(255), DISC * np.uint16(1)])
def test_either_polarity(tmp_path, photometric, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric=photometric)
    assert_array_equal(inside(tmp_path / "a.tif"), DISC)


@pytest.mark.parametrize("pixels", [~DISC, ~DISC * np.uint8(255)])
def test_white_on_black_in_a_file_whose_zero_is_white(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="miniswhite")
    assert_array_equal(inside(tmp_path / "a.tif"), DISC)


def palette(pixels, white_first):
    image = Image.fromarray(np.uint8(pixels ^ white_first))
    image.putpalette(([255] * 3 + [0] * 3)[:: 1 if white_first else -1])
    return image


PAINTED = {
    "grey.png": lambda white: Image.fromarray(white * np.uint8(255)),
    "deep.png": lambda white: Image.fromarray(white * np.uint16(65535)),
    "colour.bmp": lambda white: Image.fromarray(white).convert("RGB"),
    "opaque.png": lambda white: Image.fromarray(white).convert("RGBA"),
    "lossy.jpg": lambda white: Image.fromarray(white).convert("L"),
    "white-first.png": lambda white: palette(white, True),
    "black-first.gif": lambda white: palette(white, False),
    **dict.fromkeys(["bit.png", "bit.bmp", "bit.tif"], Image.fromarray),
}


@pytest.mark.parametrize("name", PAINTED)
def test_a_white_ground_is_no_lesion(tmp_path, name):
    image = png(tmp_path, np.random.default_rng(0).integers(0, 256, DISC.shape, np.uint8))
    PAINTED[name](~DISC).save(tmp_path / name)
    with pytest.raises(LmepError, match="white all round"):
        lmep.features(image, lesions=True, mask=tmp_path / name)


def test_a_grey_shape_on_white_is_the_only_lesion(tmp_path):
    image = png(tmp_path, np.random.default_rng(0).integers(0, 256, DISC.shape, np.uint8))
    found = lmep.features(image, lesions=True, mask=png(tmp_path, np.uint8(255 - DISC * 165)))
    assert [item.measures["voxels"] for item in found.items] == [DISC.sum()]


def test_white_with_a_hole_is_inside_as_in_an_array_with_a_note(tmp_path, caplog):
    pixels = np.random.default_rng(0).integers(0, 256, DISC.shape, np.uint8)
    found = lmep.features(png(tmp_path, pixels), "lbp", mask=png(tmp_path, ~DISC * np.uint8(255)))
    assert_array_equal(found.vectors[0], lmep.describe(pixels, "lbp", ~DISC))
    assert "white all round" in caplog.text


@pytest.mark.parametrize(
    "marked",
    [ROWS + COLUMNS > 9, (ROWS > 3) & ~DISC, SHAPES["most"] & ~CORE, (abs(COLUMNS - 40) > 20) | (ROWS < 0)],
)
def test_a_white_mask_may_cover_most_of_the_picture_and_of_its_border(tmp_path, marked):
    assert_array_equal(inside(png(tmp_path, marked * np.uint8(255))), marked)


def test_a_dicom_mask_keeps_its_images_header(tmp_path):
    pixels = DISC.astype(np.uint16)
    assert_array_equal(
        inside(dicom(tmp_path / "a.dcm", pixels, PhotometricInterpretation="MONOCHROME1")), DISC
    )
    assert_array_equal(
        inside(dicom(tmp_path / "b.dcm", pixels, RescaleIntercept=-1024, RescaleSlope=1)), DISC
    )


@pytest.mark.parametrize("noise", [1e-15, 1e-6, 0.02])
@pytest.mark.parametrize("labels", [DISC * 1.0, DISC * 255.0, DISC * 1.0 + CORE])
def test_rounding_noise(tmp_path, labels, noise):
    noisy = labels + np.random.default_rng(0).uniform(-noise, noise, DISC.shape)
    tifffile.imwrite(tmp_path / "a.tif", noisy)
    assert values(tmp_path / "a.tif") == np.unique(labels)[1:].tolist()
    assert_array_equal(inside(tmp_path / "a.tif"), DISC)


@pytest.mark.parametrize("shape", ["disc", "bar", "dot"])
def test_a_soft_edge_is_cut_at_half(tmp_path, shape):
    soft = ndimage.gaussian_filter(SHAPES[shape] * 1.0, 0.7)
    tifffile.imwrite(tmp_path / "a.tif", soft.astype(np.float32))
    for path in (tmp_path / "a.tif", png(tmp_path, np.uint8(soft * 255 + 0.5))):
        assert (inside(path) != (soft > 0.5)).sum() <= 2
        assert len(values(path)) == 1


def test_a_volume_on_a_picture_is_not_turned(tmp_path):
    square = DISC[:, :64]
    for affine in (np.eye(4), np.diag([-1.0, -1, 1, 1])):
        mask = read_mask(nifti(tmp_path / f"{affine[0, 0]}.nii", np.uint8(square.T), affine))
        assert_array_equal(mask.of(Frame(pixels=square, shape=square.shape), 1), square)


@pytest.mark.parametrize(
    "case", ["from-imagej", "with-rounding-noise", "in-colours", "once-a-jpeg", "nifti-on-a-picture"]
)
def test_a_shared_case_marks_its_truth(shared, case):
    folder = shared / "cases" / f"mask-{case}"
    assert_array_equal(inside(next(folder.glob("mask.*"))), np.array(Image.open(folder / "truth.png")) > 0)


def test_the_shared_volumes_and_segmentations(shared):
    def outline(case):
        scan, mask = sorted((shared / "cases" / f"mask-{case}").iterdir(), key=lambda p: "scan" not in p.name)
        return read_mask(mask).outline(lmep.read(scan))

    assert outline("in-layers").frames == range(1, 5)
    assert outline("cropped")[1:3] == (range(3, 6), (25, 15, 21, 21))
    assert outline("slightly-off").inside.sum() == 441
    with pytest.raises(LmepError, match="another patient and another frame of reference"):
        outline("of-another-patient")


@pytest.mark.parametrize("name", ["viridis", "jet", "plasma", "magma", "inferno", "cividis", "turbo"])
def test_a_known_colour_map_may_mark_the_border(tmp_path, name):
    import matplotlib

    Image.fromarray(matplotlib.colormaps[name](~DISC * 1.0, bytes=True)).save(tmp_path / "a.png")
    assert_array_equal(read_mask(tmp_path / "a.png").of(FrameInfo(shape=DISC.shape), 1), ~DISC)
