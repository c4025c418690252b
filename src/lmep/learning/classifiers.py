"""Fit any classifier by name. All that it learns, scaling and tuning too, comes from the given points."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmep.learning import networks
from lmep.learning.items import Numbers
from lmep.learning.neighbours import Neighbours
from lmep.learning.networks import Network
from lmep.learning.points import Points, Space
from lmep.learning.scaling import Scaler
from lmep.learning.splits import deal

_NETWORKS = {"kernel": networks.kernel, "linear": networks.linear, "bnn": networks.bnn, "rbf": networks.rbf}
_TUNING_FOLDS = 4


@dataclass(frozen=True)
class Fitted:
    classes: Numbers  #: the labels seen in training
    scaler: Scaler | None
    head: Network | Neighbours

    def chances(self, points: Points) -> NDArray[np.float64]:
        """For each point, a share for each of `classes`. They sum to 1."""
        if isinstance(self.head, Neighbours):
            if self.scaler:
                points = Points.of(Space(self.scaler(points), self.head.points.space.distance))
            return self.head(points)
        assert self.scaler
        blocks = points.blocks(networks.MOST_CENTRES)
        return np.concatenate([self.head(self.scaler(block)) for block in blocks], dtype=np.float64)

    def predict(self, points: Points) -> Numbers:
        return np.asarray(self.classes[self.chances(points).argmax(axis=1)])


def fit(name: str, points: Points, labels: Numbers, groups: Numbers, seed: int = 0) -> Fitted:
    """Train the classifier `name`. Its settings are chosen on held-out groups of these same points."""
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) == 1:  # a split can leave a single label, and then any one neighbour names it
        return Fitted(classes, None, Neighbours(points[:1], labels[:1], 1))
    if len(np.unique(np.c_[labels, groups], axis=0)) == len(classes):
        groups = np.arange(len(labels))  # no label spans two groups, so held-out groups could tell nothing
    if name == "knn" and not points.space.mixed:
        return Fitted(classes, None, Neighbours.fit(points, labels, groups, seed))
    scaler, values = Scaler.fit(points)
    if name == "knn":
        return Fitted(
            classes,
            scaler,
            Neighbours.fit(Points.of(Space(values, points.space.distance)), labels, groups, seed),
        )
    folds = deal(labels, groups, _TUNING_FOLDS, np.random.default_rng(seed))
    return Fitted(classes, scaler, _NETWORKS[name](values, labels, folds, seed))


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the solvers' remarks: their limit on iterations is deliberate, and copies may share a cluster."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        yield
