"""The 64-byte code of a window: what its blocks of pixels look like at three scales."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors.patch import Patch
from lmep.kernels.cells import BINS, BLOCK, count_softly, halve, measure_blocks, pool

Floats = NDArray[np.float32]


class _Histogram(NamedTuple):
    measure: str
    scale: int  #: how often the image was halved
    bins: int
    weight: float


_BLOCK_MEASURES = ("grey", "contrast", "coherence", "skew", "fineness")
_SCALES = 3
_HISTOGRAMS = (
    _Histogram("grey", 0, 12, 0.7),
    _Histogram("red", 0, 5, 0.45),
    _Histogram("blue", 0, 5, 0.45),
    *(_Histogram("contrast", scale, 5, weight) for scale, weight in enumerate((0.7, 0.9, 0.7))),
    *(_Histogram("coherence", scale, 3, weight) for scale, weight in enumerate((0.7, 1.0, 0.7))),
    *(_Histogram(measure, scale, 3, 0.7) for measure in ("skew", "fineness") for scale in range(_SCALES)),
)
_FIRSTS = np.cumsum([0, *(histogram.bins for histogram in _HISTOGRAMS)])[:-1]
_FIRST = {histogram[:2]: int(first) for histogram, first in zip(_HISTOGRAMS, _FIRSTS, strict=True)}
_GAINS = np.array(
    [255 * histogram.weight for histogram in _HISTOGRAMS for _ in range(histogram.bins)], np.float32
)
_TILE = 16 << (_SCALES - 1)  # the kernels take 16 pixels at a time, also at the last scale


class Cells:
    """An image's texture as one histogram for each square of `cell` pixels.

    Parameters
    ----------
    patch : Patch
        Its box is read as grey levels, and as colour if it has any.
    cell : int
        A power of two up to 64. Cells that reach past the image count by the part inside it.
    """

    def __init__(self, patch: Patch, cell: int) -> None:
        valid = patch.valid
        self._shares = coverage(np.ones(patch.levels.shape, bool) if valid is None else valid, cell)
        self.shape = self._shares.shape
        self._counts = np.zeros((*self.shape, BINS + 16), np.float32)
        measures = _measure(patch)
        for name, scale, bins, _ in _HISTOGRAMS:
            count_softly(measures[name, scale], BLOCK << scale, cell, _FIRST[name, scale], bins, self._counts)

    def histograms(self, weights: Floats, corners: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """The histograms under `weights` at each corner (x, y, in cells), and the cells of data under it."""
        sums = np.empty((len(corners), BINS), np.float32)
        pool(self._counts, self._shares, np.ascontiguousarray(weights), np.ascontiguousarray(corners), sums)
        totals = sums.sum(axis=1) / len(_HISTOGRAMS)
        sums /= np.maximum(totals, 1e-6)[:, None]
        return sums, totals


def encode(histograms: Floats) -> Floats:
    """Weighted square roots from 0 to 255, to be compared by Euclidean distance."""
    return np.sqrt(histograms) * _GAINS


def is_blank(histograms: Floats) -> NDArray[np.bool_]:
    """Which windows are flat, or hold only the faint noise of a black background such as the air in CT."""
    faintest, faint = (histograms[:, _FIRST["contrast", _SCALES - 1] + step] for step in range(2))
    flat = np.minimum(faintest, histograms[:, _FIRST["contrast", 0]]) > 0.95
    return flat | (histograms[:, _FIRST["grey", 0]] > 0.75) & (faintest + faint > 0.85)


def coverage(mask: NDArray[np.bool_], cell: int) -> Floats:
    """The share of each cell that lies in `mask`."""
    rows, columns = (-(-side // cell) for side in mask.shape)
    whole = np.zeros((rows * cell, columns * cell), np.uint8)
    whole[: mask.shape[0], : mask.shape[1]] = mask
    lines = whole.reshape(rows, cell, -1).sum(axis=1, dtype=np.uint8)
    counts: Floats = lines.reshape(rows, columns, cell).sum(axis=2, dtype=np.float32)
    return counts / np.float32(cell**2)


def _measure(patch: Patch) -> dict[tuple[str, int], Floats]:
    """A map of each measure at each scale, with one value a block."""
    levels, colour, (low, high) = patch.levels, patch.colour, patch.window
    padding = [(0, -side % _TILE) for side in levels.shape]
    image = np.pad(levels, padding, "symmetric") if any(after for _, after in padding) else levels
    measures: dict[tuple[str, int], Floats] = {}
    for scale in range(_SCALES):
        rows, columns = image.shape
        bordered = _bordered(image)
        maps = np.empty((len(_BLOCK_MEASURES), rows // BLOCK, columns // BLOCK), np.float32)
        measure_blocks(bordered, maps)
        measures |= {(name, scale): values for name, values in zip(_BLOCK_MEASURES, maps, strict=True)}
        image = np.empty((rows // 2, columns // 2), np.float32)
        halve(bordered, image)
    shape = measures["grey", 0].shape
    measures["red", 0], measures["blue", 0] = tints = np.full((2, *shape), 0.5, np.float32)
    if colour is not None and low < high:
        padded = np.pad(colour, [*padding, (0, 0)], "symmetric")
        diagonal = sum(padded[i::BLOCK, i::BLOCK].astype(np.float32) for i in range(BLOCK))
        red, green, blue = np.moveaxis(np.nan_to_num(diagonal), 2, 0) / (BLOCK * 0.75 * (high - low))
        tints += red - green, blue - (red + green) / 2
    return measures


def _bordered(image: NDArray[Any]) -> Floats:
    """`image` as floats with its edge repeated, in a fraction of the time of `np.pad`."""
    out = np.empty((image.shape[0] + 2, image.shape[1] + 2), np.float32)
    out[1:-1, 1:-1] = image
    out[0], out[-1] = out[1], out[-2]
    out[:, 0], out[:, -1] = out[:, 1], out[:, -2]
    return out
