"""The region that is searched for, and how it is fitted to a place in an image."""

import math
from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.descriptors import Recipe, lookup
from lmep.descriptors.geometry import choose
from lmep.descriptors.patch import Patch
from lmep.reading.frame import Box, Frame
from lmep.regions.store import SIZES, Extent
from lmep.regions.texture import Cells, Floats, coverage, encode

_STEPS = 4  # a box is tried this many cells each way, which is half a window


class Probe:
    """A region of a frame, to be compared with windows by its `code`.

    Parameters
    ----------
    frame : Frame
    recipe : Recipe
    mask, region : optional
        In the frame's original pixels. By default the region is all of the frame.
    """

    def __init__(
        self, frame: Frame, recipe: Recipe, mask: ArrayLike | None = None, region: Sequence[int] | None = None
    ) -> None:
        patch = recipe.patch(frame, mask, region)
        self._descriptor = lookup(recipe.descriptor)
        self.original = choose(frame, None, mask, region)
        self._patch = patch

        pixels = patch.box.width * patch.box.height if patch.mask is None else np.count_nonzero(patch.mask)
        #: Which of `SIZES` is nearest to the region's.
        self.layer = int(np.abs(np.log(np.divide(SIZES, math.sqrt(pixels)))).argmin())
        self._cell = SIZES[self.layer] // (2 * _STEPS)
        self._weights = self._coverage(*patch.box[2:])
        cells, corner = Cells(patch, self._cell), np.zeros((1, 2), np.int64)
        self.code: Floats = encode(cells.histograms(self._weights, corner)[0][0])
        ninths, areas = _ninths(cells, self._weights, corner)
        # The likeness of each ninth to its counterpart centres a lesion. Its likeness to the whole, which
        # counts as much, keeps a box from lying across two tissues whose mixture happens to fit.
        self._layout, self._areas = (ninths - self.code) / 2, areas[:, 0]

    def box_at(self, x: float, y: float, extent: Extent) -> Box:
        """A box of the region's size around a point, in original pixels, moved or cut to lie in `extent`.

        Where images are resampled, the size is the same in millimetres.
        """
        own = self._patch.frame
        scale = np.divide(own.pixels.shape, own.shape) * np.divide(extent.shape, extent.resampled)
        width, height = np.maximum(np.rint(self.original.box[2:] * scale[::-1]), 1).astype(int).tolist()
        return _placed(x, y, width, height, extent.area)

    def settle(self, box: Box, area: Patch, code: Floats) -> tuple[float, float]:
        """The centre, near that of `box`, at which the region's shape fits `code` best inside `area`."""
        frame, cell = area.frame, self._cell
        scale_y, scale_x = np.divide(frame.pixels.shape, frame.shape)
        centre = (box.x + box.width / 2) * scale_x, (box.y + box.height / 2) * scale_y
        x, y, width, height = _placed(*centre, *self._patch.box[2:], area.box)
        room = np.array([[x, y], np.add(area.box[:2], area.box[2:]) - (x + width, y + height)])
        room[0] -= area.box[:2]
        before, after = np.minimum(room // cell, _STEPS)
        columns, rows = (before + after).tolist()
        left, top = ((x, y) - before * cell).tolist()

        around = Patch(frame, area.window, Box(left, top, width + columns * cell, height + rows * cell))
        corners = np.indices((columns + 1, rows + 1)).reshape(2, -1).T
        weights = self._weights if (width, height) == self._patch.box[2:] else self._coverage(width, height)
        ninths, areas = _ninths(Cells(around, cell), weights, corners)
        misfit = self._areas @ np.square(ninths - (code + self._layout)).sum(axis=2)
        data = areas.sum(axis=0)
        misfit += np.abs(corners - before).sum(axis=1)  # of equal fits, the box that moves least
        across, down = corners[np.where(data >= data.max() / 2, misfit, np.inf).argmin()] * cell
        return (left + across + width / 2) / scale_x, (top + down + height / 2) / scale_y

    def describe(self, box: Box, area: Patch) -> NDArray[np.float32]:
        """The descriptor of the region's shape in `box`. Raises TooSmall if it holds nothing to count."""
        mask = None
        if self.original.mask is not None:
            mask = np.zeros(area.frame.shape, bool)
            mask[box.y : box.y + box.height, box.x : box.x + box.width] = _fitted(
                self.original.mask, *box[2:]
            )
        return self._descriptor.compute(choose(area.frame, area.window, mask, box)).astype(np.float32)

    def _coverage(self, width: int, height: int) -> Floats:
        mask = self._patch.mask
        return coverage(
            np.ones((height, width), bool) if mask is None else _fitted(mask, width, height), self._cell
        )


def _ninths(cells: Cells, weights: Floats, corners: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The codes of a 3 x 3 grid over `weights` at each corner, and the number of cells of data in each."""
    down, across = (pairwise(round(side * third / 3) for third in range(4)) for side in weights.shape)
    parts = [
        cells.histograms(weights[top:bottom, left:right], np.add(corners, (left, top)))
        for (top, bottom), (left, right) in product(down, across)
    ]
    histograms, areas = map(np.stack, zip(*parts, strict=True))
    return encode(histograms), areas


def _placed(x: float, y: float, width: int, height: int, area: Box) -> Box:
    width, height = min(width, area.width), min(height, area.height)
    left = min(max(round(x - width / 2), area.x), area.x + area.width - width)
    top = min(max(round(y - height / 2), area.y), area.y + area.height - height)
    return Box(left, top, width, height)


def _fitted(mask: NDArray[np.bool_], width: int, height: int) -> NDArray[np.bool_]:
    """`mask` stretched to another size."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(mask.shape, (height, width), strict=True)
    )
    return mask[np.ix_(rows, columns)]
