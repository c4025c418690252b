"""The pattern kernels against the plain statement, and the invariances that they promise."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lmep
from lmep.descriptors import gabor, lookup, patch
from lmep.errors import TooSmall
from tests.descriptors import reference

RINGS = [(8, 1), (4, 1), (6, 2), (8, 2), (16, 2), (24, 3), (32, 5)]
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
few = settings(max_examples=8)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def picture(rng, radius, dtype="u1"):
    """Any size from the smallest up, rich in ties, with values at both ends of the type's range."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    shape = 2 * radius + rng.integers(1, [12, 75])
    values = np.array([low, low + 1, low + 2, high - 2, high - 1, high], dtype)
    values = np.append(values, rng.integers(low, high, rng.choice([0, 3, 40]), dtype))
    return rng.choice(values[rng.integers(4) :], shape)


def assert_agrees(rng, image, spec, maps):
    """The maps are as expected, and their histograms too: whole, and under a mask with holes in the data."""
    descriptor = lookup(spec)
    assert_array_equal(lmep.codes(image, spec), maps)
    whole = [reference.histogram(codes, descriptor.mapping, descriptor.points) for codes in maps]
    assert_allclose(lmep.describe(image, spec), np.ravel(whole), atol=1e-6)
    mask, valid = rng.random(image.shape) < rng.random(), rng.random(image.shape) > 1 / image.size
    frame, keep = lmep.Frame(pixels=image, valid=valid), reference.centres(mask, valid, descriptor.radius)
    if not keep.any():
        with pytest.raises(TooSmall):
            lmep.describe(frame, spec, mask)
        return
    kept = [reference.histogram(codes[keep], descriptor.mapping, descriptor.points) for codes in maps]
    assert_allclose(lmep.describe(frame, spec, mask), np.ravel(kept), atol=1e-6)


@pytest.mark.parametrize("name", ["lbp", "lmep"])
@pytest.mark.parametrize(("points", "radius"), RINGS)
@few
@given(rng=generators)
def test_any_ring(name, points, radius, rng):
    image = picture(rng, radius, "u2")
    assert_agrees(rng, image, f"{name}:{points=},{radius=}", reference.codes(name, image, points, radius))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(("name", "points", "radius"), [("lmep", 8, 1), ("lbp", 32, 2)])
@few
@given(rng=generators)
def test_both_ends_of_every_integer_type(dtype, name, points, radius, rng):
    image = picture(rng, radius, dtype)
    assert_agrees(rng, image, f"{name}:{points=},{radius=}", reference.codes(name, image, points, radius))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("name", "points", "radius"), [("lmep", 8, 1), ("lbp", 32, 2)])
@few
@given(rng=generators)
def test_fractions(dtype, name, points, radius, rng):
    image = (picture(rng, radius) / 7 - 11).astype(dtype)
    assert_agrees(rng, image, f"{name}:{points=},{radius=}", reference.codes(name, image, points, radius))


@pytest.mark.parametrize(
    ("points", "mapping"),
    [(p, m) for p in (4, 8, 16) for m in ("riu2", "ri", "none", "halves")]
    + [(10, "halves"), (32, "halves"), (32, "riu2")],
)
@settings(max_examples=3)
@given(rng=generators)
def test_every_mapping(points, mapping, rng):
    image = picture(rng, 2)
    assert_agrees(
        rng, image, f"lbp:{points=},radius=2,mapping={mapping}", reference.codes("lbp", image, points, 2)
    )


@pytest.mark.parametrize(("points", "meshes"), [(8, 1), (8, 4), (32, 16)])
def test_any_number_of_meshes(points, meshes):
    rng = np.random.default_rng(points)
    image = picture(rng, 1)
    assert_agrees(rng, image, f"lmep:{points=},{meshes=}", reference.codes("lmep", image, points, 1, meshes))


@pytest.mark.parametrize("name", ["ltp", "lmeterp", "dynamic-lmeterp", "hybrid", "lmepvep", "directions"])
@settings(max_examples=15)
@given(rng=generators, t=st.sampled_from([0, 1, 2, 5, 100, 255]), dark=st.booleans())
def test_the_patterns_of_the_hybrid_paper(name, rng, t, dark):
    image = picture(rng, 1) // (20 if dark else 1)
    spec = name if name in ("lmepvep", "directions") else f"{name}:{t=}"
    assert_agrees(rng, image, spec, reference.codes(name, image, t=t))


def test_hybrid_reads_levels_in_all_three_parts():
    image = np.random.default_rng(0).integers(-1500, 1500, (20, 30), np.int16)
    expected = reference.codes("hybrid", reference.levels(image, -160, 240))
    assert_array_equal(lmep.codes(image, "hybrid", window="soft"), expected)


@pytest.mark.parametrize("spec", ["lbp", "lmep", "hybrid", "lbp:points=16,radius=2"])
def test_a_large_image_is_counted_in_full(spec):
    image = np.random.default_rng(0).integers(0, 4, (301, 523), np.uint8)
    image[:200] = 0  # more of one code than 16 bits can count
    descriptor = lookup(spec)
    expected = [
        reference.histogram(m, descriptor.mapping, descriptor.points) for m in lmep.codes(image, spec)[:3]
    ]
    assert_allclose(lmep.describe(image, spec)[: np.size(expected)], np.ravel(expected), atol=1e-6)


@pytest.mark.parametrize("radius", [1, 3, 6])
def test_centres_keep_clear_of_what_is_not_data_all_down_a_large_image(radius):
    valid = np.random.default_rng(radius).random((700, 1500)) > 0.002
    expected = np.pad(reference.centres(valid, valid, radius), radius)
    assert_array_equal(patch.centres(None, valid, radius), expected)


@pytest.mark.parametrize("spec", ["lmep", "lmepvep", "lbp:points=32,radius=2"])
@pytest.mark.parametrize("dtype", [*INTEGERS, "f4", "f8"])
def test_offset_and_gain_change_nothing_at_either_end_of_a_type(spec, dtype):
    image = np.random.default_rng(1).integers(0, 4, (13, 37), np.uint8)
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        changes = [(low, 1), (high - 3, 1), (low, (high - low) // 3)]
    else:
        limits = np.finfo(dtype)
        exact, top = 2 ** (limits.nmant + 1), 2.0 ** (limits.maxexp - 1)
        changes = [(exact - 3, 1), (-exact, 1), (1 - exact, (2 * exact - 2) // 3), (0, top / 2)]
        changes += [(0, float(limits.smallest_subnormal)), (-3 * int(top) // 2, int(top))]
    for offset, gain in changes:
        changed = (image.astype(object) * gain + offset).astype(dtype)
        assert_array_equal(lmep.describe(changed, spec), lmep.describe(image, spec), f"{offset=} {gain=}")


@pytest.mark.parametrize("spec", ["lbp:points=8,radius=2,mapping=ri", "lbp:points=32,radius=2,mapping=riu2"])
def test_rotation_invariant_mappings_ignore_a_quarter_turn(spec):
    image = np.random.default_rng(2).integers(0, 5, (30, 41), np.uint8)
    assert_array_equal(lmep.describe(np.rot90(image), spec), lmep.describe(image, spec))


@pytest.mark.parametrize(
    ("name", "points", "radius", "scales"),
    [("glbp", 8, 1, 4), ("glbp", 6, 2, 1), ("glmep", 8, 1, 2), ("glmep", 4, 1, 3), ("glmep", 16, 2, 2)],
)
def test_gabor_patterns(name, points, radius, scales):
    image = np.random.default_rng(3).integers(0, 256, (37, 70), np.uint8)
    found = lmep.codes(image, f"{name}:{points=},{radius=},{scales=}")
    # Single precision may round a response the other way.
    assert (found != reference.gabor_codes(name, image, points, radius, scales)).mean(
        axis=(1, 2)
    ).max() < 0.005


@pytest.mark.parametrize("spec", ["glbp", "glmep"])
def test_gabor_tiles_and_regions_count_the_codes_of_the_whole_frame(spec, monkeypatch):
    image = np.random.default_rng(4).integers(0, 256, (150, 170), np.uint8)
    maps = lmep.codes(image, spec)
    monkeypatch.setattr(gabor, "TILE", 57)
    for x, y, width, height in (1, 1, 168, 148), (60, 70, 21, 13), (1, 140, 9, 9):
        part = maps[:, y - 1 : y - 1 + height, x - 1 : x - 1 + width]
        expected = np.ravel([reference.histogram(codes, "u2") for codes in part])
        assert_allclose(lmep.describe(image, spec, region=(x, y, width, height)), expected, atol=1e-6)


def test_a_flat_area_gives_gabor_ties_at_every_level():
    image = np.random.default_rng(5).integers(0, 256, (8, 120), np.uint8)
    for level in range(256):
        image[:, 20:] = level
        assert (lmep.codes(image, "glbp")[:, :, 60:] == 255).all()


@few
@given(rng=generators)
def test_binary_wavelet_patterns(rng):
    image = rng.integers(0, 256, rng.integers(70, 100, 2), np.uint8)
    mask, valid = np.zeros(image.shape, bool), np.ones(image.shape, bool)
    top, left, bottom, right = *rng.integers(0, 35, 2), *rng.integers(55, 100, 2)
    mask[top:bottom, left:right] = (rng.random(image.shape) < 0.9)[top:bottom, left:right]
    valid[rng.integers(70), rng.integers(20)] = False
    found = lmep.describe(lmep.Frame(pixels=image, valid=valid), "dbwp", mask)
    assert_allclose(found, np.ravel(reference.dbwp(image, mask, valid)), atol=1e-6)
