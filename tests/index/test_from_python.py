"""What glue code gives and expects: regions as arrays, and results as tables."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import lmep
from tests.scans import png

BOX = (4, 6, 24, 20)


@pytest.fixture
def scans(tmp_path):
    for seed in range(6):
        png(tmp_path / "scans" / "ab"[seed % 2] / f"{seed}.png", seed)
    return tmp_path / "scans"


@pytest.mark.parametrize("region", [np.array(BOX), np.array(BOX, float), list(BOX), tuple(np.array(BOX))])
@pytest.mark.parametrize("lesions", [False, True])
def test_a_region_may_be_any_sequence(scans, region, lesions):
    rows = [(str(path), path.parent.name, "2,2,30,30") for path in sorted(scans.glob("*/*"))]
    table, query = pd.DataFrame(rows, columns=["path", "label", "region"]), scans / "a/0.png"
    with lmep.Index(scans.parent / "index", "lbp", lesions=lesions) as index:
        index.add(scans, labels=table, jobs=1)
        model = lmep.train(index, classifier="knn")

        def results(region):
            part = lmep.Example(query, region=region)
            return (
                index.search(query, frame=0, region=region),
                index.compare(part, part).distance,
                model.classify(query, region=region),
                model.predict(part, jobs=1),
                json.dumps([part.record(), lmep.features(part, "lbp", lesions=lesions).items[0].record()]),
            )

        assert results(region) == results(BOX)
        with pytest.raises(lmep.LmepError, match="four whole numbers"):
            index.search(query, region=np.array([4.5, 6, 24, 20]))


def test_an_empty_index_says_so(index, scans, caplog):
    assert index.search(scans / "a/0.png") == []
    assert f"The index {index.folder} is empty" in caplog.text
    index.add(scans, jobs=1)
    caplog.clear()
    assert index.search(scans / "a/0.png", where={"label": "none"}) == []
    assert not caplog.text


def test_hits_and_predictions_give_the_tables_of_the_command_line(index, scans, cli):
    def same(table, *arguments):
        printed = pd.read_csv(io.StringIO(cli(*arguments, "--format", "csv").out))
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(table.to_csv(index=False))), printed)

    index.add(scans, jobs=1)
    hits = index.search(query := scans / "a/0.png")
    same(hits.to_pandas(), "search", query, "--index", index.folder)
    (model := lmep.train(scans, descriptor="lbp", jobs=1)).save(saved := scans.parent / "m.model")
    for per in "frame", "patient":
        same(model.predict(scans, per=per, jobs=1).to_pandas(), "predict", saved, scans, "--per", per)
    for found in hits, model.predict(scans, jobs=1):
        assert pd.DataFrame(found)["path"].tolist() == [each.path for each in found]
