"""A worker's job in a run on lesions: turn each segment of a scan's masks into vectors."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from lmep.batch.job import Job
from lmep.batch.lesion_selection import ScanTask
from lmep.batch.slide_job import OTHER_LEVEL
from lmep.batch.task import Described, Outcome, Task, failure
from lmep.copies.thumbnails import thumbnail_of
from lmep.errors import BadOption
from lmep.items import Skipped, digest_of
from lmep.reading import Annotation, Lesion, Mask, Part, Segment, Source, is_path, read, read_series
from lmep.reading.lesions.finder import lesion_in, open_mask, open_scan
from lmep.reading.lesions.measures import measure
from lmep.reading.lesions.scans import Scan

log = logging.getLogger("lmep")

NO_MASK = "no mask goes with it"


@dataclass(frozen=True)
class LesionJob(Job):
    segments: tuple[str, ...] = ()  #: those to take where a row names none; by default, all

    def __call__(self, task: Task, threads: int = 1) -> Outcome:
        scanned = task if isinstance(task, ScanTask) else ScanTask(**vars(task))
        if scanned.unpaired:
            return [Skipped(task.path, f"a mask with no image: {scanned.unpaired}")]
        if task.aside and not task.keep:
            return [] if scanned.member else [Skipped(task.path, task.aside, "left out")]
        outcome: Outcome = []
        stack = cache(
            lambda files: Scan(read_series(files) if files[1:] else self._read(files[0], self._plane))
        )
        for part, files, rows in self._marks(scanned):
            try:
                mask = open_mask(part.mask, self._plane)
                if files is None and mask and not mask.flat:
                    if scanned.member:
                        continue  # the first file of the series answers for it
                    files = scanned.series or None
                if slide := self.recipes[0].slide(task.target):
                    if slide.path not in (files or (task.path,)):
                        outcome += [Skipped(task.path, OTHER_LEVEL, "left out")] * (not scanned.member)
                        continue
                    scan = Scan(slide)
                elif task.image is None and (files or mask is None or mask.flat):
                    scan = stack(files or (task.path,))
                else:
                    scan = open_scan(part, mask, self._plane, self._read)
                outcome += self._lesions(scanned, scan, mask, part, rows)
                for note in sorted(mask.notes) if mask else ():
                    log.warning("%s.", note.capitalize())
            except Exception as error:
                outcome.append(_failure(task, part, error))
        if not (outcome or scanned.member):
            outcome.append(_why_none(task))
        return _each_once(outcome)

    @property
    def _plane(self) -> str | None:
        return self.recipes[0].plane

    def _marks(self, task: ScanTask) -> Iterator[tuple[Part, tuple[str, ...] | None, list[Annotation]]]:
        """Each mask or box to describe; the files that it was paired with, if it was; and its rows."""
        image, parts = task.target, {}
        rows = defaultdict(list)
        paired = {pair.mask: pair.images for pair in task.pairs}
        for row in task.annotations:
            named = self.mask if row.mask is None else row.mask
            for mask in [named] if named is not None or row.region else paired:
                key = _key_of(mask), row.frame, row.region and tuple(row.region)
                parts[key] = Part(image, row.frame, row.region, mask)
                rows[key].append(row)
        for key, part in parts.items():
            yield part, paired.get(str(part.mask)) if is_path(part.mask) else None, rows[key]

    def _lesions(
        self, task: Task, scan: Scan, mask: Mask | None, part: Part, rows: list[Annotation]
    ) -> Iterator[Described | Skipped]:
        info = scan.frames.info(0)
        if mask:
            mask.check_is_labels(scan.frames)
        for segment in self._segments(task, mask, rows) if mask else [None]:
            if isinstance(segment, Skipped):
                yield segment
                continue
            row = row_for(rows, part.mask if is_path(part.mask) else None, segment) or rows[-1]
            if not task.keep and (reason := self._why_left_out(info, row, task)):
                yield Skipped(task.path, reason, "left out")
            elif lesion := lesion_in(scan, mask, segment, part, self.recipes[0].spacing):
                name = _name(mask, segment) if mask and segment else None
                try:
                    yield self._lesion(
                        task, lesion, replace(row, part=part._replace(image=None, segment=name))
                    )
                except Exception as error:
                    yield _failure(task, part._replace(segment=name), error)
            elif segment:
                yield Skipped(task.path, f"the segment {segment.label} covers none of its pixels", "left out")

    def _segments(self, task: Task, mask: Mask, rows: list[Annotation]) -> Iterator[Segment | Skipped]:
        asked = [
            choice for row in rows for choice in ([row.segment] if row.segment else self.segments or [None])
        ]
        found = set(mask.segments) if None in asked else set()
        for choice in dict.fromkeys(filter(None, asked)):
            try:
                found.add(mask.find(choice))
            except BadOption as error:
                yield failure(task.path, error)
        if not mask.segments:
            yield Skipped(task.path, "the mask is empty", "left out")
        yield from sorted(found)

    def _lesion(self, task: Task, lesion: Lesion, row: Annotation) -> Described:
        info = lesion.scan.frames.info(lesion.largest)
        if self.dry_run:
            return Described(info, row, b"", [], [], measures={})
        for warning in lesion.warnings:
            log.warning("%s", warning)
        view = lesion.view()
        described = Described.of(self.recipes[0].calibrate(view.frame), info, row, digest_of(view.frame))
        self._fill(described, lambda recipe: recipe.describe_lesion(lesion))
        described.measures = measure(lesion, self.recipes[0].calibrate)
        described.segment = lesion.outline.segment
        described.seek_table = lesion.scan.frames.seek_table()
        described.thumbnail = thumbnail_of(view.frame) if self.thumbnails else None
        # Of a volume or a mask in memory, an item keeps the largest slice.
        in_memory = row.mask is not None and (task.image is not None or not is_path(row.mask))
        image, mask = None if task.image is None else view.frame, view.mask if in_memory else row.mask
        vicinity = lesion.place.vicinity if lesion.place else None
        described.annotation = replace(row, part=row.part._replace(image=image, mask=mask, vicinity=vicinity))
        return described


def row_for(rows: Sequence[Annotation], mask: Source | None, segment: Segment | None) -> Annotation | None:
    """The row that says most exactly that it means this segment of this mask; of equals, the last."""

    def means(text: str) -> bool:
        number = re.fullmatch(r"(-?\d+)(\.0*)?", text)
        return bool(
            segment and (text == segment.name.casefold() or (number and int(number[1]) == segment.value))
        )

    fitting = [
        row
        for row in reversed(rows)
        if (not is_path(row.mask) or row.mask == mask)
        and (not row.segment or means(row.segment.strip().casefold()))
    ]
    return max(
        fitting, key=lambda row: (bool(row.segment), row.mask is not None, bool(row.label)), default=None
    )


def _key_of(mask: object) -> object:
    return mask if is_path(mask) else id(mask)


def _name(mask: Mask, segment: Segment) -> str:
    """Its name, unless that would not find it again."""
    names = [each.name for each in mask.segments]
    alone = names.count(segment.name) == 1 and segment.name.strip("-.0123456789 ")
    return segment.name if alone else str(segment.value)


def _failure(task: Task, part: Part, error: Exception) -> Skipped:
    skipped = failure(task.path, error)
    if skipped.kind != "failed" or not is_path(part.mask) or str(part.mask) in skipped.reason:
        return skipped
    what = f"segment {part.segment} of {part.mask}" if part.segment else part.mask
    return replace(skipped, reason=f"{skipped.reason} (with {what})")


def _why_none(task: Task) -> Skipped:
    try:
        aside = read(task.path).info(0).aside if task.image is None else ""
    except Exception as error:
        return failure(task.path, error)
    return Skipped(task.path, aside or NO_MASK, "left out")


def _each_once(outcome: Outcome) -> Outcome:
    """Rows that name different slices of one lesion mean the same lesion."""
    kept: dict[object, Described | Skipped] = {}
    for part in outcome:
        if isinstance(part, Skipped) or part.annotation.part.image is not None:
            kept[part if isinstance(part, Skipped) else id(part)] = part
            continue
        row = part.annotation
        key = part.info.path, part.info.frame, _key_of(row.mask), row.segment, row.region
        if key not in kept or row.label:
            kept[key] = part
    return list(kept.values())
