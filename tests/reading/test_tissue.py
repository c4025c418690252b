import numpy as np
import pytest

from lmep.reading.tissue import find_tissue

STAIN = 200, 120, 180


def glass(level=242, side=200):
    return np.random.default_rng(0).normal(level, 1.5, (side, side, 3)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("level", [205, 242, 255])
@pytest.mark.parametrize("filler", [None, 0, 255])
def test_glass_and_what_the_scanner_skipped_are_left_out(level, filler):
    picture, expected = glass(level), np.zeros((200, 200), bool)
    if filler is not None:
        picture[:, 150:] = filler
    picture[40:120, :100], expected[40:120, :100] = STAIN, True
    picture[170, 30] = 40  # dust
    assert np.array_equal(find_tissue(picture), expected)


def test_a_picture_of_one_thing_is_not_split():
    assert not find_tissue(glass()).any()
    assert not find_tissue(np.zeros((50, 50), np.uint8)).any()
    assert find_tissue(glass(100) + np.array([60, 0, 40], np.uint8)).all()


def test_fat_is_tissue_but_a_wide_lumen_is_not():
    picture = glass()
    picture[20:181:8, 20:181] = picture[20:181, 20:181:8] = STAIN
    picture[61:140, 61:140] = 242
    found = find_tissue(picture, spacing=0.005)
    assert found[20:60, 20:181].all()
    assert not found[61:140, 61:140].any()


def test_a_scan_keeps_its_white_and_its_enclosed_black():
    scan = np.random.default_rng(0).integers(0, 10, (100, 100), np.uint8)
    scan[20:80, 20:80], scan[30:50, 30:70], scan[55:75, 30:70] = 110, 255, 0
    expected = np.zeros((100, 100), bool)
    expected[20:80, 20:80] = True
    assert np.array_equal(find_tissue(scan), expected)


def test_a_tight_edge_leaves_bays_and_keeps_fat():
    picture, expected = glass(), np.zeros((200, 200), bool)
    picture[20:101:8, 20:181] = picture[20:101, 20:181:8] = picture[100:150, 20:181] = STAIN
    picture[150:158, 20:181:8] = STAIN  # a fringe
    picture[100:150, 19] = 236, 225, 234  # a sixth of it is tissue
    expected[20:150, 20:181] = expected[150:158, 20:181:8] = True
    assert find_tissue(picture, 0.005)[150:158, 20:181].all()
    assert np.array_equal(find_tissue(picture, 0.005, tight=True), expected)
