"""Lesions whose scan or mask is not what it should be."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage

import lmep
from lmep.reading import Part, resolve_lesion
from tests.lesions.phantoms import phantom, series, volume
from tests.scans import dicom

VALUES, LABELS = phantom()


def test_a_gap_is_named_for_the_lesions_that_it_touches(tmp_path):
    folder, mask = series(tmp_path / "ct", VALUES), volume(tmp_path / "mask.nii.gz", LABELS)
    whole = resolve_lesion(Part(folder, mask=mask, segment="1"))
    assert not whole.warnings
    (folder / "a08.dcm").unlink()
    large, small = (resolve_lesion(Part(folder, mask=mask, segment=value)) for value in "12")
    assert ["4 mm between a07.dcm and a09.dcm" in each for each in large.warnings] == [True]
    assert large.volume == pytest.approx(whole.volume, 0.03)
    assert not small.warnings


def test_a_damaged_file_is_named_and_not_blamed_for_a_gap(tmp_path, caplog):
    folder, mask = series(tmp_path / "ct", VALUES), volume(tmp_path / "mask.nii.gz", LABELS)
    (folder / "a08.dcm").unlink()
    (folder / "a01.dcm").write_bytes((folder / "a01.dcm").read_bytes()[:-500])
    assert len(lmep.features(folder, mask=mask, lesions=True, jobs=1)) == 2
    (gap,) = {each for each in caplog.messages if "missing" in each}
    assert "a01" not in gap
    assert "a01.dcm: truncated" in caplog.text


@pytest.mark.parametrize(
    ("heights", "depth", "gaps"), [([0, 1, 2, 3, 6, 9, 12, 15], 17, 0), ([0, 1, 2, 3, 7], 8, 1)]
)
def test_thicker_slices_are_no_gap_and_a_gap_does_not_lengthen_the_scan(tmp_path, heights, depth, gaps):
    place = {"PixelSpacing": [1, 1], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    for height in heights:
        dicom(tmp_path / f"{height}.dcm", height, z=float(height), **place)
    lesion = resolve_lesion(Part(tmp_path, mask=np.ones((len(heights), 40, 40), bool)))
    assert (lesion.volume, len(lesion.warnings)) == (pytest.approx(depth * 1600), gaps)


@pytest.mark.parametrize(
    ("shift", "share"), [((0, 0, 0), 0), ((-16, 0, 0), 50), ((0, 25.6, 0), 25), ((0, 0, -12), 75)]
)
@pytest.mark.parametrize("orientation", ["LPS", "SRA"])
def test_the_share_of_a_lesion_outside_its_scan_is_told(tmp_path, shift, share, orientation):
    labels = np.zeros_like(LABELS)
    labels[3:7, 18:26, 16:24] = 1
    mask = sitk.ReadImage(volume(tmp_path / "mask.nii.gz", labels, orientation=orientation))
    mask.SetOrigin(np.add(mask.GetOrigin(), shift))
    sitk.WriteImage(mask, tmp_path / "mask.nii.gz")
    lesion = resolve_lesion(Part(volume(tmp_path / "ct.nii.gz", VALUES), mask=tmp_path / "mask.nii.gz"))
    assert lesion.areas.sum() == labels.sum() * (100 - share) / 100
    told = [each.partition(" lies")[0] for each in lesion.warnings]
    assert told == [f"{share}% of {tmp_path}/mask.nii.gz"] * bool(share)


def test_so_is_that_of_a_polygon_outside_its_picture(tmp_path, caplog):
    Image.fromarray(VALUES[5].astype(np.uint8)).save(tmp_path / "a.png")
    ring = [[54, 10], [94, 10], [94, 30], [54, 30], [54, 10]]
    (tmp_path / "a.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    lmep.features(tmp_path / "a.png", mask=tmp_path / "a.json", lesions=True, jobs=1)
    assert f"75% of segment 1 of {tmp_path}/a.json lies outside" in caplog.text


def test_an_image_is_refused_as_a_mask(tmp_path):
    scan, mask = volume(tmp_path / "ct.nii.gz", VALUES), volume(tmp_path / "outline.nii.gz", LABELS)
    Image.fromarray(np.uint8((VALUES[5] + 1000).clip(0, 1275) // 5)).save(picture := tmp_path / "ct.png")
    Image.fromarray(LABELS[5]).save(outline := tmp_path / "outline.png")
    for image, given in (mask, scan), (volume(tmp_path / "b.nii", VALUES), scan), (outline, picture):
        with pytest.raises(lmep.LmepError, match=f"{given.name}: it looks like an image"):
            lmep.features(image, mask=given, lesions=True, jobs=1)
        with pytest.raises(lmep.LmepError, match="swapped"):
            lmep.describe(image, mask=given, lesions=True)
    assert len(lmep.features(outline, mask=picture, jobs=1)) == 1  # as a plain mask, all but zero is inside


def test_busy_labels_and_probabilities_are_not(tmp_path):
    rng = np.random.default_rng(0)
    fields = ndimage.gaussian_filter(rng.normal(size=(400, 96, 96)), (0, 2, 2))
    chance = 1 / (1 + np.exp(-20 * fields[0] + rng.normal(0, 0.3, (96, 96))))
    masks = {
        "atlas.png": np.uint16(fields.argmax(axis=0) * 7),
        "three.jpg": np.uint8(fields[:3].argmax(axis=0) * 127),
        "chance.tif": np.float32(chance),
        "chance8.png": np.uint8(chance * 255),
        "chance16.png": np.uint16(chance * 65535),
    }
    image = rng.normal(size=(96, 96))
    for name, values in masks.items():
        Image.fromarray(values).save(tmp_path / name)
        assert resolve_lesion(Part(image, mask=tmp_path / name), union=True).areas.sum() > 1000
