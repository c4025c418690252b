import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lmep
from lmep.descriptors import as_frame, levels, window_of
from lmep.errors import BadOption
from tests.descriptors import reference

RAMP = np.arange(-1500, 1500, dtype=np.int16).reshape(50, 60)


def test_eight_bits_are_read_as_stored():
    image = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert_array_equal(levels(lmep.Frame(pixels=image, modality="CT")), image)
    assert_array_equal(levels(as_frame((image - 128).view(np.int8))), image)


@pytest.mark.parametrize("facts", [{"modality": "CT"}, {"hounsfield": True}])
def test_ct_keeps_its_meaning(facts):
    assert_array_equal(levels(lmep.Frame(pixels=RAMP, **facts)), reference.levels(RAMP, -1024, 1024))


@pytest.mark.parametrize(
    ("window", "ends"),
    [
        ("lung", (-1350, 150)),
        ("soft", (-160, 240)),
        ("Bone", (-500, 1300)),
        ("brain", (0, 80)),
        (" -7.5:1e2", (-7.5, 100)),
        (np.array([0, 49]), (0, 49)),
    ],
)
def test_a_window_overrides_the_default(window, ends):
    assert window_of(as_frame(RAMP), window) == ends
    assert_array_equal(levels(as_frame(RAMP), window), reference.levels(RAMP, *ends))


@pytest.mark.parametrize("window", ["", "liver", "1:2:3", "5:1", "0:nan", (0, np.inf), 5, (1,), (None, 3)])
def test_a_bad_window_is_refused(window):
    with pytest.raises(BadOption, match="window"):
        lmep.describe(RAMP, "inth", window=window)


def test_a_window_of_no_width_gives_level_zero():
    assert not levels(as_frame(RAMP), (5, 5)).any()
    assert not levels(as_frame(np.full((4, 4), 1000))).any()


@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([1, 2, 3, 199, 201, 5000, 70001]),
    spread=st.sampled_from([0.2, 3, 3000]),
    dtype=st.sampled_from(["i2", "f4", "i8"]),
)
def test_anything_else_gets_the_percentiles(seed, size, spread, dtype):
    image = np.random.default_rng(seed).normal(0, spread, (1, size)).astype(dtype)
    assert_allclose(window_of(as_frame(image)), np.percentile(image.astype(float), [0.5, 99.5]), 1e-9, 1e-9)


def test_percentiles_are_right_when_the_sample_misleads():
    image = np.arange(1024 * 301.0)
    image[::301] -= 1e6  # exactly the pixels that are sampled
    assert_allclose(window_of(as_frame(image.reshape(1024, -1))), np.percentile(image, [0.5, 99.5]))


def test_percentiles_are_of_the_whole_frames_data_also_for_a_region():
    image = np.where(RAMP > -1000, RAMP, np.nan)
    window = np.nanpercentile(image, [0.5, 99.5])
    region = 10, 20, 9, 9
    assert_array_equal(
        lmep.describe(image, "inth", region=region),
        lmep.describe(image, "inth", window=window, region=region),
    )
    assert not levels(as_frame(image), (-5000, 0))[RAMP <= -1000].any()


@pytest.mark.parametrize("gain", [2.0**1013, 2.0**-1000])
def test_levels_hold_at_both_ends_of_float64(gain):
    assert_array_equal(levels(as_frame(RAMP * gain)), levels(as_frame(RAMP)))
