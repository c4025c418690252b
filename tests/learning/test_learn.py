"""The learned distance for whole items: in an index, on the command line, and in `evaluate`."""

import sqlite3
from unittest.mock import Mock

import numpy as np
import pytest

import lmep
from lmep.errors import BadOption, LmepError
from lmep.index.generation import Generation
from lmep.vectors import sketches
from tests.learning.textures import write_table

LENGTH = 24


def cohort(patients=40, size=5, seed=0, signal=1.5):
    """The label lies in two quiet values. The other values are loud, and tell nothing."""
    random, patient = np.random.default_rng(seed), np.repeat(np.arange(patients), size)
    label = patient // 2 % 2
    vectors = 3 * random.normal(size=(len(patient), LENGTH))
    vectors[:, :2] = signal * label[:, None] + 0.5 * random.normal(size=(len(patient), 2))
    names = [f"v{seed}-{row}" for row in range(len(patient))]
    return names, vectors, [f"p{seed}-{each}" for each in patient], np.array(["a", "b"])[label]


def fill(index, names, vectors, patients, labels):
    index.add_vectors(names, vectors, patients=patients, labels=labels)


@pytest.fixture
def index(tmp_path):
    """Every other patient is labelled."""
    names, vectors, patients, labels = cohort()
    with lmep.Index(tmp_path / ".lmep", f"external:length={LENGTH}") as index:
        fill(index, names, vectors, patients, np.where(np.arange(200) // 5 % 2, "", labels))
        yield index


def precision(index, seed=0, **options):
    """Among the unlabelled items of one cohort."""
    names, _, _, labels = cohort(seed=seed)
    truth, where = dict(zip(names, labels, strict=True)), {"label": "", "patient": f"p{seed}-*"}
    queries = index.items(where)[::3]
    return np.mean(
        [
            truth[hit.path] == truth[item.path]
            for item in queries
            for hit in index.search(item, where=where, **options)
        ]
    )


def found(index, query="v0-7", **options):
    return [(hit.path, round(hit.distance, 4)) for hit in index.search(query, **options)]


def test_it_helps_unlabelled_and_later_items_until_it_is_forgotten(index):
    plain, vectors, nearest = found(index), index.collection().vectors.copy(), index.nearest(np.ones(LENGTH))
    learning = index.learn()
    assert (learning.adopted, learning.items, learning.patients) == (True, 100, 20)
    assert 0.2 < learning.interval[0] < learning.gain < learning.interval[1]
    assert precision(index, distance="l2") < 0.6 < 0.9 < precision(index)
    assert (index.search("v0-7").distance, found(index, distance="l2")) == ("learned", plain)
    assert np.array_equal(index.collection().vectors, vectors)
    assert index.nearest(np.ones(LENGTH)) == nearest
    assert lmep.evaluate(index, classifiers="none").best.distance == "l2"

    fill(index, *cohort(seed=1)[:3], None)
    with lmep.Index(index.folder) as again:
        assert precision(again, seed=1) > 0.9
    index.remove(cohort(seed=1)[0])
    assert precision(index) > 0.9
    assert (index.forget(), index.forget(), index.info()["learned"]) == (True, False, None)
    assert found(index) == plain
    assert not list(index.folder.glob("*/learned-*"))
    with pytest.raises(LmepError, match="run lmep learn first"):
        index.search("v0-7", distance="learned")


def test_hits_still_look_like_the_query_which_finds_itself_first(index):
    index.learn()
    items, shares = index.items(), []
    for item in items[::7]:
        own, *hits = index.search(item, 11, exclude="none")
        assert (own.id, own.distance) == (item.id, 0)
        plain = [hit.id for hit in index.search(item, 200, distance="l2", exclude="none")]
        shares += [plain.index(hit.id) / 200 for hit in hits]
    assert np.mean(shares) < 0.2  # 0.5 if they were sorted by label alone


@pytest.mark.parametrize("per", ["frame", "patient"])
def test_the_search_is_exact_also_when_pruned(index, monkeypatch, per):
    monkeypatch.setattr(sketches, "SEGMENT", 512)
    with lmep.Index(index.folder) as index:
        fill(index, *cohort(200, seed=1)[:3], None)
        index.learn()
        assert list(index.folder.glob("*/learned-*/sketches-*"))
        query, best = index.items()[0], {}
        for item in index.items({"patient": "p1-*"}):
            key = item.id if per == "frame" else item.patient
            best[key] = min(best.get(key, (np.inf,)), (index.compare(query, item).distance, item.id))
        hits = index.search(query, 15, per=per, where={"patient": "p1-*"})
        assert [(hit.distance, hit.id) for hit in hits] == [
            pytest.approx(pair, abs=1e-4) for pair in sorted(best.values())[:15]
        ]


def test_five_patients_are_enough_and_fewer_change_nothing(tmp_path):
    names, vectors, patients, labels = cohort(size=12, signal=3)
    with lmep.Index(tmp_path / "index", f"external:length={LENGTH}") as index:
        for shown, message in (0, "no labels"), (24, "label 'a', and learning needs two"), (48, "4 patients"):
            fill(index, names, vectors, patients, np.where(np.arange(480) < shown, labels, ""))
            revision = index.revision
            with pytest.raises(LmepError, match=message):
                index.learn()
            assert index.revision == revision
        fill(index, names, vectors, patients, np.where(np.arange(480) < 60, labels, ""))
        assert index.learn().adopted


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_show_no_gain(tmp_path, cli, seed):
    names, vectors, patients, _ = cohort()
    labels = np.random.default_rng(seed).permutation(["a"] * 30 + ["b"] * 10).repeat(5)
    with lmep.Index(".lmep", f"external:length={LENGTH}") as index:
        fill(index, names, vectors, patients, labels)
        revision, outcome = index.revision, cli("learn")
        assert (outcome.status, outcome.out[:7], index.revision) == (0, "No gain", revision)
        assert lmep.evaluate(index, distance="learned", classifiers="none").best.gains["arp"].gain == 0


def test_evaluate_lets_only_the_other_folds_teach_and_answer(index, cli):
    arguments = "evaluate", "--index", ".lmep", "--distance", "learned"
    [result] = cli(*arguments, "--format", "json", "--report", "report.html").json["results"]
    assert result["distance"] == "learned"
    assert result["gains"]["arp"]["plain"] < 0.6 < 0.9 < result["arp"]["10"]
    assert result["arr"]["10"] == pytest.approx(
        result["arp"]["10"] * 10 / 40
    )  # of the 40 matches in four folds
    assert "Learning adds" in cli(*arguments).out
    with pytest.raises(BadOption, match="paper"):
        lmep.evaluate(index, distance="learned", protocol="paper")


def test_the_commands_say_what_ranks_and_when_labels_have_changed(index, cli):
    assert "95% interval" in cli("learn").out
    assert "learned from labels; --distance l2 gives the plain one" in cli("search", "v0-7").err
    assert "learned" not in cli("search", "v0-7", "--distance", "l2").err
    fill(index, *cohort(2, seed=1)[:3], None)
    assert "Learned     a distance for items" in cli("info").out
    assert not cli("info", "--format", "json").json["learned"]["stale"]
    index.set_label(index.items()[0], "b")
    assert "labels have changed since" in cli("info").out
    assert cli("learn", "--format", "json").json["adopted"]
    assert "changed" not in cli("info").out
    assert cli("learn", "--forget").status == 0
    assert "Learned" not in cli("info").out


def test_a_table_teaches_and_changes_no_item(tmp_path, cli):
    names, vectors, patients, labels = cohort()
    rows = [{"path": name, "kind": label} for name, label in zip(names[:100], labels, strict=False)]
    with lmep.Index(".lmep", f"external:length={LENGTH}") as index:
        fill(index, names, vectors, patients, None)
        items, table = index.items(), write_table(tmp_path / "some.csv", rows)
        assert (
            "100 labelled items of 20 patients"
            in cli("learn", "--labels", table, "--column", "label=kind").out
        )
        assert (index.items(), index.info()["learned"]["stale"]) == (items, False)
        assert precision(index) > 0.9
        assert lmep.train(index, table, columns={"label": "kind"}).labels == {"a": 50, "b": 50}
        write_table(table, rows[1:])
        assert index.info()["learned"]["stale"]


@pytest.mark.parametrize("place", ["embed", "delete_others"])
def test_a_failure_leaves_the_last_commit_and_a_reader_follows_the_next(index, monkeypatch, place):
    index.learn()
    before, work, calls = found(index), getattr(Generation, place), []
    index.set_label(index.items()[:5], "b")

    def fail(self, *arguments):
        if place == "embed":
            work(self, *arguments)
        calls.append(self)
        if place == "embed" or len(calls) > 1:
            raise KeyboardInterrupt

    with lmep.Index(index.folder) as other, monkeypatch.context() as patched:
        patched.setattr(Generation, place, fail)
        with pytest.raises(KeyboardInterrupt):
            other.learn()
    assert (found(index) == before) == index.info()["learned"]["stale"] == (place == "embed")
    index.learn()
    assert found(index) != before
    assert len(list(index.folder.glob("*/learned-*"))) == 1


def stored_bytes(index):
    return b"".join(path.read_bytes() for path in index.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("by_table", [False, True])
@pytest.mark.parametrize("gone", [slice(0, 5), slice(195, 200)], ids=["labelled", "unlabelled"])
def test_after_a_removal_the_distance_is_as_if_the_patient_had_never_been(
    tmp_path, monkeypatch, by_table, gone
):
    monkeypatch.setattr("lmep.index.writer.CHEAP_BYTES", 0)  # as in a large index
    names, vectors, patients, labels = map(np.array, cohort())
    labels[100:], patients[gone], kept = "", "ALICE", np.delete(np.arange(200), gone)

    def taught(folder, rows):
        index = lmep.Index(tmp_path / folder, f"external:length={LENGTH}")
        fill(index, names[rows], vectors[rows], patients[rows], None if by_table else labels[rows])
        table = {"path": names[rows], "label": labels[rows], "group": patients[rows]}
        assert index.learn(table if by_table else None).adopted
        return index

    with taught("all", slice(None)) as index, taught("fresh", kept) as fresh:
        metric = index._reader.read(lambda at: at.generation.metric)
        traces = [b"ALICE", np.float32(vectors[gone][0]).tobytes(), metric.scaler.mean.tobytes()]
        traces.append(metric.network.centres[0, :8].tobytes())
        assert all(trace in stored_bytes(index) for trace in traces)
        index.remove(names[gone].tolist())
        assert not any(trace in stored_bytes(index) for trace in traces)
        assert (index.search("v0-7").distance, found(index)) == ("learned", found(fresh))
        assert index.info()["learned"] == fresh.info()["learned"]


def test_a_table_still_teaches_items_that_were_added_again(tmp_path):
    names, vectors, patients, labels = cohort()
    with lmep.Index(tmp_path / "index", f"external:length={LENGTH}") as index:
        fill(index, names, vectors, patients, None)
        index.learn({"path": names[:100], "label": labels[:100]})
        before = found(index)
        fill(index, names, vectors, patients, None)
        assert (found(index), index.info()["learned"]["items"]) == (before, 100)


@pytest.mark.parametrize("left", [20, 0])
def test_too_few_left_to_learn_from_give_the_plain_distance(index, caplog, left):
    index.learn()
    index.remove(cohort()[0][left:])
    assert (index.learned, list(index.folder.glob("*/learned-*"))) == ([], [])
    assert "plain distance again" in caplog.text
    assert index.search(index.items()[0]).distance == "l2" if left else index.items() == []


def test_a_removal_that_was_interrupted_is_finished_by_the_next_write(index, monkeypatch):
    index.learn()
    with monkeypatch.context() as patched:
        patched.setattr(Generation, "embed", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            index.remove(cohort()[0][:5])
    assert (len(found(index)), index.info()["learned"]["items"]) == (10, 100)
    fill(index, *cohort(1, seed=1)[:3], None)
    assert index.info()["learned"]["items"] == 95


def test_damage_to_what_was_learned_is_named(index, cli):
    index.learn()
    with sqlite3.connect(index.folder / "catalogue.sqlite") as sql:
        sql.execute("UPDATE learned SET arrays = substr(arrays, 99)")
    sql.close()
    assert "is damaged" in cli("search", "v0-7").err


def test_marks_become_a_classifier_against_the_background(tmp_path):
    names, vectors, patients, labels = cohort(200, signal=3)
    with lmep.Index(tmp_path / "index", f"external:length={LENGTH}") as index:
        fill(index, names, vectors, patients, labels)
        scores = []
        for item in index.items()[::25]:
            hits = index.search(item)
            marks = {
                "like": [hit for hit in hits if hit.label == item.label],
                "unlike": [hit for hit in hits if hit.label != item.label],
            }
            new = {"patient": list(set(patients) - {hit.patient for hit in hits})}
            scores += [
                [
                    np.mean([hit.label == item.label for hit in index.search(item, where=new, **each)])
                    for each in ({}, marks)
                ]
            ]
    plain, marked = np.mean(scores, axis=0)
    assert marked > plain + 0.1


def test_what_is_worth_labelling_covers_the_collection_and_then_what_is_in_doubt(index, tmp_path):
    centres = 20 * np.eye(LENGTH)[np.arange(120) % 4]
    with lmep.Index(tmp_path / "clusters", f"external:length={LENGTH}") as clusters:
        vectors = centres + np.random.default_rng(0).normal(size=centres.shape)
        clusters.add_vectors(list(map(str, range(120))), vectors, labels=["a"] + [""] * 119)
        assert sorted(int(item.path) % 4 for item in clusters.worth_labelling(3)) == [1, 2, 3]
    index.learn()
    chosen = index.worth_labelling(5)
    assert ({item.label for item in chosen}, len({item.patient for item in chosen})) == ({None}, 5)

    def margin(items):
        return np.mean([abs(index.vector(item)[:2].mean() - 0.75) for item in items])

    assert margin(chosen) < margin(index.items({"label": ""}))
    assert len(index.worth_labelling(500)) == 100
