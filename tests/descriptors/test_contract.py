"""What every descriptor in the table promises."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data

import lmep
from lmep.descriptors import TABLE, Recipe, lookup
from lmep.errors import BadOption, LmepError, TooSmall

NAMES = [name for name in TABLE if name != "dinov2"]  # which needs a download, and has tests of its own
SPECS = [*NAMES, "lbp:points=16,radius=2", "lmep:points=24,radius=3", "glmep:points=16,radius=2,scales=1"]
TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]

IMAGE = data.camera()[100:177, 200:291] // 2  # fits every type
ROWS, COLUMNS = np.indices(IMAGE.shape)
DISC = np.hypot(ROWS - 40, COLUMNS - 44) < 25


@pytest.fixture(params=SPECS)
def spec(request):
    return request.param


def test_the_vector_is_as_the_table_says(spec):
    descriptor, vector = lookup(spec), lmep.describe(IMAGE, spec)
    assert (vector.dtype, vector.shape) == (np.float32, (descriptor.length,))
    assert np.isfinite(vector).all()
    assert len(set(descriptor.columns())) == descriptor.length
    assert lookup(descriptor.spec) == descriptor
    if descriptor.histogram:
        assert vector.min() >= 0


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_and_byte_order_gives_the_same_vector(spec, dtype):
    expected = lmep.describe(IMAGE, spec, window=(0, 128))
    for order in "<>":
        image = IMAGE.astype(np.dtype(dtype).newbyteorder(order))
        assert_array_equal(lmep.describe(image, spec, window=(0, 128)), expected)


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_the_layout_in_memory_does_not_matter(spec, dtype):
    image = IMAGE.astype(dtype)
    layouts = [
        np.asfortranarray(image),
        np.repeat(np.repeat(image, 2, axis=0), 3, axis=1)[::2, ::3],
        image[::-1, ::-1].copy()[::-1, ::-1],
        np.frombuffer(b"x" + image.tobytes(), dtype, offset=1).reshape(image.shape),  # read-only, unaligned
    ]
    for mask in None, DISC:
        expected = lmep.describe(image, spec, mask)
        for layout in layouts:
            assert_array_equal(
                lmep.describe(layout, spec, mask if mask is None else mask.copy("F")), expected
            )


def test_the_callers_arrays_are_left_alone(spec):
    image, mask, valid = IMAGE.copy(), np.ones(IMAGE.shape, bool), ROWS > 2
    lmep.describe(lmep.Frame(pixels=image, valid=valid), spec, mask)
    assert all(array.flags.writeable for array in (image, mask, valid))
    assert (image == IMAGE).all()
    assert mask.all()
    assert (valid == (ROWS > 2)).all()


def test_the_smallest_image_works_and_a_smaller_one_is_refused(spec):
    side = lookup(spec).smallest
    for rows, columns in (side, side), (side, 91), (77, side), (side + 1, side + 2):
        assert np.isfinite(lmep.describe(IMAGE[:rows, :columns], spec)).all()
    for rows, columns in (side - 1, 40), (40, side - 1), (0, 0):
        with pytest.raises(TooSmall, match=f"{columns} x {rows}.*{side} x {side}"):
            lmep.describe(IMAGE[:rows, :columns], spec)


@pytest.mark.parametrize("value", [np.uint8(0), np.uint8(201), np.int16(-1000), np.float32(0.1), 1.7e308])
def test_a_flat_image_gives_a_finite_vector_and_flat_codes(spec, value):
    image = np.full((61, 67), value)
    assert np.isfinite(lmep.describe(image, spec)).all()
    if lookup(spec).titles():
        assert all(np.ptp(codes) == 0 for codes in lmep.descriptors.titled_maps(image, spec).values())


def test_a_full_mask_is_no_mask(spec):
    assert_array_equal(lmep.describe(IMAGE, spec, np.ones(IMAGE.shape)), lmep.describe(IMAGE, spec))


def test_a_mask_of_any_type_selects(spec):
    expected = lmep.describe(IMAGE, spec, DISC)
    assert not np.array_equal(expected, lmep.describe(IMAGE, spec))
    for mask in DISC * np.uint16(256), DISC * -0.5, np.where(DISC, 1, np.nan), DISC.tolist():
        assert_array_equal(lmep.describe(IMAGE, spec, mask), expected)


@pytest.mark.parametrize("region", [(21, 13, 40, 37), (0, 0, 45, 41), (50, 30, 100, 100)])
def test_a_region_is_a_mask_of_its_box(spec, region):
    x, y, width, height = region
    box = np.zeros(IMAGE.shape, bool)
    box[y : y + height, x : x + width] = True
    image = IMAGE.astype(np.int16)
    assert_array_equal(lmep.describe(image, spec, region=region), lmep.describe(image, spec, box))


def test_a_mask_that_is_empty_or_of_another_size_is_refused(spec):
    with pytest.raises(TooSmall, match=r"91 x 77 mask of the 91 x 77 image is empty"):
        lmep.describe(IMAGE, spec, np.zeros(IMAGE.shape))
    with pytest.raises(LmepError, match="mask is 77 x 91 but the image is 91 x 77"):
        lmep.describe(IMAGE, spec, DISC.T)


def test_pixels_that_are_not_data_are_never_read(spec):
    valid = (ROWS > 3) & (ROWS + COLUMNS < 150)
    image = IMAGE.astype(np.float32)
    expected = lmep.describe(lmep.Frame(pixels=image, valid=valid), spec)
    for other in (
        lmep.Frame(pixels=np.where(valid, image, -2000).astype(np.int16), valid=valid),
        np.where(valid, image, np.nan),
        np.where(valid, image, -np.inf),
        np.ma.array(np.where(valid, image, 1e30), mask=~valid),
    ):
        assert_array_equal(lmep.describe(other, spec), expected)
    with pytest.raises(TooSmall):
        lmep.describe(np.full(IMAGE.shape, np.nan), spec)


def test_only_a_windowed_descriptor_heeds_the_window(spec):
    same = np.array_equal(lmep.describe(IMAGE, spec), lmep.describe(IMAGE, spec, window=(40, 70)))
    assert same != lookup(spec).windowed


def test_only_a_colour_descriptor_tells_colour_from_its_grey(spec):
    colour = np.dstack([IMAGE, IMAGE[::-1], IMAGE[:, ::-1]])
    grey = ((colour @ [299, 587, 114] + 500) // 1000).astype(np.uint8)
    assert np.array_equal(lmep.describe(colour, spec), lmep.describe(grey, spec)) != lookup(spec).colour


def test_there_is_a_map_for_each_title(spec):
    if titles := lookup(spec).titles():
        assert len(lmep.codes(IMAGE, spec)) == len(set(titles)) == len(titles)
    else:
        with pytest.raises(BadOption, match=r"no pattern maps.*lmep"):
            lmep.codes(IMAGE, spec)


def test_a_pickled_recipe_gives_the_same_vectors_in_threads(spec):
    recipe = pickle.loads(pickle.dumps(Recipe(spec)))
    images = [np.roll(IMAGE, turn) for turn in range(8)]
    with ThreadPoolExecutor(4) as pool:
        vectors = list(pool.map(recipe.describe, images))
    assert_array_equal(vectors, [lmep.describe(image, spec) for image in images])
