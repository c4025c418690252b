"""Every sample file, of every format, through the same checks."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pydicom
import pytest

import lmep
from lmep.errors import NotAnImage, Unreadable
from tests.reading.made import stack

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def samples(shared):
    expected = json.loads((shared / "formats/expected.json").read_text("utf-8"))["files"]
    assert len(expected) == 64
    return [(shared / "formats" / name, entry) for name, entry in expected.items()]


def check_statistics(frame, expected, entry):
    values = frame.pixels.astype(float)
    mean = extreme = 1e-3
    if entry["lossy"] or "YBR" in entry["covers"]:
        mean, extreme = 0.5, 3
    elif frame.colour is not None:
        mean = extreme = 0.5001
    if entry["inverted"]:
        values = -values + values.min() + expected["max"]
    assert list(values.shape) == expected["shape"]
    assert [values.min(), values.max()] == pytest.approx([expected["min"], expected["max"]], 1e-5, extreme)
    assert values.mean() == pytest.approx(expected["mean"], 1e-5, mean)
    if "quadrant_means" in expected:
        row, column = (side // 2 for side in values.shape)
        parts = [part for half in np.split(values, [row]) for part in np.split(half, [column], axis=1)]
        assert [part.mean() for part in parts] == pytest.approx(expected["quadrant_means"], 1e-5, mean)


def check_frames(path, entry):
    frames = lmep.read(path)
    assert len(frames) == entry["frames"]
    check_statistics(frames[0], entry, entry)
    if "last_frame" in entry:
        check_statistics(frames[-1], entry["last_frame"], entry)
    valid = frames[0].valid
    assert (0 if valid is None else (~valid).sum()) == entry.get("padding", {}).get("pixels", 0)


def check_volume(path, entry):
    frames = lmep.read(path, plane="axial")
    values = stack(frames).astype(float)
    assert (len(frames), values.size) == (entry["axial_slices"] * entry["volumes"], entry["voxels"])
    found = [np.nanmin(values), np.nanmax(values), np.nanmean(values)]
    assert found == pytest.approx([entry["min"], entry["max"], entry["mean"]], 1e-5, 1e-3)
    probe = entry["axial_probe"]
    assert np.nanmean(values[probe["index_from_inferior"]]) == pytest.approx(probe["mean"], 1e-5, 1e-3)
    assert sum((~f.valid).sum() for f in frames if f.valid is not None) == entry.get("nan_voxels", 0)
    assert sum(not frame.aside for frame in frames) == entry["axial_slices"]
    assert {frame.hounsfield for frame in frames} == {"CT" in entry["covers"]}


@pytest.mark.parametrize("number", range(64))
def test_sample_reads_as_expected(samples, number, capfd):
    path, entry = samples[number]
    if "skip" in entry:
        with pytest.raises(NotAnImage) as refusal:
            lmep.read(path)
        assert not isinstance(refusal.value, Unreadable)
        assert entry.get("companion_of", entry["skip"].removeprefix("not an image: ")) in str(refusal.value)
        return
    (check_frames if entry["kind"] == "frames" else check_volume)(path, entry)
    frames = lmep.read(path)
    frame = frames[-1]
    assert all(getattr(frame, name) == value for name, value in vars(frames.info(len(frames) - 1)).items())
    assert (frame.shape, frame.path, frame.frame) == (frame.pixels.shape, str(path), len(frames) - 1)
    assert frame.pixels.flags.carray
    assert frame.pixels.dtype.isnative
    assert frame.series
    assert frame.patient
    assert entry.get("patient_name", "CompressedSamples").encode() not in pickle.dumps(frames.info(0))
    kept = frame.pixels.copy()
    frame.pixels[:] = 0  # a frame belongs to its caller
    np.testing.assert_array_equal(frames[-1].pixels, kept)
    with pytest.raises(IndexError):
        frames[len(frames)]
    assert capfd.readouterr() == ("", "")


def test_threads_share_a_file(samples):
    for path, entry in samples:
        if entry.get("frames", entry.get("axial_slices", 0)) > 1:
            frames, alone = lmep.read(path), lmep.read(path)[:12]
            with ThreadPoolExecutor(4) as pool:
                for frame, same in zip(pool.map(frames.__getitem__, range(len(alone))), alone, strict=True):
                    np.testing.assert_array_equal(frame.pixels, same.pixels)


def small_images(samples):
    detached = (".hdr", ".nhdr", ".mhd")
    return [
        p for p, e in samples if "skip" not in e and p.suffix not in detached and p.stat().st_size < 140_000
    ]


def test_a_truncated_file_is_refused_or_loses_nothing(samples, tmp_path):
    for path in small_images(samples):
        content, whole = path.read_bytes(), list(lmep.read(path))
        for share in (0, 0.02, 0.3, 0.6, 0.95):
            (cut := tmp_path / path.name).write_bytes(content[: int(share * len(content))])
            try:
                frames = list(lmep.read(cut))
            except NotAnImage as error:
                assert isinstance(error, Unreadable) or share < 0.3, (path.name, share)  # noqa: PT017
                continue
            for frame, original in zip(frames, whole, strict=True):
                np.testing.assert_array_equal(frame.pixels, original.pixels, f"{path.name} {share}")


def test_a_damaged_header_raises_nothing_but_not_an_image(samples, tmp_path, capfd):
    chance, refused = random.Random(0), 0
    for path in small_images(samples):
        for _ in range(8):
            content = bytearray(path.read_bytes())
            for _ in range(4):
                content[chance.randrange(min(len(content), chance.choice([64, 400, 2000])))] = (
                    chance.randrange(256)
                )
            (damaged := tmp_path / path.name).write_bytes(content)
            try:
                assert lmep.read(damaged)[0].pixels.ndim == 2
            except NotAnImage:
                refused += 1
    assert refused > 50
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore")
def test_agrees_with_pydicom_on_its_own_files():
    compared = 0
    for path in sorted((Path(pydicom.__file__).parent / "data").glob("*_files/*.dcm")):
        try:
            dataset = pydicom.dcmread(path, force=True)
            expected = pydicom.pixels.pixel_array(dataset, index=0)
        except Exception:
            continue
        frame = lmep.read(path)[0]
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            expected = pydicom.pixels.apply_color_lut(expected, dataset)
        elif expected.ndim == 2:
            expected = pydicom.pixels.apply_modality_lut(expected, dataset) * dataset.get(
                "DoseGridScaling", 1
            )
        lossy = (
            dataset.file_meta.TransferSyntaxUID.is_compressed or "YBR" in dataset.PhotometricInterpretation
        )
        found = frame.pixels if frame.colour is None else frame.colour
        np.testing.assert_allclose(found, expected.astype(float), 1e-6, 2 * lossy, err_msg=path.name)
        assert frame.series_description == dataset.get("SeriesDescription", "")
        assert frame.instance == dataset.get("SOPInstanceUID", "")
        compared += 1
    assert compared > 50
