"""Cut a slide into tiles, and tell those that hold tissue."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lmep.reading.frame import Box, Frame, clipped
from lmep.reading.masks.cover import Cover
from lmep.reading.pixels import Array
from lmep.reading.slides.slide import Slide
from lmep.reading.tissue import find_tissue

SIDE = 256  #: of a tile, by default
BLOCK = 8  #: tiles a side of the squares in which they come, so that neighbours share what was decoded
_SAMPLES = 8  # pixels a side of a tile in the picture that shows where tissue is
_AT_ONCE = 80  # tiles a side that are looked at together
_TISSUE = 0.25  # more of a tile than this
_MASKED = 0.5


class Tile(NamedTuple):
    """A box of a slide that is read as a frame of its own."""

    box: Box  #: in pixels of the full-size level
    downsample: float = 1
    spacing: float | None = None  #: the pixel size in mm that was asked for, and that `downsample` comes near

    def read(self, slide: Slide, number: int) -> Frame:
        """Its pixels in frame `number`."""
        frame = slide.cut(self.box, self.downsample, number)
        if self.spacing:
            frame.spacing = self.spacing, self.spacing
        if frame.instance:  # copies of a slide have the same tiles, but two tiles are no copies
            frame = replace(frame, instance=f"{frame.instance}/{self.box.x},{self.box.y}")
        return frame

    def inward(self, region: Box) -> Box:
        """A box of the slide in the tile's own pixels."""
        x, y, width, height = region
        return Box(
            *(round(side / self.downsample) for side in (x - self.box.x, y - self.box.y, width, height))
        )

    def inside(self, region: Box, shape: tuple[int, int]) -> Box:
        """As `inward`, but at least one pixel of its frame of `shape`, and none beyond."""
        x, y, width, height = self.inward(region)
        return clipped((min(x, shape[1] - 1), min(y, shape[0] - 1), max(width, 1), max(height, 1)), *shape)

    def outward(self, region: Box) -> Box:
        """The reverse of `inward`."""
        x, y, width, height = (round(side * self.downsample) for side in region)
        return Box(self.box.x + x, self.box.y + y, width, height)


class Tiling(NamedTuple):
    """Whole tiles in rows and columns. What is left over at the right and the bottom is no tile."""

    x: int
    y: int
    width: int
    height: int
    rows: int
    columns: int

    @classmethod
    def of(cls, area: Box, side: int) -> "Tiling":
        """Tiles from the corner of `area`, which cuts them down if it is smaller than one."""
        width, height = min(side, area.width), min(side, area.height)
        return cls(area.x, area.y, width, height, area.height // height, area.width // width)

    def boxes(self, chosen: Array | None = None) -> Array:
        """The x, y, width and height of the `chosen` tiles, or of all, a square block at a time."""
        row, column = np.nonzero(np.ones((self.rows, self.columns), bool) if chosen is None else chosen)
        order = np.lexsort((column // BLOCK, row // BLOCK))
        boxes = np.tile(np.array(self[:4], np.int32), (len(order), 1))
        boxes[:, 0] += column[order] * self.width
        boxes[:, 1] += row[order] * self.height
        return boxes

    def parts(self) -> list[tuple[tuple[slice, slice], "Tiling"]]:
        """Squares of tiles that are small enough to look at together, and where each lies among all."""

        def runs(count: int) -> list[slice]:
            parts = np.array_split(np.arange(count), math.ceil(count / _AT_ONCE))
            return [slice(int(part[0]), int(part[-1]) + 1) for part in parts]

        rows, columns = runs(self.rows), runs(self.columns)
        return [((down, across), self._part(down, across)) for down in rows for across in columns]

    def _part(self, down: slice, across: slice) -> "Tiling":
        x, y = self.x + across.start * self.width, self.y + down.start * self.height
        return Tiling(x, y, self.width, self.height, down.stop - down.start, across.stop - across.start)

    @property
    def area(self) -> Box:
        return Box(self.x, self.y, self.columns * self.width, self.rows * self.height)

    def shares(self, flags: Array) -> Array:
        """The share of each tile that is flagged in a picture of the `area`."""
        for axis, count in enumerate((self.rows, self.columns)):
            starts = np.arange(count) * flags.shape[axis] // count
            lengths = np.diff(starts, append=flags.shape[axis]).clip(1)
            flags = np.add.reduceat(flags, starts, axis, np.float32) / np.expand_dims(lengths, 1 - axis)
        return flags


def tissue_tiles(slide: Slide, tiling: Tiling, frame: int = 0) -> Array:
    """The boxes of the tiles that hold tissue, as seen in a low level."""
    if tiling.rows == tiling.columns == 1:  # too little to tell pale tissue from glass
        return tiling.boxes()
    downsample = max(min(tiling.width, tiling.height) / _SAMPLES, 1)
    held = np.zeros((tiling.rows, tiling.columns), bool)
    for place, part in tiling.parts():
        held[place] = part.shares(tissue_in(slide, part.area, downsample, frame)) > _TISSUE
    return tiling.boxes(held)


def tissue_in(slide: Slide, area: Box, downsample: float, frame: int = 0, *, tight: bool = False) -> Array:
    """Which pixels of `area`, made `downsample` times smaller, are tissue."""
    picture, spacing = slide.rough(area, downsample, frame), slide.info(frame).spacing
    if picture.dtype != np.uint8:
        picture = (np.nan_to_num(picture) * (255 / _brightest(slide, frame))).clip(0, 255).astype(np.uint8)
    return find_tissue(picture, spacing and max(spacing) * downsample, tight=tight)


@lru_cache(2)
def _brightest(slide: Slide, frame: int) -> float:
    """One scale for all areas, or the noise of an empty one would be tissue."""
    bounds = slide.bounds(frame)
    return float(np.percentile(slide.rough(bounds, max(max(bounds) / 512, 1), frame), 99.9)) or 1


def masked_tiles(cover: Cover, tiling: Tiling) -> Array:
    """The boxes of the tiles that are at least half inside; failing any, of the one that is most inside."""
    shares = np.zeros((tiling.rows, tiling.columns), np.float32)
    for place, part in tiling.parts():
        shares[place] = part.shares(cover.within(part.area, (part.rows * _SAMPLES, part.columns * _SAMPLES)))
    return tiling.boxes((shares >= min(_MASKED, shares.max())) & (shares > 0))
