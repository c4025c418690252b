"""Precision, recall and average precision of every query, under both protocols from one ranking."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.distances import nearest_in_blocks
from lmep.kernels.jit import kernel
from lmep.learning.bootstrap import Floats
from lmep.learning.items import Items, Numbers, Protocol
from lmep.learning.points import Vectors

DEPTH = 100


@dataclass(frozen=True)
class Scores:
    """Each query's results. Recall and average precision are NaN for a query with no possible match."""

    found: Floats  #: queries x n: the matches among the n nearest, for n from 1
    relevant: Numbers  #: the matches that could have been returned
    average_precision: Floats
    nearest: NDArray[np.int32]  #: queries x n: the rows returned

    @property
    def depth(self) -> int:
        return int(self.found.shape[1])

    def precision(self, n: int) -> Floats:
        return self.found[:, n - 1] / n

    def recall(self, n: int) -> Floats:
        return _share(self.found[:, n - 1], self.relevant)


def retrieve(
    vectors: Vectors,
    distance: str,
    items: Items,
    *,
    depth: int = DEPTH,
    threads: int = 1,
    matrix: Vectors | None = None,
) -> dict[Protocol, Scores]:
    """Search the collection with each of its items.

    Parameters
    ----------
    depth : int
        The largest n. A protocol's scores stop earlier if some query has fewer candidates.
    threads : int
    matrix : array, (items, items), optional
        Receives the distances, which are otherwise never held together.
    """
    nearest = np.zeros((2, len(items), min(depth, len(items))), np.int32)
    sums = np.zeros((2, len(items)))
    tags = [column.astype(np.int32) for column in (items.labels, items.groups, items.contents)]

    def search(first: int) -> None:
        for block in nearest_in_blocks(vectors[first : first + step], vectors, distance):
            start = first + block.start
            _walk(block.rows, start, *tags, nearest, sums)
            if matrix is not None:
                np.put_along_axis(
                    matrix[start : start + len(block.rows)], block.rows, block.distances, axis=1
                )

    step = min(512, -(-len(items) // threads))  # short tasks, so that an interrupt is soon obeyed
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(search, range(0, len(items), step)))

    def scores(protocol: Protocol, side: int) -> Scores:
        candidates, relevant = items.candidates(protocol)
        rows = nearest[side, :, : candidates.min()]
        found = np.cumsum(items.labels[rows] == items.labels[:, None], axis=1, dtype=np.float64)
        return Scores(found, relevant, _share(sums[side], relevant), rows)

    return {"grouped": scores("grouped", 0), "paper": scores("paper", 1)}


def by_chance(items: Items, protocol: Protocol, depth: int = DEPTH) -> Scores:
    """The expected scores of a descriptor that knows nothing. Under `paper` it still finds the query."""
    candidates, relevant = items.candidates(protocol)
    sure = int(protocol == "paper")
    # After the sure hit, `matches` lie at random among `places`.
    places, matches = candidates - sure, relevant - sure
    rate = matches / np.maximum(places, 1)
    found = sure + np.outer(rate, np.arange(1, min(depth, candidates.min()) + 1) - sure)
    # A match at rank r has before it the sure hit and, on average, `others` of a match for each other place.
    others = (matches - 1) / np.maximum(places - 1, 1)
    reciprocals = np.append(0, np.cumsum(1 / np.arange(1, len(items) + 1)))[candidates] - sure
    precisions = (1 + sure) * (1 - others) * reciprocals + others * places
    return Scores(
        found, relevant, _share(sure + rate * precisions, relevant), np.empty((len(items), 0), np.int32)
    )


def _share(part: Floats, whole: Numbers) -> Floats:
    shares: Floats = np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
    return shares


@kernel
def _walk(
    rankings: Any, start: int, labels: Any, groups: Any, contents: Any, nearest: Any, sums: Any
) -> None:
    """Go down each ranking: keep its head, and sum the precision at every match. Side 0 is `grouped`."""
    size, depth = len(labels), nearest.shape[2]
    reciprocal = 1.0 / np.maximum(np.arange(size + 1), 1)
    flags = np.empty(size, np.uint8)
    for offset in range(len(rankings)):
        query, ranking = start + offset, rankings[offset]
        label, group, content = labels[query], groups[query], contents[query]
        for row in range(size):
            flags[row] = (labels[row] == label) + 2 * ((groups[row] != group) & (contents[row] != content))
        rank = found = found_apart = 0
        total = total_apart = 0.0
        for place in range(size):
            hit = np.uint32(ranking[place])
            match, apart = flags[hit] & 1, flags[hit] >> 1
            if rank < depth and apart:
                nearest[0, query, rank] = hit
            rank += apart
            found += match
            found_apart += match & apart
            total += (match * found) * reciprocal[np.uint32(place + 1)]
            total_apart += ((match & apart) * found_apart) * reciprocal[np.uint32(rank)]
        for place in range(depth):
            nearest[1, query, place] = ranking[place]
        sums[0, query], sums[1, query] = total_apart, total
