"""What a table said of a file follows it to a new place."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lmep import Index
from lmep.index import label_listing, moves, teachers
from tests.scans import dicom, pages, png

SAID = [(f"{n}.png", "ab"[n % 2], f"P{n // 2}", {"group": f"P{n // 2}", "split": "test"}) for n in range(4)]


def said(index):
    items = sorted(index.items(), key=lambda item: item.path)
    return [(item.path.rpartition("/")[2], item.label, item.patient, item.columns) for item in items]


def add(index, scans, *rows, header="path,label,group"):
    (table := scans.parent / "table.csv").write_text("\n".join([header, *rows]))
    return index.add(scans, labels=table, jobs=1)


def outline(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.pad(np.full((24, 24), 255, np.uint8), 8)).save(path)


@pytest.fixture
def labelled(index, scans):
    for n in range(4):
        png(scans / "old" / f"{n}.png", n)
    rows = (f"scans/old/{name},{label},{group},test" for name, label, group, _ in SAID)
    add(index, scans, *rows, header="path,label,group,split")
    return index


def test_a_renamed_subfolder_keeps_labels_and_patients(labelled, scans, caplog):
    (scans / "old").rename(scans / "new")
    report = labelled.add(scans, jobs=1)
    assert (report.added, report.removed, report.frames, said(labelled)) == (4, 4, 4, SAID)
    assert {hit.patient for hit in labelled.search(scans / "new/0.png")} == {"P1"}
    assert labelled.add(scans, jobs=1).unchanged == 4
    assert not caplog.text


@pytest.mark.parametrize("copied", [False, True])
def test_index_the_new_place_and_remove_the_old(labelled, scans, caplog, copied):
    labelled.set_label(labelled.items()[0], "mine")
    shutil.copytree(scans, new := scans.with_name("there"))
    if not copied:
        shutil.rmtree(scans)
    labelled.add(new, jobs=1)
    assert labelled.totals()["patients"] == (6 if copied else 2)
    shutil.rmtree(scans, ignore_errors=True)
    assert labelled.remove(scans) == 4
    assert said(labelled) == [("0.png", "mine", *SAID[0][2:]), *SAID[1:]]
    labelled.set_label(labelled.items()[0], None)
    assert said(labelled) == SAID
    assert "Dropped" not in caplog.text


def test_a_run_that_is_stopped_loses_nothing(labelled, scans, monkeypatch):
    (scans / "old").rename(scans / "new")
    with monkeypatch.context() as patch:
        patch.setattr("lmep.index.writer.COMMIT_SECONDS", 0)
        patch.setattr(moves.Moves, "settle", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            labelled.add(scans, jobs=1)
    assert labelled.add(scans, jobs=1).unchanged == 4
    assert said(labelled) == SAID


def test_a_new_table_goes_first(labelled, scans, caplog):
    (scans / "old").rename(scans / "new")
    add(labelled, scans, "scans/new,c,Q")
    assert {row[1:3] for row in said(labelled)} == {("c", "Q")}
    assert not caplog.text


def test_copies_go_by_their_names_and_the_rest_is_counted(index, scans, caplog):
    for name, seed in zip("abcde", (0, 0, 1, 1, 2), strict=True):
        png(scans / "old" / f"{name}.png", seed)
    add(index, scans, *(f"scans/old/{name}.png,{name},{name}" for name in "abcde"))
    new = (scans / "old").rename(scans / "new")
    (new / "c.png").rename(new / "x.png")
    (new / "d.png").rename(new / "y.png")
    (new / "e.png").unlink()
    index.add(scans, jobs=1)
    assert [row[1] for row in said(index)] == ["a", "b", None, None]
    assert "Dropped the labels and groups of 3 files" in caplog.text


def test_one_frame_in_common_is_no_move(index, scans):
    pages(scans / "a.tif", [0, 1, 2])
    add(index, scans, "scans/a.tif,ill,P")
    (scans / "a.tif").unlink()
    pages(scans / "b.tif", [0, 1, 3])
    index.add(scans, jobs=1)
    assert {item.label for item in index.items()} == {None}


def test_a_moved_instance_is_no_copy_of_itself(index, scans):
    dicom(scans / "a.dcm", 0)
    add(index, scans, "scans/a.dcm,ill,Q")
    (scans / "a.dcm").rename(scans / "b.dcm")
    assert index.add(scans, jobs=1).copies == 0
    assert said(index) == [("b.dcm", "ill", "Q", {"group": "Q"})]


@pytest.mark.parametrize("lesions", [False, True])
def test_masks_follow_too(scans, lesions):
    png(scans / "old/images/a.png", 0)
    outline(scans / "old/masks/a.png")
    with Index(scans.parent / "index", lesions=lesions) as index:
        add(
            index, scans, "scans/old/images/a.png,ill,P,scans/old/masks/a.png", header="path,label,group,mask"
        )
        (scans / "old").rename(scans / "new")
        index.add(scans, jobs=1)
        (item,) = index.items({"label": "ill"})
        assert item.mask == (scans / "new/masks/a.png").as_posix()
        assert {item.patient for item in index.items()} == {"P"}
        assert index.add(scans, jobs=1).frames == 0


@pytest.mark.parametrize("source", ["", "images"])
def test_unchanged_lesions_are_described_once(scans, source):
    for n in range(2):
        png(scans / f"images/{n}.png", n)
        outline(scans / f"masks/{n}.png")
    rows = [f"scans/images/{n}.png,ill,scans/masks/{n}.png" for n in range(2)]
    (table := scans.parent / "table.csv").write_text("\n".join(["path,label,mask", *rows]))
    with Index(scans.parent / "index", lesions=True) as index:
        index.add(scans / source, labels=table, jobs=1)
        report = index.add(scans / source, jobs=1)
        assert (report.unchanged, report.frames) == (2, 0)
        shutil.copy(scans / "masks/0.png", scans / "images/0_mask.png")
        assert index.add(scans / source, jobs=1).changed == 1
        assert sorted(str(item.label) for item in index.items()) == ["None", "ill", "ill"]


def test_a_table_labels_lesions_without_reading_them(scans):
    png(scans / "images/a.png", 0)
    outline(scans / "masks/a.png")
    with Index(scans.parent / "index", lesions=True) as index:
        index.add(scans, jobs=1)
        report = add(index, scans, "scans/images/a.png,ill,scans/masks/a.png", header="path,label,mask")
        assert (report.relabelled, report.frames, index.items()[0].label) == (1, 0, "ill")


def test_masks_are_not_missing_from_the_table(index, scans):
    for name in "ab":
        png(scans / f"images/{name}.png", 0)
        outline(scans / f"masks/{name}.png")
    assert add(index, scans, "scans/images/a.png,ill,P").unlisted == 1


def test_a_move_changes_no_fingerprint(labelled, scans):
    def fingerprints():
        return labelled._reader.read(label_listing.fingerprints)

    labelled.set_label(labelled.items()[0], "spot", region=(1, 2, 20, 10))
    before = fingerprints()
    (scans / "old").rename(scans / "new")
    labelled.add(scans, jobs=1)
    assert fingerprints() == before
    labelled.set_label(labelled.items()[0], "b")
    assert [fingerprints()[kind] == before[kind] for kind in ("items", "regions")] == [False, True]


@pytest.mark.parametrize("table", [False, True])
def test_lesions_follow_a_renamed_folder_of_masks(scans, table):
    png(scans / "images/a.png", 0)
    outline(scans / "masks/a.png")
    with Index(scans.parent / "index", lesions=True) as index:
        if table:
            add(index, scans, "scans/images/a.png,ill,scans/masks/a.png", header="path,label,mask")
        else:
            index.add(scans, jobs=1)
            index.set_label(index.items(), "ill")
        new = (scans / "masks").rename(scans / "segmentations")
        assert not [skip for skip in index.add(scans, jobs=1).skipped if skip.kind == "failed"]
        assert [(item.label, item.mask) for item in index.items()] == [("ill", (new / "a.png").as_posix())]
        assert index.add(scans, jobs=1).unchanged == 1


def test_a_stranger_with_the_same_pixels_inherits_nothing(index, scans):
    old = dicom(scans / "a/1.dcm", 0)
    add(index, scans, "scans/a,ill,Alice")
    old.unlink()
    dicom(scans / "b/1.dcm", 0, "P2", SOPInstanceUID="1.2.3")
    index.add(scans, jobs=1)
    assert said(index) == [("1.dcm", None, "P2", {})]


def test_renumbered_folders_swap_no_labels(index, scans, caplog):
    for number in 1, 2:
        png(scans / f"p{number}/a.png", number)
    add(index, scans, "scans/p1,well,Alice", "scans/p2,ill,Bob")
    (scans / "p2").rename(scans / "p3")
    (scans / "p1").rename(scans / "p2")
    index.add(scans, jobs=1)
    assert [label for _, label, *_ in said(index)] == ["well", None]
    assert "Dropped the labels and groups of 1 file" in caplog.text


def test_a_moved_image_keeps_its_own_mask(index, scans):
    png(scans / "inbox/a.png", 0)
    outline(scans / "inbox/a_mask.png")
    add(index, scans, "scans/inbox/a.png,ill,scans/inbox/a_mask.png", header="path,label,mask")
    (scans / "inbox").rename(scans / "alice")
    (scans / "inbox").mkdir()
    Image.new("L", (40, 40), 255).save(scans / "inbox/a_mask.png")
    index.add(scans, jobs=1)
    assert [item.mask for item in index.items() if item.label] == [(scans / "alice/a_mask.png").as_posix()]


def test_a_table_still_teaches_lesions_whose_masks_have_moved(scans):
    png(scans / "images/a.png", 0)
    outline(scans / "masks/a.png")
    with Index(scans.parent / "index", lesions=True) as index:
        index.add(scans, jobs=1)
        (item,) = index.items()
        recorded = teachers.record([replace(item, label="ill")], item.id)
        new = (scans / "masks").rename(scans / "segmentations")
        index.add(scans, jobs=1)
        left = index._reader.read(lambda at: list(teachers.remaining(at, recorded, outlines=False)))
    assert [(each.label, each.mask) for each in left] == [("ill", (new / "a.png").as_posix())]
