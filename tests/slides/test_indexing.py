"""Slides through the whole pipeline."""

import json
import os
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import lmep
from lmep.batch import slide_job
from lmep.errors import LmepError
from lmep.index import writer
from lmep.learning.relabelling import relabel
from lmep.learning.sizes import largest_patch, typical_size
from tests.slides import made

PLAN = ["TT...", "TSS..", ".SSL.", "...LL"]
BOXES = {(256 * x, 256 * y, 256, 256): c for y, row in enumerate(PLAN) for x, c in enumerate(row) if c != "."}


@pytest.fixture(scope="module")
def pixels(shared):
    return made.mosaic(shared, PLAN)


@pytest.fixture(scope="module")
def slides(shared, pixels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    made.svs(folder / "a.svs", pixels)
    made.pyramid(folder / "b.ome.tif", made.mosaic(shared, PLAN, 10), "subifds")
    made.dicom_slide(folder / "c", made.mosaic(shared, PLAN, 20), sparse=True)
    return folder


def regions(items):
    return sorted(item.region for item in items)


def test_items_are_the_tiles_with_tissue_and_never_a_label(slides):
    found = lmep.features(slides, all=True)
    assert regions(found.items) == sorted([*BOXES] * 3)
    assert len({item.series for item in found.items}) == 3
    assert sorted(os.path.basename(skip.path) for skip in found.skipped) == ["1.2.3-a.dcm", "1.2.3-c.dcm"]
    assert found.to_pandas()["region"][0] == "0,0,256,256"
    for row in (0, 12, 26):
        assert_allclose(found.vectors[row], lmep.describe(found.view(row).frame.colour), atol=1e-5)
        item = found.items[row]
        assert_allclose(found.vectors[row], lmep.describe(item.path, region=item.region), atol=1e-5)


def test_a_spacing_makes_slides_of_two_scanners_alike(tmp_path, pixels):
    fine = np.asarray(Image.fromarray(pixels[:512, :512]).resize((1024, 1024), Image.Resampling.NEAREST))
    made.pyramid(tmp_path / "fine.tif", fine, mpp=0.2527)
    made.pyramid(tmp_path / "plain.tif", pixels[:512, :512], mpp=0.499)
    found = lmep.features(tmp_path, spacing="0.5um")
    assert [item.region[2] for item in found.items] == [512] * 4 + [256] * 4
    assert_array_equal(found.vectors[:4], found.vectors[4:])
    assert regions(lmep.features(tmp_path / "plain.tif", spacing="0.7 µm", tile=128).items)[-1] == (180,) * 4


def test_any_box_is_a_query_and_a_sheet_shows_no_label(cli, slides):
    assert cli("index", slides, "--spacing", "0.5um").status == 0
    hits = cli(
        "search", slides / "a.svs", "--region", "270,300,300,420", "--format", "json", "--sheet", "a.png"
    ).json
    assert BOXES[tuple(hits[0]["region"])] == "S"
    assert {os.path.basename(hit["path"]) for hit in hits} == {"b.ome.tif", "1.2.3-b.dcm"}
    assert not (np.asarray(Image.open("a.png")) == made.SECRET).all(axis=2).any()
    assert "give a --region" in cli("search", slides / "a.svs").err
    assert "outside the slide" in cli("search", slides / "a.svs", "--region", "1200,0,256,256").err
    assert "may show a name" in cli("search", slides / "c/1.2.3-c.dcm").err


def test_a_region_inside_a_tile_is_found_in_pixels_of_the_slide(tmp_path, slides):
    with lmep.Index(tmp_path / "index", regions=True) as index:
        index.add(slides / "b.ome.tif")
        hit = index.search(slides / "b.ome.tif", region=(560, 300, 96, 96), exclude="none")[0]
        assert (hit.region, hit.view().region) == ((560, 300, 96, 96), (48, 44, 96, 96))
        assert index.search(hit, exclude="none")[0].region == hit.region


def test_annotations_choose_and_label_tiles(tmp_path, slides):
    def feature(name, x, y, width, height):
        ring = [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]
        return {"geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {"name": name}}

    shapes = [feature("stroma", 256, 256, 450, 512), feature("small", 800, 800, 90, 90)]
    (tmp_path / "a.geojson").write_text(json.dumps(shapes))
    rows = [f"{slides}/a.svs,{name},a.geojson,{name}" for name in ("stroma", "small")]
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,mask,segment", *rows]))
    found = lmep.features(slides, labels=tmp_path / "labels.csv")
    assert {item.region: item.label for item in found.items} == {
        (768, 768, 256, 256): "small", **{box: "stroma" for box, kind in BOXES.items() if kind == "S"},
    }  # fmt: skip
    areas = {item.region[:2]: item.view().mask for item in found.items}
    assert (areas[256, 256], areas[512, 256].sum(), areas[768, 768].sum()) == (None, 194 * 256, 8100)


def test_annotations_label_tiles_that_are_indexed_already(tmp_path, slides):
    ring = [[256, 256], [700, 256], [700, 768], [256, 768]]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    rows = [f"{slides}/a.svs,stroma,a.geojson,", f'{slides}/a.svs,tumour,,"0,0,600,300"']
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,mask,region", *rows]))
    found, _ = relabel(lmep.features(slides / "a.svs"), {"labels": tmp_path / "labels.csv"})
    assert sorted(item.label for item in found.items) == ["stroma"] * 4 + ["tumour"] * 2


def test_a_row_for_one_tile_labels_that_tile(tmp_path, slides):
    (tmp_path / "labels.csv").write_text(f'path,label,region\n{slides}/a.svs,fold,"256,0,256,256"')
    with lmep.Index(tmp_path / "index") as index:
        index.add(slides / "a.svs")
        index.add(slides / "a.svs", labels=tmp_path / "labels.csv")
        items = list(index.collection().items)
    assert regions(items) == sorted(BOXES)
    assert [item.region for item in items if item.label] == [(256, 0, 256, 256)]


def test_a_damaged_tile_costs_that_tile(cli, tmp_path, pixels):
    with tifffile.TiffFile(path := made.svs(tmp_path / "a.svs", pixels)) as tiff:
        starts = tiff.pages[0].dataoffsets
    with open(path, "r+b") as file:
        for start in (starts[0], starts[6] + 3000, starts[3]):  # the last is glass, which is never decoded
            file.seek(start)
            file.write(bytes(1200))
    for _ in range(2):
        assert "2 tiles of a.svs" in cli("index", path).err
    with lmep.Index(".lmep") as index:
        assert len(index.collection()) == len(BOXES) - 2


def test_a_run_resumes_inside_a_slide(tmp_path, slides, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)

    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    path = slides / "b.ome.tif"
    expected = lmep.features(path, tile=64)
    with lmep.Index(tmp_path / "index", tile=64) as index:
        with pytest.raises(KeyboardInterrupt):
            index.add(path, progress=stop)
        assert len(index.collection()) == 2 * slide_job.BLOCK**2
        report = index.add(path)
        assert (report.added, report.frames) == (1, len(expected) - 2 * slide_job.BLOCK**2)
        assert_array_equal(index.collection().vectors, expected.vectors)
        assert index.add(path).unchanged == 1


def test_a_slide_is_relabelled_moved_and_replaced(tmp_path, shared, pixels):
    made.svs(tmp_path / "a/slides/a.svs", pixels)
    (tmp_path / "a/labels.csv").write_text("path,label,group\nslides/a.svs,colon,P1\n")
    with lmep.Index(tmp_path / "a/index") as index:
        index.add(tmp_path / "a/slides")
        assert index.add(tmp_path / "a/slides", labels=tmp_path / "a/labels.csv").relabelled == 1
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "a")
    with lmep.Index(tmp_path / "b/index") as index:
        assert index.add(tmp_path / "b/slides").unchanged == 1
        items = list(index.collection().items)
        assert {(item.label, item.patient) for item in items} == {("colon", "P1")}
        assert index.read(items[0]).shape == (256, 256)
        made.svs(tmp_path / "b/slides/a.svs", made.mosaic(shared, ["SS", "S."]))
        with pytest.raises(LmepError, match="changed"):
            index.read(items[0])
        assert (index.add(tmp_path / "b/slides").changed, len(index.collection())) == (1, 3)


def test_tile_cuts_other_large_images(tmp_path, pixels):
    Image.fromarray(pixels[:300, :420]).save(tmp_path / "a.png")
    Image.fromarray(pixels[:128, :100]).save(tmp_path / "b.png")
    found = lmep.features(tmp_path, tile=128)
    assert [item.region for item in found.items] == [
        *((x, y, 128, 128) for y in (0, 128) for x in (0, 128, 256)),
        None,
    ]
    assert_allclose(found.vectors[4], lmep.describe(tmp_path / "a.png", region=(128, 128, 128, 128)))
    assert len(lmep.features(tmp_path)) == 2


def test_slides_stay_frames_in_an_index_of_format_1(tmp_path, slides):
    with tarfile.open(Path(__file__).parents[1] / "release/stored.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with lmep.Index(min(tmp_path.glob("*.lmep"))) as index:
        assert index.add(slides / "a.svs").frames == 1
        assert index.search(slides / "a.svs", exclude="none")[0].region is None


def test_any_box_of_a_copied_slide_leaves_out_its_patient(slides, tmp_path):
    copy = shutil.copy(slides / "a.svs", tmp_path / "renamed.svs")
    with lmep.Index(tmp_path / "index", "inth") as index:
        index.add([slides / "a.svs", slides / "b.ome.tif"], jobs=1)
        hits = index.search(copy, region=(100, 50, 256, 256))
    assert [Path(hit.path).name for hit in hits] == ["b.ome.tif"]


def test_the_default_tile_may_be_named_for_an_index_of_slides(slides, pixels, tmp_path):
    Image.fromarray(pixels).save(tmp_path / "plain.png")
    for name, source in ("slides", slides / "a.svs"), ("frames", tmp_path / "plain.png"):
        with lmep.Index(tmp_path / name) as index:
            index.add(source, jobs=1)
    with lmep.Index(tmp_path / "slides", tile=256) as index:
        assert len(index.collection()) == len(BOXES)
    for name, tile in ("slides", 128), ("frames", 256):
        with pytest.raises(LmepError, match=f"not tiles of {tile}"):
            lmep.Index(tmp_path / name, tile=tile)


def test_a_model_remembers_a_tile_by_its_own_pixels(slides):
    found = lmep.features(slides / "a.svs", spacing="1um", tile=128, jobs=1)
    assert found.items[0].region[2] > 128
    assert typical_size(found.items, found.recipe) == largest_patch(found.items, found.recipe) == [128, 128]


def test_a_model_classifies_a_box_of_a_slide_as_it_does_that_tile(slides):
    found = lmep.features(slides / "a.svs", "lbp", spacing="1um", tile=128)
    model = lmep.train(
        replace(found, items=[replace(item, label=BOXES[item.region]) for item in found.items])
    )
    box = found.items[3].region
    expected = model.probabilities(found.vectors[3:4])[0]
    assert_allclose(list(model.classify(slides / "a.svs", region=box).scores.values()), expected, atol=1e-5)
