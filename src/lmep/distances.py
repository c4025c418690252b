"""Distances between feature vectors, and the ranking of a whole collection for each of many queries.

A pair of vectors gets the same distance, to the bit, from every function here and from an index.
"""

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.errors import BadOption, LmepError

NAMES = ("d1", "l1", "l2", "cosine", "chi2", "hellinger")
LEARNED = "learned"  #: the name of the distance that `lmep learn` fits
_FOR_HISTOGRAMS = ("chi2", "hellinger")

_BLOCK_PAIRS = 1 << 19
_LOW, _HIGH = (0, 1) if sys.byteorder == "little" else (1, 0)


class Ranking(NamedTuple):
    """The whole collection in order of distance, for each of the queries from `start` on."""

    start: int
    rows: NDArray[np.int32]
    distances: NDArray[np.float32]


def suitable(histogram: bool) -> list[str]:
    """The distances for vectors that are histograms, or are not."""
    return [name for name in NAMES if histogram or name not in _FOR_HISTOGRAMS]


def check(name: str, histogram: bool = True) -> None:
    """Raise BadOption unless `name` is a distance that suits the vectors, which may be no histograms."""
    if name not in (choices := suitable(histogram)):
        cause = f"{name} compares histograms only" if name in NAMES else f"unknown distance {name!r}"
        raise BadOption(f"{cause}: choose from {', '.join(choices)}")


def as_table(vectors: ArrayLike, length: int | None = None) -> NDArray[np.float32]:
    """Vectors as the kernels take them. Read-only, so that one compiled kernel serves files and arrays."""
    with np.errstate(over="ignore"):  # `check_finite` has the better message
        table = np.ascontiguousarray(vectors, np.float32).view()
    if table.ndim != 2 or length not in (None, table.shape[1]):
        raise LmepError(f"got an array of shape {table.shape}: give rows of {length or 'several'} values")
    table.flags.writeable = False
    return table


def check_finite(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `vectors`, unless one holds a value that no distance is defined for."""
    if vectors.size and not (np.isfinite(vectors.min()) and np.isfinite(vectors.max())):
        row = np.isfinite(vectors).all(axis=1).argmin()
        raise LmepError(f"vector {row} holds NaN or infinity: give finite single-precision values")
    return vectors


def pairwise(queries: ArrayLike, vectors: ArrayLike, name: str = "d1") -> NDArray[np.float32]:
    """The distance from each query to each vector.

    Parameters
    ----------
    queries : array, (m, length)
    vectors : array, (n, length)
    name : str
        One of `NAMES`.

    Returns
    -------
    float32 array, (m, n)

    Examples
    --------
    >>> pairwise([[0, 1]], [[0, 1], [1, 1], [3, 1]]).tolist()
    [[0.0, 0.5, 0.75]]
    """
    from lmep.kernels.distance_terms import all_pairs

    check(name)
    vectors = as_table(vectors)
    queries = as_table(queries, vectors.shape[1])
    distances = np.empty((len(queries), len(vectors)), np.float32)
    all_pairs(name)(queries, vectors, distances)
    return distances


def nearest_in_blocks(queries: ArrayLike, vectors: ArrayLike, name: str = "d1") -> Iterator[Ranking]:
    """Rank all vectors for each query, a few queries at a time, with no matrix of all pairs.

    Parameters
    ----------
    queries : array, (m, length)
    vectors : array, (n, length)
    name : str
        One of `NAMES`.

    Yields
    ------
    Ranking
        Equal distances rank in row order. The next block overwrites the arrays.
    """
    vectors = check_finite(as_table(vectors))
    queries = check_finite(as_table(queries, vectors.shape[1]))
    yield from ranked(lambda some: pairwise(queries[some], vectors, name), len(queries), len(vectors))


def ranked(
    distances_of: Callable[[slice], NDArray[np.float32]], queries: int, vectors: int
) -> Iterator[Ranking]:
    """As `nearest_in_blocks`, for so many queries and vectors, from the distances of a run of the queries."""
    step = max(1, _BLOCK_PAIRS // max(1, vectors))
    # Floats that are not negative sort as their bits do, so sorting (distance, row) keys settles ties too.
    keys = np.empty((min(step, queries), vectors), np.uint64)
    for start in range(0, queries, step):
        distances = distances_of(slice(start, start + step))
        block = keys[: len(distances)]
        rows, in_order = block.view(np.int32)[:, _LOW::2], block.view(np.float32)[:, _HIGH::2]
        rows[:], in_order[:] = np.arange(vectors), distances
        block.sort()
        yield Ranking(start, rows, in_order)
