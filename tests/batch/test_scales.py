"""The grey-level rule is settled once for a collection, is stored, and holds for queries in any container."""

import io
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import lmep
from lmep.drawing.sheet import SIDE, draw_sheet
from lmep.figures.pages import thumbnail
from tests.descriptors.test_calibration import CONTAINERS, TISSUES, declared, magnitude, tissue
from tests.scans import dicom


def as_dicom(units, path):
    return dicom(path, 0, str(path), PixelData=units.tobytes(), SOPInstanceUID=None)


def as_nifti(units, path):
    nibabel.save(nibabel.Nifti1Image(units.T[..., None], np.diag([-1, -1, 1, 1])), path)


WRITERS = {
    "dcm": as_dicom,
    "tif": lambda units, path: tifffile.imwrite(path, units),
    "png": lambda units, path: Image.fromarray(CONTAINERS["offset"](units)).save(path),
    "nii": as_nifti,
    "npy": lambda units, path: np.save(path, units.astype(np.float32)),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(kind, seeds=(0,), folder=""):
    for name in TISSUES:
        Path(folder + kind, name).mkdir(parents=True)
        for seed in seeds:
            WRITERS[kind](tissue(name, seed), Path(folder + kind, name, f"{seed}.{kind}"))
    return folder + kind


@pytest.mark.parametrize("kind", WRITERS)
def test_an_index_keeps_one_scale_for_queries_in_any_container(kind):
    with lmep.Index("index", "inth") as index, lmep.Index("index") as earlier:
        index.add(saved(kind), jobs=1)
        assert index.recipe.scale == "hounsfield"
        for item in index.items():
            assert_array_equal(index.vector(item), declared(tissue(Path(item.path).parent.name)))
        for other in WRITERS:
            for query in Path(saved(other, folder="query-")).glob("*/*"):
                (hit,) = earlier.search(query, 1, exclude="none")
                assert (Path(hit.path).parent.name, hit.distance) == (query.parent.name, 0)


@pytest.mark.parametrize(
    ("trained", "asked"), [("dcm", "tif"), ("dcm", "png"), ("tif", "dcm"), ("png", "nii")]
)
def test_a_model_labels_the_same_values_alike(trained, asked):
    lmep.train(saved(trained, range(4)), descriptor="inth", jobs=1).save("model")
    model, folder = lmep.Model.load("model"), saved(asked, [9])
    for name in TISSUES:
        assert [found.label for found in model.predict(f"{folder}/{name}", jobs=1)] == [name]
        assert model.classify(tissue(name, 9)).label == name


def test_mr_is_still_scaled_by_image():
    images = [magnitude(seed, gain)[20:60, 20:60] for seed, gain in enumerate((1, 3, 8, 200))]
    assert_array_equal(
        lmep.features(images, "inth").vectors, [lmep.describe(image, "inth") for image in images]
    )


def test_files_too_large_for_the_sample_settle_it_too(monkeypatch):
    monkeypatch.setattr("lmep.batch.sampling._FREE_BYTES", 0)
    tifffile.imwrite("lung.tif", tissue("lung"))
    with lmep.Index("index", "inth") as index:
        index.add("lung.tif", jobs=1)
        assert index.recipe.scale == lmep.features("lung.tif", "inth", jobs=1).recipe.scale == "hounsfield"


def test_a_window_must_meet_some_pixel_of_the_collection(cli):
    outcome = cli("index", saved("tif"), "--window", "5000:6000", "--jobs", 1)
    assert outcome.status == 1
    assert "5000:6000 misses every pixel" in outcome.err
    assert cli("index", "tif", "--window", "lung", "--jobs", 1).status == 0
    tifffile.imwrite("bright.tif", tissue("liver") + 5000)
    assert "misses every pixel" in cli("search", "bright.tif").err
    assert len(lmep.features("tif", "inth", window="brain", jobs=1)) == len(TISSUES)


def test_a_model_of_small_patches_refuses_whole_slices(cli):
    whole = np.tile(tissue("lung"), (4, 4))
    tifffile.imwrite("slice.tif", whole)
    model = lmep.train(saved("tif", range(3)), descriptor="inth", jobs=1)
    model.save("model")
    outcome = cli("predict", "model", "slice.tif", "--jobs", 1)
    assert (outcome.status, outcome.out) == (1, "")
    assert re.search("patches of up to 40 x 40, but .*slice.tif is 160 x 160.* lmep segment", outcome.err)
    with pytest.raises(lmep.LmepError, match="lmep segment"):
        model.classify(whole)
    assert (
        model.classify(whole, region=(0, 0, 64, 64)).label == model.classify(whole[:80, :80]).label == "lung"
    )
    tifffile.imwrite("tif/lung/slice.tif", whole)
    assert lmep.train("tif", descriptor="inth", jobs=1).classify(whole).label == "lung"


def test_real_patches_of_one_tissue_keep_their_density(shared):
    frame = lmep.read(sorted((shared / "data/lung-ct/LIDC-IDRI-0003").rglob("*.dcm"))[15])[0]
    patches = [frame.pixels[y : y + 24, x : x + 24] for y in range(96, 416, 24) for x in range(48, 464, 24)]
    lung = [patch for patch in patches if np.percentile(patch, 95) < -500 and patch.min() >= -1100]
    soft = [patch for patch in patches if patch.min() > -200]
    for some in lung, soft:
        assert len(some) > 10
        for container in CONTAINERS.values():
            found = lmep.features([container(patch) for patch in some], "inth")
            assert_array_equal(found.vectors, [declared(patch) for patch in some])


def test_real_mr_beside_ct_is_still_scaled_by_image(shared):
    folder = shared / "data/segmentations/sarcoma/STS_002/nifti"
    volumes = [folder / f"{name}_image.nii.gz" for name in ("CT", "MR_T1", "PET")]
    found = lmep.features(volumes, "inth", jobs=1)
    assert_array_equal(
        found.vectors, [lmep.describe(frame, "inth") for path in volumes for frame in lmep.read(path)]
    )


def test_a_report_shows_ct_alike_in_any_container():
    found = [lmep.features(saved(kind), "inth", window="soft") for kind in ("dcm", "png")]
    first, second = (thumbnail(each.items[0], each.recipe) for each in found)
    assert first == second


def test_a_sheet_shows_ct_alike_in_any_container():
    panels = []
    for kind in "dcm", "png":
        found = lmep.features(saved(kind), "inth")
        fat = next(item for item in found.items if "fat" in item.path)
        draw_sheet([([fat.part], [])], found.recipe, sheet := io.BytesIO())
        panels.append(np.asarray(Image.open(sheet))[:SIDE])
    assert_array_equal(*panels)
