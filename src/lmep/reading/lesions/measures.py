"""The size of a lesion, and the values in it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.reading.frame import Frame
from lmep.reading.lesions.extent import Lesion

MEASURES = ("voxels", "volume_mm3", "area_mm2", "diameter_mm", "mean", "std", "p10", "p50", "p90")
Measures = dict[str, float | None]
Calibrate = Callable[[Frame], Frame]

_FEW_POINTS, _AT_ONCE = 600, 128


def measure(lesion: Lesion, calibrate: Calibrate = lambda frame: frame) -> Measures:
    """The `MEASURES`. Those in mm are None where the file does not give what they need."""
    spacing, areas = lesion.scan.spacing, lesion.areas
    if lesion.place:
        spacing, areas = lesion.place.spacing, np.array([lesion.place.cover.pixels])
    area = spacing and int(areas.max()) * math.prod(spacing)
    sizes = int(areas.sum()), lesion.volume, area, diameter_of(lesion)
    return dict(zip(MEASURES, (*sizes, *_statistics(lesion, calibrate)), strict=True))


def _statistics(lesion: Lesion, calibrate: Calibrate) -> list[float | None]:
    """Before any window, and without the voxels that are not data."""
    slices = []
    for number, inside in zip(lesion.outline.frames, lesion.outline.inside, strict=True):
        if inside.any():
            frame = calibrate(lesion.scan.frame(number))
            slices.append(
                lesion.cut(frame.pixels)[inside if frame.valid is None else inside & lesion.cut(frame.valid)]
            )
    values = np.concatenate(slices)
    if not len(values):
        return [None] * 5
    mean = values.mean(dtype=np.float64)
    spread = math.sqrt(sum(float(np.square(each - mean).sum()) for each in slices) / len(values))
    values.sort()
    below, part = np.divmod(np.array([0.1, 0.5, 0.9]) * (len(values) - 1), 1)
    lower, upper = (values.take(below.astype(np.intp) + step, mode="clip").astype(float) for step in (0, 1))
    return [float(mean), spread, *(lower + part * (upper - lower)).tolist()]


def diameter_of(lesion: Lesion) -> float | None:
    """The longest distance between the middles of two voxels' faces; with no known depth, within a slice."""
    scan, (_, frames, _, inside) = lesion.scan, lesion.outline
    if scan.spacing is None:
        return None
    if lesion.place:
        points, pixel = lesion.place.cover.ends()
        return _longest(points * lesion.place.spacing, pixel * lesion.place.spacing)
    if lesion.volume is None or scan.heights is None or scan.thicknesses is None:
        largest = inside[lesion.largest - frames.start]
        return _longest(np.argwhere(_corners(largest)) * scan.spacing, np.array(scan.spacing))
    level, row, column = np.nonzero(_corners(inside))
    level += frames.start
    points = np.column_stack([scan.heights[level], row * scan.spacing[0], column * scan.spacing[1]])
    return _longest(points, np.array([scan.thicknesses[level].min(), *scan.spacing]))


def _corners(inside: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The voxels that lie between no two neighbours: only those can end a longest line."""
    corners = inside.copy()
    for axis in range(inside.ndim):
        lines = np.moveaxis(inside, axis, 0)
        np.moveaxis(corners, axis, 0)[1:-1] &= ~(lines[:-2] & lines[2:])
    return corners


def _longest(points: NDArray[Any], voxel: NDArray[np.float64]) -> float:
    if len(points) > _FEW_POINTS:
        from scipy.spatial import ConvexHull

        # Jostling lets it take points that lie in a plane, or on a line.
        points = points[ConvexHull(points, qhull_options="QJ").vertices]
    points = points - points.mean(axis=0)
    norms, longest = (points**2).sum(axis=1), 0.0
    for start in range(0, len(points), _AT_ONCE):
        some, rest = slice(start, start + _AT_ONCE), slice(start, None)
        squares = norms[some, None] + norms[rest] - 2 * points[some] @ points[rest].T
        # Going from centres out to opposite faces, along whichever axis adds most, adds a voxel at most.
        least = max(longest, math.sqrt(max(squares.max(), 0))) - voxel.max()
        first, second = np.nonzero(squares >= max(least, 0) ** 2 - 1e-9)
        gaps = np.abs(points[some][first] - points[rest][second])
        lengths = np.sqrt((gaps**2).sum(axis=1) + (voxel * (2 * gaps + voxel)).max(axis=1))
        longest = float(lengths.max(initial=longest))
    return longest
