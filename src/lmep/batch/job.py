"""A worker's job: turn one image into vectors. Pixels never leave the worker."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from lmep.batch.pieces import Subtasks
from lmep.batch.shares import SMALLEST, WHOLE, while_unpacking
from lmep.batch.task import Described, Outcome, Portion, Task, by_frame, failure, joined, tags_of
from lmep.copies.thumbnails import thumbnail_of
from lmep.descriptors import Recipe
from lmep.errors import TooSmall
from lmep.items import Skipped, digest_of
from lmep.reading import FIELDS, Annotation, Filter, FrameInfo, Frames, Resolver, Source, View, read
from lmep.reading.formats import read_to_index
from lmep.reading.frames import SLIDE_LABEL
from lmep.workers.threads import in_threads

EMPTY_MASK = "the mask is empty there"


@dataclass(frozen=True)
class Job:
    """What is done to every task of a run. Calling it does so."""

    recipes: tuple[Recipe, ...]  #: they share a plane
    where: Filter
    mask: str | None = None  #: for the images whose row has none
    dry_run: bool = False  #: read headers only
    regions: bool = False  #: also code each frame's windows
    thumbnails: bool = False  #: also keep what the search for copies needs
    keypoints: bool = True  #: of those thumbnails; else they are left until an image is a candidate
    seek_spacing: int = 0  #: also note seek points in compressed volumes, this many bytes apart

    def __call__(self, task: Task, threads: int = 1) -> Outcome | Subtasks:
        """Describe the wanted frames of an image, each decoded once, and account for the others."""
        if task.aside and not task.keep:
            return [Skipped(task.path, task.aside, "left out")]
        image, plane = task.target, self.recipes[0].plane
        try:
            resolver = Resolver(image, plane, self._read)
            if task.expected and _is_as_expected(resolver, task):
                return []
        except Exception as error:
            return [failure(task.path, error)]
        frames, annotations_of = resolver.frames, by_frame(task.annotations)
        packed = frames if isinstance(frames, Frames) and frames.packed else None
        if packed and task.share.number:
            return Portion([], len(frames))
        share = WHOLE if packed else task.share

        def describe(resolver: Resolver, number: int) -> Outcome:
            outcome = list(self._describe_frame(resolver, number, annotations_of(number), task))
            for note in resolver.notes():
                logging.getLogger("lmep").warning("%s", note)
            return outcome

        outcomes: Iterable[Outcome] | None = None
        if packed and (threads > 1 or task.size >= SMALLEST) and not (self.dry_run or task.expected):
            outcomes = while_unpacking(
                packed, lambda draft: partial(describe, Resolver(image, plane, lambda *_: draft)), threads
            )
        if outcomes is None:
            outcomes = in_threads(partial(describe, resolver), share.of(len(frames)), threads // share.among)
        portion = Portion(chain.from_iterable(outcomes), len(frames))
        if packed and (first := next((part for part in portion if isinstance(part, Described)), None)):
            first.seek_table = packed.seek_table()
        return joined(task, [portion]) if share == WHOLE else portion

    def _read(self, path: Source, plane: str | None) -> Frames:
        return read_to_index(path, plane, self.seek_spacing) if self.seek_spacing else read(path, plane)

    def _describe_frame(
        self, resolver: Resolver, number: int, rows: list[Annotation], task: Task
    ) -> Iterator[Described | Skipped]:
        frame, digest = None, b""
        for row in map(self._masked, rows):
            try:
                info = resolver.info(number)
                if number not in task.keep and (reason := self._why_left_out(info, row, task)):
                    yield Skipped(task.path, reason, "left out")
                elif self.dry_run:
                    yield Described(info, row, b"", [], [])
                elif (mask := resolver.mask(row.part, info)) is not None and not np.any(mask):
                    yield Skipped(task.path, EMPTY_MASK, "left out")
                else:
                    frame = frame or resolver.frames[number]
                    digest = digest or digest_of(frame)
                    yield self._describe(View(frame, mask, row.region), info, row, digest)
            except Exception as error:
                yield failure(task.path, error)

    def _masked(self, row: Annotation) -> Annotation:
        return replace(row, part=row.part._replace(mask=self.mask)) if self.mask and row.mask is None else row

    def _why_left_out(self, info: FrameInfo, row: Annotation, task: Task) -> str:
        if info.aside == SLIDE_LABEL:  # it may show a name
            return info.aside
        if not task.everything and row.frame is None and (task.aside or info.aside):
            return task.aside or info.aside
        if self.where.keys:
            fields = {key: getattr(info, key) for key in FIELDS}
            fields["patient"] = task.identity(info, row).name[0] or info.series
            if not self.where.matches(fields | tags_of(row)):
                return "no match for `where`"
        return ""

    def _describe(self, view: View, info: FrameInfo, row: Annotation, digest: bytes) -> Described:
        frame = self.recipes[0].calibrate(view.frame)
        described = Described.of(frame, info, row, digest)
        self._fill(described, lambda recipe: recipe.describe(frame, view.mask, view.region))
        return self._with_extras(described, view._replace(frame=frame))

    def _with_extras(self, described: Described, view: View) -> Described:
        frame = view.frame
        if self.thumbnails:
            described.thumbnail = thumbnail_of(frame, self.keypoints)
        if self.regions:
            from lmep.regions.sliding import region_codes

            described.codes = region_codes(frame, self.recipes[0], view.mask, view.region)
        return described

    def _fill(self, described: Described, describe: Callable[[Recipe], NDArray[np.float32]]) -> None:
        for recipe in self.recipes:
            start = time.perf_counter()
            try:
                described.vectors.append(describe(recipe))
            except TooSmall as error:
                if len(self.recipes) == 1:
                    raise
                described.vectors.append(str(error))
            described.seconds.append(time.perf_counter() - start)


def _is_as_expected(resolver: Resolver, task: Task) -> bool:
    return all(
        number < len(resolver.frames)
        and (digest_of(frame := resolver.frames[number]), frame.instance or None) == (digest, instance)
        for number, digest, instance in task.expected
    )
