"""`lmep audit`, its files, and copies in `evaluate` and `train`."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import lmep
from lmep.items import Item

EVIL = "<script>alert(1)</script>"


@pytest.fixture
def folder(tmp_path, texture):
    """Sixty patients. Image 60 is image 0 as a JPEG with the other label, and 61 is image 2 mirrored."""
    (tmp_path / "scans").mkdir()
    images = [texture(seed, 100, (1.2, 2.5)[seed % 2]) for seed in range(60)]
    rows = ["path,label,group,split"]
    for number, pixels in enumerate([*images, images[0], images[2][:, ::-1]]):
        name = f"scans/{number:02}.{'jpg' if number == 60 else 'png'}"
        Image.fromarray(pixels).save(tmp_path / name, quality=95)
        label = EVIL if number == 60 or (number % 2 and number < 60) else "fine"
        rows.append(f"{name},{label},p{number},{'test' if number in (4, 5, 61) else 'train'}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    return tmp_path


def test_json_report_and_table(cli, folder):
    before = sorted((folder / "scans").iterdir())
    arguments = "audit", "scans", "--labels", "labels.csv", "--report", "audit.html", "-o", "groups.csv"
    first, second = cli(*arguments, "--format", "json").json["copies"]
    assert [path[-6:] for path in first["paths"]] == ["00.png", "60.jpg"]
    assert (first["labels"], first["patients"]) == (["fine", EVIL], ["p0", "p60"])
    assert (second["splits"], second["crosses"]) == (["train", "test"], ["splits", "patients"])
    page = (folder / "audit.html").read_text("utf-8")
    assert page.index("This file holds images") < page.index("<h1>")
    assert page.count("<img") >= 4
    assert "<script" not in page

    rows = list(csv.DictReader((folder / "groups.csv").read_text().splitlines()))
    assert list(rows[60].values()) == ["scans/60.jpg", EVIL, "p0", "1", "train"]
    assert len({row["group"] for row in rows}) == 60
    again = cli("evaluate", "scans", "--labels", "groups.csv", "--descriptor", "lbp", "--classifier", "none")
    assert (again.status, "near copies" in again.err) == (0, False)

    assert "Copies: 4 of 62 images, in 2 sets." in cli(*arguments).out  # it replaces its own files
    assert cli("audit", "scans", "-o", "labels.csv").status == 2
    assert sorted((folder / "scans").iterdir()) == before


def test_no_labels_and_an_index_whose_sources_go(cli, folder):
    shutil.copy(folder / "scans/07.png", folder / "scans/99.png")
    assert cli("index", "scans", "--index", "index").status == 0
    found = cli("audit", "--index", "index", "--format", "json").json
    assert (len(found["copies"]), found["suspect_labels"], found["shortcuts"]) == (3, [], [])
    shutil.rmtree(folder / "scans")
    gone = cli("audit", "--index", "index", "--format", "json", "--report", "audit.html")
    assert [each["exact"] for each in gone.json["copies"]] == [True]
    assert "only exact copies" in gone.err


def test_evaluate_and_train_keep_copies_on_one_side(folder, caplog):
    found = lmep.evaluate(folder / "scans", folder / "labels.csv", "pyramid", classifiers="none")
    assert found.collection.groups == 60
    assert "of which 4 are near copies" in caplog.text
    model = lmep.train(folder / "scans", folder / "labels.csv")
    assert sum(model.labels.values()) == 62 - 3 - 1  # nor image 2, whose copy is tested


@pytest.fixture
def decoded(monkeypatch):
    seen, view = [], Item.view
    monkeypatch.setattr(Item, "view", lambda item, *a, **k: seen.append(item) or view(item, *a, **k))
    return seen


def groups(source, **options):
    return lmep.evaluate(source, classifiers="none", **options).collection.groups


@pytest.mark.parametrize("kind", ["index", "collection"])
def test_rare_copies_that_the_vectors_miss_are_kept_apart_and_sought_once(folder, texture, decoded, kind):
    turned = Image.fromarray(texture(6, 100, 1.2)).rotate(35, Image.Resampling.BICUBIC)
    turned.save(folder / "scans/60.jpg", quality=95)
    Image.fromarray(np.uint8(255 * (texture(2, 100, 1.2) / 255) ** 2.5)).save(folder / "scans/61.png")
    with lmep.Index(folder / "index", "inth") as index:
        index.add(folder / "scans", labels=folder / "labels.csv")
        source = index if kind == "index" else index.collection()
        assert sum(lmep.train(source).labels.values()) == 62 - 3 - 1  # nor image 2, whose copy is tested
        assert (groups(source), groups(source), len(decoded)) == (60, 60, 62)


def test_an_index_seeks_copies_again_when_its_items_change(folder, texture, decoded):
    with lmep.Index(folder / "index", "lbp") as index:
        index.add(folder / "scans", labels=folder / "labels.csv")
        assert (groups(index), groups(index, where={"split": "train"}), groups(index)) == (60, 58, 60)
        (index.folder / "copies.json").write_text('{"cut sho')
        assert groups(index) == 60
        Image.fromarray(texture(99, 100)).save(folder / "scans/61.png")
        index.add(folder / "scans")
        assert groups(index) == 61
        shutil.rmtree(folder / "scans")
        assert groups(index) == 61
        index.remove(folder / "scans/60.jpg")
        assert not (index.folder / "copies.json").exists()


def test_an_index_whose_sources_are_away_says_so_and_seeks_copies_when_they_are_back(folder, caplog):
    with lmep.Index(folder / "index", "lbp") as index:
        index.add(folder / "scans", labels=folder / "labels.csv")
        (folder / "scans").rename(folder / "away")
        assert groups(index) == 62
        assert "only exact copies" in caplog.text
        (folder / "away").rename(folder / "scans")
        assert groups(index) == 60


def test_training_with_nothing_to_test_decodes_only_candidates(folder, decoded):
    (table := folder / "labels.csv").write_text(table.read_text().replace("test", "train"))
    assert sum(lmep.train(lmep.features(folder / "scans", labels=table)).labels.values()) == 62
    assert 4 <= len(decoded) < 31


def test_the_ways_of_a_large_collection_find_the_same(folder, monkeypatch):
    for limit in "_MOST_IN_THREADS", "_MOST_FOR_VECTORS":
        monkeypatch.setattr(f"lmep.batch.duplicates.{limit}", 0)
    monkeypatch.setattr("lmep.copies.proposals._MOST_AT_ONCE", 0)
    monkeypatch.setattr("lmep.copies.thumbnails._IN_MEMORY", 1)
    assert sorted(each.rows for each in lmep.audit(lmep.features(folder / "scans")).copies) == [
        (0, 60),
        (2, 61),
    ]
