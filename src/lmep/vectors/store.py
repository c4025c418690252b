"""One generation of an index's vectors, and exact search among them."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.distances import as_table, check, check_finite
from lmep.vectors.lower_bounds import GEOMETRIES, Floats
from lmep.vectors.rowfile import RowFile
from lmep.vectors.shortlist import Found, Shortlist
from lmep.vectors.sketches import Sketches
from lmep.workers.threads import in_threads

SPAN = 1 << 20  # rows that a search bounds at a time, which caps its memory; whole segments
BLOCK = 512  # rows that are skipped together if none has a chance

_BATCH = 4  # queries that share one reading of the sketches
_THREADED_VALUES = 1 << 22  # below this many, a search is mostly Python, which threads only slow


class VectorStore:
    """Vectors of one length in a folder. Opening reads nothing.

    There is one writer. It first calls `truncate` with the number of rows that were committed, and `flush`
    before it commits more. Readers, in any thread or process, pass the committed number as `count`.

    Parameters
    ----------
    folder : str or path
    length : int
        The number of values in a vector.
    distance : str
        The distance that searches use by default, and are fastest with.
    """

    def __init__(self, folder: str | os.PathLike[str], length: int, distance: str) -> None:
        check(distance)
        self.length, self.distance = length, distance
        self._vectors = RowFile(Path(folder, "vectors.f32"), "<f4", length)
        self._sketches = Sketches(Path(folder), self._vectors, distance) if distance in GEOMETRIES else None

    def append(self, vectors: ArrayLike) -> None:
        """Add a vector, or rows of them. Raises LmepError for another length, NaN or infinity."""
        self._vectors.append(check_finite(as_table(np.atleast_2d(vectors), self.length)))

    def flush(self) -> None:
        """Make the rows so far durable, and sketch them."""
        self._vectors.flush()
        self.tidy(len(self._vectors))

    def tidy(self, count: int) -> None:
        """Sketch what is not yet sketched of the first `count` rows. Searches are exact either way."""
        if self._sketches:
            self._sketches.extend(count)

    def truncate(self, count: int) -> None:
        """Drop all but the first `count` rows."""
        if self._sketches:  # first, so that no sketch outlives the rows that it describes
            self._sketches.truncate(count)
        self._vectors.truncate(count)

    def view(self, count: int) -> NDArray[np.float32]:
        """The first `count` rows, read-only, and read from disk on demand."""
        return self._vectors.view(count)

    def read(self, rows: Sequence[int]) -> NDArray[np.float32]:
        """A copy of some rows, which unlike a view leaves the process's memory once dropped."""
        return self._vectors.read(rows)

    def nearest(self, query: ArrayLike, k: int, *, count: int, **options: Any) -> Found:
        """What `nearest_many` gives for one query."""
        (found,) = self.nearest_many(np.atleast_2d(query), k, count=count, **options)
        return found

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
        """For each query, the `k` nearest rows and every row that ties with one of them.

        Many queries are shared among the cores that this process may use.

        Parameters
        ----------
        queries : array, (queries, length)
        k : int
        count : int
            Only the first `count` rows are searched.
        allowed : bool array, (count,), optional
            Only these rows are searched.
        groups : int32 array, (count,), optional
            Gives the best row of each of the `k` nearest groups.
        distance : str, optional
            Another distance than the store's own reads every vector.

        Returns
        -------
        list of (rows, distances)
            Nearest first, ties in row order.
        """
        check(name := distance or self.distance)
        table, vectors = check_finite(as_table(queries, self.length)), self.view(count)
        members = _column([], np.int32, 0) if groups is None else _column(groups, np.int32, count)
        wanted = None if allowed is None else _column(allowed, np.bool_, count)

        def search(batch: Floats) -> list[Found]:
            shortlists = [Shortlist(query[None], k, name, members) for query in batch]
            for start in range(0, count if k > 0 else 0, SPAN):
                span = _everything(SPAN)[: count - start] if wanted is None else wanted[start : start + SPAN]
                for shortlist, *bounds in zip(
                    shortlists, *self._bounds(batch, name, start, span), strict=True
                ):
                    shortlist.consider(vectors, start, *bounds)
            return [shortlist.found() for shortlist in shortlists]

        batches = [table[first : first + _BATCH] for first in range(0, len(table), _BATCH)]
        each = in_threads if vectors.size >= _THREADED_VALUES else map
        return [found for batch in each(search, batches) for found in batch]

    def _bounds(
        self, queries: Floats, name: str, start: int, wanted: NDArray[np.bool_]
    ) -> tuple[Floats, Floats]:
        """Lower bounds for the rows from `start` on, NaN where not wanted, and the least of each block."""
        lower = np.empty((len(queries), -(-len(wanted) // BLOCK), BLOCK), np.float32)
        floors = np.zeros(lower.shape[:2], np.float32)
        covered = 0
        if self._sketches and name == self.distance:
            covered = self._sketches.bound(queries, start, wanted, lower, floors)
        rows = lower.reshape(len(queries), -1)
        rows[:, covered : len(wanted)] = np.where(wanted[covered:], np.float32(0), np.float32("nan"))
        rows[:, len(wanted) :] = np.nan
        return lower, floors


def _column(values: ArrayLike, dtype: type[np.generic], count: int) -> NDArray[Any]:
    """One value for each row, read-only, so that one compiled kernel serves every caller."""
    column = np.ascontiguousarray(values, dtype).reshape(count)
    column.flags.writeable = False
    return column


@cache
def _everything(count: int) -> NDArray[np.bool_]:
    return _column(np.ones(count, bool), np.bool_, count)
