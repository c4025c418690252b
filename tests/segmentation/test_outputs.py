import csv
import json
from collections import Counter

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from skimage.draw import polygon2mask

import lmep
from lmep.cli import main
from lmep.segmentation import mapping
from lmep.segmentation.geojson import annotations
from tests.segmentation.drawn import grain, scene
from tests.slides import made

TILTED = 0, -0.8, -0.6, -1, 0, 0, 0, 0.6, -0.8


def volume(slices=3):
    images, truths = zip(*(scene(seed=seed) for seed in range(slices)), strict=True)
    images, truths = np.array(images), np.array(truths)
    images[0], truths[0] = images[0, ::-1], truths[0, ::-1]
    return images, truths


def placed(array, spacing=(0.7, 0.9, 3), direction=TILTED):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(spacing)
    image.SetOrigin((10, -20, 30))
    image.SetDirection(direction)
    return image


def write_series(folder, image, slices, uid="1.2.3"):
    folder.mkdir(exist_ok=True)
    direction = np.reshape(image.GetDirection(), (3, 3))
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for number in slices:
        one = image[:, :, number]
        tags = {
            "0020|0032": image.TransformIndexToPhysicalPoint((0, 0, number)),
            "0020|0037": direction.T[:2].ravel(),
            "0020|000e": [uid],
            "0010|0020": ["P1"],
            "0008|0060": ["MR"],
        }
        for tag, values in tags.items():
            one.SetMetaData(
                tag, "\\".join(each if isinstance(each, str) else f"{each:.6f}" for each in values)
            )
        writer.SetFileName(str(folder / f"{uid}-{number * 7 % 11}.dcm"))
        writer.Execute(one)


def run(model, source, tmp_path, **options):
    return lmep.segment(model, source, tmp_path / "maps", **{"jobs": 1} | options)


def over(path, truth):
    """The map, as SimpleITK lays it over `truth`."""
    return sitk.GetArrayFromImage(
        sitk.Resample(sitk.ReadImage(path), truth, interpolator=sitk.sitkNearestNeighbor)
    )


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_the_map_of_a_volume_has_its_grid(model, tmp_path, name, order):
    images, truths = volume()
    source, truth = (sitk.PermuteAxes(placed(each), order) for each in (images, truths))
    sitk.WriteImage(source, tmp_path / name)
    coarse, fine = run(model, tmp_path / name, tmp_path).areas
    found = sitk.ReadImage(tmp_path / "maps/a.nii.gz")
    assert found.IsSameImageGeometryAs(source, 1e-4, 1e-4)
    assert np.mean(sitk.GetArrayFromImage(found) == sitk.GetArrayFromImage(truth)) > 0.93
    assert coarse["pixels"] + fine["pixels"] == images.size
    assert coarse["volume_ml"] == pytest.approx(coarse["pixels"] * 0.7 * 0.9 * 3 / 1000)
    lesions = lmep.features(tmp_path / name, mask=tmp_path / "maps/a.nii.gz", lesions=True, jobs=1)
    assert [item.measures["voxels"] for item in lesions.items] == [coarse["pixels"], fine["pixels"]]


@pytest.mark.parametrize("slices", [[0, 1, 2, 3, 4], [0, 1, 2, 4], [2]], ids=["whole", "gap", "one"])
def test_the_map_of_a_series_lies_over_it(model, tmp_path, monkeypatch, slices):
    monkeypatch.setattr(mapping, "PIECE_PIXELS", 2 * 96 * 128)
    images, truths = volume(5)
    write_series(tmp_path / "ct", placed(images), slices)
    rows = run(model, tmp_path / "ct", tmp_path).areas
    assert [(row["patient"], row["label"]) for row in rows] == [("P1", "coarse"), ("P1", "fine")]
    found = over(tmp_path / "maps" / rows[0]["map"], placed(truths))
    assert (found == truths).mean(axis=(1, 2))[slices].min() > 0.9
    assert rows[0]["pixels"] == (found[slices] == 1).sum()


def test_missing_slices_are_named_and_measured_as_for_a_lesion(model, tmp_path, caplog):
    images, truths = volume(9)
    write_series(tmp_path / "ct", placed(images), [0, 1, 2, 6, 7, 8])
    rows = run(model, tmp_path / "ct", tmp_path).areas
    assert "12 mm between 1.2.3-3.dcm and 1.2.3-9.dcm" in caplog.text
    assert sum(row["volume_ml"] for row in rows) == pytest.approx(images.size * 0.7 * 0.9 * 3 / 1000, 1e-4)
    assert over(tmp_path / "maps/ct.nii.gz", placed(truths)).all()
    lesions = lmep.features(tmp_path / "ct", mask=tmp_path / "maps/ct.nii.gz", lesions=True, jobs=1).items
    for row, item in zip(rows, lesions, strict=True):
        assert row["pixels"] == item.measures["voxels"]
        assert row["volume_ml"] == pytest.approx(item.measures["volume_mm3"] / 1000)


def test_a_volume_is_not_summed_over_time(model, tmp_path, caplog):
    image = placed(volume()[0])
    sitk.WriteImage(image, tmp_path / "once.nii.gz")
    sitk.WriteImage(sitk.JoinSeries([image] * 3), tmp_path / "thrice.nii.gz")
    once, thrice = (run(model, tmp_path / f"{name}.nii.gz", tmp_path).totals for name in ("once", "thrice"))
    assert [row | {"patient": ""} for row in thrice] == [row | {"patient": ""} for row in once]
    assert sitk.ReadImage(tmp_path / "maps/thrice.nii.gz").GetSize()[3] == 3
    assert "first time point" in caplog.text


@pytest.mark.parametrize("later", [[0, 1, 2], [0, 2]], ids=["regular", "incomplete"])
def test_nor_is_that_of_a_series(model, tmp_path, later):
    images = volume()[0]
    write_series(tmp_path / "ct", placed(images), range(3))
    write_series(tmp_path / "later", placed(images[:, ::-1].copy()), later)
    for file in (tmp_path / "later").iterdir():
        file.rename(tmp_path / "ct" / f"later{file.name}")
    rows = run(model, tmp_path / "ct", tmp_path).areas
    assert sum(row["volume_ml"] for row in rows) == pytest.approx(images.size * 0.7 * 0.9 * 3 / 1000, 1e-4)


def test_nor_are_those_of_a_patients_scans(model, tmp_path):
    for uid in "1.2.3", "1.2.4":
        write_series(tmp_path / uid, placed(volume()[0]), range(3), uid)
    found = run(model, tmp_path, tmp_path)
    assert all(row["volume_ml"] for row in found.areas)
    assert not any(row.get("volume_ml") for row in found.totals)


def test_slices_at_uneven_gaps_keep_their_places(model, tmp_path):
    images, truths = volume(7)
    write_series(tmp_path / "ct", placed(images), [0, 3, 5, 6])
    run(model, tmp_path / "ct", tmp_path)
    found = over(tmp_path / "maps/ct.nii.gz", placed(truths))
    assert (found == truths).mean(axis=(1, 2))[[0, 3, 5, 6]].min() > 0.9
    assert found.all()


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_the_map_of_a_picture_is_indexed_and_stored_as_it_is(model, tmp_path, orientation):
    image, truth = scene()
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(image).save(tmp_path / "a.png", exif=exif)
    rows = run(model, tmp_path / "a.png", tmp_path).areas
    with Image.open(tmp_path / "maps/a.png") as found:
        assert found.mode == "P"
        assert np.mean(np.asarray(found) == truth) > 0.93
    lesions = lmep.features(tmp_path / "a.png", mask=tmp_path / "maps/a.png", lesions=True, jobs=1)
    assert [item.measures["voxels"] for item in lesions.items] == [row["pixels"] for row in rows]


def test_a_messy_folder_gives_a_map_each_and_names_what_fails(model, tmp_path, capsys):
    scans, names = tmp_path / "scans", ["a.png", "A.tif", "a.overlay.bmp", "more/a.png"]
    (scans / "more").mkdir(parents=True)
    for seed, name in enumerate(names):
        Image.fromarray(scene(seed=seed)[0]).save(scans / name)
    (scans / "cut.png").write_bytes((scans / "a.png").read_bytes()[:500])
    for uid in "1.2.3", "1.2.4":
        write_series(scans / "two", placed(volume()[0]), range(3), uid)
    model.save(tmp_path / "m.model")
    command = ["segment", str(tmp_path / "m.model"), str(scans), "-o", str(scans / "maps"), "--format", "csv"]
    for jobs in "2", "1":  # its own maps are no input of the second run
        assert main([*command, "--jobs", jobs]) == 0
        out, err = capsys.readouterr()
        assert "cut.png" in err
        with (scans / "maps/areas.csv").open() as file:
            rows = list(csv.DictReader(file))
        assert len({row["map"].lower() for row in rows}) == 6
        assert len([path for path in (scans / "maps").rglob("*.*") if path.suffix in (".png", ".gz")]) == 12
    assert list(rows[0])[:6] == ["path", "map", "patient", "label", "pixels", "share"]
    assert (scans / "maps/classes.csv").read_text() == "value,label\n0,unclassified\n1,coarse\n2,fine\n"
    totals = [row for row in csv.DictReader(out.splitlines()) if row["patient"] == "P1"]
    assert sum(int(row["pixels"]) for row in totals) == 2 * volume()[0].size


def test_no_source_is_replaced_by_its_map(model, tmp_path):
    Image.fromarray(scene()[0]).save(tmp_path / "a.png")
    with pytest.raises(lmep.LmepError, match="is an input"):
        lmep.segment(model, tmp_path, tmp_path, force=True, jobs=1)
    assert np.array_equal(Image.open(tmp_path / "a.png"), scene()[0])


def test_shares_are_of_what_is_within(model, tmp_path):
    mask = np.zeros((96, 128), np.uint8)
    mask[:48] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    Image.fromarray(scene()[0]).save(tmp_path / "a.png")
    coarse, fine = run(model, tmp_path, tmp_path, within=tmp_path / "mask.png").areas
    assert coarse["pixels"] + fine["pixels"] == 48 * 128
    assert coarse["share"] == pytest.approx(0.4, abs=0.06)


def filled(features, label, shape):
    inside = np.zeros(shape, bool)
    for feature in features:
        if feature["properties"]["classification"]["name"] == label:
            for ring in feature["geometry"]["coordinates"]:
                assert ring[0] == ring[-1]
                inside ^= polygon2mask(shape, np.array(ring)[:, ::-1] - 0.5)
    return inside


def test_polygons_hold_just_the_pixels_of_their_class():
    labels = np.random.default_rng(0).choice(3, (24, 30), p=(0.1, 0.7, 0.2)).astype(np.uint8)
    features = json.loads(annotations(labels, ["a", "b"], 1, labels.shape))["features"]
    assert np.array_equal(
        filled(features, "a", labels.shape) + 2 * filled(features, "b", labels.shape), labels
    )


def test_a_slide_is_mapped_in_blocks_without_its_glass(shared, tmp_path):
    kinds = ["stroma", "tumor"] * 10
    model = lmep.train([made.tissue(shared, kind, 9 + n, 128) for n, kind in enumerate(kinds)], kinds)
    plan = ["...TTSS..........", "...TTSS.......TT."]
    made.svs(tmp_path / "case.svs", made.mosaic(shared, plan))
    stroma, tumour = run(model, tmp_path / "case.svs", tmp_path).areas
    labels = np.asarray(Image.open(tmp_path / "maps/case.png"))
    truth = np.kron([[".ST".index(kind) for kind in row] for row in plan], np.ones((128, 128)))
    assert np.mean((labels > 0) == (truth > 0)) > 0.99
    assert np.mean((labels == truth)[truth > 0]) > 0.8
    assert np.array_equal(model.segment(tmp_path / "case.svs"), labels)
    assert stroma["area_mm2"] + tumour["area_mm2"] == pytest.approx(10 * 0.128**2, rel=0.05)
    features = json.loads((tmp_path / "maps/case.geojson").read_text())["features"]
    assert np.mean(filled(features, "tumor", (512, 4352))[1::2, 1::2] == (labels == 2)) > 0.995
    assert not (np.asarray(Image.open(tmp_path / "maps/case.overlay.png")) == made.SECRET).all(axis=2).any()


def test_a_damaged_tile_of_a_slide_is_left_out_and_counted(shared, tmp_path):
    kinds = ["stroma", "tumor"] * 4
    model = lmep.train([made.tissue(shared, kind, n, 128) for n, kind in enumerate(kinds)], kinds)
    path = made.svs(tmp_path / "case.svs", made.mosaic(shared, ["TTS", "TTS"]))
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[0].dataoffsets[1])
        file.write(bytes(1000))
    (skipped,) = run(model, path, tmp_path).skipped
    assert "1 damaged" in skipped.reason
    classified = np.asarray(Image.open(tmp_path / "maps/case.png")) > 0
    assert not classified[:256, 256:512].any()
    assert classified.mean() == pytest.approx(5 / 6, abs=0.02)


def test_a_cluster_gives_the_same_maps(model, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(mapping, "PIECE_PIXELS", 96 * 128)
    sitk.WriteImage(placed(volume()[0]), tmp_path / "a.nii.gz")
    here, steps = run(model, tmp_path / "a.nii.gz", tmp_path).areas, []
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **local) as cluster:
        options = {"scheduler": cluster.scheduler_address, "progress": lambda *step: steps.append(step)}
        assert run(model, tmp_path / "a.nii.gz", tmp_path, jobs=None, **options).areas == here
    assert steps[-1] == (3, 3)


def test_within_may_be_an_array(model, tmp_path):
    image, classes = scene()
    Image.fromarray(image).save(tmp_path / "a.png")
    found = lmep.segment(model, tmp_path / "a.png", tmp_path / "out", within=classes == 1, jobs=1)
    assert sum(row["pixels"] for row in found.areas) == (classes == 1).sum()


def test_the_table_of_masks_measures_every_map_as_lesions(model, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    Image.fromarray(scene()[0]).save(scans / "a.png")
    Image.fromarray(grain("fine", (64, 64), np.random.default_rng(0))).save(scans / "one-class.png")
    sitk.WriteImage(placed(volume()[0]), scans / "a.nii.gz")
    for folder, uid in ("alone", "1.2.3"), ("two", "1.2.4"), ("two", "1.2.5"):
        write_series(scans / folder, placed(volume()[0]), range(3), uid)
    areas = lmep.segment(model, scans, tmp_path / "maps", jobs=1).areas
    found = lmep.features(scans, labels=tmp_path / "maps/masks.csv", lesions=True, jobs=1)
    assert sorted((item.mask, item.label, item.measures["voxels"]) for item in found.items) == sorted(
        (f"{tmp_path}/maps/{row['map']}", row["label"], row["pixels"]) for row in areas if row["pixels"]
    )
    assert (len(found), found.skipped) == (11, ())


def test_a_model_that_fits_nothing_says_so_before_a_damaged_file(model, tmp_path):
    Image.fromarray(np.dstack([scene(seed=seed)[0] for seed in range(3)])).save(tmp_path / "colour.png")
    (tmp_path / "a-cut.png").write_bytes((tmp_path / "colour.png").read_bytes()[:20])
    with pytest.raises(lmep.LmepError, match=r"colour\.png"):
        lmep.segment(model, tmp_path, tmp_path / "maps", jobs=1)


def test_a_model_of_patches_labels_the_tiles_of_a_large_image(model):
    image = np.hstack([grain(kind, (96, 96), np.random.default_rng(0)) for kind in ("coarse", "fine")])
    with pytest.raises(lmep.LmepError, match="tile=32"):
        model.predict([image], jobs=1)
    found = model.predict([image], tile=32, jobs=1)
    assert [each.label for each in found] == (["coarse"] * 3 + ["fine"] * 3) * 3


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_later_runs_add_to_a_folder_that_can_move(model, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for seed, name in enumerate("abc"):
        (old / name).mkdir(parents=True)
        Image.fromarray(scene(seed=seed)[0]).save(old / name / "scan.png")
        run(model, old / name, old)
    sitk.WriteImage(placed(volume()[0]), old / "v.nii.gz")
    run(model, old / "v.nii.gz", old)
    old.rename(new)
    (new / "maps/scan-3.png").unlink()
    assert {row["map"] for row in run(model, new / "b/scan.png", new).areas} == {"scan-2.png"}
    areas = table(new / "maps/areas.csv")
    assert [(row["map"], bool(row["volume_ml"])) for row in areas[::2]] == [
        ("scan.png", False), ("v.nii.gz", True), ("scan-2.png", False),
    ]  # fmt: skip
    assert [row["path"] for row in table(new / "maps/masks.csv")[::2]] == [
        "../a/scan.png", "../v.nii.gz", "../b/scan.png",
    ]  # fmt: skip
    found = lmep.features(new, labels=new / "maps/masks.csv", lesions=True, jobs=1).items
    assert sorted(item.measures["voxels"] for item in found) == sorted(int(row["pixels"]) for row in areas)


def test_maps_of_other_classes_are_not_mixed(model, patches, tmp_path):
    other = lmep.train(patches[0], [kind.upper() + "R" for kind in patches[1]])
    for name in "ab":
        Image.fromarray(scene()[0]).save(tmp_path / f"{name}.png")
    run(model, tmp_path / "a.png", tmp_path)
    with pytest.raises(lmep.LmepError, match="1 map of other classes"):
        run(other, tmp_path / "b.png", tmp_path, force=True)
    assert not (tmp_path / "maps/b.png").exists()
    run(other, tmp_path / "a.png", tmp_path)
    assert [row["label"] for row in table(tmp_path / "maps/areas.csv")] == ["COARSER", "FINER"]


def test_a_run_that_fails_leaves_no_folder(model, tmp_path):
    Image.fromarray(scene()[0]).save(tmp_path / "a.png")
    with pytest.raises(lmep.LmepError, match="Hounsfield"):
        run(model, tmp_path / "a.png", tmp_path / "deep", within="lungs")
    assert not (tmp_path / "deep").exists()


def test_a_later_run_replaces_no_map_of_other_images(model, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for uid in "1.2.3", "1.2.4":
        write_series(tmp_path / uid, placed(volume()[0]), range(3), uid)
        for file in (tmp_path / uid).iterdir():
            file.rename(flat / f"{uid[-1]}-{file.name}")
    for skip in "3-*", "4-*":
        lmep.segment(model, flat, tmp_path / "maps", skip=skip, jobs=1)
    lmep.segment(model, min(flat.iterdir()), tmp_path / "maps", jobs=1)
    pixels = Counter()
    for row in table(tmp_path / "maps/areas.csv"):
        pixels[row["map"]] += int(row["pixels"])
    assert sorted(pixels.values()) == [volume()[0][0].size * slices for slices in (1, 3, 3)]
