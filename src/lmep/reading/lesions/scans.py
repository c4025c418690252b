"""The stack of slices that lesions lie in: a file, a DICOM series, or arrays."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.errors import LmepError, NotAnImage
from lmep.reading.formats import read
from lmep.reading.frame import Frame, FrameInfo
from lmep.reading.frames import Facts, Frames
from lmep.reading.memory import to_frame
from lmep.reading.pixels import Pixels
from lmep.reading.series import read_series

_KEPT_PIXELS = 8 << 20  #: of decoded slices, which neighbouring lesions share


class HeldFrames(Frames):
    """Arrays or Frames in memory, as the frames of one file."""

    def __init__(self, images: Sequence[Any]) -> None:
        super().__init__("", len(images))
        self._frames = [
            to_frame(image) if isinstance(image, Frame) else replace(to_frame(image), frame=number)
            for number, image in enumerate(images)
        ]
        if len({frame.pixels.shape for frame in self._frames}) != 1:
            raise LmepError("a volume must have one slice or more, all of one size")

    def _facts(self, index: int) -> Facts:
        return {each.name: getattr(self._frames[index], each.name) for each in fields(FrameInfo)}

    _fields = _facts

    def _decode(self, index: int) -> Pixels:
        frame = self._frames[index]
        values = frame.pixels if frame.colour is None else frame.colour
        return Pixels(values, frame.valid, frame.hounsfield, frame.unit)


class Scan:
    """The first time point of `frames`. The slices that were decoded last are kept."""

    def __init__(self, frames: Frames) -> None:
        self.frames, self.depth = frames, len(frames) // frames.time_points
        first = frames.info(0)
        self.shape = first.shape
        measured = first.spacing is not None and all(0 < step < np.inf for step in first.spacing)
        self.spacing = first.spacing if measured else None
        self.frame = lru_cache(max(_KEPT_PIXELS // max(first.shape[0] * first.shape[1], 1), 1))(
            frames.__getitem__
        )

    @cached_property
    def heights(self) -> NDArray[np.float64] | None:
        """Where each slice lies along their normal, in mm. None for one image, a film, or unknown gaps."""
        frames = self.frames
        in_space = frames.turn or isinstance(frames, HeldFrames) or frames.placement(0) is not None
        if self.depth < 2 or not (self.spacing and in_space):
            return None
        heights = np.array([frames.info(number).position for number in range(self.depth)], float)
        return heights if np.ptp(heights) > 0.01 * min(self.spacing) else None  # also if any is NaN

    @cached_property
    def thicknesses(self) -> NDArray[np.float64] | None:
        """The mm that each slice stands for: from halfway to the one below to halfway to the one above."""
        if self.heights is None:
            return None
        levels, level, sharing = np.unique(self.heights, return_inverse=True, return_counts=True)
        gaps = np.diff(levels)
        ends = np.minimum(gaps[[0, -1]], gaps[[min(1, len(gaps) - 1), max(len(gaps) - 2, 0)]])
        gaps = np.r_[ends[0], gaps, ends[1]]  # a gap next to the last slice does not lie beyond it too
        return np.asarray((gaps[1:] + gaps[:-1]) / 2 / sharing)[level]


def series_around(frames: Frames) -> Frames:
    """The series of a DICOM slice, from the files beside it. Any other file is a stack by itself."""
    info = frames.info(0)
    if len(frames) > 1 or info.series == info.path or not os.path.isfile(info.path):
        return frames
    folder = os.path.dirname(info.path)
    stamp = os.stat(folder).st_mtime_ns
    files = _series_in(folder, stamp).get(info.series, [])
    return read_series(files) if len(files) > 1 else frames


@lru_cache(16)
def _series_in(folder: str, _stamp: int) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in sorted(os.listdir(folder)):
        if os.path.isfile(path := f"{folder}/{name}"):
            with suppress(NotAnImage):
                found.setdefault(read(path).info(0).series, []).append(path)
    return found
