"""The region that is searched for, and how it is fitted to a place in an image."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.descriptors import Recipe, lookup
from lmep.descriptors.geometry import choose
from lmep.descriptors.patch import Patch
from lmep.reading.frame import Box, Frame
from lmep.reading.pixels import stretched
from lmep.regions.layout import Layout, ninths
from lmep.regions.sliding import region_codes
from lmep.regions.storage import SIZES, Extent, RegionTable
from lmep.regions.texture import Cells, Floats, coverage, encode

_STEPS = (4, 8, 8, 16)  # the pixels by which a box moves, for each of SIZES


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
        self._patch = patch = recipe.patch(frame, mask, region)
        self._recipe, self._descriptor = recipe, lookup(recipe.descriptor)
        self.original = choose(frame, None, mask, region)

        pixels = patch.box.width * patch.box.height if patch.mask is None else np.count_nonzero(patch.mask)
        #: Which of `SIZES` is nearest to the region's.
        self.layer = int(np.abs(np.log(np.divide(SIZES, math.sqrt(pixels)))).argmin())
        self._cell = _STEPS[self.layer]
        self._weights = self._coverage(*patch.box[2:])
        cells, corner = Cells(patch, self._cell), np.zeros((1, 2), np.int64)
        self.code: Floats = encode(cells.histograms(self._weights, corner)[0][0])
        codes, areas = ninths(cells, self._weights, corner)
        self._layout = Layout(codes[0] - self.code, areas[0])
        # How surprising each grey level would be in the region.
        shares = np.bincount(patch.levels.ravel(), minlength=256) / patch.levels.size
        self._surprise = -np.log(np.convolve(shares, np.ones(5) / 5, "same") + 1e-5)

    def surroundings(self) -> Floats:
        """What `RegionTable.surroundings` gives for the region's centre."""
        frame, middle = self.original.frame, centre(self.original.box)
        # Windows keep their places in the frame if the part that is coded starts at a multiple of all steps.
        step = max(SIZES) // 4 * np.divide(frame.shape, self._patch.frame.pixels.shape)[::-1]
        start = np.rint(((middle // step - 3) * step).clip(0)).astype(int)
        stop = np.minimum(np.rint((middle // step + 4) * step).astype(int), frame.shape[::-1])
        codes = region_codes(
            frame, self._recipe, None, [*start.tolist(), *(stop - start).tolist()], landmarks=False
        )
        return np.asarray(RegionTable.of([codes]).surroundings([0], [middle])[0])

    def box_at(self, x: float, y: float, extent: Extent) -> Box:
        """A box of the region's size around a point, in original pixels, moved or cut to lie in `extent`.

        Where images are resampled, the size is the same in millimetres.
        """
        own = self._patch.frame
        width, height = (
            max(round(side * own.pixels.shape[i] / own.shape[i] * extent.shape[i] / extent.resampled[i]), 1)
            for side, i in zip(self.original.box[2:], (1, 0), strict=True)
        )
        return _placed(x, y, width, height, extent.area)

    def settle(self, box: Box, area: Patch, code: Floats, taken: Sequence[Box] = ()) -> tuple[float, float]:
        """The centre, within half a window of that of `box`, at which the region fits `code` best in `area`.

        It keeps clear of the boxes that are `taken` if it can. All but `area` is in original pixels.
        """
        frame, cell = area.frame, self._cell
        scale = np.divide(frame.pixels.shape, frame.shape)[::-1]
        middle = centre(box) * scale
        x, y, width, height = _placed(middle[0], middle[1], *self._patch.box[2:], area.box)
        before = np.subtract((x, y), area.box[:2])
        after = np.subtract(area.box[2:], (width, height)) - before
        before, after = np.minimum([before, after], SIZES[self.layer] // 2) // cell
        columns, rows = (before + after).tolist()
        left, top = ((x, y) - before * cell).tolist()

        around = Patch(frame, area.window, Box(left, top, width + columns * cell, height + rows * cell))
        corners = np.indices((columns + 1, rows + 1)).reshape(2, -1).T
        weights = self._weights if (width, height) == self._patch.box[2:] else self._coverage(width, height)
        codes, areas = ninths(Cells(around, cell), weights, corners)
        misfit = self._layout.misfit(codes - code)
        moved = np.abs(corners - before).sum(axis=1)

        def crowded(centres: NDArray[np.float64]) -> NDArray[np.bool_]:
            others = np.reshape([centre(other) for other in taken], (-1, 1, 2))
            near = (np.abs(centres / scale - others) < box[2:]).all(axis=2)
            return np.asarray(near.any(axis=0))

        data = areas.sum(axis=1)
        unfit = (data < data.max() / 2) | crowded(corners * cell + (left + width / 2, top + height / 2))
        across, down = (corners[np.lexsort((moved, misfit, unfit))[0]] * cell).tolist()
        best = Box(left + across, top + down, width, height)
        if self._layout.even and self._patch.mask is None:
            nudged = self._nudged(best, area)
            best = best if crowded(centre(nudged)).any() else nudged
        best_x, best_y = (centre(best) / scale).tolist()
        return best_x, best_y

    def _nudged(self, box: Box, area: Patch) -> Box:
        """`box` moved by up to two steps to hold the fewest surprising pixels.

        On a faint tissue, a sliver of a stronger neighbour would outweigh all the rest.
        """
        (x, y, width, height), reach = box, 2 * self._cell
        left, top = max(x - reach, area.box.x), max(y - reach, area.box.y)
        right = min(x + width + reach, area.box.x + area.box.width)
        bottom = min(y + height + reach, area.box.y + area.box.height)
        levels = Patch(area.frame, area.window, Box(left, top, right - left, bottom - top)).levels
        sums = _runs(bottom - top, height) @ self._surprise.take(levels) @ _runs(right - left, width).T
        down, across = divmod(int(sums.argmin()), sums.shape[1])
        return Box(left + across, top + down, width, height)

    def describe(self, box: Box, area: Patch) -> NDArray[np.float32]:
        """The descriptor of the region's shape in `box`. Raises TooSmall if it holds nothing to count."""
        mask, (x, y, width, height) = None, box
        if self.original.mask is not None:
            mask = np.zeros(area.frame.shape, bool)
            mask[y : y + height, x : x + width] = stretched(self.original.mask, height, width)
        return self._descriptor.compute(choose(area.frame, area.window, mask, box)).astype(np.float32)

    def _coverage(self, width: int, height: int) -> Floats:
        mask = self._patch.mask
        inside = np.ones((height, width), bool) if mask is None else stretched(mask, height, width)
        return coverage(inside, self._cell)


def _runs(length: int, run: int) -> NDArray[np.float64]:
    """The matrix that sums every `run` neighbours among `length` values."""
    count = length - run + 1
    return np.tri(count, length, run - 1) - np.tri(count, length, -1)


def centre(box: Box) -> NDArray[np.float64]:
    return np.array([box.x + box.width / 2, box.y + box.height / 2])


def _placed(x: float, y: float, width: int, height: int, area: Box) -> Box:
    width, height = min(width, area.width), min(height, area.height)
    left = min(max(round(x - width / 2), area.x), area.x + area.width - width)
    top = min(max(round(y - height / 2), area.y), area.y + area.height - height)
    return Box(left, top, width, height)
