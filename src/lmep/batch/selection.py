"""Which of the files under the sources a run takes."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from lmep.batch.table_rows import matched, rows_for, table_for
from lmep.batch.task import UNLABELLED, Task
from lmep.errors import BadOption, LmepError
from lmep.items import Skipped
from lmep.reading import (
    FIELDS,
    MASK,
    SKIPPED,
    Annotation,
    Entry,
    Filter,
    LabelTable,
    Listing,
    Part,
    Source,
    is_path,
    is_url,
    locate,
    walk,
)
from lmep.reading.locations import parents
from lmep.reading.part import with_box
from lmep.reading.servers import name_sources
from lmep.text import count

log = logging.getLogger("lmep")

Sources = Any  #: a path, a URL, an array, a Frame or a Part, or nested lists of them
TAGS = ("label", "group", "split")


@dataclass
class Selection:
    """The sources of a run, and the options that choose among their images."""

    sources: list[str]  #: none lies in another
    named: set[str]  #: as given: a file among them is taken whole
    labels: LabelTable | None
    where: dict[str, list[str]]  #: by folded key
    skip: Sequence[str]
    everything: bool
    mask: str | None
    given: list[Part]  #: arrays, Frames and parts, which are taken as they are
    segments: tuple[str, ...] = ()  #: those to take of each mask

    ACROSS_SLICES: ClassVar[bool] = False  #: whether a mask makes one item of a whole stack

    @classmethod
    def of(
        cls, sources: Sources, options: Mapping[str, Any], spell: Callable[[Source], str] = locate
    ) -> Self:
        """Check the `SelectionOptions`, so that a mistake stops a run before it starts."""
        if hasattr(sources, "columns") and hasattr(sources, "shape"):
            raise BadOption("a table is no source: give it as `labels`, and the images or their folder here")
        images, mask = list(each(sources)), options.get("mask")
        if mask is not None and not is_path(mask):
            images, mask = _under(np.asarray(mask), sources, images, cls.ACROSS_SLICES), None
        named = {_existing(source, spell(source)) for source in images if is_path(source)}
        name_sources(named)
        labels, skip = table_for(images, options), options.get("skip")
        in_order = labels is not None and labels.key == "order"
        where = Filter(options.get("where"))
        check_keys(where, [*FIELDS, *((*TAGS, *labels.columns) if labels else ())])
        selection = cls(
            sources=[] if in_order else sorted(path for path in named if named.isdisjoint(parents(path))),
            named=named,
            labels=labels,
            where=where.values,
            skip=[skip] if isinstance(skip, str) else skip or (),
            everything=bool(options.get("all")),
            mask=None if mask is None else locate(mask),
            segments=tuple(str(name) for name in each(options.get("segment")) if name is not None),
            given=[
                with_box(one) if isinstance(one, Part) else Part(one)
                for one in images
                if in_order or not is_path(one)
            ],
        )
        if labels and labels.needs_files:
            # A server's listing is slow, and its instances have no names that a table could mean.
            local = [source for source in selection.sources if labels.key == "group" or not is_url(source)]
            listings = ((source, listing) for source in local for listing in selection.listings(source))
            selection.labels = matched(labels, listings, where, selection.everything, selection.mask)
        return selection

    def tasks(self) -> tuple[list[Task], list[Skipped]]:
        """A task for each file, by path, then one for each given image; and the folders that failed."""
        tasks: list[Task] = []
        failed = []
        for source in self.sources:
            for listing in self.listings(source):
                if listing.error and is_url(source):
                    raise LmepError(f"cannot list {listing.folder}: {listing.error}")
                if listing.error:
                    failed.append(Skipped(listing.folder, listing.error, temporary=True))
                found = (self.task(f"{listing.folder}/{entry.name}", entry) for entry in listing.entries)
                tasks += (task for task in found if task and task.path != self.mask)
        tasks.sort(key=lambda task: task.path)
        return tasks + [
            task for one in enumerate(self.given) if (task := self._given_task(*one)).annotations
        ], failed

    def _given_task(self, number: int, part: Part) -> Task:
        rows = self._by_segment(rows_for(self.labels, number, part))
        if is_path(part.image):
            return Task(_existing(part.image, locate(part.image)), annotations=rows, everything=True)
        return Task(part.path or f"image {number}", annotations=rows, everything=True, image=part.image)

    def listings(self, source: str) -> Iterator[Listing]:
        # A server filters by its own headers, so it is not asked about what the label table may overrule.
        overruled = ("patient", *self.labels.columns) if self.labels else ()
        where = {key: values for key, values in self.where.items() if key not in overruled}
        failure = ""
        for listing in walk(source, skip=self.skip, where=where):
            # A list of studies that was cut short is followed by those that it did give.
            failure = listing.error if listing.folder == source else ""
            yield self._without_table(listing) if self.labels else listing
        if failure:
            raise LmepError(f"cannot list {source}: {failure}")

    def _without_table(self, listing: Listing) -> Listing:
        assert self.labels
        name = os.path.basename(file := self.labels.canonical(self.labels.file))
        if not name or self.labels.canonical(f"{listing.folder}/{name}") != file:
            return listing
        return listing._replace(entries=[entry for entry in listing.entries if entry.name != name])

    def task(self, path: str, entry: Entry) -> Task | None:
        """The task for a file, or None if the label table does not list it."""
        annotations = self.labels.annotations(path) if self.labels else UNLABELLED
        if not annotations:
            return None
        everything = self.everything or path in self.named
        named = everything or bool(self.labels and self.labels.names(path))
        aside = "" if named and entry.aside != SKIPPED else entry.aside
        if self.labels and not (named or aside) and self.is_listed_mask(path):
            aside = MASK  # it lies in a folder that the table lists
        source = ""
        if "sub-" in path:
            source = min(self.named.intersection(parents(path)), key=len, default=os.path.dirname(path))
        return Task(
            path,
            entry.size,
            entry.modified,
            entry.inode,
            self._by_segment(annotations),
            everything,
            aside,
            source=source,
        )

    def is_listed_mask(self, path: str) -> bool:
        return self.labels is not None and self.labels.canonical(path) in self.labels.masks

    def _by_segment(self, rows: tuple[Annotation, ...]) -> tuple[Annotation, ...]:
        """A row that names no segment stands for each of `segments`."""
        if not self.segments:
            return rows
        return tuple(
            replace(row, part=row.part._replace(segment=segment))
            for row in rows
            for segment in ([row.segment] if row.segment else self.segments)
        )

    def remark_on_labels(self) -> None:
        """Say what in the label table is unlikely to be meant."""
        if not self.labels:
            return
        if missing := self.labels.missing:
            noun = "missing path" if self.labels.key == "path" else "unmatched patient"
            log.warning("The label table lists %s: %s", count(len(missing), noun), some(missing))


def check_keys(where: Filter, known: Sequence[str]) -> None:
    for key in where.keys:
        if key not in known:
            raise BadOption(f"there is no '{key}' to filter on: use one of {', '.join(known)}")


def each(sources: Sources) -> Iterator[Any]:
    """The images, whether given alone or in lists. An array is one image, unless it is a stack of them."""
    if isinstance(sources, np.ndarray) and sources.dtype.kind in "buif":
        one = sources.ndim < 3 or (sources.ndim == 3 and sources.shape[2] in (3, 4))
    else:
        one = is_path(sources) or isinstance(sources, Part | bytes) or not isinstance(sources, Iterable)
    if one:
        yield sources
    else:
        for inner in sources:
            yield from each(inner)


def _under(mask: NDArray[Any], sources: Sources, images: list[Any], across_slices: bool) -> list[Part]:
    """The images, each with a mask that was given as an array."""
    if any(is_path(image) and not os.path.isfile(image) for image in images):
        raise BadOption("an array as `mask` goes with arrays or single files: save it, or name the files")
    if mask.ndim == 3 and across_slices:
        images = [sources] if isinstance(sources, np.ndarray) else images
    masks = mask if mask.ndim == 3 and not across_slices else [mask] * len(images)
    if len(masks) != len(images):
        raise BadOption(
            f"there are {len(masks):,} masks for {count(len(images), 'image')}: give one for each"
        )
    parts = (image if isinstance(image, Part) else Part(image) for image in images)
    return [
        part._replace(mask=own) if part.mask is None else part for part, own in zip(parts, masks, strict=True)
    ]


def some(paths: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(paths[:10]) + (", ..." if len(paths) > 10 else "")


def _existing(source: Source, path: str) -> str:
    if not is_url(path) and not os.path.lexists(path):
        raise LmepError(f"{source} does not exist: check the path, and that its drive is mounted")
    return path
