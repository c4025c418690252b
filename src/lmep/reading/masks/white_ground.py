"""Masks that a paint tool has saved as dark shapes on white."""

import numpy as np

from lmep.errors import Unreadable
from lmep.reading.frame import Box
from lmep.reading.frames import Frames
from lmep.reading.masks.runs import Runs
from lmep.reading.pictures.picture import Pictures

TURNED_ROUND = "a mask has dark shapes on a white ground, and the shapes were taken as its inside"
_AMBIGUOUS = (
    "it may be dark shapes on a white ground, or a white area with holes: "
    "save it in grey, with 1 inside and 0 outside"
)
_WHITE = 0.94  # of the highest level, as JPEG leaves it
_MOST_OF_BORDER = 0.75
_MOST_SHAPES = 8  # more are as likely the gaps in a tissue


def without_white_ground(frames: Frames, runs: Runs) -> Runs | None:
    """The runs of the shapes, if `runs` take a picture's white ground for a label. Black gets its value."""
    if not isinstance(frames, Pictures):
        return None
    (rows, columns), levels = frames.info(0).shape, len(frames)
    on_edge, ends = (runs.row == 0) | (runs.row == rows - 1), (runs.start == 0) * 1 + (runs.stop == columns)
    corners = np.repeat(runs.value, on_edge * ends)
    if len(corners) < 4 * levels or np.ptp(corners):
        return None
    is_ground, lengths = runs.value == corners[0], runs.stop - runs.start
    border = np.where(on_edge, lengths, ends)[is_ground].sum() / (levels * (2 * (rows + columns) - 4))
    blank = lengths[is_ground].sum(dtype=np.int64) == levels * rows * columns
    if blank or border < _MOST_OF_BORDER or not _starts_white(frames):
        return None
    from scipy import ndimage

    black, whole = [], Box(0, 0, columns, rows)
    for level in range(levels):
        here = runs.level == level
        shapes = ndimage.label(~runs.take(here & is_ground).drawn(whole), np.ones((3, 3)))[1]
        if border < 1 or shapes > _MOST_SHAPES:
            raise Unreadable(_AMBIGUOUS)
        black.append(Runs.of(~runs.take(here).drawn(whole), level).named(corners[0]))
    return Runs.joined([runs.take(~is_ground), *black])


def _starts_white(frames: Frames) -> bool:
    """As it is shown. Label 1 is not white, except in a picture of one bit."""
    frame = frames[0]
    corner = (frame.pixels if frame.colour is None else frame.colour)[0, 0].min()
    if corner == 1:
        return bool(frames.label_image(0).dtype == bool)
    return bool(corner.dtype.kind == "u" and corner >= _WHITE * np.iinfo(corner.dtype).max)
