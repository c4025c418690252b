import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import lmep
from lmep.descriptors import lookup
from lmep.errors import BadOption, LmepError
from lmep.learning.folder_labels import folder_label
from lmep.learning.suites import SUITES
from tests.learning.textures import LABELS, read_table, save, texture, write_table
from tests.scans import pages


@pytest.fixture
def folder(textures, tmp_path):
    """A copy of the collection to spoil."""
    return shutil.copytree(textures, tmp_path / "copy")


def evaluate(folder, rows=None, descriptors="lbp", **options):
    table = folder / "labels.csv"
    if rows is not None:
        write_table(table, rows)
    return lmep.evaluate(folder, table, descriptors, **{"classifiers": "knn", "repeats": 1} | options)


def note(evaluation, words):
    [found] = [each for each in evaluation.notes if words in each.text]
    return found


def test_json_has_the_promised_keys(cli, textures):
    outcome = cli(
        "evaluate", textures, "--labels", textures / "labels.csv", "--descriptor", "lbp", "--format", "json"
    )
    [result] = outcome.json["results"]
    assert (outcome.json["protocol"], outcome.json["chance"]) == ("grouped", pytest.approx(1 / 3))
    assert (result["descriptor"], result["length"], result["arp"]["10"], result["arr"]["10"]) == (
        "lbp",
        59,
        1,
        1,
    )
    assert 0 < result["seconds_per_image"] < 0.1
    assert list(result["by_label"]) == list(LABELS)
    assert [(run["classifier"], run["accuracy"], run["fits"]) for run in result["classification"]] == [
        ("kernel", 1, 12)
    ]
    assert "36 images, 3 labels, 6 groups (from the label table)" in outcome.err
    assert "The curves stop at n = 30" in outcome.err


def test_the_table_and_csv_show_both_tasks(cli, textures):
    arguments = (
        "evaluate",
        textures / "images",
        "--descriptor",
        "lbp",
        "--descriptor",
        "inth",
        "--classifier",
        "knn",
    )
    table = cli(*arguments)
    assert table.out.splitlines()[2].split()[:2] == ["lbp", "59"]
    assert all(
        words in table.out for words in ("Retrieval", "chance", "ARP@10 paper", "Classification", "majority")
    )
    assert "Every group is a single image" in table.err
    rows = list(csv.DictReader(cli(*arguments, "--format", "csv").out.splitlines()))
    assert [(row["descriptor"], row["classifier"]) for row in rows] == [("lbp", "knn"), ("inth", "knn")]
    assert rows[0]["arp"] == rows[0]["accuracy"] == "1.0"


def test_figures_do_not_depend_on_the_number_of_workers(textures):
    def figures(jobs):
        plain = evaluate(textures, descriptors="inth", classifiers=["kernel", "bnn"], jobs=jobs).to_json()
        del plain["results"][0]["seconds_per_image"]
        return json.dumps(plain, allow_nan=False)

    assert figures(1) == figures(2)


def test_differences_pair_every_two_descriptors(textures):
    found = evaluate(textures, descriptors=["inth", "lbp", "lbp:points=8"])
    gap = found.difference("lbp", "inth")
    assert [result.descriptor for result in found.results] == ["inth", "lbp"]
    assert gap.difference == pytest.approx(found["lbp"].arp[10] - found["inth"].arp[10])
    assert 0 < gap.interval[0] < gap.difference < gap.interval[1]


def test_the_other_protocol_is_measured_beside_the_chosen_one(textures):
    grouped, paper = (evaluate(textures, descriptors="inth", protocol=each) for each in ("grouped", "paper"))
    assert grouped.best.protocols == paper.best.protocols
    assert paper.best.arp[1] == paper.by_chance.arp[1] == 1
    assert paper.best.protocols["paper"]["accuracy"] == paper.best.classification[0].accuracy
    assert note(paper, "overstate")


def test_annotated_regions_are_the_items(tmp_path):
    random, rows = np.random.default_rng(0), []
    for number in range(5):
        save(np.hstack([texture(label, random) for label in LABELS]), tmp_path / f"{number}.png")
        rows += [
            {"path": f"{number}.png", "label": label, "region": f"{24 * x},0,24,24"}
            for x, label in enumerate(LABELS)
        ]
    found = evaluate(tmp_path, rows)
    assert (found.collection.regions, found.collection.groups) == (15, 5)
    assert (found.best.arp[4], max(found.best.arp)) == (1, 12)
    assert not any("identical" in each.text for each in found.notes)


def test_copies_are_named_and_never_found_for_each_other(folder):
    rows = read_table(folder / "labels.csv")
    for number in 0, 1:
        shutil.copy(folder / "images/grain/00.png", folder / f"copy{number}.png")
        rows.append({"path": f"copy{number}.png", "label": "twin", "group": f"Secret{4 + number}"})
    found = evaluate(folder, rows)
    assert found.best.by_label["twin"].precision == 0
    assert found.best.classification[0].confusion[3][3] == 0
    assert all(
        name in note(found, "in other groups").names[0] for name in ("copy0.png", "copy1.png", "grain/00.png")
    )
    assert note(found, "differ in label")


def test_unlabelled_broken_and_lonely_images_are_accounted_for(folder):
    rows = read_table(folder / "labels.csv")
    rows[0]["label"], rows[1]["label"] = "", "rare"
    (folder / rows[2]["path"]).write_bytes((folder / rows[2]["path"]).read_bytes()[:100])
    found = evaluate(folder, rows)
    assert found.collection.images == 34
    assert note(found, "with no label").names == [str(folder / rows[0]["path"])]
    assert rows[2]["path"] in note(found, "gave an error").names[0]
    assert "'rare'" in note(found, "In one group only").text
    assert found.best.classification[0].balanced_accuracy == pytest.approx(0.75)
    assert note(evaluate(folder, protocol="paper"), "no such image to train on")


def test_all_descriptors_are_measured_on_the_same_images(folder):
    save(texture("grain", np.random.default_rng(1), side=8), folder / "images/grain/00.png")
    found = evaluate(folder, descriptors=["lbp", "lbp:radius=5", "lbp:radius=20"])
    assert [result.by_label["grain"].images for result in found.results] == [11, 11]
    assert "41 x 41" in found.not_run["lbp:radius=20"]
    [named] = note(found, "Left out of every figure").names
    assert named.startswith(f"{folder / 'images/grain/00.png'}: the image is 8 x 8")


def test_regions_outside_their_images_are_not_called_small(folder):
    rows = [row | {"region": "30,30,10,10"} for row in read_table(folder / "labels.csv")]
    with pytest.raises(LmepError, match="30,30,10,10 holds no pixel of the 24 x 24 image"):
        evaluate(folder, rows, ["lbp", "lmep"])


def test_the_fingerprint_tells_masks_and_splits_apart(folder):
    rows, found = [row | {"mask": "mask.png"} for row in read_table(folder / "labels.csv")], []
    for size, split in (12, ""), (12, ""), (16, ""), (16, "train"):
        save(255 * np.tri(24, 24, size, np.uint8), folder / "mask.png")
        rows[0]["split"] = split
        found.append(evaluate(folder, rows, classifiers="none").collection.fingerprint)
    assert found[0] == found[1]
    assert len(set(found)) == 3


@pytest.mark.parametrize("descriptors", [["lbp:radius=20"], ["lbp:radius=20", "lmep:radius=21"]])
def test_images_too_small_for_every_descriptor_give_the_size_needed(textures, descriptors):
    with pytest.raises(LmepError, match="41 x 41"):
        evaluate(textures, descriptors=descriptors)


def test_a_descriptor_that_ties_many_images_is_called_out(textures):
    found = evaluate(textures, descriptors=["lbp", "inth:bins=2"])
    assert "inth:bins=2, 36 different images" in note(found, "order of the files").text


def test_n_above_the_collection_is_lowered_and_said(textures):
    found = evaluate(textures, n=50)
    assert found.n == 30
    assert note(found, "at n = 30, not 50")


def test_a_leak_in_the_tables_split_is_removed_and_said(folder):
    rows = [
        row | {"split": "test" if int(row["path"][-6:-4]) > 8 else "train"}
        for row in read_table(folder / "labels.csv")
    ]
    found = evaluate(folder, rows, splits="table")
    [run] = found.best.classification
    assert (run.fits, run.tested, run.intervals["accuracy"]) == (1, 9, None)
    assert "3 images" in note(found, "split leaks").text
    assert note(evaluate(folder), '`splits="table"`')


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {"label": "same"}, "two labels or more"),
        (lambda row: {"label": ""}, "no labelled image"),
        (lambda row: {"group": "one"}, "all images lie in one group"),
        (lambda row: {"group": row["label"]}, "no label occurs in two groups"),
    ],
)
def test_a_collection_that_can_show_nothing_is_refused(folder, change, message):
    with pytest.raises(LmepError, match=message):
        evaluate(folder, [row | change(row) for row in read_table(folder / "labels.csv")])


@pytest.mark.parametrize(
    "option",
    [
        {"n": 0},
        {"seed": -1},
        {"repeats": 0},
        {"suite": "x"},
        {"protocol": "x"},
        {"classifiers": "x"},
        {"splits": "x"},
        {"distance": "x"},
    ],
)
def test_a_bad_option_is_refused_before_the_source_is_read(option):
    with pytest.raises(BadOption):
        lmep.evaluate("nowhere", **option)


def test_an_output_that_cannot_be_written_is_refused_before_the_run(cli, folder):
    assert "cannot write" in cli("evaluate", "nowhere", "--report", "no/report.html").err
    table = folder / "labels.csv"
    assert "is an input" in cli("evaluate", folder, "--labels", table, "--report", table).err


def test_a_table_is_used_only_when_named(cli, textures):
    outcome = cli("evaluate", textures, "--descriptor", "lbp")
    assert outcome.status == 1
    assert "'images' names a kind of file" in outcome.err
    assert "labels.csv" in outcome.err


def beside_the_classes(folder, **changes):
    """The table of `folder`, saved among its class folders."""
    rows = [row | {"path": row["path"].removeprefix("images/")} for row in read_table(folder / "labels.csv")]
    return write_table(folder / "images/labels.csv", [row | changes for row in rows])


def test_an_unnamed_table_gives_its_groups_and_nothing_else(folder):
    source, named = folder / "images", evaluate(folder, classifiers="none")
    assert lmep.evaluate(source, None, "lbp", classifiers="none").collection.groups == named.collection.images
    table = beside_the_classes(folder, label="other", split="test", region="no box")
    with lmep.Index(folder / "index", "lbp") as index:
        index.add(source)
        for each in source, index:
            found = lmep.evaluate(each, None, "lbp", classifiers="none")
            assert (found.collection.groups, found.collection.labels) == (6, named.collection.labels)
            assert lmep.train(each, None, "lbp").labels == named.collection.labels
    assert len({item.patient for item in lmep.audit(source, "lbp").collection.items}) == 6
    write_table(table, read_table(table)[1:])
    found = lmep.evaluate(source, None, "lbp", classifiers="none").collection
    assert (found.groups, found.images) == (7, named.collection.images)


def test_a_group_for_one_frame_of_an_unnamed_table_holds_for_its_file(tmp_path):
    rows = [{"path": f"{'ab'[n % 2]}/{n}.tif", "group": f"P{n // 2}", "frame": 1} for n in range(8)]
    for n, row in enumerate(rows):
        pages(tmp_path / row["path"], range(3 * n, 3 * n + 3))
    write_table(tmp_path / "labels.csv", rows)
    assert lmep.evaluate(tmp_path, None, "lbp", classifiers="none").collection.groups == 4


def test_groups_that_repeat_the_classes_of_an_unnamed_table_are_no_patients(folder):
    write_table(folder / "images/labels.csv", [{"path": label, "group": label} for label in LABELS])
    found = lmep.evaluate(folder / "images", None, "lbp", classifiers="none").collection
    assert found.groups == found.images


def test_an_unnamed_table_stops_a_run_only_if_it_has_groups_that_cannot_be_read(folder):
    table = folder / "images/labels.csv"
    for text in "", "notes", "path,label\ngrain/00.png,é\ngrain/00.png,b":
        table.write_text(text, "cp1252")
        assert lmep.train(folder / "images", None, "lbp").labels.keys() == set(LABELS)
    for text, cause in {"00.png,é": "not UTF-8", "00.png,a\ngrain/00.png,b": "is also on line 2"}.items():
        table.write_text(f"path,group\ngrain/{text}", "cp1252")
        with pytest.raises(LmepError, match=cause):
            lmep.train(folder / "images", None, "lbp")


NOT_CLASSES = """images imagesTr DICOM train Test val fold_1 sub-01 sub-control01 Patient_07 case003 P001
    LIDC-IDRI-0001 1.2.840.1 2020-01-31 0012345"""
CLASSES = "tumor 01_TUMOR 0 1 case control grade2 class_1 T1 p53 sub-solid CXR normal pattern1 stage_3"


def label_of(root, path):
    return folder_label([root], SimpleNamespace(path=path, patient="Doe^J", study="", series=""))


@pytest.mark.parametrize("name", [*NOT_CLASSES.split(), "Doe^J"])
def test_folders_that_are_no_classes_are_refused(name):
    with pytest.raises(LmepError, match="not a class"):
        label_of("/scans", f"/scans/{name}/a.dcm")


def test_the_first_subfolder_is_the_label():
    assert [label_of("/s", f"/s/{name}/sub-01/a.png") for name in CLASSES.split()] == CLASSES.split()
    assert (
        label_of("/s", "/s/a.png") is label_of("/s/a.png", "/s/a.png") is label_of("/s", "/t/a/b.png") is None
    )


def test_the_hybrid_suite_averages_the_classifiers_that_all_share(textures):
    found = evaluate(textures, descriptors=None, suite="hybrid", classifiers=None, protocol="paper")
    assert {result.descriptor: len(result.classification) for result in found.results} == {
        "hit": 6,
        "lmepvep": 6,
        "dynamic-lmeterp": 6,
        "shearlet": 9,
        "hybrid": 6,
    }
    for result in found.results:
        assert result.average_accuracy == pytest.approx(
            np.mean([run.accuracy for run in result.classification[:6]])
        )


def test_the_mesh_suite_has_the_papers_descriptors():
    lengths = [lookup(spec).length for spec in SUITES["mesh"].descriptors]
    assert lengths[:8] == [59, 708, 4720, 177, 177, 354, 531, 708]
    assert lengths[16:20] + lengths[24:] == [555, 19980, 44400, 1665, 32, 20, 20, 64]


@pytest.mark.parametrize(
    ("name", "chance", "precisions"),
    [("histology", 10.3, [41.7, 39.9, 54.5]), ("blood-cells", 40.4, [54.0, 55.0, 58.5])],
)
def test_real_collections_give_the_reference_figures(shared, name, chance, precisions):
    # Some blood cells are there twice. If they could find each other, lmep would score 55.2.
    found = evaluate(shared / "data" / name, descriptors=["lbp", "lmep", "hybrid"], classifiers="none")
    assert 100 * found.chance == pytest.approx(chance, abs=0.06)
    assert [100 * result.arp[10] for result in found.results] == pytest.approx(precisions, abs=0.06)
