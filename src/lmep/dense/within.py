"""Which pixels of a frame get a class: all, the lungs, tissue, or those of a mask."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lmep.dense.lungs import find_lungs
from lmep.dense.pyramid_grid import Flags
from lmep.descriptors.calibration import calibrate
from lmep.descriptors.geometry import resize
from lmep.drawing.display import picture
from lmep.errors import BadOption, LmepError
from lmep.reading import Frame, Frames, is_path, locate, read_mask
from lmep.reading.pixels import stretched
from lmep.reading.tissue import find_tissue

Within = str | Flags | None

FINDERS = "lungs", "tissue"
SEARCHED = 2048  #: the longest side on which tissue is sought


class Unfit(LmepError):
    """An image of another kind than a model was trained on, or than `within` needs."""


def checked_within(within: Any, plane: str | None) -> Any:
    """One of FINDERS, the whole path of a mask that opens, an array of booleans, or None."""
    if within is None or (isinstance(within, str) and within in FINDERS):
        return within
    if not is_path(within):
        return np.nan_to_num(within) != 0
    if not os.path.exists(within):
        raise BadOption(
            f"`within` takes lungs, tissue or the file of a mask, and there is no file '{within}'"
        )
    return read_mask(locate(within), plane).path


def by_frame(frames: Sequence[Frame], within: Any, plane: str | None) -> Callable[[int], Within]:
    """Gives a checked `within` for each of `frames`, with a mask laid over it."""
    if isinstance(within, np.ndarray):
        shape = frames.info(0).shape if isinstance(frames, Frames) else frames[0].pixels.shape
        if within.shape not in (shape, (len(frames), *shape)):
            raise LmepError(f"`within` has the shape {within.shape}, and the image {shape}: make them equal")
        return lambda number: within if within.ndim == 2 else within[number]
    if within is None or within in FINDERS:
        return lambda number: within
    mask = read_mask(within, plane)
    if isinstance(frames, Frames):
        return lambda number: mask.over(frames, number)
    return lambda number: mask.of(frames[number], 1)


def find(frame: Frame, what: str) -> Flags:
    """The pixels that one of FINDERS finds."""
    if what == "lungs":
        if not (frame := calibrate(frame, "mixed")).hounsfield:
            raise Unfit('`within="lungs"` needs CT in Hounsfield units: for other images, give a mask')
        return find_lungs(frame)
    shown, shape = np.atleast_3d(picture(frame)), frame.pixels.shape
    factor = max(max(shape) / SEARCHED, 1)
    rows, columns = (math.ceil(side / factor) for side in shape)
    if factor > 1:
        shown = np.dstack([resize(channel, rows, columns) for channel in np.moveaxis(shown, 2, 0)])
    return stretched(find_tissue(shown, frame.spacing and frame.spacing[0] * factor, tight=True), *shape)
