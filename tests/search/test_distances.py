import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lmep import distances
from lmep.distances import NAMES, check, nearest_in_blocks, pairwise
from lmep.errors import BadOption, LmepError
from tests.search.plain import KINDS, make

FORMULAS = {
    "d1": lambda x, q: np.sum(abs(x - q) / (1 + abs(x) + abs(q))),
    "l1": "cityblock",
    "l2": "euclidean",
    "cosine": "cosine",
    "chi2": lambda x, q: np.sum((x - q) ** 2 / np.maximum(x + q, 1e-300)),
    "hellinger": lambda x, q: np.linalg.norm(x**0.5 - q**0.5) / 2**0.5,
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("length", [1, 15, 16, 17, 59, 177, 1024])
def test_distances_follow_their_formulas(name, length):
    for kind in ["histograms"] if name in ("chi2", "hellinger") else ["histograms", "signed"]:
        vectors = make(kind, length, 11, length)
        expected = cdist(vectors[:3].astype(float), vectors.astype(float), FORMULAS[name])
        assert pairwise(vectors[:3], vectors, name) == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("d1", 3 / 4 + 4 / 5), ("l1", 7), ("l2", 5), ("cosine", 1), ("chi2", 7), ("hellinger", 3.5**0.5)],
)
def test_a_pair_worked_out_on_paper(name, expected):
    assert pairwise([[3, 0]], [[0, 4]], name)[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("name", "scale"), [("d1", 3e38), ("l2", 1e30), ("cosine", 1e30), ("cosine", 1e-30)])
def test_extreme_values_neither_overflow_nor_vanish(name, scale):
    vectors = np.tanh(make("signed", 0, 6, 40)) * np.float32(scale)
    vectors = np.vstack([vectors, abs(vectors)])
    expected = cdist(vectors.astype(float), vectors.astype(float), FORMULAS[name])
    assert pairwise(vectors, vectors, name) == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_pair_gets_the_same_bits_wherever_it_stands(name, kind):
    vectors = make(kind, 1, 23, 37)
    matrix = pairwise(vectors, vectors, name)
    alone = [[pairwise([q], [x], name)[0, 0] for x in vectors] for q in vectors[:5]]
    assert matrix[:5].tolist() == np.array(alone).tolist()
    assert not matrix.diagonal().any()
    assert (matrix >= 0).all()
    assert not np.signbit(matrix).any()


def test_a_zero_vector_has_no_direction():
    zero, other = np.zeros(20), np.ones(20)
    assert pairwise([zero], [zero, other], "cosine").tolist() == [[0, 1]]


def test_blocks_rank_like_a_stable_sort(monkeypatch):
    monkeypatch.setattr(distances, "_BLOCK_PAIRS", 7 * 60)
    vectors = make("copies", 2, 60, 20)
    matrix, seen = pairwise(vectors, vectors), 0
    for start, rows, ranked in nearest_in_blocks(vectors, vectors):
        assert start == seen
        seen += len(rows)
        assert rows.tolist() == matrix[start:seen].argsort(kind="stable").tolist()
        assert ranked.tolist() == np.sort(matrix[start:seen]).tolist()
    assert seen == 60


def test_nothing_to_compare_gives_an_empty_matrix():
    assert pairwise(np.ones((2, 20)), np.ones((0, 20))).shape == (2, 0)
    assert pairwise(np.ones((0, 20)), np.ones((2, 20))).shape == (0, 2)


def test_bad_input_is_named():
    with pytest.raises(BadOption, match="unknown distance 'L7': choose from d1, l1"):
        pairwise([[1]], [[1]], "L7")
    with pytest.raises(BadOption, match=r"histograms only: choose from d1, l1, l2, cosine$"):
        check("chi2", histogram=False)
    with pytest.raises(LmepError, match=r"shape \(1, 2\): give rows of 3 values"):
        pairwise([[1, 2]], [[1, 2, 3]])
    with pytest.raises(LmepError, match="vector 1 holds NaN"):
        next(nearest_in_blocks([[1]], [[1], [np.nan]]))
