"""One generation of an index's vectors."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.distances import pairwise
from lmep.vectors.rowfile import RowFile

Found = tuple[NDArray[np.int64], NDArray[np.float32]]


class VectorStore:
    """Vectors of one length, and exact search among them."""

    def __init__(self, folder: str | os.PathLike[str], length: int, distance: str) -> None:
        self.length, self.distance = length, distance
        self._vectors = RowFile(Path(folder) / "vectors.f32", np.float32, length)

    def append(self, vectors: ArrayLike) -> None:
        self._vectors.append(vectors)

    def flush(self) -> None:
        self._vectors.flush()

    def truncate(self, count: int) -> None:
        self._vectors.truncate(count)

    def tidy(self, count: int) -> None:
        """Bring what is derived from the first `count` rows up to date."""

    def view(self, count: int) -> NDArray[np.float32]:
        return self._vectors.view(count)

    def nearest(
        self,
        query: ArrayLike,
        k: int,
        *,
        count: int,
        allowed: NDArray[np.bool_] | None = None,
        groups: NDArray[np.int32] | None = None,
        distance: str | None = None,
    ) -> Found:
        distances = pairwise(np.asarray(query)[None], self.view(count), distance or self.distance)[0]
        rows = np.argsort(distances, kind="stable")
        if allowed is not None:
            rows = rows[allowed[rows]]
        best = rows
        if groups is not None:
            _, first, member = np.unique(groups[rows], return_index=True, return_inverse=True)
            best = rows[np.sort(first)]
            rows = rows[distances[rows] == distances[rows[first]][member]]
        if len(best) > k:
            rows = rows[distances[rows] <= distances[best[k - 1]]]
        return rows, distances[rows]

    def nearest_many(
        self,
        queries: ArrayLike,
        k: int,
        *,
        count: int,
        allowed: NDArray[np.bool_] | None = None,
        groups: NDArray[np.int32] | None = None,
        distance: str | None = None,
    ) -> list[Found]:
        return [
            self.nearest(query, k, count=count, allowed=allowed, groups=groups, distance=distance)
            for query in np.asarray(queries)
        ]
