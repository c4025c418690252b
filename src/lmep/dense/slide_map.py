"""The map of a whole slide, made a block at a time, so that memory does not grow with the slide."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lmep.dense.mapper import OUTSIDE, Labels, Mapper, blocks
from lmep.dense.pyramid_grid import Flags
from lmep.dense.within import Unfit
from lmep.descriptors.geometry import resize
from lmep.errors import Unreadable
from lmep.reading import Box, Frame, Part
from lmep.reading.memory import to_frame
from lmep.reading.pixels import stretched
from lmep.reading.slide_parts import cover_of
from lmep.reading.slides import Slide
from lmep.reading.slides.tiles import tissue_in

LARGEST = 4096  #: the longer side of a slide's map
_ROUGH = 8  # the model's pixels along one in which tissue is sought


class Block(NamedTuple):
    """In pixels of the map."""

    core: Box
    box: Box  #: with the margin that the model also reads


class SlideMap:
    """How the first frame of a slide is mapped. Unless `within` is a mask, the glass is left out."""

    def __init__(self, mapper: Mapper, slide: Slide, within: Any) -> None:
        mapper.check(info := slide.info(0))
        if isinstance(within, np.ndarray) or within == "lungs":
            raise Unfit("for a slide, `within` is tissue or a file of annotations")
        self._mapper, self._slide, self._within = mapper.at_fixed_scale(), slide, within or "tissue"
        self._downsample = slide.downsample_for(mapper.working_spacing(info))
        self.shrink = shrink_of(slide)
        self.shape = math.ceil(slide.shape[0] / self.shrink), math.ceil(slide.shape[1] / self.shrink)

    def blocks(self) -> list[Block]:
        method, scale = self._mapper.method, self._downsample / self.shrink
        side, margin = math.ceil(method.block * scale), math.ceil(method.margin * scale)
        return [Block(*pair) for pair in blocks(Box(0, 0, *self.shape[::-1]), side, margin)]

    def __call__(self, block: Block) -> tuple[Labels, int]:
        """The classes of a block's core, and the number of damaged tiles that it left out."""
        core, box = block
        own = np.s_[core.y - box.y :, core.x - box.x :], np.s_[: core.height, : core.width]
        area = self._slide.clipped([side * self.shrink for side in box])
        inside, damaged = self._inside(area, box), 0
        if not inside[own[0]][own[1]].any():
            return np.full((core.height, core.width), OUTSIDE, np.uint8), 0
        try:
            frame = self._slide.cut(area, self._downsample)
        except Unreadable:
            from scipy import ndimage

            frame = self._around_damage(area)
            assert frame.valid is not None
            sound = stretched(frame.valid, box.height, box.width)
            inside &= sound
            # Each is counted by the block that holds its corner.
            corners = [(y.start, x.start) for y, x in ndimage.find_objects(ndimage.label(~sound)[0])]
            damaged = sum(
                0 <= y + box.y - core.y < core.height and 0 <= x + box.x - core.x < core.width
                for y, x in corners
            )
        frame = self._mapper.recipe.calibrate(frame)
        self._mapper.check_values(frame)
        labels = self._mapper.label(frame, inside.shape, inside, self._within)
        return labels[own[0]][own[1]], damaged

    def _inside(self, area: Box, box: Box) -> Flags:
        slide = self._slide
        if self._within != "tissue":
            return cover_of(Part(mask=self._within), slide.shape).within(area, (box.height, box.width))
        downsample = min(_ROUGH * self._downsample, max(min(area[2:]) / 32, 1))
        found = tissue_in(slide, area, downsample, tight=True)
        return np.asarray(resize(found.view(np.uint8), box.height, box.width, np.float32) > 0.5)

    def _around_damage(self, area: Box) -> Frame:
        """The pixels, with those of damaged tiles marked as no data."""
        dark, light = (self._slide.region(area, self._downsample, damaged=fill) for fill in (0, 255))
        return replace(to_frame(light), valid=np.asarray(np.atleast_3d(dark == light).all(axis=2)))


def shrink_of(slide: Slide) -> int:
    """How many of the slide's pixels one of its map is wide: a power of two."""
    return int(2 ** max(math.ceil(math.log2(max(slide.shape) / LARGEST)), 0))
