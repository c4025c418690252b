"""What may be passed as an image, a mask or a region, and what is said about the rest."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

import lmep
from lmep.errors import BadOption, LmepError, TooSmall

COLOUR = data.astronaut()[100:160, 200:270]
IMAGE = COLOUR[..., 0]


def test_a_path_a_frame_an_array_a_list_and_a_picture_agree(tmp_path):
    picture = Image.fromarray(COLOUR).quantize(50)
    picture.save(tmp_path / "a.png")
    colour = np.asarray(picture.convert("RGB"))
    expected = lmep.describe(colour, "lmep")
    with_alpha = np.dstack([colour, IMAGE])
    for image in tmp_path / "a.png", lmep.read(tmp_path / "a.png")[0], colour.tolist(), picture, with_alpha:
        assert_array_equal(lmep.describe(image, "lmep"), expected)


def test_a_file_gives_its_middle_frame_and_a_mask_may_be_a_file(tmp_path):
    first, *others = (Image.fromarray(COLOUR[..., channel]) for channel in range(3))
    first.save(tmp_path / "a.tif", save_all=True, append_images=others)
    Image.fromarray(IMAGE > 150).save(tmp_path / "mask.png")
    expected = lmep.describe(COLOUR[..., 1], "lmep", IMAGE > 150)
    assert_array_equal(lmep.describe(str(tmp_path / "a.tif"), "lmep", tmp_path / "mask.png"), expected)
    assert_array_equal(lmep.describe(COLOUR[..., 1], "lmep", str(tmp_path / "mask.png")), expected)


def test_a_boolean_image_is_black_and_white():
    assert lmep.describe(np.eye(4, dtype=bool), "inth:bins=2").tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (np.zeros((5, 20, 20)), r"\(5, 20, 20\).*pass one slice"),
        (np.zeros((3, 20, 20)), "channels last"),
        (np.zeros(20), r"\(20,\) is not a 2-D image"),
        (np.zeros((9, 9), complex), "not an array of complex128"),
        (np.full((9, 9), "a"), "real numbers"),
        (None, "not NoneType"),
        ([[1, 2, 3], [1]], "differ in size"),
        (np.broadcast_to(np.uint8(0), (2**16, 2**16)), "past the limit"),
        (lmep.Frame(pixels=COLOUR), "must be 2-D"),
        (lmep.Frame(pixels=IMAGE, valid=np.ones((2, 2), bool)), "valid"),
    ],
)
def test_a_bad_image_is_named(image, words):
    with pytest.raises(LmepError, match=words):
        lmep.describe(image, "lmep")


@pytest.mark.parametrize(
    ("part", "error", "words"),
    [
        ({"mask": {}}, LmepError, "mask must be an array"),
        ({"mask": COLOUR}, LmepError, r"mask is of shape \(60, 70, 3\) but the image is 70 x 60"),
        ({"mask": np.pad(np.zeros((58, 68)), 1, constant_values=1)}, TooSmall, "3 x 3 square"),
        ({"mask": np.eye(60, 70), "region": (30, 0, 9, 9)}, TooSmall, "empty inside the region"),
        ({"region": (1, 2, 3)}, BadOption, "four whole numbers"),
        ({"region": (1, 2, 3.5, 4)}, BadOption, "four whole numbers"),
        ({"region": (70, 0, 5, 5)}, TooSmall, "no pixel of the 70 x 60 image"),
        ({"region": (5, 5, -2, 5)}, TooSmall, "no pixel of the 70 x 60 image"),
        ({"region": (0, 0, 1, 9)}, TooSmall, "1 x 9 part of the 70 x 60 image"),
    ],
)
def test_a_bad_mask_or_region_is_named(part, error, words):
    with pytest.raises(error, match=words):
        lmep.describe(IMAGE, "lmep", **part)


@pytest.mark.parametrize(
    "spec", ["lmep:points=16,radius=2", "hybrid", "glmep", "dbwp", "glcm1", "gfb", "hit"]
)
def test_a_small_region_of_a_large_frame_takes_little_memory(spec):
    image = np.broadcast_to(np.arange(10_000, dtype=np.float32), (10_000, 10_000))
    options = {"window": (0, 9000), "region": (5000, 5000, 64, 64)}
    lmep.describe(image, spec, **options)
    tracemalloc.start()
    lmep.describe(image, spec, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


def test_looking_up_descriptors_loads_nothing_heavy():
    program = """
import sys
from lmep.descriptors import TABLE, Recipe, lookup
[(lookup(name).columns(), lookup(name).titles(), Recipe(name).to_json()) for name in TABLE]
print(*{"numba", "scipy", "skimage", "sklearn", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
