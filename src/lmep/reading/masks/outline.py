"""A segment on an image's grid, put together from its cuts through the frames."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmep.reading.frame import Box
from lmep.reading.masks.drawing import Segment
from lmep.reading.masks.runs import Inside


class Outline(NamedTuple):
    """A segment on an image's grid, within its tightest box.

    Parameters
    ----------
    segment
        None for the union of several.
    frames
        The numbers of the frames, from the first that it touches to the last.
    box
        Its extent within those frames.
    inside
        An array of ``len(frames)`` by ``box.height`` by ``box.width``.

    Examples
    --------
    >>> Outline(None, range(4, 6), Box(0, 0, 2, 1), np.array([[[True, False]], [[True, True]]])).largest
    5
    """

    segment: Segment | None
    frames: range
    box: Box
    inside: Inside

    @property
    def largest(self) -> int:
        """The number of the frame in which it has the most pixels."""
        return self.frames[int(np.count_nonzero(self.inside, axis=(1, 2)).argmax())]


def stacked(segment: Segment | None, cuts: Mapping[int, tuple[Box, Inside]]) -> Outline:
    """From the cut in each frame that has one."""
    boxes = np.array([box for box, _ in cuts.values()])
    (x, y), (right, bottom) = boxes[:, :2].min(0).tolist(), (boxes[:, :2] + boxes[:, 2:]).max(0).tolist()
    frames = range(min(cuts), max(cuts) + 1)
    inside = np.zeros((len(frames), bottom - y, right - x), bool)
    for frame, (box, cut) in cuts.items():
        inside[frame - frames.start, box.y - y :, box.x - x :][: box.height, : box.width] = cut
    return Outline(segment, frames, Box(x, y, right - x, bottom - y), inside)


def tight(box: Box, inside: Inside) -> tuple[Box, Inside]:
    rows, columns = (np.flatnonzero(inside.any(axis=axis))[[0, -1]].tolist() for axis in (1, 0))
    inside = inside[rows[0] : rows[1] + 1, columns[0] : columns[1] + 1]
    return Box(box.x + columns[0], box.y + rows[0], inside.shape[1], inside.shape[0]), inside
