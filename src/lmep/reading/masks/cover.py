"""A mask over an image that is too large to hold one flag for each pixel."""

from typing import Any

import numpy as np

from lmep.reading.frame import Box
from lmep.reading.masks.runs import Inside, Runs
from lmep.reading.pixels import Array


class Cover:
    """The runs of one level, each of whose pixels is `scale` of the image's high and wide."""

    def __init__(self, runs: Runs, scale: tuple[float, float]) -> None:
        self._runs, self._scale = runs.take(np.argsort(runs.row, kind="stable")), scale

    @classmethod
    def of(cls, inside: Any, shape: tuple[int, int]) -> "Cover":
        """That of an array, stretched over an image of `shape`."""
        inside = np.asarray(inside) != 0
        return cls(Runs.of(inside), (shape[0] / inside.shape[0], shape[1] / inside.shape[1]))

    @property
    def box(self) -> Box | None:
        """The tightest box round it, unless it is empty."""
        if not len(self._runs.row):
            return None
        scales = self._scale[::-1] * 2
        return Box(*(round(side * scale) for side, scale in zip(self._runs.box(), scales, strict=True)))

    @property
    def pixels(self) -> int:
        """How many of the image's it covers. Where runs overlap, they count once."""
        runs = self._runs
        lines = runs.row.astype(np.int64) * (int(runs.stop.max(initial=0)) + 1)
        starts, stops = np.sort(lines + runs.start), np.sort(lines + runs.stop)
        covered = stops - np.maximum(starts, np.r_[0, stops[:-1]])
        return round(int(covered.sum()) * self._scale[0] * self._scale[1])

    def ends(self) -> tuple[Array, Array]:
        """The first and the last of its own pixels in each row, and the size of one, in the image's."""
        runs, scale = self._runs, np.array(self._scale)
        rows, first = np.unique(runs.row, return_index=True)
        columns = np.r_[np.minimum.reduceat(runs.start, first), np.maximum.reduceat(runs.stop, first) - 1]
        return np.column_stack([np.tile(rows, 2), columns]) * scale, scale

    def cut(self, box: Box) -> "Cover":
        """What lies in `box`."""
        runs, (down, across) = self._runs, self._scale
        ends = round(box.x / across), round((box.x + box.width) / across)
        runs = runs._replace(start=runs.start.clip(*ends), stop=runs.stop.clip(*ends))
        held = (runs.row >= round(box.y / down)) & (runs.row < round((box.y + box.height) / down))
        return Cover(runs.take(held & (runs.stop > runs.start)), self._scale)

    def seen(self, box: Box, shape: tuple[int, int]) -> Inside:
        """As `within`, for a `box` round it. If it is too fine to cover a centre, it marks its ends."""
        inside = self.within(box, shape)
        if not inside.any():
            places = (self.ends()[0] - box[1::-1]) * shape / box[:1:-1]
            inside[tuple(places.astype(int).clip(0, np.subtract(shape, 1)).T)] = True
        return inside

    def within(self, box: Box, shape: tuple[int, ...]) -> Inside:
        """What is inside, at the centres of the pixels of `box` when it is read at `shape`."""
        rows, columns = (
            ((start + (np.arange(count) + 0.5) * length / count) / scale).astype(np.int32)
            for start, length, count, scale in zip(box[1::-1], box[:1:-1], shape, self._scale, strict=True)
        )
        lines, repeats = np.unique(rows, return_inverse=True)
        runs = self._runs.take(slice(*np.searchsorted(self._runs.row, [lines[0], lines[-1] + 1])))
        line = np.searchsorted(lines, runs.row)
        start, stop = np.searchsorted(columns, [runs.start, runs.stop])
        seen = runs._replace(row=line, start=start, stop=stop).take(lines[line] == runs.row)
        return seen.drawn(Box(0, 0, len(columns), len(lines)))[repeats]
