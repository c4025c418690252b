"""One lesion: an outline in a scan."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.reading.frame import Box, Frame
from lmep.reading.lesions.scans import HeldFrames, Scan
from lmep.reading.masks.cover import Cover
from lmep.reading.masks.outline import Outline
from lmep.reading.part import View
from lmep.reading.slides.tiles import Tile
from lmep.reading.volumes.anatomy import slicing_axis


class OnSlide(NamedTuple):
    """Where a lesion lies on a slide, and its outline at full size."""

    vicinity: Tile
    cover: Cover
    spacing: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Lesion:
    """A segment of a mask across all its slices. `Item.lesion` and `resolve_lesion` give one.

    Parameters
    ----------
    scan : Scan
        Its `depth` counts the slices of the whole scan, and `frame(number)` decodes one.
    outline : Outline
        Its `frames` are the numbers of the slices that the lesion spans, and `box` is its extent in them.
    solid : bool
        False if it was marked on one slice only, so that its volume is not known.
    notes : set of str
        What a user should know of how its mask was applied.
    warnings : tuple of str
        Why its measures may be off: slices are missing, or part of it lies outside the scan.
    place : optional
        Set by lmep on a slide, where `scan` is only the lesion's vicinity, and may be reduced.

    Returns
    -------
    Lesion

    Examples
    --------
    >>> mask = np.zeros((4, 8, 8), int)
    >>> mask[1, 2:4, 2:4] = mask[2, 2:5, 2:5] = 1
    >>> from lmep.reading import resolve_lesion
    >>> lesion = resolve_lesion(lmep.Example(np.ones((4, 8, 8)), mask=mask))
    >>> lesion.outline.frames, lesion.largest, int(lesion.view(1).mask.sum())
    (range(1, 3), 2, 4)
    """

    scan: Scan
    outline: Outline
    solid: bool = True
    notes: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    place: OnSlide | None = None

    @cached_property
    def areas(self) -> NDArray[np.intp]:
        """Its pixels in each of its slices."""
        return np.array([np.count_nonzero(inside) for inside in self.outline.inside])

    @property
    def largest(self) -> int:
        """The number of the slice in which it has the most pixels."""
        return self.outline.frames[int(self.areas.argmax())]

    @property
    def volume(self) -> float | None:
        """In mm³, if the scan has several slices and says where they lie."""
        thicknesses, frames = self.scan.thicknesses, self.outline.frames
        if thicknesses is None or self.scan.spacing is None or not self.solid:
            return None
        return float(self.areas @ thicknesses[frames.start : frames.stop]) * math.prod(self.scan.spacing)

    def view(self, number: int | None = None) -> View:
        """Any slice of the scan, by default the largest, with what the lesion covers of it as the mask."""
        number = self.largest if number is None else number
        inside = np.zeros(self.scan.shape, bool)
        if number in self.outline.frames:
            self.cut(inside)[:] = self.outline.inside[number - self.outline.frames.start]
        return View(self.scan.frame(number), inside)

    def cut(self, image: NDArray[Any]) -> NDArray[Any]:
        """Its box of an image that is as large as a slice."""
        x, y, width, height = self.outline.box
        return image[y : y + height, x : x + width]

    def resliced(self, reach: float) -> "Lesion":
        """The same in the plane that a volume of these voxels is read in, up to `reach` diameters around.

        DICOM keeps the plane of acquisition, which a volume of cubic voxels has forgotten.
        """
        scan, (segment, frames, box, inside) = self.scan, self.outline
        if scan.frames.turn or scan.heights is None or scan.spacing is None or not self.solid:
            return self
        first, second = scan.frames.placement(0), scan.frames.placement(1)
        gaps = np.diff(scan.heights)
        if first is None or second is None or np.ptp(gaps) > 0.1 * abs(gaps[0]):
            return self
        if not (axis := slicing_axis(np.array([second[2] - first[2], first[0], first[1]]))):
            return self
        sizes = np.array([abs(gaps.mean()), *scan.spacing])
        starts = np.array([frames.start, box.y, box.x])
        # No section of the lesion is spread more widely than a ring as large as its box.
        margins = np.ceil(reach * 2 * np.max(sizes * inside.shape) / sizes).astype(int) + 1
        margins[axis] = 1
        lows = np.maximum(starts - margins, 0)
        highs = np.minimum(starts + inside.shape + margins, (scan.depth, *scan.shape))
        block = np.ma.stack(
            [
                _data(scan.frame(number), *map(slice, lows[1:], highs[1:]))
                for number in range(lows[0], highs[0])
            ]
        )
        order = [axis, *(other for other in range(3) if other != axis)]
        (level, y, x), (thickness, *spacing) = (starts - lows)[order].tolist(), sizes[order].tolist()
        model, inside = scan.frame(frames.start), inside.transpose(order)
        slices = [
            replace(
                model, pixels=each.data, valid=~np.ma.getmaskarray(each), colour=None, shape=each.shape,
                spacing=(spacing[0], spacing[1]), position=number * thickness,
            )
            for number, each in enumerate(block.transpose(order))
        ]  # fmt: skip
        box = Box(x, y, inside.shape[2], inside.shape[1])
        return Lesion(
            Scan(HeldFrames(slices)), Outline(segment, range(level, level + len(inside)), box, inside)
        )


def _data(frame: Frame, rows: slice, columns: slice) -> NDArray[Any]:
    missing = False if frame.valid is None else ~frame.valid[rows, columns]
    return np.ma.array(frame.pixels[rows, columns], mask=missing, copy=True)
