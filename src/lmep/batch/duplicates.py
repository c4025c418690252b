"""Find the copies in a `Collection`, exact and near, reading again what must be seen."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lmep.batch.run import Run
from lmep.batch.task import Task
from lmep.collection import Collection
from lmep.copies.grouping import Groups
from lmep.copies.thumbnails import Thumbnail, Thumbnails, key_of, thumbnail_of
from lmep.descriptors import Recipe, lookup
from lmep.errors import LmepError
from lmep.items import Item
from lmep.reading import Frame, is_path
from lmep.vectors.graph import condensed, neighbour_graph
from lmep.workers.threads import in_threads

Numbers = NDArray[np.intp]

_SECTIONS = ("CT", "MR", "PT", "NM")
_NEIGHBOURS = 24  # more than the copies that one image usually has
_CLOSE = 0.6  # of the distance to the last of those; few clean images have a neighbour so close
_RIFE = 0.05  # the share of near copies from which the vectors are sure to have missed some
_MOST_FOR_VECTORS = 20_000  # beyond this, keypoints alone propose: both would not fit in memory at once
_MOST_IN_THREADS = 1500  # images that are read before processes would have paid for their start
_THREADS = 4  # more would only wait for the interpreter
_TILES = 256  # in one task


@dataclass(frozen=True)
class Copies:
    """What the search found, with a value for each row of the collection."""

    exact: Numbers  #: equal for the same pixels
    groups: Numbers  #: equal for exact and near copies
    seen: Numbers  #: its number in `thumbnails`, or -1 if it was not read
    thumbnails: Thumbnails = field(repr=False)
    unread: int = 0  #: the rows whose pixels were needed, but are gone or have changed

    @property
    def near(self) -> NDArray[np.bool_]:
        """Which rows have a copy that is not exact."""
        return np.asarray(np.bincount(self.groups)[self.groups] > np.bincount(self.exact)[self.exact])


def find_copies(
    collection: Collection, run: Run, *, across_patients: bool = False, quick: bool = False
) -> Copies:
    """Compare the pixels of all images.

    `across_patients` is all that a split needs, and quicker. Near copies within a patient are not sought.
    `quick` looks only at the images that the vectors propose, unless copies prove rife. That misses most rare
    copies that were turned or put through another window, so no figure may rest on it.
    """
    items, recipe = list(collection.items), collection.recipe
    keys = [key_of(item) for item in items]
    exact, patients = numbered(keys), numbered(item.patient for item in items)
    firsts = np.unique(exact, return_index=True)[1]
    firsts = firsts[[bool(items[row].digest) for row in firsts]]
    kept = collection.thumbnails or Thumbnails(complete=False)
    thumbnails = kept if kept.complete else Thumbnails()
    # Boxes round two lesions of one patient may well overlap.
    owners = patients if across_patients or recipe.lesions else np.arange(len(items))
    pairs, close = _neighbours(collection, firsts, owners, quick)

    def among(rows: Numbers) -> Copies:
        missing = [row for row in rows if keys[row] not in thumbnails.numbers]
        _complete([keys[row] for row in missing if keys[row] in kept.numbers], kept, thumbnails)
        _read([items[row] for row in missing if keys[row] not in kept.numbers], recipe, run, thumbnails)
        seen = np.array([thumbnails.numbers.get(key, -1) for key in keys], np.intp)
        linked = _link(items, seen, thumbnails, owners, pairs, run)
        groups = numbered(np.where(seen < 0, -1 - exact, linked[seen]).tolist())
        return Copies(exact, groups, seen, thumbnails, int(np.isin(exact, exact[rows])[seen < 0].sum()))

    if quick:
        found = among(close)
        if np.count_nonzero(found.near) < max(_RIFE * len(items), 6):
            return found
    return among(firsts)


def numbered(values: Iterable[Hashable]) -> Numbers:
    """Equal values get equal numbers, in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.intp)


def is_tile(item: Item) -> bool:
    return item.part.downsample is not None


def scan_of(item: Item) -> tuple[str, Hashable]:
    """The scan or slide that holds an item, and its place there. The stills of a series are not slices."""
    stack = item.modality in (*_SECTIONS, "SM", "")
    return (item.series if stack else item.path) or f"#{item.id}", (
        item.position,
        item.frame,
        is_tile(item) and item.region,
    )


def _neighbours(
    collection: Collection, rows: Numbers, owners: Numbers, quick: bool
) -> tuple[Numbers, Numbers]:
    """Pairs of these rows whose vectors are near, and the rows of the pairs that are strikingly so."""
    if len(np.unique(owners[rows])) < 2 or (len(rows) > _MOST_FOR_VECTORS and not quick):
        return np.empty((0, 2), np.intp), rows[:0]
    points = condensed(collection.vectors, 128, root=lookup(collection.recipe.descriptor).histogram)[rows]
    near, distances = neighbour_graph(points, _NEIGHBOURS, owners[rows])
    usual = distances[:, -1]  # infinite where there are few images, so that all are candidates
    close = np.isfinite(distances) & (distances <= _CLOSE * np.minimum(usual[:, None], usual[near]))
    own, rank = np.nonzero(np.isfinite(distances[:, :3]))
    chosen = np.union1d(np.flatnonzero(close.any(axis=1)), near[close])
    return rows[np.stack([own, near[own, rank]], axis=1)], rows[chosen]


def _link(
    items: Sequence[Item], seen: Numbers, thumbnails: Thumbnails, owners: Numbers, pairs: Numbers, run: Run
) -> NDArray[np.int32]:
    """The group of each thumbnail, and then one more value, which stands for the rows that have none."""
    if len(thumbnails) < 2:
        return np.arange(len(thumbnails) + 1, dtype=np.int32)
    from lmep.copies.linking import link

    numbers, rows = np.unique(seen, return_index=True)
    numbers, rows = numbers[numbers >= 0], rows[numbers >= 0]
    places = [scan_of(items[row]) for row in rows]
    scans, slices, whose = (-1 - np.arange(len(thumbnails), dtype=np.int32) for _ in range(3))
    scans[numbers] = numbered(scan for scan, _ in places)
    slices[numbers] = numbered(place for _, place in places)
    whose[numbers] = owners[rows]

    sections, modalities = thumbnails.sections(), np.array([items[row].modality for row in rows])
    several = np.bincount(scans[numbers])[scans[numbers]] > 1
    volumes = several & (modalities == "") & [not is_tile(items[row]) for row in rows]
    sections[numbers] = (sections[numbers] | volumes | np.isin(modalities, _SECTIONS)) & (modalities != "US")
    groups = Groups(scans, slices, sections)
    neighbours = seen[pairs][(seen[pairs] >= 0).all(axis=1)].astype(np.int32)
    threads = min(run.threads, _THREADS)
    link(thumbnails, groups, neighbours, lambda pairs: np.not_equal(*whose[pairs.T]), threads)
    return np.append(groups.of, np.int32(-1))


def _complete(keys: list[Hashable], pictures: Thumbnails, thumbnails: Thumbnails) -> None:
    """Find the keypoints of pictures that were kept without them."""
    for start in range(0, len(keys), _TILES):
        some = keys[start : start + _TILES]
        made = in_threads(
            lambda key: thumbnail_of(Frame(pixels=pictures.picture(pictures.numbers[key]))), some
        )
        for key, thumbnail in zip(some, made, strict=True):
            thumbnails.add(key, thumbnail)


@dataclass(frozen=True, kw_only=True)
class _Items(Task):
    items: tuple[Item, ...]
    recipe: Recipe


def _read(items: Sequence[Item], recipe: Recipe, run: Run, thumbnails: Thumbnails) -> None:
    by_file: dict[str | int, list[Item]] = defaultdict(list)
    for item in items:
        by_file[item.path or item.id].append(item)
    here = len(items) <= _MOST_IN_THREADS and not run.scheduler
    tasks = []
    for own in by_file.values():
        image = own[0].part.image
        step = _TILES if is_tile(own[0]) else len(own)
        for start in range(0, len(own), step):
            held = (
                image if here or not is_path(image) else None
            )  # a task that holds its image runs in a thread
            tasks.append(
                _Items(
                    os.fspath(own[0].path), image=held, items=tuple(own[start : start + step]), recipe=recipe
                )
            )
    with closing(run.map(_shrink, tasks, lambda task: [])) as outcomes:
        for _, outcome in outcomes:
            for key, thumbnail in outcome:
                thumbnails.add(key, thumbnail)
    if len(items) > _MOST_FOR_VECTORS:
        run.release()


def _shrink(task: _Items, threads: int) -> list[tuple[Hashable, Thumbnail]]:
    found = []
    for item in task.items:
        try:
            frame = item.read(task.recipe.plane)
        except (LmepError, OSError):
            continue
        found.append((key_of(item), thumbnail_of(frame)))
    return found
