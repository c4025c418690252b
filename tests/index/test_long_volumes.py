"""Seek points in compressed volumes, and workers that share one file."""

import gzip
import os
import shutil
import sqlite3
import zlib
from contextlib import closing

import imagecodecs
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from isal import igzip
from numpy.testing import assert_array_equal

import lmep
from lmep.batch import Job, Task, shares
from lmep.descriptors import Recipe
from lmep.errors import Unreadable
from lmep.index import seek_rows
from lmep.reading import Filter, formats, streams
from lmep.reading.volumes import seeking
from lmep.workers import local

AFFINE = np.diag([-1, -1, 2.5, 1])


@pytest.fixture(autouse=True)
def small_volumes_count_as_long(monkeypatch, tmp_path):
    monkeypatch.setattr(seek_rows, "SPACING", 1 << 17)
    monkeypatch.setattr(shares, "SMALLEST", 1 << 16)
    monkeypatch.chdir(tmp_path)
    formats._remembered.cache_clear()


def scan(depth=96, seed=0):
    """Noisy tissue in air."""
    values = np.random.default_rng(seed).normal(0, 40, (depth, 160, 192)).astype(np.int16)
    values[:, :40] -= 950
    return values


def nifti(values, affine=AFFINE):
    return nibabel.Nifti1Image(values.T, affine).to_bytes()


def write(name, data):
    with open(name, "wb") as file:
        file.write(data)
    return name


def indexed(*names, **options):
    with lmep.Index("index", descriptor="lbp") as index:
        index.add(list(names), **options)
        return list(index.collection().items)


def windows():
    with closing(sqlite3.connect("index/catalogue.sqlite")) as sql:
        return [data for (data,) in sql.execute("SELECT data FROM seek_windows WHERE number")]


@pytest.fixture
def never_from_the_start(monkeypatch):
    def refuse(*_):
        raise AssertionError("the volume was inflated from its start")

    return lambda: monkeypatch.setattr(streams.Unpacked, "_fill", refuse)


WRITERS = {
    "zlib-1": lambda values: write("a.nii.gz", gzip.compress(nifti(values), 1)),
    "zlib-6, with a trailer": lambda values: write("a.nii.gz", gzip.compress(nifti(values), 6) + bytes(99)),
    "isal": lambda values: write("a.nii.gz", igzip.compress(nifti(values), 2)),
    "libdeflate": lambda values: write("a.nii.gz", imagecodecs.gzip_encode(nifti(values), level=1)),
    "nrrd": lambda values: nrrd.write("a.nrrd", values.T, compression_level=1) or "a.nrrd",
    "metaimage": lambda values: sitk.WriteImage(sitk.GetImageFromArray(values), "a.mha", True) or "a.mha",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_any_slice_is_read_from_a_seek_point(writer, never_from_the_start):
    name = WRITERS[writer](values := scan())
    items = indexed(name)
    assert windows()
    never_from_the_start()
    for number in [95, 0, *np.random.default_rng(0).permutation(96)[:20], 50, 51, 51, 49]:
        frame = items[number].read()
        assert_array_equal(frame.pixels, values[number])
        assert frame.hounsfield
    with lmep.Index("index") as index:
        assert index.search(shutil.copy(name, f"copy-{name}"), frame=70, exclude="none")[0].frame == 70


@pytest.mark.parametrize(
    "pack",
    [
        lambda data: gzip.compress(data[:3_000_000], 1) + gzip.compress(data[3_000_000:], 1),
        lambda data: gzip.compress(data, 0),
    ],
    ids=["two members", "stored"],
)
def test_what_points_do_not_reach_is_read_from_the_start(pack):
    items = indexed(write("a.nii.gz", pack(nifti(values := scan()))))
    for number in 90, 47, 48, 49, 3:
        assert_array_equal(items[number].read().pixels, values[number])


def test_voxels_that_look_like_blocks_give_no_false_points():
    inner = np.frombuffer(zlib.compress(scan(48).tobytes(), 1), np.uint8)
    values = inner[: len(inner) // 4096 * 4096].reshape(-1, 64, 64)
    items = indexed(write("a.nii.gz", gzip.compress(nifti(values), 0)))
    assert seeking.block_start(inner.tobytes())
    assert not windows()
    assert_array_equal(items[-1].read().pixels, values[-1])


def test_damage_after_indexing_is_noticed_in_a_query():
    data = bytearray(gzip.compress(nifti(scan()), 1))
    indexed(write("a.nii.gz", data))
    data[len(data) // 2] ^= 1
    with lmep.Index("index") as index, pytest.raises(Unreadable, match="checksum"):
        index.search(write("a.nii.gz", data), frame=48)


def test_hits_are_read_when_their_index_has_gone():
    items = indexed(write("a.nii.gz", gzip.compress(nifti(values := scan()), 1)))
    items[10].read()
    shutil.rmtree("index")
    assert_array_equal(items[80].read().pixels, values[80])


@pytest.mark.parametrize("how", ["removed", "replaced"])
def test_windows_leave_with_their_file(how):
    indexed(write("a.nii.gz", gzip.compress(nifti(scan()), 1)))
    old = windows()
    with lmep.Index("index") as index:
        if how == "removed":
            index.remove("a.nii.gz")
        else:
            index.add(write("a.nii.gz", gzip.compress(nifti(scan(4, seed=1)), 1)))
        with open("index/catalogue.sqlite", "rb") as file, open("index/catalogue.sqlite-wal", "rb") as log:
            left = file.read() + log.read()
    assert old
    assert not windows()
    assert not any(window[5000:5032] in left for window in old)


def test_a_lesion_is_paged_by_seek_points(never_from_the_start):
    os.mkdir("scans")
    write("scans/a.nii.gz", gzip.compress(nifti(values := scan()), 1))
    mask = np.zeros(values.shape, np.uint8)
    mask[70:76, 60:90, 60:90] = 1
    write("scans/a_mask.nii", nifti(mask))
    with lmep.Index("index", lesions=True) as index:
        index.add("scans")
        never_from_the_start()
        assert_array_equal(index.collection().items[0].lesion().view(75).frame.pixels, values[75])


def late_ct():
    values = scan()
    values[:8] = 0  # so that the first slices do not look like CT
    return values


LONG = {
    "nii": lambda: write("a.nii", nifti(scan(21))),
    "tiff": lambda: tifffile.imwrite("a.tif", scan(21)) or "a.tif",
    "one frame": lambda: tifffile.imwrite("a.tif", np.vstack(scan(4))) or "a.tif",
    "nii.gz": lambda: write("a.nii.gz", gzip.compress(nifti(scan()), 1)),
    "head first": lambda: write("a.nii.gz", gzip.compress(nifti(scan(), np.diag([1, 1, -2, 1])), 1)),
    "misleading start": lambda: write("a.nii.gz", gzip.compress(nifti(late_ct()), 1)),
    "nrrd": lambda: WRITERS["nrrd"](scan(21)),
}


@pytest.mark.parametrize("kind", LONG)
def test_two_workers_give_what_one_does(kind):
    name, seen = LONG[kind](), []
    with pytest.MonkeyPatch.context() as patch:  # here, so that the pool is not started anew for each size
        patch.setattr(local, "LocalWorkers", local.ThreadWorkers)
        one = lmep.features(name, "inth", jobs=1)
    two = lmep.features(name, "inth", jobs=2, progress=lambda *step: seen.append(step))
    assert list(one.items) == list(two.items)
    assert_array_equal(one.vectors, two.vectors)
    assert seen[-1] == (1, 1)


def test_shares_account_for_skipped_frames_together():
    mask = np.zeros((21, 160, 192), np.uint8)
    mask[15:18] = 1
    found = lmep.features(LONG["nii"](), "lbp", mask=write("m.nii", nifti(mask)), jobs=2)
    assert [item.frame for item in found.items] == [15, 16, 17]
    assert [skip.frames for skip in found.skipped] == [18]


def test_nothing_is_kept_of_slices_described_before_the_checksum_fails():
    data = bytearray(gzip.compress(nifti(scan()), 1))
    data[-6] ^= 1
    with lmep.Index("index", descriptor="lbp") as index:
        report = index.add(write("a.nii.gz", data), jobs=2)
        assert not index.info()["frames"]
    assert ["checksum" in skip.reason for skip in report.skipped] == [True]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("start", [-1000, None])
def test_a_long_volume_is_described_in_one_pass_with_no_scratch_file(monkeypatch, start, threads):
    values, passes = scan(), []
    values[:8] = values[:8] if start is None else start
    name = write("a.nii.gz", gzip.compress(nifti(values), 1))
    monkeypatch.setattr(streams.Unpacked, "verify", lambda *_: passes.append("again"))
    task = Task(os.path.abspath(name), size=1 << 30)
    outcome = Job((Recipe("lbp"),), Filter({}), seek_spacing=1 << 17)(task, threads)
    assert not passes
    assert [part.info.frame for part in outcome if part.hounsfield] == list(range(len(values)))
    assert_array_equal([part.vectors[0] for part in outcome], [lmep.describe(each, "lbp") for each in values])
    assert len(outcome[0].seek_table.points) > 4
