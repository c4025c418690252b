import json
import zipfile

import numpy as np
import pytest
from PIL import Image

import lmep
from lmep.cli import main
from lmep.learning.from_masks import gather_outlines
from lmep.learning.notes import Notes
from tests.scans import dicom, uid
from tests.segmentation.drawn import cell
from tests.slides import made


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    for place, kind in enumerate(("images", "masks")):
        (folder / kind).mkdir()
        for seed in range(12):
            Image.fromarray(cell(seed)[place]).save(folder / kind / f"{seed}.png")
    return folder


def outlines(source, **options):
    return gather_outlines(source, {"jobs": 1, **options}, Notes())


def test_segments_are_learned_and_the_file_holds_only_weights(cells, tmp_path):
    path = tmp_path / "cells.model"
    assert main(["train", str(cells), "--from-masks", "--steps", "80", "--jobs", "1", "-o", str(path)]) == 0
    model = lmep.Model.load(path)
    assert model.classes == {0: "background", 1: "128", 2: "255"}
    image, mask = cell(99, side=100)
    assert np.mean(np.array([0, 128, 255])[model.segment(image)] == mask) > 0.97
    with zipfile.ZipFile(path) as archive:
        assert [each.filename for each in archive.infolist() if each.file_size > 5000] == ["unet.net.npy"]
    assert b"|O" not in path.read_bytes()[:200]
    with pytest.raises(lmep.LmepError, match="use segment"):
        model.predict(cells)


def test_a_row_gives_its_label_to_its_mask_or_segment(cells):
    rows = [{"path": f"{cells}/images/{n}.png", "mask": f"{cells}/masks/{n}.png"} for n in range(3)]
    pandas = pytest.importorskip("pandas")
    whole = outlines(cells, labels=pandas.DataFrame(rows).assign(label=["a", "b", "a"]))
    assert whole.labels == ["a", "b"]
    assert [set(np.unique(each.planes.labels)) for each in whole.seen] == [{0, 1}, {0, 2}, {0, 1}]
    parts = [
        row | {"segment": value, "label": name}
        for row in rows
        for value, name in (("128", "rim"), ("255", "core"))
    ]
    named = outlines(cells, labels=pandas.DataFrame(parts))
    assert named.labels == ["core", "rim"]
    assert np.array_equal(np.array([0, 255, 128])[named.seen[0].planes.labels[::2, ::2]], cell(0)[1])
    assert outlines(cells, segment="255").labels == ["foreground"]


def test_the_outlines_settle_the_scale_and_whether_sides_may_swap():
    images = [np.random.default_rng(seed).integers(0, 256, (400, 400), np.uint8) for seed in range(3)]
    speck, blob = np.zeros((2, 400, 400), bool)
    speck[200:210, 50:60], blob[100:300, 100:300] = True, True
    small, large = (
        outlines([lmep.Part(image, mask=mask) for image in images]).design for mask in (speck, blob)
    )
    assert (large.side, large.mirror) == (64, True)
    assert (round(small.side), small.mirror) == (164, False)


def test_dice_is_of_held_out_patients(cells, tmp_path, capsys):
    table = tmp_path / "outlines.csv"
    sides = "train", "test"
    rows = (f"{cells}/images/{n}.png,{cells}/masks/{n}.png,cell,p{n},{sides[n % 2]}\n" for n in range(12))
    table.write_text("path,mask,label,group,split\n" + "".join(rows))
    command = [
        "evaluate",
        str(cells),
        "--labels",
        str(table),
        "--from-masks",
        "--split",
        "table",
        "--jobs",
        "1",
    ]
    assert main([*command, "--steps", "60", "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["images"], found["patients"], found["labels"][0]["label"]) == (6, 6, "cell")
    assert 0.85 < found["interval"][0] < found["dice"] < found["interval"][1] < 1


@pytest.mark.parametrize(
    ("folder", "options", "cause"),
    [("images", {}, "no image with a mask"), ("", {"descriptor": "lbp"}, "leave out `descriptor`")],
)
def test_mistakes_are_named(cells, folder, options, cause):
    with pytest.raises(lmep.LmepError, match=cause):
        lmep.train(cells / folder, from_masks=True, jobs=1, **options)


def test_a_slide_is_learned_from_its_annotations_and_mapped_within_others(shared, tmp_path):
    def annotate(name, left, right):
        ring = [[left, 0], [right, 0], [right, 512], [left, 512], [left, 0]]
        geometry, properties = (
            {"type": "Polygon", "coordinates": [ring]},
            {"classification": {"name": "Tumor"}},
        )
        (tmp_path / name).write_text(
            json.dumps({"type": "Feature", "geometry": geometry, "properties": properties})
        )
        return tmp_path / name

    slide = made.svs(tmp_path / "case.svs", made.mosaic(shared, ["TTSS.", "TTSS."]))
    annotate("case.geojson", 0, 512)
    model = lmep.train(tmp_path, from_masks=True, steps=60, jobs=1)
    assert (model.labels, model.pixel_size) == ({"Tumor": 4}, 0.0005)
    labels = model.segment(slide, within=annotate("part.geojson", 256, 1280))
    assert not labels[:, :256].any()
    assert labels[:, 256:512].mean() > 0.8 > 0.2 > labels[:, 512:1024].mean()


def test_near_copies_stay_on_one_side(shared, tmp_path):
    rows = ["path,mask,group,split"]
    for number, case in enumerate("1231", 1):
        for kind in "images", "masks":
            picture = Image.open(shared / f"data/breast-us/{kind}/case00{case}.png")
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if number == 4 else picture
            picture.save(tmp_path / f"{kind}{number}.png")
        rows.append(f"images{number}.png,masks{number}.png,p{number},{'test' if number == 4 else 'train'}")
    (table := tmp_path / "outlines.csv").write_text("\n".join(rows))
    trained = gather_outlines(tmp_path, {"jobs": 1, "labels": table}, Notes(), hold_out=True)
    assert [frame.item.patient for frame in trained.frames] == ["p2", "p3"]
    found = lmep.evaluate(tmp_path, table, from_masks=True, steps=1, jobs=1)
    assert found.patients == 3
    assert any("1 image with copies" in note.text for note in found.notes)


def test_patients_who_may_be_one_are_held_out_together(tmp_path):
    mask = np.pad(np.ones((10, 10), bool), 15)
    frames = [
        lmep.read(dicom(tmp_path / f"{seed}.dcm", seed, patient, str(seed), **tags))[0]
        for seed, (patient, issuer) in enumerate([("7", "north"), ("7", "south"), ("7", ""), ("8", "")])
        for tags in [{"StudyInstanceUID": uid(seed), "IssuerOfPatientID": issuer}]
    ]
    assert lmep.evaluate(frames, mask=mask, from_masks=True, steps=1, jobs=1).patients == 2
