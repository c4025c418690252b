import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data

import lmep
from lmep.descriptors import as_frame, resample
from lmep.errors import BadOption, LmepError, TooSmall

IMAGE = data.camera()[100:180, 200:320]


def frame(pixels=IMAGE, spacing=(0.5, 0.5), **facts):
    return as_frame(lmep.Frame(pixels=pixels, spacing=spacing, **facts))


@pytest.mark.parametrize(
    ("spacing", "mm", "shape"),
    [((0.5, 0.5), 1, (40, 60)), ((0.7, 0.7), 0.3, (187, 280)), ((3, 0.5), 1.3, (185, 46))],
)
def test_resampling_is_linear_and_averages_where_it_shrinks(spacing, mm, shape):
    resampled = resample(frame(IMAGE.astype(np.float32), spacing), mm)
    expected = Image.fromarray(IMAGE.astype(np.float32)).resize(shape[::-1], Image.Resampling.BILINEAR)
    assert_allclose(resampled.pixels, np.asarray(expected), atol=1e-3)
    assert (resampled.shape, resampled.spacing) == (IMAGE.shape, spacing)
    assert resample(resampled, mm) is resampled
    whole = resample(frame(IMAGE, spacing), mm).pixels
    assert whole.dtype == np.uint8
    assert np.abs(whole - resampled.pixels).max() <= 0.501


def test_an_image_at_that_spacing_is_untouched():
    assert_array_equal(lmep.describe(frame(), "lmep", spacing=0.5), lmep.describe(IMAGE, "lmep"))


def test_a_flat_area_stays_exactly_flat():
    assert (resample(frame(np.full((50, 50), 0.1)), 0.37).pixels == 0.1).all()


def test_padding_does_not_bleed_into_the_data():
    valid = np.hypot(*(np.indices((80, 80)) - 40)) < 35
    resampled = resample(frame(np.where(valid, 7, -2000).astype(np.int16), valid=valid), 0.83)
    assert (resampled.pixels[resampled.valid] == 7).all()
    assert resampled.valid.mean() > 0.85 * valid.mean()


def test_colour_is_resampled_too():
    resampled = resample(frame(colour=np.dstack([IMAGE] * 3)), 1)
    assert_array_equal(resampled.colour, np.dstack([resampled.pixels] * 3))


def test_masks_and_regions_are_given_in_the_original_pixels():
    expected = lmep.describe(resample(frame(), 1).pixels, "lmep", region=(10, 5, 30, 20))
    mask = np.zeros(IMAGE.shape, bool)
    mask[10:50, 20:80] = True
    assert_array_equal(lmep.describe(frame(), "lmep", spacing=1, region=(20, 10, 60, 40)), expected)
    assert_array_equal(lmep.describe(frame(), "lmep", mask, spacing=1), expected)
    assert_array_equal(lmep.describe(resample(frame(), 1), "lmep", mask), expected)


@pytest.mark.parametrize(
    "image", [IMAGE, frame(spacing=None), frame(spacing=(0, 1)), frame(spacing=(np.nan, 1))]
)
def test_an_image_with_no_pixel_size_is_refused(image):
    with pytest.raises(LmepError, match=r"no pixel size.*leave out the spacing"):
        lmep.describe(image, "lmep", spacing=1)


@pytest.mark.parametrize("spacing", [0, -1, np.nan, np.inf, "fine", (1, 1)])
def test_a_bad_spacing_is_refused(spacing):
    with pytest.raises(BadOption, match="spacing"):
        lmep.describe(frame(), "lmep", spacing=spacing)


def test_too_many_or_too_few_pixels_are_refused():
    with pytest.raises(LmepError, match=r"60,000 x 40,000, past the limit"):
        lmep.describe(frame(), "lmep", spacing=0.001)
    with pytest.raises(TooSmall, match=r"3 x 2 at 20 mm"):
        lmep.describe(frame(), "lmep", spacing=20)
    with pytest.raises(TooSmall, match="nothing is left"):
        lmep.describe(frame(), "lmep", spacing=4, region=(9, 9, 1, 1))
