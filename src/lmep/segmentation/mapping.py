"""A worker's job in a segmentation: map a piece of a stack, and turn a whole stack's labels into files."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.batch.task import Task, failure
from lmep.dense.mapper import OUTSIDE, Labels, Mapper
from lmep.dense.slide_map import Block, SlideMap
from lmep.dense.whole import cleared, joined
from lmep.dense.within import by_frame
from lmep.drawing.display import ct_window, picture
from lmep.errors import LmepError
from lmep.items import Skipped
from lmep.reading import Box, Frames
from lmep.reading.memory import to_frame
from lmep.reading.slides import Slide
from lmep.segmentation.geojson import annotations
from lmep.segmentation.labelmap import PNG, LabelMap, indexed_png, label_map
from lmep.segmentation.overlay import LARGEST, MOST_PANELS, draw_overlay
from lmep.segmentation.stacks import ImageStack
from lmep.text import count

PIECE_PIXELS = 2**22
OVERLAY, GEOJSON = ".overlay.png", ".geojson"


@dataclass(frozen=True, kw_only=True)
class MapTask(Task):
    """Some frames of a stack, or a block of a slide."""

    stack: ImageStack
    frames: tuple[int, ...] = ()
    block: Block | None = None

    @property
    def whole(self) -> bool:
        return len(self.frames) == len(self.stack.frames)


@dataclass
class Mapped:
    """The outputs of a stack; or, of a piece, its labels."""

    skipped: list[Skipped] = field(default_factory=list)
    packed: dict[Any, bytes] = field(default_factory=dict)  #: by frame or by box, compressed
    damaged: int = 0  #: tiles
    files: dict[str, bytes] = field(default_factory=dict)  #: by suffix, the label map first
    pixels: list[int] = field(default_factory=list)  #: how many have each value, from 1
    within: int = 0
    area: float | None = None  #: of a pixel, in mm²
    volume: float | None = None  #: of a voxel, in mL

    def add(self, other: "Mapped") -> None:
        self.skipped += other.skipped
        self.packed |= other.packed
        self.damaged += other.damaged


@dataclass(frozen=True)
class MapJob:
    mapper: Mapper
    classes: list[str]
    within: str | None

    def pieces(self, stack: ImageStack) -> Iterator[MapTask]:
        if stack.slide:
            blocks = SlideMap(self.mapper, stack.open(None), self.within).blocks()
            yield from (MapTask(stack.path, stack=stack, block=block) for block in blocks)
        else:
            size = max(PIECE_PIXELS // stack.pixels, 1)
            for first in range(0, len(stack.frames), size):
                yield MapTask(stack.files[0], stack=stack, frames=tuple(stack.frames[first : first + size]))

    def __call__(self, piece: MapTask, threads: int = 1) -> Mapped:
        mapped, plane = Mapped(), self.mapper.recipe.plane
        with _failures(mapped, piece.stack.path):
            frames = piece.stack.open(plane)
            if piece.block:
                labels, mapped.damaged = SlideMap(self.mapper, frames, self.within)(piece.block)
                mapped.packed[piece.block.core] = _packed(labels)
                return mapped
            within = by_frame(frames, self.within, plane)
            for number in piece.frames:
                with _failures(mapped, frames.info(number).path):
                    mapped.packed[number] = _packed(self.mapper(frames[number], within(number)))
        return self.finished(piece.stack, mapped) if piece.whole else mapped

    def finished(self, stack: ImageStack, mapped: Mapped) -> Mapped:
        """The files and counts of a stack, from the labels of all its pieces."""
        done = Mapped(mapped.skipped)
        if mapped.damaged:
            done.skipped.append(
                Skipped(stack.path, f"{count(mapped.damaged, 'damaged part')}, left unclassified")
            )
        if mapped.packed:
            with _failures(done, stack.path):
                finish = self._finish_slide if stack.slide else self._finish_frames
                finish(stack.open(self.mapper.recipe.plane), stack.name, mapped.packed, done)
        return done

    def _finish_frames(self, frames: Frames, name: str, packed: dict[int, bytes], done: Mapped) -> None:
        depth, shape = len(frames) // frames.time_points, frames.info(min(packed)).shape
        if any(frames.info(number).shape != shape for number in packed):
            raise LmepError("its frames differ in size, so no one map lies over them: save each as a file")
        labels = np.full(((max(packed) // depth + 1) * depth, *shape), OUTSIDE, np.uint8)
        for number, content in packed.items():
            labels[number] = _unpacked(content, *shape)
        counts = _counts(joined(frames, labels, self.within))
        written = label_map(frames, cleared(labels))
        shares = self._count(counts, written, 1, done)

        # The overlay shows slices that are spread through those with any class.
        numbers = [number for number in sorted(packed) if labels[number].any()] or sorted(packed)
        panels = min(len(numbers), MOST_PANELS)
        numbers = [numbers[(2 * place + 1) * len(numbers) // (2 * panels)] for place in range(panels)]
        shown = [self.mapper.recipe.calibrate(frames[number]) for number in numbers]
        window = ct_window(shown[panels // 2]) if shown[0].hounsfield else self.mapper.recipe.window
        pictures = [
            (picture(frame, window), labels[number], f"frame {number}" * (len(frames) > 1))
            for frame, number in zip(shown, numbers, strict=True)
        ]
        done.files = {
            written.suffix: written.content,
            OVERLAY: draw_overlay(pictures, shown[0].spacing, name, shares),
        }

    def _finish_slide(self, slide: Slide, name: str, packed: dict[Box, bytes], done: Mapped) -> None:
        plan = SlideMap(self.mapper, slide, self.within)
        labels = np.full(plan.shape, OUTSIDE, np.uint8)
        for (x, y, width, height), content in packed.items():
            labels[y : y + height, x : x + width] = _unpacked(content, height, width)
        counts, area = _counts(labels), slide.spacing and slide.spacing[0] * slide.spacing[1]
        written = LabelMap(PNG, indexed_png(cleared(labels)), labels, area)
        shares = self._count(counts, written, plan.shrink**2, done)
        shown = picture(to_frame(slide.overview(LARGEST)))
        done.files = {
            written.suffix: written.content,
            OVERLAY: draw_overlay([(shown, labels, "")], slide.spacing, name, shares),
            GEOJSON: annotations(labels, self.classes, plan.shrink, slide.shape),
        }

    def _count(
        self, counts: NDArray[np.int64], written: LabelMap, each: int, done: Mapped
    ) -> dict[str, float | None]:
        """Measure the map as written, whose pixels stand for `each` of the source's. Gives the shares."""
        own = slice(1, len(self.classes) + 1)
        pixels = _counts(written.labels)[own]
        # An uneven series repeats some slices in its map, and the whole must grow with its parts.
        growth = pixels.sum() / counts[own].sum() if pixels.any() else 1
        done.pixels, done.within = (pixels * each).tolist(), round(counts[:OUTSIDE].sum() * growth) * each
        done.area, done.volume = written.area, written.volume
        return {
            label: n / done.within if done.within else None
            for label, n in zip(self.classes, done.pixels, strict=True)
        }


@contextmanager
def _failures(mapped: Mapped, path: str) -> Iterator[None]:
    """An error in the block is named among what was skipped, and the run goes on."""
    try:
        yield
    except Exception as error:
        mapped.skipped.append(failure(path, error))


def _packed(labels: Labels) -> bytes:
    return zlib.compress(np.ascontiguousarray(labels).data, 1)


def _unpacked(content: bytes, rows: int, columns: int) -> Labels:
    return np.frombuffer(zlib.decompress(content), np.uint8).reshape(rows, columns)


def _counts(labels: Labels) -> NDArray[np.int64]:
    from lmep.kernels.sums import count_levels

    return count_levels(np.ravel(labels, "K")).astype(np.int64)
