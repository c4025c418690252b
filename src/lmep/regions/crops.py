"""Tell a crop that was saved as its own file from a whole image, and find what it was cut from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.reading.frame import Box, Frame
from lmep.regions.landmarks import agreement
from lmep.regions.search import Collection
from lmep.regions.shortlist import sight

_SAME_PIXELS = 0.65  # the agreement of a JPEG copy is above this, and that of the next CT slice below
_RARE = 0.05  # a size that a smaller share of the frames comes near is not that of a whole image


class Crop(NamedTuple):
    """A query that is a part of an image."""

    source: tuple[int, Frame, Box] | None = None  #: that image's row and frame, and where, if it is indexed


def as_crop(query: Frame, collection: Collection, live: NDArray[np.bool_]) -> Crop | None:
    """None if `query` is to be taken as a whole image, like those in the `live` rows."""
    height, width = query.pixels.shape
    sizes = collection.surveys.sizes()
    areas = sizes.prod(axis=1)
    larger = live & (sizes >= (width, height)).all(axis=1) & (areas > width * height)
    if not larger.any():
        return None

    boxes = {}
    for row, x, y, _ in reversed(sight(query.pixels, collection.surveys, larger)):
        boxes[row] = Box(x, y, width, height)

    def compare(row: int, frame: Frame | None) -> tuple[float, Frame | None]:
        x, y, _, _ = boxes[row]
        part = None if frame is None else frame.pixels[y : y + height, x : x + width]
        return agreement(query.pixels, part) if part is not None and part.shape == (
            height,
            width,
        ) else 0, frame

    compared = collection.visit(boxes, compare)
    for row in sorted(compared, key=lambda row: (-compared[row][0], row))[:1]:
        score, frame = compared[row]
        if frame and score >= _SAME_PIXELS:
            return Crop((row, frame, boxes[row]))
    return Crop() if np.mean(areas[live & (areas > 0)] < 2 * width * height) < _RARE else None
