"""A slide is first surveyed for its tiles, which are then described in pieces, by all workers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from xxhash import xxh3_64_hexdigest

from lmep.batch.job import EMPTY_MASK, Job
from lmep.batch.pieces import Piece, Subtasks, merged
from lmep.batch.shares import WHOLE
from lmep.batch.task import Described, Outcome, Portion, Task, by_frame, failure
from lmep.descriptors import lookup
from lmep.errors import LmepError, NotAnImage
from lmep.items import Skipped, digest_of
from lmep.reading import Annotation, Box, FrameInfo, Resolver, View
from lmep.reading.frame import clipped
from lmep.reading.masks.cover import Cover
from lmep.reading.pixels import Array
from lmep.reading.slide_parts import cover_of, tile_view
from lmep.reading.slides import Slide
from lmep.reading.slides.tiles import BLOCK, SIDE, Tile, Tiling, masked_tiles, tissue_tiles

OTHER_LEVEL = "another level or part of a slide"

_AT_ONCE = 16 * SIDE**2  # pixels
_DRAWN_TILES = 2  # a box that was drawn is an item as it is, unless it is this many tiles long
_CHECKED = 16  # tiles that must be as before, for a copy of a slide to keep its vectors


@dataclass(frozen=True)
class SlideJob(Job):
    """A `Job` that cuts slides into tiles, and other large images too if its recipe names a `tile`."""

    def __call__(self, task: Task, threads: int = 1) -> Outcome | Subtasks:
        try:
            taken = task.image is None and (task.keep or not task.aside)
            slide = self.recipes[0].slide(task.path) if taken else None
            if slide and not task.piece:
                if task.share.number:  # the first share surveys all of it
                    return Portion([], 0)
                return self._survey(slide, replace(task, share=WHOLE))
            if task.piece and not slide:
                raise LmepError("the slide went or changed while it was being read")
        except Exception as error:
            return [replace(failure(task.path, error), frames=len(task.piece.boxes) if task.piece else 0)]
        if slide and task.piece:
            return self._describe_piece(slide, task.piece)
        return super().__call__(task, threads)

    def _survey(self, slide: Slide, task: Task) -> Outcome | Subtasks:
        if slide.path != task.path:
            return [Skipped(task.path, OTHER_LEVEL, "left out")]
        outcome: Outcome = []
        groups: list[tuple[Annotation, Array]] = []
        rows_of = by_frame(task.annotations)
        for number in range(len(slide)):
            info = slide.info(number)
            for row in map(self._masked, rows_of(number)):
                try:
                    if number not in task.keep and (reason := self._why_left_out(info, row, task)):
                        outcome.append(Skipped(task.path, reason, "left out"))
                    elif self.dry_run:
                        outcome.append(Described(info, row, b"", [], []))
                    else:
                        groups.append(self._tiles(slide, number, row))
                except Exception as error:
                    outcome.append(failure(task.path, error))
        groups = _without_repeats(groups)
        if not any(len(boxes) for _, boxes in groups):
            return outcome or [Skipped(task.path, "a slide with no tissue", "left out")]
        if task.expected and _is_as_expected(slide, groups, task):
            return []
        return _split(task, groups, tuple(each for each in outcome if isinstance(each, Skipped)))

    def _tiles(self, slide: Slide, number: int, row: Annotation) -> tuple[Annotation, Array]:
        """The row as it is for any one of its tiles, and their boxes."""
        recipe, bounds = self.recipes[0], slide.bounds(number)
        tile = Tile(bounds, slide.downsample_for(recipe.spacing, number), recipe.spacing)
        side = max(round((recipe.tile or SIDE) * tile.downsample), 1)
        area = bounds if row.region is None else slide.clipped(row.region, number)
        if row.region is not None and max(area[2:]) < _DRAWN_TILES * side:
            boxes = np.array([area])
        elif row.mask is None:
            boxes = tissue_tiles(slide, Tiling.of(area, side), number)
        else:
            boxes = masked_tiles(cover_of(row.part, (bounds.height, bounds.width)), Tiling.of(area, side))
        return replace(row, part=row.part._replace(frame=number, tile=tile)), boxes

    def _describe_piece(self, slide: Slide, piece: Piece) -> Outcome:
        described: Outcome = []
        skipped, tiles = list(piece.skipped), list(zip(piece.rows, piece.boxes.tolist(), strict=True))

        @contextmanager
        def counting_failure() -> Iterator[None]:
            try:
                yield
            except Exception as error:
                skipped.append(replace(failure(slide.path, error), frames=1))

        step = max(_AT_ONCE // (self.recipes[0].tile or SIDE) ** 2, 1)
        for first in range(0, len(tiles), step):
            read = []
            for like, box in tiles[first : first + step]:
                with counting_failure():
                    assert like.part.tile
                    tile = like.part.tile._replace(box=Box(*box))
                    row = replace(like, part=like.part._replace(region=tile.box, tile=tile))
                    view = tile_view(slide, row.part, tile)
                    read.append((view, view.frame.header(), row, digest_of(view.frame)))
            try:
                described += self._describe_together(read)
            except Exception:  # one at a time, each failure costs its own tile
                for arguments in read:
                    with counting_failure():
                        described.append(self._describe(*arguments))
        return [*described, *merged(skipped)]

    def _describe_together(self, read: list[tuple[View, FrameInfo, Annotation, bytes]]) -> list[Described]:
        described = [Described.of(view.frame, info, row, digest) for view, info, row, digest in read]
        for recipe in self.recipes:
            start = time.perf_counter()
            vectors = lookup(recipe.descriptor).compute_all([recipe.patch_of(view) for view, *_ in read])
            for each, vector in zip(described, vectors, strict=True):
                each.vectors.append(vector.astype(np.float32, copy=False))
                each.seconds.append((time.perf_counter() - start) / len(read))
        return [self._with_extras(each, view) for each, (view, *_) in zip(described, read, strict=True)]

    def _describe_frame(
        self, resolver: Resolver, number: int, rows: list[Annotation], task: Task
    ) -> Iterator[Described | Skipped]:
        if not self.recipes[0].tile or self.dry_run:
            yield from super()._describe_frame(resolver, number, rows, task)
            return
        # What a dry run would take is cut, and the frame is decoded once for all its tiles.
        for found in Job._describe_frame(replace(self, dry_run=True), resolver, number, rows, task):
            try:
                yield from [found] if isinstance(found, Skipped) else self._cut(resolver, number, found)
            except Exception as error:
                yield failure(task.path, error)

    def _cut(self, resolver: Resolver, number: int, whole: Described) -> Iterator[Described | Skipped]:
        recipe, row = self.recipes[0], whole.annotation
        frame, mask = resolver.frames[number], resolver.mask(row.part, whole.info)
        if mask is not None and not np.any(mask):
            yield Skipped(frame.path, EMPTY_MASK, "left out")
            return
        digest, prepared = digest_of(frame), recipe.prepared(frame)
        side = round((recipe.tile or SIDE) * frame.shape[1] / prepared.pixels.shape[1])
        area = clipped((0, 0, *frame.shape[::-1]) if row.region is None else row.region, *frame.shape)
        shortest_cut = side + 1 if row.region is None else _DRAWN_TILES * side
        if max(area[2:]) < shortest_cut:
            yield self._describe(View(frame, mask, row.region), whole.info, row, digest)
            return
        tiling = Tiling.of(area, side)
        boxes = tiling.boxes() if mask is None else masked_tiles(Cover.of(mask, frame.shape), tiling)
        for box in map(Box._make, boxes.tolist()):
            own = replace(row, part=row.part._replace(region=box))
            yield self._describe(View(prepared, mask, box), whole.info, own, digest)


def _without_repeats(groups: list[tuple[Annotation, Array]]) -> list[tuple[Annotation, Array]]:
    """A row that names one of the slide's own tiles labels that tile, and adds no second item."""
    named = {(row.frame, *row.region) for row, _ in groups if row.region and row.mask is None}
    return [
        (row, boxes[[(row.frame, *box) not in named for box in boxes.tolist()]])
        if named and row.part.whole and len(boxes)
        else (row, boxes)
        for row, boxes in groups
    ]


def _split(task: Task, groups: list[tuple[Annotation, Array]], skipped: tuple[Skipped, ...]) -> Subtasks:
    """The pieces that are left to do. An earlier run's count holds only for the same list of tiles."""
    rows = [row for row, boxes in groups for _ in range(len(boxes))]
    boxes = np.concatenate([boxes for _, boxes in groups])
    plan = xxh3_64_hexdigest(repr([row for row, _ in groups]).encode() + boxes.tobytes())
    done = task.resume[1] if task.resume and task.resume[0] == plan else 0
    tasks = []
    for start in range(done, len(rows), BLOCK**2):
        some = slice(start, start + BLOCK**2)
        piece = Piece(rows[some], boxes[some], start, len(rows), plan, () if start else skipped)
        # A long table is not sent along with every piece.
        tasks.append(
            replace(task, annotations=() if piece.inner else task.annotations, expected=(), piece=piece)
        )
    return Subtasks(tasks)


def _is_as_expected(slide: Slide, groups: list[tuple[Annotation, Array]], task: Task) -> bool:
    digests = {digest for _, digest, _ in task.expected}
    try:
        return all(
            digest_of(row.part.tile._replace(box=Box(*box)).read(slide, row.frame)) in digests
            for row, boxes in groups
            for box in boxes[:: len(boxes) // _CHECKED + 1].tolist()
            if row.part.tile
        )
    except NotAnImage:
        return False
