"""A worker's job in a segmentation: map a piece of a stack, and turn a whole stack's labels into files."""

import math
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
from lmep.reading.frames import LATER
from lmep.reading.lesions.gaps import gap_note
from lmep.reading.lesions.scans import Scan
from lmep.reading.memory import to_frame
from lmep.reading.slides import Slide
from lmep.segmentation.geojson import annotations
from lmep.segmentation.labelmap import PNG, indexed_png, label_map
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
    areas: list[float] | None = None  #: of each value, in mm²
    volumes: list[float] | None = None  #: in mL
    notes: list[str] = field(default_factory=list)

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
        labels, measured = joined(frames, labels, self.within), _at_one_time(frames, sorted(packed))
        counts = np.array([_counts(labels[number]) for number in measured])
        written, scan = label_map(frames, cleared(labels)), Scan(frames)
        shares = self._count(counts.sum(axis=0), written.area, done)
        if written.volume:
            volumes = _voxel_volumes(scan, measured, written.volume) @ counts
            done.volumes = volumes[1 : len(self.classes) + 1].tolist()
        done.notes += filter(None, [gap_note(scan)])
        if len(measured) < len(packed):
            done.notes.append(
                f"{frames.path} is a time series: the tables measure only its first time point."
            )

        # The overlay shows slices that are spread through those with any class.
        numbers = [number for number in measured if labels[number].any()] or measured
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
        area = slide.spacing and slide.spacing[0] * slide.spacing[1]
        shares = self._count(_counts(labels) * plan.shrink**2, area, done)
        shown = picture(to_frame(slide.overview(LARGEST)))
        done.files = {
            PNG: indexed_png(cleared(labels)),
            OVERLAY: draw_overlay([(shown, labels, "")], slide.spacing, name, shares),
            GEOJSON: annotations(labels, self.classes, plan.shrink, slide.shape),
        }

    def _count(self, counts: NDArray[np.int64], area: float | None, done: Mapped) -> dict[str, float | None]:
        """Enter the pixels of each value, which have `area` mm² each. Gives the shares."""
        done.pixels, done.within = counts[1 : len(self.classes) + 1].tolist(), int(counts[:OUTSIDE].sum())
        done.areas = [pixels * area for pixels in done.pixels] if area else None
        return {
            label: n / done.within if done.within else None
            for label, n in zip(self.classes, done.pixels, strict=True)
        }


def _at_one_time(frames: Frames, numbers: list[int]) -> list[int]:
    """Those of the frames `numbers` that belong to the first time point among them."""
    depth = len(frames) // frames.time_points
    numbers = [number for number in numbers if number // depth == numbers[0] // depth]
    numbers = [number for number in numbers if frames.info(number).aside != LATER] or numbers
    if frames.turn or frames.placement(0) is None:
        return numbers
    # DICOM may hold a place several times without being a regular time series.
    places = [round(frames.info(number).position or 0, 2) for number in numbers]
    return [numbers[at] for at in sorted(np.unique(places, return_index=True)[1])]


def _voxel_volumes(scan: Scan, numbers: list[int], even: float) -> NDArray[np.float64]:
    """The mL of a voxel in each frame, as for a lesion. `even` is that of the map's own grid."""
    if scan.frames.turn or scan.heights is None or scan.thicknesses is None or scan.spacing is None:
        return np.full(len(numbers), even)
    _, place = np.unique(scan.heights.round(2), return_inverse=True)
    thicknesses = np.bincount(place, scan.thicknesses)[place]  # one frame is measured for all in its place
    return np.asarray(thicknesses[np.array(numbers) % scan.depth] * math.prod(scan.spacing) / 1000)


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
