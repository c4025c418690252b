"""Tell an image that was given as a mask."""

from enum import IntEnum

import numpy as np

from lmep.reading.pixels import Array

SWAPPED = "it looks like an image, not like labels: check that the image and the mask are not swapped"

_ROWS = 128  # that are looked at
_GRAIN = 0.03  # of the pixels
_FEW = 16  # values


class Look(IntEnum):
    LABELS = 0
    GRAINY = 1  #: as a picture is, but also a poor JPEG of labels, or noisy probabilities
    IMAGE = 2


def look_of(values: Array, runs: int) -> Look:
    """How a frame looks that has so many `runs`. Labels fill areas; probabilities keep to their ends."""
    if 8 * runs < values.shape[0] * values.shape[1]:
        return Look.LABELS
    rows = np.nan_to_num(np.atleast_3d(values)[:: len(values) // _ROWS + 1, :, 0].astype(np.float32))
    low, high = np.percentile(rows, [0.5, 99.5])
    steps, inner = np.sign(np.diff(rows, axis=1)), rows[:, 1:-1]
    grain = inner[(steps[:, 1:] == -steps[:, :-1]) & (steps[:, 1:] != 0)]
    grain = grain[np.abs(grain - (low + high) / 2) < 0.4 * (high - low)]
    if grain.size < _GRAIN * rows.size or len(np.unique(grain)) <= 2 * _FEW:
        return Look.LABELS
    # A JPEG has 8 bits, and probabilities fill the range of their type.
    deep = high - low > 255 and not (low >= 0 and 60_000 < rows.max() < 2**16)
    restless = np.mean(steps[rows[:, 1:] > rows.min()] != 0) > 0.8  # the finest atlas has pixels in pairs
    return Look.IMAGE if deep and restless else Look.GRAINY


def is_plain(pixels: Array) -> bool:
    """Whether a frame has as few values as labels do."""
    return len(np.unique(pixels[:: len(pixels) // _ROWS + 1])) <= _FEW
