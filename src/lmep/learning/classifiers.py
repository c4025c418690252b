"""Fit any classifier by name. All that it learns, scaling and tuning too, comes from the given points."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.learning import networks
from lmep.learning.networks import Network
from lmep.learning.points import Points, Space
from lmep.learning.scaling import Scaler
from lmep.learning.truth import Numbers

_NETWORKS = {"kernel": networks.kernel, "linear": networks.linear, "bnn": networks.bnn, "rbf": networks.rbf}
_NEIGHBOURS = (1, 3, 5, 7, 9, 11, 15, 21)
_MOST_TUNING_QUERIES = 1000


@dataclass(frozen=True)
class Neighbours:
    """`knn`: a vote of the nearest training images by the descriptor's distance."""

    points: Points
    labels: Numbers
    k: int

    @classmethod
    def fit(cls, points: Points, labels: Numbers, groups: Numbers, seed: int) -> "Neighbours":
        """Choose the k that labels most training images rightly from the other training groups."""
        queries = np.random.default_rng(seed).permutation(len(points))[:_MOST_TUNING_QUERIES]
        most = min(_NEIGHBOURS[-1], len(points) - int(np.bincount(groups).max()))
        near = labels[_nearest(points[queries], points, most, groups[queries], groups)]

        def right(k: int) -> int:
            voted = _votes(near[:, :k], labels.max() + 1).argmax(axis=1)
            return int(np.count_nonzero(voted == labels[queries]))

        return cls(points, labels, max((k for k in _NEIGHBOURS if k <= most), key=right))

    def __call__(self, queries: Points) -> NDArray[np.float64]:
        return _votes(self.labels[_nearest(queries, self.points, self.k)], self.labels.max() + 1)


@dataclass(frozen=True)
class Classifier:
    classes: Numbers  #: the labels seen in training
    scaler: Scaler | None
    head: Network | Neighbours

    def probabilities(self, points: Points) -> NDArray[np.float64]:
        """For each point, a share for each of `classes`. They sum to 1."""
        if isinstance(self.head, Neighbours):
            if self.scaler:
                points = Points.of(Space(self.scaler(points), self.head.points.space.distance))
            return self.head(points)
        assert self.scaler
        blocks = points.blocks(networks.MOST_CENTRES)
        return np.concatenate([self.head(self.scaler(block)) for block in blocks], dtype=np.float64)

    def arrays(self) -> dict[str, dict[str, Any]]:
        """What a model file keeps."""
        head, parts = self.head, {"scaler": vars(self.scaler) if self.scaler else {}}
        if isinstance(head, Neighbours):
            return parts | {"neighbours": {"vectors": head.points.values, "labels": head.labels, "k": head.k}}
        return parts | {"network": vars(head)}

    @classmethod
    def from_arrays(cls, parts: dict[str, dict[str, Any]], labels: int, distance: str) -> "Classifier":
        head: Network | Neighbours
        if near := parts.get("neighbours"):
            head = Neighbours(Points.of(Space(near["vectors"], distance)), near["labels"], near["k"])
            if not (0 <= head.labels.min() <= head.labels.max() < labels and 0 < head.k <= len(head.labels)):
                raise ValueError("the neighbours are damaged")
        else:
            head = Network(**parts["network"])
        return cls(np.arange(labels), Scaler(**parts["scaler"]) if "scaler" in parts else None, head)


def fit(name: str, points: Points, labels: Numbers, groups: Numbers, seed: int = 0) -> Classifier:
    """Train the classifier `name`. Its settings are chosen on held-out groups of these same points."""
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) == 1:  # a split can leave a single label, and then any one neighbour names it
        return Classifier(classes, None, Neighbours(points[:1], labels[:1], 1))
    if len(np.unique(np.c_[labels, groups], axis=0)) == len(classes):
        groups = np.arange(len(labels))  # no label spans two groups, so held-out groups could tell nothing
    if name == "knn" and not points.space.mixed:
        return Classifier(classes, None, Neighbours.fit(points, labels, groups, seed))
    scaler, values = Scaler.fit(points)
    if name == "knn":
        scaled = Points.of(Space(values, points.space.distance))
        return Classifier(classes, scaler, Neighbours.fit(scaled, labels, groups, seed))
    return Classifier(classes, scaler, _NETWORKS[name](values, labels, groups, seed))


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the solvers' remarks: their limit on iterations is deliberate, and copies may share a cluster."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        yield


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
