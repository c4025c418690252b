"""From sources to a `Collection`: select, describe in workers, gather."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Unpack

from lmep.batch.job import Job
from lmep.batch.keywords import Options, check_names, recipe_of
from lmep.batch.lesion_job import NO_MASK, LesionJob
from lmep.batch.lesion_selection import LesionSelection
from lmep.batch.pieces import merged
from lmep.batch.run import Run
from lmep.batch.sampling import ScaleCount, settled
from lmep.batch.selection import Selection, Sources
from lmep.batch.slide_job import SlideJob
from lmep.batch.task import Described, Outcome, crashed, joined
from lmep.collection import Collection, columns_of
from lmep.copies.thumbnails import Thumbnails, key_of
from lmep.descriptors import Recipe, lookup
from lmep.errors import LmepError
from lmep.items import Item, Skipped
from lmep.reading import Filter, read_mask
from lmep.reading.identity import UNKNOWN
from lmep.reading.patients import Patients
from lmep.vectors.spool import Spool


def features(source: Sources, descriptor: str | None = None, **options: Unpack[Options]) -> Collection:
    """Describe every image of a source, and keep no index.

    Parameters
    ----------
    source : path, DICOMweb URL, array, Frame or Example, or a list of them
        Files are taken in the order of their paths, and the others as given.
    descriptor : str, optional
        Such as ``"lmep:points=16,radius=2"``; by default ``"pyramid"``, or with `lesions`, ``"lesion"``.
    **options
        How to read (`window`, `spacing`, `tile`, `plane`, `lesions`), what to take (`labels`, `columns`,
        `mask`, `segment`, `where`, `skip`, `all`) and where to run (`jobs`, `scheduler`, `progress`).

    Returns
    -------
    Collection
        Its `skipped` says what gave no vector.

    Raises
    ------
    LmepError
        If nothing could be described.

    Examples
    --------
    >>> found = lmep.features("lmep-demo/images", "lbp", labels="lmep-demo/labels.csv")
    >>> found.vectors.shape[1], found.items[0].label
    (59, 'abdomen-mr')
    """
    (found,) = describe_sources(source, [recipe_of(options, descriptor)], options)
    if not found:
        first = min(found.skipped, key=lambda skip: skip.kind != "failed", default=None)
        cause = (
            f". The first is {first.path}: {first.reason}" if first else ": check the path and the filters"
        )
        if first and first.reason == NO_MASK:
            cause += ". Give a `mask`, or `labels` with the columns path and mask, as segment's masks.csv has"
        raise LmepError(f"no image could be described{cause}")
    return found


def describe_sources(
    sources: Sources,
    recipes: Sequence[Recipe],
    options: Mapping[str, Any],
    dry_run: bool = False,
    *,
    thumbnails: bool = False,
    keypoints: bool = True,
    check: Callable[[Item], None] = lambda item: None,
) -> list[Collection]:
    """A collection for each recipe, from one reading of the sources. Any of them may be empty.

    The recipes share a plane. An item has the same id in each collection; one that is too small for a recipe
    is missing from that one's items, and named in its `skipped`. A `dry_run` only lists the items from
    their headers, with vectors that mean nothing, and leaves in those whose mask is empty. `thumbnails`
    saves the search for copies a second reading, and `keypoints` prepares all of them for it. `check`
    sees each item as it comes, and may end the run by raising.
    """
    check_names(options)
    selection = (LesionSelection if recipes[0].lesions else Selection).of(sources, options)
    selection.remark_on_labels()
    if selection.mask:
        mask = read_mask(selection.mask, recipes[0].plane)  # fails once here, not once for each image
        for segment in selection.segments:
            mask.find(segment)
    tasks, skipped = selection.tasks()
    run, unsettled = Run.of(options), recipes[0].scale is None
    scale, tally = (recipes[0] if dry_run else settled(recipes[0], tasks, run)).scale, ScaleCount()
    recipes = [replace(recipe, scale=scale) for recipe in recipes]
    gatherers = [_Gatherer(recipe, skipped, dry_run) for recipe in recipes]
    job = job_for(recipes, selection, dry_run=dry_run, thumbnails=thumbnails, keypoints=keypoints)
    kept, number, segments, tiles = Thumbnails(keypoints) if thumbnails else None, 0, False, False
    with closing(run.map(job, tasks, crashed, join=None if recipes[0].lesions else joined)) as outcomes:
        for task, outcome in outcomes:
            for described in _set_skipped_aside(outcome, gatherers):
                tally.count(described)
                check(item := described.item(number, task))
                if kept is not None and described.thumbnail:
                    kept.add(key_of(item), described.thumbnail)
                results = zip(described.vectors, described.seconds, strict=True)  # none in a dry run
                for gatherer in gatherers:
                    gatherer.add(item, *next(results, (0, 0)))
                number, segments = number + 1, segments or bool(item.segment)
                tiles = tiles or item.region is not None
    for gatherer in gatherers if unsettled else ():
        gatherer.recipe = tally.confirmed(gatherer.recipe)
    columns = columns_of(recipes[0], selection.labels.columns if selection.labels else None, segments, tiles)
    return [gatherer.collection(columns, tuple(selection.sources), kept) for gatherer in gatherers]


def job_for(recipes: Sequence[Recipe], selection: Selection, **settings: Any) -> Job:
    """What workers do for this selection: describe its frames, or its lesions."""
    shared = tuple(recipes), Filter(selection.where), selection.mask
    if recipes[0].lesions:
        return LesionJob(*shared, segments=selection.segments, **settings)
    return SlideJob(*shared, **settings)


def with_patients(items: Sequence[Item]) -> list[Item]:
    """The items with their patients as all of them together show them."""
    patients = Patients(item.identity for item in items)

    def resolved(item: Item) -> Item:
        name, source = patients[item.identity]
        return item if name == item.patient else replace(item, patient=name, patient_source=source)

    return [item if item.identity == UNKNOWN else resolved(item) for item in items]


def _set_skipped_aside(outcome: Outcome, gatherers: Sequence["_Gatherer"]) -> Iterator[Described]:
    for part in outcome:
        if isinstance(part, Described):
            yield part
        else:
            for gatherer in gatherers:
                gatherer.skipped.append(part)


class _Gatherer:
    """What one recipe has given so far."""

    def __init__(self, recipe: Recipe, skipped: Sequence[Skipped], dry_run: bool) -> None:
        self.recipe, self.skipped = recipe, list(skipped)
        self._items: list[Item] = []
        self._seconds: list[float] = []
        self._vectors = Spool(1 if dry_run else lookup(recipe.descriptor).length)

    def add(self, item: Item, vector: Any, seconds: float) -> None:
        if isinstance(vector, str):
            self.skipped.append(Skipped(item.path or str(item), vector, frames=int(bool(item.frame))))
        else:
            self._items.append(item)
            self._seconds.append(seconds)
            self._vectors.append(vector)

    def collection(
        self, columns: tuple[str, ...], sources: tuple[str, ...], thumbnails: Thumbnails | None
    ) -> Collection:
        # The first image of each worker pays for compiling or loading, which the median leaves out.
        seconds = statistics.median_low(self._seconds) if self._seconds else None
        return Collection(
            self.recipe, with_patients(self._items), self._vectors.matrix(),
            columns=columns, sources=sources, skipped=tuple(merged(self.skipped)), seconds=seconds,
            thumbnails=thumbnails,
        )  # fmt: skip
