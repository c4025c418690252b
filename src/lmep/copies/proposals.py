"""Propose the pairs whose pixels are worth comparing, in time that grows with the number of images."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.copies.grouping import Groups
from lmep.copies.thumbnails import Thumbnails
from lmep.kernels.planes import Floats
from lmep.kernels.poses import Rows, elect, find_poses, match_sorted, sort_keys
from lmep.workers.threads import in_threads

FEWEST = 4  #: keypoints that must agree on a pose; strangers often have 3
_ORDERS = 16  # each sorts the signatures by other bits
_PARTNERS = 5
_CHUNK = 1024
_MOST_AT_ONCE = 1 << 22  # keypoints, beyond which two sorts at a time take too much memory
_MANY = 18  # keypoints, which are worth a look even if another partner has more
LOOKS_ALIKE = 16  #: bits in which the signatures of two whole images differ


class Proposal(NamedTuple):
    pair: list[int]
    pose: Floats  #: 2 x 3: where its keypoints put the first image in the second
    support: int  #: how many keypoints agree on that
    gap: int  #: the bits in which the signatures of the whole images differ


def partners(thumbnails: Thumbnails, groups: Groups, attempt: int, threads: int) -> Rows:
    """Each image beside the few of other groups and scans in which most of its keypoints match best."""
    sets = np.stack([groups.of, groups.scans, groups.slices], axis=1)
    starts, signatures, _ = thumbnails.keypoints()
    owners = np.repeat(np.arange(len(thumbnails), dtype=np.int32), np.diff(starts))

    def search(orders: range) -> tuple[Rows, NDArray[np.uint8]]:
        best, gaps = np.full(len(signatures), -1, np.int32), np.full(len(signatures), 64, np.uint8)
        keys = np.empty(len(signatures), np.int64)
        for order in orders:
            sort_keys(signatures, _tables(order), keys)
            keys.sort()
            match_sorted(keys, signatures, owners, sets, best, gaps)
        return best, gaps

    orders = range(attempt * _ORDERS, (attempt + 1) * _ORDERS, 2 if attempt else 1)
    threads = threads if len(signatures) < _MOST_AT_ONCE else 1
    (best, gaps), (other, other_gaps) = in_threads(search, (orders[::2], orders[1::2]), threads)
    np.copyto(best, other, where=other_gaps < gaps)
    np.minimum(gaps, other_gaps, out=gaps)
    elected = np.empty((len(thumbnails), _PARTNERS), np.int32)
    elect(starts, best, gaps, elected)
    # A stretched copy may share nothing but the signature of the whole.
    elected = np.c_[elected, np.where(np.diff(starts) > 0, best.take(starts[:-1], mode="clip"), -1)]
    rows, ranks = np.nonzero(elected >= 0)
    return np.stack([rows, elected[rows, ranks]], axis=1).astype(np.int32)


def propose(thumbnails: Thumbnails, pairs: Rows, threads: int) -> list[Proposal]:
    """The likely pairs with their poses, the best supported first. Each image must have keypoints."""
    starts, signatures, places = thumbnails.keypoints()
    poses, support = np.zeros((len(pairs), 2, 3), np.float32), np.empty(len(pairs), np.int32)
    parts = [slice(start, start + _CHUNK) for start in range(0, len(pairs), _CHUNK)]

    def pose(some: slice) -> None:
        find_poses(pairs[some], starts, signatures, places, poses[some], support[some])

    list(in_threads(pose, parts, threads))
    first, second = signatures[starts[pairs.T]].view(np.uint64)
    gaps = np.bitwise_count(first ^ second).astype(np.int32)
    alike = (gaps <= LOOKS_ALIKE) & _leading(pairs, 64 - gaps, 1.0)
    kept = np.flatnonzero(alike | (support >= _MANY) | ((support >= FEWEST) & _leading(pairs, support, 0.75)))
    order = kept[np.argsort(-support[kept], kind="stable")]
    columns = pairs[order].tolist(), poses[order], support[order].tolist(), gaps[order].tolist()
    return list(map(Proposal, *columns))


def _leading(pairs: Rows, scores: Rows, share: float) -> NDArray[np.bool_]:
    """Which pairs reach that share of the best score of either of their images."""
    best = np.zeros(pairs.max(initial=0) + 1, scores.dtype)
    for side in pairs.T:
        np.maximum.at(best, side, scores)
    return np.asarray(scores >= share * best[pairs].min(axis=1))


@cache
def _tables(seed: int) -> NDArray[np.int64]:
    """What each value of each byte of a signature adds to a key. Steady bits tend to lead."""
    chosen = np.argsort(np.random.default_rng(seed).random(64) + np.arange(64) / 100)[:31]
    places = np.zeros(64, np.int64)
    places[chosen] = 1 << np.arange(62, 31, -1, dtype=np.int64)
    return np.asarray(places.reshape(8, 8) @ (np.arange(256) >> np.arange(8)[:, None] & 1))
