"""Turn a shortlist of places into hits: move each box in its source image, describe it there, and merge."""

import math
import os
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors import as_frame
from lmep.errors import MissingExtra, NotAnImage, TooSmall
from lmep.items import Item
from lmep.reading.frame import Box, Frame
from lmep.regions.candidates import Guide, Place, by_landmarks, by_texture
from lmep.regions.probe import Probe, centre
from lmep.regions.storage import Regions
from lmep.regions.texture import Floats
from lmep.workers.threads import in_threads

Result = TypeVar("Result")
THREADS = 4


class Match(NamedTuple):
    distance: float
    row: int
    box: Box
    refined: bool = True  #: False if the source could not be read, so that box and distance are estimates


def find_matches(
    regions: Regions,
    probe: Probe,
    code: Floats,
    measure: Callable[[Floats], Floats],
    k: int,
    allowed: NDArray[np.bool_],
    groups: NDArray[np.int32] | None,
    guide: Guide | None = None,
) -> list[Match]:
    """Boxes that do not overlap, nearest first: at least `k`, of different `groups`, where there are so many.

    Parameters
    ----------
    regions : Regions
    probe : Probe
        Gives the boxes their size and shape.
    code : array
        The probe's, or that of several examples combined.
    measure : callable
        Gives the distance from the query to each row of a table of descriptors.
    k : int
    allowed, groups : arrays
        A value for each row.
    guide : Guide, optional
        Has a say in the shortlist, and in each distance.
    """
    table = regions.table
    places: dict[int, list[Place]] = {}
    sighted = by_landmarks(probe, table, allowed)
    for place in sighted + by_texture(probe, code, table, k, allowed, groups, guide):
        places.setdefault(place.row, []).append(place)

    def refine(row: int, frame: Frame | None) -> list[tuple[Place, Match]] | None:
        if frame is None:
            return None
        extent = table.extent(row)
        area = regions.recipe.patch(frame, None, extent.area)

        def fit(place: Place, taken: list[Box]) -> Match:
            box = place.box
            if not place.exact:
                box = probe.box_at(*probe.settle(box, area, code, taken), extent)
            factor = guide.factors(table.surroundings([row], [centre(box)]))[0] if guide else 1
            try:
                return Match(float(factor * measure(probe.describe(box, area)[None])[0]), row, box)
            except TooSmall:
                return Match(math.inf, row, box)

        fitted = sorted((fit(place, []), place) for place in places[row])
        taken: list[Box] = []
        for number, (match, place) in enumerate(fitted):
            # A match beside a nearer one is not lost for a small overlap: it makes room.
            if groups is None and any(overlap(match.box, box) for box in taken):
                fitted[number] = fit(place, taken), place
            taken.append(fitted[number][0].box)
        return [(place, match) for match, place in fitted if match.distance < math.inf]

    visited = visit(regions, places, refine)
    seen = [pair for pairs in visited.values() for pair in pairs or ()]
    # A place that cannot be seen gets the distance that its code's would mean among those that can.
    ratios = [match.distance / place.misfit for place, match in seen if place.misfit and not place.exact]
    rate = float(np.median(ratios)) if ratios else 1 / 255
    unseen = [place for row, pairs in visited.items() if pairs is None for place in places[row]]
    estimates = [Match(p.misfit * rate, p.row, p.box, refined=False) for p in unseen if p.misfit < math.inf]
    return _merged([match for _, match in seen] + estimates)


def visit(
    regions: Regions, rows: Iterable[int], work: Callable[[int, Frame | None], Result]
) -> dict[int, Result]:
    """What `work` makes of each row and its frame, which is None if its file has gone or changed."""
    rows = sorted(rows)
    files: dict[str, list[tuple[int, Item]]] = {}
    for row, item in zip(rows, regions.items.take(rows), strict=True):
        files.setdefault(item.path, []).append((row, item))

    def frame(item: Item) -> Frame | None:
        try:
            return as_frame(item.read(regions.recipe.plane))
        except (NotAnImage, MissingExtra):
            return None

    def visit_file(frames: list[tuple[int, Item]]) -> list[tuple[int, Result]]:
        return [(row, work(row, frame(item))) for row, item in frames]

    threads = min(THREADS, os.cpu_count() or 1)  # the exact count would cost a search an import of loky
    return dict(chain.from_iterable(in_threads(visit_file, list(files.values()), threads)))


def _merged(matches: list[Match]) -> list[Match]:
    """The matches in order, without those that overlap a nearer one."""
    boxes: dict[int, list[Box]] = {}
    kept = []
    for match in sorted(matches):
        if not any(overlap(match.box, box) for box in boxes.setdefault(match.row, [])):
            boxes[match.row].append(match.box)
            kept.append(match)
    return kept


def overlap(a: Box, b: Box) -> bool:
    return a.x < b.x + b.width and b.x < a.x + a.width and a.y < b.y + b.height and b.y < a.y + a.height
