from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from lmep.distances import NAMES, pairwise
from lmep.learning.experiment import Experiment
from lmep.learning.points import Space
from lmep.learning.retrieval import by_chance, search
from lmep.learning.truth import GroundTruth

approx = pytest.approx


def on_a_line(*places):
    return Space(np.array(places, np.float32)[:, None], "l1")


def test_a_case_worked_on_paper():
    truth = GroundTruth.of("aabab", groups="ppqrs")
    scores = search(on_a_line(0, 1, 3, 7, 15), truth).scores
    # Outside their own groups the queries find: bab, bab, aaab, baab and abaa.
    grouped = scores["grouped"]
    assert grouped.found.tolist() == [[0, 1, 1], [0, 1, 1], [0, 0, 0], [0, 1, 2], [0, 1, 1]]
    assert grouped.precision(2).tolist() == [0.5, 0.5, 0, 0.5, 0.5]
    assert grouped.recall(2).tolist() == [1, 1, 0, 0.5, 1]
    assert grouped.average_precision == approx([1 / 2, 1 / 2, 1 / 4, (1 / 2 + 2 / 3) / 2, 1 / 2])
    assert scores["paper"].precision(2).tolist() == [1, 1, 0.5, 0.5, 0.5]
    assert scores["paper"].recall(2) == approx([2 / 3, 2 / 3, 1 / 2, 1 / 3, 1 / 2])


def test_a_query_with_no_possible_match_counts_in_precision_only():
    truth = GroundTruth.of("aab")
    curves = Experiment(truth, n=1).curves(search(on_a_line(0, 1, 5), truth).scores["grouped"])
    assert (curves.arp[1], curves.arr[1], curves.map) == (approx(2 / 3), 1, 1)
    assert vars(curves.by_label["b"]) == {"images": 1, "precision": 0, "recall": None, "map": None}


@given(st.lists(st.tuples(*[st.integers(0, top) for top in (4, 2, 5, 30)]), min_size=2, max_size=30))
def test_scores_equal_a_plain_statement_with_ties_and_copies(rows):
    places, labels, groups, contents = zip(*rows, strict=True)
    truth = GroundTruth.of(list(map(str, labels)), groups, contents)
    for protocol, scores in search(on_a_line(*places), truth).scores.items():
        for query in range(len(rows)):
            order = np.argsort(np.abs(np.array(places) - places[query]), kind="stable")
            if protocol == "grouped":
                order = order[
                    (truth.groups[order] != truth.groups[query])
                    & (np.take(contents, order) != contents[query])
                ]
            matches = truth.labels[order] == truth.labels[query]
            assert scores.found[query].tolist() == matches.cumsum()[: scores.depth].tolist()
            assert (truth.candidates(protocol)[0][query], scores.relevant[query]) == (
                len(order),
                matches.sum(),
            )
            expected = average_precision_score(matches, -np.arange(len(order))) if matches.any() else np.nan
            assert scores.average_precision[query] == approx(expected, nan_ok=True)


@pytest.mark.parametrize("distance", NAMES)
def test_blocks_threads_and_a_matrix_of_all_distances_change_nothing(distance):
    random = np.random.default_rng(0)
    vectors = random.random((300, 20), np.float32)
    truth = GroundTruth.of(
        [str(each) for each in random.integers(4, size=300)], random.integers(9, size=300).tolist()
    )
    remembering = Space(vectors, distance).with_matrix(threads=3)
    one, three = search(Space(vectors, distance), truth), search(remembering, truth, threads=3)
    assert np.array_equal(remembering.matrix, pairwise(vectors, vectors, distance))
    assert np.array_equal(one.nearest, three.nearest)
    assert np.array_equal(one.pull_on_map, three.pull_on_map)
    assert list(Experiment(truth).curves(one.scores["grouped"]).arp) == list(range(1, 101))


@pytest.mark.parametrize("protocol", ["grouped", "paper"])
def test_chance_is_the_mean_over_every_possible_ranking(protocol):
    truth = GroundTruth.of("aaabba", groups="ppqrst")
    chance = by_chance(truth, protocol)
    for query in range(6):
        others = [row for row in range(6) if row != query]
        if protocol == "grouped":
            orders = np.array(
                list(permutations(row for row in others if truth.groups[row] != truth.groups[query]))
            )
        else:
            orders = np.array([(query, *order) for order in permutations(others)])
        matches = truth.labels[orders] == truth.labels[query]
        found = matches.cumsum(axis=1)
        assert chance.found[query] == approx(found.mean(axis=0)[: chance.depth])
        precisions = (matches * found / np.arange(1, found.shape[1] + 1)).sum(axis=1) / found[:, -1]
        assert chance.average_precision[query] == approx(precisions.mean())


def test_the_pull_on_map_is_its_derivative_by_each_weight():
    random = np.random.default_rng(0)
    vectors, truth = (
        random.random((12, 4), np.float32),
        GroundTruth.of("abc" * 4, [0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7]),
    )

    def total(weights):
        for query, order in enumerate(pairwise(vectors, vectors).argsort()):
            order = order[truth.groups[order] != truth.groups[query]]
            matches = weights[order] * (truth.labels[order] == truth.labels[query])
            yield (matches * matches.cumsum() / weights[order].cumsum()).sum() / matches.sum()

    slopes = [(sum(total(1 + step)) - sum(total(1 - step))) / 2e-6 for step in 1e-6 * np.eye(12)]
    assert search(Space(vectors), truth).pull_on_map == approx(slopes, abs=1e-6)


def test_a_scan_exported_under_two_ids_is_one_group_but_a_shared_blank_slice_joins_none():
    contents = ["blank", 1, 2, 3, "blank", 4, 5, 1, 2, "blank"]
    truth = GroundTruth.of("a" * 10, groups="ppppqqqrrs", contents=contents)
    assert truth.groups.tolist() == [0, 0, 0, 0, 1, 1, 1, 0, 0, 0]
    assert truth.copies_across(truth.groups) == [[0, 4, 9]]
