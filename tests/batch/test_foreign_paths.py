"""Label tables with the absolute paths of another machine."""

import numpy as np
import pytest
from PIL import Image

import lmep
from tests.scans import png

ROOTS = ["C:\\Users\\Ana\\Étude\\", "/no/such/home/study/", "\\\\server\\share\\study\\"]


def found(folder, root, rows, files, source=""):
    for seed, name in enumerate(files):
        png(folder / "data" / name, seed)
    lines = [root + (row.replace("/", "\\") if "\\" in root else row) for row in rows]
    (table := folder / "table.csv").write_text("\n".join(["path,label", *lines]), "utf-8")
    items = lmep.features(folder / "data" / source, "lbp", labels=table, jobs=1).items
    return {item.path.partition("/data/")[2]: item.label for item in items}


@pytest.mark.parametrize("root", ROOTS)
def test_the_longest_ending_names_the_file(tmp_path, root, caplog):
    rows = ["a/1.png,x", "b/1.png,y", "c,z"]
    files = ["a/1.png", "b/1.png", "c/2.png", "d/1.png"]
    assert found(tmp_path, root, rows, files) == {"a/1.png": "x", "b/1.png": "y", "c/2.png": "z"}
    assert not caplog.text


@pytest.mark.parametrize("root", ROOTS)
def test_a_renamed_folder_will_do(tmp_path, root):
    assert found(tmp_path, root, ["images/1.png,x"], ["scans/1.png"]) == {"scans/1.png": "x"}


def test_a_lost_file_takes_no_namesake_and_is_shown_as_typed(tmp_path, caplog):
    assert found(tmp_path, ROOTS[0], ["a/1.png,x", "a/2.png,y"], ["a/1.png", "b/2.png"]) == {"a/1.png": "x"}
    assert "1 missing path: C:/Users/Ana/Étude/a/2.png" in caplog.text


def test_a_part_of_the_collection_takes_its_own_rows(tmp_path):
    rows = ["p1/ct/1.png,x", "p2/ct/1.png,y", "p1/ct/2.png,x"]
    assert found(tmp_path, ROOTS[0], rows, ["p2/ct/1.png", "p2/ct/2.png"], "p2") == {"p2/ct/1.png": "y"}


def test_what_two_rows_fit_alike_gets_neither(tmp_path):
    rows = ["a/1.png,x", "b/1.png,y", "c/2.png,z"]
    assert found(tmp_path, ROOTS[0], rows, ["1.png", "2.png"]) == {"2.png": "z"}


def test_a_table_of_this_machine_has_just_lost_the_file(tmp_path):
    root = f"{tmp_path.as_posix()}/data/"
    assert found(tmp_path, root, ["a/1.png,x", "b/2.png,y"], ["a/1.png", "c/2.png"]) == {"a/1.png": "x"}


@pytest.mark.parametrize("source", ["", "images"])
def test_masks_move_with_their_images(tmp_path, source):
    png(tmp_path / "data/images/1.png", 0)
    (mask := tmp_path / "data/masks/1.png").parent.mkdir()
    Image.fromarray(np.pad(np.full((24, 24), 255, np.uint8), 8)).save(mask)
    (table := tmp_path / "table.csv").write_text("path,mask\nD:\\s\\images\\1.png,D:\\s\\masks\\1.png")
    (item,) = lmep.features(tmp_path / "data" / source, "lbp", labels=table, jobs=1).items
    assert item.mask == mask.as_posix()


def test_a_namesake_is_no_file_of_another_split_or_patient(tmp_path):
    rows, files = ["train/1.png,x", "val/2.png,y"], ["test/1.png", "val/2.png"]
    assert found(tmp_path / "a", ROOTS[0], rows, files) == {"val/2.png": "y"}
    rows, files = ["p1/1.png,x", "p2/2.png,y"], ["p1/1.png", "p3/2.png"]
    assert found(tmp_path / "b", "/data/", rows, files) == {"p1/1.png": "x"}
