"""Pixels are never shown, searched or kept under another file's name."""

import os
import shutil
import sqlite3

import numpy as np
import pytest
from PIL import Image

import lmep
from tests.scans import contents, dicom, png, study


def replace_quietly(path, other):
    """Give `path` the bytes of `other`, and keep its time."""
    before = path.stat()
    path.write_bytes(other.read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_replaced_file_is_not_read_or_drawn_under_the_old_patient(index, scans, tmp_path):
    index.add(study(scans))
    hits = index.search(scans / "P1/ct/0.dcm", 1)
    hits.sheet(tmp_path / "before.png")
    replace_quietly(scans / hits[0].path, dicom(tmp_path / "other.dcm", 99, "P9"))
    with pytest.raises(lmep.LmepError, match="has changed"):
        index.read(hits[0])
    with pytest.raises(lmep.LmepError, match="has changed"):
        index.search(hits[0], region=(0, 0, 32, 32))
    hits.sheet(tmp_path / "after.png")
    tile = lmep.read(tmp_path / "after.png")[0].pixels[20:100, 280:480]
    assert tile.min() == tile.max()


def test_a_search_by_region_does_not_look_into_a_replaced_file(scans, tmp_path):
    query = png(tmp_path / "query.png", 50, side=96)
    for seed in range(4):
        png(scans / f"{seed}.png", seed, side=96)
    with lmep.Index(tmp_path / "index", regions=True) as index:
        index.add(scans)
        replace_quietly(scans / "2.png", query)
        assert min(hit.distance for hit in index.search(query, region=(16, 16, 48, 48))) > 0.01


@pytest.mark.parametrize("folders", [False, True])
def test_files_of_one_size_and_time_that_swap_names_are_read_again(index, scans, folders):
    paths = [scans / name / "0.tif" for name in "ab"]
    for seed, path in enumerate(paths):
        os.utime(png(path, seed), (1e9, 1e9))
    index.add(scans)
    first, second = (path.parent if folders else path for path in paths)
    for old, new in (first, scans / "c"), (second, first), (scans / "c", second):
        old.rename(new)
    assert index.add(scans).changed == 2
    for item in index.items():
        assert np.array_equal(index.vector(item), lmep.describe(item.path, "lbp"))


def test_a_copied_collection_keeps_its_items(scans, tmp_path):
    with lmep.Index(study(scans) / "index", "lbp") as index:
        index.add(scans)
        ids = [item.id for item in index.items()]
    copy = shutil.copytree(scans, tmp_path / "copy")
    with lmep.Index(copy / "index") as index:
        assert [index.add(copy).unchanged for _ in range(2)] == [18, 18]
        assert [item.id for item in index.items()] == ids
        assert all(item.path.startswith(str(copy)) for item in index.items())


def test_an_index_does_not_adopt_another_collection_with_the_same_names(scans, tmp_path):
    for seed in range(3):
        png(scans / f"{seed}.tif", seed)
        png(tmp_path / "other" / f"{seed}.tif", seed + 10)
    with lmep.Index(scans / "index", "lbp") as index:
        index.add(scans)
        before = contents(index)
    with lmep.Index(shutil.copytree(scans / "index", tmp_path / "other/index")) as index:
        assert contents(index) == before


@pytest.mark.parametrize("left", [["-wal"], ["-wal", "-shm"]])
def test_a_read_only_index_has_the_commits_in_its_log(index, scans, tmp_path, monkeypatch, left):
    index.add(study(scans))  # the open index keeps the log from being folded in, as a killed writer does
    copy = shutil.copytree(index.folder, tmp_path / "copy")
    if "-shm" not in left:
        (copy / "catalogue.sqlite-shm").unlink()
    with sqlite3.connect(f"{(copy / 'catalogue.sqlite').as_uri()}?immutable=1", uri=True) as sql:
        assert sql.execute("SELECT count(*) FROM items").fetchone() == (0,)
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    with lmep.Index(copy) as opened:
        assert contents(opened) == contents(index)


def test_no_file_of_the_index_names_a_removed_patient(index, scans):
    dicom(scans / "a.dcm", 0, "SECRET-1234")
    dicom(scans / "b.dcm", 1, "P2")
    index.add(scans)
    index.remove(scans / "a.dcm")
    assert [path for path in index.folder.rglob("*.*") if b"SECRET" in path.read_bytes()] == []


@pytest.mark.parametrize("lesions", [False, True])
def test_a_replaced_mask_is_not_drawn_beside_the_old_vector(scans, tmp_path, lesions):
    def draw(left):
        mask = np.zeros((96, 96), np.uint8)
        mask[20:60, left : left + 40] = 255
        Image.fromarray(mask).save(scans / "outline.png")
        return mask > 0

    def is_drawn(index):
        index.search(lmep.Part(query, region=(8, 8, 40, 40)), 1).sheet(tmp_path / "sheet.png")
        return bool(np.ptp(lmep.read(tmp_path / "sheet.png")[0].pixels[20:100, 280:480]))

    query, _, first = png(tmp_path / "query.png", 9, side=96), png(scans / "a.png", 0, side=96), draw(10)
    (table := scans / "table.csv").write_text("path,mask\na.png,outline.png")
    with lmep.Index(tmp_path / "index", lesions=lesions) as index:
        index.add(scans, labels=table)
        items = [*index.items(), *lmep.features(scans, labels=table, lesions=lesions).items]
        draw(10)  # saved again, as a copy is
        assert is_drawn(index)
        assert all(np.array_equal(item.view().mask, first) for item in items)
        second = draw(40)
        assert not is_drawn(index)
        for item in items:
            assert item.read().shape == (96, 96)
            for show in item.view, item.lesion:
                with pytest.raises(lmep.LmepError, match="its mask has gone or changed"):
                    show()
        index.add(scans, labels=table)
        assert is_drawn(index)
        assert np.array_equal(index.items()[0].view().mask, second)
