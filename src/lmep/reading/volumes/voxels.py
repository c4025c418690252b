"""An array in a file or beside it, raw or compressed, of which only the part asked for is held in memory."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lmep.errors import Unreadable
from lmep.reading.companions import data_files
from lmep.reading.content import TRUNCATED, Content
from lmep.reading.pixels import Array
from lmep.reading.streams import MOST_INFLATION, Unpacked, inflated, joined, raw
from lmep.reading.volumes.passing import Passing
from lmep.reading.volumes.seeking import Deflated

Decoder = Callable[[Content, int], Iterator[bytes]]

_CHUNK = 8 << 20


class Voxels:
    """An array whose last axis runs fastest, from `offset` in a `source` of `room` bytes at most."""

    def __init__(
        self, source: Content | Unpacked, offset: int, shape: Sequence[int], dtype: np.dtype[Any], room: float
    ) -> None:
        self.source: Content | Unpacked | Passing = source
        self._offset, self._room = offset, room
        self.shape, self.dtype = tuple(shape), dtype
        self._strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]

    def check_complete(self) -> None:
        if self._offset < 0 or self._offset + self._strides[0] * self.shape[0] > self._room:
            raise Unreadable(TRUNCATED)

    def verify(self, axes: Sequence[int]) -> None:
        """Check compressed data to its end, and keep the first block of it that spans `axes`."""
        if isinstance(self.source, Unpacked):
            self.source.verify(self._offset + self._strides[min(axes)] * self.shape[min(axes)])

    def is_one_span(self, axis: int, within: Sequence[int]) -> bool:
        """Whether one step along `axis` covers all of the axes `within`."""
        return all(other > axis or self.shape[other] == 1 for other in within)

    def section(self, ranges: Sequence[range]) -> Array:
        """The part that `ranges` select, one for each axis, as a new array."""
        sizes = [len(wanted) for wanted in ranges]
        start, last = (int(np.dot([wanted[end] for wanted in ranges], self._strides)) for end in (0, -1))
        if (length := last - start + self.dtype.itemsize) == math.prod(sizes) * self.dtype.itemsize:
            return self.source.array(self._offset + start, length).view(self.dtype).reshape(sizes)
        out = np.empty(sizes, self.dtype)
        self._copy(out, ranges, 0, self._offset)
        return out

    def _copy(self, out: Array, ranges: Sequence[range], axis: int, offset: int) -> None:
        wanted, stride = ranges[axis], self._strides[axis]
        inner = ranges[axis + 1 :]
        # Going one axis deeper costs a read for each step, and pays if it leaves most bytes unread.
        if inner and (stride > _CHUNK or (stride > 1 << 16 and 2 * len(inner[0]) < self.shape[axis + 1])):
            for number, step in enumerate(wanted):
                self._copy(out[number], ranges, axis + 1, offset + step * stride)
            return
        steps = max(_CHUNK // stride, 1)
        for first in range(0, len(wanted), steps):
            count = min(steps, len(wanted) - first)
            chunk = self.source.array(offset + wanted[first] * stride, count * stride).view(self.dtype)
            chunk = chunk.reshape(count, *self.shape[axis + 1 :])
            out[first : first + count] = chunk[:, *(slice(part.start, part.stop) for part in inner)]


def data_parts(header: str) -> list[Content]:
    """The files beside `header` that hold its pixels."""
    parts: list[Content] = []
    for path in data_files(header):
        if not os.path.isfile(path):
            raise Unreadable(f"its pixel data, {os.path.basename(path)}, is missing: put that beside it")
        parts.append(Content(path, os.path.getsize(path), b"") if parts else Content.file(path))
    return parts


def voxels_in(
    parts: Sequence[tuple[Content, int]], decoder: Decoder, skip: int, shape: list[int], dtype: np.dtype[Any]
) -> Voxels:
    """The array that lies in equal shares in `parts`, each a file and where its data starts.

    `skip` counts decoded bytes before each share; -1 means that the share ends its file.
    """
    size = math.prod(shape) * dtype.itemsize
    share = size // len(parts)
    if decoder is raw:
        parts, skip = [(part, part.size - share if skip < 0 else start + skip) for part, start in parts], 0
        if len(parts) == 1:
            return Voxels(*parts[0], shape, dtype, parts[0][0].size)
    elif skip < 0:
        raise Unreadable("unsupported: compressed data that is counted from the end of its file")
    unpacked = (
        Deflated(*parts[0], skip, size)
        if decoder is inflated and len(parts) == 1
        else Unpacked(lambda: joined([decoder(*part) for part in parts], skip, share), size)
    )
    room = (
        MOST_INFLATION * sum(part.size - start for part, start in parts) if decoder is inflated else math.inf
    )
    return Voxels(unpacked, 0, shape, dtype, room)
