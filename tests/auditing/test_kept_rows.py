"""An audit's table keeps every row of its input."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import lmep
from tests.scans import pages, png, texture


@pytest.fixture
def scans(tmp_path):
    """q/1 is a copy of p/0, and q/2 cannot be read."""
    for seed, name in enumerate(("p/0", "r/3")):
        png(tmp_path / f"scans/{name}.png", seed)
    (tmp_path / "scans/q").mkdir()
    shutil.copy(tmp_path / "scans/p/0.png", tmp_path / "scans/q/1.png")
    (tmp_path / "scans/q/2.png").write_bytes((tmp_path / "scans/p/0.png").read_bytes()[:200])
    return tmp_path / "scans"


def audited(folder, source, *lines, **options):
    if lines:
        (folder / "table.csv").write_text("\n".join(lines))
        options["labels"] = folder / "table.csv"
    found = lmep.audit(source, jobs=1, **options)
    found.write_groups(folder / "out.csv")
    return found, [",".join(row) for row in csv.reader((folder / "out.csv").read_text().splitlines())]


KEPT = ["scans/p/0.png,a,p,1", "scans/q/1.png,b,p,1", "scans/q/2.png,b,p,", "scans/r/3.png,a,r,"]


@pytest.mark.parametrize("described", [False, True])
def test_skipped_and_missing_rows_stay_and_join_their_patient(tmp_path, scans, described):
    rows = ["scans/p/0.png,a,p", "scans/q/1.png,b,q", "scans/q/2.png,b,q", "scans/r/3.png,a,r", "z.png,b,z"]
    source = lmep.features(scans, jobs=1) if described else scans
    found, written = audited(tmp_path, source, "path,label,group", *rows)
    assert written == ["path,label,group,copy_set", *KEPT, "z.png,b,z,"]
    found.write_report(tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text("utf-8")
    assert ("1 missing path" in page, "/z.png" in page) == (True, True)


def test_rows_of_folders_and_of_patients(tmp_path, scans):
    rows = ["scans/p,a,p", "scans/q,b,q", "scans/r,a,r"]
    assert audited(tmp_path, scans, "path,label,group", *rows)[1][1:] == KEPT
    written = audited(tmp_path, scans, "group,label", "p,a", "q,b", "r,a", "z,b")[1]
    assert written[1:] == [*KEPT, "z,b,z,"]


def test_with_no_table_a_file_that_failed_has_its_folder_as_label(tmp_path, scans):
    assert "scans/q/2.png,q,," in audited(tmp_path, scans)[1]


def test_a_row_is_not_narrowed_to_the_frame_that_could_be_described(tmp_path):
    pages(tmp_path / "a.tif", [0, 1, 2])
    masks = [np.zeros((40, 40), np.uint8) for _ in range(3)]
    masks[0][9:11, 9:11] = masks[1][5:35, 5:35] = masks[2][9:12, 9:12] = 255
    first, *others = map(Image.fromarray, masks)
    first.save(tmp_path / "m.tif", save_all=True, append_images=others)
    found, written = audited(tmp_path, tmp_path / "a.tif", "path,label,group,mask", "a.tif,x,p,m.tif")
    assert written == ["path,label,group,copy_set,mask", "a.tif,x,p,,m.tif"]
    assert "1 file that gave an error" in found.notes[0].text


def test_the_rows_of_arrays_stay_in_step(tmp_path):
    images = [texture(0), texture(1)[:3, :3], texture(2)]
    written = audited(tmp_path, images, labels=["a", "b", "c"])[1]
    assert [row[0] for row in written[1:]] == ["a", "b", "c"]
