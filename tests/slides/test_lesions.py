"""Outlined lesions on slides, of which only the vicinity is read."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import lmep
from lmep.drawing import sheet
from lmep.reading import limits
from tests.slides import made

SQUARES = {"a": (600, 400, 200), "b": (2200, 100, 400), "speck": (3001, 701, 1)}


def pixels(seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(192, 1024)), 1)
    values = np.uint8(np.kron(150 + 60 * noise, np.ones((4, 4))))
    values[400:600, 600:800] //= 3
    return np.dstack([values] * 3)


def outlines(path, squares):
    features = [
        {
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, y], [x + s, y], [x + s, y + s], [x, y + s]]],
            },
        }
        for name, (x, y, s) in squares
    ]
    path.write_text(json.dumps({"features": features}))
    return path


@pytest.fixture
def case(tmp_path, monkeypatch):
    """A slide that is too large to be a frame, and its mask."""
    slide = made.svs(tmp_path / "project/slides/case.svs", pixels(), factors=(2, 8))
    monkeypatch.setattr(limits, "FRAME_PIXELS", 768 * 4096 - 1)
    return slide, outlines(tmp_path / "project/case.geojson", SQUARES.items())


def test_lesions_are_measured_at_full_size(case):
    found = lmep.features(case[0], mask=case[1], lesions=True, jobs=1)
    for item, vector, (name, (*_, side)) in zip(found.items, found.vectors, SQUARES.items(), strict=True):
        assert (item.segment, item.measures["voxels"]) == (name, side**2)
        assert item.measures["area_mm2"] == pytest.approx((side * 0.0005) ** 2)
        assert item.measures["diameter_mm"] == pytest.approx(np.hypot(side, side - 1) * 0.0005)
        assert np.array_equal(lmep.describe(case[0], mask=case[1], segment=name, lesions=True), vector)
        assert np.array_equal(item.lesion().view().mask, item.view().mask)
    assert [item.measures["mean"] for item in found.items[:2]] == pytest.approx([50, 150], abs=2)
    assert [item.spacing[0] for item in found.items] == [0.0005, 0.001, 0.0005]


def test_a_spacing_a_small_picture_and_overlapping_polygons(case, tmp_path, caplog):
    slide, mask = case
    (coarse,) = lmep.features(slide, mask=mask, segment="a", spacing="2um", lesions=True, jobs=1).items
    assert (coarse.view().mask.sum(), coarse.measures["area_mm2"]) == (50**2, pytest.approx(0.01))
    Image.fromarray(np.pad(np.ones((25, 25), np.uint8), [(50, 21), (75, 412)])).save(tmp_path / "small.png")
    twice = outlines(tmp_path / "twice.json", [("a", (600, 400, 200)), ("a", (650, 450, 100))])
    half = outlines(tmp_path / "half.json", [("a", (-200, 0, 400))])
    for given, area in (tmp_path / "small.png", 0.01), (twice, 0.01), (half, 0.02):
        (item,) = lmep.features(slide, mask=given, lesions=True, jobs=1).items
        assert item.measures["area_mm2"] == pytest.approx(area)
    assert [each[:3] for each in caplog.messages if "outside" in each] == ["50%"]


def test_specks_that_the_level_misses_are_still_a_lesion(case, tmp_path):
    mask = outlines(tmp_path / "specks.json", [("a", (10, 10, 1)), ("a", (4000, 700, 1))])
    (item,) = lmep.features(case[0], mask=mask, lesions=True, jobs=1).items
    assert item.measures["voxels"] == item.view().mask.sum() == 2


def test_a_dicom_slide_gives_each_lesion_once(tmp_path):
    made.dicom_slide(tmp_path / "slide", pixels()[:, :1024])
    mask = outlines(tmp_path / "a.json", [("a", SQUARES["a"])])
    (item,) = lmep.features(tmp_path / "slide", mask=mask, lesions=True, jobs=1).items
    assert item.measures["area_mm2"] == pytest.approx(0.01)
    assert item.view().mask.sum() == 200**2


def test_they_are_searched_drawn_and_moved(case, tmp_path, monkeypatch):
    (table := tmp_path / "project/masks.csv").write_text("path,mask\nslides/case.svs,case.geojson\n")
    with lmep.Index(tmp_path / "project/index", lesions=True) as index:
        index.add(case[0].parent, labels=table, jobs=1)
    slide, mask = (tmp_path / "moved" / each.relative_to(tmp_path / "project") for each in case)
    (tmp_path / "project").rename(tmp_path / "moved")
    captions, caption = [], sheet._caption
    monkeypatch.setattr(sheet, "_caption", lambda *args: (captions.append(args[2].lines[0]), caption(*args)))
    monkeypatch.setattr(sheet, "_absent", pytest.fail)
    with lmep.Index(tmp_path / "moved/index") as index:
        hits = index.search(slide, mask=mask, segment="b", exclude="none")
        assert (hits[0].segment, hits[0].distance, hits[0].path) == ("b", 0, str(slide))
        hits.sheet(tmp_path / "a.png")
        assert captions[:2] == ["Query   0.28 mm", "1   distance 0   0.28 mm"]
        for query, options in (slide, {"region": (580, 380, 240, 240)}), (hits[0], {"segment": "a"}):
            found = index.search(query, exclude="none", **options)
            assert found[0].segment == "a"
            found.sheet(tmp_path / "a.png")
        assert not index.search(shutil.copy(slide, tmp_path), region=(580, 380, 240, 240))
