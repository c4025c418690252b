"""Lesions through every command."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import lmep
from lmep.errors import LmepError
from lmep.reading.lesions.measures import MEASURES
from tests.lesions.phantoms import cases, phantom, series, volume

VALUES, LABELS = phantom()


def table(path, header, *rows):
    path.write_text("\n".join([header, *rows]))
    return path


def held(index):
    return sorted((item.mask.rpartition("/")[2], item.segment, item.label) for item in index.items())


@pytest.fixture
def index(tmp_path):
    with lmep.Index(tmp_path / "index", lesions=True) as opened:
        yield opened


@pytest.fixture
def scan(tmp_path):
    """A DICOM series and its mask, in one case's folder."""
    return series(tmp_path / "case/ct", VALUES), volume(tmp_path / "case/ct_mask.nii.gz", LABELS)


def test_features_pairs_masks_and_names_what_it_cannot(cli, tmp_path):
    cases(tmp_path / "set", 2)
    volume(tmp_path / "set/masks/stray.nii.gz", LABELS)
    volume(tmp_path / "set/images/bare.nii.gz", VALUES)
    err = cli("features", "set", "--lesions", "-o", "a.csv").err
    assert "stray.nii.gz" in err
    assert "bare.nii.gz" in err
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["path"][-8], row["frame"], row["segment"]) for row in rows] == [
        (case, *lesion) for case in "01" for lesion in (("5", "1"), ("7", "2"))
    ]
    assert float(rows[0]["mean"]) == pytest.approx(VALUES[LABELS == 1].mean())
    cli("features", "set", "--lesions", "--segment", "2", "-o", "a.npz")
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["features"].shape == (2, len(saved["columns"]))
        assert saved["voxels"].tolist() == [(LABELS == 2).sum()] * 2


def test_pictures_have_no_millimetres_in_any_format(tmp_path):
    for name, pixels in ("a", VALUES[5] // 8 + 128), ("a_mask", 255 * (LABELS[5] == 1)):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}.png")
    found = lmep.features(tmp_path, lesions=True)
    assert found.to_pandas()["area_mm2"].isna().all()
    for suffix in "npz", "parquet", "csv":
        found.save(tmp_path / f"out.{suffix}")
    assert next(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))["volume_mm3"] == ""


def test_the_same_command_can_run_twice(cli, tmp_path):
    cases(tmp_path / "set", 1)
    for descriptor in "lesion+lbp-top", "lesion", "lesion":
        assert not cli("features", "set", "--lesions", "--descriptor", descriptor, "-o", "a.csv").status


def test_a_series_is_one_scan_however_it_is_named(scan, tmp_path):
    folder, mask = scan
    series(folder, phantom(1)[0][:, :40], name="other")
    listed = table(tmp_path / "t.csv", "path,mask,label", f"{folder}/a03.dcm,{mask},x")
    slices = sorted(folder.glob("a*"))
    expected = lmep.features(slices, lesions=True, mask=mask)
    assert [item.path[-7:] for item in expected.items] == ["a07.dcm", "a05.dcm"]
    for found in (
        lmep.features(slices[3], lesions=True, mask=mask),
        lmep.features(folder, lesions=True, labels=listed),
    ):
        assert_array_equal(found.vectors, expected.vectors)
    lesion = expected.items[0].lesion()
    assert_array_equal([lesion.view(number).mask for number in range(lesion.scan.depth)], LABELS == 1)


def test_a_table_labels_each_segment_and_an_export_is_such_a_table(tmp_path):
    cases(tmp_path, 1)
    rows = "images/case0.nii.gz,,rest", "images/case0.nii.gz,2,small"
    found = lmep.features(
        tmp_path, lesions=True, labels=table(tmp_path / "t.csv", "path,segment,label", *rows)
    )
    assert [item.label for item in found.items] == ["rest", "small"]
    again = lmep.features(
        tmp_path, lesions=True, labels=found.to_pandas()[["path", "frame", "mask", "segment", "label"]]
    )
    assert [item.label for item in again.items] == ["rest", "small"]
    assert_array_equal(again.vectors, found.vectors)


def test_a_segment_without_lesions_masks_each_frame(tmp_path):
    cases(tmp_path, 1)
    image, mask = tmp_path / "images/case0.nii.gz", tmp_path / "masks/case0.nii.gz"
    found = lmep.features(image, "lbp", mask=mask, segment=2)
    assert [(item.frame, item.segment) for item in found.items] == [(6, "2"), (7, "2"), (8, "2")]
    assert_array_equal(found.vectors[1], lmep.describe(VALUES[7], "lbp", LABELS[7], segment=2))
    with pytest.raises(LmepError, match="no segment '9': it has 1, 2"):
        lmep.features(image, mask=mask, segment=9, lesions=True)


@pytest.mark.parametrize("kind", [("--lesions",), ("--descriptor", "lbp")])
def test_a_mask_on_another_grid_is_noted(cli, tmp_path, kind):
    volume(tmp_path / "a.nii.gz", VALUES)
    volume(tmp_path / "coarse.nii", LABELS[:, ::2, ::2] * (LABELS[:, ::2, ::2] == 1), (2.0, 1.6, 1.6))
    assert "was resampled" in cli("features", "a.nii.gz", "--mask", "coarse.nii", *kind, "-o", "a.csv").err
    cli("index", cases(tmp_path / "set", 1), *kind)
    assert "was resampled" in cli("search", "a.nii.gz", "--mask", "coarse.nii").err


def test_volumes_in_memory(tmp_path):
    found = lmep.features([lmep.Example(VALUES, mask=LABELS)], lesions=True, labels=["x"])
    assert [(item.frame, item.segment, item.label) for item in found.items] == [(5, "1", "x"), (7, "2", "x")]
    assert_array_equal(found.view(1).mask, LABELS[7] == 2)
    path = volume(tmp_path / "a.nii", VALUES)
    assert_array_equal(
        lmep.features(lmep.Example(path, mask=LABELS), lesions=True).view(1).mask, LABELS[7] == 2
    )


def test_an_index_follows_its_slices_and_masks(index, scan):
    folder, mask = scan
    assert (index.add(folder.parent).frames, index.add(folder.parent).frames) == (2, 0)
    kept, fresh = index.collection(), lmep.features(folder.parent, lesions=True)
    assert kept.to_arrow().sort_by("segment") == fresh.to_arrow()
    assert set(MEASURES) == set(index.items()[0].measures)

    brighter = VALUES.copy()
    brighter[3] += 500
    shutil.copy(series(folder.parent.parent / "new", brighter) / "a09.dcm", folder)
    assert index.add(folder.parent).changed == 1
    assert index.items()[0].measures["mean"] == pytest.approx(brighter[LABELS == 1].mean())

    (folder / "a05.dcm").rename(folder / "a00.dcm")  # now the series' first file
    index.add(folder.parent)
    assert [item.path[-7:] for item in index.items()] == ["a07.dcm", "a00.dcm"]

    volume(mask, LABELS * (LABELS == 1))
    index.add(folder.parent)
    index.add(folder)  # the mask lies outside this run, and is not gone
    assert held(index) == [("ct_mask.nii.gz", "1", None)]
    mask.unlink()
    index.add(folder.parent)
    assert not index.items()


def test_a_lesion_whose_mask_has_changed_is_not_shown(index, scan):
    index.add(scan[0].parent)
    volume(scan[1], LABELS[::-1] * (LABELS > 0))
    with pytest.raises(LmepError, match="changed"):
        index.items()[0].lesion()


def test_new_labels_need_no_reading_and_outlast_a_run_without_them(index, tmp_path):
    folder = cases(tmp_path / "set", 1)
    for small in "tiny", "small":
        rows = "set/images/case0.nii.gz,1,large", f"set/images/case0.nii.gz,2,{small}"
        report = index.add(folder, labels=table(tmp_path / "t.csv", "path,segment,label", *rows))
    assert (report.frames, report.relabelled, report.unlisted) == (0, 1, 0)
    index.add(folder)
    assert held(index) == [("case0.nii.gz", "1", "large"), ("case0.nii.gz", "2", "small")]


def test_search_by_mask_box_or_folder(cli, tmp_path, scan):
    cases(tmp_path / "set")
    cli("index", "set", "--lesions")
    folder, mask = scan

    def hits(*query):
        return cli("search", *query, "-k", "3", "--format", "json", "--sheet", "s.png").json

    by_mask = hits(folder, "--mask", mask, "--segment", "2", "--exclude", "none")
    assert [hit["segment"] for hit in by_mask] == ["2"] * 3
    assert by_mask[0]["distance"] < 0.01
    sheet = np.asarray(Image.open(tmp_path / "s.png"))
    for left, colour in (14, (255, 200, 87)), (266, (86, 212, 193)):
        outline = (sheet[14:180, left : left + 166] == colour).all(axis=2)
        assert outline.any(axis=0).sum() > 70  # 9 pixels of 64 would be 31
    assert [hit["segment"] for hit in hits(folder, "--frame", "5", "--region", "9,13,23,22")][:2] == ["1"] * 2
    drawn = (np.asarray(Image.open(tmp_path / "s.png"))[14:180, 14:238] == (255, 200, 87)).all(axis=2)
    assert np.count_nonzero(np.diff(drawn[112])) == 8  # the box and the outline in it, on either side
    assert [hit["segment"] for hit in hits("set/images/case1.nii.gz", "--segment", "1")][:2] == ["1"] * 2
    assert "--segment, of 1, 2" in cli("search", folder, "--mask", mask).err
    assert "--mask" in cli("search", folder).err


def test_a_folder_of_one_series_is_a_query_of_frames_too(tmp_path, scan):
    with lmep.Index(tmp_path / "frames", "lbp") as index:
        index.add(cases(tmp_path / "set", 1))
        hit = index.search(scan[0], exclude="none")[0]
        assert (hit.frame, hit.distance) == (6, 0)
        with pytest.raises(LmepError, match="built with frames, not lesions"):
            lmep.Index(index.folder, lesions=True)


def test_a_model_remembers_that_it_takes_lesions(cli, tmp_path, scan):
    cases(tmp_path / "set", 5)
    rows = [
        f"set/images/case{n}.nii.gz,{value},{name}"
        for n in range(5)
        for value, name in ((1, "big"), (2, "wee"))
    ]
    table(tmp_path / "t.csv", "path,segment,label", *rows)
    assert "10 lesions" in cli("evaluate", "set", "--labels", "t.csv", "--lesions").err
    cli("train", "set", "--labels", "t.csv", "--lesions", "-o", "m.model")
    found = cli("predict", "m.model", "case", "--format", "json").json
    assert [(each["segment"], each["label"]) for each in found] == [("1", "big"), ("2", "wee")]
    one = lmep.Model.load(tmp_path / "m.model").classify(*scan, segment=2)
    assert one.scores == pytest.approx(found[1]["scores"])


def test_the_sarcoma_is_the_same_as_dicom_and_as_nifti(shared):
    found = lmep.features(shared / "data/segmentations", lesions=True).take(slice(-6, None))
    assert [item.segment for item in found.items] == ["GTV_Mass_CT", "GTV_Mass_MR_T1", "GTV_Mass_PET", *"111"]
    assert_allclose(found.vectors[:3], found.vectors[3:], atol=1e-3)
    for dicom, nifti in zip(found.items[:3], found.items[3:], strict=True):
        assert dicom.measures == pytest.approx(nifti.measures, rel=1e-3)


def test_any_slice_of_a_copied_scan_leaves_out_its_patient(index, tmp_path):
    index.add(cases(tmp_path / "cases", 2), jobs=1)
    copy = shutil.copy(tmp_path / "cases/images/case0.nii.gz", tmp_path / "renamed.nii.gz")
    hits = index.search(copy, mask=np.roll(LABELS == 2, 2, axis=0))
    assert {hit.path.rpartition("/")[2] for hit in hits} == {"case1.nii.gz"}


def test_arrays_as_masks_and_an_offset_give_the_same_measures():
    plain, offset = (
        lmep.features(values, "inth", mask=LABELS, lesions=True, jobs=1)
        for values in (VALUES, (VALUES.astype(int) + 32768).astype(np.uint16))
    )
    means = [VALUES[value == LABELS].mean() for value in (1, 2)]
    assert_allclose([[item.measures["mean"] for item in each.items] for each in (plain, offset)], [means] * 2)
    assert_array_equal(plain.vectors, offset.vectors)


def test_a_model_of_ct_with_no_headers_says_that_it_has_not_seen_mr(caplog):
    scans = [lmep.Example(VALUES, mask=value == LABELS) for value in (1, 2)]
    model = lmep.train(scans, ["a", "b"], lesions=True, jobs=1)
    model = replace(model, recipe=replace(model.recipe, scale="hounsfield"))
    model.predict([lmep.Example(lmep.Frame(pixels=VALUES[5], modality="MR"), mask=LABELS[5] == 1)], jobs=1)
    assert "trained on 'CT', and has never seen 'MR'" in caplog.text


def test_a_table_with_no_labels_is_refused_before_anything_is_read(tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    with pytest.raises(LmepError, match=r"no labelled image.*, from diagnosis"):
        lmep.evaluate(tmp_path, table(tmp_path / "t.csv", "path,group,Diagnosis", "a.png,1,ill"))


def test_a_map_in_another_unit_is_no_ct_in_memory_either():
    frame = lmep.Frame(pixels=VALUES[5], modality="CT", unit="Z_EFF")
    lesion = lmep.reading.resolve_lesion(lmep.Part(frame, mask=LABELS[5] == 1))
    assert lesion.view().frame.unit == "Z_EFF"
