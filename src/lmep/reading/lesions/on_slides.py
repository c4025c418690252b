"""A lesion on a slide, of which only its vicinity is read, at a level that suits its size."""

import math

import numpy as np

from lmep.reading.frame import Box
from lmep.reading.frames import check_frame
from lmep.reading.lesions.boxes import outline_in
from lmep.reading.lesions.extent import Lesion, OnSlide
from lmep.reading.lesions.scans import HeldFrames, Scan
from lmep.reading.masks.cover import Cover
from lmep.reading.masks.drawing import Segment
from lmep.reading.masks.mask import Mask
from lmep.reading.masks.outline import Outline, tight
from lmep.reading.part import Part
from lmep.reading.slide_parts import read_vicinity
from lmep.reading.slides import Slide
from lmep.reading.slides.tiles import Tile

_AROUND = 4.5  # times the longer side of its box, which is as far as a descriptor reads
_SIDE = 3072  # the most pixels along a vicinity, so that a lesion has 150 or more
_SIDE_AT_SPACING, _LEAST_MARGIN = 4096, 32


def slide_lesion(
    slide: Slide, mask: Mask | None, segment: Segment | str | None, part: Part, spacing: float | None
) -> Lesion | None:
    """A segment's lesion, or that in the part's rough box. None if it covers no pixel."""
    number = check_frame(part.frame or 0, len(slide))
    info, chosen = slide.info(number), None
    box = None if part.region is None else slide.clipped(part.region, number)
    if mask:
        cover = mask.cover(info.shape, segment)
        cover = cover.cut(box) if box else cover
        box = cover.box
        chosen = mask.find(segment) if segment else mask.segments[0] if len(mask.segments) == 1 else None
    if box is None:
        return None
    tile = part.vicinity or _vicinity(slide, number, box, spacing)
    frame = read_vicinity(slide, tile, number)
    if mask:
        own, inside = tight(Box(0, 0, *frame.shape[::-1]), cover.seen(tile.box, frame.shape))
    else:
        own = tile.inside(box, frame.shape)
        inside = outline_in(frame, own)
        cover = Cover.of(inside, (box.height, box.width))
    held = HeldFrames([frame])
    held.files = slide.files
    return Lesion(
        Scan(held),
        Outline(chosen, range(1), own, np.asarray(inside)[None]),
        solid=bool(mask),
        notes=frozenset(mask.notes if mask else ()),
        place=OnSlide(tile, cover, info.spacing),
    )


def _vicinity(slide: Slide, number: int, box: Box, spacing: float | None) -> Tile:
    """With no `spacing`, it is halved until it is small enough; with one, it may have to be cut short."""
    longer = max(box[2:])
    margin, downsample = _AROUND * longer, slide.downsample_for(spacing, number)
    if spacing:
        margin = min(margin, max((_SIDE_AT_SPACING * downsample - longer) / 2, _LEAST_MARGIN * downsample))
    margin = math.ceil(margin)
    around = box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin
    area = slide.clipped(around, number)
    if not spacing:
        downsample = 2.0 ** max(math.ceil(math.log2(max(area[2:]) / _SIDE)), 0)
    return Tile(area, downsample, spacing)
