"""The parts of a slide: which tile holds one, and what its mask covers there."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from lmep.errors import LmepError
from lmep.reading.companions import stamp
from lmep.reading.frame import Frame, clipped
from lmep.reading.frames import MICROSCOPY, check_frame
from lmep.reading.locations import absolute, is_path
from lmep.reading.masks.cover import Cover
from lmep.reading.masks.mask import read_mask
from lmep.reading.part import Part, View, segment_of
from lmep.reading.slides import Slide, open_slide
from lmep.reading.slides.tiles import Tile


def on_slide(part: Part, slide: Slide, side: int, spacing: float | None) -> Part:
    """`part` with the tile that holds its region or its mask. Only a slide of few tiles needs neither."""
    number = check_frame(part.frame or 0, len(slide))
    bounds, downsample = slide.bounds(number), slide.downsample_for(spacing, number)
    shape = bounds.height, bounds.width
    if part.region is not None:
        box = clipped(part.region, *shape)
    elif part.mask is not None:
        box = clipped(cover_of(part, shape).box or bounds, *shape)
    elif max(box := bounds) >= 2 * side * downsample:
        raise LmepError(f"the slide has {bounds.width:,} x {bounds.height:,} pixels: give a `region` of it")
    return part._replace(image=slide.path, frame=number, region=box, tile=Tile(box, downsample, spacing))


def holds_tile(part: Part, tile: Part) -> bool:
    """Whether the region and the mask of `part` take in at least half of a tile of the same slide."""
    assert tile.tile
    box = tile.tile.box
    inside = np.ones((16, 16), bool)
    if part.region is not None:
        for axis in (0, 1):
            centres = box[axis] + (np.arange(16) + 0.5) * box[axis + 2] / 16 - part.region[axis]
            inside &= np.expand_dims((centres >= 0) & (centres < part.region[axis + 2]), axis)
    if part.mask is not None and (slide := open_slide(tile.path, any_tiles=True)):
        inside &= cover_of(part, slide.bounds(tile.frame or 0)[:1:-1]).within(box, inside.shape)
    return bool(inside.mean() >= 0.5)


def cover_of(part: Part, shape: tuple[int, int]) -> Cover:
    """The part's mask over a slide of `shape`."""
    if is_path(part.mask):
        path = absolute(part.mask)
        return _cover(path, stamp(path), part.segment, shape)
    return Cover.of(part.mask if part.segment is None else segment_of(part.mask, part.segment), shape)


@lru_cache(8)  # the tiles of a slide share it
def _cover(path: str, _stamp: object, segment: str | None, shape: tuple[int, int]) -> Cover:
    return read_mask(path).cover(shape, segment)


@lru_cache(1)  # the classes of a map have all of the slide as theirs
def read_vicinity(slide: Slide, tile: Tile, number: int) -> Frame:
    """The frame of a lesion on a slide."""
    return replace(tile.read(slide, number), modality=MICROSCOPY)


def vicinity_view(slide: Slide, part: Part, tile: Tile) -> View:
    """As `tile_view`, for a lesion."""
    number, mask = part.frame or 0, part.mask
    frame = part.image if isinstance(part.image, Frame) else read_vicinity(slide, tile, number)
    region = None if part.region is None else slide.clipped(part.region, number)
    if is_path(mask):
        cover = cover_of(part, slide.info(number).shape)
        mask = (cover.cut(region) if region else cover).seen(tile.box, frame.shape)
    return View(frame, mask, tile.inside(region, frame.shape) if region and mask is None else None)


def tile_view(slide: Slide, part: Part, tile: Tile) -> View:
    """The pixels of `part` in `tile`. Its image may be the tile's own frame, if that has been read."""
    number = part.frame or 0
    frame = part.image if isinstance(part.image, Frame) else tile.read(slide, number)
    mask, bounds = None, slide.bounds(number)
    if part.mask is not None:
        mask = cover_of(part, (bounds.height, bounds.width)).within(tile.box, frame.shape)
    region = None if part.region in (None, tile.box) else tile.inward(part.region)
    return View(frame, None if mask is None or mask.all() else mask, region)
