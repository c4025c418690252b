"""Where a mask's pixels lie, and which of them is nearest to each pixel of a frame."""

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmep.reading.frame import Box
from lmep.reading.masks.runs import Inside, Runs
from lmep.reading.pixels import Array

Placement = NDArray[np.float64]

SAME_HEIGHT = 0.02  # mm: headers round their numbers
_SLACK = 0.25  # of a pixel, or of a slice: within it, two grids are the same
_TIE = 0.5 + 1e-4  # a pixel halfway between two others takes the later one, whatever the rounding


class MaskGrid:
    """Parallel slices of pixels, the levels.

    Parameters
    ----------
    steps
        The way to the next row, and to the next column.
    origins
        The centre of each level's first pixel.
    reach
        How far along the normal a level holds.
    """

    def __init__(self, steps: Placement, origins: Placement, reach: float) -> None:
        self.steps, self.reach = steps, reach
        self._inverse = np.linalg.inv([*steps, normal_of(steps)])
        self.origins = origins @ self._inverse  # as row, column and height
        self._order = np.argsort(self.origins[:, 2], kind="stable")
        self._heights = self.origins[self._order, 2]
        self._halfway = (self._heights[1:] + self._heights[:-1]) / 2 - 1e-4

    def seen(self, placement: Placement) -> Placement:
        """A frame's placement in this grid's rows, columns and height."""
        return placement @ self._inverse

    def level_at(self, heights: Array) -> Array:
        """The level that holds at each height, or -1."""
        nearest = np.searchsorted(self._halfway, heights)
        off = heights - self._heights[nearest]
        return np.where((off >= -self.reach - 1e-4) & (off < self.reach - 1e-4), self._order[nearest], -1)

    def is_parallel(self, seen: Placement, shape: tuple[int, int]) -> bool:
        return bool(np.abs(seen[:2, 2]) @ shape < _SLACK * self.reach)

    def matches(self, placement: Placement, shape: tuple[int, int]) -> bool:
        """Whether a frame's pixels are those of this grid, however either is turned or cropped."""
        seen = self.seen(placement)
        if not self.is_parallel(seen, shape):
            return False
        level = int(self.level_at(seen[2, 2]))
        offset, turn = seen[2] - self.origins[level], np.round(seen[:2, :2])
        drift = shape @ np.abs(seen[:2, :2] - turn) + np.abs(offset[:2] - np.round(offset[:2]))
        on_level = level < 0 or abs(offset[2]) <= 2 * _SLACK * self.reach
        return bool(on_level and drift.max() <= _SLACK and np.abs(turn).sum() == 2)


class Solid:
    """Runs on a grid, which give their cut through any frame."""

    def __init__(self, grid: MaskGrid, runs: Runs) -> None:
        self._grid, self._runs = grid, runs.take(np.argsort(runs.level, kind="stable"))
        self._levels, first = np.unique(self._runs.level, return_index=True)
        spans = itertools.pairwise([*first.tolist(), len(runs.level)])
        self._spans = {level: slice(*span) for level, span in zip(self._levels.tolist(), spans, strict=True)}

    def near(self, placements: Placement, shape: tuple[int, int]) -> Array:
        """Which of many frames could cut it."""
        if not self._spans:
            return np.empty(0, int)
        heights = self._grid.seen(placements)[:, :, 2] @ _corners(Box(0, 0, *shape[::-1])).T
        low, high = self._bounds[:, 2]
        return np.flatnonzero((heights.max(axis=1) >= low) & (heights.min(axis=1) <= high))

    def distance(self, placements: Placement, shape: tuple[int, int], across: bool) -> float:
        """How far its box is from that of many frames, in mm; only within the slices, unless `across`."""
        seen = self._grid.seen(placements)
        if not self._spans or not (across or self._grid.is_parallel(seen[0], shape)):
            return 0
        corners = (_corners(Box(0, 0, *shape[::-1])) @ seen).reshape(-1, 3)
        apart = np.maximum(corners.min(axis=0) - self._bounds[1], self._bounds[0] - corners.max(axis=0))
        return float(np.linalg.norm(apart.clip(0) * [*np.linalg.norm(self._grid.steps, axis=1), across]))

    def share_outside(self, corner: Placement, to_block: Placement) -> float:
        """How much of it lies outside a `Target.block`."""
        if not self._spans:
            return 0
        axes = np.array([*self._grid.steps, normal_of(self._grid.steps)]) @ to_block
        origins = self._grid.origins @ axes - corner @ to_block
        centres = _corners(self._box)[:, :2] @ axes[:2] + origins[self._levels, None]
        if centres.min() > -1e-4 and centres.max() < 1 + 1e-4:
            return 0
        runs = self._runs
        starts = origins[runs.level] + np.column_stack([runs.row, runs.start - 0.5]) @ axes[:2]
        lengths, step = runs.stop - runs.start, np.where(np.abs(axes[1]) > 1e-12, axes[1], 1e-12)
        # How far along each run it crosses the two faces of each axis.
        enters, leaves = np.sort([-starts / step, (1 - starts) / step], axis=0)
        kept = np.minimum(leaves.min(axis=1), lengths) - np.maximum(enters.max(axis=1), 0)
        return float(1 - kept.clip(0).sum() / lengths.sum())

    def cut(self, placement: Placement, shape: tuple[int, int]) -> tuple[Box, Inside] | None:
        """A box of the frame that holds all of the cut, and what is inside there."""
        if not self._spans:
            return None
        grid, seen = self._grid, self._grid.seen(placement)
        if not grid.is_parallel(seen, shape):
            return self._oblique(seen, shape)
        level = int(grid.level_at(seen[2, 2] + seen[:2, 2] @ shape / 2))
        if level not in self._spans:
            return None
        runs = self._runs.take(self._spans[level])
        own, affine = runs.box(), seen[:, :2].copy()
        affine[2] -= grid.origins[level, :2]
        box = _covering((_corners(own)[:, :2] - affine[2]) @ np.linalg.inv(affine[:2]), shape)
        if not box:
            return None
        affine[2] -= own.y, own.x
        rows, columns = (_nearest(_over(box, affine[:, axis]), own[3 - axis]) for axis in (0, 1))
        bordered = runs.drawn(Box(own.x - 1, own.y - 1, own.width + 2, own.height + 2))
        if rows.shape[1] == 1 == columns.shape[0]:  # as good as always, and much quicker
            return box, bordered[rows[:, 0]].take(columns[0], axis=1)
        return box, bordered[rows, columns]

    def _oblique(self, seen: Placement, shape: tuple[int, int]) -> tuple[Box, Inside] | None:
        metric = np.array([*np.linalg.norm(self._grid.steps, axis=1), 1])  # so that corners drop straight
        corners = np.array(list(itertools.product(*self._bounds.T))) - seen[2]
        box = _covering(corners * metric @ np.linalg.pinv(seen[:2] * metric), shape)
        if not box:
            return None
        own, (slots, dense) = self._box, self._dense
        level = self._grid.level_at(_over(box, seen[:, 2]))
        rows = _nearest(_over(box, seen[:, 0]) - self._grid.origins[level, 0] - own.y, own.height)
        columns = _nearest(_over(box, seen[:, 1]) - self._grid.origins[level, 1] - own.x, own.width)
        return box, np.broadcast_to(dense[slots[level], rows, columns], (box.height, box.width))

    @cached_property
    def _box(self) -> Box:
        return self._runs.box()

    @cached_property
    def _bounds(self) -> Array:
        """The least and the greatest row, column and height."""
        origins, (x, y, width, height), reach = self._grid.origins[self._levels], self._box, self._grid.reach
        ends = np.array([[y - 0.5, x - 0.5, -reach], [y + height - 0.5, x + width - 0.5, reach]])
        return np.asarray(ends + np.array([origins.min(axis=0), origins.max(axis=0)]))

    @cached_property
    def _dense(self) -> tuple[Array, Inside]:
        """Each level's place in a block of the box's size, with an empty border and an empty first level."""
        x, y, width, height = self._box
        slots = np.zeros(len(self._grid.origins) + 1, int)
        dense = np.zeros((len(self._spans) + 1, height + 2, width + 2), bool)
        for slot, (level, span) in enumerate(self._spans.items(), 1):
            slots[level] = slot
            dense[slot] = self._runs.take(span).drawn(Box(x - 1, y - 1, width + 2, height + 2))
        return slots, dense


def normal_of(steps: Placement) -> Placement:
    """The unit normal of a frame, from its steps to the next row and column."""
    (d, e, f), (a, b, c) = steps[:2].tolist()
    normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
    return np.asarray(normal / np.linalg.norm(normal))


def distinct(heights: Array) -> tuple[Array, Array]:
    """The index of one of each height, in ascending order; and for every height, its number among those."""
    order = np.argsort(heights, kind="stable")
    opens = np.diff(heights[order], prepend=-np.inf) > SAME_HEIGHT
    numbers = np.empty(len(heights), int)
    numbers[order] = np.cumsum(opens) - 1
    return order[opens], numbers


def gaps(heights: Array) -> Array:
    """The distances between neighbouring slices."""
    return np.diff(heights[distinct(heights)[0]])


def _corners(box: Box) -> Array:
    rows, columns = (box.y - 0.5, box.y + box.height - 0.5), (box.x - 0.5, box.x + box.width - 0.5)
    return np.array([[row, column, 1] for row in rows for column in columns])


def _covering(points: Array, shape: tuple[int, int]) -> Box | None:
    """The pixels of a frame whose centres lie in the box round `points`."""
    top, left = np.maximum(np.ceil(points.min(axis=0) - 0.01), 0).astype(int).tolist()
    bottom, right = np.minimum(np.floor(points.max(axis=0) + 0.01) + 1, shape).astype(int).tolist()
    return Box(left, top, right - left, bottom - top) if right > left and bottom > top else None


def _over(box: Box, affine: Array) -> Array:
    """``(row, column, 1) @ affine`` over `box`, with one entry along a side where it does not change."""
    down, across, start = affine.tolist()
    rows = np.arange(box.y, box.y + (box.height if abs(down) > 1e-9 else 1))[:, None]
    return np.asarray(
        rows * down + start + np.arange(box.x, box.x + (box.width if abs(across) > 1e-9 else 1)) * across
    )


def _nearest(places: Array, size: int) -> Array:
    """The indices of the nearest pixels, in an array of `size` with a border of one."""
    return np.asarray((places + (1 + _TIE)).clip(0, size + 1).astype(np.intp))
