import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lmep.regions.landmarks import Landmarks, agreement, find_landmarks, sightings
from tests.regions.scenes import scene

IMAGES = [scene(seed) for seed in range(4)]


def seen(crop, images=IMAGES, allowed=None):
    found = [find_landmarks(image) for image in images]
    stored = Landmarks(*map(np.concatenate, zip(*found, strict=True)))
    ends = np.cumsum([len(points) for _, points in found])
    return sightings(crop, stored, ends, np.ones(len(images), bool) if allowed is None else allowed, 5)


def as_jpeg(image):
    stream = io.BytesIO()
    Image.fromarray(image).save(stream, "JPEG", quality=90)
    return np.asarray(Image.open(stream))


@given(st.integers(0, 3), st.integers(0, 240 - 64), st.integers(0, 200 - 64))
def test_a_crop_is_placed_to_the_pixel(row, x, y):
    assert seen(IMAGES[row][y : y + 64, x : x + 64])[0] == (row, x, y, True)


@pytest.mark.parametrize(
    "saved",
    [lambda a: a * np.uint16(257), lambda a: a / 255 - 3, lambda a: a.clip(90, 170) // 2, as_jpeg],
    ids=["16 bits", "floats", "window", "JPEG"],
)
def test_however_it_was_saved(saved):
    crop = IMAGES[2][31:95, 77:141]
    assert seen(saved(crop))[0][:3] == (2, 77, 31)
    assert agreement(saved(crop), crop) > 0.8


def test_strangers_do_not_agree():
    assert abs(agreement(IMAGES[0], IMAGES[1])) < 0.05
    assert not any(place.sure for place in seen(scene(99)[:64, :64]))


def test_only_allowed_rows_are_sighted():
    places = seen(IMAGES[1][:64, :64], allowed=np.array([True, False, True, True]))
    assert 1 not in [place.row for place in places]


@pytest.mark.parametrize(
    "image", [np.full((80, 80), 7), np.full((80, 80), np.nan), IMAGES[0][:20], IMAGES[0][:, :35]]
)
def test_flat_and_narrow_images_have_none(image):
    assert len(find_landmarks(image).points) == 0
    assert seen(image) == []
    assert seen(IMAGES[0], [image]) == []


def test_a_pattern_that_matches_everywhere_is_still_placed():
    tile = scene(0)[:8, :8]
    image = np.tile(tile, (400, 400))
    assert len(find_landmarks(image).points) > 2**17
    _, x, y, _ = seen(image[:64, :64], [image])[0]
    assert (x % 8, y % 8) == (0, 0)
