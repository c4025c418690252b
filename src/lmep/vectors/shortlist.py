"""The nearest rows so far, and the distance that a row must reach to join them."""

import numpy as np
from numpy.typing import NDArray

Found = tuple[NDArray[np.int64], NDArray[np.float32]]

_RECORDS = 4096  # groups whose best distance the kernel remembers; a power of two


class Shortlist:
    """The `k` nearest rows, or the best rows of the `k` nearest groups, with all that tie with them."""

    def __init__(self, query: NDArray[np.float32], k: int, distance: str, groups: NDArray[np.int32]) -> None:
        from lmep.kernels.scan import survivors

        self._query, self._k, self._groups, self._scan = query, k, groups, survivors(distance)
        self._limit = np.float32(np.inf)
        # The bits of a distance above the number of its row: in this form both sort at once.
        self._keys = np.empty(0, np.uint64)
        self._records = np.full((_RECORDS, 2), self._limit.view(np.int32))

    def consider(
        self,
        vectors: NDArray[np.float32],
        start: int,
        lower: NDArray[np.float32],
        floors: NDArray[np.float32],
    ) -> None:
        """Take in the rows from `start` on, given their lower bounds in blocks, and the least of each block.

        The most promising blocks come first, in ever larger rounds, so that the limit falls early and most
        blocks are never opened.
        """
        blocks = np.argsort(floors, kind="stable")
        floors = floors[blocks]
        done = 0
        while len(turn := blocks[done : min(4 * done + 2, floors.searchsorted(self._limit, "right"))]):
            found = np.empty(len(turn) * lower.shape[1], np.uint64)
            groups = self._groups[start:]
            count = self._scan(
                self._query, vectors[start:], lower, turn, self._limit, groups, self._records, found
            )
            if count:
                self._admit(found[:count] + np.uint64(start))
            done += len(turn)

    def _admit(self, keys: NDArray[np.uint64]) -> None:
        self._keys = np.sort(np.concatenate([self._keys, keys]))
        rows, distances = self.found()
        best, keep = distances, np.ones(len(rows), bool)
        if len(self._groups):
            _, first, group = np.unique(self._groups[rows], return_index=True, return_inverse=True)
            best, keep = np.sort(distances[first]), distances == distances[first][group]
        if len(best) >= self._k:
            self._limit = best[self._k - 1]
        self._keys = self._keys[keep & (distances <= self._limit)]

    def found(self) -> Found:
        """The rows and their distances, nearest first, ties in row order."""
        rows = self._keys.astype(np.uint32).astype(np.int64)
        return rows, (self._keys >> np.uint64(32)).astype(np.uint32).view(np.float32)
