"""Precision, recall and average precision of every query, under both protocols from one ranking."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.distances import nearest_in_blocks, ranked
from lmep.kernels.ranks import walk
from lmep.learning.bootstrap import Floats
from lmep.learning.points import Space, Vectors
from lmep.learning.truth import GroundTruth, Numbers, Protocol
from lmep.workers.threads import in_threads

DEPTH = 100
_SIDES: tuple[Protocol, Protocol] = "grouped", "paper"


@dataclass(frozen=True)
class Scores:
    """Each query's results. Recall and average precision are NaN for a query with no possible match."""

    found: Floats  #: queries x n: the matches among the n nearest, for n from 1
    relevant: Numbers  #: the matches that could have been returned
    average_precision: Floats

    @property
    def depth(self) -> int:
        return int(self.found.shape[1])

    def precision(self, n: int) -> Floats:
        return self.found[:, n - 1] / n

    def recall(self, n: int) -> Floats:
        return _share(self.found[:, n - 1], self.relevant)

    def measures(self, n: int) -> dict[str, Floats]:
        """Each query's part in the three headline figures."""
        return {"arp": self.precision(n), "arr": self.recall(n), "map": self.average_precision}


@dataclass(frozen=True)
class Search:
    """A collection searched with each of its items."""

    truth: GroundTruth
    protocol: Protocol
    scores: dict[Protocol, Scores]  #: a protocol's scores stop where some query has no more candidates
    nearest: NDArray[np.int32]  #: queries x n: the rows that `protocol` returns
    pull_on_map: Floats

    def pulls(self, n: int) -> dict[str, Floats]:
        """For each measure, how much the sum over all queries grows with the weight of each item as a hit.

        An item counts twice in a retrieval figure: as a query, and as something to be found. Intervals that
        resample only the queries are much too narrow.
        """
        truth, scores, top = self.truth, self.scores[self.protocol], self.nearest[:, :n]
        matches = truth.labels[self.nearest] == truth.labels[:, None]
        # One more of a hit displaces one at the edge, which matches about as often as those just beyond it.
        edge = (matches[:, n : 2 * n] if n < scores.depth else matches[:, n // 2 :]).mean(axis=1)
        gains = (matches[:, :n] - edge[:, None]) * (top != np.arange(len(truth))[:, None])
        per_match = 1 / np.maximum(scores.relevant, 1)
        # One more of a possible match also lowers the recall of each query that could have returned it.
        burden = scores.found[:, n - 1] * per_match**2
        burdens: Any = np.bincount(truth.labels, burden)[truth.labels]
        if self.protocol == "grouped":
            peers = np.unique(truth.labels * truth.group_count + truth.groups, return_inverse=True)[1]
            burdens -= np.bincount(peers, burden)[peers]
        return {
            "arp": np.bincount(top.ravel(), gains.ravel(), len(truth)) / n,
            "arr": np.bincount(top.ravel(), (gains * per_match[:, None]).ravel(), len(truth)) - burdens,
            "map": self.pull_on_map,
        }


class Batch(NamedTuple):
    """Queries, and what all items look like to them."""

    rows: Numbers
    queries: Vectors
    vectors: Vectors
    distance: str


def search(
    space: Space,
    truth: GroundTruth,
    protocol: Protocol = "grouped",
    threads: int = 1,
    batches: Iterable[Batch] | None = None,
) -> Search:
    """Rank the collection for each of its items, a block at a time.

    `batches` take the place of the space, where queries differ in their distance.
    """
    side = _SIDES.index(protocol)
    nearest = np.zeros((2, len(truth), min(DEPTH, len(truth))), np.int32)
    precisions = np.zeros((2, len(truth)))
    tags = np.array([truth.labels, truth.groups, truth.contents], np.int32)

    # Tasks long enough to hide their set-up, yet many enough to share out and to obey an interrupt.
    step = min(max(len(truth) // 24, 128), 1024)

    def task(batch: Batch, first: int) -> Floats:
        pull = np.zeros(len(truth))
        queries = batch.queries[first : first + step]
        if batches or space.matrix is None:
            blocks = nearest_in_blocks(queries, batch.vectors, batch.distance)
        else:
            blocks = ranked(space.matrix[first : first + step].__getitem__, len(queries), len(truth))
        for block in blocks:
            rows = batch.rows[first + block.start :][: len(block.rows)]
            walk(block.rows, rows, tags, side, nearest, precisions, pull)
        return pull

    pull = np.zeros(len(truth))
    for batch in batches or [Batch(np.arange(len(truth)), space.vectors, space.vectors, space.distance)]:
        pull = sum(in_threads(partial(task, batch), range(0, len(batch.rows), step), threads), pull)
    scores = {}
    for name, rows, sums in zip(_SIDES, nearest, precisions, strict=True):
        candidates, relevant = truth.candidates(name)
        matches = truth.labels[rows[:, : candidates.min()]] == truth.labels[:, None]
        scores[name] = Scores(np.cumsum(matches, axis=1, dtype=np.float64), relevant, _share(sums, relevant))
    return Search(truth, protocol, scores, nearest[side, :, : scores[protocol].depth], pull)


def by_chance(truth: GroundTruth, protocol: Protocol) -> Scores:
    """The expected scores of a descriptor that knows nothing. Under `paper` it still finds the query."""
    candidates, relevant = truth.candidates(protocol)
    sure = int(protocol == "paper")
    # After the sure hit, `matches` lie at random among `places`.
    places, matches = candidates - sure, relevant - sure
    rate = matches / np.maximum(places, 1)
    found = sure + np.outer(rate, np.arange(1, min(DEPTH, candidates.min()) + 1) - sure)
    # A match at rank r has before it the sure hit and, on average, `others` of a match for each other place.
    others = (matches - 1) / np.maximum(places - 1, 1)
    reciprocals = np.append(0, np.cumsum(1 / np.arange(1, len(truth) + 1)))[candidates] - sure
    precisions = (1 + sure) * (1 - others) * reciprocals + others * places
    return Scores(found, relevant, _share(sure + rate * precisions, relevant))


def _share(part: Floats, whole: Numbers) -> Floats:
    shares: Floats = np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
    return shares
