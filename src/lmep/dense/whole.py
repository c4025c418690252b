"""The map of whatever a caller holds: an array, a frame, a file, a series or a slide."""

from typing import Any

import numpy as np

from lmep.dense.lungs import without_strays
from lmep.dense.mapper import OUTSIDE, Labels, Mapper
from lmep.dense.slide_map import SlideMap
from lmep.dense.within import by_frame, checked_within
from lmep.reading import Frames, is_path, read
from lmep.reading.memory import to_frame


def map_whole(mapper: Mapper, image: Any, within: Any) -> Labels:
    """See `Model.segment`."""
    plane = mapper.recipe.plane
    within = checked_within(within, plane)
    if slide := mapper.recipe.slide(image):
        plan = SlideMap(mapper, slide, within)
        labels = np.empty(plan.shape, np.uint8)
        for block in plan.blocks():
            x, y, width, height = block.core
            labels[y : y + height, x : x + width] = plan(block)[0]
        return cleared(labels)
    frames = read(image, plane) if is_path(image) else image
    if not isinstance(frames, Frames):
        stacked = (
            isinstance(image, np.ndarray)
            and image.ndim > 2
            and (image.ndim > 3 or image.shape[2] not in (3, 4))
        )
        frames = [to_frame(each) for each in (image if stacked else [image])]
    inside = by_frame(frames, within, plane)
    if len(frames) == 1:
        return cleared(mapper(frames[0], inside(0)))
    maps = [mapper(frame, inside(number)) for number, frame in enumerate(frames)]
    return cleared(joined(frames, np.array(maps), within))


def joined(frames: Any, labels: Labels, within: Any) -> Labels:
    """The maps of a stack's frames, mended in place by what only the whole shows."""
    placed = isinstance(frames, Frames) and len(frames) > 1 and frames.placement(0) is not None
    if placed and isinstance(within, str) and within == "lungs":
        depth = len(frames) // frames.time_points
        for first in range(0, len(labels), depth):
            without_strays(labels[first : first + depth], OUTSIDE)
    return labels


def cleared(labels: Labels) -> Labels:
    """`labels`, with 0 in place for what is not within."""
    for each in labels if labels.ndim > 2 else [labels]:
        each[each == OUTSIDE] = 0
    return labels
