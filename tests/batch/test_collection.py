"""One collection, from files, from memory and from an index."""

import shutil

import numpy as np
import pytest
from pyarrow import parquet

import lmep
from lmep import export
from lmep.index import browse
from lmep.vectors import spool
from tests.scans import pages, png, study, texture


@pytest.fixture
def scans(tmp_path):
    return study(tmp_path / "scans")


def test_files_frames_and_arrays_give_the_same_vectors(scans):
    files = lmep.features(scans, "lbp")
    frames = [lmep.read(item.path)[0] for item in files.items]
    for source in frames, [frame.pixels for frame in frames], np.stack([frame.pixels for frame in frames]):
        found = lmep.features(source, "lbp")
        assert np.array_equal(found.vectors, files.vectors)
        assert np.array_equal(found.view(3).frame.pixels, frames[3].pixels)
    assert [item.patient for item in lmep.features(frames, "lbp").items] == [i.patient for i in files.items]
    assert len({item.patient for item in found.items}) == 18


def test_an_example_gives_the_vector_of_its_part(tmp_path):
    path, box = png(tmp_path / "a.png", 0), (4, 4, 20, 24)
    found = lmep.features([lmep.Example(path, region=box), lmep.Example(texture(0), region=box)], "lbp")
    assert (found.vectors == lmep.describe(path, "lbp", region=box)).all()


def test_what_is_no_image_gets_a_message(tmp_path):
    with pytest.raises(lmep.LmepError, match="array of real numbers"):
        lmep.features([object()])
    with pytest.raises(TypeError, match="lables"):
        lmep.features([texture(0)], lables="a.csv")
    with lmep.Index(tmp_path / "index") as index, pytest.raises(lmep.LmepError, match="add_vectors"):
        index.add([texture(0)])


@pytest.mark.parametrize("at_once", [0, 100])
def test_an_index_gives_the_same_collection_without_its_sources(scans, tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(browse, "LOADED_AT_ONCE", at_once)
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 800)
    expected = lmep.features(scans, "lbp")
    with lmep.Index(tmp_path / "index", "lbp") as index:
        index.add(scans)
        shutil.rmtree(scans)
        found, some = index.collection(), index.collection({"patient": "P2"})
    assert found.to_arrow().equals(expected.to_arrow())
    assert not found.vectors.flags.owndata
    assert some.take([5, 0]).to_arrow().equals(expected.take([11, 6]).to_arrow())


def test_tables_hold_the_label_tables_columns(tmp_path):
    png(tmp_path / "a.png", 0)
    (tmp_path / "t.csv").write_text("path,label,site\na.png,<b>,north\n")
    found = lmep.features(tmp_path, "lbp", labels=tmp_path / "t.csv")
    assert found.to_pandas().loc[0, ["label", "site", "frame"]].tolist() == ["<b>", "north", 0]
    assert "&lt;b&gt;" in found._repr_html_()


def test_describe_and_search_pick_the_same_frame_for_a_mask(tmp_path):
    import tifffile

    path, mask = pages(tmp_path / "stack.tif", range(5)), np.zeros((5, 40, 40), np.uint8)
    mask[4, 8:30, 8:30] = 1
    tifffile.imwrite(tmp_path / "mask.tif", mask, photometric="minisblack")
    vector = lmep.describe(path, "lbp", mask=tmp_path / "mask.tif")
    assert np.array_equal(vector, lmep.describe(texture(4), "lbp", mask=mask[4]))


def test_external_vectors_of_any_length_are_searched_by_euclidean_distance(tmp_path, cli):
    vectors = np.random.default_rng(0).normal(size=(50, 7)).astype(np.float32)
    with lmep.Index(".lmep", "external:length=7") as index:
        index.add_vectors([f"v{n}" for n in range(50)], vectors)
        with pytest.raises(lmep.LmepError, match="add_vectors"):
            index.search(texture(0))
        assert np.array_equal(index.collection().vectors, vectors)
    distances = np.linalg.norm(vectors - vectors[3], axis=1)
    hits = cli("search", "v3", "--format", "json").json
    assert [hit["path"] for hit in hits] == [f"v{n}" for n in np.argsort(distances)[1:11]]
    assert [hit["distance"] for hit in hits] == pytest.approx(np.sort(distances)[1:11])


def test_the_patients_of_added_vectors_are_known(tmp_path):
    with lmep.Index(tmp_path / "index", "external:length=2") as index:
        index.add_vectors(list("abc"), np.eye(3, 2), series=["s", "t", ""], patients=["P1", "", ""])
        assert [item.patient_source for item in index.collection().items] == ["group", "series", "series"]
        assert index.totals()["patient_sources"] == {"group": 1, "series": 2}


def test_hits_show_themselves_as_a_picture(scans, tmp_path):
    with lmep.Index(tmp_path / "index", "lbp") as index:
        index.add(scans)
        shown = index.search(scans / "P1/ct/0.dcm")._repr_html_()
    assert "data:image/png;base64,iVBOR" in shown
    assert "--" not in shown


def test_masks_may_be_arrays():
    images, masks = np.stack([texture(0), texture(1)]), np.tril(np.ones((2, 40, 40), bool))
    masks[1] = ~masks[1]
    for given, own in (masks[0], masks[[0, 0]]), (masks, masks):
        expected = [lmep.describe(image, "lbp", mask=mask) for image, mask in zip(images, own, strict=True)]
        assert np.array_equal(lmep.features(images, "lbp", mask=given).vectors, expected)


def test_a_measure_that_a_whole_chunk_lacks_is_still_a_number(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "CHUNK_VALUES", 1)
    mask = np.pad(np.ones((10, 10), bool), 15)
    frames = [lmep.Frame(pixels=texture(0), spacing=spacing) for spacing in (None, (0.5, 0.5))]
    lmep.features(frames, mask=mask, lesions=True).save(tmp_path / "lesions.parquet")
    table = parquet.read_table(tmp_path / "lesions.parquet")
    assert table["area_mm2"].to_pylist() == [None, 25]
    assert table["volume_mm3"].type == "double"


def test_a_segment_of_an_array_may_have_a_large_value():
    labels = np.full((40, 40), 1_000_001)
    labels[:20] += 1
    vector = lmep.describe(texture(0), "lbp", mask=labels, segment=1_000_002)
    assert np.array_equal(vector, lmep.describe(texture(0), "lbp", mask=labels > 1_000_001))
