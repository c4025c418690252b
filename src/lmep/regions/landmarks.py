"""Landmarks, which find the very place that a crop was cut from.

A landmark is a peak of an image's fine detail, with 64 bits that compare the detail around it. It moves with
the image and ignores offset and gain, so a crop keeps the landmarks of its source wherever it was cut and
however it was saved.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.kernels.landmarks import LANES, REACH, band_pass, mark_peaks, match_signatures

_MARGIN = 4 + REACH  # pixels that a landmark reads around itself
_GRID = np.array([(y, x) for y in range(-REACH, 7, 2) for x in range(-REACH, 7, 2) if y or x])
_PAIRS = np.array([(bit % 48, (bit + (17 if bit < 48 else 29)) % 48) for bit in range(64)]).T
_TOLERANCE = 12  # bits; lossy compression changes fewer, and chance nearly always more
_VOTE = 16  # of a landmark for its place, less one for each bit that differs
_MOST_MATCHES = 1 << 17


class Landmarks(NamedTuple):
    signatures: NDArray[np.uint64]  #: (n, 1)
    points: NDArray[np.int32]  #: (n, 2): x and y


class Sighting(NamedTuple):
    """Where the top left corner of a crop would lie in the image that owns some matching landmarks."""

    row: int
    x: int
    y: int
    sure: bool  #: most of the crop's landmarks agree


def find_landmarks(pixels: NDArray[Any]) -> Landmarks:
    """The landmarks of an image, about one in 200 pixels, the highest peak first."""
    rows, columns = (side - 2 * _MARGIN for side in pixels.shape)
    if rows < 1 or columns < LANES:
        return Landmarks(np.empty((0, 1), np.uint64), np.empty((0, 2), np.int32))
    image = np.array(pixels, np.float32, order="C")
    sums = np.empty((pixels.shape[0] - 2, pixels.shape[1] - 2), np.float32)
    detail = np.empty((rows + 2 * REACH, columns + 2 * REACH), np.float32)
    band_pass(image, sums, detail)
    peaks = np.empty((rows, columns), bool)
    mark_peaks(detail, sums.ravel()[: len(detail) * columns].reshape(-1, columns), peaks)

    y, x = np.divmod(np.flatnonzero(peaks), columns)
    centres = (y + REACH) * detail.shape[1] + x + REACH
    order = np.argsort(-detail.take(centres), kind="stable")
    around = detail.take(centres[order, None] + _GRID @ (detail.shape[1], 1))
    bits = around.take(_PAIRS[0], axis=1) > around.take(_PAIRS[1], axis=1)
    points = np.stack([x, y], axis=1)[order] + _MARGIN
    return Landmarks(np.packbits(bits, axis=1).view(np.uint64), points.astype(np.int32))


def sightings(
    crop: NDArray[Any], stored: Landmarks, ends: NDArray[np.int64], allowed: NDArray[np.bool_], most: int
) -> list[Sighting]:
    """The places on which the most landmarks of `crop` agree, the likeliest first.

    The landmarks of row i end at `ends[i]` in `stored`.
    """
    own = find_landmarks(crop)
    if not len(own.points):
        return []
    wanted = np.resize(own.signatures[:LANES], LANES)  # of repeats, the kernel names the first
    matches = np.empty((_MOST_MATCHES, 3), np.int64)
    for tolerance in (_TOLERANCE, _TOLERANCE // 3, 0):  # a regular pattern matches everywhere
        if (count := match_signatures(stored.signatures, wanted, tolerance, matches)) <= len(matches):
            break
    theirs, mine, differing = matches[:count].T
    rows = np.searchsorted(ends, theirs, side="right")
    places = np.column_stack([rows, stored.points[theirs] - own.points[mine]])
    kept = allowed[rows] & (places >= 0).all(axis=1)
    order = np.lexsort(places[kept].T[::-1])
    places, scores = places[kept][order], (_VOTE - differing)[kept][order]
    firsts = np.flatnonzero(np.diff(places, axis=0, prepend=-1).any(axis=1))
    votes = np.add.reduceat(scores, firsts)
    # One landmark that is nearly the same, or several that are close, are worth decoding a file for.
    enough = max(_VOTE - 2, votes.max(initial=0) // 2)
    sure = _VOTE * max(min(len(own.points), LANES) / 2, 2)
    best = np.argsort(-votes, kind="stable")[:most]
    found = zip(places[firsts[best]].tolist(), votes[best].tolist(), strict=True)
    return [Sighting(row, x, y, vote > sure) for (row, x, y), vote in found if vote >= enough]


def agreement(crop: NDArray[Any], source: NDArray[Any]) -> float:
    """How surely two images of one size are the same pixels: 1 for a copy, and about 0 for strangers.

    It is the correlation of the directions in which neighbouring pixels differ. Ties are left out, so a
    copy through any display window scores 1.
    """
    signs = [
        np.sign(np.diff(crop.astype(np.float64), axis=axis) * np.diff(source.astype(np.float64), axis=axis))
        for axis in (0, 1)
    ]
    votes = np.nan_to_num(np.concatenate(signs, axis=None))
    return float(votes.sum() / max(np.count_nonzero(votes), 200))  # a few pixels prove nothing
