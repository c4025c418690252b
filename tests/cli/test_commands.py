import csv
import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from lmep.descriptors import TABLE
from tests.scans import dicom, png, study


def test_lung_ct_from_folder_to_sheet(cli, shared):
    scans = shared / "data" / "lung-ct"
    indexed = cli("index", scans, "--descriptor", "lmep")
    assert (indexed.status, indexed.out) == (0, "")
    assert "1-084.dcm: truncated" in indexed.err
    assert "3 patients (from DICOM PatientID)" in indexed.err
    info = cli("info", "--format", "json").json
    assert (info["descriptor"], info["files"], info["frames"]) == ("lmep", 123, 123)

    query = next(scans.glob("*0003/*/*/1-005.dcm"))
    hits = cli("search", query, "--format", "json", "--sheet", "hits.png").json
    assert sorted(hit["patient"] for hit in hits) == ["LIDC-IDRI-0001", "LIDC-IDRI-0002"]
    assert set(hits[0]) >= {"query", "rank", "distance", "path", "frame", "series", "label", "region"}
    assert np.asarray(Image.open("hits.png"))[20:230, 270:480].std() > 40


@pytest.mark.parametrize("name", sorted(set(TABLE) - {"dinov2"}))
def test_every_descriptor_indexes_and_finds(cli, tmp_path, name):
    for seed in range(3):
        png(tmp_path / "scans" / f"{seed}.png", seed, side=64)
    assert cli("index", "scans", "--descriptor", name).status == 0
    first, second, _ = cli("search", "scans/1.png", "--exclude", "none", "--format", "json").json
    assert (first["path"], first["distance"]) == (str(tmp_path / "scans/1.png"), 0)
    assert second["distance"] > 0


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("search scans/P1/ct/0.dcm --index nowhere", 1, "lmep index"),
        ("info --index nowhere", 1, "no index"),
        ("index typo --index nowhere", 1, "does not exist"),
        ("index scans --index nowhere --descriptor lbq", 2, "lbp"),
        ("index scans --index nowhere --window 5", 2, "window"),
        ("index scans --index nowhere --where modality", 2, "KEY=VALUE"),
        ("index scans --index nowhere --labels typo.csv", 1, "typo.csv"),
        ("index scans --descriptor ltp", 1, "built with descriptor lbp"),
        ("index scans --jobs 0", 2, "--jobs"),
        ("search typo.dcm", 1, "typo.dcm"),
        ("search scans", 1, "folder"),
        ("search scans/P1/ct/0.dcm --region 1,2", 2, "WIDTH"),
        ("search scans/P1/ct/0.dcm --region 30,30,20,20", 1, "40 x 40"),
        ("search scans/P1/ct/0.dcm --sheet scans/P2/ct/0.dcm", 2, ".png"),
        ("search scans/P1/ct/0.dcm --sheet scans/a_mask.png", 2, "input"),
        ("search scans/P1/ct/0.dcm --sheet typo/hits.png", 1, "create the folder"),
        ("features scans -o out.xls", 2, ".parquet"),
        ("remove typo", 1, "nothing was removed"),
        ("find", 2, "--help"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, command, status, message):
    png(tmp_path / "scans/a_mask.png", 0)
    cli("index", study(tmp_path / "scans"), "--descriptor", "lbp")
    outcome = cli(*command.split())
    assert (outcome.status, outcome.out, len(outcome.err.splitlines())) == (status, "", 1)
    assert message in outcome.err
    assert not os.path.exists("nowhere")


def test_a_dry_run_creates_no_index(cli, tmp_path):
    assert "would add 18 files" in cli("index", study(tmp_path / "scans"), "--dry-run").err
    assert os.listdir() == ["scans"]


def test_a_first_run_in_vain_does_not_bind_the_next_to_its_options(cli, tmp_path):
    png(tmp_path / "scans/a.png", 0)
    assert cli("index", "scans", "--descriptor", "lbp", "--spacing", "1").status == 1
    assert os.listdir() == ["scans"]
    assert cli("index", "scans", "--descriptor", "lbp").status == 0
    os.mkdir("empty")
    assert cli("index", "empty").status == cli("index", "empty", "--index", "empty").status == 1
    assert os.listdir("empty") == []
    assert cli("info", "--format", "json").json["files"] == 1


def test_text_from_files_stays_text(cli, tmp_path):
    dicom(tmp_path / "scans" / "\x1b[2J[bold].dcm", 0, "=cmd|calc")
    (tmp_path / "scans" / "\x1b]0;title\x07.dcm").touch()
    query = png(tmp_path / "query.png", 1)
    outcomes = [cli("index", "scans", "--descriptor", "lbp"), cli("info"), cli("search", query)]
    assert not any("\x1b" in outcome.out + outcome.err for outcome in outcomes)
    assert "[bold]" in outcomes[2].out
    (row,) = csv.DictReader(io.StringIO(cli("search", query, "--format", "csv").out))
    assert row["patient"] == "'=cmd|calc"


def test_a_sheet_is_drawn_when_sources_have_gone(cli, tmp_path):
    cli("index", png(tmp_path / "a.png", 0), "--descriptor", "lbp")
    (tmp_path / "a.png").unlink()
    assert len(cli("search", png(tmp_path / "b.png", 1), "--sheet", "hits.png", "--format", "json").json) == 1
    assert Image.open("hits.png").width > 400


def test_the_demo_writes_only_to_its_folder_and_runs_twice(cli):
    for _ in range(2):
        outcome = cli("demo")
        assert outcome.status == 0
        assert outcome.out.splitlines()[1].split()[2] == "head-ct"
    assert os.listdir() == ["lmep-demo"]
    assert os.path.exists("lmep-demo/hits.png")


def test_help_loads_nothing_heavy():
    code = "import sys, lmep.cli; lmep.cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "evaluate" in loaded
    assert not {"numba", "sklearn", "numpy"} & set(loaded)


def test_a_folder_of_every_format(cli, shared):
    outcome = cli("index", shared / "formats", "--descriptor", "lbp")
    assert "Read 1 file as CT" in outcome.err
    assert "later time point" in outcome.err
    skipped = cli("info", "--format", "json").json["skipped"]
    assert [skip for skip in skipped if skip["kind"] == "failed"] == []


def test_pictures_saved_among_the_scans_are_not_indexed(cli, tmp_path):
    png(tmp_path / "a.png", 0)
    for _ in range(2):
        assert cli("index", ".", "--descriptor", "lbp").status == 0
        assert cli("search", "a.png", "--sheet", "hits.png").status == 0
        assert cli("maps", "a.png", "--descriptor", "lbp", "-o", "maps.png").status == 0
    assert cli("info", "--format", "json").json["files"] == 1


def two_classes(folder):
    for seed in range(8):
        png(folder / "set" / "ab"[seed % 2] / f"{seed}.png", seed, side=64)


def test_files_are_written_though_the_reader_of_the_output_has_gone(tmp_path):
    two_classes(tmp_path)
    unread, pipe = os.pipe()
    os.close(unread)
    line = "-m lmep evaluate set --descriptor lbp --jobs 1 --report a.html --predictions a.csv"
    done = subprocess.run([sys.executable, *line.split()], cwd=tmp_path, stdout=pipe, stderr=pipe)
    os.close(pipe)
    assert done.returncode == 0
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 9
    assert "</html>" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate set --split table", "column 'split'"),
        ("evaluate set --report a.html --predictions ./a.html", "two outputs"),
        ("audit set --report a.html -o a.html", "two outputs"),
    ],
)
def test_a_hopeless_run_is_refused_before_any_image_is_read(cli, tmp_path, monkeypatch, command, message):
    two_classes(tmp_path)
    monkeypatch.delattr("lmep.batch.run.Run.map")
    refused = cli(*command.split())
    assert (refused.status, message in refused.err) == (1, True)
