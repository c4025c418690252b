import json
import pickle
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pytest

import lmep
from lmep.errors import LmepError
from lmep.learning.suites import CLASSIFIERS
from tests.learning.textures import LABELS, read_table, save, texture, write_table


@pytest.fixture(scope="module")
def saved(textures, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "stripes.model"
    lmep.train(textures, textures / "labels.csv", "lbp").save(path)
    return path


def rewritten(source, path, header=None, **arrays):
    with np.load(source) as stored, path.open("wb") as file:
        text = json.dumps(json.loads(stored["header"].item()) | (header or {}))
        np.savez(file, **{**stored, "header": text, **arrays})
    return path


@pytest.mark.parametrize("descriptor", ["lbp", "hit"])
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_saved_model_scores_as_before_and_names_no_one(textures, tmp_path, descriptor, classifier):
    model = lmep.train(textures, textures / "labels.csv", descriptor, classifier=classifier)
    model.save(tmp_path / "model")
    image = texture("down", np.random.default_rng(1))
    assert lmep.Model.load(tmp_path / "model").classify(image) == model.classify(image)
    assert model.classify(image).label == "down"
    for secret in "Secret", "private-ward", ".png":
        assert not any(
            secret.encode(code) in (tmp_path / "model").read_bytes() for code in ("utf-8", "utf-32-le")
        )


def test_a_linear_model_holds_nothing_of_any_one_image(textures, tmp_path):
    lmep.train(textures / "images", descriptor="lbp", classifier="linear").save(tmp_path / "model")
    with np.load(tmp_path / "model") as stored:
        assert {stored[name].shape for name in stored} == {(), (3,), (59,), (59, 3)}


def test_predict_reads_images_as_train_did(cli, textures):
    arguments = "--descriptor", "inth", "--window", "0:64", "-o", "model"
    assert "It holds 36 vectors" in cli("train", textures / "images", *arguments).err
    assert lmep.Model.load("model").recipe.window == (0, 64)
    rows = cli("predict", "model", textures / "images/grain", "--format", "json").json
    assert [(row["frame"], row["label"]) for row in rows] == [(0, "grain")] * 12
    assert rows[0]["path"] == str(textures / "images/grain/00.png")
    assert rows[0]["score"] == max(rows[0]["scores"].values()) > 0.8
    assert (
        "the model model: it was built with window 0:64"
        in cli("predict", "model", textures, "--window", "lung").err
    )


def test_a_series_or_patient_gets_the_mean_of_its_frames(cli, saved, tmp_path):
    random = np.random.default_rng(1)
    slices = [texture(label, random) for label in ("grain", "down", "grain")]
    (tmp_path / "sub-07").mkdir()
    nibabel.Nifti1Image(np.dstack(slices), np.diag([1, 1, 5, 1])).to_filename(tmp_path / "sub-07/head.nii")
    save(slices[0], tmp_path / "sub-07/extra.png")
    model = lmep.Model.load(saved)
    frames = model.predict(tmp_path)
    assert [each.frames for each in model.predict(tmp_path, per="series")] == [1, 3]
    [patient] = model.predict(tmp_path, per="patient")
    assert (patient.patient, patient.frames, patient.label, patient.path) == ("sub-07", 4, "grain", None)
    assert patient.score == pytest.approx(np.mean([each.scores["grain"] for each in frames]), abs=1e-5)
    header = cli("predict", saved, tmp_path, "--per", "patient", "--format", "csv").out.splitlines()[0]
    assert header == "patient,frames,label,score,score across,score down,score grain"


def test_a_model_of_regions_labels_regions_and_warns_of_whole_frames(cli, tmp_path):
    random, rows = np.random.default_rng(0), []
    for number in range(4):
        save(np.hstack([texture(label, random) for label in LABELS]), tmp_path / f"{number}.png")
        rows += [
            {"path": f"{number}.png", "label": label, "region": f"{24 * x},0,24,24"}
            for x, label in enumerate(LABELS)
        ]
    table = write_table(tmp_path / "regions.csv", rows)
    cli("train", ".", "--labels", table, "--descriptor", "lbp", "-o", "model")
    found = cli("predict", "model", "0.png", "--labels", table, "--format", "json").json
    assert [(row["region"][0], row["label"]) for row in found] == [(0, "across"), (24, "down"), (48, "grain")]
    assert "trained on regions" in cli("predict", "model", "0.png").err


def test_another_depth_than_was_trained_on_is_called_out(cli, saved, textures, tmp_path):
    save(texture("grain", np.random.default_rng(1)).astype(np.uint16) * 200, tmp_path / "deep.png")
    assert "8-bit images only, but was given 1 high-depth frame" in cli("predict", saved, "deep.png").err
    assert "depth" not in cli("predict", saved, textures / "images/grain").err


@pytest.mark.parametrize("blind", [{}, {"label": ""}])
def test_the_groups_of_test_rows_are_not_trained_on(cli, textures, tmp_path, blind):
    rows = [row | {"path": textures / row["path"]} for row in read_table(textures / "labels.csv")]
    rows[0] |= {"split": "test"} | blind
    table = write_table(tmp_path / "split.csv", rows)
    said = cli("train", textures, "--labels", table, "--descriptor", "lbp", "-o", "model").err
    assert "1 group on both sides" in said
    assert lmep.Model.load("model").labels == dict.fromkeys(LABELS, 10)


def test_the_tables_test_rows_are_not_trained_on(textures, tmp_path):
    folder = shutil.copytree(textures, tmp_path / "copy")
    rows = [
        row | {"split": "test" if row["group"] == "Secret0" else "train"}
        for row in read_table(folder / "labels.csv")
    ]
    assert lmep.train(folder, write_table(folder / "labels.csv", rows), "lbp").labels == dict.fromkeys(
        LABELS, 10
    )


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_runs_no_pickle(saved, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    rewritten(saved, tmp_path / "inside", **{"network.bias": np.array([Touch(tmp_path / "ran")])})
    for name in "pickle", "inside":
        with pytest.raises(LmepError, match="not an lmep model"):
            lmep.Model.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_damaged_or_foreign_model_gives_one_clear_line(cli, saved, tmp_path, textures):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-100])
    recipe = lmep.Model.load(saved).recipe.to_json()
    cases = {
        tmp_path / "cut": "damaged",
        rewritten(saved, tmp_path / "shape", **{"network.bias": np.zeros(7)}): "damaged",
        rewritten(saved, tmp_path / "newer", {"version": 99}): "format 99",
        rewritten(saved, tmp_path / "redefined", {"recipe": recipe | {"version": 99}}): "version 99 of lbp",
        textures / "images/down/00.png": "not an lmep model",
        textures: "is no file",
    }
    for path, message in cases.items():
        outcome = cli("predict", path, textures)
        assert (outcome.status, outcome.err.count("\n")) == (1, 1)
        assert message in outcome.err


@pytest.mark.parametrize("field", [8, 10], ids=["flags", "compression"])
def test_a_damaged_zip_header_is_a_damaged_model(saved, tmp_path, field):
    data = bytearray(saved.read_bytes())
    data[data.rindex(b"PK\1\2") + field] ^= 1
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(LmepError, match="damaged"):
        lmep.Model.load(tmp_path / "model")


def test_a_saved_model_needs_no_solver(saved):
    loaded = "{'sklearn', 'scipy.linalg', 'scipy.special'} & set(sys.modules)"
    script = f"import sys, lmep; lmep.Model.load(sys.argv[1]); assert not {loaded}"
    subprocess.run([sys.executable, "-c", script, saved], check=True)


def test_a_source_with_no_image_is_a_failure(cli, saved, tmp_path):
    assert "found no image" in cli("predict", saved, tmp_path).err


def test_an_oversized_image_ends_the_run_at_once():
    images = list(np.random.default_rng(0).integers(0, 256, (8, 20, 20), np.uint8))
    model, done = lmep.train(images, ["a", "b"] * 4, "inth"), [0]
    with pytest.raises(lmep.LmepError, match="trained on patches"):
        model.predict([np.tile(images[0], (5, 5))] * 500, jobs=1, progress=lambda now, _: done.append(now))
    assert max(done) < 250
