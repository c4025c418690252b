"""Masks, and which of their pixels lie over a frame."""

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmep.errors import LmepError, NotAnImage
from lmep.reading.formats import read, reopen
from lmep.reading.frame import FrameInfo
from lmep.reading.frames import PLANES, Frames
from lmep.reading.locations import Source

Inside = NDArray[np.bool_]
Placement = NDArray[np.float64]

_SLACK = 0.25  # of a pixel: headers round their numbers, but a mask half a pixel off is on another grid
_ELSEWHERE = "the mask has the image's size but another position, spacing or direction: resample it"
_UNPLACED = "the mask may be mirrored, as it or its image gives no orientation: save both with one header"


class Mask:
    """A picture or a volume whose non-zero pixels are inside."""

    def __init__(self, path: Source, plane: str | None = None) -> None:
        self._frames = read(path, plane)
        self._plane = plane
        self._views: dict[str | None, tuple[Frames, Placement]] = {}
        self.path = self._frames.path

    def of(self, info: FrameInfo, frames: int) -> Inside:
        """What is inside, in the frame `info` of a file of `frames` frames. It may be nothing.

        Where both files say where they lie in the patient, they are matched by that. Otherwise one
        picture serves every frame, and a stack serves frame by frame.

        Raises
        ------
        LmepError
            If the mask has another size, or lies on another grid.
        """
        mine, time_points = self._frames, 1
        if info.path and (len(mine) > 1 or mine.turn or mine.placement(0) is not None):
            image = reopen(info.path, self._plane)
            if mine.placement(0) is not None and (target := image.placement(info.frame)) is not None:
                return self._over(target, info)
            if mine.turn and image.turn and mine.turn != image.turn:
                raise LmepError(_UNPLACED)
            time_points = image.time_points
        if len(mine) not in (1, frames, frames // time_points):
            raise LmepError(
                f"the mask has {len(mine)} frames and the image has {frames}: give one picture, or as many"
            )
        inside = self._single if len(mine) == 1 else mine.label_image(info.frame % len(mine)) != 0
        if inside.shape != info.shape:
            raise LmepError(
                f"the mask is {_size(inside.shape)} and the image is {_size(info.shape)}: match them"
            )
        return inside

    @cached_property
    def _single(self) -> Inside:
        return np.asarray(self._frames.label_image(0) != 0)

    def _view(self, plane: str | None) -> tuple[Frames, Placement]:
        if plane not in self._views:
            frames = self._frames if plane == self._plane else read(self.path, plane)
            self._views[plane] = frames, np.array([frames.placement(i) for i in range(len(frames))])
        return self._views[plane]

    def _over(self, target: Placement, info: FrameInfo) -> Inside:
        corners = _corners(target, info.shape)
        slack = _SLACK * np.linalg.norm(target[:2], axis=1).min()
        normal = np.cross(target[0], target[1])
        normal /= np.linalg.norm(normal)
        for plane in dict.fromkeys([self._plane, *PLANES]):
            frames, placements = self._view(plane)
            shape = frames.info(0).shape
            heights = (placements[:, 2] - target[2]) @ normal
            # The mask's corners, moved into the frame's plane, under each way to turn or mirror it.
            first = int(np.abs(heights).argmin())
            own = _corners(placements[first], shape) - heights[first] * normal
            for swap, down, across in itertools.product((False, True), (1, -1), (1, -1)):
                turned = (own.swapaxes(0, 1) if swap else own)[::down, ::across]
                if shape[:: -1 if swap else 1] != info.shape or np.abs(turned - corners).max() > slack:
                    continue
                if abs(heights[first]) > slack:
                    return self._between(heights, info)
                # A DICOM segmentation has one frame for each segment in a slice; a 4-D mask, for each time.
                here = np.flatnonzero(np.abs(heights) <= slack)
                if frames.time_points > 1:
                    here = here[here == info.frame] if info.frame in here else here[:1]
                inside = np.any([frames.label_image(int(i)) != 0 for i in here], axis=0)
                return np.ascontiguousarray((inside.T if swap else inside)[::down, ::across])
        shape = self._frames.info(0).shape
        if sorted(shape) != sorted(info.shape):
            raise LmepError(f"the mask is {_size(shape)} and the image is {_size(info.shape)}: match them")
        raise LmepError(_ELSEWHERE)

    def _between(self, heights: Placement, info: FrameInfo) -> Inside:
        """No slice of the mask lies at this frame. Only a DICOM segmentation leaves out its empty slices."""
        if self._frames.info(0).modality == "SEG":
            return np.zeros(info.shape, bool)
        raise LmepError(
            f"no slice of the mask lies at this frame (the nearest is {np.abs(heights).min():.3g} mm away): "
            "resample the mask onto the image's grid"
        )


def read_mask(path: Source, plane: str | None = None) -> Mask:
    """Open a mask in any format that `read` takes. `plane` is the one that its image is read in."""
    try:
        return Mask(path, plane)
    except NotAnImage as error:
        raise LmepError(f"cannot read the mask {path}: {error}") from error


def _corners(placement: Placement, shape: tuple[int, int]) -> Placement:
    steps = np.array([[[row, column, 1] for column in (0, shape[1] - 1)] for row in (0, shape[0] - 1)])
    return np.asarray(steps @ placement)


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} x {shape[0]} pixels"
