"""Slice a volume into frames that are turned as DICOM's usually are, however it is stored."""

import copy
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmep.errors import Unreadable
from lmep.reading.frames import LATER, Draft, Facts, Frames, decoding
from lmep.reading.limits import check_size
from lmep.reading.pixels import Array, Pixels, plain, rescaled
from lmep.reading.seek_tables import SeekTable
from lmep.reading.streams import Unpacked
from lmep.reading.volumes.anatomy import oriented
from lmep.reading.volumes.hounsfield import plainly_hounsfield
from lmep.reading.volumes.passing import Passing
from lmep.reading.volumes.seeking import Deflated
from lmep.reading.volumes.voxels import Voxels

_SLAB_BYTES = 128 << 20


@dataclass(kw_only=True)
class Volume:
    """What a header says. Axes are those of `voxels`; any that is neither space nor colour counts as time."""

    voxels: Voxels
    space: list[int]  #: three axes
    steps: NDArray[np.float64]  #: for each of them, the way to the next voxel in DICOM's coordinates (mm)
    origin: NDArray[np.float64]
    colour: int | None = None  #: the axis of RGB or RGBA
    slope: float = 1
    intercept: float = 0
    measured: bool = True  #: the header gives the size of a voxel
    placed: bool = True  #: the header says where in the patient the volume lies
    aside: str = ""


class Slices(Frames):
    def __init__(self, path: str, volume: Volume, plane: str | None) -> None:
        shape = volume.voxels.shape
        if min(shape) < 1 or volume.voxels.dtype.kind not in "iuf":
            sizes = " x ".join(map(str, shape[::-1]))
            raise Unreadable(f"unsupported: {sizes} voxels of the type {volume.voxels.dtype.name}")
        if not np.isfinite([*volume.steps, volume.origin]).all() or not np.linalg.det(volume.steps):
            raise Unreadable("damaged: the header gives the voxels no size or direction")
        self.volume = volume
        self.turn = order, self._signs = oriented(volume.steps, [shape[axis] for axis in volume.space], plane)
        self._axes = [volume.space[axis] for axis in order]
        steps = volume.steps[order] * np.array(self._signs)[:, None]
        self._depth, *self._shape = (shape[axis] for axis in self._axes)
        self._times = [axis for axis in range(len(shape)) if axis not in (*volume.space, volume.colour)]
        self.time_points = math.prod(shape[axis] for axis in self._times)
        super().__init__(path, self._depth * self.time_points)
        pixel_bytes = volume.voxels.dtype.itemsize * (1 if volume.colour is None else shape[volume.colour])
        check_size(self._shape[0], self._shape[1], pixel_bytes, self._count)
        volume.voxels.check_complete()

        far = [(shape[axis] - 1) * (sign < 0) for axis, sign in zip(self._axes, self._signs, strict=True)]
        self._origin = volume.origin - far @ steps
        self._steps = steps
        normal = np.cross(steps[2], steps[1])
        normal /= np.linalg.norm(normal)
        self._first_position, self._gap = float(self._origin @ normal), float(steps[0] @ normal)
        self._spacing = tuple(np.linalg.norm(steps[1:], axis=1).tolist()) if volume.measured else None

        # Slices across the stored order are gathered many at a time, since each pass reads the whole volume.
        stored_in_order = volume.voxels.is_one_span(self._axes[0], self._axes[1:])
        self._slab = 1 if stored_in_order else max(_SLAB_BYTES // (math.prod(self._shape) * pixel_bytes), 1)
        self._held: tuple[tuple[int, int], Array] | None = None
        self._lock = threading.Lock()

        source = volume.voxels.source
        self.packed = isinstance(source, Unpacked)
        self._deflated = source if isinstance(source, Deflated) and stored_in_order else None
        self._header = f"{shape} {volume.voxels.dtype.str} {volume.slope} {volume.intercept}"

    def record_seek_points(self, spacing: int) -> None:
        if self._deflated:
            self._deflated.record(spacing)

    def seek_table(self) -> SeekTable | None:
        if not (self._deflated and self.verified):
            return None
        return self._deflated.table(self._header, self._hounsfield)

    def use_seek_points(self) -> None:
        if self._deflated and (table := self._deflated.find_table(self._header)):
            self.verified, self._hounsfield = True, table.hounsfield

    def draft(self) -> Draft | None:
        volume, draft = self.volume, copy.copy(self)
        if not self._deflated or self.time_points > 1 or volume.colour is not None or self._depth == 1:
            return None
        with decoding():
            first = self._sample(share=0.02)
        only_air = bool(first.size and first.max() < -200)  # above the head, say
        draft.verified, draft._hounsfield = True, only_air or plainly_hounsfield(first)
        blocks = self._deflated.blocks(math.prod(self._shape) * volume.voxels.dtype.itemsize)
        passing = Passing(blocks, _sixths(self._depth))
        draft.volume = replace(volume, voxels=copy.copy(volume.voxels))
        draft.volume.voxels.source = passing

        def arrivals() -> Iterator[int]:
            with decoding():
                yield from map(range(self._depth)[:: self._signs[0]].__getitem__, passing)

        def holds() -> bool:
            self.verified, self._hounsfield = True, plainly_hounsfield(draft._sample())
            return self._hounsfield == draft._hounsfield

        return Draft(draft, arrivals, holds)

    def _facts(self, index: int) -> Facts:
        time, level = divmod(index, self._depth)
        return {
            "shape": tuple(self._shape),
            "spacing": self._spacing,
            "position": self._first_position + level * self._gap,
            "aside": self.volume.aside or (LATER if time else ""),
        }

    def placement(self, index: int) -> NDArray[np.float64] | None:
        first = self._origin + index % self._depth * self._steps[0]
        return np.array([*self._steps[1:], first]) if self.volume.placed else None

    def _verify(self) -> None:
        volume = self.volume
        volume.voxels.verify(volume.space if volume.colour is None else [*volume.space, volume.colour])

    def _decode(self, index: int) -> Pixels:
        time, level = divmod(index, self._depth)
        level = level if self._signs[0] > 0 else self._depth - 1 - level
        values = plain(self._level(time, level)[:: self._signs[1], :: self._signs[2]])
        if values.ndim == 3:
            return Pixels(rescaled(values[..., :3]))
        return Pixels(rescaled(values, self.volume.slope, self.volume.intercept), None, self._hounsfield)

    def _level(self, time: int, level: int) -> Array:
        """One slice as it is stored, for the caller to keep."""
        if self._slab == 1:
            return self._section(time, self._axes, range(level, level + 1)).squeeze(0)
        first = level // self._slab * self._slab
        with self._lock:
            if not self._held or self._held[0] != (time, first):
                self._held = None  # frees the last slab before the next is made
                levels = range(first, min(first + self._slab, self._depth))
                self._held = (time, first), self._section(time, self._axes, levels)
            return np.array(self._held[1][level - first], order="C")

    def _section(self, time: int, axes: list[int], levels: range) -> Array:
        """Those levels of the first of `axes`, at one time point, with `axes` and then colour as its axes."""
        voxels, colour = self.volume.voxels, self.volume.colour
        ranges = [range(size) for size in voxels.shape]
        ranges[axes[0]] = levels
        for axis in reversed(self._times):
            time, step = divmod(time, voxels.shape[axis])
            ranges[axis] = range(step, step + 1)
        kept = axes if colour is None else [*axes, colour]
        return voxels.section(ranges).transpose(*self._times, *kept).squeeze(tuple(range(len(self._times))))

    @cached_property
    def _hounsfield(self) -> bool:
        return plainly_hounsfield(self._sample())

    def _sample(self, share: float = 1) -> Array:
        """Values from five slices of the first `share` of the volume; none, if none can be that of air."""
        volume = self.volume
        if volume.voxels.dtype.kind == "u" and volume.slope > 0 and volume.intercept > -750:
            return np.empty(0)
        axes = sorted(volume.space, key=lambda axis: (volume.voxels.shape[axis] == 1, axis))
        levels = _sixths(int(volume.voxels.shape[axes[0]] * share))
        slices = (self._section(0, axes, range(level, level + 1))[0] for level in levels)
        sample = np.concatenate([s[:: len(s) // 64 or 1, :: s.shape[1] // 64 or 1].ravel() for s in slices])
        return sample.astype(np.float64) * volume.slope + volume.intercept


def _sixths(depth: int) -> list[int]:
    return sorted({depth * sixth // 6 for sixth in range(1, 6)})
