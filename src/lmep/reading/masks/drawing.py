"""What every format of mask gives: its segments, and their runs on a grid that suits an image."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lmep.reading.frames import Frames
from lmep.reading.masks.grid import SAME_HEIGHT, MaskGrid, Placement, gaps, normal_of
from lmep.reading.masks.runs import Runs
from lmep.reading.masks.swapped import Look


class Segment(NamedTuple):
    """One structure in a mask.

    Parameters
    ----------
    value
        Its value in a label map, or its number in a DICOM segmentation or structure set.
    name
        Its name, if the file gives one.

    Examples
    --------
    >>> Segment(2, "tumour").label, Segment(2).label
    ('tumour', '2')
    """

    value: int
    name: str = ""

    @property
    def label(self) -> str:
        """The name, or else the value."""
        return self.name or str(self.value)


class Target:
    """The image that a mask is laid over. `frames` is None for one that is not a file."""

    def __init__(self, shape: tuple[int, int], count: int, frames: Frames | None = None) -> None:
        self.shape, self.count, self.frames = shape, count, frames
        self.time_points = frames.time_points if frames else 1
        self.depth = count // self.time_points

    @cached_property
    def placements(self) -> Placement | None:
        """Where each frame lies in the patient, if the file says so of all."""
        if not self.frames or self.frames.placement(0) is None:
            return None
        found = [self.frames.placement(index) for index in range(self.count)]
        return None if any(each is None for each in found) else np.array(found)

    @cached_property
    def gap(self) -> float:
        """The usual distance between slices; for a lone slice, a modest guess."""
        assert self.placements is not None
        between = gaps(self.placements[:, 2] @ normal_of(self.placements[0]))
        return float(np.median(between)) if len(between) else 1.0

    @cached_property
    def block(self) -> tuple[Placement, Placement]:
        """The corner of the first time point, and the matrix that takes a way from there to 0 to 1 inside it.

        The matrix has two columns for a lone slice, which says nothing of what lies above and below.
        """
        assert self.placements is not None
        steps, origins = self.placements[0, :2], self.placements[: self.depth, 2]
        heights = origins @ (normal := normal_of(steps))
        first, last, height = origins[heights.argmin()], origins[heights.argmax()], np.ptp(heights)
        deep = height > SAME_HEIGHT
        up = (last - first) / height if deep else normal  # a tilted gantry shears the stack
        edges = [*(steps * np.array(self.shape)[:, None]), up * (height + self.gap)]
        return first - (steps.sum(axis=0) + up * self.gap) / 2, np.linalg.inv(edges)[:, : 3 if deep else 2]


class Placed(NamedTuple):
    """A mask's runs on a grid, and the image's frames in the same coordinates."""

    grid: MaskGrid
    runs: Runs  #: their values are those of the segments
    placements: Placement
    in_patient: bool = True  #: False where pixels are matched by their numbers

    @classmethod
    def by_number(cls, runs: Runs, levels: list[int], turn: Placement | None = None) -> "Placed":
        """Give each frame one of the runs' `levels`. `turn` places the frame's pixels among the runs'."""
        placements = np.tile(np.diag([1.0, 1, 0]) if turn is None else turn, (len(levels), 1, 1))
        placements[:, 2, 2] = levels
        origins = np.outer(np.arange(max(levels) + 1.0), np.eye(3)[2])
        return cls(MaskGrid(np.eye(3)[:2], origins, 0.5), runs, placements, False)


class Drawing(ABC):
    """The content of a mask's file."""

    frame_of_reference = ""
    patient_id = ""
    series: frozenset[str] = frozenset()  #: those that it says it was drawn on
    flat = False  #: it belongs to one picture, and says nothing of other slices
    note = ""  #: what was assumed in reading its `segments`
    shape: tuple[int, int] | None = None  #: of its frames, if it is made of pixels

    @property
    @abstractmethod
    def segments(self) -> list[Segment]: ...

    @abstractmethod
    def over(self, target: Target) -> list[Placed]:
        """One layout for all time points of `target`, or one for each."""

    def check_look(self, refused: Callable[[Look], bool]) -> None:  # noqa: B027
        """Raise as soon as one of its frames, if it has any, has a look that is `refused`."""

    def share_beyond(self, shape: tuple[int, int], values: list[int]) -> float:
        """How much of these segments lies past the edges of a picture, and so is in no layout."""
        return 0


def size_text(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} x {shape[0]} pixels"
