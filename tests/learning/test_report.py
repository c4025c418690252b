import json
import re
import shlex
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import lmep
from lmep.figures.report import command, write_export, write_report
from tests.learning.textures import read_table, write_table
from tests.scans import texture

MARKUP, FORMULA = "<script>alert(1)</script>", "=1+1"


@pytest.fixture(scope="module")
def evaluation(textures, tmp_path_factory):
    """With awkward labels, a filter that names patients, and a copy whose note names files."""
    folder = shutil.copytree(textures, tmp_path_factory.mktemp("report") / "private-ward")
    names = {"across": MARKUP, "down": FORMULA, "grain": "grain"}
    rows = [row | {"label": names[row["label"]]} for row in read_table(folder / "labels.csv")]
    shutil.copy(folder / "images/grain/00.png", folder / "images/grain/11.png")
    options = {
        "classifiers": ["knn", "kernel"],
        "repeats": 1,
        "seed": 5,
        "window": "-5:300",
        "where": {"patient": "Secret*"},
    }
    return lmep.evaluate(folder, write_table(folder / "labels.csv", rows), ["lbp", "inth:bins=8"], **options)


def page(evaluation, folder, **options):
    write_report(evaluation, folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")


def test_the_report_is_self_contained_and_names_no_one(evaluation, tmp_path):
    text = page(evaluation, tmp_path)
    assert (text.count("<svg"), text.count("<figure>")) == (2, 4)
    assert all(words in text for words in ("The two protocols", "copies", "&lt;script&gt;", lmep.__version__))
    assert not re.search(r"Secret|private-ward|\.png|<img|<script|<link|src=|href=\"[^#]|url\([^#]", text)


def test_images_and_ids_go_in_on_request_and_apart(evaluation, tmp_path):
    images, ids = page(evaluation, tmp_path, images=True), page(evaluation, tmp_path, ids=True)
    assert images.count('<img src="data:image/jpeg') == 3 * 6
    assert not re.search(r"Secret|private-ward|<script", images)
    assert "grain/11.png" in ids
    assert "<img" not in ids


def test_the_reports_command_repeats_the_figures(evaluation, cli):
    again = cli(*shlex.split(command(evaluation, ids=True))[1:], "--format", "json").json
    assert again["collection"]["fingerprint"] == evaluation.collection.fingerprint
    for first, second in zip(evaluation.results, again["results"], strict=True):
        assert list(first.intervals["map"]) == second["intervals"]["map"]
        assert [run.confusion for run in first.classification] == [
            run["confusion"] for run in second["classification"]
        ]


def test_exports_hold_the_figures_and_no_formula(evaluation, tmp_path):
    write_export(evaluation, tmp_path)
    assert "inth:bins=8" in "".join(ElementTree.parse(tmp_path / "lmep-arp.svg").getroot().itertext())
    curve = [
        float(row["arr"]) for row in read_table(tmp_path / "lmep-curves.csv") if row["descriptor"] == "lbp"
    ]
    assert curve == list(evaluation["lbp"].arr.values())
    assert {row["label"] for row in read_table(tmp_path / "lmep-labels.csv")} == {
        MARKUP,
        f"'{FORMULA}",
        "grain",
    }
    assert len(list(tmp_path.glob("lmep-*"))) == 9
    assert not any("Secret" in path.read_text("utf-8") for path in tmp_path.iterdir())


def test_the_smallest_run_still_gives_a_report(cli, textures, tmp_path):
    rows = [
        row | {"path": textures / row["path"], "group": "one"}
        for row in read_table(textures / "labels.csv")[11:13]
    ]
    table = write_table(tmp_path / "two.csv", rows)
    arguments = "--descriptor", "lbp", "--protocol", "paper", "--classifier", "none", "--report", "r.html"
    assert cli("evaluate", textures, "--labels", table, *arguments).status == 0
    assert "No intervals are given" in (tmp_path / "r.html").read_text("utf-8")


def test_a_mask_in_memory_stays_out_of_the_settings():
    images = [texture(seed) for seed in range(6)]
    found = lmep.evaluate(images, ["a", "b"] * 3, "inth", classifiers="none", mask=np.ones((40, 40), bool))
    assert json.loads(json.dumps(found.to_json()))["settings"]["mask"] is None
