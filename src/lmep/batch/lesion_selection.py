"""Which masks go with which images in a run on lesions, and which files make up one scan."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from lmep.batch.selection import Selection, some
from lmep.batch.task import Task
from lmep.errors import BadOption
from lmep.reading import MASK, SKIPPED, Annotation, Entry, Pair, is_url, pair_masks, walk
from lmep.reading.lesions.finder import spans_slices
from lmep.reading.locations import relative
from lmep.text import count

log = logging.getLogger("lmep")


@dataclass(frozen=True)
class ScanTask(Task):
    """A file with its masks. The first file of a DICOM series answers for the lesions that span it."""

    series: tuple[str, ...] = ()  #: all the files of the series, if this is the first
    member: bool = False  #: a mask, or a slice of a series, so that having no lesion of its own is no news
    pairs: tuple[Pair, ...] = ()
    unpaired: str = ""  #: for a mask, why it has no image


class _Contents(NamedTuple):
    entries: dict[str, Entry]
    series: dict[str, tuple[str, ...]]  #: by their first files
    slices: set[str]  #: their other files
    masks: set[str]
    pairs: dict[str, list[Pair]]  #: by the first file of their image
    unpaired: dict[str, str]


@dataclass
class LesionSelection(Selection):
    """A selection whose tasks are `ScanTask`s."""

    ACROSS_SLICES = True

    #: Masks outside the sources, which an earlier run paired with images in them.
    elsewhere: Iterable[str] = ()

    def task(self, path: str, entry: Entry) -> Task | None:
        contents, own = self._contents, super().task(path, entry)
        series, pairs = contents.series.get(path, ()), tuple(contents.pairs.get(path, ()))
        rows = dict.fromkeys(own.annotations if own else ())
        if series and self.labels:
            rows |= dict.fromkeys(self._rows_of_series(series, pairs))
        if not rows and path in contents.masks:  # a table lists images, so this is not one that it lacks
            return ScanTask(path, entry.size, entry.modified, entry.inode, aside=MASK, member=True)
        if not rows:
            return None
        # An index reads the file again when its stamp changes, so that covers all that the lesions depend on.
        files = {path: entry} | {file: contents.entries[file] for file in (*series, *(p.mask for p in pairs))}
        names = {pair.mask: relative(pair.mask, os.path.dirname(path)) for pair in pairs}
        stamps = [(names.get(at, one.name), one.size, one.modified, one.inode) for at, one in files.items()]
        return replace(
            ScanTask(**vars(own or Task(path, aside=entry.aside))),
            size=sum(each.size for each in files.values()),
            modified=max(each.modified for each in files.values()),
            inode=xxh3_64_intdigest(ascii((stamps, self.segments)).encode()) >> 1,
            annotations=tuple(rows),
            series=series,
            member=path in contents.slices or path in contents.masks,
            pairs=pairs,
            unpaired=contents.unpaired.get(path, ""),
        )

    def _by_segment(self, rows: tuple[Annotation, ...]) -> tuple[Annotation, ...]:
        return rows  # the job picks the segments, so that an index does not take them for a table's rows

    def _rows_of_series(self, series: tuple[str, ...], pairs: tuple[Pair, ...]) -> Iterable[Annotation]:
        """The rows of any of its slices that speak of a lesion through the series."""
        assert self.labels
        spanned = any(len(pair.images) > 1 for pair in pairs)
        for row in dict.fromkeys(row for file in series[1:] for row in self.labels.annotations(file)):
            if spans_slices(mask) if (mask := row.mask or self.mask) else spanned and not row.region:
                yield row

    @cached_property
    def _contents(self) -> _Contents:
        if any(map(is_url, self.sources)):
            raise BadOption("`lesions` takes files, not a server: download the series with its masks")
        listings = (listing for source in self.sources for listing in self.listings(source))
        entries = {
            f"{listing.folder}/{entry.name}": entry
            for listing in listings
            for entry in listing.entries
            if entry.aside != SKIPPED
        }
        given = {self.mask or "", *(self.labels.masks if self.labels else ())}
        masks = {path for path, entry in entries.items() if entry.aside == MASK}
        # A later run without the table pairs its masks too, and must find the same stamps.
        away = {*self.elsewhere, *filter(os.path.isfile, given.difference(entries, [self.mask]))}
        outside = {path: found.entries[0] for path in sorted(away) for found in walk(path) if found.entries}
        pairing = pair_masks(entries, masks | given.intersection(entries) | outside.keys())
        stacks = [*pairing.bare, *(pair.images for pair in pairing.pairs)]
        series = {files[0]: files for files in stacks if len(files) > 1}
        pairs = defaultdict(list)
        for pair in [] if self.mask else pairing.pairs:
            pairs[pair.images[0]].append(pair)
        slices = {file for files in series.values() for file in files[1:]}
        masks = {pair.mask for pair in pairing.pairs} | pairing.unpaired.keys()
        unpaired = {} if self.mask else {k: why for k, why in pairing.unpaired.items() if k not in given}
        if not (self.mask or self.labels) and len(pairing.bare) > 1 and pairing.pairs:
            log.warning(
                "No mask goes with %s: %s",
                count(len(pairing.bare), "image"),
                some([f[0] for f in pairing.bare]),
            )
        return _Contents(entries | outside, series, slices, masks, pairs, unpaired)
