"""Masks that are white all round: an area with holes, or dark shapes as a paint tool saves them."""

import numpy as np

from lmep.reading.frames import Frames
from lmep.reading.masks.runs import Runs
from lmep.reading.pictures.picture import Pictures

WHITE_GROUND = "a mask is white all round, and white is inside: invert it if its dark shapes are meant"
_WHITE = 0.94  # of the highest level, as JPEG leaves it


def has_white_ground(frames: Frames, runs: Runs) -> bool:
    """Whether white runs round the whole border of a picture that is not all white."""
    if not isinstance(frames, Pictures):
        return False
    (rows, columns), levels, lengths = frames.info(0).shape, len(frames), runs.stop - runs.start
    on_edge, ends = (runs.row == 0) | (runs.row == rows - 1), (runs.start == 0) * 1 + (runs.stop == columns)
    ground = runs.value == runs.value[:1]
    border, area = np.where(on_edge, lengths, ends)[ground].sum(), lengths[ground].sum(dtype=np.int64)
    around = border == levels * (2 * (rows + columns) - 4)
    return bool(around and area < levels * rows * columns and _starts_white(frames))


def _starts_white(frames: Frames) -> bool:
    """As it is shown. Label 1 is not white, except in a picture of one bit."""
    frame = frames[0]
    corner = (frame.pixels if frame.colour is None else frame.colour)[0, 0].min()
    if corner == 1:
        return bool(frames.label_image(0).dtype == bool)
    return bool(corner.dtype.kind == "u" and corner >= _WHITE * np.iinfo(corner.dtype).max)
