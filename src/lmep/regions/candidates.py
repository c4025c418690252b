"""Choose, from the stored codes alone, the few places that are worth looking at in their images."""

import heapq
from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.kernels.cells import nearest_in_runs
from lmep.reading.frame import Box
from lmep.regions.landmarks import Landmarks, Sighting, sightings
from lmep.regions.probe import Probe
from lmep.regions.storage import LANDMARKS, RegionTable
from lmep.regions.texture import Floats

_CONTEXT = 96  # the side of the square around a region's centre whose landmarks are looked for
_SIGHTINGS = 5
_JUDGED_ROWS, _JUDGED_WINDOWS = 200, 10  # a guide judges the best rows, and about so many windows of each

Windows = Callable[[int], tuple[NDArray[np.int32], NDArray[np.floating[Any]]]]  #: a row's centres and misfits


class Place(NamedTuple):
    """A box that may become a hit."""

    #: The distance between the codes. Where landmarks found it, 0 if they are sure, else infinite.
    misfit: float
    row: int
    box: Box
    exact: bool = False  #: landmarks have fixed it to the pixel


class Guide(NamedTuple):
    """What a classifier of places adds to a search."""

    shift: Floats  #: moves the code that windows are scanned for, towards what it scores highly
    cost: Callable[[Floats], Floats]  #: from places' surroundings, the logarithms of `factors`

    @classmethod
    def of(cls, guides: "list[Guide]") -> "Guide | None":
        """All of them together."""
        if not guides:
            return None
        shift = np.sum([each.shift for each in guides], axis=0)
        return cls(shift, lambda places: np.sum([each.cost(places) for each in guides], axis=0))

    def factors(self, surroundings: Floats) -> Floats:
        """By how much the distances to these places grow."""
        return np.exp(self.cost(surroundings))


def by_texture(
    probe: Probe,
    code: Floats,
    table: RegionTable,
    k: int,
    allowed: NDArray[np.bool_],
    groups: NDArray[np.int32] | None,
    guide: Guide | None = None,
) -> list[Place]:
    """Separate windows that are near `code`: enough to choose `k` from, of different `groups` if given."""
    rows, windows = best_windows(code, probe.layer, table, allowed, groups, guide, k)

    def places(rows: NDArray[np.intp]) -> Iterator[Place]:
        return heapq.merge(*(_places_in(row, probe, *windows(row), table) for row in rows.tolist()))

    wanted = k + min(k, 50) + 30
    if groups is None:
        wanted += 30  # neighbours in one frame often settle on the same match
        return list(islice(places(rows[:wanted]), wanted))
    # The best groups take turns, so that one long series cannot fill the list.
    ranked = groups[rows]
    leaders = np.sort(np.unique(ranked, return_index=True)[1])[: wanted - 15]
    share = -(-wanted // max(len(leaders), 1))
    turns = zip_longest(*(places(rows[ranked == group][:share]) for group in ranked[leaders]))
    return list(islice(filter(None, chain.from_iterable(turns)), wanted))


def best_windows(
    code: Floats,
    layer: int,
    table: RegionTable,
    allowed: NDArray[np.bool_],
    groups: NDArray[np.int32] | None,
    guide: Guide | None,
    k: int = 10,
) -> tuple[NDArray[np.intp], Windows]:
    """The rows in the order of their best windows, and what gives the windows of each."""
    (codes, points), ends = table.layers[layer], table.ends(layer)
    starts, target = np.concatenate([[0], ends[:-1]]), code + guide.shift if guide else code
    rows = np.flatnonzero(allowed & (ends > starts))
    rows = rows[np.argsort(_nearest(codes, starts[rows], ends[rows], target), kind="stable")]

    def misfits_of(windows: NDArray[np.int64], target: Floats) -> NDArray[np.floating[Any]]:
        return np.sqrt(_nearest(codes, windows, windows + 1, target))

    if not guide or not len(rows):
        return rows, lambda row: (
            points[starts[row] : ends[row]],
            misfits_of(np.arange(starts[row], ends[row]), code),
        )

    judged = np.arange(len(rows)) < _JUDGED_ROWS + 2 * k
    if groups is not None:  # a few long series may hold all the best rows
        judged[np.sort(np.unique(groups[rows], return_index=True)[1])[: 2 * k + 30]] = True
    rows = rows[judged]
    sizes = ends[rows] - starts[rows]
    windows = np.concatenate([np.arange(starts[row], ends[row]) for row in rows])
    rough = misfits_of(windows, target)
    most = min(_JUDGED_WINDOWS * max(len(rows), _JUDGED_ROWS), len(rough) - 1)
    best_in_row = np.repeat(np.minimum.reduceat(rough, sizes.cumsum() - sizes), sizes)
    near = rough <= np.maximum(np.partition(rough, most)[most], best_in_row)
    kept = np.flatnonzero(near)[: 3 * most + 1]  # flat images tie by the thousand
    windows, owners = windows[kept], np.repeat(rows, sizes)[kept]
    misfits = misfits_of(windows, code) * guide.factors(table.surroundings(owners, points[windows]))
    ranked = owners[np.argsort(misfits, kind="stable")]
    rows = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
    return rows, lambda row: (points[windows[owners == row]], misfits[owners == row])


def by_landmarks(probe: Probe, table: RegionTable, allowed: NDArray[np.bool_]) -> list[Place]:
    """The places that hold the region's very pixels, or nearly: its own frame, a copy, the next slice."""
    box = probe.original.box
    context = probe.original.grown(max(0, _CONTEXT - min(box[2:])) // 2)
    x, y = box.x - context.box.x + box.width / 2, box.y - context.box.y + box.height / 2
    return [
        Place(0 if sure else np.inf, row, probe.box_at(left + x, top + y, table.extent(row)), exact=True)
        for row, left, top, sure in sight(context.pixels, table, allowed)
    ]


def sight(pixels: NDArray[np.generic], table: RegionTable, allowed: NDArray[np.bool_]) -> list[Sighting]:
    """The rows that `pixels` may have been cut from, the likeliest first."""
    stored = Landmarks(*table.layers[LANDMARKS])
    return sightings(pixels, stored, table.ends(LANDMARKS), allowed, _SIGHTINGS)


def _nearest(
    codes: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64], target: Floats
) -> NDArray[np.int32]:
    least = np.empty(len(starts), np.int32)
    nearest_in_runs(codes, starts, ends, np.rint(target).clip(-255, 510).astype(np.int16), least)
    return least


def _places_in(
    row: int, probe: Probe, points: NDArray[np.int32], misfits: Any, table: RegionTable
) -> Iterator[Place]:
    """One row's windows from the nearest on, leaving out those that mostly overlap a nearer one."""
    while misfits[best := misfits.argmin()] < np.inf:
        x, y = points[best].tolist()
        box = probe.box_at(x, y, table.extent(row))
        yield Place(float(misfits[best]), row, box)
        misfits[(np.abs(points - points[best]) < (0.75 * box.width, 0.75 * box.height)).all(axis=1)] = np.inf
