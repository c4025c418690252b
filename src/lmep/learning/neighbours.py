"""The `knn` classifier: a vote of the nearest training images by the descriptor's distance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmep.learning.items import Numbers
from lmep.learning.points import Points

CHOICES = (1, 3, 5, 7, 9, 11, 15, 21)
_MOST_TUNING_QUERIES = 1000


@dataclass(frozen=True)
class Neighbours:
    points: Points
    labels: Numbers
    k: int

    @classmethod
    def fit(cls, points: Points, labels: Numbers, groups: Numbers, seed: int) -> "Neighbours":
        """Choose the k that labels most training images rightly from the other training groups."""
        queries = np.random.default_rng(seed).permutation(len(points))[:_MOST_TUNING_QUERIES]
        most = min(CHOICES[-1], len(points) - int(np.bincount(groups).max()))
        near = labels[_nearest(points[queries], points, most, groups[queries], groups)]

        def right(k: int) -> int:
            return int(
                np.count_nonzero(_votes(near[:, :k], labels.max() + 1).argmax(axis=1) == labels[queries])
            )

        return cls(points, labels, max((k for k in CHOICES if k <= most), key=right))

    def __call__(self, queries: Points) -> NDArray[np.float64]:
        return _votes(self.labels[_nearest(queries, self.points, self.k)], self.labels.max() + 1)


def _nearest(
    queries: Points,
    points: Points,
    k: int,
    query_groups: Numbers | None = None,
    groups: Numbers | None = None,
) -> Numbers:
    """The k nearest points outside each query's group. Equal distances rank in the order of the points."""
    nearest, start = np.empty((len(queries), k), np.intp), 0
    for block in queries.distances(points):
        rows = slice(start, start := start + len(block))
        if query_groups is not None:
            block[query_groups[rows, None] == groups] = np.inf
        # Distances are not negative, so they sort as their bits do.
        keys = block.view(np.int32).astype(np.int64) << 32 | np.arange(len(points))
        keys.partition(k - 1)
        nearest[rows] = np.sort(keys[:, :k]) & 0xFFFFFFFF
    return nearest


def _votes(near: Numbers, labels: int) -> NDArray[np.float64]:
    """Each label's share of the votes. A tiny bonus, halved at each rank, gives a tie to the nearest."""
    weights = 1 + 1e-7 * 0.5 ** np.arange(near.shape[1])
    votes = np.zeros((len(near), labels))
    np.add.at(votes, (np.arange(len(near))[:, None], near), weights)
    shares: NDArray[np.float64] = votes / weights.sum()
    return shares
